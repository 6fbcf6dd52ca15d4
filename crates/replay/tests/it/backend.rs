use std::time::Duration;

use futures::SinkExt;
use holdfast_replay::{Backend, Fault, Position, Script, Turn, Via};
use serde_json::{Value, json};
use tokio::time::timeout;
use yawc::frame::Frame;

use crate::support::{chunks, connect, exchange, http, post, until};

fn hello() -> Turn {
    Script::named("a").text("one two three").completed()
}

fn faulty(fault: &str) -> Backend {
    let backend = Backend::start(hello()).unwrap();
    backend.inject(fault.parse().unwrap());
    backend
}

#[tokio::test]
async fn a_cut_comes_after_exactly_its_bytes_and_a_retry_gets_the_turn_whole() {
    // Far more than the kernel buffers, so that the cut has to wait for the reader.
    let turn = Script::new().deltas(std::iter::repeat_n("word ".repeat(200), 3000)).completed();
    let body = turn.to_sse();
    for at in [0, 1, 500, body.len() - 1] {
        let backend = Backend::start(turn.clone()).unwrap();
        backend.inject(Fault::Cut(Position::Byte(at)));
        let (cut, is_clean) = chunks(&backend.url()).await;
        assert!(cut.concat() == body[..at] && !is_clean, "at {at}");
        let (whole, is_clean) = chunks(&backend.url()).await;
        assert!(whole.concat() == body && is_clean);
        assert_eq!(post(&backend.url()).await.status(), 400);
    }
}

#[tokio::test]
async fn faults_take_an_attempt_each_or_every_attempt() {
    let backend = faulty(r#"status:429,retry-after=2:{"detail":"slow"}"#);
    backend.inject("end:event:2".parse().unwrap());
    let refused = post(&backend.url()).await;
    assert_eq!(
        (refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()),
        (429, "2")
    );
    assert_eq!(refused.text().await.unwrap(), r#"{"detail":"slow"}"#);
    let (ended, is_clean) = chunks(&backend.url()).await;
    assert_eq!((ended.concat().split(|byte| *byte == b'\n').count(), is_clean), (7, true));

    backend.inject_always("error:event:1:server_error".parse().unwrap());
    for _ in 0..2 {
        assert!(post(&backend.url()).await.text().await.unwrap().contains("server_error"));
    }
    assert_eq!(backend.unused_turns(), 1);
    backend.clear_faults();
    assert_eq!(chunks(&backend.url()).await.0.concat(), hello().to_sse());
}

#[tokio::test]
async fn rechunking_changes_the_pieces_and_not_the_body() {
    for (fault, largest) in [("chunk:7", 7), ("chunk:seed:3", 1024)] {
        let backend = faulty(fault);
        let (pieces, _) = chunks(&backend.url()).await;
        assert_eq!(pieces.concat(), hello().to_sse());
        assert!(
            pieces.iter().all(|piece| piece.len() <= largest)
                && pieces.iter().any(|it| it.len() < 8)
        );
        assert_eq!(backend.unused_turns(), 0);
    }
}

#[tokio::test]
async fn a_stall_lasts_until_the_client_leaves() {
    for fault in ["stall:headers", "stall:event:0", "stall:event:3"] {
        let backend = faulty(fault);
        let url = backend.url();
        assert!(timeout(Duration::from_millis(100), chunks(&url)).await.is_err());
        until(&backend, |it| it.connections() == 1 && it.open_connections() == 0).await;
    }
}

#[tokio::test]
async fn requests_are_kept_with_zstd_undone_unless_logging_is_off() {
    let body = json!({"input": ["x".repeat(5000)]});
    for logging in [true, false] {
        let echo = |request: &holdfast_replay::Received| {
            Script::new().text(request.header("X-Word").unwrap())
        };
        let backend = Backend::builder().logging(logging).answer_with(echo).unwrap();
        let packed = zstd::encode_all(body.to_string().as_bytes(), 1).unwrap();
        let request = http().post(format!("http://{}/v1/responses", backend.address()));
        let request = request.header("content-encoding", "zstd").header("x-word", "kelp");
        assert!(
            request
                .body(packed.clone())
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap()
                .contains("kelp")
        );
        let kept: Vec<_> =
            backend.requests().iter().map(|it| (it.via, it.json(), it.wire_bytes)).collect();
        assert_eq!(kept, Vec::from_iter(logging.then(|| (Via::Sse, body.clone(), packed.len()))));
        assert_eq!(backend.request_count(), 1);
    }
}

#[tokio::test]
async fn a_chain_belongs_to_its_socket_and_a_warm_up_uses_no_turn() {
    let backend = Backend::start([hello(), Script::named("b").text("four").completed()]).unwrap();
    let mut socket = connect(&backend.url()).await.unwrap();
    let warm = exchange(&mut socket, json!({"generate": false, "input": ["x".repeat(9000)]})).await;
    let first = json!({"previous_response_id": warm[0]["response"]["id"], "input": [1]});
    let events = exchange(&mut socket, first).await;
    assert_eq!(
        events,
        Vec::from_iter(hello().events().map(|it| serde_json::from_slice::<Value>(it).unwrap()))
    );

    let second = json!({"previous_response_id": "resp_a", "input": [2]});
    let stale = exchange(&mut connect(&backend.url()).await.unwrap(), second.clone()).await;
    assert_eq!(stale[0]["error"]["code"], "previous_response_not_found");
    assert_eq!(exchange(&mut socket, second).await[0]["response"]["id"], "resp_b");

    let requests = backend.requests();
    assert_eq!(
        requests[3].full_input()[1..],
        [json!(1), events[events.len() - 2]["item"].clone(), json!(2)]
    );
    assert_eq!(Vec::from_iter(requests.iter().map(|it| it.connection)), [0, 0, 1, 0]);
    assert!((20..500).contains(&requests[0].wire_bytes), "deflate was not agreed");
    assert_eq!((backend.handshakes(), backend.request_count()), (2, 3));
}

#[tokio::test]
async fn faults_end_a_socket_turn_in_their_own_ways() {
    let refusal = json!({"type": "error", "status": 429, "error": {"message": "slow"}, "headers": {"retry-after": "2"}});
    for (fault, events, last) in [
        ("cut:event:3", 3, json!("dropped")),
        ("cut:byte:400", 1, json!("dropped")),
        ("end:event:2", 2, json!(1000)),
        ("close:1008:event:0", 0, json!(1008)),
        ("handshake:max-message-bytes:10", 0, json!(1009)),
        (r#"status:429,retry-after=2:{"detail":"slow"}"#, 0, refusal),
    ] {
        let backend = faulty(fault);
        let seen = exchange(&mut connect(&backend.url()).await.unwrap(), json!({})).await;
        assert_eq!((seen.len() - 1, seen.last()), (events, Some(&last)), "{fault}");
        assert_eq!(backend.unused_turns(), 1);
    }
}

#[tokio::test]
async fn handshakes_are_refused_or_hang_once() {
    for fault in ["handshake:status:426", "handshake:hang"] {
        let backend = faulty(fault);
        let url = backend.url();
        assert!(!matches!(timeout(Duration::from_millis(200), connect(&url)).await, Ok(Ok(_))));
        until(&backend, |it| it.handshakes() == 1).await;
        assert!(connect(&url).await.is_ok());
    }
}

#[tokio::test]
async fn idle_sockets_are_pinged_and_dropped() {
    let backend = faulty("drop-idle:10");
    assert!(connect(&backend.url()).await.unwrap().next_frame().await.is_err());

    backend.inject("ping:5".parse().unwrap());
    let mut socket = connect(&backend.url()).await.unwrap();
    while backend.pongs() < 2 {
        socket.next_frame().await.unwrap();
    }
    backend.drop_sockets();
    until(&backend, |it| it.open_connections() == 0).await;
}

#[tokio::test]
async fn an_interrupt_ends_the_response_and_keeps_the_socket() {
    let backend = Backend::start([Script::named("a").stall(), hello()]).unwrap();
    let mut socket = connect(&backend.url()).await.unwrap();
    for name in ["create", "interrupt"] {
        socket.send(Frame::text(format!(r#"{{"type":"response.{name}"}}"#))).await.unwrap();
    }
    let events = exchange(&mut socket, json!({})).await;
    assert_eq!(events[2]["response"]["incomplete_details"]["reason"], "interrupted");
    assert_eq!(events.last().unwrap()["type"], "response.completed");
}

#[tokio::test]
async fn the_catalog_is_served_with_an_etag_that_follows_its_body() {
    let backend = Backend::start(hello()).unwrap();
    let get = async |tag: &str| {
        let request = http().get(format!("{}/codex/models?client_version=1", backend.url()));
        request.header("if-none-match", tag).send().await.unwrap()
    };
    let tag = get("").await.headers()["etag"].to_str().unwrap().to_owned();
    assert_eq!(get(&tag).await.status(), 304);
    backend.set_body("/codex/models", json!({"models": [1]}));
    assert_eq!(get(&tag).await.text().await.unwrap(), r#"{"models":[1]}"#);
    assert_eq!((backend.other_requests().len(), backend.request_count()), (3, 0));
}

#[test]
fn a_fault_reads_back_as_it_is_written() {
    let spellings = "cut:50% cut:byte:9 end:event:2 stall:headers stall:event:0 status:503 \
        status:429,retry-after=2:{\"a\":1} error:event:3:slow_down close:1011:event:1 chunk:7 \
        chunk:seed:4 ping:5 drop-idle:9 handshake:hang handshake:status:403:<html> \
        handshake:max-message-bytes:9";
    for text in spellings.split(' ') {
        assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
    }
    assert_eq!(" CUT:Event:1 ".parse(), Ok(Fault::Cut(Position::Event(1))));
    for text in
        ["", "cut", "cut:7", "cut:101%", "cut:event:1:x", "chunk:0", "status:99", "error:5%"]
    {
        assert!(text.parse::<Fault>().is_err(), "{text}");
    }
}

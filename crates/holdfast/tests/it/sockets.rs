use std::time::Duration;

use holdfast::*;

use crate::support::*;

fn agreeable() -> Backend {
    Backend::answer_with(|_| says("Yes")).unwrap()
}

async fn three_turns(backend: &Backend, transport: Transport) -> Vec<String> {
    let mut chat = Chat::new(&client(backend, transport), "a");
    for prompt in ["One", "Two", "Three"] {
        assert_eq!(transcript(&chat.say(prompt).await), "text(Yes) stop");
    }
    let last = backend.requests().pop().unwrap();
    assert_eq!(last.full_input().len(), 5, "the model sees the whole history");
    uploads(backend)
}

#[tokio::test]
async fn each_transport_uploads_what_it_promises() {
    for (transport, expected) in [
        (Transport::Sse, ["sse:1", "sse:3", "sse:5"]),
        (Transport::WebSocket, ["full:1", "full:3", "full:5"]),
        (Transport::WebSocketCached, ["full:1", "delta:1", "delta:1"]),
        (Transport::Auto, ["full:1", "delta:1", "delta:1"]),
    ] {
        let backend = agreeable();
        assert_eq!(three_turns(&backend, transport).await, expected);
        assert_eq!(backend.handshakes(), usize::from(transport != Transport::Sse));
    }
}

#[tokio::test]
async fn field_fault_11_with_no_usable_socket_auto_goes_to_sse_at_once_and_says_why() {
    for spelling in [
        "handshake:status:426",
        "handshake:status:403:<html>",
        "handshake:hang",
        "close:1008:event:0",
    ] {
        let backend = agreeable();
        backend.inject(fault(spelling));
        let config = Config { connect_timeout_ms: 1_000, ..config(&backend, Transport::Auto) };
        let reply =
            Client::new(&config, token()).unwrap().turn(Request::new("Hello")).reply().await;
        assert_eq!((reply.text.as_str(), backend.handshakes()), ("Yes", 1), "{spelling}");
        assert_eq!(uploads(&backend).last().unwrap(), "sse:1");
        assert_eq!(reply.finish.overcome.len(), 1);
    }
}

#[tokio::test]
async fn field_fault_11_a_quota_refusal_is_no_reason_to_switch() {
    let backend = agreeable();
    backend.inject(fault(r#"handshake:status:429:{"error":{"type":"usage_limit_reached"}}"#));
    let reply = client(&backend, Transport::Auto).turn(Request::new("Hello")).reply().await;
    assert_eq!((transcript(&reply).as_str(), backend.request_count()), ("error QUOTA", 0));
}

#[tokio::test]
async fn field_fault_12_one_dropped_socket_does_not_fix_the_transport() {
    let backend = agreeable();
    backend.inject(fault("cut:event:1"));
    assert_eq!(
        three_turns(&backend, Transport::Auto).await,
        ["full:1", "sse:1", "full:3", "delta:1"]
    );
}

#[tokio::test]
async fn field_fault_12_sockets_are_tried_again_after_a_rest() {
    let backend = agreeable();
    backend.inject(fault("handshake:status:503"));
    let mut chat = Chat::new(&client(&backend, Transport::Auto), "a");
    chat.say("One").await;
    chat.say("Two").await;
    skip(Duration::from_secs(31)).await;
    chat.say("Three").await;
    assert_eq!(uploads(&backend), ["sse:1", "sse:3", "full:5"]);
}

#[tokio::test]
async fn field_fault_12_the_first_error_is_kept_if_the_fallback_fails_too() {
    let backend = Backend::answer_with(|_| Script::new().cut()).unwrap();
    backend.inject(fault("handshake:status:426"));
    let reply = client(&backend, Transport::Auto).turn(Request::new("Hello")).reply().await;
    let failure = reply.finish.reason.failure().unwrap();
    assert_eq!(failure.underlying().map(Failure::cause), Some(Cause::SocketRefused));
}

#[tokio::test]
async fn field_fault_13_and_14_an_expired_socket_or_id_costs_one_full_resend() {
    for code in ["websocket_connection_limit_reached", "previous_response_not_found"] {
        let refusal = Refusal::error(400, code, "Gone").into();
        let backend = Backend::start([says("Yes"), refusal, says("Yes"), says("Yes")]).unwrap();
        let sent = three_turns(&backend, Transport::WebSocketCached).await;
        assert_eq!(sent, ["full:1", "delta:1", "full:3", "delta:1"], "{code}");
    }
}

#[tokio::test]
async fn field_fault_13_a_dead_or_old_socket_is_replaced() {
    let backend = agreeable();
    let mut chat = Chat::new(&client(&backend, Transport::Auto), "a");
    chat.say("One").await;
    backend.drop_sockets();
    eventually("the socket dropped", || backend.open_connections() == 0).await;
    assert_eq!(chat.say("Two").await.text, "Yes");
    assert_eq!(uploads(&backend), ["full:1", "full:3"]);
    for _ in 0..14 {
        skip(Duration::from_secs(4 * 60)).await;
        chat.say("More").await;
    }
    assert_eq!(backend.handshakes(), 3, "a busy socket is retired within the hour");
}

#[tokio::test]
async fn field_fault_15_a_large_request_goes_over_sse() {
    let backend = agreeable();
    let config = Config { compression: false, ..config(&backend, Transport::WebSocketCached) };
    let mut chat = Chat::new(&Client::new(&config, token()).unwrap(), "a");
    assert_eq!(chat.say(&"x".repeat(16 << 20)).await.text, "Yes");
    assert_eq!((uploads(&backend), backend.handshakes()), (vec!["sse:1".to_owned()], 0));

    for (spelling, expected) in [
        ("handshake:max-message-bytes:100", &["sse:1"][..]),
        ("close:1009:event:0", &["full:1", "sse:1"]),
    ] {
        let backend = agreeable();
        backend.inject(fault(spelling));
        Chat::new(&client(&backend, Transport::WebSocketCached), "a").say("One").await;
        assert_eq!(uploads(&backend), expected);
    }
}

#[tokio::test]
async fn a_waiting_socket_answers_pings() {
    let backend = agreeable();
    backend.inject_always(fault("ping:5"));
    let mut chat = Chat::new(&client(&backend, Transport::Auto), "a");
    chat.say("One").await;
    let so_far = backend.pongs();
    eventually("more pongs came", || backend.pongs() > so_far + 20).await;
}

#[tokio::test]
async fn a_side_request_stays_off_the_chain_and_a_reset_closes_one_socket() {
    let backend = agreeable();
    let client = client(&backend, Transport::Auto);
    let (mut a, mut b) = (Chat::new(&client, "a"), Chat::new(&client, "b"));
    a.say("One").await;
    b.say("One").await;
    client.turn(Request { purpose: Purpose::Side, ..a.request.clone() }).reply().await;
    client.run_command("b", "reset", Locale::English).unwrap();
    a.say("Two").await;
    b.say("Two").await;
    assert_eq!(uploads(&backend), ["full:1", "full:1", "full:2", "delta:1", "full:3"]);
}

#[tokio::test]
async fn turn_state_lasts_through_tool_rounds_and_no_further() {
    let call = Script::new().tool_call("add", "{}").completed().header("x-codex-turn-state", "ts");
    for transport in [Transport::Sse, Transport::Auto] {
        let backend = Backend::start([call.clone(), says("Yes"), says("Yes")]).unwrap();
        let mut chat = Chat::new(&client(&backend, transport), "a");
        let call = chat.say("One").await.finish.tool_calls().next().unwrap();
        chat.send(call.output("2")).await;
        chat.say("Two").await;
        let carries = |it: &holdfast_replay::Received| {
            it.header("x-codex-turn-state") == Some("ts")
                || it.json()["client_metadata"]["x-codex-turn-state"] == "ts"
        };
        assert_eq!(
            backend.requests().iter().map(carries).collect::<Vec<_>>(),
            [false, true, false]
        );
    }
}

#[tokio::test]
async fn the_pool_is_bounded_and_goes_with_its_client() {
    let backend = Backend::builder().logging(false).answer_with(|_| says("Yes")).unwrap();
    let client = client(&backend, Transport::Auto);
    for session in 0..200 {
        Chat::new(&client, &session.to_string()).say("One").await;
    }
    eventually("the pool is at its bound", || backend.open_connections() == 128).await;
    drop(client);
    eventually("all closed", || backend.open_connections() == 0).await;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    eventually("no task is left", || tasks() == 0).await;
}

#[cfg(feature = "session")]
#[tokio::test]
async fn a_stored_session_that_is_dropped_closes_its_socket() {
    use futures::StreamExt;
    let (backend, folder) = (agreeable(), tempfile::tempdir().unwrap());
    let client = client(&backend, Transport::Auto);
    let driver = session::Driver::new(client.clone());
    let log = session_log::Store::new(folder.path()).log("a").unwrap();
    let mut session = session::Session::new(driver, log);
    session.turn(Request::new("One")).count().await;
    assert_eq!(backend.open_connections(), 1);
    drop(session);
    eventually("the socket closed", || backend.open_connections() == 0).await;
}

async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

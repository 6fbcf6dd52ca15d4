use holdfast::Transport;
use holdfast_gateway::Key;
use holdfast_replay::Script;
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn everything_but_the_health_check_needs_the_key() {
    let rig = Rig::new(Script::new().text("Hi"));
    let url = |path: &str| format!("{}{path}", rig.url);
    for header in ["", "Bearer", "Bearer ", "Bearer test-ke", "Basic test-key", "test-key"] {
        let post = rig.http.post(url(CHAT)).json(&hello(CHAT, false));
        for request in [post, rig.http.get(url("/models"))] {
            let answer = send(request.header("authorization", header)).await;
            assert_eq!(answer.error(), (401, "invalid_api_key".into()), "{header}");
        }
    }
    assert_eq!(rig.backend.request_count(), 0);
    assert_eq!(send(rig.http.get(rig.url.replace("/v1", "/healthz"))).await.status, 200);
    let models =
        send(rig.http.get(url("/models")).header("authorization", "bearer test-key")).await;
    let id = models.json()["data"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(send(rig.request(Method::GET, &format!("/models/{id}"))).await.json()["id"], id);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_unless_allowed() {
    let settings = settings(|it| {
        it.allowed_hosts = vec!["Gateway.Example:9".into()];
        it.allowed_origins = vec!["https://App.example/".into()];
    });
    let rig = Rig::with(Script::new(), Transport::Sse, settings);
    for (name, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "gateway.example:8787", 200),
        ("host", "other.example", 403),
        ("host", "localhost.other.example", 403),
        ("host", "127.0.0.1.other.example", 403),
        ("origin", "http://localhost:5173", 200),
        ("origin", "https://app.example", 200),
        ("origin", "http://app.example", 403),
        ("origin", "null", 403),
    ] {
        let answer = send(rig.request(Method::GET, "/models").header(name, value)).await;
        assert_eq!(answer.status, status, "{value}");
        let echoed = if name == "origin" && status == 200 { value } else { "" };
        assert_eq!(answer.header("access-control-allow-origin"), echoed);
    }
    let preflight = (rig.http.request(Method::OPTIONS, format!("{}{CHAT}", rig.url)))
        .header("origin", "https://app.example")
        .header("access-control-request-headers", "authorization");
    assert_eq!(send(preflight).await.header("access-control-allow-headers"), "authorization");
}

#[tokio::test]
async fn a_body_is_limited_before_and_after_decompression() {
    let settings = settings(|it| it.max_body_bytes = 1000);
    let rig = Rig::with(Script::new().text("Hi"), Transport::Sse, settings);
    let post = |body: Vec<u8>, encoding| {
        send(rig.request(Method::POST, CHAT).header("content-encoding", encoding).body(body))
    };
    let zstd = |bytes: &[u8]| zstd::bulk::compress(bytes, 1).unwrap();
    assert_eq!(post(vec![b' '; 1001], "identity").await.status, 413);
    assert_eq!(post(zstd(&[b' '; 100_000]), "zstd").await.status, 413);
    assert_eq!(post(b"{}".into(), "zstd").await.status, 400);
    assert_eq!(post(b"{}".into(), "br").await.status, 415);
    assert_eq!(post(zstd(hello(CHAT, false).to_string().as_bytes()), "zstd").await.status, 200);
}

#[test]
fn a_key_is_made_once_and_kept_private() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("new/gateway.key");
    let load = || Key::load_or_create(&path).map(|key| key.expose().to_owned());
    let keys = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(load)).map(|it| it.join()));
    let key = load().unwrap();
    assert!(key.len() > 48 && keys.into_iter().all(|it| it.unwrap().unwrap() == key));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    std::fs::write(&path, "\u{feff}my-key\r\n\r\n").unwrap();
    assert_eq!(load().unwrap(), "my-key");
    std::fs::write(&path, "\n").unwrap();
    assert!(load().is_err());
}

#[tokio::test]
async fn a_client_that_reads_only_after_it_has_sent_everything_gets_its_refusal() {
    let rig = Rig::with(Script::new(), Transport::Sse, settings(|it| it.max_body_bytes = 1000));
    let (address, body) = (rig.url.split('/').nth(2).unwrap(), vec![b' '; 32 << 20]);
    for (key, status) in [("wrong", b"HTTP/1.1 401"), (KEY, b"HTTP/1.1 413")] {
        let head = format!(
            "POST /responses HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {key}\r\n\
             content-length: {}\r\n\r\n",
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), [0; 12]);
        stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, status);
    }
}

use futures::SinkExt;
use holdfast_replay::{Backend, Recording};
use serde_json::Value;
use yawc::frame::{Frame, OpCode};
use yawc::{Options, TcpWebSocket, WebSocket};

pub(crate) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures");

pub(crate) fn fixture(name: &str) -> Recording {
    Recording::load(format!("{FIXTURES}/{name}")).unwrap()
}

pub(crate) fn http() -> reqwest::Client {
    static CLIENT: std::sync::OnceLock<reqwest::Client> = std::sync::OnceLock::new();
    let build = || reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
    CLIENT.get_or_init(build).clone()
}

pub(crate) async fn post(base_url: &str) -> reqwest::Response {
    http().post(format!("{base_url}/codex/responses")).body("{}").send().await.unwrap()
}

/// The chunks of a reply, and whether it ended cleanly.
pub(crate) async fn chunks(base_url: &str) -> (Vec<Vec<u8>>, bool) {
    let (mut response, mut chunks) = (post(base_url).await, Vec::new());
    loop {
        match response.chunk().await {
            Ok(Some(chunk)) => chunks.push(chunk.to_vec()),
            end => return (chunks, end.is_ok()),
        }
    }
}

pub(crate) async fn connect(base_url: &str) -> yawc::Result<TcpWebSocket> {
    let url = format!("{base_url}/codex/responses").replace("http:", "ws:");
    let options = Options::default().with_low_latency_compression();
    WebSocket::connect(url.parse().unwrap()).with_options(options).await
}

/// Sends a request and reads to the end of its reply. A close or a drop is the last "event".
pub(crate) async fn exchange(socket: &mut TcpWebSocket, mut request: Value) -> Vec<Value> {
    request["type"] = "response.create".into();
    socket.send(Frame::text(request.to_string())).await.unwrap();
    let mut events = Vec::new();
    loop {
        let event: Value = match socket.next_frame().await {
            Ok(frame) if frame.opcode() == OpCode::Text => {
                serde_json::from_slice(frame.payload()).unwrap()
            }
            Ok(frame) if frame.opcode() == OpCode::Close => {
                u16::from(frame.close_code().unwrap()).into()
            }
            Ok(_) => continue,
            Err(_) => "dropped".into(),
        };
        let is_last =
            !event.is_object() || event["type"] == "response.completed" || event["type"] == "error";
        events.push(event);
        if is_last {
            return events;
        }
    }
}

pub(crate) async fn until(backend: &Backend, holds: impl Fn(&Backend) -> bool) {
    let wait = async {
        while !holds(backend) {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(10), wait).await.unwrap();
}

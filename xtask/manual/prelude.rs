//! Stands in for the reader's own client in the manual's examples.
#![cfg(test)]

use holdfast_replay::*;

type Checked = Result<(), Box<dyn std::error::Error>>;

struct MyReply {
    text: String,
    calls: Vec<holdfast::ToolCall>,
    ok: bool,
}

async fn ask_my_client(base_url: String, token: String, prompt: &str) -> MyReply {
    let config = holdfast::Config { base_url, retry_backoff_ms: 0, ..Default::default() };
    let client = holdfast::Client::new(&config, holdfast::AccessToken::new(token)).unwrap();
    let reply = client.turn(holdfast::Request::new(prompt)).reply().await;
    let (calls, ok) = (reply.finish.tool_calls().collect(), reply.finish.reason.is_success());
    MyReply { text: reply.text, calls, ok }
}

//! Stands in for the reader's own client in the manual's examples.
#![cfg(test)]

use holdfast_replay::*;
use serde_json::{Value, json};

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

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

/// A backend that agrees with anything, and a grant in `holdfast-data` that needs no refresh.
async fn stand_in() -> Checked<(Backend, holdfast::Config)> {
    use holdfast::credential_store::{Grant, Issued};

    let issued = Issued::default().access_token(&made_up_token()).refresh_token("unused");
    let grant = Grant::new(issued, std::time::SystemTime::now()).ok_or("no grant")?;
    let store = holdfast_authorization::Issuer::default().store_in("holdfast-data");
    store.begin_sign_in(Default::default()).await?.commit(grant).await?;
    let backend = Backend::answer_with(|_| Script::new().text("Yes").completed())?;
    let config = holdfast::Config { base_url: backend.url(), ..Default::default() };
    Ok((backend, config))
}

/// An agent with one tool, which sends what `fixtures/tool-loop.holdfast.jsonl` recorded.
async fn run_my_agent(base_url: String, token: String, prompt: &str) -> Checked<String> {
    let parameters = json!({"type": "object", "properties": {"harbour": {"type": "string"}}});
    let tools = json!([{"type": "function", "name": "tide", "parameters": parameters}]);
    let content = json!([{"type": "input_text", "text": prompt}]);
    let mut input = vec![json!({"type": "message", "role": "user", "content": content})];
    let http = reqwest::Client::builder().no_proxy().build()?;
    loop {
        let body = json!({
            "model": "gpt-6.2-sol", "store": false, "stream": true, "tools": tools, "input": input,
        });
        let request = http.post(format!("{base_url}/codex/responses")).bearer_auth(&token);
        let reply = request.body(body.to_string()).send().await?.error_for_status()?.text().await?;
        for data in reply.lines().filter_map(|line| line.strip_prefix("data: ")) {
            let event: Value = serde_json::from_str(data)?;
            if event["type"] == "response.output_item.done" {
                input.push(event["item"].clone());
            }
        }
        let last = &input[input.len() - 1];
        if last["type"] != "function_call" {
            return Ok(last["content"][0]["text"].as_str().unwrap_or_default().to_owned());
        }
        let id = last["call_id"].clone();
        input.push(json!({"type": "function_call_output", "call_id": id, "output": "12:04"}));
    }
}

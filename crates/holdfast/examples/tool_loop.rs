//! Answers the model's calls until it is done. Set `HOLDFAST_ACCESS_TOKEN` first.
#![expect(clippy::print_stdout, reason = "an example")]

use holdfast::{AccessToken, Client, Config, Request, Tool};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::default();
    config.base_url = std::env::var("HOLDFAST_BASE_URL").unwrap_or(config.base_url);
    let client = Client::new(&config, AccessToken::new(std::env::var("HOLDFAST_ACCESS_TOKEN")?))?;

    let mut request = Request::new("How many letters has \"bowline\"?");
    let parameters = json!({"type": "object", "properties": {"word": {"type": "string"}}});
    request.tools.push(Tool::function("count_letters", "Counts a word's letters", parameters));
    // A session keeps its socket, so each round uploads only the new results.
    request.session = Some("letters".to_owned());

    loop {
        let reply = client.turn(request.clone()).reply().await;
        println!("{}", reply.text);
        if let Some(failure) = reply.finish.reason.failure() {
            return Err(failure.clone().into());
        }
        request.input.extend(reply.finish.items.iter().cloned());
        let calls: Vec<_> = reply.finish.tool_calls().collect();
        if calls.is_empty() && reply.finish.end_turn != Some(false) {
            return Ok(());
        }
        for call in calls {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            request.input.push(match arguments["word"].as_str() {
                Some(word) => call.output(word.chars().count().to_string()),
                None => call.failure("`word` is required"),
            });
        }
    }
}

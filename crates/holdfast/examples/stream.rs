//! Streams one reply. Set `HOLDFAST_ACCESS_TOKEN` first.
#![expect(clippy::print_stdout, reason = "an example")]

use futures::StreamExt;
use holdfast::{AccessToken, Chunk, Client, Config, Request};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::default();
    config.base_url = std::env::var("HOLDFAST_BASE_URL").unwrap_or(config.base_url);
    let token = AccessToken::new(std::env::var("HOLDFAST_ACCESS_TOKEN")?);
    let mut turn = Client::new(&config, token)?.turn(Request::new("Name a knot"));
    while let Some(chunk) = turn.next().await {
        match chunk {
            Chunk::TextDelta { text, .. } => print!("{text}"),
            Chunk::Finish(finish) => println!("\n[{}]", finish.reason.as_str()),
            _ => {}
        }
    }
    Ok(())
}

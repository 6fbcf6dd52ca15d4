//! Adds failure classes to a plain reqwest call: `cargo run --example reqwest -- <url>`.
#![allow(clippy::print_stdout)]

use holdfast_failure_normalizer::{Code, Evidence, Failure};

async fn post(url: &str) -> Result<reqwest::Response, Failure> {
    let sent = reqwest::Client::new().post(url).body("{}").send().await;
    let reply = sent.map_err(|error| Evidence::error(&error).classify())?;
    if reply.status().is_success() {
        return Ok(reply);
    }
    let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
    Err(Evidence::http(status, &headers, reply.bytes().await.unwrap_or_default()).classify())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match post(&std::env::args().nth(1).unwrap_or_default()).await {
        Ok(reply) => println!("{}", reply.status()),
        Err(spent) if spent.code() == Code::Quota => println!("stop until {:?}", spent.resets_at()),
        Err(passing) if passing.is_transient() => println!("retry in {:?}", passing.retry_after()),
        Err(failure) => println!("{}: {failure}", failure.code()),
    }
}

//! Gives an async-openai text stream safe retries, and an ending that says if it was cut.
#![allow(clippy::print_stdout)]

use async_openai::types::responses::{CreateResponseArgs, ResponseStreamEvent as Event};
use futures::{StreamExt, TryFutureExt, TryStreamExt, future};
use holdfast_failure_normalizer::Evidence;
use holdfast_stream_resilience::{Chunk, FinishReason, Policy, Reply};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = &async_openai::Client::new();
    let request = &CreateResponseArgs::default()
        .model("gpt-6.2-sol")
        .input("Name a knot")
        .store(false)
        .build()?;
    let chunk = |event| match event {
        Event::ResponseOutputTextDelta(it) => Some(Chunk::TextDelta { index: 0, text: it.delta }),
        Event::ResponseCompleted(_) => Some(Chunk::finish(FinishReason::Stop)),
        _ => None,
    };
    let send = |wait| async move {
        tokio::time::sleep(wait).await;
        let events = client.responses().create_stream(request.clone()).await?;
        Ok(events.try_filter_map(move |event| future::ok(chunk(event))))
    };
    let classify = |error| Evidence::error(&error).classify();
    let attempt = |wait| send(wait).try_flatten_stream().map_err(classify);
    let reply: Reply = Policy::default().retrying(attempt).collect().await;
    println!("{}: {}", reply.finish.reason.as_str(), reply.text);
    Ok(())
}

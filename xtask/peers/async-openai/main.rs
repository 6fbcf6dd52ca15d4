//! Does the job in the file that it is given, as `xtask/src/bench/clients.rs` describes.

use async_openai::config::OpenAIConfig;
use async_openai::types::responses::{
    CreateResponseArgs, EasyInputMessageArgs, InputItem, ResponseStreamEvent as Event, Role,
};
use futures::StreamExt;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job: Value =
        serde_json::from_slice(&std::fs::read(std::env::args().nth(1).ok_or("no job")?)?)?;
    let base = format!("{}/codex", job["url"].as_str().ok_or("no url")?);
    let client = async_openai::Client::with_config(OpenAIConfig::new().with_api_base(base));
    let history = job["history"].as_array().ok_or("no history")?;

    let (start, mut text) = (cpu_time::ProcessTime::now(), String::new());
    for _ in 0..job["requests"].as_u64().ok_or("no count")? {
        let mut input = Vec::new();
        for (said, role) in history.iter().zip([Role::User, Role::Assistant].into_iter().cycle()) {
            let said = said.as_str().ok_or("not text")?;
            input.push(InputItem::from(
                EasyInputMessageArgs::default().role(role).content(said).build()?,
            ));
        }
        let request = CreateResponseArgs::default().model("gpt-5.5").input(input).build()?;
        let mut events = client.responses().create_stream(request).await?;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::ResponseOutputTextDelta(it)) => text += &it.delta,
                Ok(Event::ResponseFunctionCallArgumentsDelta(it)) => text += &it.delta,
                // It cannot read every event of the Codex backend, and goes on past those.
                _ => {}
            }
        }
    }
    let cpu_us = start.elapsed().as_micros() as u64;
    println!("{}", json!({"cpu_us": cpu_us, "text": text}));
    Ok(())
}

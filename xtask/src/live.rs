//! Asks a real backend what no recording can tell, in seven or eight small requests.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::StreamExt;
use holdfast::protocol::EventRole;
use holdfast::{
    AccessToken, Client, Config, Effort, Item, Known, Purpose, Reply, Request, Shape, Step,
    TokenSource, Transport,
};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder that `holdfast login` keeps its grant in. Without it, HOLDFAST_ACCESS_TOKEN is used
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// The model to ask, in place of the first listed
    #[arg(long)]
    model: Option<String>,
}

pub(crate) fn run(Args { data, model }: Args) -> Result<()> {
    let mut config =
        Config { model, effort: Some(Effort::Low), max_retries: 0, ..Config::default() };
    config.base_url = env::var("HOLDFAST_BASE_URL").unwrap_or(config.base_url);
    config.auth_url = env::var("HOLDFAST_AUTH_URL").unwrap_or(config.auth_url);
    let tokens: Arc<dyn TokenSource> = match data {
        Some(folder) => Arc::new(config.issuer()?.store_in(folder)),
        None => Arc::new(AccessToken::new(
            env::var("HOLDFAST_ACCESS_TOKEN")
                .context("give --data, or set HOLDFAST_ACCESS_TOKEN")?,
        )),
    };
    let client = Client::knowing(&config, tokens, Known::default())?;
    for (question, answer) in tokio::runtime::Runtime::new()?.block_on(survey(&client)) {
        println!("{question:<44}{answer}");
    }
    Ok(())
}

/// A reply, and the tier that its terminal event names.
async fn ask(client: &Client, request: Request) -> (Reply, Value) {
    let (mut steps, mut reply, mut tier) =
        (client.turn(request).steps(), Reply::default(), Value::Null);
    while let Some(step) = steps.next().await {
        match step {
            Step::Chunk(chunk) => reply.push(chunk),
            Step::Frame(frame) if frame.role == EventRole::Terminal => {
                let event: Value = serde_json::from_slice(&frame.data).unwrap_or_default();
                tier = event["response"]["service_tier"].clone();
            }
            _ => {}
        }
    }
    (reply, tier)
}

/// A request that needed a repair was not accepted as it was.
fn verdict(reply: &Reply) -> String {
    match reply.finish.overcome.first().or(reply.finish.reason.failure()) {
        Some(failure) => format!("no: {failure}"),
        None => "yes".to_owned(),
    }
}

async fn survey(client: &Client) -> Vec<(&'static str, String)> {
    let read = |result: Result<(), holdfast::Failure>| {
        result.map_or_else(|it| format!("no: {it}"), |()| "yes".into())
    };
    let mut answers = vec![
        ("The catalog can be read", read(client.refresh_catalog().await)),
        ("Usage can be read", read(client.usage().await.map(drop))),
    ];
    let plain = Request { transport: Some(Transport::Sse), ..Request::new("Say OK") };
    let first = ask(client, plain.clone()).await.0;
    answers.push(("Our name and headers are accepted", verdict(&first)));
    if !first.finish.reason.is_success() {
        return answers;
    }

    let socket = Request {
        transport: Some(Transport::WebSocketCached),
        session: Some("live".into()),
        ..plain.clone()
    };
    let opened = ask(client, socket.clone()).await.0;
    answers.push(("A socket answers with no warm-up", verdict(&opened)));
    let mut next = socket;
    next.input.extend(opened.finish.items.into_iter().chain([Item::user("Again")]));
    let mut compaction = Request { purpose: Purpose::Compaction, ..plain.clone() };
    compaction.input.extend(first.finish.items);
    compaction.input.extend(Item::parse(r#"{"type":"compaction_trigger"}"#));
    for (question, request) in [
        ("A delta continues the last response", next),
        ("A token limit is accepted", Request { max_output_tokens: Some(1_000), ..plain.clone() }),
        ("The Lite shape is accepted", Request { shape: Some(Shape::Lite), ..plain.clone() }),
        ("A compaction is accepted", compaction),
    ] {
        answers.push((question, verdict(&ask(client, request).await.0)));
    }
    let (fast, tier) = ask(client, Request { fast: Some(true), ..plain }).await;
    let granted = match tier.as_str() {
        Some("priority") => "yes".to_owned(),
        _ if !fast.finish.reason.is_success() => verdict(&fast),
        _ => format!("unknown: it was accepted, and the reply names the tier {tier}"),
    };
    answers.push(("Fast is granted", granted));
    answers
}

#[cfg(test)]
mod tests {
    use holdfast_replay::{Backend, Script, Turn, made_up_token};

    use super::*;

    #[tokio::test]
    async fn the_survey_reports_what_the_backend_does() {
        let backend = Backend::answer_with(|request| match request.json() {
            body if body["max_output_tokens"].is_u64() => {
                Turn::failure(400, r#"{"detail":"Unsupported parameter: max_output_tokens"}"#)
            }
            body => Script::new()
                .text("OK")
                .response_field("service_tier", body["service_tier"].clone())
                .into(),
        });
        let backend = backend.unwrap();
        let config = Config { base_url: backend.url(), ..Config::default() };
        let answers =
            survey(&Client::new(&config, AccessToken::new(made_up_token())).unwrap()).await;
        let refused = Vec::from_iter(answers.iter().filter(|it| it.1 != "yes").map(|it| it.0));
        assert_eq!(
            (refused, answers.len(), backend.request_count()),
            (vec!["A token limit is accepted"], 9, 8)
        );
        assert!(backend.requests()[2].previous_response_id().is_some());
    }
}

//! Holdfast as a host like Codex: with Codex's own context, so that their sizes can be compared.

use anyhow::{Context, Result};
use futures::StreamExt;
use holdfast::compaction::{Conversation, Goal, Planner, Scope, Section, Strategy};
use holdfast::route_adapter::Catalog;
use holdfast::session::{Driver, Event};
use holdfast::{AccessToken, Chunk, Client, Config, Item, Known, Request, Transport};
use holdfast_replay::{Received, made_up_token};
use serde_json::json;

use super::Transcript;
use super::backend::{self, texts};
use super::scenarios::{MODELS, Scenario, Step};

pub(super) async fn play(scenario: &Scenario, theirs: &[Received]) -> Result<Transcript> {
    let backend = backend::start(scenario)?;
    let driver = driver(scenario, backend.url())?;
    let (system, sections) = context(theirs)?;
    let (mut planner, mut estimates) = (Planner::new(Conversation::default()), Vec::new());
    for step in &scenario.steps {
        let (model, mut input, goal) = match step {
            Step::Say { model, prompt } => (Some(*model), vec![Item::user(prompt)], Goal::Reply),
            Step::Compact => (None, Vec::new(), Goal::Compact),
        };
        // Codex gives the notice with the request that switches, and not again after a later compaction.
        let last = planner.conversation().last().map(|it| it.model.as_str());
        let mut notice = model.filter(|_| model != last).and_then(|it| switch_notice(theirs, it));
        loop {
            let (model, system) = (model.map(str::to_owned), Some(system.clone()));
            let request = Request { model, system, input, ..Request::default() };
            let mut job = driver.job(request, planner.conversation()).await?;
            (job.goal, job.sections) = (goal, Some(sections.clone()));
            job.switch_notice = notice.take();
            input = Vec::new();
            for event in driver.run(job, &mut planner, &mut ()).collect::<Vec<_>>().await {
                match event {
                    Event::Compacted(checkpoint) => estimates.push(checkpoint.tokens_after),
                    Event::Chunk(Chunk::Finish(finish)) => {
                        input.extend(finish.tool_calls().map(|call| call.output("No such tool")));
                    }
                    _ => {}
                }
            }
            if input.is_empty() {
                break;
            }
        }
    }
    Ok(Transcript { requests: backend.requests(), estimates })
}

fn driver(scenario: &Scenario, url: String) -> Result<Driver> {
    let mut config = Config { auth_url: url.clone(), base_url: url, ..Config::default() };
    (config.transport, config.proxy) = (Transport::Sse, Some("direct".into()));
    config.compaction.limit = scenario.limit;
    if scenario.summarises {
        config.compaction.strategy = Strategy::Summary;
    }
    if scenario.counts_body_only {
        config.compaction.scope = Scope::BodyAfterPrefix;
    }
    let models = MODELS.map(
        |(slug, hash, window)| json!({"slug": slug, "comp_hash": hash, "context_window": window}),
    );
    let mut known = Known::default();
    known.catalog =
        Some(Catalog::from_backend(json!({"models": models}).to_string().as_bytes(), None)?);
    let client = Client::knowing(&config, AccessToken::new(made_up_token()), known)?;
    Ok(Driver::new(client))
}

/// The base instructions and the context that lead Codex's first request.
fn context(theirs: &[Received]) -> Result<(String, Vec<Section>)> {
    let input = theirs.first().context("Codex sent nothing")?.full_input();
    let [base, context @ .., _prompt] = &input[..] else { anyhow::bail!("Codex sent no context") };
    let mut sections = Vec::new();
    for item in context {
        let role = serde_json::from_value(item["role"].clone())?;
        for text in texts(item) {
            sections.push(Section {
                name: sections.len().to_string(),
                role,
                text: text.to_owned(),
            });
        }
    }
    Ok((texts(base).collect(), sections))
}

fn switch_notice(theirs: &[Received], model: &str) -> Option<String> {
    let instructions = format!("BASE-{model}\n");
    let is_notice =
        |text: &&str| text.starts_with("<model_switch>") && text.contains(&instructions);
    let mut items = theirs.iter().flat_map(Received::full_input);
    items.find_map(|item| texts(&item).find(is_notice).map(str::to_owned))
}

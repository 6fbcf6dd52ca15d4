//! `POST /responses/compact`: a history in, and the history that replaces it out.

use std::mem;
use std::time::SystemTime;

use futures::StreamExt;
use holdfast::compaction::{Checkpoint, Conversation, Goal, Planner, Window};
use holdfast::session::{Driver, Event};
use holdfast::{Cause, Chunk, Client, Failure, Item, ItemKind, Request, Role, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::{Response, json_response};

#[derive(Serialize)]
struct Compacted {
    id: String,
    object: &'static str,
    created_at: u64,
    output: Vec<Item>,
    usage: Value,
}

pub(crate) async fn compact(client: Client, mut request: Request) -> Result<Response, Failure> {
    let history = mem::take(&mut request.input);
    // A host states its instructions anew in each window. This client goes on from `output` alone.
    let is_instruction =
        |item: &&Item| matches!(item.kind(), ItemKind::Message(Role::Developer | Role::System));
    let instructions: Vec<_> = history.iter().filter(is_instruction).cloned().collect();
    let Checkpoint { replacement, usage, .. } = checkpoint(client, request, history).await?;
    Ok(json_response(&Compacted {
        id: crate::new_id("resp_"),
        object: "response.compaction",
        created_at: crate::unix_seconds(SystemTime::now()),
        output: instructions.into_iter().chain(replacement).map(typed).collect(),
        usage: describe(usage),
    }))
}

async fn checkpoint(
    client: Client,
    request: Request,
    history: Vec<Item>,
) -> Result<Checkpoint, Failure> {
    let driver = Driver::new(client);
    let mut planner = Planner::new(Conversation::import(Window::default(), history, None));
    let mut job = driver.job(request, planner.conversation()).await?;
    // The API promises a checkpoint item, which not every strategy for sessions gives.
    (job.goal, job.settings) = (Goal::Compact, Default::default());
    let (mut journal, mut checkpoint) = ((), None);
    let mut turn = driver.run(job, &mut planner, &mut journal);
    while let Some(event) = turn.next().await {
        match event {
            Event::Compacted(made) => checkpoint = Some(*made),
            Event::Chunk(Chunk::Finish(ref finish))
                if let Some(failure) = finish.reason.failure() =>
            {
                return Err(failure.clone());
            }
            _ => {}
        }
    }
    checkpoint.ok_or_else(|| Cause::NoCheckpoint.into())
}

/// An input message needs no `type`, but the SDKs tell output items apart by it.
fn typed(item: Item) -> Item {
    match item.kind() {
        ItemKind::Message(_) => item.edit(|fields| fields.set("type", "message")).unwrap_or(item),
        _ => item,
    }
}

fn describe(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
    })
}

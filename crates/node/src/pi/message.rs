//! One of Pi's messages as items.

use holdfast::route_adapter::Profile;
use holdfast::{Item, ItemKind, Part, RawObject, Role, Usage};
use serde::Deserialize;

use crate::held::{Reading, Reply};
use crate::messages::{self, text};
use crate::stored::Stored;

pub(super) fn read(message: &RawObject<'_>, profile: &Profile) -> Reading {
    let blocks: Vec<RawObject<'_>> = message.get("content").unwrap_or_default();
    let parts = || match message.get::<String>("content") {
        Some(said) => vec![Part::Text(said.into())],
        None => blocks.iter().filter_map(part).collect(),
    };
    let item = match message.get("role") {
        Some("assistant") => return reply(message, &blocks, profile),
        Some("toolResult") => messages::output(&text(message, "toolCallId"), parts()),
        Some("user") => {
            Some(parts()).filter(|it| !it.is_empty()).map(|it| Item::message(Role::User, &it))
        }
        _ => None,
    };
    Vec::from_iter(item).into()
}

fn reply(message: &RawObject<'_>, blocks: &[RawObject<'_>], profile: &Profile) -> Reading {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Counts {
        input: u64,
        output: u64,
        cache_read: u64,
        cache_write: u64,
    }

    let stored = message.get::<Stored>("holdfast");
    let maker =
        stored.as_ref().map_or_else(|| messages::maker(profile, message), |it| it.maker.clone());
    // Each reasoning item has a block, unless an extension has taken it out.
    let thoughts = blocks.iter().filter(|it| it.get("type") == Some("thinking")).count();
    let is_intact = |items: &Vec<Item>| {
        items.iter().filter(|it| it.kind() == ItemKind::Reasoning).count() <= thoughts
    };
    let is_whole = !matches!(message.get("stopReason"), Some("error" | "aborted"));
    let kept = stored.as_ref().and_then(|it| it.items(blocks));
    let lost_reasoning = kept.as_ref().is_some_and(|it| !is_intact(it));
    let items = kept.filter(|_| !lost_reasoning).unwrap_or_else(|| {
        // The backend refuses an id whose reasoning item is missing.
        let signatures = if is_whole && !lost_reasoning { blocks } else { &[] };
        let mut items = messages::rebuilt(blocks, signatures, &maker);
        items.retain(|item| is_whole || !matches!(item.kind(), ItemKind::Call(_)));
        items
    });
    let usage = message.get::<Counts>("usage").map(|it| Usage {
        input_tokens: it.input.saturating_add(it.cache_read).saturating_add(it.cache_write),
        output_tokens: it.output,
        ..Usage::default()
    });
    let reply = Reply {
        maker,
        usage: usage.filter(|it| it.input_tokens > 0),
        reasoning_included: stored.as_ref().is_some_and(|it| it.reasoning_included),
        backend: stored.and_then(|it| it.backend),
    };
    Reading { items, reply: Some(reply) }
}

fn part(block: &RawObject<'_>) -> Option<Part<'static>> {
    match block.get("type")? {
        "text" => Some(Part::Text(text(block, "text").into())),
        "image" => Some(messages::image(&text(block, "mimeType"), &text(block, "data"))),
        _ => None,
    }
}

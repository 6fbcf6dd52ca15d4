//! The items that outlive a compaction word for word.

use holdfast_types::{Item, ItemKind, Origin, RawObject, Role};

use crate::{cut, estimate};

const MAX_AGENT_MESSAGE_TOKENS: u64 = 10_000;

/// Whether the person wrote `item`, as opposed to a host speaking in the user's role.
pub(crate) fn is_prompt(item: &Item) -> bool {
    item.kind() == ItemKind::Message(Role::User) && *item.origin() != Origin::Host
}

/// The newest eligible items that `budget` pays for, in order. Only the oldest may be cut.
pub(crate) fn newest(history: &[Item], mut budget: u64) -> Vec<Item> {
    let mut kept = Vec::new();
    for item in history.iter().rev().filter(|it| is_prompt(it) || is_agent_instruction(it)) {
        let cost = estimate(item).max(1);
        if cost > budget {
            kept.extend(cut::to_budget(item, budget));
            break;
        }
        budget -= cost;
        kept.push(item.clone());
    }
    kept.reverse();
    kept
}

/// A message between agents that is neither a result nor a subordinate's progress report.
fn is_agent_instruction(item: &Item) -> bool {
    if item.kind() != ItemKind::Other {
        return false;
    }
    let fields = item.fields();
    if fields.get("type") != Some("agent_message") || estimate(item) > MAX_AGENT_MESSAGE_TOKENS {
        return false;
    }
    let parts = fields.get::<Vec<RawObject<'_>>>("content").unwrap_or_default();
    let text = parts.iter().find_map(|part| part.get::<String>("text")).unwrap_or_default();
    let path = |name| fields.get::<String>(name).unwrap_or_default();
    match text.strip_prefix("Message Type: ").and_then(|rest| rest.lines().next()) {
        Some("FINAL_ANSWER") => false,
        Some("MESSAGE" | "CHANNEL_POST") => !path("author").starts_with(&(path("recipient") + "/")),
        _ => true,
    }
}

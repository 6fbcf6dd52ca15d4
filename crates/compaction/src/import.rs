//! The one place where text says what a message is: items that arrive with no origin.

use holdfast_types::{Item, ItemKind, Origin, Part, Role};

/// The tags that the Codex CLI wraps its own user-role messages in.
const WRAPPERS: &str = "environment_context|environments_instructions|user_instructions|\
    additional_context|user_shell_command|turn_aborted|subagent_notification|skill|\
    skills_instructions|plugins_instructions|recommended_plugins|tools|permissions instructions|\
    model_switch|context_window|context_window_guidance|goal_context|git_attribution|\
    personality_spec|realtime_conversation|rollout_budget|codex_internal_context";

/// Marks a user message from another program as the host's if any part of it is generated context.
pub fn guess_origin(item: Item) -> Item {
    let is_context = item.kind() == ItemKind::Message(Role::User)
        && item.parts().iter().any(|part| matches!(part, Part::Text(text) if is_wrapped(text)));
    if is_context { item.with_origin(Origin::Host) } else { item }
}

fn is_wrapped(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    let closing = text.strip_suffix('>').and_then(|rest| rest.rsplit_once("</"));
    let Some((body, tag)) = closing else { return false };
    if tag == "instructions" {
        return body.starts_with("# agents.md instructions");
    }
    let opens = body.strip_prefix('<').and_then(|rest| rest.strip_prefix(tag));
    opens.is_some_and(|rest| rest.starts_with(['>', ' ']))
        && (tag.starts_with("external_") || WRAPPERS.split('|').any(|known| known == tag))
}

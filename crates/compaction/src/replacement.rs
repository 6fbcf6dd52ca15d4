//! What a compaction's reply is worth, and the history that is built from it.

use holdfast_types::{Cause, Failure, Item, ItemKind, Origin, Role};

use crate::conversation::is_checkpoint;
use crate::retain::{self, is_prompt};
use crate::{Strategy, guess_origin};

const REMOTE_RETENTION_TOKENS: u64 = 64_000;
const SUMMARY_RETENTION_TOKENS: u64 = 20_000;
const SUMMARY_PREAMBLE: &str = "The earlier part of this conversation was replaced by the \
    summary below. Carry on from it, without redoing what it says is done.";

/// The part of a compaction's reply that stands for the history.
#[derive(Debug, Default)]
pub(crate) struct Product {
    pub(crate) items: Vec<Item>,
    pub(crate) summary: Option<String>,
}

impl Product {
    pub(crate) fn of(strategy: Strategy, output: &[Item]) -> Result<Self, Failure> {
        let is_answer = |item: &&Item| item.kind() == ItemKind::Message(Role::Assistant);
        if !strategy.is_remote() {
            let summary = output.iter().rfind(is_answer).map(Item::text);
            let summary = summary.filter(|it| !it.trim().is_empty()).ok_or(Cause::NoCheckpoint)?;
            return Ok(Self { items: vec![summary_item(&summary)], summary: Some(summary) });
        }
        let checkpoints: Vec<&Item> = output.iter().filter(|it| is_checkpoint(it)).collect();
        let is_usable = |item: &&Item| {
            item.fields().get::<String>("encrypted_content").is_some_and(|it| !it.trim().is_empty())
        };
        let is_single = checkpoints.len() == 1 || strategy == Strategy::V1;
        if checkpoints.is_empty() || !is_single || !checkpoints.iter().all(is_usable) {
            return Err(Cause::NoCheckpoint.into());
        }
        let items = output.iter().cloned().map(guess_origin).filter_map(|item| match item.kind() {
            // Its record says whom it suits, and after a transition that is not its maker.
            ItemKind::Checkpoint => Some(item.with_origin(Origin::Unstated)),
            _ => (strategy == Strategy::V1 && (is_prompt(&item) || is_answer(&&item)))
                .then_some(item),
        });
        Ok(Self { items: items.collect(), summary: None })
    }
}

/// The retained items and the product, with `context` before the last user message.
///
/// `room` is what the new window has free. Retention leaves a quarter of it for the work to come.
pub(crate) fn lay_out(
    strategy: Strategy,
    source: &[Item],
    product: Vec<Item>,
    context: Vec<Item>,
    room: u64,
) -> Vec<Item> {
    let retained = |most: u64| retain::newest(source, most.min(room / 4 * 3));
    let mut items = match strategy {
        Strategy::V2 => retained(REMOTE_RETENTION_TOKENS),
        Strategy::Summary => retained(SUMMARY_RETENTION_TOKENS),
        Strategy::V1 => Vec::new(),
        // Here the source is the message being answered, if there is one.
        Strategy::TokenBudget => retained(u64::MAX),
    };
    items.extend(product);
    with_context(items, context)
}

pub(crate) fn with_context(mut items: Vec<Item>, context: Vec<Item>) -> Vec<Item> {
    let at = items.iter().rposition(is_prompt).unwrap_or(0);
    items.splice(at..at, context);
    items
}

pub(crate) fn summary_item(summary: &str) -> Item {
    Item::user(format!("{SUMMARY_PREAMBLE}\n{summary}")).with_origin(Origin::Host)
}

/// `items` without what only the backend that wrote them can read: encrypted content and ids.
pub(crate) fn portable(items: impl IntoIterator<Item = Item>) -> Vec<Item> {
    let is_readable = |item: &Item| {
        !matches!(item.kind(), ItemKind::Reasoning | ItemKind::Checkpoint | ItemKind::Reference)
            && item.sizes().encrypted == 0
    };
    let without_id = |item: Item| match (item.id(), item.kind()) {
        // A hosted tool's record means nothing without its id.
        (Some(_), ItemKind::Other) => None,
        (Some(_), _) => item.edit(|fields| _ = fields.remove("id")).ok(),
        (None, _) => Some(item),
    };
    items.into_iter().filter(is_readable).filter_map(without_id).collect()
}

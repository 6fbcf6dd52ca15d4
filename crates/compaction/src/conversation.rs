use std::collections::HashSet;
use std::mem;

use holdfast_types::{Item, ItemKey, ItemKind};
use uuid::Uuid;

use crate::meter::Meter;
use crate::{
    Answer, Baseline, Checkpoint, Ending, Input, Record, Sent, Target, Window, cut, estimate,
};

/// The current window of a conversation. It changes only by [`apply`](Self::apply).
///
/// To restore one, it is enough to replay from the last [`Input`] before the last [`Checkpoint`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conversation {
    window: Window,
    history: Vec<Item>,
    held: Vec<Item>,
    last: Option<Target>,
    baseline: Baseline,
    /// The keys of this window's items and of the latest input.
    known: HashSet<ItemKey>,
    latest_input: Vec<ItemKey>,
    /// How many items at the end of the history are a new message that nothing has answered.
    unanswered: usize,
    /// How many items at the start of the history are a checkpoint's replacement.
    replaced: usize,
    summary: Option<String>,
    pub(crate) meter: Meter,
    pub(crate) is_full: bool,
    pub(crate) is_unreadable: bool,
    pub(crate) setbacks: u32,
}

impl Conversation {
    /// An empty conversation whose first window has this id.
    pub fn new(id: Uuid) -> Self {
        Self { window: Window { id, first_id: id, ..Window::default() }, ..Self::default() }
    }

    /// A conversation that another program kept, whose last request went to `last`.
    pub fn import(window: Window, history: Vec<Item>, last: Option<Target>) -> Self {
        let replaced = history.iter().rposition(is_checkpoint).map_or(0, |at| at + 1);
        let mut conversation = Self { window, last, replaced, ..Self::default() };
        conversation.append(history);
        conversation
    }

    /// Makes one change, in time proportional to the record.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Input(input) => self.add_input(input),
            Record::Sent(sent) => self.send(sent),
            Record::Answer(answer) => self.answer(answer),
            Record::Checkpoint(checkpoint) => self.install(*checkpoint),
            Record::Setback {} => self.setbacks = self.setbacks.saturating_add(1),
        }
    }

    /// What the next request repeats.
    pub fn history(&self) -> &[Item] {
        &self.history
    }

    /// A new message that is stored but not yet sent. A compaction leaves it out.
    pub fn held(&self) -> &[Item] {
        &self.held
    }

    /// The current window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The model that the history suits.
    pub fn last(&self) -> Option<&Target> {
        self.last.as_ref()
    }

    /// The instructions and context that the model has.
    pub fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    /// The size of the context in tokens, without the held message.
    pub fn tokens(&self) -> u64 {
        self.meter.tokens(self.baseline.prefix_tokens)
    }

    pub(crate) fn knows(&self, item: &Item) -> bool {
        self.known.contains(&item.key())
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.history.iter().any(is_checkpoint)
    }

    /// Whether a compaction would have anything to work on besides the new message.
    pub(crate) fn has_answered_history(&self) -> bool {
        self.history.len() > self.unanswered
    }

    /// The portable summary, with the items that came before and after it.
    pub(crate) fn portable(&self) -> Option<(&[Item], &str, &[Item])> {
        let (before, after) = self.history.split_at_checked(self.replaced)?;
        Some((before, self.summary.as_deref()?, after))
    }

    fn add_input(&mut self, Input { items, output_limit }: Input) {
        // A message whose request never went out is history once something follows it.
        let overtaken = mem::take(&mut self.held);
        self.append(overtaken);
        self.unanswered = 0;
        self.latest_input = items.iter().map(Item::key).collect();
        self.known.extend(&self.latest_input);

        let is_output = |item: &Item| matches!(item.kind(), ItemKind::Output(_));
        if !items.iter().any(is_output) {
            self.held = items;
            return;
        }
        self.append(items.into_iter().map(|item| match output_limit {
            Some(limit) if is_output(&item) => cut::output(&item, limit),
            _ => item,
        }));
    }

    fn send(&mut self, Sent { target, context, baseline }: Sent) {
        let held = mem::take(&mut self.held);
        if !held.is_empty() || !context.is_empty() {
            self.unanswered = held.len();
        }
        self.append(context.into_iter().chain(held));
        self.last = Some(target);
        if let Some(baseline) = baseline {
            self.baseline = baseline;
        }
    }

    fn answer(&mut self, answer: Answer) {
        self.is_full |= answer.ending == Ending::Overflow;
        self.is_unreadable = answer.ending == Ending::Unreadable && self.has_checkpoint();
        if answer.items.is_empty() && answer.ending != Ending::Whole {
            if self.is_full || self.is_unreadable {
                self.take_back();
            }
            return;
        }
        self.unanswered = 0;
        if answer.reasoning_refused {
            self.history.retain(|item| item.kind() != ItemKind::Reasoning);
            self.meter.forget_reasoning();
        }
        self.append(answer.items);
        if let Some(usage) = answer.usage {
            self.meter.count(usage, answer.reasoning_included);
        }
    }

    /// Holds the refused message again, so that it follows the coming checkpoint whole.
    fn take_back(&mut self) {
        let kept = self.history.len().saturating_sub(mem::take(&mut self.unanswered));
        let refused = self.history.split_off(kept);
        self.meter.remove(estimate::total(&refused));
        self.held.extend(refused);
    }

    fn install(&mut self, checkpoint: Checkpoint) {
        let latest_input = mem::take(&mut self.latest_input);
        *self = Self {
            window: checkpoint.window,
            held: mem::take(&mut self.held),
            last: Some(checkpoint.valid_for),
            baseline: checkpoint.baseline,
            known: latest_input.iter().copied().collect(),
            latest_input,
            replaced: checkpoint.replacement.len(),
            summary: checkpoint.summary,
            ..Self::default()
        };
        self.append(checkpoint.replacement);
    }

    fn append(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            self.meter.add(&item);
            self.known.insert(item.key());
            self.history.push(item);
        }
    }
}

impl Extend<Record> for Conversation {
    fn extend<I: IntoIterator<Item = Record>>(&mut self, records: I) {
        records.into_iter().for_each(|record| self.apply(record));
    }
}

pub(crate) fn is_checkpoint(item: &Item) -> bool {
    item.kind() == ItemKind::Checkpoint
}

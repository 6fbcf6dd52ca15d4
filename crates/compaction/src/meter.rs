use holdfast_types::{Item, ItemKind, Usage};

use crate::estimate;
use crate::retain::is_prompt;

/// The size of a window: the backend's last count, and estimates of what came after.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Meter {
    counted: Option<u64>,
    estimated: u64,
    first_input: Option<u64>,
    reasoning: u64,
    earlier_turns_reasoning: u64,
    reasoning_included: bool,
}

impl Meter {
    pub(crate) fn add(&mut self, item: &Item) {
        let cost = estimate(item);
        self.estimated = self.estimated.saturating_add(cost);
        if item.kind() == ItemKind::Reasoning {
            self.reasoning = self.reasoning.saturating_add(cost);
        } else if is_prompt(item) {
            self.earlier_turns_reasoning = self.reasoning;
        }
    }

    pub(crate) fn remove(&mut self, tokens: u64) {
        self.estimated = self.estimated.saturating_sub(tokens);
    }

    pub(crate) fn forget_reasoning(&mut self) {
        (self.reasoning, self.earlier_turns_reasoning) = (0, 0);
    }

    pub(crate) fn count(&mut self, usage: Usage, reasoning_included: bool) {
        self.counted = Some(usage.input_tokens.saturating_add(usage.output_tokens));
        self.estimated = 0;
        self.first_input.get_or_insert(usage.input_tokens);
        self.reasoning_included = reasoning_included;
    }

    /// `prefix` is the estimate of what precedes the history, which a count already covers.
    pub(crate) fn tokens(&self, prefix: u64) -> u64 {
        let base = match self.counted {
            Some(counted) if self.reasoning_included => counted,
            Some(counted) => counted.saturating_add(self.earlier_turns_reasoning),
            None => prefix,
        };
        base.saturating_add(self.estimated)
    }

    /// The part of `tokens` that came after the window's first request.
    pub(crate) fn body(&self, tokens: u64) -> u64 {
        self.first_input.map_or(0, |first| tokens.saturating_sub(first))
    }
}

//! Fits a copy of a history into compaction requests: whole if it can, else a part at a time.

use std::collections::{HashSet, VecDeque};

use holdfast_types::{Item, ItemKind, Part};

use crate::estimate::{estimate, total};

const BLANK: &str = "(This output was left out to fit the context window.)";
/// A smaller stage would hold little besides the checkpoint that leads it.
const MIN_STAGE_TOKENS: u64 = 256;

#[derive(Debug)]
pub(crate) struct Stages {
    /// What the stages so far came to.
    lead: Vec<Item>,
    rest: VecDeque<Item>,
    /// The size that a request may have, or `None` while the whole history is worth a try.
    budget: Option<u64>,
    in_flight: usize,
    pub(crate) blanked: usize,
    pub(crate) dropped: usize,
}

impl Stages {
    /// `room` is what the model's usable window leaves for the history.
    pub(crate) fn new(history: &[Item], room: u64) -> Self {
        let rest = history.iter().cloned().collect();
        let mut stages =
            Self { lead: Vec::new(), rest, budget: None, in_flight: 0, blanked: 0, dropped: 0 };
        // The newest outputs go first, since the cached prefix ends before them.
        let trailing = history.iter().rev().take_while(|it| is_output(it)).count();
        let size = stages.blank((history.len() - trailing..history.len()).rev(), room);
        // Estimates are rough, so the backend judges a history that is only somewhat over.
        if size > room.saturating_add(room / 4) {
            stages.limit_to(room / 4 * 3);
        }
        stages
    }

    /// The input of the next request.
    pub(crate) fn next(&mut self) -> Vec<Item> {
        self.in_flight = match self.budget {
            Some(budget) => {
                let room = budget.saturating_sub(total(&self.lead)).max(budget / 4);
                self.split_front(room);
                self.fitting(room)
            }
            None => self.rest.len(),
        };
        self.lead.iter().chain(self.rest.range(..self.in_flight)).cloned().collect()
    }

    /// Whether the request in flight is the last.
    pub(crate) fn is_last(&self) -> bool {
        self.in_flight == self.rest.len()
    }

    pub(crate) fn advance(&mut self, lead: Vec<Item>) {
        self.rest.drain(..self.in_flight);
        self.lead = lead;
    }

    /// Makes the next request smaller than the one that overflowed, if it can be.
    pub(crate) fn shrink(&mut self) -> bool {
        let sent = total(&self.lead) + self.rest.range(..self.in_flight).map(estimate).sum::<u64>();
        let budget = match self.budget {
            None => sent / 3 * 2,
            Some(budget) => budget.min(sent) / 2,
        };
        self.limit_to(budget);
        budget >= MIN_STAGE_TOKENS
    }

    /// Whether what is left should fit in `calls` requests, if need be without its oldest items.
    pub(crate) fn fits_in(&mut self, calls: u32, may_drop: bool) -> bool {
        let Some(budget) = self.budget else { return calls > 0 };
        let capacity = budget.saturating_mul(calls.into());
        let mut size = self.size();
        if size > capacity && may_drop {
            // Stages are seldom full, and each carries a checkpoint.
            while size > capacity / 2 || self.rest.front().is_some_and(is_output) {
                size -= self.rest.pop_front().as_ref().map_or(size, estimate);
                self.dropped += 1;
            }
        }
        calls > 0 && size <= capacity
    }

    fn size(&self) -> u64 {
        self.rest.iter().map(estimate).sum()
    }

    fn limit_to(&mut self, budget: u64) {
        self.budget = Some(budget);
        self.blank(0..self.rest.len(), budget);
    }

    /// Blanks the outputs at `places` until the rest fits `budget`, and gives its size.
    fn blank(&mut self, places: impl Iterator<Item = usize>, budget: u64) -> u64 {
        let mut size = self.size();
        for at in places {
            if size <= budget {
                break;
            }
            let Some(blank) = blanked(&self.rest[at]) else { continue };
            let saved = estimate(&self.rest[at]).saturating_sub(estimate(&blank));
            if saved > 0 {
                size -= saved;
                self.rest[at] = blank;
                self.blanked += 1;
            }
        }
        size
    }

    /// Splits a message that is larger than a stage, so that the model still reads all of it.
    fn split_front(&mut self, room: u64) {
        while let Some(front) = self.rest.front().filter(|it| estimate(it) > room)
            && let Some((first, second)) = halves(front)
        {
            self.rest[0] = second;
            self.rest.push_front(first);
        }
    }

    /// How many items fit `room` without parting a call from its output: never none.
    fn fitting(&self, room: u64) -> usize {
        let answered: HashSet<_> =
            self.rest.iter().filter(|it| is_output(it)).filter_map(Item::call_id).collect();
        let (mut open, mut size, mut fitting) = (HashSet::new(), 0, 0);
        for (at, item) in self.rest.iter().enumerate() {
            size += estimate(item);
            if size > room && fitting > 0 {
                return fitting;
            }
            match (item.kind(), item.call_id()) {
                (ItemKind::Call(_), Some(id)) if answered.contains(id) => _ = open.insert(id),
                (ItemKind::Output(_), Some(id)) => _ = open.remove(id),
                _ => {}
            }
            // Reasoning is refused without the item that it led to.
            if open.is_empty() && item.kind() != ItemKind::Reasoning {
                fitting = at + 1;
            }
        }
        self.rest.len()
    }
}

fn is_output(item: &Item) -> bool {
    matches!(item.kind(), ItemKind::Output(_))
}

fn blanked(item: &Item) -> Option<Item> {
    let ItemKind::Output(kind) = item.kind() else { return None };
    let call = holdfast_types::ToolCall {
        kind,
        name: String::new(),
        namespace: None,
        call_id: String::new(),
        arguments: String::new(),
    };
    // Each kind of output has its own shape for a body.
    let model = call.output(BLANK);
    let model = model.fields();
    let (name, body) = model.iter().find(|(name, _)| matches!(*name, "output" | "tools"))?;
    item.edit(|fields| fields.set(name, body)).ok()
}

fn halves(item: &Item) -> Option<(Item, Item)> {
    let ItemKind::Message(role) = item.kind() else { return None };
    let parts = item.parts();
    let (first, second) = match &parts[..] {
        [Part::Text(text)] if text.len() >= 8 => {
            let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
            (vec![Part::Text(first.into())], vec![Part::Text(second.into())])
        }
        [_, _, ..] => (parts[..parts.len() / 2].to_vec(), parts[parts.len() / 2..].to_vec()),
        _ => return None,
    };
    Some((item.with_parts(&first), Item::message(role, &second).with_origin(item.origin().clone())))
}

//! Makes one reply of the several requests that a turn may take.

use std::mem;

use holdfast_stream_resilience::is_interruption;
use holdfast_types::{Chunk, Code, Failure, Finish, FinishReason, Item, ItemKind, Origin, Usage};

/// A connection that breaks three replies in a row needs a person.
const MAX_CONTINUATIONS: u32 = 2;
const CONTINUE_PROMPT: &str = "Your last message was cut off by a connection fault. Go on from \
    exactly where it stops. Do not repeat any of it, and do not mention the fault.";

#[derive(Default)]
pub(super) struct Joiner {
    /// Added to every index, so that each request's blocks follow those before.
    offset: usize,
    blocks: usize,
    requests: u32,
    overcome: Vec<Failure>,
    /// The replies that broke off, each with the prompt that followed it.
    kept: Vec<Item>,
    continuations: u32,
    /// How the latest request for the reply ended.
    pub(super) latest: Option<Finish>,
    pub(super) usage: Option<Usage>,
}

impl Joiner {
    pub(super) fn pass(&mut self, mut chunk: Chunk) -> Chunk {
        if let Chunk::Usage(usage) = chunk {
            self.usage = Some(usage);
        }
        if let Chunk::BlockStart { index, .. }
        | Chunk::TextDelta { index, .. }
        | Chunk::RefusalDelta { index, .. }
        | Chunk::ReasoningDelta { index, .. }
        | Chunk::ToolCallDelta { index, .. }
        | Chunk::BlockEnd { index, .. } = &mut chunk
        {
            *index = index.saturating_add(self.offset);
            self.blocks = self.blocks.max(index.saturating_add(1));
        }
        chunk
    }

    /// Counts what a call cost, a compaction included.
    pub(super) fn count(&mut self, finish: &Finish) {
        self.requests += finish.requests;
        self.overcome.extend_from_slice(&finish.overcome);
    }

    /// Notes that the reply is about to be asked for, perhaps after a refusal that was mended.
    pub(super) fn begin_request(&mut self) {
        (self.offset, self.usage) = (self.blocks, None);
        let refused = self.latest.take();
        self.overcome.extend(refused.and_then(|it| it.reason.failure().cloned()));
    }

    pub(super) fn end_request(&mut self, finish: Finish) {
        self.count(&finish);
        self.latest = Some(finish);
    }

    /// Why the reply broke off and the prompt to go on with, if that is worth a request.
    pub(super) fn continuation(&mut self) -> Option<(Failure, &[Item])> {
        let latest = self.latest.as_mut().filter(|_| self.continuations < MAX_CONTINUATIONS)?;
        let cause = match &latest.reason {
            FinishReason::Interrupted(cause) if cause.code() != Code::Quota => cause.clone(),
            _ => return None,
        };
        let at = self.kept.len();
        self.kept.append(&mut latest.items);
        self.kept.push(Item::user(CONTINUE_PROMPT).with_origin(Origin::Host));
        self.continuations += 1;
        Some((cause, &self.kept[at..]))
    }

    /// The turn's one finish: that of the latest request, unless `reason` overrules it.
    pub(super) fn finish(mut self, reason: Option<FinishReason>) -> Chunk {
        let mut finish = self.latest.take().unwrap_or_else(|| Finish::new(FinishReason::Stop));
        if let Some(reason) = reason {
            finish.items.retain(|item| !matches!(item.kind(), ItemKind::Call(_)));
            finish.reason = reason;
        }
        if let (FinishReason::Error(failure), 1..) = (&finish.reason, self.continuations) {
            let is_kept = is_interruption(failure) && finish.items.is_empty();
            let ending = if is_kept { FinishReason::Interrupted } else { FinishReason::Error };
            finish.reason = ending(failure.clone().after_output());
        }
        self.kept.append(&mut finish.items);
        finish.items = mem::take(&mut self.kept);
        (finish.requests, finish.overcome) = (self.requests, self.overcome);
        Chunk::Finish(Box::new(finish))
    }
}

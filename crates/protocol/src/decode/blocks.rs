//! Pairs a response's events with its items, so that each item's content comes exactly once.

use std::collections::{HashSet, VecDeque};

use holdfast_types::{BlockKind, CallKind, Cause, Chunk, Item, ItemKind, Part};
use serde_json::value::RawValue;

use super::wire::Lane;

/// A long agentic response has hundreds of items.
const MAX_BLOCKS: usize = 65_536;
/// Items are written one after another, or a few at a time.
const MAX_OPEN_BLOCKS: usize = 1024;
/// Deltas and items together: many times what the output token limit can produce.
const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(Debug, Default)]
pub(super) struct Blocks {
    pub(super) out: VecDeque<Chunk>,
    open: Vec<Block>,
    started: usize,
    pub(super) ended: usize,
    bytes: usize,
    call_ids: HashSet<String>,
}

#[derive(Debug)]
struct Block {
    index: usize,
    output_index: Option<usize>,
    is_call: bool,
    /// How many bytes of its content the deltas have brought.
    streamed: usize,
}

impl Blocks {
    pub(super) fn has_calls(&self) -> bool {
        !self.call_ids.is_empty()
    }

    pub(super) fn is_open_call(&self, output_index: Option<usize>) -> bool {
        self.find(output_index).is_some_and(|at| self.open[at].is_call)
    }

    pub(super) fn add(
        &mut self,
        output_index: Option<usize>,
        json: &RawValue,
    ) -> Result<(), Cause> {
        let kind = kind_of(&self.parse(json)?)?;
        self.start(output_index, kind).map(drop)
    }

    pub(super) fn extend(
        &mut self,
        output_index: Option<usize>,
        lane: Lane,
        text: String,
    ) -> Result<(), Cause> {
        self.charge(text.len())?;
        let at = match self.find(output_index) {
            Some(at) => at,
            None => self.start(output_index, unannounced(lane))?,
        };
        let block = &mut self.open[at];
        // An item's record repeats its summary, but not its raw reasoning.
        if lane != Lane::RawReasoning {
            block.streamed += text.len();
        }
        self.out.push_back(delta(lane, block.index, text));
        Ok(())
    }

    /// Closes a block with its item, and says whether that is a call.
    pub(super) fn end(
        &mut self,
        output_index: Option<usize>,
        json: &RawValue,
    ) -> Result<bool, Cause> {
        let item = self.parse(json)?;
        let kind = kind_of(&item)?;
        let is_call = matches!(kind, BlockKind::ToolCall { .. });
        if let BlockKind::ToolCall { call_id, .. } = &kind
            && !self.call_ids.insert(call_id.clone())
        {
            // Two calls under one id cannot both be answered, and one must not run twice.
            return Err(Cause::MalformedEvent);
        }
        let at = match self.find(output_index) {
            Some(at) => at,
            None => self.start(output_index, kind)?,
        };
        let block = self.open.remove(at);
        if item.sizes().text > block.streamed {
            self.catch_up(&block, &item);
        }
        self.ended += 1;
        let item = (!(is_call && item.is_unfinished())).then_some(item);
        self.out.push_back(Chunk::BlockEnd { index: block.index, item });
        Ok(is_call)
    }

    /// Closes the blocks whose items never came.
    pub(super) fn end_all(&mut self) {
        let ends = self.open.drain(..).map(|it| Chunk::BlockEnd { index: it.index, item: None });
        self.out.extend(ends);
    }

    /// Delivers what the finished item holds and no delta brought. Some models send no deltas.
    fn catch_up(&mut self, block: &Block, item: &Item) {
        let text_lane = if item.kind() == ItemKind::Reasoning { Lane::Summary } else { Lane::Text };
        let contents = match (item.tool_call(), item.kind()) {
            (Some(call), _) => vec![(Lane::Arguments, call.arguments.into())],
            (None, ItemKind::Message(_) | ItemKind::Reasoning) => (item.parts().into_iter())
                .filter_map(|part| match part {
                    Part::Text(text) => Some((text_lane, text)),
                    Part::Refusal(text) => Some((Lane::Refusal, text)),
                    _ => None,
                })
                .collect(),
            (None, _) => Vec::new(),
        };
        let mut streamed = block.streamed;
        for (lane, text) in contents {
            if let Some(rest) = text.get(streamed..).filter(|rest| !rest.is_empty()) {
                self.out.push_back(delta(lane, block.index, rest.to_owned()));
            }
            streamed = streamed.saturating_sub(text.len());
        }
    }

    /// Without an `output_index` on both sides, an event belongs to the latest open block.
    fn find(&self, output_index: Option<usize>) -> Option<usize> {
        self.open.iter().rposition(|block| {
            block.output_index.zip(output_index).is_none_or(|(ours, theirs)| ours == theirs)
        })
    }

    fn start(&mut self, output_index: Option<usize>, kind: BlockKind) -> Result<usize, Cause> {
        if self.started == MAX_BLOCKS || self.open.len() == MAX_OPEN_BLOCKS {
            return Err(Cause::ReplyTooLarge);
        }
        let index = self.started;
        self.started += 1;
        let is_call = matches!(kind, BlockKind::ToolCall { .. });
        self.open.push(Block { index, output_index, is_call, streamed: 0 });
        self.out.push_back(Chunk::BlockStart { index, kind });
        Ok(self.open.len() - 1)
    }

    fn parse(&mut self, json: &RawValue) -> Result<Item, Cause> {
        self.charge(json.get().len())?;
        Item::from_raw(json.to_owned()).map_err(|_| Cause::MalformedEvent)
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Cause> {
        self.bytes += bytes;
        if self.bytes > MAX_REPLY_BYTES { Err(Cause::ReplyTooLarge) } else { Ok(()) }
    }
}

fn kind_of(item: &Item) -> Result<BlockKind, Cause> {
    Ok(match item.kind() {
        ItemKind::Message(_) => BlockKind::Text,
        ItemKind::Reasoning => BlockKind::Reasoning,
        ItemKind::Call(_) => {
            let call = item.tool_call().ok_or(Cause::MalformedEvent)?;
            BlockKind::ToolCall { kind: call.kind, name: call.name, call_id: call.call_id }
        }
        _ => BlockKind::Opaque,
    })
}

/// The block for a delta that no `output_item.added` announced.
fn unannounced(lane: Lane) -> BlockKind {
    match lane {
        Lane::Text | Lane::Refusal => BlockKind::Text,
        Lane::Summary | Lane::RawReasoning => BlockKind::Reasoning,
        Lane::Arguments => BlockKind::ToolCall {
            kind: CallKind::Function,
            name: String::new(),
            call_id: String::new(),
        },
    }
}

fn delta(lane: Lane, index: usize, text: String) -> Chunk {
    match lane {
        Lane::Text => Chunk::TextDelta { index, text },
        Lane::Refusal => Chunk::RefusalDelta { index, text },
        Lane::Summary | Lane::RawReasoning => Chunk::ReasoningDelta { index, text },
        Lane::Arguments => Chunk::ToolCallDelta { index, text },
    }
}

//! A reply as chat hosts show it: blocks numbered from 0, with nothing opaque or empty among them.

use std::collections::HashMap;

use holdfast::protocol::Frame;
use holdfast::{BlockKind, Chunk, Item, Usage};

use crate::call::{Batch, delta};
use crate::stored::Shown;

pub(crate) struct Block {
    pub(crate) position: usize,
    pub(crate) kind: BlockKind,
    /// Its text, or a call's arguments.
    pub(crate) text: String,
    /// What the backend finished it as.
    pub(crate) item: Option<Item>,
}

/// How one host is told of blocks.
pub(crate) trait Dialect {
    /// Whether reasoning with no summary still needs a block, to hold its signature.
    const KEEPS_SILENT_REASONING: bool;

    fn start(block: &Block, batch: &mut Batch);
    fn delta(block: &Block, text: &str, batch: &mut Batch);
    fn end(block: &Block, batch: &mut Batch);
}

#[derive(Default)]
pub(crate) struct Blocks {
    /// Blocks that have begun and have nothing to show yet.
    silent: HashMap<usize, BlockKind>,
    positions: HashMap<usize, usize>,
    shown: Vec<Block>,
    /// Whether the next text begins another part of a reasoning summary.
    is_new_part: bool,
    pub(crate) usage: Option<Usage>,
}

impl Blocks {
    pub(crate) fn write<D: Dialect>(&mut self, mut chunk: Chunk, batch: &mut Batch) {
        if let Some((index, text)) = delta(&mut chunk).filter(|(_, text)| !text.is_empty()) {
            return self.add::<D>(index, text, batch);
        }
        match chunk {
            Chunk::BlockStart { kind: BlockKind::Opaque, .. } => {}
            Chunk::BlockStart { index, kind } => {
                let is_call = matches!(kind, BlockKind::ToolCall { .. });
                self.positions.remove(&index);
                self.silent.insert(index, kind);
                if is_call {
                    self.show::<D>(index, batch);
                }
            }
            Chunk::BlockEnd { index, item } => {
                let is_kept = D::KEEPS_SILENT_REASONING && item.is_some();
                if self
                    .silent
                    .get(&index)
                    .is_some_and(|kind| !is_kept || *kind != BlockKind::Reasoning)
                {
                    self.silent.remove(&index);
                }
                if let Some(block) = self.show::<D>(index, batch) {
                    if let Some(call) = item.as_ref().and_then(Item::tool_call) {
                        block.text = call.arguments;
                    }
                    block.item = item;
                    D::end(block, batch);
                }
            }
            Chunk::Usage(usage) => self.usage = Some(usage),
            _ => {}
        }
    }

    /// Chunks do not say where a summary's parts meet, and both hosts want a blank line there.
    pub(crate) fn heed(&mut self, frame: &Frame) {
        self.is_new_part |= frame.event_type == "response.reasoning_summary_part.added";
    }

    /// Adds a block of our own words, which the model is never sent.
    pub(crate) fn remark<D: Dialect>(&mut self, text: String, batch: &mut Batch) {
        let index = usize::MAX;
        self.write::<D>(Chunk::BlockStart { index, kind: BlockKind::Text }, batch);
        self.write::<D>(Chunk::TextDelta { index, text }, batch);
        self.write::<D>(Chunk::BlockEnd { index, item: None }, batch);
    }

    /// Whether the reader has seen text or any part of a call.
    pub(crate) fn has_output(&self) -> bool {
        self.shown.iter().any(|block| block.kind != BlockKind::Reasoning)
    }

    /// The digest of what the host will keep, with or without the calls.
    pub(crate) fn digest(&self, keeps_calls: bool) -> String {
        let mut shown = Shown::default();
        for block in &self.shown {
            match &block.kind {
                BlockKind::Text => shown.add(&block.text),
                BlockKind::ToolCall { call_id, .. } if keeps_calls => shown.add(call_id),
                _ => {}
            }
        }
        shown.finish()
    }

    fn add<D: Dialect>(&mut self, index: usize, text: &str, batch: &mut Batch) {
        let is_new_part = std::mem::take(&mut self.is_new_part);
        if let Some(block) = self.show::<D>(index, batch) {
            let from = block.text.len();
            if is_new_part && from > 0 && block.kind == BlockKind::Reasoning {
                block.text.push_str("\n\n");
            }
            block.text.push_str(text);
            D::delta(block, &block.text[from..], batch);
        }
    }

    fn show<D: Dialect>(&mut self, index: usize, batch: &mut Batch) -> Option<&mut Block> {
        if let Some(kind) = self.silent.remove(&index) {
            let block = Block { position: self.shown.len(), kind, text: String::new(), item: None };
            D::start(&block, batch);
            self.positions.insert(index, block.position);
            self.shown.push(block);
        }
        self.shown.get_mut(*self.positions.get(&index)?)
    }
}

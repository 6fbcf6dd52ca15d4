//! What one attempt has shown the caller, block by block.

use std::collections::{BTreeMap, VecDeque};

use holdfast_types::{BlockKind, Chunk, Item, ItemKind, Part, Role};

/// How far a reply has got. It only moves forward.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// Nothing, or only reasoning.
    #[default]
    Nothing,
    Text,
    ToolCall,
}

#[derive(Debug, Default)]
pub(crate) struct Blocks {
    /// Added to every index, so that a retry's blocks follow those of the attempts before it.
    offset: usize,
    blocks: BTreeMap<usize, Block>,
    pub(crate) progress: Progress,
}

#[derive(Debug, Default)]
struct Block {
    text: String,
    refusal: String,
    is_call: bool,
    /// Whether the caller has seen its end.
    is_closed: bool,
    item: Option<Item>,
}

impl Blocks {
    /// Notes a chunk and renumbers it. The end of a call is kept back for the finish.
    pub(crate) fn track(&mut self, mut chunk: Chunk) -> Option<Chunk> {
        let progress = match &mut chunk {
            Chunk::TextDelta { index, text } if !text.is_empty() => {
                self.block(index).text.push_str(text);
                Progress::Text
            }
            Chunk::RefusalDelta { index, text } if !text.is_empty() => {
                self.block(index).refusal.push_str(text);
                Progress::Text
            }
            Chunk::BlockStart { index, kind: BlockKind::ToolCall { .. } }
            | Chunk::ToolCallDelta { index, .. } => {
                self.block(index).is_call = true;
                Progress::ToolCall
            }
            Chunk::BlockStart { index, .. }
            | Chunk::TextDelta { index, .. }
            | Chunk::RefusalDelta { index, .. }
            | Chunk::ReasoningDelta { index, .. } => {
                self.block(index);
                Progress::Nothing
            }
            Chunk::BlockEnd { index, item } => self.block(index).end(item.clone()),
            _ => Progress::Nothing,
        };
        self.progress = self.progress.max(progress);
        let ends_a_call = matches!(chunk, Chunk::BlockEnd { .. }) && progress == Progress::ToolCall;
        (!ends_a_call).then_some(chunk)
    }

    fn block(&mut self, index: &mut usize) -> &mut Block {
        *index = index.saturating_add(self.offset);
        self.blocks.entry(*index).or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(crate) fn has_cut_call(&self) -> bool {
        self.blocks.values().any(|block| block.is_call && block.item.is_none())
    }

    pub(crate) fn next_index(&self) -> usize {
        self.blocks.last_key_value().map_or(self.offset, |(last, _)| last.saturating_add(1))
    }

    /// Closes every block of a reply that the backend finished, and returns its items.
    pub(crate) fn accept(&mut self, out: &mut VecDeque<Chunk>) -> Vec<Item> {
        self.close(out, |block| block.item.clone());
        self.blocks.values().filter_map(|it| it.item.clone().or_else(|| it.as_message())).collect()
    }

    /// Closes every block of a broken reply, and returns its text as messages with no id.
    pub(crate) fn abandon(&mut self, out: &mut VecDeque<Chunk>) -> Vec<Item> {
        self.close(out, |_| None);
        self.blocks.values().filter_map(Block::as_message).collect()
    }

    /// Makes way for another attempt.
    pub(crate) fn restart(&mut self, out: &mut VecDeque<Chunk>) {
        self.close(out, |_| None);
        *self = Self { offset: self.next_index(), ..Self::default() };
    }

    fn close(&mut self, out: &mut VecDeque<Chunk>, item_of: impl Fn(&Block) -> Option<Item>) {
        for (&index, block) in self.blocks.iter_mut().filter(|(_, block)| !block.is_closed) {
            block.is_closed = true;
            out.push_back(Chunk::BlockEnd { index, item: item_of(block) });
        }
    }
}

impl Block {
    fn end(&mut self, item: Option<Item>) -> Progress {
        match item.as_ref().map(|item| (item, item.kind())) {
            Some((_, ItemKind::Call(_))) => self.is_call = true,
            Some((item, ItemKind::Message(_))) if !self.has_text() => self.text = item.text(),
            _ => {}
        }
        self.item = item.filter(|item| !(self.is_call && item.is_unfinished()));
        self.is_closed = !self.is_call;
        match (self.is_call, self.has_text()) {
            (true, _) => Progress::ToolCall,
            (false, true) => Progress::Text,
            (false, false) => Progress::Nothing,
        }
    }

    fn has_text(&self) -> bool {
        !self.text.is_empty() || !self.refusal.is_empty()
    }

    fn as_message(&self) -> Option<Item> {
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.as_str().into()));
        let refusal =
            (!self.refusal.is_empty()).then(|| Part::Refusal(self.refusal.as_str().into()));
        let parts: Vec<_> = text.into_iter().chain(refusal).collect();
        self.has_text().then(|| Item::message(Role::Assistant, &parts))
    }
}

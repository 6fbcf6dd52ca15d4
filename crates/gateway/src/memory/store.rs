//! The conversations that are kept, and three ways to find a place in one.

use std::collections::HashMap;

use holdfast::Item;

use super::meaning::Digest;

/// As many as the client keeps repairs for.
const MAX_CONVERSATIONS: usize = 4096;
/// What an item costs beyond its JSON: its facts, and its entries in the index.
const ITEM_OVERHEAD_BYTES: usize = 384;

/// The first `length` items of a conversation.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) serial: u64,
    pub(super) length: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// The meaning of a history that ends in a reply.
    History(Digest),
    Response(String),
    Item(String),
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) items: Vec<Item>,
    pub(super) cache_key: String,
    names: Vec<Name>,
    bytes: usize,
    used_at: u64,
}

#[derive(Default)]
pub(super) struct Store {
    conversations: HashMap<u64, Conversation>,
    /// Oldest first. Different conversations can say the same thing.
    index: HashMap<Name, Vec<Place>>,
    bytes: usize,
    clock: u64,
}

impl Store {
    pub(super) fn new_serial(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn find(&self, name: &Name) -> &[Place] {
        self.index.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn items(&self, place: Place) -> &[Item] {
        self.conversations.get(&place.serial).map_or(&[], |it| &it.items[..place.length])
    }

    /// A conversation, which now counts as the most recently used.
    pub(super) fn touch(&mut self, serial: u64) -> Option<&Conversation> {
        let now = self.new_serial();
        let conversation = self.conversations.get_mut(&serial)?;
        conversation.used_at = now;
        Some(conversation)
    }

    /// Adds to a conversation, new or not, what it lacks of `history`, and names places in it.
    pub(super) fn extend(
        &mut self,
        serial: u64,
        mut history: Vec<Item>,
        cache_key: String,
        names: Vec<(Name, usize)>,
    ) {
        let now = self.new_serial();
        let conversation = self.conversations.entry(serial).or_default();
        let added = history.drain(conversation.items.len()..);
        let bytes = cost(added.as_slice());
        conversation.items.extend(added);
        (conversation.cache_key, conversation.used_at) = (cache_key, now);
        conversation.bytes += bytes;
        self.bytes += bytes;
        for (name, length) in names {
            conversation.names.push(name.clone());
            self.index.entry(name).or_default().push(Place { serial, length });
        }
    }

    /// Forgets the least recently used conversation if there is too much, and says which.
    pub(super) fn evict(&mut self, max_bytes: usize) -> Option<u64> {
        if self.bytes <= max_bytes && self.conversations.len() <= MAX_CONVERSATIONS {
            return None;
        }
        let (&serial, _) = self.conversations.iter().min_by_key(|(_, it)| it.used_at)?;
        let conversation = self.conversations.remove(&serial)?;
        self.bytes -= conversation.bytes;
        for name in conversation.names {
            let places = self.index.entry(name.clone()).or_default();
            places.retain(|place| place.serial != serial);
            if places.is_empty() {
                self.index.remove(&name);
            }
        }
        Some(serial)
    }
}

pub(super) fn cost(items: &[Item]) -> usize {
    items.iter().map(|item| item.json().len() + ITEM_OVERHEAD_BYTES).sum()
}

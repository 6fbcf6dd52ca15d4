//! A host's message, which the shim keeps from turn to turn so that it crosses and is read once.

use std::sync::{Arc, Mutex, OnceLock};

use holdfast::{Item, Maker, RawObject, Usage};

use crate::lock;

/// One of the host's messages. Clones are cheap.
#[derive(Clone)]
pub struct Message(Arc<Held>);

struct Held {
    json: Mutex<String>,
    reading: OnceLock<Reading>,
}

#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) items: Vec<Item>,
    pub(crate) reply: Option<Reply>,
}

/// What planning a compaction needs to know of a reply.
#[derive(Clone)]
pub(crate) struct Reply {
    pub(crate) maker: Arc<Maker>,
    pub(crate) backend: Option<String>,
    pub(crate) usage: Option<Usage>,
    pub(crate) reasoning_included: bool,
}

impl Message {
    /// Holds the host's JSON. The first request that sends it reads it, off the host's thread.
    pub fn new(json: String) -> Self {
        Self(Arc::new(Held { json: Mutex::new(json), reading: OnceLock::new() }))
    }

    pub(crate) fn read(&self, read: impl FnOnce(&RawObject<'_>) -> Reading) -> &Reading {
        self.0.reading.get_or_init(|| {
            let mut json = lock(&self.0.json);
            let reading = read(&serde_json::from_str(&json).unwrap_or_default());
            *json = String::new();
            reading
        })
    }
}

impl From<Vec<Item>> for Reading {
    fn from(items: Vec<Item>) -> Self {
        Self { items, reply: None }
    }
}

use holdfast_compaction::Checkpoint;
use holdfast_types::RawObject;
use serde_json::{Value, json};

const VERSION: u32 = 1;

/// The record that Holdfast's Pi extension stores: a custom entry's `data`, or a compaction's
/// `details`. It stands for every entry before it but the held messages.
#[derive(Debug)]
pub struct Own {
    /// The compaction.
    pub checkpoint: Checkpoint,
    /// The host's names for the new messages that the compaction left out.
    pub held: Vec<String>,
}

impl Own {
    /// The record's `kind`, and its entry's `customType`.
    pub const KIND: &str = "holdfast-checkpoint";

    /// The checkpoint goes as text, since Pi would write its items again in its own way.
    pub fn to_json(&self) -> Value {
        let checkpoint = serde_json::to_string(&self.checkpoint).unwrap_or_default();
        json!({"kind": Self::KIND, "version": VERSION, "checkpoint": checkpoint, "held": self.held})
    }

    pub(super) fn read(record: &RawObject<'_>) -> Option<Self> {
        let text = record
            .get::<String>("checkpoint")
            .filter(|_| record.get("version") == Some(VERSION))?;
        Some(Self { checkpoint: serde_json::from_str(&text).ok()?, held: record.get("held")? })
    }
}

//! A log is a header line, then one entry a line.

use holdfast_compaction::Record;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) const FORMAT: &str = "holdfast-session";
pub(crate) const VERSION: u64 = 1;

/// The longest line: several times the largest reply, or a full budget of images.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) format: String,
    pub(crate) version: u64,
    pub(crate) name: String,
    /// Tells a session from a deleted one of the same name, and names its first window.
    pub(crate) id: Uuid,
}

/// The part of a header that every version shares.
#[derive(Deserialize)]
pub(crate) struct Signature {
    pub(crate) format: String,
    pub(crate) version: u64,
}

/// A record and its time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry<R = Record> {
    /// When it was stored, in Unix seconds.
    pub at: u64,
    /// What changed.
    pub record: R,
}

/// A record checked as JSON but not built, which is all that a closed window needs.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Skimmed {
    Input(IgnoredAny),
    Sent(IgnoredAny),
    Answer(IgnoredAny),
    Checkpoint(IgnoredAny),
    Setback(IgnoredAny),
}

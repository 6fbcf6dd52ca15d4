use holdfast_types::{Item, ItemKey, Usage};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::{Builder, Uuid};

use crate::record::stored;
use crate::{Baseline, Strategy};

/// A finished compaction: everything that the next window starts from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The format's version. A newer one is refused when it is read.
    #[serde(deserialize_with = "known_version")]
    pub version: u32,
    /// How it was made, or `None` if the raw history was put back as it was.
    pub strategy: Option<Strategy>,
    /// When it was made.
    pub phase: Phase,
    /// Why.
    pub reason: Reason,
    /// The model that compacted.
    pub made_by: Target,
    /// The model that goes on from it. Transitions compare against this one.
    pub valid_for: Target,
    /// The history that it stands for.
    pub covered: Covered,
    /// The window that it opens.
    pub window: Window,
    /// The instructions and context that the replacement holds.
    pub baseline: Baseline,
    /// The size of the context before.
    pub tokens_before: u64,
    /// Its estimated size after.
    pub tokens_after: u64,
    /// What the compaction cost.
    pub usage: Usage,
    /// How many tool outputs the compacting model saw only a notice of.
    pub blanked_outputs: usize,
    /// How many of the oldest items it never saw.
    pub dropped_items: usize,
    /// The covered history in words that any provider can read.
    pub summary: Option<String>,
    /// The new history.
    #[serde(with = "stored")]
    pub replacement: Vec<Item>,
    /// Fields that a later release added.
    #[serde(flatten)]
    pub(crate) unknown: serde_json::Map<String, serde_json::Value>,
}

pub(crate) const VERSION: u32 = 1;

fn known_version<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    match u32::deserialize(from)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format_args!(
            "checkpoint version {other} needs a newer Holdfast"
        ))),
    }
}

/// When a compaction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Before a new user message, which stays outside it.
    PreTurn,
    /// Between two requests of one turn.
    MidTurn,
    /// With no request to follow.
    StandaloneTurn,
}

/// Why a compaction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The context reached its limit.
    ContextLimit,
    /// The new model cannot read the previous one's encrypted items.
    CompHashChanged,
    /// The new model's window is too small for the context.
    ModelDownshift,
    /// The caller asked.
    UserRequested,
    /// The backend said that the context does not fit.
    Overflow,
    /// The conversation moved to another backend or account.
    BackendChanged,
    /// The backend could not read the checkpoint item.
    UnreadableCheckpoint,
}

/// A model on a backend, as it was when a request went to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// A fingerprint of the backend and the account.
    pub backend: String,
    /// The model's slug.
    pub model: String,
    /// The last compatibility label that was known.
    pub comp_hash: Option<String>,
    /// The part of its context window that input may fill, in tokens.
    pub usable: Option<u64>,
}

/// The span between two compactions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// How many compactions came before.
    pub number: u64,
    /// Its id.
    pub id: Uuid,
    /// The id of the window before.
    pub previous_id: Option<Uuid>,
    /// The id of window 0.
    pub first_id: Uuid,
}

impl Window {
    /// The id is derived, so that the core needs no randomness and forks still differ.
    pub(crate) fn next(self, covered: &Covered) -> Self {
        let digest = Sha256::new().chain_update(self.id).chain_update(&covered.digest).finalize();
        let id = Builder::from_custom_bytes(std::array::from_fn(|at| digest[at])).into_uuid();
        Self { number: self.number.saturating_add(1), id, previous_id: Some(self.id), ..self }
    }
}

/// Identifies a history, so that a host can tell whether a checkpoint still stands for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    /// The last item.
    pub last: Option<ItemKey>,
    /// SHA-256 of every item's JSON, in hexadecimal.
    pub digest: String,
}

impl Covered {
    /// What a checkpoint of `history` would record.
    pub fn of(history: &[Item]) -> Self {
        let digest = history.iter().fold(Sha256::new(), |hash, it| hash.chain_update(it.json()));
        Self { last: history.last().map(Item::key), digest: format!("{:x}", digest.finalize()) }
    }
}

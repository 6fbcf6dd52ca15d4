use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{ItemKind, Role};
use crate::Effort;

/// An item's identity, unique across processes. It never goes on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ItemKey(Uuid);

impl ItemKey {
    /// Counts up from a random start, so that a long history costs one draw of randomness.
    pub(super) fn unique() -> Self {
        static START: LazyLock<(u64, u64)> = LazyLock::new(|| Uuid::now_v7().as_u64_pair());
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let (high, low) = *START;
        Self(Uuid::from_u64_pair(high, low.wrapping_add(ISSUED.fetch_add(1, Ordering::Relaxed))))
    }
}

/// For hosts that derive keys from ids of their own.
impl From<u128> for ItemKey {
    fn from(bits: u128) -> Self {
        Self(Uuid::from_u128(bits))
    }
}

impl fmt::Display for ItemKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where an item came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The person wrote it.
    User,
    /// The application generated it: instructions, environment, notices.
    Host,
    /// A tool returned it.
    Tool,
    /// A model wrote it.
    Model(Arc<Maker>),
    /// Nobody said. It is taken to suit the target as it is.
    Unstated,
}

impl Origin {
    pub(super) fn implied_by(kind: ItemKind) -> Self {
        match kind {
            ItemKind::Message(Role::User) => Self::User,
            ItemKind::Message(Role::Developer | Role::System) => Self::Host,
            ItemKind::Output(_) => Self::Tool,
            _ => Self::Unstated,
        }
    }
}

/// The model that wrote an item, which decides who can read its ids and encrypted content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maker {
    /// The provider or route, such as `openai-codex`.
    pub provider: String,
    /// The model's slug.
    pub model: String,
    /// The model's compatibility label at the time, if the catalog gave one.
    pub comp_hash: Option<String>,
    /// The effort that it ran at, which lets later requests keep their cached prefix.
    pub effort: Option<Effort>,
}

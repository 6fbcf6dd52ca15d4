//! What repairs have taught, so that the next turn does not fail in the same way first.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use holdfast_session_preferences::SessionPreferences;
use holdfast_types::{Item, Request, Summary};

/// Past this the least recent half is forgotten, which costs each of them one repair.
const MAX_SESSIONS: usize = SessionPreferences::MAX_CAPACITY;
/// Each model can refuse a few fields, and an account has a few dozen models.
const MAX_REFUSALS: usize = 1024;

#[derive(Default)]
pub(crate) struct Memory {
    sessions: HashMap<String, (u64, Lessons)>,
    clock: u64,
    refusals: HashSet<(String, OptionalField)>,
}

/// What one conversation has learnt.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Lessons {
    pub(crate) turn_state: Option<String>,
    pub(crate) image_budget: Option<u64>,
    unreadable: Arc<HashSet<u64>>,
}

/// A field that a request means the same without. The model and the tier are none of these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OptionalField {
    MaxOutputTokens,
    Summary,
    Verbosity,
    CacheKey,
}

impl Memory {
    pub(crate) fn recall(&self, session: &str) -> Lessons {
        self.sessions.get(session).map(|(_, lessons)| lessons.clone()).unwrap_or_default()
    }

    pub(crate) fn keep(&mut self, session: &str, lessons: &Lessons) {
        if *lessons == Lessons::default() {
            return self.forget(session);
        }
        self.clock += 1;
        self.sessions.insert(session.to_owned(), (self.clock, lessons.clone()));
        if self.sessions.len() > MAX_SESSIONS {
            let recent = self.clock - MAX_SESSIONS as u64 / 2;
            self.sessions.retain(|_, (used_at, _)| *used_at > recent);
        }
    }

    pub(crate) fn forget(&mut self, session: &str) {
        self.sessions.remove(session);
    }

    pub(crate) fn note_refusal(&mut self, model: &str, field: OptionalField) {
        if self.refusals.len() == MAX_REFUSALS {
            self.refusals.clear();
        }
        self.refusals.insert((model.to_owned(), field));
    }

    /// Takes out of `request` the fields that its model has refused.
    pub(crate) fn drop_refused(&self, request: &mut Request) {
        for (model, field) in &self.refusals {
            match field {
                _ if request.model.as_ref() != Some(model) => {}
                OptionalField::MaxOutputTokens => request.max_output_tokens = None,
                OptionalField::Summary => request.summary = None,
                OptionalField::Verbosity => request.verbosity = None,
                OptionalField::CacheKey => request.cache_key = None,
            }
        }
    }
}

impl Lessons {
    pub(crate) fn is_unreadable(&self, reasoning: &Item) -> bool {
        !self.unreadable.is_empty() && self.unreadable.contains(&fingerprint(reasoning))
    }

    pub(crate) fn note_unreadable<'a>(&mut self, reasoning: impl Iterator<Item = &'a Item>) {
        self.unreadable = Arc::new(reasoning.map(fingerprint).collect());
    }
}

/// Hosts parse their history afresh for each request, so an item's key would not last.
fn fingerprint(item: &Item) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.id().unwrap_or(item.json()).hash(&mut hasher);
    hasher.finish()
}

impl OptionalField {
    /// The field that `param` names, if `request` sends it.
    pub(crate) fn sent_as(param: &str, request: &Request) -> Option<Self> {
        let (field, is_sent) = match param {
            "max_output_tokens" => (Self::MaxOutputTokens, request.max_output_tokens.is_some()),
            "reasoning.summary" => {
                (Self::Summary, request.summary.is_some_and(|it| it != Summary::Off))
            }
            "text.verbosity" | "verbosity" => (Self::Verbosity, request.verbosity.is_some()),
            "prompt_cache_key" => (Self::CacheKey, request.cache_key.is_some()),
            _ => return None,
        };
        is_sent.then_some(field)
    }
}

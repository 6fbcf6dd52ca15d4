use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use holdfast_types::{Summary, Transport, Verbosity};

use crate::Error;

/// One session's choices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Preferences {
    /// Whether to ask for the Fast tier, which spends quota faster.
    pub fast: bool,
    /// How requests travel.
    pub transport: Transport,
    /// How long answers run. Unset, the backend decides.
    pub verbosity: Option<Verbosity>,
    /// How much reasoning is summarised. Unset, it is `auto` for the models known to take it.
    pub summary: Option<Summary>,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { fast: false, transport: Transport::Auto, verbosity: None, summary: None }
    }
}

/// A change to one preference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Sets [`Preferences::fast`].
    Fast(bool),
    /// Sets [`Preferences::transport`].
    Transport(Transport),
    /// Sets [`Preferences::verbosity`].
    Verbosity(Verbosity),
    /// Sets [`Preferences::summary`].
    Summary(Summary),
}

/// Preferences by session. A full table refuses new sessions, and never forgets an old one.
#[derive(Debug)]
pub struct SessionPreferences {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    defaults: Preferences,
    sessions: HashMap<String, Chosen>,
    is_disposed: bool,
}

/// Only what the session set, so that the rest follows the defaults when they change.
#[derive(Debug, Clone, Copy, Default)]
struct Chosen {
    fast: Option<bool>,
    transport: Option<Transport>,
    verbosity: Option<Verbosity>,
    summary: Option<Summary>,
}

impl Default for SessionPreferences {
    fn default() -> Self {
        Self { capacity: 512, state: Mutex::default() }
    }
}

impl SessionPreferences {
    /// The longest session id.
    pub const MAX_ID_CHARS: usize = 256;
    /// The most sessions that a table can be made to hold. The default is 512.
    pub const MAX_CAPACITY: usize = 4096;

    /// A table for `capacity` sessions.
    ///
    /// # Errors
    /// If that is zero or above [`MAX_CAPACITY`](Self::MAX_CAPACITY).
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        let is_valid = (1..=Self::MAX_CAPACITY).contains(&capacity);
        is_valid.then(|| Self { capacity, ..Self::default() }).ok_or(Error::Capacity)
    }

    /// Sets what a session gets until it chooses otherwise.
    pub fn set_defaults(&self, defaults: Preferences) {
        self.lock().defaults = defaults;
    }

    /// A session's preferences, or the defaults for a request with no session.
    ///
    /// # Errors
    /// If the id is empty or too long.
    pub fn resolve(&self, session: Option<&str>) -> Result<Preferences, Error> {
        let session = session.map(checked).transpose()?;
        let state = self.lock();
        let chosen = session.and_then(|id| state.sessions.get(id).copied()).unwrap_or_default();
        Ok(chosen.over(state.defaults))
    }

    /// Changes one preference of one session, and returns them all.
    ///
    /// # Errors
    /// If the id is empty or too long, or the table is full or disposed of.
    pub fn configure(&self, session: &str, change: Change) -> Result<Preferences, Error> {
        let session = checked(session)?;
        let state = &mut *self.lock();
        if state.is_disposed {
            return Err(Error::Disposed);
        }
        if state.sessions.len() >= self.capacity && !state.sessions.contains_key(session) {
            return Err(Error::Full);
        }
        let chosen = state.sessions.entry(session.to_owned()).or_default();
        match change {
            Change::Fast(fast) => chosen.fast = Some(fast),
            Change::Transport(transport) => chosen.transport = Some(transport),
            Change::Verbosity(verbosity) => chosen.verbosity = Some(verbosity),
            Change::Summary(summary) => chosen.summary = Some(summary),
        }
        Ok(chosen.over(state.defaults))
    }

    /// Puts a session back on the defaults, and says whether it had chosen anything.
    pub fn remove(&self, session: &str) -> bool {
        self.lock().sessions.remove(session).is_some()
    }

    /// Forgets every session, and refuses changes from now on.
    pub fn dispose(&self) {
        let mut state = self.lock();
        state.sessions = HashMap::new();
        state.is_disposed = true;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Chosen {
    fn over(self, defaults: Preferences) -> Preferences {
        Preferences {
            fast: self.fast.unwrap_or(defaults.fast),
            transport: self.transport.unwrap_or(defaults.transport),
            verbosity: self.verbosity.or(defaults.verbosity),
            summary: self.summary.or(defaults.summary),
        }
    }
}

fn checked(session: &str) -> Result<&str, Error> {
    let is_too_long = session.chars().nth(SessionPreferences::MAX_ID_CHARS).is_some();
    if session.is_empty() || is_too_long { Err(Error::SessionId) } else { Ok(session) }
}

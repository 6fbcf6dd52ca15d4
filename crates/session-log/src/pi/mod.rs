//! Finds what a Pi session's next request starts from, without changing the session.
//!
//! ```
//! use holdfast_session_log::pi::{Base, Branch};
//!
//! let branch = Branch::of_session(concat!(
//!     r#"{"type":"message","id":"1","parentId":null,"message":{"role":"user","content":"Hi"}}"#, "\n",
//!     r#"{"type":"compaction","id":"2","parentId":"1","summary":"A greeting."}"#,
//! ))?;
//! let replay = branch.replay("openai-codex:openai-codex-responses:gpt-5.5")?;
//! assert!(matches!(replay.base, Base::Summary("A greeting.")));
//! # Ok::<(), holdfast_types::Failure>(())
//! ```

mod entry;
mod native;
mod own;

use std::collections::{HashMap, HashSet};

use holdfast_types::{Cause, Failure};

pub use self::entry::Entry;
pub use self::native::Native;
use self::native::{Found, find};
pub use self::own::Own;

/// The entries from a session's root to its leaf.
#[derive(Debug)]
pub struct Branch<'a>(Vec<Entry<'a>>);

/// A history: its base, then entries for the host to turn into items.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replay<'b> {
    /// What stands for the earlier conversation.
    pub base: Base<'b>,
    /// The messages, branch summaries and context edits that follow.
    pub entries: Vec<&'b Entry<'b>>,
    /// Why the newest checkpoint was passed over, and the id of its entry.
    pub passed_over: Option<(Flaw, &'b str)>,
}

/// What stands for the earlier conversation.
#[derive(Debug)]
pub enum Base<'b> {
    /// Nothing: the entries are all of it.
    Raw,
    /// A summary that Pi wrote.
    Summary(&'b str),
    /// A checkpoint that pi-codex-compact stored.
    Native(Native),
    /// A checkpoint that Holdfast's extension stored.
    Own(Box<Own>),
}

/// Why a checkpoint is never sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flaw {
    /// It breaks its format's rules, or has a version that is not known.
    Malformed,
    /// An entry that it covers was edited afterwards.
    Stale,
    /// Its summary is a placeholder for something that cannot be read here.
    Stub,
}

impl<'a> Branch<'a> {
    /// Reads a JSON array of entries, root first, as Pi's `getBranch()` gives them.
    pub fn of_entries(json: &'a str) -> Result<Self, Failure> {
        let unreadable = |_| damage("Pi's branch is not a list of entries".into());
        let entries: Vec<&serde_json::value::RawValue> =
            serde_json::from_str(json).map_err(unreadable)?;
        let entries: Result<_, _> = entries.into_iter().map(|it| Entry::parse(it.get())).collect();
        entries.map(Self).map_err(unreadable)
    }

    /// Reads a session's file, and follows it back from its last entry. A torn last line is left out.
    pub fn of_session(text: &'a str) -> Result<Self, Failure> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1_u64..);
        let mut lines = lines.filter(|(line, _)| !line.trim().is_empty()).peekable();
        let (mut by_id, mut next) = (HashMap::new(), None);
        while let Some((line, number)) = lines.next() {
            match Entry::parse(line) {
                Ok(entry) if entry.kind() == "session" => {}
                Ok(entry) => {
                    next = Some(entry.id().to_owned());
                    by_id.insert(entry.id().to_owned(), entry);
                }
                Err(error) if error.is_eof() && lines.peek().is_none() => {}
                Err(_) => {
                    return Err(damage(format!("line {number} is not an entry of a Pi session")));
                }
            }
        }
        let mut path = Vec::new();
        while let Some(entry) = next.and_then(|id| by_id.remove(&id)) {
            next = entry.parent_id.clone();
            path.push(entry);
        }
        path.reverse();
        Ok(Self(path))
    }

    /// Every entry, root first.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.0
    }

    /// The history for the model with this `provider:api:id`, by the newest record on the branch.
    ///
    /// # Errors
    /// If that record cannot be used, and the branch does not reach back to its root.
    pub fn replay(&self, model_key: &str) -> Result<Replay<'_>, Failure> {
        let mut has_left_native = false;
        for (at, entry) in self.0.iter().enumerate().rev() {
            let flaw = match find(entry, model_key) {
                Found::Nothing => continue,
                Found::Bypass => break,
                Found::Summary(summary) => return Ok(self.summarised(at, summary)),
                Found::TokenBudget => {
                    has_left_native = true;
                    continue;
                }
                _ if has_left_native && entry.kind() != "compaction" => continue,
                _ if has_left_native => Flaw::Stub,
                Found::Flawed(flaw) => flaw,
                Found::Checkpoint(_) if self.is_edited_since(at) => Flaw::Stale,
                Found::Checkpoint(base) => return Ok(self.from(at + 1, base)),
            };
            return Ok(Replay { passed_over: Some((flaw, entry.id())), ..self.raw()? });
        }
        self.raw()
    }

    /// The whole conversation, for a provider that cannot read a checkpoint.
    ///
    /// # Errors
    /// If the branch does not reach back to its root.
    pub fn raw(&self) -> Result<Replay<'_>, Failure> {
        let is_headless = |first: &Entry<'_>| {
            first.parent_id.is_some() || !matches!(find(first, ""), Found::Nothing)
        };
        if self.0.first().is_some_and(is_headless) {
            return Err(Cause::HistoryLost.into());
        }
        Ok(self.from(0, Base::Raw))
    }

    fn summarised<'b>(&'b self, at: usize, summary: &'b str) -> Replay<'b> {
        let first_kept = self.0[at].first_kept_entry_id.as_deref();
        let start = self.0[..at].iter().position(|entry| Some(entry.id()) == first_kept);
        self.from(start.unwrap_or(at), Base::Summary(summary))
    }

    fn from<'b>(&'b self, start: usize, base: Base<'b>) -> Replay<'b> {
        // A prompt that was blocked stays out until some reply succeeds.
        let unanswered = self.0.iter().rev().take_while(|entry| !entry.is_successful_reply());
        let blocked: HashSet<String> = unanswered.filter_map(Entry::blocked_prompt).collect();
        let is_shown =
            |entry: &&Entry<'_>| entry.is_conversation() && !blocked.contains(entry.id());
        Replay {
            base,
            entries: self.0[start..].iter().filter(is_shown).collect(),
            passed_over: None,
        }
    }

    fn is_edited_since(&self, at: usize) -> bool {
        let (covered, later) = self.0.split_at(at);
        let edits = later.iter().filter(|entry| entry.kind() == "context_edit");
        let edited: HashSet<&str> = edits.filter_map(|edit| edit.target_id.as_deref()).collect();
        covered.iter().any(|entry| edited.contains(entry.id()))
    }
}

fn damage(reason: String) -> Failure {
    Failure::new(Cause::SessionLog).with_reason(reason)
}

//! Compares requests with those that were recorded.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use serde_json::Value;

use crate::scrub::Scrubber;
use crate::{Received, Turn};

/// These differ from run to run, or between transports, for the same conversation.
pub(crate) const UNSTABLE_FIELDS: [&str; 4] =
    ["type", "previous_response_id", "prompt_cache_key", "client_metadata"];
/// Enough to see what changed, and few enough to read.
const MAX_SHOWN: usize = 10;
const EXCERPT_CHARS: usize = 80;

/// How a request is paired with a queued turn. A turn with no recorded request matches any.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Matching {
    /// The next turn answers, whatever was asked.
    #[default]
    Off,
    /// The request must match that of the next turn.
    InOrder,
    /// The first unused turn that matches answers.
    AnyOrder,
}

/// What [`Backend::verify`](super::Backend::verify) or a [`Cassette`](crate::Cassette) found wrong.
/// `Debug` reads as `Display` does, so `unwrap` shows the differences.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Mismatch(pub(super) Vec<String>);

impl Mismatch {
    pub(crate) fn of(problem: impl ToString) -> Self {
        Self(vec![problem.to_string()])
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Matching {
    /// Which turn of a queue answers, or how the request differs from the nearest.
    pub(super) fn find(
        self,
        queue: &VecDeque<Turn>,
        request: &Received,
        ignored: &[String],
    ) -> Result<usize, String> {
        let candidates = match self {
            Self::Off => return Ok(0),
            Self::InOrder => 1,
            Self::AnyOrder => queue.len(),
        };
        let (received, scrubber) = (request.whole_json(), Scrubber::for_request(request));
        let cleaned = scrubber.clean_value(&received);
        let ignored: Vec<_> = ignored.iter().map(String::as_str).chain(UNSTABLE_FIELDS).collect();
        let mut nearest: Option<Vec<String>> = None;
        for (index, turn) in queue.iter().take(candidates).enumerate() {
            let mut comparison =
                Comparison { ignored: &ignored, path: Vec::new(), differences: Vec::new() };
            comparison.compare(turn.request().or(Some(&received)), Some(&received));
            // The recorder keeps a request without its secrets.
            if !comparison.differences.is_empty() && cleaned != received {
                comparison.differences.clear();
                comparison.compare(turn.request(), Some(&cleaned));
            }
            if comparison.differences.is_empty() {
                return Ok(index);
            }
            if nearest.as_ref().is_none_or(|it| comparison.differences.len() < it.len()) {
                nearest = Some(comparison.differences);
            }
        }
        let Some(mut lines) = nearest else { return Ok(0) };
        if lines.len() > MAX_SHOWN {
            let more = format!("  and {} more", lines.len() - MAX_SHOWN);
            lines.splice(MAX_SHOWN.., [more]);
        }
        Err(lines.join("\n"))
    }
}

struct Comparison<'a> {
    ignored: &'a [&'a str],
    path: Vec<String>,
    differences: Vec<String>,
}

impl Comparison<'_> {
    /// The depth is bounded by serde_json's own limit of 128.
    fn compare(&mut self, recorded: Option<&Value>, received: Option<&Value>) {
        if recorded == received || self.is_ignored() {
            return;
        }
        match (recorded, received) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    self.descend(name.clone(), old.get(name), new.get(name));
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                for index in 0..old.len().max(new.len()) {
                    self.descend(index.to_string(), old.get(index), new.get(index));
                }
            }
            _ => {
                let [old, new] =
                    [recorded, received].map(|it| it.map_or("(absent)".into(), Value::to_string));
                let same = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count();
                let [old, new] = [old, new].map(|text| excerpt(&text, same));
                let path = self.path.join(".");
                self.differences.push(format!(
                    "  {}\n    recorded: {old}\n    received: {new}",
                    path.escape_debug()
                ));
            }
        }
    }

    fn descend(&mut self, step: String, recorded: Option<&Value>, received: Option<&Value>) {
        self.path.push(step);
        self.compare(recorded, received);
        self.path.pop();
    }

    fn is_ignored(&self) -> bool {
        self.ignored.iter().any(|pattern| {
            pattern.split('.').count() == self.path.len()
                && pattern
                    .split('.')
                    .zip(&self.path)
                    .all(|(wanted, step)| wanted == "*" || wanted == step)
        })
    }
}

/// The part of `text` around its character `at`.
fn excerpt(text: &str, at: usize) -> String {
    let start = at.saturating_sub(EXCERPT_CHARS / 2);
    let mut rest = text.chars().skip(start);
    let shown: String = rest.by_ref().take(EXCERPT_CHARS).collect();
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", mark(start > 0), mark(rest.next().is_some()))
}

//! Stop sequences, which the backend does not have.

use std::mem;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::ApiError;

/// OpenAI takes four. Clients written for other servers send a few more.
const MAX_SEQUENCES: usize = 16;
const MAX_SEQUENCE_BYTES: usize = 256;

/// Passes text on up to the first stop sequence, however the text is split.
#[derive(Default)]
pub(super) struct Stop {
    sequences: Vec<String>,
    /// Text that may be the start of a sequence.
    undecided: String,
    pub(super) is_reached: bool,
}

impl Stop {
    pub(super) fn read(json: Option<&RawValue>) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string or a list of strings")]
        enum Sequences {
            One(String),
            Many(Vec<String>),
        }
        let mut sequences = match json.map(|json| serde_json::from_str(json.get())) {
            None => Vec::new(),
            Some(Ok(Sequences::One(sequence))) => vec![sequence],
            Some(Ok(Sequences::Many(sequences))) => sequences,
            Some(Err(error)) => return Err(ApiError::unreadable("stop", &error)),
        };
        sequences.retain(|sequence| !sequence.is_empty());
        if sequences.len() > MAX_SEQUENCES
            || sequences.iter().any(|it| it.len() > MAX_SEQUENCE_BYTES)
        {
            let limit = format!("at most {MAX_SEQUENCES} sequences of {MAX_SEQUENCE_BYTES} bytes");
            return Err(ApiError::invalid("stop", limit));
        }
        Ok(Self { sequences, ..Self::default() })
    }

    /// The text that is now known to come before any sequence.
    pub(super) fn pass(&mut self, text: String) -> String {
        if self.sequences.is_empty() {
            return text;
        }
        if self.is_reached {
            return String::new();
        }
        let mut text = mem::take(&mut self.undecided) + &text;
        // The one that ends first, as if the text had come a character at a time.
        let found =
            self.sequences.iter().filter_map(|it| text.find(it).map(|at| (at + it.len(), at)));
        if let Some((_, start)) = found.min() {
            self.is_reached = true;
            text.truncate(start);
            return text;
        }
        let may_start = |at: &usize| {
            text.get(*at..).is_some_and(|rest| self.sequences.iter().any(|it| it.starts_with(rest)))
        };
        let first = (text.len().saturating_sub(MAX_SEQUENCE_BYTES)..text.len()).find(may_start);
        self.undecided = text.split_off(first.unwrap_or(text.len()));
        text
    }

    /// At the end of the text, what was kept back.
    pub(super) fn rest(&mut self) -> String {
        mem::take(&mut self.undecided)
    }
}

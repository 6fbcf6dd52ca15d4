//! Recordings on disk. They are read without Holdfast's own decoder, so that they can test it.

mod native;
mod raw;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Refusal, Script, Turn};

/// The largest file that is read: room for several events of the largest size that clients accept.
pub const MAX_RECORDING_BYTES: usize = 256 << 20;

/// Turns in the order in which they are played.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording(Vec<Turn>);

/// A file that is not a usable recording.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {problem}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct RecordingError {
    file: String,
    line: Option<usize>,
    problem: String,
}

impl Recording {
    /// Reads an SSE body, WebSocket frames one to a line, or Holdfast's own format. The content
    /// decides which, not the extension.
    ///
    /// # Errors
    /// If the file is missing, empty, damaged, of another kind or over [`MAX_RECORDING_BYTES`].
    /// A raw stream that merely ends early is a cut turn and no error.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RecordingError> {
        let name = path.as_ref().display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(MAX_RECORDING_BYTES as u64 + 1).read_to_end(&mut bytes));
        match read {
            Ok(_) => Self::parse(&name, &bytes),
            Err(error) => Err(Damage::whole(format!("cannot be read: {error}")).within(&name)),
        }
    }

    /// Reads the contents of a file, which errors call `name`.
    ///
    /// # Errors
    /// As [`load`](Self::load).
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, RecordingError> {
        turns_in(bytes).map(Self).map_err(|damage| damage.within(name))
    }

    /// The turns.
    pub fn turns(&self) -> &[Turn] {
        &self.0
    }

    /// The recording in Holdfast's own format.
    pub fn to_jsonl(&self) -> String {
        native::write(&self.0)
    }
}

fn turns_in(bytes: &[u8]) -> Result<Vec<Turn>, Damage> {
    if bytes.len() > MAX_RECORDING_BYTES {
        return Err(Damage::whole(format!("is over {} MiB; split it", MAX_RECORDING_BYTES >> 20)));
    }
    let text = match str::from_utf8(bytes) {
        // A stream may be cut inside a character.
        Err(error) if error.error_len().is_none() => str::from_utf8(&bytes[..error.valid_up_to()]),
        read => read,
    };
    let text = text.map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        Damage::at(line, "this is not UTF-8 text; save the recording as UTF-8")
    })?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<Line<'_>> = (text.trim_end().lines().zip(1..))
        .map(|(text, number)| Line { number, text: text.trim_start() })
        .collect();
    let Some(first) = lines.iter().find(|line| !line.text.is_empty()) else {
        return Err(Damage::whole("is empty"));
    };
    if native::is_header(first.text) {
        native::read(&lines)
    } else if first.text.starts_with('{') {
        raw::frames(&lines)
    } else if raw::is_sse(first.text) {
        raw::sse(&lines)
    } else {
        Err(Damage::at(first.number, format!("this is not a recording; {EXPECTED}")))
    }
}

const EXPECTED: &str = "expected an SSE body, one JSON event to a line, or a Holdfast recording";

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

/// A [`RecordingError`] that does not know its file yet.
struct Damage(Option<usize>, String);

impl Damage {
    fn whole(problem: impl Into<String>) -> Self {
        Self(None, problem.into())
    }

    fn at(line: usize, problem: impl Into<String>) -> Self {
        Self(Some(line), problem.into())
    }

    fn json(line: usize, error: &serde_json::Error) -> Self {
        // serde counts lines within the one that it was given.
        let problem = error.to_string().replace(" at line 1 column ", " at column ");
        Self::at(line, format!("damaged JSON: {problem}"))
    }

    fn within(self, file: &str) -> RecordingError {
        RecordingError { file: file.to_owned(), line: self.0, problem: self.1 }
    }
}

impl<T: Into<Turn>> FromIterator<T> for Recording {
    fn from_iter<I: IntoIterator<Item = T>>(turns: I) -> Self {
        Self(turns.into_iter().map(Into::into).collect())
    }
}

impl IntoIterator for Recording {
    type Item = Turn;
    type IntoIter = std::vec::IntoIter<Turn>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: Into<Turn>, const N: usize> From<[T; N]> for Recording {
    fn from(turns: [T; N]) -> Self {
        turns.into_iter().collect()
    }
}

impl<T: Into<Turn>> From<Vec<T>> for Recording {
    fn from(turns: Vec<T>) -> Self {
        turns.into_iter().collect()
    }
}

impl From<Turn> for Recording {
    fn from(turn: Turn) -> Self {
        [turn].into()
    }
}

impl From<Script> for Recording {
    fn from(script: Script) -> Self {
        [script].into()
    }
}

impl From<Refusal> for Recording {
    fn from(refusal: Refusal) -> Self {
        [refusal].into()
    }
}

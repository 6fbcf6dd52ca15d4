use std::io;
use std::path::{Path, PathBuf};

use holdfast_types::{Cause, Failure};

use crate::{MAX_NAME_CHARS, MAX_RECORD_BYTES};

/// Why a log cannot be used. No message quotes the conversation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is empty or too long.
    #[error("a session name has 1 to {MAX_NAME_CHARS} characters")]
    Name,
    /// No session has this name.
    #[error("there is no session named {0:?}")]
    Missing(String),
    /// A line other than a torn last one cannot be read. The file is left as it is.
    #[error("{}, line {line}: {problem}; mend or remove that line, or delete the session", path.display())]
    Damaged {
        /// The log.
        path: PathBuf,
        /// The line, from 1.
        line: u64,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A later release wrote the log.
    #[error("{} is in session format version {version}; upgrade Holdfast to open it", path.display())]
    Newer {
        /// The log.
        path: PathBuf,
        /// Its format's version.
        version: u64,
    },
    /// A record is larger than [`MAX_RECORD_BYTES`].
    #[error("one message or reply may take {} MiB in a session", MAX_RECORD_BYTES >> 20)]
    TooLarge,
    /// The file system refused.
    #[error("{}: {error}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The refusal.
        error: io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Io { path: path.to_owned(), error }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::Name | Error::Missing(_) | Error::TooLarge => Cause::InvalidInput,
            _ => Cause::SessionLog,
        };
        Self::new(cause).with_reason(error.to_string())
    }
}

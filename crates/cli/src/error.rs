//! How a command ends, and the one place where its error is drawn.

use std::fmt::Display;
use std::io;

use holdfast::{Cause, Failure};

use crate::hints;
use crate::terminal::{self, Label, locale};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    Partial = 3,
    Cancelled = 130,
    /// What a shell reports of a program that wrote to a closed pipe.
    ClosedPipe = 141,
}

impl Exit {
    /// The graver of two endings.
    pub(crate) fn or_worse(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::Success) | (Self::Failed, Self::Partial) => self,
            _ => other,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Error {
    pub(crate) exit: Exit,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
}

impl Error {
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { exit: Exit::BadInput, message: message.to_string(), hint: None }
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, ..Self::bad_input(message) }
    }

    pub(crate) fn cancelled() -> Self {
        Self { exit: Exit::Cancelled, ..Self::failed(locale().pick("Cancelled", "已取消")) }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn report(self) -> Exit {
        if self.exit != Exit::ClosedPipe {
            terminal::say(Label::Error, &self.message);
            self.hint.inspect(|hint| terminal::say(Label::Hint, hint));
        }
        self.exit
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match (failure.cause(), failure.reason()) {
            (Cause::InvalidInput, Some(reason)) if failure.param() == Some("models") => {
                Self::bad_input(format!("config.toml: {reason}"))
                    .with_hint("`holdfast models --all` reads the catalog again, and lists it")
            }
            (Cause::InvalidInput, Some(reason)) => Self::bad_input(reason),
            _ => {
                Self { hint: hints::next_step(&failure), ..Self::failed(hints::describe(&failure)) }
            }
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        Self {
            exit: if is_closed { Exit::ClosedPipe } else { Exit::Failed },
            ..Self::failed(error)
        }
    }
}

impl From<holdfast::authorization::Error> for Error {
    fn from(error: holdfast::authorization::Error) -> Self {
        match error {
            holdfast::authorization::Error::Issuer(failure) => failure.into(),
            error => Self::failed(error.message(locale())),
        }
    }
}

impl From<holdfast_replay::RecordingError> for Error {
    fn from(error: holdfast_replay::RecordingError) -> Self {
        Self::bad_input(error)
    }
}

impl From<holdfast::session_log::Error> for Error {
    fn from(error: holdfast::session_log::Error) -> Self {
        match error {
            holdfast::session_log::Error::Missing(ref name) => Self::bad_input(
                locale().pick(error.to_string(), format!("没有名为 {name:?} 的会话")),
            )
            .with_hint(locale().pick(
                "`holdfast session list` shows the sessions",
                "`holdfast session list` 可列出所有会话",
            )),
            error => Failure::from(error).into(),
        }
    }
}

use std::fmt;

use holdfast_types::{Failure, Locale};

use crate::{Command, SessionPreferences};

/// Why preferences could not be read or changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The words are no `/codex` command.
    Usage,
    /// The session id is empty or too long.
    SessionId,
    /// The capacity asked for is out of range.
    Capacity,
    /// As many sessions have preferences as the table holds.
    Full,
    /// The table was disposed of.
    Disposed,
}

impl Error {
    /// What is wrong and what to do, in the reader's language.
    pub fn message(self, locale: Locale) -> String {
        let (id, most) = (SessionPreferences::MAX_ID_CHARS, SessionPreferences::MAX_CAPACITY);
        match self {
            Self::Usage => {
                format!("{}/codex {}", locale.pick("Usage: ", "用法："), Command::GRAMMAR)
            }
            Self::SessionId => locale.pick(
                format!("A session id has 1 to {id} characters"),
                format!("会话 ID 须为 1 到 {id} 个字符"),
            ),
            Self::Capacity => locale.pick(
                format!("Preferences can be kept for 1 to {most} sessions"),
                format!("可保存偏好的会话数须在 1 到 {most} 之间"),
            ),
            Self::Full => locale
                .pick(
                    "Too many sessions have preferences; run /codex reset in one of them",
                    "已设置偏好的会话过多，请在其中一个会话里运行 /codex reset",
                )
                .to_owned(),
            Self::Disposed => locale
                .pick(
                    "Codex is shutting down, so nothing was changed",
                    "Codex 正在关闭，未作任何更改",
                )
                .to_owned(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(Locale::English))
    }
}

impl std::error::Error for Error {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::invalid_input(error.to_string())
    }
}

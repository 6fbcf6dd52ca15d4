//! What each conversation has chosen for its requests, kept in memory and bounded.
//!
//! [`SessionPreferences`] is the table. It gives out [`Preferences`] by value, so a turn keeps
//! the ones that it began with. [`Command`] is the `/codex` command that changes them.
//!
//! ```
//! use holdfast_session_preferences::{Command, Locale, SessionPreferences};
//!
//! let table = SessionPreferences::default();
//! let reply = "set fast on".parse::<Command>()?.run(&table, "chat-1", Locale::English)?;
//!
//! assert!(reply.starts_with("Fast: on"));
//! assert!(table.resolve(Some("chat-1"))?.fast);
//! assert!(!table.resolve(Some("chat-2"))?.fast);
//! # Ok::<(), holdfast_session_preferences::Error>(())
//! ```

mod command;
mod error;
mod table;

pub use command::Command;
pub use error::Error;
pub use holdfast_types::{Locale, Summary, Transport, Verbosity};
pub use table::{Change, Preferences, SessionPreferences};

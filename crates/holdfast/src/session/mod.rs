//! Conversations that compact themselves, and go on after a reply breaks off.
//!
//! A [`Driver`] runs the compaction planner's steps through a [`Client`](crate::Client), for a
//! host with a history of its own. With the `session` feature, a `Session` adds a log on disk.

mod driver;
mod joiner;
mod journal;
#[cfg(feature = "session")]
mod stored;
mod turn;

pub use self::driver::Driver;
pub use self::journal::Journal;
#[cfg(feature = "session")]
pub use self::stored::Session;
pub use self::turn::{Event, Turn};

//! Conversations at rest.
//!
//! A [`Store`] is a private folder with one append-only JSON Lines [`Log`] for each session. A
//! log keeps every record for good, and a [`Writer`] holds it against other processes for a turn.
//! The [`pi`] module reads the checkpoints that pi-codex-compact left in Pi's sessions.
//!
//! ```
//! use holdfast_compaction::{Conversation, Input, Record};
//! use holdfast_session_log::Store;
//! use holdfast_types::Item;
//!
//! # let folder = tempfile::tempdir()?;
//! let mut log = Store::new(folder.path()).log("knots / sailing")?;
//! let mut conversation = Conversation::default();
//! if let Some(mut writer) = log.try_lock()? {
//!     writer.catch_up(&mut conversation)?;
//!     let items = vec![Item::user("Name a knot")];
//!     writer.append(&Record::Input(Input { items, output_limit: None }))?;
//! }
//! assert_eq!(log.read()?.held()[0].text(), "Name a knot");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod format;
mod log;
pub mod pi;
mod reader;
mod store;

pub use error::Error;
pub use format::{Entry, MAX_RECORD_BYTES};
pub use log::{Log, Writer};
pub use store::{Listing, MAX_NAME_CHARS, Store};

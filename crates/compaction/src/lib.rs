//! When and how to compact a conversation, with no I/O.
//!
//! A [`Conversation`] is the sum of its [`Record`]s. A [`Planner`] owns one, queues [`Job`]s, and
//! hands out one [`Step`] at a time: store this, send that. The host does each and reports back.
//! Messages are known by their keys and failures by their causes; no decision reads their text.
//!
//! ```
//! use holdfast_compaction::{Conversation, Job, Planner, Step};
//! use holdfast_compaction::{Finish, FinishReason, Item, Model, Request};
//!
//! let mut planner = Planner::new(Conversation::default());
//! planner.submit(Job::new(Request::new("Name a knot"), Model::named("m"), "my-backend"));
//! let mut log = Vec::new();
//! while let Some(step) = planner.poll_step() {
//!     match step {
//!         Step::Store(record) => {
//!             log.push(record);
//!             planner.handle_stored();
//!         }
//!         Step::Send(_request) => {
//!             let mut finish = Finish::new(FinishReason::Stop);
//!             finish.items.push(Item::assistant("The bowline."));
//!             planner.handle_reply(&finish, None);
//!         }
//!         Step::Compact(_) | Step::LoadRaw => unreachable!("the window is nearly empty"),
//!         Step::Done(_, result) => result?,
//!     }
//! }
//! assert_eq!(planner.conversation().history().len(), 2);
//!
//! let mut restarted = Conversation::default();
//! restarted.extend(log);
//! assert_eq!(&restarted, planner.conversation());
//! # Ok::<(), holdfast_compaction::Failure>(())
//! ```

mod checkpoint;
mod context;
mod conversation;
mod cut;
mod estimate;
mod fallback;
mod import;
mod job;
mod meter;
mod planner;
mod record;
mod replacement;
mod request;
mod retain;
mod run;
mod settings;
mod stages;
mod trigger;

pub use checkpoint::{Checkpoint, Covered, Phase, Reason, Target, Window};
pub use context::{Baseline, Section};
pub use conversation::Conversation;
pub use estimate::estimate;
pub use fallback::allows_fallback;
pub use holdfast_types::{Failure, Finish, FinishReason, Item, Model, Request, Usage};
pub use import::guess_origin;
pub use job::{Goal, Job};
pub use planner::{Planner, Step, Ticket};
pub use record::{Answer, Ending, Input, Record, Sent};
pub use request::Call;
pub use run::MAX_CALLS;
pub use settings::{Limits, Scope, Settings, Strategy};

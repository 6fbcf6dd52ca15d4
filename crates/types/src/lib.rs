//! The words that every Holdfast crate shares.
//!
//! A [`Request`] holds a history of [`Item`]s. Its reply streams back as [`Chunk`]s and ends in
//! exactly one [`Finish`], which carries a [`Failure`] if the reply is not whole.
//!
//! ```
//! use holdfast_types::{Item, ItemKind, Request, Role};
//!
//! let mut request = Request::new("Name a knot");
//! request.input.push(Item::assistant("The bowline."));
//! request.input.push(Item::user("Another?"));
//!
//! assert_eq!(request.input[1].kind(), ItemKind::Message(Role::Assistant));
//! assert_eq!(request.input[1].text(), "The bowline.");
//! ```

mod cause;
mod chunk;
mod debug;
#[cfg(feature = "endpoint")]
mod endpoint;
mod failure;
mod headers;
mod item;
mod limits;
mod messages;
mod model;
mod object;
mod reply;
mod request;
mod token;
mod tool;
mod word;

pub use cause::{Cause, Code};
pub use chunk::{BlockKind, Chunk, Finish, FinishReason, Usage};
#[cfg(feature = "endpoint")]
pub use endpoint::Endpoint;
pub use failure::Failure;
pub use headers::Headers;
pub use item::{CallKind, Item, ItemKey, ItemKind, Maker, Origin, Part, Role, Sizes, ToolCall};
pub use limits::{Credits, Limit, RateLimits, Window};
pub use messages::Locale;
pub use model::Model;
pub use object::RawObject;
pub use reply::Reply;
pub use request::{Effort, Purpose, Request, Schema, Shape, Summary, Transport, Verbosity};
pub use token::{AccessToken, Claims, TokenFuture, TokenSource};
pub use tool::{Tool, ToolChoice};
pub use word::UnknownWord;

/// The name that hosts know Holdfast's Codex route by.
pub const ROUTE: &str = "dsh-codex";
/// The backend's own provider name, which ids and encrypted items belong to.
pub const PROVIDER: &str = "openai-codex";

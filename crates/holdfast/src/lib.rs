//! Carries a conversation to the Codex backend of a ChatGPT subscription, and brings the reply
//! back whole or says exactly what was lost. It never runs a tool.
//!
//! A [`Client`] starts a [`Turn`] for each [`Request`]. The turn is a stream of [`Chunk`]s that
//! always ends in one [`Finish`]; [`Turn::reply`] gathers them.
//!
//! ```
//! use holdfast::{AccessToken, Client, Config, FinishReason, Request};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let backend = holdfast_replay::Backend::start([holdfast_replay::Script::new().text("Bowline").completed()])?;
//! # let (base_url, secret) = (backend.url(), holdfast_replay::made_up_token());
//! // Leave `base_url` at its default for the real backend.
//! let client = Client::new(&Config { base_url, ..Config::default() }, AccessToken::new(secret))?;
//! let reply = client.turn(Request::new("Name a knot")).reply().await;
//! match &reply.finish.reason {
//!     FinishReason::Interrupted(cause) => println!("{} [cut off: {cause}]", reply.text),
//!     FinishReason::Error(failure) => return Err(failure.clone().into()),
//!     _ => println!("{}", reply.text),
//! }
//! # assert_eq!(reply.text, "Bowline");
//! # Ok(()) }
//! ```
//!
//! To go on, append [`Finish::items`] to the request's input, then the output of each of
//! [`Finish::tool_calls`]. Name a [`Request::session`], and only what is new is uploaded.
//!
//! For a conversation that is kept on disk and compacts itself, see [`Session`].
//!
//! The client owns every retry: two for a passing fault, and each kind of repair once, all
//! before any output. Add none of your own.

mod account;
mod cache;
mod call;
mod client;
mod config;
mod images;
mod memory;
#[cfg(feature = "compaction")]
pub mod session;
mod turn;

pub use account::Known;
pub use cache::Cache;
pub use client::Client;
pub use config::Config;
#[cfg(feature = "sign-in")]
pub use holdfast_authorization as authorization;
#[cfg(feature = "compaction")]
pub use holdfast_compaction as compaction;
#[cfg(feature = "sign-in")]
pub use holdfast_credential_store as credential_store;
pub use holdfast_failure_normalizer as failure_normalizer;
#[cfg(feature = "images")]
pub use holdfast_image_policy as image_policy;
pub use holdfast_protocol as protocol;
pub use holdfast_route_adapter as route_adapter;
#[cfg(feature = "session")]
pub use holdfast_session_log as session_log;
pub use holdfast_session_preferences as session_preferences;
pub use holdfast_stream_resilience as stream_resilience;
pub use holdfast_stream_resilience::Recovery;
pub use holdfast_transport as transport;
pub use holdfast_types::*;
#[cfg(feature = "session")]
pub use session::Session;
pub use turn::{Step, Turn};

/// A panic while a lock is held cannot leave our small tables half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

//! Carries one request to the Codex backend and its events back, over SSE or a WebSocket.
//!
//! A [`Route`] is the way to one server: its proxy and trust roots. A [`Wire`] sends an
//! [`Outgoing`] request along it, and the [`Exchange`] decodes the reply. Nothing here sends a
//! request twice: a [`Fault`] only says which repairs might help.
//!
//! ```
//! use holdfast_protocol::{Body, EventRole};
//! use holdfast_transport::{Network, Outgoing, Route, Settings, Wire};
//! use holdfast_types::{AccessToken, Failure, Model, Request};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Failure> {
//! # let backend = holdfast_replay::Backend::start([holdfast_replay::Script::new().text("Bowline").completed()]).unwrap();
//! # let (base_url, token) = (backend.url(), AccessToken::new(holdfast_replay::made_up_token()));
//! let route = Route::to(base_url.parse()?, &Network::default())?;
//! let body = Body::new(&Request::new("Name a knot"), &Model::named("gpt-6.3-astra"));
//! let mut exchange = Wire::new(route, Settings::default()).send(Outgoing::new(body, token)).await?;
//! loop {
//!     let frame = std::future::poll_fn(|context| exchange.poll_frame(context)).await?;
//!     std::iter::from_fn(|| exchange.poll_chunk()).for_each(|chunk| println!("{chunk:?}"));
//!     if frame.role == EventRole::Terminal {
//!         return Ok(());
//!     }
//! }
//! # }
//! ```

mod compact;
mod exchange;
mod fault;
mod gather;
mod http;
mod identity;
mod route;
mod socket;
mod wire;

pub use exchange::Exchange;
pub use fault::Fault;
pub use http::Document;
pub use route::{Network, Route};
pub use wire::{Outgoing, Settings, Wire};

//! Makes a request fit the Codex backend, whichever host and provider its history came from.
//!
//! A [`RouteAdapter`] joins [`Settings`] and a [`Catalog`], and hands each operation an immutable
//! [`Profile`]. The profile resolves the model and repairs a copy of the history. [`route`] maps
//! between the name that hosts see and the backend's own.
//!
//! ```
//! use holdfast_route_adapter::{Catalog, Item, Request, RouteAdapter, Settings};
//!
//! let adapter = RouteAdapter::new(Settings::default(), Catalog::bundled())?;
//! let mut request = Request::new("What time is it?");
//! let call = r#"{"type":"function_call","call_id":"call_1","name":"clock","arguments":"{}"}"#;
//! request.input.push(Item::parse(call)?);
//!
//! // The call was never answered, which the backend would refuse on every later turn.
//! let fitted = adapter.profile().fit(&request, |_| false)?;
//! assert_eq!(fitted.request.input[2].call_id(), Some("call_1"));
//! assert_eq!(fitted.model.slug, "gpt-6.3-astra");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adapter;
mod bundled;
mod catalog;
mod effort;
mod history;
mod ids;
mod profile;
pub mod route;

pub use adapter::RouteAdapter;
pub use catalog::Catalog;
pub use holdfast_types::{Failure, Item, Model, Request};
pub use profile::{CacheRetention, Fitted, Profile, Settings};

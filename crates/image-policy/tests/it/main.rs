#![allow(clippy::unwrap_used, clippy::panic, missing_docs, unreachable_pub)]

mod bad_input;
#[cfg(feature = "fetch")]
mod fetch;
mod history;
#[cfg(feature = "fetch")]
mod limiter;
#[cfg(feature = "fetch")]
mod network;
mod pictures;
mod prepare;
mod settings;

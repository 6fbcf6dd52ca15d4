//! The kit, tested with plain HTTP and WebSocket clients.
#![allow(clippy::unwrap_used)]

mod backend;
mod matching;
mod recorder;
mod recordings;
mod support;
mod sweep;

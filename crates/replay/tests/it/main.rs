//! The kit, tested with plain HTTP and WebSocket clients.
#![allow(clippy::unwrap_used)]

mod backend;
mod matching;
mod recordings;
mod support;
mod sweep;

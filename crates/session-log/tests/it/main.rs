//! Logs on a real file system. Every fixture is synthetic.
#![allow(clippy::unwrap_used, clippy::panic)]

mod crashes;
mod files;
mod pi;
mod support;

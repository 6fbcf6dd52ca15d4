#![allow(clippy::unwrap_used, clippy::panic, missing_docs, unreachable_pub)]

mod processes;
mod records;
mod refresh;
mod support;

//! The planner, driven by a scripted host. Every fixture here is synthetic, bar the captures.
#![allow(clippy::unwrap_used, clippy::panic)]

mod captures;
mod faults;
mod invariants;
mod sizes;
mod support;
mod triggers;

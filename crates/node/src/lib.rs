//! The Node addon behind the DSH plugin and the Pi extension.
//!
//! The shims in `js/` hand over the host's own JSON, and pass on the events of a [`Call`]. All
//! that is decided is decided here or in the facade. [`dsh::Plugin`] and [`pi::Extension`] need
//! no Node, and only `addon.rs` knows of it.
#![expect(missing_debug_implementations, reason = "its only caller is JavaScript")]

mod addon;
mod blocks;
mod call;
mod command;
pub mod dsh;
mod environment;
mod held;
mod messages;
pub mod pi;
mod stored;
mod usage;

pub use call::Call;
pub use environment::Environment;
pub use held::Message;

/// The longest wait that the client takes, which is as good as none.
const MAX_IDLE_MS: u64 = 86_400_000;

/// A panic while a lock is held cannot leave these small values half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T, holdfast::Failure> {
    // No input is known to panic, so a debug build has one for `cargo xtask coexistence`.
    debug_assert!(!json.contains("holdfast-test-panic"), "a test asked for this panic");
    serde_json::from_str(json).map_err(|error| holdfast::Failure::invalid_input(error.to_string()))
}

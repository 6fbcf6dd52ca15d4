//! A Codex backend on loopback, for testing any client with no account.
//!
//! A [`Backend`] plays [`Turn`]s over SSE and WebSocket and keeps what it [`Received`]. Turns come
//! from a [`Recording`] or a [`Script`], and a [`Fault`] breaks them on purpose. A [`Sweep`] cuts
//! a turn everywhere and judges how a client copes. An [`Issuer`] signs it in. A [`Recorder`]
//! writes real traffic down, and a [`Cassette`] lets one test do either.
//!
//! ```
//! use holdfast_replay::{Backend, Script};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let backend = Backend::start(Script::new().text("Checking").tool_call("shell", "{}"))?;
//! let url = format!("{}/codex/responses", backend.url());
//!
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! let reply = client.post(url).body(r#"{"input":[]}"#).send().await?.text().await?;
//! assert!(reply.contains("response.completed"));
//! assert_eq!(backend.requests().len(), 1);
//! # Ok(())
//! # }
//! ```

mod backend;
mod cassette;
mod fault;
mod issuer;
mod received;
mod recorder;
mod recording;
mod script;
mod scrub;
mod server;
mod sweep;
#[cfg(feature = "tls")]
mod tls;
mod token;
mod turn;
mod workload;

pub use backend::{Backend, BackendBuilder, Matching, Mismatch};
pub use cassette::Cassette;
pub use fault::{BadFault, Fault, Position, Refusal, Stage};
pub use holdfast_types::Endpoint;
pub use issuer::Issuer;
pub use received::{Received, Via};
pub use recorder::{Recorder, RecorderBuilder};
pub use recording::{MAX_RECORDING_BYTES, Recording, RecordingError};
pub use script::Script;
pub use sweep::{Breach, Cut, Outcome, Report, Sweep};
#[cfg(feature = "tls")]
pub use tls::TlsFront;
pub use token::{ACCOUNT_ID, made_up_token, token_for};
pub use turn::Turn;
pub use workload::Workload;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A test's own closure may panic under a lock; what it had received is still worth reading.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

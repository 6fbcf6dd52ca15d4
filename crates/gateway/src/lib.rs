//! An OpenAI-compatible server in front of a [`holdfast::Client`].
//!
//! It speaks the Responses and Chat Completions APIs, streamed or not. It only translates: retries,
//! repairs and the verdict on a broken reply are the client's.
//!
//! ```
//! use holdfast_gateway::{Gateway, Key, Settings};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let client = holdfast::Client::new(&Default::default(), holdfast::AccessToken::new("unused"))?;
//! # let (folder, shutdown) = (tempfile::tempdir()?, async {});
//! let key = Key::load_or_create(folder.path().join("gateway.key"))?;
//! let mut settings = Settings::default();
//! settings.listen.set_port(0);
//! let gateway = Gateway::bind(client, &key, settings)?;
//! println!("{}", gateway.base_url());
//! gateway.serve(shutdown).await;
//! # Ok(()) }
//! ```

mod access;
mod body;
mod chat;
mod error;
mod fields;
mod key;
mod memory;
mod relay;
mod responses;
mod routes;
mod server;
mod settings;

pub use key::Key;
pub use server::Gateway;
pub use settings::Settings;

use std::time::{SystemTime, UNIX_EPOCH};

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An id for something that the backend gave none.
fn new_id(prefix: &str) -> String {
    format!("{prefix}{:032x}", fastrand::u128(..))
}

/// Nothing written here has a map with keys that are not strings, which alone can fail.
fn write_json(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    _ = serde_json::to_writer(out, value);
}

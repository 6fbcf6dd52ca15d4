//! Signs in to a ChatGPT subscription, and keeps its tokens fresh.
//!
//! An [`Issuer`] speaks OAuth to the sign-in server. [`Issuer::store_in`] joins it to a folder, and
//! gives a source of fresh tokens that any number of processes can share:
//!
//! ```
//! use holdfast_authorization::{Issuer, StoreError};
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
//! # let folder = tempfile::tempdir()?;
//! let tokens = Issuer::default().store_in(folder.path());
//!
//! assert_eq!(tokens.access_token().await.err(), Some(StoreError::SignedOut));
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! # })?;
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Bridge`] runs sign-ins for a user interface, which it tells only what to show:
//!
//! ```no_run
//! use holdfast_authorization::{Bridge, Error, Event, Method, Outcome};
//!
//! async fn sign_in(bridge: &Bridge) -> Result<Outcome, Error> {
//!     let attempt = bridge.start(Method::Browser)?;
//!     let mut seen = 0;
//!     loop {
//!         let progress = bridge.observe(attempt, seen).await?;
//!         seen += progress.events.len();
//!         for event in progress.events {
//!             match event {
//!                 Event::Browser { url } => println!("Open {url}"),
//!                 Event::Device { url, code } => println!("Enter {code} at {url}"),
//!                 Event::Notice { notice } => println!("{}", notice.message(Default::default())),
//!             }
//!         }
//!         if let Some(outcome) = progress.outcome {
//!             return Ok(outcome);
//!         }
//!     }
//! }
//! ```

mod attempt;
mod bridge;
mod browser;
mod callback;
mod device;
mod error;
mod issuer;
mod progress;
mod reply;

pub use bridge::{AttemptId, Bridge, Cancel, Method, SignOut};
pub use error::Error;
pub use holdfast_credential_store::{CredentialStore, Error as StoreError, Identity, Status};
pub use issuer::Issuer;
pub use progress::{Event, Notice, Outcome, Progress};

//! An OAuth grant at rest, refreshed once however many tasks and processes need it.
//!
//! A refresh token works once, so two programs that spend the same one sign their user out. A
//! [`CredentialStore`] makes every change under a lock that covers the re-read, the request and the
//! write. It keeps one [`Grant`] in a [`Storage`], by default [`FileStorage`], and leaves the network
//! to a [`Refresher`].
//!
//! ```
//! use std::time::SystemTime;
//!
//! use holdfast_credential_store::{
//!     CredentialStore, Grant, Issued, MemoryStorage, RefreshFuture, RefreshReason, RefreshToken,
//!     Refresher, SignInGate,
//! };
//!
//! struct Issuer;
//!
//! impl Refresher for Issuer {
//!     fn refresh<'a>(&'a self, _: &'a RefreshToken, _: RefreshReason) -> RefreshFuture<'a> {
//!         Box::pin(async { Ok(Issued::default().access_token("new").refresh_token("second")) })
//!     }
//! }
//!
//! # tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
//! let store = CredentialStore::new(MemoryStorage::default(), Issuer);
//! let issued = Issued::default().access_token("old").refresh_token("first").expires_in(0);
//! let grant = Grant::new(issued, SystemTime::now()).ok_or("a grant needs both tokens")?;
//! store.begin_sign_in(SignInGate::default()).await?.commit(grant).await?;
//!
//! assert_eq!(store.access_token().await?.expose(), "new");
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! # })?;
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

mod error;
mod grant;
mod key;
mod ledger;
#[cfg(test)]
mod model;
mod record;
mod refresh;
mod runtime;
mod sign_in;
mod storage;
mod store;

pub use error::{Error, Fault};
pub use grant::{Grant, Identity, Issued, RefreshToken};
pub use key::RecordKey;
pub use refresh::{RefreshError, RefreshFuture, RefreshReason, Refresher};
pub use sign_in::{PendingSignIn, SignInGate};
pub use storage::{FileStorage, MemoryStorage, RecordLock, Storage};
pub use store::{CredentialStore, Status};

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use holdfast_types::Locale;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::attempt::{Attempt, Setup};
use crate::{CredentialStore, Error, Issuer, Progress, Status};

/// The only ports that the issuer will send a browser back to.
const CALLBACK_PORTS: [u16; 2] = [1455, 1457];
/// Only the newest goes on. The others are winding down, or are kept for a slow observer.
const MAX_ATTEMPTS: usize = 8;
/// More than a person has settings pages open.
const MAX_OBSERVERS: usize = 16;
/// Less than the idle limit of a proxy that may carry the long poll.
const MAX_WAIT: Duration = Duration::from_secs(25);

/// Runs sign-ins for a user interface: start, observe, cancel and sign out.
///
/// No token, and none of the issuer's error text, comes out of it. Dropping it cancels its attempts.
pub struct Bridge {
    setup: Setup,
    attempts: Mutex<BTreeMap<AttemptId, Arc<Attempt>>>,
    observers: Semaphore,
}

holdfast_types::opaque_debug!(Bridge);

/// Names one attempt of one bridge, and is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(u64);

/// A way to sign in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// In a browser that comes back to this machine; by device code if no port is free for that.
    Browser,
    /// With a short code, entered on any device.
    Device,
}

/// What came of a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cancel {
    /// The attempt will store nothing.
    Accepted,
    /// The grant is being stored, or the attempt is over. Observe it to learn its outcome.
    TooLate,
}

/// What came of a sign-out. In every case, no grant is stored.
#[derive(Clone, Debug, PartialEq)]
pub enum SignOut {
    /// There was none.
    NotSignedIn,
    /// The issuer has revoked it.
    Revoked,
    /// The issuer could not be told, so a copy of the grant would still work.
    NotRevoked(Error),
}

impl Bridge {
    /// A bridge that signs in with `issuer` and keeps the grant in `store`.
    pub fn new(issuer: Issuer, store: CredentialStore) -> Self {
        let (ports, locale) = (CALLBACK_PORTS.into(), Locale::default());
        Self {
            setup: Setup { issuer, store, ports, locale, turn: Arc::default() },
            attempts: Mutex::default(),
            observers: Semaphore::new(MAX_OBSERVERS),
        }
    }

    /// Tries these callback ports in place of 1455 and 1457, for an issuer that allows others.
    #[must_use]
    pub fn with_callback_ports(mut self, ports: impl IntoIterator<Item = u16>) -> Self {
        self.setup.ports = ports.into_iter().collect();
        self
    }

    /// Sets the language of the page that the browser comes back to.
    #[must_use]
    pub fn with_locale(mut self, locale: Locale) -> Self {
        self.setup.locale = locale;
        self
    }

    /// Whether, and as whom, the user is signed in. Makes no request.
    pub async fn status(&self) -> Result<Status, Error> {
        Ok(self.setup.store.status().await?)
    }

    /// Starts a sign-in on the current tokio runtime, and cancels any earlier one.
    ///
    /// A stored grant stays in use until the new one replaces it.
    pub fn start(&self, method: Method) -> Result<AttemptId, Error> {
        let mut attempts = self.attempts();
        let id = AttemptId(attempts.last_key_value().map_or(1, |(last, _)| last.0 + 1));
        if attempts.len() == MAX_ATTEMPTS {
            let ended = attempts.iter().find(|(_, attempt)| attempt.has_ended());
            let oldest = *ended.ok_or(Error::Busy)?.0;
            attempts.remove(&oldest);
        }
        cancel_all(&attempts);
        let attempt = attempts.entry(id).or_default();
        tokio::spawn(attempt.clone().run(self.setup.clone(), method));
        Ok(id)
    }

    /// The attempt's events after the first `seen`, and its outcome if it has one.
    ///
    /// Waits up to 25 seconds for either, then returns with neither. Dropping the future is safe.
    pub async fn observe(&self, id: AttemptId, seen: usize) -> Result<Progress, Error> {
        let attempt = self.attempt(id)?;
        let _seat = self.observers.try_acquire().map_err(|_| Error::Busy)?;
        let mut progress = attempt.progress.subscribe();
        let news = progress.wait_for(|now| now.events.len() > seen || now.outcome.is_some());
        drop(tokio::time::timeout(MAX_WAIT, news).await);
        let now = progress.borrow();
        let events = now.events.get(seen..).unwrap_or_default().to_vec();
        Ok(Progress { events, outcome: now.outcome.clone() })
    }

    /// Hands in the address that the browser ended on, when it runs on another machine and could not
    /// come back by itself. The address is read, never fetched.
    pub fn paste(&self, id: AttemptId, address: &str) -> Result<(), Error> {
        let attempt = self.attempt(id)?;
        if attempt.has_ended() {
            return Err(Error::NoRedirectExpected);
        }
        attempt.redirect.deliver(address)
    }

    /// Cancels this attempt and no other. It never deletes a grant.
    pub fn cancel(&self, id: AttemptId) -> Result<Cancel, Error> {
        let attempt = self.attempt(id)?;
        Ok(if !attempt.has_ended() && attempt.cancel() {
            Cancel::Accepted
        } else {
            Cancel::TooLate
        })
    }

    /// Cancels every attempt, deletes the grant, and then asks the issuer to revoke it.
    ///
    /// An attempt that is too late to cancel holds the store's lock, so the deletion follows its
    /// write.
    pub async fn sign_out(&self) -> Result<SignOut, Error> {
        cancel_all(&self.attempts());
        let Some(grant) = self.setup.store.sign_out().await? else {
            return Ok(SignOut::NotSignedIn);
        };
        Ok(match self.setup.issuer.revoke(grant.refresh_token()).await {
            Ok(()) => SignOut::Revoked,
            Err(error) => SignOut::NotRevoked(error),
        })
    }

    fn attempt(&self, id: AttemptId) -> Result<Arc<Attempt>, Error> {
        self.attempts().get(&id).cloned().ok_or(Error::UnknownAttempt)
    }

    fn attempts(&self) -> MutexGuard<'_, BTreeMap<AttemptId, Arc<Attempt>>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        cancel_all(&self.attempts());
    }
}

fn cancel_all(attempts: &BTreeMap<AttemptId, Arc<Attempt>>) {
    for attempt in attempts.values() {
        attempt.cancel();
    }
}

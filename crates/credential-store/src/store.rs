use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use holdfast_types::{AccessToken, Locale, TokenFuture, TokenSource};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use crate::ledger::{Ledger, Locked};
use crate::record::{Record, State};
use crate::refresh::{self, Need, Unsaved};
use crate::runtime::detached;
use crate::{
    Error, Grant, Identity, PendingSignIn, RecordKey, RefreshReason, Refresher, SignInGate, Storage,
};

/// How long a token that still works is used as it is after a refresh has failed.
const EARLY_RETRY_PAUSE: Duration = Duration::from_secs(30);

/// One record's grant, kept fresh. Clones share their refreshes.
///
/// Nothing is cached: each call reads the record, and so sees what other processes have done to it.
/// The methods need a tokio runtime with its timer.
#[derive(Clone)]
pub struct CredentialStore {
    ledger: Ledger,
    refresher: Arc<dyn Refresher>,
    flights: Arc<Flights>,
    locale: Locale,
}

holdfast_types::opaque_debug!(CredentialStore);

/// This process's refreshes, which go one at a time.
#[derive(Default)]
struct Flights {
    turn: Arc<Mutex<LastFlight>>,
    ended: AtomicU64,
}

#[derive(Default)]
struct LastFlight {
    failure: Option<(Instant, Error)>,
    unsaved: Option<Unsaved>,
}

/// What the record says, without its secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// No grant is stored.
    SignedOut,
    /// A grant is stored. Its access token may have expired, which a refresh will mend.
    SignedIn {
        /// Whom it is for.
        identity: Identity,
        /// When the access token expires, if the issuer said.
        expires_at: Option<SystemTime>,
    },
    /// The issuer refused this account's grant.
    Rejected(Identity),
}

impl CredentialStore {
    /// A store over the default record, `dsh-codex/openai-codex`.
    pub fn new(storage: impl Storage, refresher: impl Refresher) -> Self {
        Self {
            ledger: Ledger { storage: Arc::new(storage), key: RecordKey::default() },
            refresher: Arc::new(refresher),
            flights: Arc::default(),
            locale: Locale::default(),
        }
    }

    /// A store over another record of the same storage.
    #[must_use]
    pub fn with_key(self, key: RecordKey) -> Self {
        Self { ledger: Ledger { key, ..self.ledger }, flights: Arc::default(), ..self }
    }

    /// Sets the language of the reasons in the failures that it gives as a [`TokenSource`].
    #[must_use]
    pub fn with_locale(self, locale: Locale) -> Self {
        Self { locale, ..self }
    }

    /// Reads the record. Takes no lock, writes nothing and makes no request.
    pub async fn status(&self) -> Result<Status, Error> {
        Ok(match self.ledger.read().await?.state {
            State::SignedOut => Status::SignedOut,
            State::Rejected(identity) => Status::Rejected(identity),
            State::SignedIn(Grant { identity, expires_at, .. }) => {
                Status::SignedIn { identity, expires_at }
            }
        })
    }

    /// An access token, refreshed first if it has less than five minutes left.
    ///
    /// While the stored token still works, it is returned in place of waiting for someone else's
    /// refresh, or of reporting a fault that may pass. A refresh that has started is stored even if
    /// this future is dropped; see [`settled`](Self::settled).
    pub async fn access_token(&self) -> Result<AccessToken, Error> {
        self.token_for(Need { refused: None }).await
    }

    /// An access token in place of one that the backend refused. If someone has already replaced it,
    /// no request is made.
    pub async fn replace_token(&self, refused: &AccessToken) -> Result<AccessToken, Error> {
        self.token_for(Need { refused: Some(refused.clone()) }).await
    }

    /// Waits until any refresh under way has been stored. Call it before shutting the runtime down.
    pub async fn settled(&self) {
        drop(self.flights.turn.lock().await);
    }

    /// Begins a sign-in, after checking that its grant could be stored.
    pub async fn begin_sign_in(&self, gate: SignInGate) -> Result<PendingSignIn, Error> {
        PendingSignIn::begin(self.ledger.clone(), gate).await
    }

    /// Deletes the grant, and returns it to be revoked.
    ///
    /// A refresh that holds the lock ends first. Sign-ins that have begun, in any process, are void.
    pub async fn sign_out(&self) -> Result<Option<Grant>, Error> {
        self.ledger
            .change(|locked| {
                let record = locked.read()?;
                let sign_outs = record.sign_outs.wrapping_add(1);
                // A full disk must not keep anyone signed in.
                locked
                    .write(&Record { sign_outs, state: State::SignedOut })
                    .or_else(|_| locked.remove())?;
                Ok(record.into_grant().ok())
            })
            .await
    }

    async fn token_for(&self, need: Need) -> Result<AccessToken, Error> {
        let stored = self.ledger.read().await?.into_grant()?;
        let grant = match need.reason(&stored) {
            None => stored,
            Some(RefreshReason::Expiry) if !stored.is_expired(SystemTime::now()) => {
                match self.refresh_early(need).await {
                    Ok(grant) => grant.unwrap_or(stored),
                    Err(error) if error.may_pass() && !stored.is_expired(SystemTime::now()) => {
                        tracing::warn!(%error, "using the token that is about to expire");
                        stored
                    }
                    Err(error) => return Err(error),
                }
            }
            Some(_) => self.refresh(need).await?,
        };
        Ok(grant.access_token())
    }

    /// Refreshes, unless that would mean waiting for another, or hurrying after a failure.
    async fn refresh_early(&self, need: Need) -> Result<Option<Grant>, Error> {
        let Ok(turn) = self.flights.turn.clone().try_lock_owned() else { return Ok(None) };
        if turn.failure.as_ref().is_some_and(|(at, _)| at.elapsed() < EARLY_RETRY_PAUSE) {
            return Ok(None);
        }
        let Some(locked) = self.ledger.try_lock().await? else { return Ok(None) };
        self.fly(turn, Ok(locked), need).await.map(Some)
    }

    async fn refresh(&self, need: Need) -> Result<Grant, Error> {
        let ended = self.flights.ended.load(SeqCst);
        let turn = self.flights.turn.clone().lock_owned().await;
        // Callers that waited on a refresh share its failure, rather than repeat it one by one.
        if let Some((_, failure)) = &turn.failure
            && self.flights.ended.load(SeqCst) != ended
        {
            return Err(failure.clone());
        }
        self.fly(turn, self.ledger.lock().await, need).await
    }

    async fn fly(
        &self,
        mut turn: OwnedMutexGuard<LastFlight>,
        locked: Result<Locked, Error>,
        need: Need,
    ) -> Result<Grant, Error> {
        let (refresher, flights) = (self.refresher.clone(), self.flights.clone());
        detached(async move {
            let result = match locked {
                Ok(locked) => refresh::run(locked, need, &*refresher, &mut turn.unsaved).await,
                Err(error) => Err(error),
            };
            turn.failure = match &result {
                Err(error) if error.may_pass() => Some((Instant::now(), error.clone())),
                _ => None,
            };
            flights.ended.fetch_add(1, SeqCst);
            result
        })
        .await
    }
}

impl TokenSource for CredentialStore {
    fn token(&self) -> TokenFuture<'_, AccessToken> {
        Box::pin(async { self.access_token().await.map_err(|error| error.to_failure(self.locale)) })
    }

    fn replace<'a>(&'a self, refused: &'a AccessToken) -> TokenFuture<'a, Option<AccessToken>> {
        Box::pin(async {
            let token = self.replace_token(refused).await;
            token.map(Some).map_err(|error| error.to_failure(self.locale))
        })
    }
}

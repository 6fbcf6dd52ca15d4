//! One refresh, from the re-read to the write.

use std::pin::Pin;
use std::time::SystemTime;

use holdfast_types::{AccessToken, Failure};

use crate::ledger::Locked;
use crate::record::{Record, State};
use crate::runtime::blocking;
use crate::{Error, Grant, Issued, RefreshToken};

/// Trades a refresh token for new tokens.
pub trait Refresher: Send + Sync + 'static {
    /// Makes one request, and never repeats it. It must end within about 30 seconds, because the
    /// record stays locked meanwhile.
    fn refresh<'a>(&'a self, token: &'a RefreshToken, reason: RefreshReason) -> RefreshFuture<'a>;
}

/// What a [`Refresher`] returns.
pub type RefreshFuture<'a> =
    Pin<Box<dyn Future<Output = Result<Issued, RefreshError>> + Send + 'a>>;

/// Why a refresh is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshReason {
    /// The access token has expired, or soon will.
    Expiry,
    /// The backend refused the access token.
    Refused,
}

/// Why a refresh gave no tokens.
#[derive(Clone, Debug, PartialEq)]
pub enum RefreshError {
    /// The issuer said plainly that the refresh token is no good. The grant is given up.
    Rejected,
    /// Anything else. The grant is kept.
    Passing(Failure),
}

/// What a caller wants: a token that is not about to expire, and is not the one that was refused.
#[derive(Clone)]
pub(crate) struct Need {
    pub(crate) refused: Option<AccessToken>,
}

impl Need {
    pub(crate) fn reason(&self, grant: &Grant) -> Option<RefreshReason> {
        if self.refused.as_ref().is_some_and(|refused| grant.has_access_token(refused)) {
            Some(RefreshReason::Refused)
        } else {
            grant.is_due(SystemTime::now()).then_some(RefreshReason::Expiry)
        }
    }
}

/// A refresh whose write failed in spite of the reservation. Its tokens exist nowhere else.
pub(crate) struct Unsaved {
    spent: RefreshToken,
    grant: Grant,
}

/// Refreshes the locked record if it still does not meet `need`, and returns its grant.
pub(crate) async fn run(
    locked: Locked,
    need: Need,
    refresher: &dyn Refresher,
    unsaved: &mut Option<Unsaved>,
) -> Result<Grant, Error> {
    let mut refresh = Refresh { locked, unsaved: unsaved.take() };
    let plan;
    (refresh, plan) = refresh.step(move |refresh| refresh.prepare(&need)).await;
    let result = match plan {
        Ok((record, grant, Some(reason))) => {
            tracing::debug!(?reason, "refreshing the grant");
            let answer = refresher.refresh(&grant.refresh, reason).await;
            let result;
            (refresh, result) =
                refresh.step(move |refresh| refresh.finish(record, &grant, answer)).await;
            result
        }
        Ok((_, grant, None)) => Ok(grant),
        Err(error) => Err(error),
    };
    *unsaved = refresh.unsaved;
    result
}

struct Refresh {
    locked: Locked,
    unsaved: Option<Unsaved>,
}

impl Refresh {
    async fn step<T: Send + 'static>(
        mut self,
        step: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> (Self, T) {
        blocking(move || {
            let result = step(&mut self);
            (self, result)
        })
        .await
    }

    /// Re-reads the record and, if a refresh is still needed, makes sure that it can be saved.
    fn prepare(&mut self, need: &Need) -> Result<(Record, Grant, Option<RefreshReason>), Error> {
        let mut record = self.locked.read()?;
        if let Some(unsaved) = self.unsaved.take().filter(|it| record.holds(&it.spent)) {
            record = self.save(record, unsaved)?;
        }
        let grant = record.clone().into_grant()?;
        let reason = need.reason(&grant);
        if reason.is_some() {
            // Rewriting the record proves the permissions, and the reservation holds the space.
            self.locked.write(&record)?;
            self.locked.reserve()?;
        }
        Ok((record, grant, reason))
    }

    fn finish(
        &mut self,
        record: Record,
        spent: &Grant,
        answer: Result<Issued, RefreshError>,
    ) -> Result<Grant, Error> {
        // A person or a syncing tool takes no lock. What they put there meanwhile stands, and may be
        // the very grant that the issuer says our token was already traded for.
        if let Ok(current) = self.locked.read()
            && !current.holds(&spent.refresh)
        {
            return current.into_grant();
        }
        match answer {
            Ok(issued) => {
                let grant = spent.renewed(issued, SystemTime::now());
                self.save(record, Unsaved { spent: spent.refresh.clone(), grant })?.into_grant()
            }
            Err(RefreshError::Passing(failure)) => Err(Error::Refresh(failure)),
            Err(RefreshError::Rejected) => {
                let state = State::Rejected(spent.identity.clone());
                self.locked.write(&Record { state, ..record })?;
                Err(Error::Rejected)
            }
        }
    }

    fn save(&mut self, record: Record, unsaved: Unsaved) -> Result<Record, Error> {
        let record = Record { state: State::SignedIn(unsaved.grant.clone()), ..record };
        self.locked.write(&record).inspect_err(|_| self.unsaved = Some(unsaved))?;
        Ok(record)
    }
}

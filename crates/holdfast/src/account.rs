//! What replies have said of the account: its models, quota and limits.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use holdfast_failure_normalizer::QuotaObserver;
use holdfast_protocol::limits_from_usage;
use holdfast_route_adapter::{Catalog, RouteAdapter};
use holdfast_stream_resilience::{Observation, Observer};
use holdfast_transport::{Document, Wire};
use holdfast_types::{Cause, Failure, RateLimits, TokenSource};
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use crate::lock;

/// What a client has learnt of its account. It is for display, and never holds a request back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Known {
    /// The backend's catalog, once it has been read.
    pub catalog: Option<Catalog>,
    /// Whether the account had quota left.
    pub quota: QuotaObserver,
    /// The latest usage windows.
    pub limits: Option<RateLimits>,
}

pub(crate) struct Account {
    pub(crate) adapter: RouteAdapter,
    pub(crate) known: Mutex<Known>,
}

/// Reads the catalog again, beside a turn, once for each new tag that the backend announces.
#[derive(Default)]
pub(crate) struct CatalogWatch(Mutex<Option<(String, Option<AbortOnDropHandle<()>>)>>);

impl Account {
    pub(crate) fn observer(self: Arc<Self>) -> Observer {
        Observer::new(move |observation| {
            let quota = &mut lock(&self.known).quota;
            match observation {
                Observation::Success => quota.observe_success(SystemTime::now()),
                Observation::Quota(failure) => quota.observe_failure(failure, SystemTime::now()),
                _ => {}
            }
        })
    }

    pub(crate) fn note_limits(&self, limits: &RateLimits) {
        lock(&self.known).limits = Some(limits.clone());
    }

    pub(crate) async fn read_usage(
        &self,
        wire: &Wire,
        tokens: &dyn TokenSource,
    ) -> Result<RateLimits, Failure> {
        let body = read(wire, tokens, "wham/usage", None).await?.map(|it| it.body);
        let limits = limits_from_usage(&String::from_utf8_lossy(&body.unwrap_or_default()))
            .ok_or(Cause::MalformedEvent)?;
        self.note_limits(&limits);
        Ok(limits)
    }

    pub(crate) async fn read_catalog(
        &self,
        wire: &Wire,
        tokens: &dyn TokenSource,
    ) -> Result<(), Failure> {
        let path = format!("codex/models?client_version={}", Catalog::CLIENT_VERSION);
        let profile = self.adapter.profile();
        if let Some(document) = read(wire, tokens, &path, profile.catalog().etag()).await? {
            let catalog = Catalog::from_backend(&document.body, document.etag)?;
            self.adapter.set_catalog(catalog.clone());
            lock(&self.known).catalog = Some(catalog);
        }
        Ok(())
    }
}

impl CatalogWatch {
    pub(crate) fn announce(
        &self,
        etag: &str,
        account: &Arc<Account>,
        wire: &Wire,
        tokens: &Arc<dyn TokenSource>,
    ) {
        let mut latest = lock(&self.0);
        let is_new = latest.as_ref().is_none_or(|(seen, _)| seen != etag)
            && account.adapter.profile().catalog().etag() != Some(etag);
        if is_new {
            let (account, wire, tokens) = (account.clone(), wire.clone(), tokens.clone());
            let reading = tokio::spawn(async move {
                if let Err(failure) = account.read_catalog(&wire, &*tokens).await {
                    tracing::debug!(%failure, "the catalog was not refreshed");
                }
            });
            *latest = Some((etag.to_owned(), Some(AbortOnDropHandle::new(reading))));
        }
    }

    pub(crate) async fn settled(&self) {
        let reading = lock(&self.0).as_mut().and_then(|(_, reading)| reading.take());
        if let Some(reading) = reading {
            let _ = reading.await;
        }
    }
}

async fn read(
    wire: &Wire,
    tokens: &dyn TokenSource,
    path: &str,
    etag: Option<&str>,
) -> Result<Option<Document>, Failure> {
    let token = tokens.token().await?;
    match wire.get(path, &token, etag).await {
        Err(failure) if failure.cause() == Cause::TokenRejected => {
            wire.get(path, &tokens.replace(&token).await?.ok_or(failure)?, etag).await
        }
        result => result,
    }
}

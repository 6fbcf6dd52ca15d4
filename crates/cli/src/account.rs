//! The user's account: its settings, its tokens, and a client that remembers what it learns.

use std::sync::Arc;
use std::time::Duration;

use holdfast::authorization::{Bridge, CredentialStore, Identity, Status};
use holdfast::{AccessToken, Cache, Claims, Client, Config, TokenSource};

use crate::error::Result;
use crate::home::Home;
use crate::settings;
use crate::terminal::locale;

/// The reply is already out by then, and the next run tries again.
const CATALOG_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Account {
    pub(crate) home: Home,
    pub(crate) config: Config,
    store: CredentialStore,
}

pub(crate) fn token_from_environment() -> Option<String> {
    settings::variable("HOLDFAST_ACCESS_TOKEN")
}

impl Account {
    pub(crate) fn open() -> Result<Self> {
        let home = Home::find()?;
        let config = settings::load(&home.config)?;
        let store = config.issuer()?.store_in(&home.data).with_locale(locale());
        Ok(Self { home, config, store })
    }

    pub(crate) fn bridge(&self) -> Result<Bridge> {
        Ok(Bridge::new(self.config.issuer()?, self.store.clone()).with_locale(locale()))
    }

    pub(crate) fn tokens(&self) -> Arc<dyn TokenSource> {
        match token_from_environment() {
            Some(token) => Arc::new(AccessToken::new(token)),
            None => Arc::new(self.store.clone()),
        }
    }

    /// Whom turns would be sent as. Makes no request.
    pub(crate) async fn status(&self) -> Result<Status> {
        let Some(token) = token_from_environment() else {
            return Ok(self.store.status().await.map_err(|error| error.to_failure(locale()))?);
        };
        let Claims { account_id, email, plan, expires_at, .. } = Claims::of(&token);
        let mut identity = Identity::default();
        (identity.account_id, identity.email, identity.plan) = (account_id, email, plan);
        Ok(Status::SignedIn { identity, expires_at })
    }

    pub(crate) async fn cache(&self) -> Cache {
        let account_id = match self.status().await {
            Ok(Status::SignedIn { identity, .. } | Status::Rejected(identity)) => {
                identity.account_id
            }
            _ => None,
        };
        Cache::new(&self.home.cache, &self.config.base_url, account_id.as_deref())
    }

    /// Runs `work` with a client, then keeps what the client has learnt.
    pub(crate) async fn with_client<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let cache = self.cache().await;
        let known = cache.load();
        let client = Client::knowing(&self.config, self.tokens(), known.clone())?;
        let result = work(&client).await;
        let _ = tokio::time::timeout(CATALOG_PATIENCE, client.catalog_settled()).await;
        // Leaving in the middle of a refresh would cost a sign-in.
        self.store.settled().await;
        if client.known() != known
            && let Err(error) = cache.save(client.known())
        {
            tracing::debug!(%error, "the cache was not saved");
        }
        result
    }
}

/// Runs `work` unless the user presses Ctrl-C first.
pub(crate) async fn unless_cancelled<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        result = work => result,
        Ok(()) = tokio::signal::ctrl_c() => Err(crate::error::Error::cancelled()),
    }
}

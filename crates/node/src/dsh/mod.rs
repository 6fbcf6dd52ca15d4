//! The `dsh-codex` route of DeepSeek Harness.

mod account;
mod image;
mod message;
mod page;
mod reply;
mod settings;
mod turn;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use holdfast::authorization::{AttemptId, Bridge, CredentialStore};
use holdfast::image_policy::fetch::Fetcher;
use holdfast::route_adapter::route::provider_info;
use holdfast::session::Driver;
use holdfast::{AccessToken, Cache, Client, Config, Failure, Known, Locale, ROUTE, TokenSource};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub use self::image::fetch_image;
use self::settings::Settings;
use crate::{Call, Environment, Message, lock, parse};

/// One load of the plugin.
pub struct Plugin {
    folder: PathBuf,
    environment: Environment,
    current: Mutex<Arc<Snapshot>>,
    /// The latest sign-in.
    attempt: Mutex<Option<AttemptId>>,
    /// The compactions whose checkpoints the backend could not read.
    unreadable: Arc<Mutex<HashSet<String>>>,
    lifetime: CancellationToken,
}

/// The settings, and all that depends on them. An operation keeps the one that it began with.
struct Snapshot {
    settings: Settings,
    driver: Driver,
    fetcher: Fetcher,
    store: CredentialStore,
    bridge: Arc<Bridge>,
}

impl Plugin {
    /// A plugin that keeps its grant in `folder`. It opens nothing yet.
    ///
    /// # Errors
    /// If a setting is not valid.
    pub fn new(folder: PathBuf, environment: Environment, settings: &str) -> Result<Self, Failure> {
        let current = Snapshot::new(&folder, &environment, parse(settings)?, None)?;
        let (attempt, unreadable, lifetime) = Default::default();
        Ok(Self {
            folder,
            environment,
            current: Mutex::new(Arc::new(current)),
            attempt,
            unreadable,
            lifetime,
        })
    }

    /// Checks settings that are about to be saved.
    ///
    /// # Errors
    /// If one is not valid, or names a model that the catalog lacks.
    pub fn check(&self, settings: &str) -> Result<(), Failure> {
        let (settings, now) = (parse::<Settings>(settings)?, self.now());
        settings.check_models(&now.settings, now.client().profile().catalog())?;
        settings.config(&self.environment).check()
    }

    /// Uses new settings from the next operation on.
    ///
    /// # Errors
    /// If one is not valid. The old ones then stay.
    pub fn configure(&self, settings: &str) -> Result<(), Failure> {
        let next =
            Snapshot::new(&self.folder, &self.environment, parse(settings)?, Some(&self.now()))?;
        *lock(&self.current) = Arc::new(next);
        Ok(())
    }

    /// What DSH asks of a route: its name, its retry policy, and its models, listed or all.
    pub fn route(&self) -> Value {
        let now = self.now();
        let profile = now.client().profile();
        json!({
            "info": provider_info(ROUTE).ok(),
            // The client has spent the turn's retries by the time that DSH hears of a failure.
            "retryPolicy": {
                "mode": "normal", "maxRetries": 0, "retryableCodes": [],
                "initialDelayMs": 500, "maxDelayMs": 500, "jitterRatio": 0,
            },
            "models": now.settings.listed(&profile),
            "catalog": now.settings.choices(&profile),
        })
    }

    /// A model by its exact id, listed or not.
    pub fn model(&self, id: &str) -> Value {
        let now = self.now();
        now.settings.describe(&now.client().profile(), id)
    }

    /// Answers one of DSH's requests with its chunks. `images` holds each attachment's bytes.
    pub fn stream(
        &self,
        request: String,
        messages: Vec<Message>,
        images: HashMap<String, Arc<[u8]>>,
    ) -> Call {
        let (snapshot, unreadable) = (self.now(), self.unreadable.clone());
        let environment = self.environment.clone();
        let work = turn::Work { snapshot, environment, unreadable, messages, images };
        Call::new(&self.lifetime, |link| work.run(request, link))
    }

    /// Lets go of a session's socket and preferences.
    pub fn close_session(&self, session: &str) {
        self.now().client().close_session(session);
    }

    /// Ends every call, download, sign-in and socket, and waits for a refresh to be stored.
    pub async fn close(&self) {
        let now = self.now();
        self.lifetime.cancel();
        self.cancel_sign_in();
        now.client().wire().close_all();
        now.fetcher.shutdown().await;
        now.store.settled().await;
        self.keep_catalog();
    }

    /// So that a selection of newer models is listed from the next start. A failure costs only that.
    fn keep_catalog(&self) {
        let (now, mut known) = (self.now(), Known::default());
        known.catalog = now.client().known().catalog;
        if known.catalog.is_some() {
            let _ = cache(&self.folder, &now.settings.config(&self.environment)).save(known);
        }
    }

    /// Drops the sockets and the usage figures, which the next account must not inherit.
    fn forget_account(&self) -> Result<(), Failure> {
        let now = self.now();
        now.client().wire().close_all();
        self.keep_catalog();
        *lock(&self.current) =
            Arc::new(Snapshot::new(&self.folder, &self.environment, now.settings.clone(), None)?);
        *lock(&self.attempt) = None;
        Ok(())
    }

    /// Runs `work`, unless the plugin is unloaded first.
    async fn while_loaded<T>(
        &self,
        work: impl Future<Output = Result<T, String>>,
        locale: Locale,
    ) -> Result<T, String> {
        let unloaded = || Err(locale.pick("The plugin was unloaded", "插件已卸载").to_owned());
        self.lifetime.run_until_cancelled(work).await.unwrap_or_else(unloaded)
    }

    fn now(&self) -> Arc<Snapshot> {
        lock(&self.current).clone()
    }
}

impl Snapshot {
    fn new(
        folder: &Path,
        environment: &Environment,
        settings: Settings,
        previous: Option<&Self>,
    ) -> Result<Self, Failure> {
        let config = settings.config(environment);
        config.check()?;
        // The sign-in and its refresh go by the proxy too, so they outlive any other change.
        let (client, store, bridge) = match previous {
            Some(old) if old.settings.proxy == settings.proxy => {
                (old.client().reconfigured(&config)?, old.store.clone(), old.bridge.clone())
            }
            _ => {
                let known = previous
                    .map_or_else(|| cache(folder, &config).load(), |old| old.client().known());
                Self::connect(folder, environment, &config, known)?
            }
        };
        let fetcher =
            Fetcher::new(*client.image_policy()).behind_proxy(client.wire().route().is_proxied());
        Ok(Self { driver: Driver::new(client).with_frames(), settings, fetcher, store, bridge })
    }

    fn connect(
        folder: &Path,
        environment: &Environment,
        config: &Config,
        known: Known,
    ) -> Result<(Client, CredentialStore, Arc<Bridge>), Failure> {
        let locale = environment.locale(None);
        let store = config.issuer()?.store_in(folder).with_locale(locale);
        let tokens: Arc<dyn TokenSource> = match &environment.access_token {
            Some(token) => Arc::new(AccessToken::new(token.clone())),
            None => Arc::new(store.clone()),
        };
        let bridge = Bridge::new(config.issuer()?, store.clone()).with_locale(locale);
        Ok((Client::knowing(config, tokens, known)?, store, Arc::new(bridge)))
    }

    fn client(&self) -> &Client {
        self.driver.client()
    }
}

fn cache(folder: &Path, config: &Config) -> Cache {
    Cache::new(&folder.join("cache"), &config.base_url, None)
}

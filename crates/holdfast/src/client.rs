use std::sync::{Arc, Mutex};

use holdfast_route_adapter::{Catalog, Profile, RouteAdapter};
use holdfast_session_preferences::{self as preferences, Command, SessionPreferences};
use holdfast_stream_resilience::Policy;
use holdfast_transport::Wire;
use holdfast_types::{Failure, Locale, RateLimits, Request, TokenSource};

use crate::account::{Account, CatalogWatch};
use crate::images::Images;
use crate::memory::Memory;
use crate::{Config, Known, Turn, lock};

/// Starts turns. Clones are cheap and share connections, which close when the last one goes.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

holdfast_types::opaque_debug!(Client);

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) config: Config,
    /// Whom the requests are for, even if the wire leads to a relay.
    #[cfg(feature = "compaction")]
    pub(crate) backend: holdfast_types::Endpoint,
    pub(crate) wire: Wire,
    pub(crate) policy: Policy,
    pub(crate) images: Images,
    pub(crate) account: Arc<Account>,
    pub(crate) catalog_watch: Arc<CatalogWatch>,
    pub(crate) tokens: Arc<dyn TokenSource>,
    pub(crate) preferences: Arc<SessionPreferences>,
    pub(crate) memory: Arc<Mutex<Memory>>,
}

impl Client {
    /// A client that takes its tokens from `tokens`. It opens nothing until the first turn.
    ///
    /// # Errors
    /// If a setting is not valid. The failure names it.
    pub fn new(config: &Config, tokens: impl TokenSource + 'static) -> Result<Self, Failure> {
        Self::knowing(config, tokens, Known::default())
    }

    /// As [`new`](Self::new), starting from what an earlier client [knew](Self::known).
    ///
    /// # Errors
    /// If a setting is not valid.
    pub fn knowing(
        config: &Config,
        tokens: impl TokenSource + 'static,
        known: Known,
    ) -> Result<Self, Failure> {
        Self::build(config, Arc::new(tokens), known, Arc::default(), Arc::default())
    }

    /// A client with other settings, for the same account and sessions. Turns that have begun
    /// keep the settings that they began with.
    ///
    /// # Errors
    /// If a setting is not valid.
    pub fn reconfigured(&self, config: &Config) -> Result<Self, Failure> {
        let Shared { tokens, preferences, memory, .. } = &*self.0;
        Self::build(config, tokens.clone(), self.known(), preferences.clone(), memory.clone())
    }

    /// This client, with its traffic sent to a relay in front of its backend, such as a recorder.
    /// Unlike a change of `base_url`, this does not move a session to another backend.
    ///
    /// # Errors
    /// If the URL is neither HTTPS nor on loopback.
    pub fn through(&self, relay_url: &str) -> Result<Self, Failure> {
        let relay = Config {
            base_url: relay_url.into(),
            proxy: Some("direct".into()),
            ..self.0.config.clone()
        };
        let wire = Wire::new(relay.backend_route()?, relay.wire_settings()?);
        Ok(Self(Arc::new(Shared { wire, catalog_watch: Arc::default(), ..Shared::clone(&self.0) })))
    }

    fn build(
        config: &Config,
        tokens: Arc<dyn TokenSource>,
        known: Known,
        preferences: Arc<SessionPreferences>,
        memory: Arc<Mutex<Memory>>,
    ) -> Result<Self, Failure> {
        let catalog = known.catalog.clone().unwrap_or_else(Catalog::bundled);
        let adapter = RouteAdapter::new(config.route_settings(), catalog)
            .map_err(|failure| failure.with_param(Some("models".to_owned())))?;
        let account = Arc::new(Account { adapter, known: Mutex::new(known) });
        let route = config.backend_route()?;
        let shared = Shared {
            config: config.clone(),
            #[cfg(feature = "compaction")]
            backend: route.endpoint().clone(),
            wire: Wire::new(route, config.wire_settings()?),
            policy: Policy { observer: Some(account.clone().observer()), ..config.policy()? },
            images: Images::new(config)?,
            account,
            catalog_watch: Arc::default(),
            tokens,
            preferences,
            memory,
        };
        shared.preferences.set_defaults(config.preferences());
        Ok(Self(Arc::new(shared)))
    }

    /// A turn for `request`. It is sent when it is first polled, and dropping it cancels it.
    pub fn turn(&self, request: Request) -> Turn {
        Turn::new(self.clone(), request)
    }

    /// The models and the settings that a turn begun now would use.
    pub fn profile(&self) -> Arc<Profile> {
        self.0.account.adapter.profile()
    }

    /// Each session's preferences.
    pub fn preferences(&self) -> &SessionPreferences {
        &self.0.preferences
    }

    /// The budgets that images are prepared to.
    #[cfg(feature = "images")]
    pub fn image_policy(&self) -> &holdfast_image_policy::ImagePolicy {
        self.0.images.policy()
    }

    /// The connections to the backend.
    pub fn wire(&self) -> &Wire {
        &self.0.wire
    }

    /// What replies have said of the account so far.
    pub fn known(&self) -> Known {
        lock(&self.0.account.known).clone()
    }

    /// Reads the backend's catalog, unless ours is current. A turn does this by itself, in the
    /// background, when its reply announces a new one.
    ///
    /// # Errors
    /// If it cannot be read. The catalog then stays as it was.
    pub async fn refresh_catalog(&self) -> Result<(), Failure> {
        self.0.account.read_catalog(&self.0.wire, &*self.0.tokens).await
    }

    /// Waits for a read of the catalog that a turn began, as a short-lived program may wish to
    /// before it saves what it [knows](Self::known). Dropping the future gives the read up.
    pub async fn catalog_settled(&self) {
        self.0.catalog_watch.settled().await;
    }

    /// Asks the backend how much of the account's limits is used.
    ///
    /// # Errors
    /// If it does not say.
    pub async fn usage(&self) -> Result<RateLimits, Failure> {
        self.0.account.read_usage(&self.0.wire, &*self.0.tokens).await
    }

    /// Runs what the user typed after `/codex` in a session, and returns the reply to show.
    ///
    /// # Errors
    /// If the words are no command, or the preference cannot be kept.
    pub fn run_command(
        &self,
        session: &str,
        words: &str,
        locale: Locale,
    ) -> Result<String, preferences::Error> {
        let command = words.parse::<Command>()?;
        if command == Command::Reset {
            self.0.wire.close_session(session);
        }
        command.run(&self.0.preferences, session, locale)
    }

    /// Lets go of all that is held for one session: its socket, preferences and repairs.
    pub fn close_session(&self, session: &str) {
        self.0.wire.close_session(session);
        self.0.preferences.remove(session);
        lock(&self.0.memory).forget(session);
    }
}

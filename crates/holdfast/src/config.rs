use std::ops::RangeInclusive;
use std::time::Duration;

use holdfast_route_adapter::{self as route_adapter, CacheRetention};
use holdfast_session_preferences::Preferences;
use holdfast_stream_resilience::{Policy, Recovery};
use holdfast_transport::{self as transport, Network, Route};
use holdfast_types::{Effort, Endpoint, Failure, Shape, Summary, Transport, Verbosity};
use serde::Deserialize;

/// Up to a day, which is as good as no timeout and still ends.
const TIMEOUT_MS: RangeInclusive<u64> = 1..=86_400_000;

/// A client's settings, under the names that `config.toml` gives them.
///
/// Build it with `..Config::default()`, since it gains fields. `Debug` shows none of them, as the
/// proxy's URL may hold a password.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The model for a request that names none. Unset, it is the first that is listed.
    pub model: Option<String>,
    /// The models to list: all if unset, none if empty. Any model can still be asked for.
    pub models: Option<Vec<String>>,
    /// How hard the model thinks. Unset, it is the model's own default.
    pub effort: Option<Effort>,
    /// How much of that thinking is summarised.
    pub summary: Option<Summary>,
    /// How long answers run.
    pub verbosity: Option<Verbosity>,
    /// Whether to ask for the Fast tier, which spends quota faster.
    pub fast: bool,
    /// The layout of requests.
    pub shape: Shape,
    /// Whether requests carry a prompt cache key.
    pub cache_retention: CacheRetention,
    /// Whether a reply that breaks off after some text ends as `interrupted`, not as an error.
    pub partial_recovery: bool,
    /// How many times a request that produced no output may be sent again, from 0 to 10.
    pub max_retries: u32,
    /// The longest wait before the first retry. It doubles for each one after.
    pub retry_backoff_ms: u64,
    /// The backend: HTTPS, or plain HTTP to loopback.
    pub base_url: String,
    /// The sign-in server, by the same rule.
    pub auth_url: String,
    /// How requests travel.
    pub transport: Transport,
    /// Whether requests are compressed.
    pub compression: bool,
    /// How long a connection may take to open.
    pub connect_timeout_ms: u64,
    /// How long to wait for a reply to begin, and then for each event.
    pub idle_timeout_ms: u64,
    /// An HTTP or SOCKS proxy's URL, or `direct`. Unset, the environment's or the system's is used.
    pub proxy: Option<String>,
    /// The hosts that bypass `proxy`, as `NO_PROXY` lists them.
    pub no_proxy: Option<String>,
    /// Certificates to trust beside the platform's, in PEM.
    #[serde(skip)]
    pub extra_roots: Vec<u8>,
    /// Whether a session follows a reply that broke off with a request to go on, at most twice.
    #[cfg(feature = "compaction")]
    pub auto_continue: bool,
    /// How sessions are compacted.
    #[cfg(feature = "compaction")]
    pub compaction: holdfast_compaction::Settings,
    /// The budgets for images.
    #[cfg(feature = "images")]
    pub images: holdfast_image_policy::ImageSettings,
}

holdfast_types::opaque_debug!(Config);

impl Default for Config {
    fn default() -> Self {
        let (policy, wire) = (Policy::default(), transport::Settings::default());
        Self {
            model: None,
            models: None,
            effort: None,
            summary: None,
            verbosity: None,
            fast: false,
            shape: Shape::Plain,
            cache_retention: CacheRetention::Short,
            partial_recovery: true,
            max_retries: policy.max_retries,
            retry_backoff_ms: policy.first_backoff.as_millis() as u64,
            base_url: "https://chatgpt.com/backend-api".to_owned(),
            auth_url: "https://auth.openai.com".to_owned(),
            transport: Transport::Auto,
            compression: wire.compression,
            connect_timeout_ms: Network::default().connect_timeout.as_millis() as u64,
            idle_timeout_ms: wire.idle_timeout.as_millis() as u64,
            proxy: None,
            no_proxy: None,
            extra_roots: Vec::new(),
            #[cfg(feature = "compaction")]
            auto_continue: false,
            #[cfg(feature = "compaction")]
            compaction: Default::default(),
            #[cfg(feature = "images")]
            images: Default::default(),
        }
    }
}

impl Config {
    /// The way to the backend.
    ///
    /// # Errors
    /// If `base_url` or a network setting is not valid.
    pub fn backend_route(&self) -> Result<Route, Failure> {
        self.route("base_url", &self.base_url)
    }

    fn auth_route(&self) -> Result<Route, Failure> {
        self.route("auth_url", &self.auth_url)
    }

    /// The sign-in server, reached by the same proxy and trust roots.
    ///
    /// # Errors
    /// If `auth_url` or a network setting is not valid.
    #[cfg(feature = "sign-in")]
    pub fn issuer(&self) -> Result<holdfast_authorization::Issuer, Failure> {
        let route = self.auth_route()?;
        let (endpoint, label) = (route.endpoint().clone(), route.to_string());
        let issuer = holdfast_authorization::Issuer::with_client(endpoint, move || route.client());
        Ok(issuer.with_route(label))
    }

    /// Checks the settings, with no I/O. `models` is left to [`Client`](crate::Client), which knows
    /// the catalog.
    ///
    /// # Errors
    /// If one is not valid. [`Failure::param`] is its name.
    pub fn check(&self) -> Result<(), Failure> {
        let blame = |name: &'static str| {
            move |failure: Failure| match failure.param() {
                Some(_) => failure,
                None => failure.with_param(Some(name.to_owned())),
            }
        };
        self.backend_route().and_then(|_| self.auth_route()).map_err(blame("proxy"))?;
        self.wire_settings()?;
        self.policy()?;
        crate::images::Images::new(self).map_err(blame("images"))?;
        Ok(())
    }

    fn route(&self, name: &str, url: &str) -> Result<Route, Failure> {
        let endpoint = url.trim().parse::<Endpoint>().map_err(|failure| {
            invalid(name, format!("`{name}`: {}", failure.reason().unwrap_or_default()))
        })?;
        let network = Network {
            proxy: self.proxy.clone(),
            no_proxy: self.no_proxy.clone().unwrap_or_default(),
            extra_roots: self.extra_roots.clone(),
            connect_timeout: millis("connect_timeout_ms", self.connect_timeout_ms, TIMEOUT_MS)?,
        };
        Route::to(endpoint, &network)
    }

    pub(crate) fn wire_settings(&self) -> Result<transport::Settings, Failure> {
        let idle_timeout = millis("idle_timeout_ms", self.idle_timeout_ms, TIMEOUT_MS)?;
        Ok(transport::Settings { idle_timeout, compression: self.compression })
    }

    pub(crate) fn policy(&self) -> Result<Policy, Failure> {
        within("max_retries", self.max_retries.into(), 0..=10)?;
        Ok(Policy {
            recovery: if self.partial_recovery { Recovery::Keep } else { Recovery::Off },
            max_retries: self.max_retries,
            first_backoff: millis("retry_backoff_ms", self.retry_backoff_ms, 0..=60_000)?,
            ..Policy::default()
        })
    }

    pub(crate) fn route_settings(&self) -> route_adapter::Settings {
        route_adapter::Settings {
            model: self.model.clone(),
            models: self.models.clone(),
            effort: self.effort,
            shape: Some(self.shape),
            cache_retention: Some(self.cache_retention),
        }
    }

    pub(crate) fn preferences(&self) -> Preferences {
        let Self { fast, transport, verbosity, summary, .. } = *self;
        Preferences { fast, transport, verbosity, summary }
    }
}

fn millis(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<Duration, Failure> {
    within(name, value, range).map(Duration::from_millis)
}

fn within(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64, Failure> {
    let (least, most) = (range.start(), range.end());
    (range.contains(&value).then_some(value))
        .ok_or_else(|| invalid(name, format!("`{name}` is from {least} to {most}")))
}

fn invalid(name: &str, reason: String) -> Failure {
    Failure::invalid_input(reason).with_param(Some(name.to_owned()))
}

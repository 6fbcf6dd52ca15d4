use std::error::Error;
use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use holdfast_failure_normalizer::Evidence;
use holdfast_types::{Cause, Code, Endpoint, Failure};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{Certificate, Client, Proxy, redirect, retry};

/// Over HTTP/1.1 a crowd of turns would otherwise leave as many connections open.
const MAX_IDLE_CONNECTIONS: usize = 32;

/// How requests leave this machine. `Debug` shows nothing, since a proxy URL may hold a password.
#[derive(Clone)]
pub struct Network {
    /// An HTTP or SOCKS proxy's URL, or `direct`. Unset, the environment's or the system's is used.
    pub proxy: Option<String>,
    /// The hosts that bypass `proxy`, as `NO_PROXY` lists them.
    pub no_proxy: String,
    /// Certificates to trust beside the platform's, in PEM.
    pub extra_roots: Vec<u8>,
    /// How long a connection may take to open, its proxy tunnel and TLS included.
    pub connect_timeout: Duration,
}

holdfast_types::opaque_debug!(Network);

impl Default for Network {
    fn default() -> Self {
        Self {
            proxy: None,
            no_proxy: String::new(),
            extra_roots: Vec::new(),
            connect_timeout: Duration::from_secs(15),
        }
    }
}

/// The way to one server. Its clients follow no redirect and resend nothing.
pub struct Route {
    endpoint: Endpoint,
    proxy: Option<Proxy>,
    label: String,
    roots: Vec<Certificate>,
    uses_tls: bool,
    pub(crate) connect_timeout: Duration,
    // Built on first use, since loading the platform's roots takes longer than a short turn.
    client: OnceLock<Result<Client, Failure>>,
    upgrade_client: OnceLock<Result<Client, Failure>>,
}

holdfast_types::opaque_debug!(Route);

impl Route {
    /// Works out the way to `endpoint`.
    ///
    /// # Errors
    /// If the proxy's URL or the extra roots cannot be read.
    pub fn to(endpoint: Endpoint, network: &Network) -> Result<Self, Failure> {
        let intercept = choose_proxy(&endpoint, network)?;
        let roots = Certificate::from_pem_bundle(&network.extra_roots)
            .map_err(|_| Failure::invalid_input("the extra certificates are not valid PEM"))?;
        let proxy_uri = intercept.as_ref().map(|it| it.uri().to_string());
        Ok(Self {
            uses_tls: endpoint.url().scheme() == "https"
                || proxy_uri.as_ref().is_some_and(|uri| uri.starts_with("https:")),
            endpoint,
            proxy: intercept.as_ref().map(with_credentials).transpose()?,
            label: proxy_uri
                .map_or("direct".to_owned(), |uri| format!("proxy {}", uri.trim_end_matches('/'))),
            roots,
            connect_timeout: network.connect_timeout,
            client: OnceLock::new(),
            upgrade_client: OnceLock::new(),
        })
    }

    /// The server.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Whether requests go through a proxy.
    pub fn is_proxied(&self) -> bool {
        self.proxy.is_some()
    }

    /// An HTTP client for this server.
    ///
    /// # Errors
    /// If TLS cannot be set up.
    pub fn client(&self) -> Result<Client, Failure> {
        self.client.get_or_init(|| self.build(Client::builder())).clone()
    }

    /// As [`client`](Self::client), but for HTTP/1.1 only, which a WebSocket handshake needs.
    ///
    /// # Errors
    /// If TLS cannot be set up.
    pub fn upgrade_client(&self) -> Result<Client, Failure> {
        self.upgrade_client.get_or_init(|| self.build(Client::builder().http1_only())).clone()
    }

    fn build(&self, builder: reqwest::ClientBuilder) -> Result<Client, Failure> {
        let builder = builder
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .connect_timeout(self.connect_timeout)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .no_proxy();
        let builder = self.proxy.iter().cloned().fold(builder, reqwest::ClientBuilder::proxy);
        let builder = match self.uses_tls {
            true => builder.tls_certs_merge(self.roots.clone()),
            false => builder.tls_certs_only([]),
        };
        builder.build().map_err(|error| {
            let cause = error.source().map(ToString::to_string).unwrap_or_default();
            Failure::invalid_input(format!("TLS cannot be set up: {cause}"))
        })
    }

    /// Classifies a request that got no reply.
    pub(crate) fn unanswered(&self, error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let cause = match Evidence::error(&error).classify().cause() {
            _ if error.is_builder() => Cause::InvalidInput,
            _ if error.is_timeout() => Cause::ConnectTimeout,
            cause @ (Cause::UntrustedCertificate | Cause::ProxyRefused) => cause,
            _ if error.is_connect() => Cause::Unreachable,
            _ => Cause::Cut,
        };
        self.name_in(cause.into())
    }

    /// Says which way the request went, where the network may be at fault.
    pub(crate) fn name_in(&self, failure: Failure) -> Failure {
        match failure.code() {
            Code::Transport | Code::Timeout => failure.with_route(&self.label),
            _ => failure,
        }
    }
}

/// `direct`, or `proxy` and its URL without the password.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

fn bad_proxy() -> Failure {
    Failure::invalid_input(
        "`proxy` is `direct`, or a URL such as http://host:3128 or socks5h://host",
    )
}

fn choose_proxy(endpoint: &Endpoint, network: &Network) -> Result<Option<Intercept>, Failure> {
    let matcher = match network.proxy.as_deref().map(str::trim) {
        None | Some("") => Matcher::from_system(),
        Some(word) if word.eq_ignore_ascii_case("direct") => return Ok(None),
        Some(url) => {
            let builder = Matcher::builder().all(url).no(network.no_proxy.as_str());
            builder.build_strict().map_err(|_| bad_proxy())?
        }
    };
    let intercept = endpoint.url().as_str().parse().ok().and_then(|uri| matcher.intercept(&uri));
    // A loopback request may be in the clear, so its token must not leave this machine.
    let is_local = |proxy: &Intercept| {
        let host = proxy.uri().host().unwrap_or_default();
        format!("http://{host}").parse::<Endpoint>().is_ok()
    };
    Ok(intercept.filter(|proxy| !endpoint.is_loopback() || is_local(proxy)))
}

fn with_credentials(intercept: &Intercept) -> Result<Proxy, Failure> {
    // An unescaped `@` leaves part of the password where the host should be.
    if intercept.uri().authority().is_some_and(|it| it.as_str().contains('@')) {
        return Err(Failure::invalid_input("write the @ in the proxy's password as %40"));
    }
    let proxy = Proxy::all(intercept.uri().to_string()).map_err(|_| bad_proxy())?;
    Ok(match (intercept.basic_auth(), intercept.raw_auth()) {
        (Some(header), _) => proxy.custom_http_auth(header.clone()),
        // These go back into a URL, which is decoded once more.
        (None, Some((user, password))) => {
            proxy.basic_auth(&user.replace('%', "%25"), &password.replace('%', "%25"))
        }
        (None, None) => proxy,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_route_is_named_without_its_password() {
        let route = |target: &str, proxy: &str| {
            let network = Network {
                proxy: Some(proxy.into()),
                no_proxy: ".internal.example".into(),
                ..Network::default()
            };
            Route::to(target.parse().unwrap(), &network).map(|route| route.to_string()).ok()
        };
        for (target, proxy, expected) in [
            ("https://a.example", "http://me:secret@p.example:1", Some("proxy http://p.example:1")),
            (
                "https://a.example",
                "socks5h://me:secret@p.example:1",
                Some("proxy socks5h://p.example:1"),
            ),
            ("https://a.example", "p.example:1", Some("proxy http://p.example:1")),
            ("https://a.example", "Direct", Some("direct")),
            ("https://a.internal.example", "http://p.example:1", Some("direct")),
            ("http://127.0.0.1:2", "http://p.example:1", Some("direct")),
            ("http://127.0.0.1:2", "http://localhost:1", Some("proxy http://localhost:1")),
            ("https://a.example", "ftp://p.example", None),
            ("https://a.example", "http://me:se%40cret@p.example", Some("proxy http://p.example")),
            ("https://a.example", "http://me:se@cret@p.example", None),
            ("https://a.example", "http://me:se/cret@p.example", None),
            ("https://a.example", "http://me:se#cret@p.example", None),
        ] {
            assert_eq!(route(target, proxy).as_deref(), expected, "{target} by {proxy}");
        }
    }
}

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use holdfast::Locale;

/// How a [`Gateway`](crate::Gateway) listens, and its limits. Start from the default, and set fields.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Where to listen. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// Names that `Host` may give, beside those of loopback.
    pub allowed_hosts: Vec<String>,
    /// Origins that web pages may call from, beside those on loopback.
    pub allowed_origins: Vec<String>,
    /// The largest request body, before and after decompression.
    pub max_body_bytes: usize,
    /// How many requests may be in progress. One more gets 503.
    pub max_concurrency: usize,
    /// How much of past conversations is kept.
    pub memory_bytes: usize,
    /// How long a stream is silent before it gets a comment, which commits it to status 200.
    pub keep_alive: Duration,
    /// How long requests in progress have to finish at shutdown.
    pub drain: Duration,
    /// The language of the backend's failures.
    pub locale: Locale,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8787).into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            // Three times the image budget of a request, since images are shrunk after they arrive.
            max_body_bytes: 64 << 20,
            max_concurrency: 1024,
            // About a hundred conversations that fill a context window.
            memory_bytes: 128 << 20,
            // Half of the shortest idle timeout that proxies commonly have.
            keep_alive: Duration::from_secs(15),
            drain: Duration::from_secs(30),
            locale: Locale::English,
        }
    }
}

impl Settings {
    /// What a client on this machine uses in place of `https://api.openai.com/v1`.
    pub fn base_url(&self) -> String {
        let mut address = self.listen;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("http://{address}/v1")
    }
}

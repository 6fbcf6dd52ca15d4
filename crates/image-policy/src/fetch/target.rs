//! Checks a URL and its addresses once, and returns the proof.

use std::net::{IpAddr, SocketAddr};

use url::{Host, Url};

use super::Resolver;
use super::address::{is_fake_ip, is_public};
use crate::{ImagePolicy, Problem};

/// Long enough for a signed storage URL.
const MAX_URL_CHARS: usize = 8192;

/// A URL with the addresses that were checked for it. Only the fetcher can make one.
#[derive(Clone)]
pub struct Target {
    pub(super) url: Url,
    pub(super) addresses: Vec<SocketAddr>,
}

holdfast_types::opaque_debug!(Target);

impl Target {
    /// What to ask for. Its host is for TLS and the `Host` header, never for another lookup.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The only addresses that may be dialled. There is at least one.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub(super) async fn admit(
        url: Url,
        resolver: &dyn Resolver,
        policy: &ImagePolicy,
        behind_proxy: bool,
    ) -> Result<Self, Problem> {
        // The parser has already turned decimal, octal and hexadecimal hosts into addresses.
        let addresses = match url.host().ok_or(Problem::InvalidUrl)? {
            Host::Ipv4(ip) => vec![literal(ip.into())?],
            Host::Ipv6(ip) => vec![literal(ip.into())?],
            Host::Domain(name) => {
                let answers = resolver.resolve(name).await.unwrap_or_default();
                if answers.is_empty() {
                    return Err(Problem::NoSuchHost { behind_proxy });
                }
                check_answers(&answers, policy)?;
                answers
            }
        };
        let port = url.port_or_known_default().ok_or(Problem::InvalidUrl)?;
        Ok(Self { url, addresses: addresses.into_iter().map(|ip| (ip, port).into()).collect() })
    }
}

/// Reads a URL, or a redirect's `Location` against the URL that gave it.
pub(super) fn parse(text: &str, base: Option<&Url>) -> Result<Url, Problem> {
    if text.chars().nth(MAX_URL_CHARS).is_some() {
        return Err(Problem::InvalidUrl);
    }
    let url = Url::options().base_url(base).parse(text).map_err(|_| Problem::InvalidUrl)?;
    let has_user_info = !url.username().is_empty() || url.password().is_some();
    if has_user_info || !matches!(url.scheme(), "http" | "https") {
        return Err(Problem::InvalidUrl);
    }
    Ok(url)
}

fn literal(ip: IpAddr) -> Result<IpAddr, Problem> {
    if is_public(ip) { Ok(ip) } else { Err(Problem::NotPublic(ip)) }
}

/// One inward answer refuses them all: a name that has one is not to be trusted with the others.
fn check_answers(answers: &[IpAddr], policy: &ImagePolicy) -> Result<(), Problem> {
    if let Some(&ip) = answers.iter().find(|&&ip| !is_public(ip) && !is_fake_ip(ip)) {
        return Err(Problem::NotPublic(ip));
    }
    match answers.iter().find(|&&ip| is_fake_ip(ip)) {
        Some(&ip) if !policy.accepts_fake_ip() => Err(Problem::FakeIp(ip)),
        _ => Ok(()),
    }
}

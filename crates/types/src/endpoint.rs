use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::Failure;

/// A base URL that tokens may be sent to: HTTPS, or plain HTTP to loopback.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint(Url);

impl Endpoint {
    /// The URL of `path` below this base.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!(
            "{}/{}",
            self.0.path().trim_end_matches('/'),
            path.trim_start_matches('/')
        ));
        url
    }

    /// The base itself.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether the host is this machine.
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }
}

impl FromStr for Endpoint {
    type Err = Failure;

    // The text stays out of the errors, since a mistyped URL may hold a password.
    fn from_str(text: &str) -> Result<Self, Failure> {
        let url = Url::parse(text)
            .map_err(|error| Failure::invalid_input(format!("not a full URL: {error}")))?;
        let has_extras = !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some();
        if has_extras {
            return Err(Failure::invalid_input("a base URL has no user, query or fragment"));
        }
        let endpoint = Self(url);
        match endpoint.0.scheme() {
            "https" => Ok(endpoint),
            "http" if endpoint.is_loopback() => Ok(endpoint),
            _ => Err(Failure::invalid_input("use https://, or http:// to a loopback address")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_travel_in_the_clear_only_to_loopback() {
        for good in
            ["https://example.com/a/", "http://127.0.0.1:9", "http://[::1]", "http://LOCALHOST"]
        {
            assert!(good.parse::<Endpoint>().is_ok(), "{good}");
        }
        for bad in [
            "http://example.com",
            "http://localhost.example.com",
            "https://u:p@example.com",
            "ftp://localhost",
            "localhost:80",
            "",
        ] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_trailing_slash_changes_nothing() {
        for base in ["https://example.com/api", "https://example.com/api/"] {
            let url = base.parse::<Endpoint>().unwrap().join("codex/models");
            assert_eq!(url.as_str(), "https://example.com/api/codex/models");
        }
    }
}

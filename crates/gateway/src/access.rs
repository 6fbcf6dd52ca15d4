//! Who may use the gateway. A web page can reach loopback too, so the address alone is no guard.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Uri};
use sha2::{Digest, Sha256};

use crate::error::ApiError;
use crate::{Key, Settings};

pub(crate) struct Access {
    /// Comparing hashes tells a guesser nothing by how long it takes.
    key_hash: [u8; 32],
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Access {
    pub(crate) fn new(key: &Key, settings: &Settings) -> Self {
        let host = |it: &String| host_of(it).unwrap_or_else(|| it.clone());
        let origin = |it: &String| it.trim_end_matches('/').to_ascii_lowercase();
        Self {
            key_hash: Sha256::digest(key.expose()).into(),
            hosts: settings.allowed_hosts.iter().map(host).collect(),
            origins: settings.allowed_origins.iter().map(origin).collect(),
        }
    }

    /// Checks `Host` and `Origin`, and gives back the origin if there is one.
    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, ApiError> {
        let refuse = |code, message| Err(ApiError::new(StatusCode::FORBIDDEN, code, message));
        let host = headers.get(HOST).and_then(|host| host_of(host.to_str().ok()?));
        if !host.is_some_and(|host| is_loopback(&host) || self.hosts.contains(&host)) {
            return refuse(
                "host_not_allowed",
                "This Host is not allowed. Add it with --allow-host.",
            );
        }
        let Some(origin) = headers.get(ORIGIN) else { return Ok(None) };
        let name = origin.to_str().unwrap_or_default().to_ascii_lowercase();
        let is_local = name.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_loopback));
        if !is_local && !self.origins.contains(&name) {
            let message = "This Origin is not allowed. Add it with --allow-origin.";
            return refuse("origin_not_allowed", message);
        }
        Ok(Some(origin.clone()))
    }

    pub(crate) fn authorize(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        match header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, key)) if Sha256::digest(key.trim())[..] == self.key_hash => Ok(()),
            _ => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "invalid_api_key",
                "Send the gateway's key as the API key. `holdfast serve --show-key` prints it.",
            )),
        }
    }
}

fn host_of(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

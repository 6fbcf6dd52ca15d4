use std::fs;

use holdfast::{Config, Locale};
use serde::Deserialize;

/// The variables that matter. The shim reads them, since a host may set them only for JavaScript.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    /// `HOLDFAST_BASE_URL`.
    pub base_url: Option<String>,
    /// `HOLDFAST_AUTH_URL`.
    pub auth_url: Option<String>,
    /// `HOLDFAST_ACCESS_TOKEN`.
    pub access_token: Option<String>,
    /// `HTTPS_PROXY`.
    pub proxy: Option<String>,
    /// `NO_PROXY`.
    pub no_proxy: Option<String>,
    /// `NODE_EXTRA_CA_CERTS`, so that what Node trusts is trusted here too.
    pub extra_roots_file: Option<String>,
    /// The system's language tag.
    pub locale: String,
}

impl Environment {
    pub(crate) fn config(&self) -> Config {
        let default = Config::default();
        // Node only warns of a file that it cannot read.
        let extra_roots = self.extra_roots_file.as_ref().and_then(|path| fs::read(path).ok());
        Config {
            base_url: self.base_url.clone().unwrap_or(default.base_url.clone()),
            auth_url: self.auth_url.clone().unwrap_or(default.auth_url.clone()),
            proxy: self.proxy.clone(),
            no_proxy: self.no_proxy.clone(),
            extra_roots: extra_roots.unwrap_or_default(),
            ..default
        }
    }

    /// The language that the user chose in the host, or else the system's.
    pub(crate) fn locale(&self, chosen: Option<&str>) -> Locale {
        Locale::from_tag(chosen.unwrap_or(&self.locale))
    }
}

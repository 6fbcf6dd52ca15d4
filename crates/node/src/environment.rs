use std::fs;

use holdfast::{Config, Failure, Locale};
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
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        let default = Config::default();
        let read = |path: &String| {
            fs::read(path)
                .map_err(|error| Failure::invalid_input(format!("NODE_EXTRA_CA_CERTS: {error}")))
        };
        Ok(Config {
            base_url: self.base_url.clone().unwrap_or(default.base_url.clone()),
            auth_url: self.auth_url.clone().unwrap_or(default.auth_url.clone()),
            proxy: self.proxy.clone(),
            no_proxy: self.no_proxy.clone(),
            extra_roots: self.extra_roots_file.as_ref().map(read).transpose()?.unwrap_or_default(),
            ..default
        })
    }

    /// The language that the user chose in the host, or else the system's.
    pub(crate) fn locale(&self, chosen: Option<&str>) -> Locale {
        Locale::from_tag(chosen.unwrap_or(&self.locale))
    }
}

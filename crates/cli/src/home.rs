//! Where Holdfast keeps things.

use std::env;
use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::error::{Error, Result};

pub(crate) struct Home {
    /// `config.toml`.
    pub(crate) config: PathBuf,
    /// The folder of what cannot be fetched again: the grant, sessions and the gateway's key.
    pub(crate) data: PathBuf,
    pub(crate) cache: PathBuf,
}

impl Home {
    pub(crate) fn find() -> Result<Self> {
        if let Some(home) = env::var_os("HOLDFAST_HOME").filter(|it| !it.is_empty()) {
            let data = PathBuf::from(home);
            return Ok(Self { config: data.join("config.toml"), cache: data.join("cache"), data });
        }
        let platform = etcetera::choose_base_strategy()
            .map_err(|error| Error::bad_input(error).with_hint("Set HOLDFAST_HOME to a folder"))?;
        Ok(Self {
            config: platform.config_dir().join("holdfast/config.toml"),
            data: platform.data_dir().join("holdfast"),
            cache: platform.cache_dir().join("holdfast"),
        })
    }
}

//! Settings from the environment, over `config.toml`, over the defaults.

use std::path::Path;
use std::{env, fs};

use holdfast::Config;
use toml::de::DeTable;

use crate::error::{Error, Result};
use crate::input;

/// A variable that is set to something.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn load(path: &Path) -> Result<Config> {
    let mut config = match path.try_exists() {
        Ok(false) => Config::default(),
        _ => parse(path, &input::file(path)?)?,
    };
    for (name, url) in
        [("HOLDFAST_BASE_URL", &mut config.base_url), ("HOLDFAST_AUTH_URL", &mut config.auth_url)]
    {
        if let Some(value) = variable(name) {
            value.parse::<holdfast::Endpoint>().map_err(|failure| {
                Error::bad_input(format!("{name}: {}", failure.reason().unwrap_or_default()))
            })?;
            *url = value;
        }
    }
    config.no_proxy = variable("NO_PROXY").or_else(|| variable("no_proxy")).or(config.no_proxy);
    if let Some(path) = variable("SSL_CERT_FILE") {
        config.extra_roots = fs::read(&path)
            .map_err(|error| Error::bad_input(format!("SSL_CERT_FILE: {path}: {error}")))?;
    }
    Ok(config)
}

/// Errors give the line's number and never the line, which may hold a proxy's password.
fn parse(path: &Path, text: &str) -> Result<Config> {
    let refuse = |offset: usize, why: &str| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::bad_input(format!("{}, line {line}: {why}", path.display()))
    };
    let config: Config = toml::from_str(text).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        match unknown_key(error.message()) {
            Some((key, hint)) => {
                refuse(offset, &format!("there is no setting `{key}` here")).with_hint(hint)
            }
            None => refuse(offset, error.message()),
        }
    })?;
    config.check().map_err(|failure| {
        let table = DeTable::parse(text).map(|it| it.into_inner()).unwrap_or_default();
        let key = table.keys().find(|key| Some(key.get_ref().as_ref()) == failure.param());
        refuse(key.map_or(0, |key| key.span().start), failure.reason().unwrap_or_default())
    })?;
    Ok(config)
}

/// Reads serde's complaint of an unknown field, which quotes it and then each known one.
fn unknown_key(message: &str) -> Option<(&str, String)> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let (key, known) = (quoted.next()?, quoted.collect::<Vec<_>>());
    let likeness = |name: &str| strsim::jaro_winkler(&key.to_lowercase(), name);
    let hint = match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("Did you mean `{nearest}`?"),
        _ => format!("The settings here are: {}", known.join(", ")),
    };
    Some((key, hint))
}

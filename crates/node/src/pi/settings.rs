//! Pi's settings, and the files of this extension and of pi-codex-compact.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use holdfast::compaction::{Scope, Strategy};
use holdfast::{Config, Failure, Transport, Verbosity};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Environment, MAX_IDLE_MS};

/// In each folder, the later overrides the earlier.
const FILES: [&str; 2] = ["pi-codex-compact.json", "holdfast.json"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Setup {
    pub(super) connection: Connection,
    pub(super) token: Option<String>,
    /// The agent's folder, then a trusted project's.
    folders: Vec<PathBuf>,
    /// Pi's `compaction.enabled`.
    pub(super) compacts: bool,
}

/// What a client is built from. A change in it closes the sockets.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Connection {
    pub(super) environment: Environment,
    base_url: Option<String>,
    transport: Option<Transport>,
    idle_timeout_ms: Option<u64>,
}

impl Setup {
    pub(super) fn config(&self) -> Result<Config, Failure> {
        let Connection { environment, base_url, transport, idle_timeout_ms } = &self.connection;
        let mut config = environment.config();
        // Pi's token goes only where Pi would send it, in any of Pi's spellings of that.
        let url = base_url.clone().unwrap_or(Config::default().base_url);
        let url = url.trim().trim_end_matches('/');
        let root = ["/codex/responses", "/codex"].iter().find_map(|end| url.strip_suffix(end));
        config.base_url = root.unwrap_or(url).to_owned();
        config.transport = transport.unwrap_or(config.transport);
        config.verbosity = Some(Verbosity::Low);
        if let Some(timeout) = *idle_timeout_ms {
            config.idle_timeout_ms =
                if timeout == 0 { MAX_IDLE_MS } else { timeout.min(MAX_IDLE_MS) };
        }
        for (folder, name) in self.folders.iter().flat_map(|it| FILES.map(|name| (it, name))) {
            let path = folder.join(name);
            // pi-codex-compact passes over what it cannot read, so its users may have such files.
            if let (Err(problem), true) = (apply_file(&path, &mut config), name == FILES[1]) {
                return Err(Failure::invalid_input(format!("{}: {problem}", path.display())));
            }
        }
        Ok(config)
    }
}

/// Applies every valid setting, and names the first that is not.
fn apply_file(path: &Path, config: &mut Config) -> Result<(), String> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        text => text.map_err(|error| error.to_string())?,
    };
    let settings: Map<String, Value> = match text.trim_start_matches('\u{feff}') {
        text if text.trim().is_empty() => return Ok(()),
        text => serde_json::from_str(text).map_err(|error| error.to_string())?,
    };
    settings.iter().map(|(key, value)| apply(key, value, config)).fold(Ok(()), Result::and)
}

fn apply(key: &str, value: &Value, config: &mut Config) -> Result<(), String> {
    let expected = |what: &str| format!("`{key}` is {what}");
    let flag = || value.as_bool().ok_or_else(|| expected("true or false"));
    match key {
        "autoCompactTokenLimit" => {
            let limit = value
                .as_f64()
                .filter(|it| *it >= 1.0)
                .ok_or_else(|| expected("a number of tokens"))?;
            config.compaction.limit = Some(limit as u64);
        }
        "autoCompactScope" => {
            config.compaction.scope = match value.as_str() {
                Some("total") => Scope::Total,
                Some("bodyAfterPrefix") => Scope::BodyAfterPrefix,
                _ => return Err(expected("\"total\" or \"bodyAfterPrefix\"")),
            }
        }
        "remoteCompactionV2" => {
            config.compaction.strategy = if flag()? { Strategy::V2 } else { Strategy::V1 }
        }
        "autoContinue" => config.auto_continue = flag()?,
        _ => {
            let known =
                "autoCompactTokenLimit, autoCompactScope, remoteCompactionV2 and autoContinue";
            return Err(format!("there is no setting {key:?}; there are {known}"));
        }
    }
    Ok(())
}

//! The real clients, each set up from what `holdfast serve --show-key` prints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use holdfast_replay::Script;
use serde_json::json;
use xshell::cmd;

use super::served::Served;
use crate::tools;

const NPM: &[&str] = &[tools::OPENAI, tools::CODEX, tools::PI];
const PYPI: &[&str] =
    &["openai==3.77.0", "openai-agents==0.30.0", "langchain==1.7.1", "langchain-openai==1.8.11"];
/// What the agents' shell tools are asked to run.
const SHELL_COMMAND: &str = "echo shell >> ran";

#[derive(Clone, Copy)]
pub(super) enum Client {
    Python(&'static str),
    Node(&'static str),
    /// With the retry settings that we print, or with its own defaults.
    Codex {
        own_retries: bool,
    },
    Pi {
        api: &'static str,
        own_retries: bool,
    },
}

pub(super) fn npm() -> Result<PathBuf> {
    tools::npm_install("gateway-node", NPM)
}

pub(super) fn python() -> Result<PathBuf> {
    let folder = tools::cached("gateway-python", PYPI, |shell, folder| {
        cmd!(shell, "python3 -m venv {folder}").run()?;
        Ok(cmd!(shell, "{folder}/bin/pip install --quiet {PYPI...}").run()?)
    })?;
    Ok(folder.join("bin/python"))
}

impl Client {
    /// A call of the client's own shell tool, if it is an agent that has one.
    pub(super) fn shell_call(self, script: Script) -> Option<Script> {
        let (tool, arguments) = match self {
            Self::Codex { .. } => ("exec_command", json!({"cmd": SHELL_COMMAND})),
            Self::Pi { .. } => ("bash", json!({"command": SHELL_COMMAND})),
            Self::Python(_) | Self::Node(_) => return None,
        };
        Some(script.tool_call(tool, &arguments.to_string()))
    }

    pub(super) fn command(self, gateway: &Served, home: &Path) -> Result<Command> {
        let source = tools::root().join("xtask/src/conformance/gateway");
        let (program, script, way) = match self {
            Self::Codex { own_retries } => return codex(gateway, home, own_retries),
            Self::Pi { api, own_retries } => return pi(gateway, home, api, own_retries),
            Self::Python(way) => (python()?, source.join("sdk.py"), way),
            Self::Node(way) => {
                // Node looks for packages beside the script.
                let script = npm()?.join("sdk.mjs");
                fs::copy(source.join("sdk.mjs"), &script)?;
                ("node".into(), script, way)
            }
        };
        let mut command = tools::sandboxed(program, home)?;
        command.arg(script).args(way.split(' ')).envs(gateway.variables()?);
        Ok(command)
    }
}

fn codex(gateway: &Served, home: &Path, own_retries: bool) -> Result<Command> {
    let lines = gateway.settings("config.toml")?.lines();
    let provider: Vec<_> = lines.filter(|it| !(own_retries && it.contains("retries"))).collect();
    let url = &gateway.url;
    let config = format!(
        "model = 'gpt-5.5'\nchatgpt_base_url = '{url}'\nopenai_base_url = '{url}'\n\
         check_for_update_on_startup = false\n{}\n\
         [features]\napps = false\nplugins = false\n[analytics]\nenabled = false\n",
        provider.join("\n")
    );
    fs::create_dir(home.join(".codex"))?;
    fs::write(home.join(".codex/config.toml"), config)?;
    let mut command = tools::sandboxed(npm()?.join("node_modules/.bin/codex"), home)?;
    command.args(["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Go"]);
    command.envs(["REFRESH", "REVOKE"].map(|it| (format!("CODEX_{it}_TOKEN_URL_OVERRIDE"), url)));
    Ok(command)
}

fn pi(gateway: &Served, home: &Path, api: &str, own_retries: bool) -> Result<Command> {
    let folder = home.join(".pi/agent");
    fs::create_dir_all(&folder)?;
    let models = gateway.settings("models.json")?.replace("openai-responses", api);
    let parsed: serde_json::Value = serde_json::from_str(&models)?;
    let model = parsed["providers"]["holdfast"]["models"][0]["id"].as_str().unwrap_or_default();
    fs::write(folder.join("models.json"), &models)?;
    if !own_retries {
        fs::write(folder.join("settings.json"), gateway.settings("settings.json")?)?;
    }
    let mut command = tools::sandboxed(npm()?.join("node_modules/.bin/pi"), home)?;
    command.args(["-p", "--provider", "holdfast", "--model", model, "Go"]).env("PI_OFFLINE", "1");
    Ok(command)
}

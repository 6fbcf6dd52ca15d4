//! `holdfast serve` as a child process, in front of a loopback backend.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use holdfast_replay::made_up_token;
use tempfile::TempDir;

use crate::tools;

/// A child process that is killed when this is dropped.
pub(crate) struct Server(pub(crate) Child);

pub(crate) struct Served {
    pub(crate) process: Server,
    pub(crate) url: String,
    /// What `serve --show-key` printed, one block for each heading.
    settings: Vec<String>,
    _home: TempDir,
}

/// `holdfast`, with a scratch home and no URL but the backend's.
pub(super) fn holdfast(binary: &Path, home: &Path, base_url: &str) -> Result<Command> {
    let mut command = tools::sandboxed(binary, home)?;
    command.env("HOLDFAST_HOME", home).stdin(Stdio::null());
    command.envs([("HOLDFAST_BASE_URL", base_url), ("HOLDFAST_AUTH_URL", base_url)]);
    Ok(command)
}

impl Served {
    pub(crate) fn start(binary: &Path, backend: &str, config: &str) -> Result<Self> {
        let home = tempfile::tempdir()?;
        std::fs::write(home.path().join("config.toml"), config)?;
        let serve = |port: &str| {
            let mut command = holdfast(binary, home.path(), backend)?;
            command.args(["serve", "--port", port]).env("HOLDFAST_ACCESS_TOKEN", made_up_token());
            anyhow::Ok(command)
        };
        let mut process = Server(serve("0")?.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let stdout = BufReader::new(process.0.stdout.take().context("no stdout")?);
        let url = stdout.lines().next().context("the gateway did not start")??;
        let port = url.trim_end_matches("/v1").rsplit(':').next().unwrap_or_default();
        let shown = serve(port)?.arg("--show-key").output()?;
        ensure!(shown.status.success(), "--show-key failed");
        let settings = String::from_utf8(shown.stdout)?.split("\n\n").map(Into::into).collect();
        Ok(Self { process, url, settings, _home: home })
    }

    /// The ready-to-paste settings whose heading ends in `heading`.
    pub(super) fn settings(&self, heading: &str) -> Result<&str> {
        let blocks = self.settings.iter().filter_map(|block| block.split_once('\n'));
        let mut found = blocks.filter(|(title, _)| title.ends_with(heading));
        Ok(found.next().with_context(|| format!("no settings for {heading}"))?.1)
    }

    pub(crate) fn key(&self) -> Result<&str> {
        Ok(self.variables()?.last().context("no key")?.1)
    }

    /// The variables that the SDKs read.
    pub(super) fn variables(&self) -> Result<Vec<(&str, &str)>> {
        let lines = self.settings("LangChain")?.lines();
        Ok(lines.filter_map(|line| line.strip_prefix("export ")?.split_once('=')).collect())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

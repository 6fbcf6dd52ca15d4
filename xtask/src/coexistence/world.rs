//! A host's surroundings: a scratch home, a Codex backend, and another provider.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use holdfast_replay::{Backend, Issuer, Received, Script, Turn, made_up_token};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::registry::Registry;
use crate::{pack, tools};

/// For any one step of a host, on a busy machine.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);
pub(super) const OTHER_KEY: &str = "key-of-the-other-provider";

pub(super) struct World {
    home: TempDir,
    registry: String,
    pub(super) token: String,
    pub(super) codex: Backend,
    pub(super) issuer: Issuer,
    pub(super) other: Backend,
    turns: mpsc::Sender<Vec<Turn>>,
    seen: usize,
}

impl World {
    pub(super) fn new(registry: &Registry) -> Result<Self> {
        let (turns, scripts) = mpsc::channel::<Vec<Turn>>();
        let (mut queue, mut checkpoints) = (VecDeque::new(), 0);
        let codex = Backend::answer_with(move |request| {
            queue = scripts.try_iter().last().map_or(std::mem::take(&mut queue), VecDeque::from);
            if is_compaction(request) {
                checkpoints += 1;
                return Script::new().compaction(&format!("sealed-{checkpoints}")).completed();
            }
            queue.pop_front().unwrap_or(Turn::failure(400, "no turn is scripted"))
        })?;
        let other =
            Backend::answer_with(|_| Script::new().reasoning("Thinking").text("Elsewhere"))?;
        let (home, registry) = (tempfile::tempdir()?, registry.url.clone());
        Ok(Self {
            home,
            registry,
            token: made_up_token(),
            codex,
            issuer: Issuer::start()?,
            other,
            turns,
            seen: 0,
        })
    }

    pub(super) fn home(&self) -> &Path {
        self.home.path()
    }

    pub(super) fn write(&self, path: &str, text: impl ToString) -> Result<PathBuf> {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&path, text.to_string())?;
        Ok(path)
    }

    /// Sets the answers to the next requests. A compaction needs none.
    pub(super) fn script(&self, turns: impl IntoIterator<Item = Turn>) {
        let _ = self.turns.send(turns.into_iter().collect());
    }

    /// The requests since the last call, which must be `count`.
    pub(super) fn requests(&mut self, count: usize) -> Result<Vec<Received>> {
        let new = self.codex.requests().split_off(self.seen);
        self.seen += new.len();
        ensure!(new.len() == count, "the backend got {} requests, not {count}", new.len());
        Ok(new)
    }

    /// All that the model would see of the one request since the last call.
    pub(super) fn request(&mut self) -> Result<String> {
        Ok(input(&self.requests(1)?[0]))
    }

    pub(super) fn others_request(&self) -> Result<Received> {
        self.other.requests().pop().context("the other provider got no request")
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::from(tools::sandboxed(program, self.home())?);
        let (bin, path) = (pack::workshop()?.join("node_modules/.bin"), tools::node_path()?);
        command.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
        command
            .env("npm_config_registry", &self.registry)
            .env("npm_config_update_notifier", "false");
        command
            .env("HOLDFAST_BASE_URL", self.codex.url())
            .env("HOLDFAST_AUTH_URL", self.issuer.url());
        command.env("OTHER_KEY", OTHER_KEY).stdin(std::process::Stdio::null()).kill_on_drop(true);
        Ok(command)
    }
}

/// A host's JSON. Where it has cut a character in half, the half is read as another character.
pub(super) fn parse(json: &str) -> Result<Value> {
    Ok(serde_json::from_str(&json.replace(r"\ud8", r"\u00"))?)
}

pub(super) fn is_compaction(request: &Received) -> bool {
    request.full_input().last().is_some_and(|item| item["type"] == "compaction_trigger")
}

pub(super) fn input(request: &Received) -> String {
    Value::from(request.full_input()).to_string()
}

/// Runs a command that must succeed, and gives its stdout and stderr.
pub(super) async fn output(command: &mut Command) -> Result<String> {
    let output = within_patience(command.output()).await??;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{:?} failed: {text}", command.as_std().get_args());
    Ok(text)
}

pub(super) async fn within_patience<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.context("it took too long")
}

pub(super) async fn until(mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let wait = async {
        while !holds().await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    within_patience(wait).await?
}

/// Requires `text` to hold each of `wanted`, and none of `unwanted`.
#[track_caller]
pub(super) fn holds(text: &str, wanted: &[&str], unwanted: &[&str]) -> Result<()> {
    let (place, end) = (
        std::panic::Location::caller(),
        &text[text.ceil_char_boundary(text.len().saturating_sub(1500))..],
    );
    let wrong = wanted
        .iter()
        .find(|it| !text.contains(**it))
        .or(unwanted.iter().find(|it| text.contains(**it)));
    ensure!(wrong.is_none(), "{place}: wrong about {wrong:?} in …{end}");
    Ok(())
}

pub(super) fn passed(name: &str, outcome: Result<()>) -> Result<()> {
    outcome.with_context(|| name.to_owned()).inspect(|()| println!("  {name}"))
}

//! The real Codex CLI, driven through its app server.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::scenarios::{MODELS, Reply, Scenario, Step};
use super::{Transcript, backend};
use crate::tools;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Codex {
    program: PathBuf,
    catalog: String,
}

impl Codex {
    pub(super) fn install() -> Result<Self> {
        let program = tools::codex()?;
        let home = tempfile::tempdir()?;
        let mut list = tools::sandboxed(&program, home.path())?;
        let bundled: Value =
            serde_json::from_slice(&list.args(["debug", "models", "--bundled"]).output()?.stdout)?;
        let mut listed = bundled["models"].as_array().into_iter().flatten();
        let pattern =
            listed.find(|it| it["slug"] == "gpt-5.5").context("gpt-5.5 is not bundled")?;
        let models = MODELS.map(|(slug, hash, window)| {
            let mut model = pattern.clone();
            (model["slug"], model["comp_hash"], model["upgrade"]) =
                (json!(slug), json!(hash), Value::Null);
            (model["context_window"], model["max_context_window"]) = (json!(window), json!(window));
            model["base_instructions"] = json!(format!("BASE-{slug}"));
            model["model_messages"]["instructions_template"] = model["base_instructions"].clone();
            model
        });
        Ok(Self { program, catalog: json!({"models": models}).to_string() })
    }

    pub(super) async fn play(&self, scenario: &Scenario) -> Result<Transcript> {
        let (backend, home) = (backend::start(scenario)?, tempfile::tempdir()?);
        self.configure(home.path(), &backend.url(), scenario)?;
        let mut child = Command::from(tools::sandboxed(&self.program, home.path())?)
            .arg("app-server")
            .env("CODEX_HOME", home.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut server =
            Server { input, output: BufReader::new(output).lines(), sizes: Vec::new() };
        timeout(PATIENCE, server.converse(&scenario.steps)).await.context("Codex hung")??;

        let Server { input, sizes: mut estimates, .. } = server;
        drop(input);
        timeout(PATIENCE, child.wait()).await.context("Codex did not exit")??;
        let is_reported = |size: u64| {
            let is_size = |it: &Reply| matches!(*it, Reply::Text(n) | Reply::Call(n) if n == size);
            size == backend::COMPACTION_TOKENS || scenario.replies.iter().any(is_size)
        };
        estimates.retain(|size| !is_reported(*size));
        Ok(Transcript { requests: backend.requests(), estimates })
    }

    fn configure(&self, home: &Path, url: &str, scenario: &Scenario) -> Result<()> {
        fs::write(home.join("catalog.json"), &self.catalog)?;
        fs::write(home.join("auth.json"), r#"{"auth_mode":"apikey","OPENAI_API_KEY":"made-up"}"#)?;
        let catalog = json!(home.join("catalog.json"));
        let limit = scenario.limit.map(|it| format!("model_auto_compact_token_limit = {it}"));
        let limit = limit.unwrap_or_default();
        let scope = if scenario.counts_body_only { "body_after_prefix" } else { "total" };
        // Codex chooses its strategy by the provider's name.
        let name = if scenario.summarises { "other" } else { "OpenAI" };
        let config = format!(
            r#"model = "m-a"
            model_provider = "loopback"
            model_catalog_json = {catalog}
            openai_base_url = "{url}/codex"
            chatgpt_base_url = "{url}/"
            approval_policy = "never"
            sandbox_mode = "read-only"
            web_search = "disabled"
            model_auto_compact_token_limit_scope = "{scope}"
            {limit}
            analytics.enabled = false
            skills.include_instructions = false
            features = {{ apps = false, plugins = false, shell_snapshot = false, multi_agent = false }}
            [model_providers.loopback]
            name = "{name}"
            base_url = "{url}/codex"
            wire_api = "responses"
            requires_openai_auth = true
            request_max_retries = 0
            stream_max_retries = 0"#
        );
        Ok(fs::write(home.join("config.toml"), config)?)
    }
}

struct Server {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// Each size of the context that it has announced.
    sizes: Vec<u64>,
}

impl Server {
    async fn converse(&mut self, steps: &[Step]) -> Result<()> {
        let client = json!({"name": "holdfast-conformance", "version": "0"});
        self.call("initialize", json!({"clientInfo": client})).await?;
        self.send(json!({"method": "initialized"})).await?;
        let Some(Step::Say { model, .. }) = steps.first() else { return Ok(()) };
        let started = self.call("thread/start", json!({"model": model})).await?;
        let thread = &started["result"]["thread"]["id"];
        for step in steps {
            let (method, params) = match step {
                Step::Compact => ("thread/compact/start", json!({"threadId": thread})),
                Step::Say { model, prompt } => {
                    let input = json!([{"type": "text", "text": prompt}]);
                    ("turn/start", json!({"threadId": thread, "model": model, "input": input}))
                }
            };
            self.send(json!({"id": method, "method": method, "params": params})).await?;
            self.read_until("method", "turn/completed").await?;
        }
        Ok(())
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(json!({"id": method, "method": method, "params": params})).await?;
        self.read_until("id", method).await
    }

    async fn send(&mut self, message: Value) -> Result<()> {
        Ok(self.input.write_all(format!("{message}\n").as_bytes()).await?)
    }

    async fn read_until(&mut self, field: &str, value: &str) -> Result<Value> {
        loop {
            let line = self.output.next_line().await?.context("Codex left early")?;
            let message: Value = serde_json::from_str(&line)?;
            ensure!(message.get("error").is_none(), "Codex refused: {message}");
            self.sizes.extend(message["params"]["tokenUsage"]["last"]["totalTokens"].as_u64());
            if message[field] == value {
                return Ok(message);
            }
        }
    }
}

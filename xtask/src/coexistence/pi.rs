//! The real Pi, driven through its RPC mode.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::scenes::{Host, MODEL, OLDER_MODEL, Outcome};
use super::world::{OTHER_KEY, World, output, parse, within_patience};

pub(super) struct Pi {
    running: Option<(Child, Lines<BufReader<ChildStdout>>)>,
    /// For its next start.
    pub(super) flags: Vec<String>,
    /// What it has sent since the last prompt.
    events: Vec<Value>,
}

impl Pi {
    pub(super) async fn install(world: &World, source: &str) -> Result<Self> {
        let grant = json!({"type": "oauth", "access": world.token, "refresh": "made-up", "expires": 1_u64 << 45});
        world.write("pi/auth.json", json!({Self::PROVIDER: grant}))?;
        let older =
            json!({"id": OLDER_MODEL, "api": "openai-codex-responses", "contextWindow": 272_000});
        let other = json!({"baseUrl": world.other.url(), "api": "openai-responses", "apiKey": OTHER_KEY, "models": [{"id": "plain"}]});
        let codex = json!({"baseUrl": world.codex.url(), "models": [older]});
        world.write(
            "pi/models.json",
            json!({"providers": {Self::PROVIDER: codex, "other": other}}),
        )?;
        let settings = json!({"defaultProvider": Self::PROVIDER, "defaultModel": MODEL, "compaction": {"keepRecentTokens": 5}});
        world.write("pi/settings.json", settings)?;
        output(program(world)?.args(["install", source])).await?;
        Ok(Self { running: None, flags: vec!["--continue".to_owned()], events: Vec::new() })
    }

    /// Ends its input, and requires that nothing keeps it alive.
    pub(super) async fn stop(&mut self) -> Result<()> {
        let Some((mut child, _lines)) = self.running.take() else { return Ok(()) };
        let status = within_patience(child.wait()).await??;
        ensure!(status.success(), "Pi ended with {status}");
        Ok(())
    }

    pub(super) async fn call(&mut self, command: Value) -> Result<Value> {
        let (child, _) = self.running.as_mut().context("Pi is not running")?;
        child
            .stdin
            .as_mut()
            .context("no pipe")?
            .write_all(format!("{command}\n").as_bytes())
            .await?;
        self.read_until(|event| event["type"] == "response" && event["command"] == command["type"])
            .await
    }

    pub(super) async fn prompt_with(&mut self, text: &str, images: &[Value]) -> Result<()> {
        self.events.clear();
        self.require(json!({"type": "prompt", "message": text, "images": images})).await
    }

    async fn require(&mut self, command: Value) -> Result<()> {
        let response = self.call(command).await?;
        ensure!(response["success"] == true, "{response}");
        Ok(())
    }

    async fn read_until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let (_, lines) = self.running.as_mut().context("Pi is not running")?;
        loop {
            let line = within_patience(lines.next_line()).await??.context("Pi left early")?;
            let event = parse(&line)?;
            ensure!(event["type"] != "extension_error", "{event}");
            self.events.push(event.clone());
            if is_wanted(&event) {
                return Ok(event);
            }
        }
    }

    async fn await_event(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<()> {
        if !self.events.iter().any(&is_wanted) {
            self.read_until(is_wanted).await?;
        }
        Ok(())
    }
}

pub(super) fn program(world: &World) -> Result<Command> {
    let mut command = world.command("pi")?;
    command.env("PI_CODING_AGENT_DIR", world.home().join("pi")).env("PI_OFFLINE", "1");
    Ok(command)
}

/// What Pi prints for one prompt, in no session.
pub(super) async fn print(world: &World, flags: &[&str]) -> Result<String> {
    output(program(world)?.args(["--no-session", "--print"]).args(flags).arg("Hello")).await
}

impl Host for Pi {
    const PROVIDER: &str = "openai-codex";
    const PATH_ARGUMENT: &str = "path";
    const MAKES_TRANSITIONS: bool = true;

    async fn prompt(&mut self, text: &str) -> Result<()> {
        self.prompt_with(text, &[]).await
    }

    async fn settle(&mut self) -> Result<Outcome> {
        self.await_event(|event| event["type"] == "agent_settled").await?;
        let mut outcome = Outcome::default();
        let ended =
            self.events.iter().filter(|it| it["type"] == "message_end").map(|it| &it["message"]);
        for message in ended.filter(|it| it["role"] == "assistant") {
            outcome.text.extend(
                message["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it["text"].as_str()),
            );
            outcome.error.extend(message["errorMessage"].as_str());
        }
        Ok(outcome)
    }

    async fn await_text(&mut self) -> Result<()> {
        self.await_event(|event| event["assistantMessageEvent"]["type"] == "text_delta").await
    }

    async fn cancel(&mut self) -> Result<()> {
        self.require(json!({"type": "abort"})).await
    }

    async fn compact(&mut self) -> Result<bool> {
        Ok(self.call(json!({"type": "compact"})).await?["success"] == true)
    }

    async fn command(&mut self, line: &str) -> Result<String> {
        self.prompt(line).await?;
        Ok(self
            .events
            .iter()
            .filter(|it| it["method"] == "notify")
            .filter_map(|it| it["message"].as_str())
            .collect())
    }

    async fn select(&mut self, provider: &str, model: &str) -> Result<()> {
        self.require(json!({"type": "set_model", "provider": provider, "modelId": model})).await
    }

    async fn restart(&mut self, world: &World) -> Result<()> {
        self.stop().await?;
        let mut command = program(world)?;
        let mut child = command
            .args(["--mode", "rpc"])
            .args(&self.flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        self.running = Some((child, lines));
        Ok(())
    }

    async fn fork(&mut self) -> Result<()> {
        self.require(json!({"type": "clone"})).await
    }
}

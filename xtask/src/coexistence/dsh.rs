//! The real DeepSeek Harness, driven through its web profile's API.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use xshell::cmd;

use super::scenes::{Host, MODEL, Outcome};
use super::world::{World, output, parse, until, within_patience};
use crate::{pack, tools};

const DSH: &str = "0.1.0-rc.8";
/// Newer releases of these install, and then keep DSH from starting.
const OVERRIDES: &str = "cordis@4.0.1 cordis-plugin-group@1.0.1 cordis-plugin-hmr@1.0.16 \
    cordis-plugin-include@1.0.6 cordis-plugin-loader@1.0.2 cordis-plugin-timer@1.1.3 \
    cosmokit@1.8.2 schemastery@3.18.1";
/// DSH 0.1.1 cannot be installed whole, so this lane has its `llm` service alone.
const NEXT_OVERRIDES: &str = "dsh-llm@0.1.1-rc.2 dsh-invariants@0.1.0-rc.8 dsh-brand@0.1.0-rc.8 \
    dsh-attachment@0.1.0-rc.8 dsh-timeout@0.1.0-rc.8 dsh-credentials@0.1.0-rc.8";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Released,
    Next,
}

pub(super) struct Dsh {
    program: PathBuf,
    /// Rows over the profile's own.
    pub(super) patch: Vec<Value>,
    /// Whether it is given a token, or has to sign in.
    pub(super) has_token: bool,
    child: Option<Child>,
    pub(super) url: String,
    http: reqwest::Client,
    session: Value,
    /// The last event that an outcome has covered.
    seen: u64,
}

impl Dsh {
    pub(super) fn install(lane: Lane, world: &World) -> Result<Self> {
        let (name, more) =
            if lane == Lane::Next { ("dsh-next", NEXT_OVERRIDES) } else { ("dsh", "") };
        let pins =
            OVERRIDES.split(' ').chain(more.split(' ')).filter_map(|pin| pin.split_once('@'));
        let overrides: Map<_, _> =
            pins.map(|(name, version)| (format!("@deepseek-ai/{name}"), json!(version))).collect();
        let manifest =
            json!({"dependencies": {"@deepseek-ai/dsh": DSH}, "pnpm": {"overrides": overrides}});
        let (pnpm, path) = (pack::workshop()?.join("node_modules/.bin/pnpm"), tools::node_path()?);
        let folder = tools::cached(name, &[DSH, OVERRIDES, more], |shell, folder| {
            shell.write_file(folder.join("package.json"), manifest.to_string())?;
            Ok(cmd!(shell, "{pnpm} --dir {folder} install --ignore-scripts --loglevel=error")
                .env("PATH", path)
                .run()?)
        })?;
        let patch = vec![
            json!({"id": "agent-default-model", "config": {"provider": Self::PROVIDER, "model": MODEL}}),
            json!({"id": "session-title-llm", "disabled": true}),
            json!({"id": "llm-pi-ai", "config": {"providers": {"other": other_provider(world, "plain")}}}),
        ];
        let (program, http) =
            (folder.join("node_modules/.bin/dsh"), reqwest::Client::builder().no_proxy().build()?);
        Ok(Self {
            program,
            patch,
            has_token: true,
            child: None,
            url: String::new(),
            http,
            session: Value::Null,
            seen: 0,
        })
    }

    pub(super) async fn add_plugin(
        &self,
        world: &World,
        profile: &str,
        source: &str,
    ) -> Result<()> {
        output(self.program(world)?.args(["plugin", "--profile", profile, "add", source]))
            .await
            .map(drop)
    }

    pub(super) fn profile(&self, world: &World, name: &str) -> Result<Command> {
        let mut command = self.program(world)?;
        command
            .args(["--profile", name, "--patch"])
            .arg(world.write("patch.yml", json!(self.patch))?);
        Ok(command)
    }

    fn program(&self, world: &World) -> Result<Command> {
        let mut command = world.command(&self.program)?;
        command.env("DSH_HOME", world.home().join("dsh")).env("DSH_TELEMETRY_DISABLED", "1");
        let its_own_services =
            ["DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL", "DSH_TELEMETRY_OTLP_URL"];
        command.envs(its_own_services.map(|name| (name, world.other.url())));
        command.envs(self.has_token.then_some(("HOLDFAST_ACCESS_TOKEN", &world.token)));
        Ok(command)
    }

    /// Asks it to end, as a service manager would, and requires that it does.
    pub(super) async fn stop(&mut self) -> Result<()> {
        let Some(mut child) = self.child.take() else { return Ok(()) };
        let id = child.id().context("DSH had already ended")?.to_string();
        output(Command::new("sh").args(["-c", "kill $0", &id])).await?;
        let status = within_patience(child.wait()).await??;
        ensure!(status.success(), "DSH ended with {status}");
        Ok(())
    }

    pub(super) async fn new_session(&mut self, world: &World) -> Result<()> {
        self.new_session_of(world, "standard").await
    }

    pub(super) async fn new_session_of(&mut self, world: &World, preset: &str) -> Result<()> {
        let session = json!({"cwd": world.home(), "agentPreset": preset});
        self.session = self.api("session.create", session).await?["sessionId"].take();
        self.seen = 0;
        Ok(())
    }

    pub(super) async fn api(&self, method: &str, payload: Value) -> Result<Value> {
        let request =
            json!({"type": "client-request", "rpcId": "1", "method": method, "payload": payload});
        let response =
            self.http.post(format!("{}/api/{method}", self.url)).json(&request).send().await?;
        let mut reply = parse(&within_patience(response.error_for_status()?.text()).await??)?;
        ensure!(reply["result"]["ok"] == true, "{method}: {reply}");
        Ok(reply["result"]["value"].take())
    }

    /// Saves one of the plugin's settings, as the browser does.
    pub(super) async fn set(&self, key: &str, value: Value) -> Result<Value> {
        let operation = json!({"op": "set", "path": [key], "value": value});
        self.api("settings.mutate", json!({"ns": Self::PROVIDER, "ops": [operation]})).await
    }

    /// Its stderr since its last start.
    pub(super) fn log(&self, world: &World) -> Result<String> {
        Ok(std::fs::read_to_string(world.home().join("dsh.log"))?)
    }

    pub(super) async fn send(&self, content: Value) -> Result<()> {
        self.api(
            "session.prompt",
            json!({"sessionId": self.session, "mode": "queue", "content": content}),
        )
        .await
        .map(drop)
    }

    async fn new_events(&self) -> Result<Vec<Value>> {
        let history = self.api("session.history", json!({"sessionId": self.session})).await?;
        let events =
            history["events"].as_array().into_iter().flatten().map(|it| it["event"].clone());
        Ok(events.filter(|it| it["seq"].as_u64() > Some(self.seen)).collect())
    }

    async fn await_event(&self, is_wanted: impl Fn(&Value) -> bool) -> Result<()> {
        until(async || Ok(self.new_events().await?.iter().any(&is_wanted))).await
    }

    async fn skip_events(&mut self) -> Result<Vec<Value>> {
        let events = self.new_events().await?;
        self.seen = events.iter().filter_map(|it| it["seq"].as_u64()).max().unwrap_or(self.seen);
        Ok(events)
    }
}

/// A route of DSH's general pi-ai provider.
pub(super) fn other_provider(world: &World, model: &str) -> Value {
    let models = [json!({"id": model, "contextWindow": 200_000, "maxTokens": 4_096})];
    json!({"apiKeyEnv": "OTHER_KEY", "api": "openai-responses", "baseURL": world.other.url(), "models": models})
}

impl Host for Dsh {
    const PROVIDER: &str = "dsh-codex";
    const PATH_ARGUMENT: &str = "file_path";
    const MAKES_TRANSITIONS: bool = false;

    async fn prompt(&mut self, text: &str) -> Result<()> {
        self.send(json!([{"type": "text", "text": text}])).await
    }

    async fn settle(&mut self) -> Result<Outcome> {
        self.await_event(|event| event["type"] == "turn/end").await?;
        let mut outcome = Outcome::default();
        for event in self.skip_events().await? {
            let (data, blocks) = (&event["data"], event["data"]["message"]["content"].as_array());
            let said = blocks
                .into_iter()
                .flatten()
                .filter(|it| it["type"] == "text" && event["type"] == "assistant/message");
            outcome.text.extend(said.filter_map(|it| it["text"].as_str()));
            if event["type"] == "turn/end" && data["reason"]["kind"] == "error" {
                outcome.error = data["reason"].to_string();
            }
        }
        Ok(outcome)
    }

    async fn await_text(&mut self) -> Result<()> {
        self.await_event(|event| event["data"]["chunk"]["type"] == "text-delta").await
    }

    async fn cancel(&mut self) -> Result<()> {
        self.api("session.cancel", json!({"sessionId": self.session})).await.map(drop)
    }

    async fn compact(&mut self) -> Result<bool> {
        self.command("/compact").await?;
        Ok(self.skip_events().await?.iter().any(|event| event["type"] == "compaction/summary"))
    }

    async fn command(&mut self, line: &str) -> Result<String> {
        let args = json!({"agentId": self.session, "line": line, "images": []});
        Ok(self.api("commands/execute", json!({"args": args})).await?.to_string())
    }

    async fn select(&mut self, provider: &str, model: &str) -> Result<()> {
        let choice = json!({"sessionId": self.session, "provider": provider, "model": model});
        self.api("session.selectModel", choice).await.map(drop)
    }

    async fn restart(&mut self, world: &World) -> Result<()> {
        self.stop().await?;
        let log = std::fs::File::create(world.home().join("dsh.log"))?;
        let mut web = self.profile(world, "web")?;
        let mut child =
            web.args(["--port", "0", "--no-open"]).stdout(Stdio::piped()).stderr(log).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        self.url = loop {
            let Some(line) = within_patience(lines.next_line()).await?? else {
                anyhow::bail!("DSH did not start: {}", self.log(world)?);
            };
            if let Some(url) = line.strip_prefix("dsh web: ") {
                break url.split(' ').next().unwrap_or(url).trim_end_matches('/').to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        self.child = Some(child);
        Ok(())
    }

    async fn fork(&mut self) -> Result<()> {
        self.session =
            self.api("session.fork", json!({"sessionId": self.session})).await?["sessionId"].take();
        self.seen = 0;
        self.skip_events().await.map(drop)
    }
}

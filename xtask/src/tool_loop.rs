//! One scripted tool loop over TLS, which Holdfast, pi-ai and the Codex CLI can each be put through.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use holdfast::{AccessToken, Client, Config, Effort, Request, Tool};
use holdfast_replay::{ACCOUNT_ID, Backend, Script, TlsFront, Turn, made_up_token};
use serde_json::json;
use tempfile::TempDir;

use crate::tools;

pub(crate) const ANSWER: &str = "The loop is done";
/// As pi-ai writes the tool that its script is given.
const TOOL: &str = r#"{"type":"function","name":"lookup","description":"Looks up","parameters":{"type":"object","properties":{}},"strict":null}"#;
const MODEL: &str = "gpt-6.2-sol";

pub(crate) struct ToolLoop {
    pub(crate) backend: Backend,
    front: TlsFront,
    home: TempDir,
}

/// The Codex CLI has no tool of this name, so it answers each call in these words and runs nothing.
fn result_of(name: &str) -> String {
    format!("unsupported call: {name}")
}

pub(crate) fn turns(calls: usize) -> Vec<Turn> {
    let call = |round| {
        Script::named(&format!("r{round}")).reasoning("Look it up").tool_call("lookup", "{}")
    };
    (0..calls).map(call).chain([Script::named("end").text(ANSWER)]).map(Turn::from).collect()
}

impl ToolLoop {
    pub(crate) fn start(turns: Vec<Turn>) -> Result<Self> {
        let backend = Backend::start(turns)?;
        // With no catalog, each client goes by what it knows of the model.
        backend.set_response("/models", holdfast_replay::Refusal::new(404, ""));
        let (front, home) = (TlsFront::start(backend.address())?, tempfile::tempdir()?);
        fs::write(home.path().join("authority.pem"), front.authority())?;
        Ok(Self { backend, front, home })
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/backend-api", self.front.origin())
    }

    pub(crate) fn authority(&self) -> PathBuf {
        self.home.path().join("authority.pem")
    }

    pub(crate) fn holdfast(&self) -> Result<()> {
        let extra_roots = self.front.authority().into();
        let config = Config { base_url: self.url(), extra_roots, ..Config::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        ensure!(runtime.block_on(run_holdfast(&config))? == ANSWER, "Holdfast lost the answer");
        Ok(())
    }

    pub(crate) fn pi(&self) -> Result<Command> {
        let script = tools::npm_install("pi-ai", &[tools::PI_AI])?.join("pi-loop.mjs");
        fs::write(&script, include_str!("../peers/pi-loop.mjs"))?;
        let mut node = tools::sandboxed("node", self.home.path())?;
        node.arg(script).args([&self.url(), &made_up_token(), MODEL]);
        node.env("NODE_EXTRA_CA_CERTS", self.authority());
        Ok(node)
    }

    /// `codex exec`, signed in to a made-up ChatGPT account.
    pub(crate) fn codex(&self) -> Result<Command> {
        let (home, url, token) = (self.home.path(), self.url(), made_up_token());
        let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "none", "account_id": ACCOUNT_ID});
        let auth = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"});
        fs::write(home.join("auth.json"), auth.to_string())?;
        let config = format!(
            r#"model = "{MODEL}"
            model_reasoning_effort = "low"
            chatgpt_base_url = "{url}/"
            openai_base_url = "{url}/codex"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ apps = false, plugins = false, shell_snapshot = false }}"#
        );
        fs::write(home.join("config.toml"), config)?;
        let mut codex = tools::sandboxed(tools::codex()?, home)?;
        codex.args(["exec", "--skip-git-repo-check", "Go"]).stdin(Stdio::null());
        codex.env("CODEX_HOME", home).env("CODEX_CA_CERTIFICATE", self.authority());
        codex.env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{url}/oauth/token"));
        codex.env("CODEX_REVOKE_TOKEN_URL_OVERRIDE", format!("{url}/oauth/revoke"));
        Ok(codex)
    }
}

/// Runs a peer, which must print the loop's answer.
pub(crate) fn finish(mut peer: Command) -> Result<()> {
    let output = peer.output()?;
    let has_answered = String::from_utf8_lossy(&output.stdout).contains(ANSWER);
    ensure!(has_answered, "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

pub(crate) async fn run_holdfast(config: &Config) -> Result<String> {
    let client = Client::new(config, AccessToken::new(made_up_token()))?;
    let mut request = Request {
        model: Some(MODEL.into()),
        system: Some("Be brief".into()),
        effort: Some(Effort::Low),
        session: Some("loop".into()),
        tools: vec![serde_json::from_str::<Tool>(TOOL)?],
        ..Request::new("Go")
    };
    loop {
        let reply = client.turn(request.clone()).reply().await;
        let Some(call) = reply.finish.tool_calls().next() else { return Ok(reply.text) };
        request.input.extend(reply.finish.items);
        request.input.push(call.output(result_of(&call.name)));
    }
}

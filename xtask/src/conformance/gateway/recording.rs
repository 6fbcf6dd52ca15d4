//! The real Pi, recorded by `holdfast mock --record` and replayed with no account.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use holdfast_replay::{Backend, Script, Via, token_for};
use serde_json::json;

use super::clients::{Client, npm};
use super::{finish, served};
use crate::tools;

const ACCOUNT: &str = "acct-of-a-subscriber";
const ANSWER: &str = "The shell ran, and said nothing.";

pub(crate) fn run() -> Result<()> {
    let binary = tools::holdfast("dev")?;
    for (transport, via) in [("auto", Via::WebSocket), ("sse", Via::Sse)] {
        let agent = Client::Pi { api: "openai-codex-responses", own_retries: false };
        let call = agent.shell_call(Script::new().reasoning("Let me look")).unwrap_or_default();
        let backend = Backend::start([call, Script::new().text(ANSWER)])?;
        let (folder, url) = (tempfile::tempdir()?, backend.url());
        let file = folder.path().join("pi.holdfast.jsonl");
        let token = token_for(ACCOUNT, SystemTime::now() + Duration::from_hours(1));

        let live = mock(&binary, &file, transport, &url, Some(&token))?;
        ensure!(live == format!("{ANSWER}\nshell\n"), "while recording, Pi gave {live:?}");
        ensure!(backend.requests().iter().all(|it| it.via == via), "Pi did not use {via:?}");
        drop(backend);
        let recorded = fs::read_to_string(&file)?;
        ensure!(!recorded.contains(ACCOUNT) && !recorded.contains(&token), "a secret was recorded");
        let replayed = mock(&binary, &file, transport, &url, None)?;
        ensure!(replayed == live, "the replay gave {replayed:?}");
        println!("Pi over {via:?}: recorded, then replayed to the same output with no account");
    }
    Ok(())
}

/// Records Pi if it has a token, or else replays. Gives what it printed and what its tool wrote.
fn mock(
    binary: &Path,
    file: &Path,
    transport: &str,
    upstream: &str,
    token: Option<&str>,
) -> Result<String> {
    let home = tempfile::tempdir()?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let provider = json!({"baseUrl": format!("http://127.0.0.1:{port}/backend-api"), "apiKey": "$HOLDFAST_ACCESS_TOKEN"});
    fs::write(
        home.path().join("models.json"),
        json!({"providers": {"openai-codex": provider}}).to_string(),
    )?;
    fs::write(home.path().join("settings.json"), json!({"transport": transport}).to_string())?;

    let mut command = served::holdfast(binary, home.path(), upstream)?;
    command.args(["mock", "--port", &port]).arg(file);
    match token {
        Some(token) => command.arg("--record").env("HOLDFAST_ACCESS_TOKEN", token),
        // Pi's system prompt names its working directory.
        None => command.args(["--match", "in-order", "--ignore", "input.1.content"]),
    };
    command.arg("--").arg(npm()?.join("node_modules/.bin/pi"));
    command.args(["-p", "--provider", "openai-codex", "--model", "gpt-6.2-sol", "Go"]);
    command.env("PI_OFFLINE", "1").env("PI_CODING_AGENT_DIR", home.path());
    let output = finish(command)?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)? + &fs::read_to_string(home.path().join("ran"))?)
}

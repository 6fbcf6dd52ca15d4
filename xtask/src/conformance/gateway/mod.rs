//! Real clients through `holdfast serve`: a tool loop, two cuts and a spent quota.

pub(super) mod api;
mod clients;
pub(super) mod load;
pub(super) mod recording;
pub(super) mod served;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use holdfast_replay::{Backend, Recording, Script, Turn};

use self::clients::Client::{self, *};
use self::served::Served;
use crate::tools;

const QUOTA: &str = r#"{"error":{"type":"usage_limit_reached","resets_in_seconds":7200}}"#;
const ANSWER: &str = "28.8";

/// Each client, with the requests that reach the backend when every reply is cut in its text,
/// and when every reply is cut after a call. A spent quota costs each of them one. Four is the
/// whole budget of a request that does not stream: two retries and the other transport.
#[rustfmt::skip]
const CLIENTS: &[(&str, Client, [usize; 2])] = &[
    ("Python SDK, responses.create", Python("responses"), [4, 4]),
    ("Python SDK, responses.stream", Python("responses stream"), [1, 1]),
    ("Python SDK, chat.completions.create", Python("chat"), [4, 4]),
    ("Python SDK, chat.completions.stream", Python("chat stream"), [1, 1]),
    ("Node SDK, responses.create", Node("responses"), [4, 4]),
    ("Node SDK, responses.stream", Node("responses stream"), [1, 1]),
    ("Node SDK, runTools", Node("chat"), [4, 4]),
    ("Node SDK, runTools streamed", Node("chat stream"), [1, 1]),
    ("Agents SDK, run", Python("agents"), [4, 4]),
    ("Agents SDK, run_streamed", Python("agents stream"), [1, 1]),
    ("LangChain, Chat Completions", Python("langchain-chat"), [4, 4]),
    ("LangChain, Chat Completions streamed", Python("langchain-chat stream"), [1, 1]),
    ("LangChain, Responses streamed", Python("langchain-responses stream"), [1, 1]),
    ("Codex CLI", Codex { own_retries: false }, [1, 1]),
    ("Codex CLI, its own retries", Codex { own_retries: true }, [1, 6]),
    ("Pi, Responses", Pi { api: "openai-responses", own_retries: false }, [1, 1]),
    ("Pi, Chat Completions", Pi { api: "openai-completions", own_retries: false }, [1, 1]),
    ("Pi, Responses, its own retries", Pi { api: "openai-responses", own_retries: true }, [1, 1]),
    ("Pi, Chat Completions, its own retries", Pi { api: "openai-completions", own_retries: true }, [1, 4]),
];

pub(super) fn run() -> Result<()> {
    let binary = tools::holdfast("dev")?;
    clients::npm().and(clients::python())?;
    let corpus = env::var_os("HOLDFAST_CORPUS").map(|it| PathBuf::from(it).join("streams"));
    println!("tool loops play {} turns", if corpus.is_some() { "recorded" } else { "synthetic" });
    let mut failed = Vec::new();
    let only = env::var("HOLDFAST_CLIENT").unwrap_or_default();
    ensure!(CLIENTS.iter().any(|(name, ..)| name.starts_with(&only)), "no client is named {only}");
    for (name, client, requests) in CLIENTS.iter().filter(|(name, ..)| name.starts_with(&only)) {
        println!("{name}");
        let subject = Subject { binary: &binary, client: *client };
        let results = [subject.finishes_a_loop(corpus.as_deref()), subject.survives(*requests)];
        for error in results.into_iter().filter_map(Result::err) {
            println!("  FAILED: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join("; "));
    if "Agents SDK".starts_with(&only) {
        for way in ["compaction-by-id", "compaction-by-input"] {
            Subject { binary: &binary, client: Python(way) }.compacts().context(way)?;
            println!("Agents SDK, {way}: it went on from the checkpoint");
        }
    }
    Ok(())
}

struct Subject<'a> {
    binary: &'a Path,
    client: Client,
}

struct Run {
    output: Output,
    /// The tools that the client ran, in alphabetical order.
    ran: Vec<String>,
}

impl Subject<'_> {
    fn finishes_a_loop(&self, corpus: Option<&Path>) -> Result<()> {
        let turn = |file: &str, synthetic: Script| match corpus {
            Some(folder) => anyhow::Ok(Recording::load(folder.join(file))?.turns()[0].clone()),
            None => Ok(synthetic.completed()),
        };
        let thinking = || Script::new().reasoning("Let me look");
        let (mut turns, tools): (_, &[&str]) = match self.client.shell_call(thinking()) {
            Some(call) => (vec![call.completed()], &["shell"]),
            None => {
                let one = thinking().tool_call("city_temperature", r#"{"city":"Lisbon"}"#);
                let two = Script::new().tool_call("lookup_harbor_label", "{}");
                let two = two.tool_call("lookup_orchard_label", "{}");
                (
                    vec![
                        turn("codex-reasoning-tool-1.sse", one)?,
                        turn("codex-parallel-tools-1.sse", two)?,
                    ],
                    &["city_temperature Lisbon", "lookup_harbor_label", "lookup_orchard_label"],
                )
            }
        };
        turns.push(turn("codex-reasoning-tool-2.sse", thinking().text(ANSWER))?);
        let backend = Backend::start(turns)?;
        let run = self.run(&backend)?;
        let printed = String::from_utf8_lossy(&run.output.stdout);
        ensure!(run.output.status.success() && printed.trim() == ANSWER, "{}", run.report());
        ensure!(run.ran == tools, "it ran {:?}", run.ran);
        backend.verify()?;
        for request in &backend.requests()[1..] {
            let body = request.json();
            let mut uploaded = body["input"].as_array().into_iter().flatten();
            let is_new = uploaded.all(|item| item["type"] == "function_call_output");
            ensure!(is_new, "it uploaded more than the tools' results");
            let has_reasoning = request.full_input().iter().any(|it| it["type"] == "reasoning");
            ensure!(has_reasoning, "the reasoning was lost");
        }
        println!("  tool loop: finished, with its reasoning, uploading only the tools' results");
        Ok(())
    }

    fn compacts(&self) -> Result<()> {
        let answer = || Script::new().reasoning("Let me look").text(ANSWER);
        let backend = Backend::start([answer(), Script::new().compaction("sealed"), answer()])?;
        let run = self.run(&backend)?;
        ensure!(run.output.status.success(), "{}", run.report());
        backend.verify()?;
        let input = backend.requests()[2].full_input();
        let has = |kind| input.iter().any(|item| item["type"] == kind);
        ensure!(has("compaction") && !has("reasoning"), "its history was not replaced");
        Ok(())
    }

    fn survives(&self, [in_text, after_call]: [usize; 2]) -> Result<()> {
        let own_call = self.client.shell_call(Script::new());
        let call = own_call.unwrap_or_else(|| Script::new().tool_call("lookup_harbor_label", "{}"));
        let mut problems = Vec::new();
        for (fault, turn, expected) in [
            ("cut in text", Script::new().open_text("It is twenty").cut(), in_text),
            ("cut after a call", call.cut(), after_call),
            ("spent quota", Turn::failure(429, QUOTA), 1),
        ] {
            let backend = Backend::answer_with(move |_| turn.clone())?;
            let (run, requests) = (self.run(&backend)?, backend.request_count());
            println!("  {fault}: {requests} to the backend; {}", run.report());
            problems
                .extend((requests != expected).then(|| format!("{fault}: expected {expected}")));
            problems.extend((!run.ran.is_empty()).then(|| format!("{fault}: it ran a tool")));
            problems.extend(
                run.output.status.success().then(|| format!("{fault}: it claimed success")),
            );
        }
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(())
    }

    fn run(&self, backend: &Backend) -> Result<Run> {
        let gateway = Served::start(self.binary, &backend.url(), "retry_backoff_ms = 0")?;
        let home = tempfile::tempdir()?;
        let output = finish(self.client.command(&gateway, home.path())?)?;
        let ran = fs::read_to_string(home.path().join("ran")).unwrap_or_default();
        let mut ran: Vec<_> = ran.lines().map(str::to_owned).collect();
        ran.sort();
        Ok(Run { output, ran })
    }
}

impl Run {
    /// The last thing that the client said.
    fn report(&self) -> String {
        let said =
            if self.output.status.success() { &self.output.stdout } else { &self.output.stderr };
        let said = String::from_utf8_lossy(said);
        let line = said.lines().rfind(|it| it.starts_with("ERROR")).or(said.trim().lines().last());
        line.unwrap_or_default().chars().take(160).collect()
    }
}

/// Runs a client to its end, or for two minutes.
fn finish(command: Command) -> Result<Output> {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::null()).kill_on_drop(true);
    let run = async { tokio::time::timeout(Duration::from_secs(120), command.output()).await };
    Ok(tokio::runtime::Runtime::new()?.block_on(run).context("the client hung")??)
}

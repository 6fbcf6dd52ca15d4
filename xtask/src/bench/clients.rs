//! Whole clients. Each reads a [`Job`] from a file, and prints its answer and the CPU time from
//! building its first request to the end of its last reply, which leaves out start-up and imports.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use holdfast::{AccessToken, Client, Config, Item, Request, Transport};
use holdfast_replay::{Backend, Recording, Turn, Workload, made_up_token};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xshell::cmd;

use super::floor;
use super::measure::{self, Cost};
use crate::tool_loop::{self, ToolLoop};
use crate::tools;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Job {
    url: String,
    token: String,
    /// The user's and the model's messages, in turn.
    history: Vec<String>,
    requests: usize,
    zstd: bool,
    /// Run the tool loop instead, trusting this certificate.
    authority: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Done {
    text: String,
    cpu_us: u64,
}

/// Holdfast's side of a job.
pub(super) fn do_job(path: &Path) -> Result<()> {
    let job: Job = serde_json::from_slice(&fs::read(path)?)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let config = Config { base_url: job.url.clone(), ..Config::default() };
    let start = ProcessTime::now();
    let text = match &job.authority {
        Some(path) => runtime.block_on(tool_loop::run_holdfast(&Config {
            extra_roots: fs::read(path)?,
            ..config
        }))?,
        None => runtime.block_on(ask(&job, config))?,
    };
    let cpu_us = start.elapsed().as_micros() as u64;
    println!("{}", serde_json::to_string(&Done { text, cpu_us })?);
    Ok(())
}

async fn ask(job: &Job, config: Config) -> Result<String> {
    let config = Config { transport: Transport::Sse, compression: job.zstd, ..config };
    let (client, mut text) =
        (Client::new(&config, AccessToken::new(job.token.clone()))?, String::new());
    for _ in 0..job.requests {
        let said = |(at, text)| if at % 2 == 0 { Item::user(text) } else { Item::assistant(text) };
        let input = job.history.iter().enumerate().map(said).collect();
        let reply = client.turn(Request { input, ..Request::default() }).reply().await;
        text += &reply.text;
        text.extend(reply.finish.tool_calls().map(|call| call.arguments));
    }
    Ok(text)
}

/// Runs a client, and checks its answer.
fn cost_of(client: &Command, answer: &str) -> Result<Cost> {
    let (printed, whole) = measure::process(client)?;
    let Done { text, cpu_us } = serde_json::from_str(&printed)?;
    ensure!(text == answer, "{:?} gave a wrong answer: {text:.200}", client.get_program());
    Ok(Cost { cpu_ms: cpu_us as f64 / 1e3, ..whole })
}

struct Arena {
    folder: tempfile::TempDir,
    clients: Vec<(&'static str, Command)>,
}

impl Arena {
    fn new() -> Result<Self> {
        let (folder, shell) = (tempfile::tempdir()?, tools::shell()?);
        let built = tools::target().join("peers");
        let manifest = "xtask/peers/async-openai/Cargo.toml";
        cmd!(shell, "cargo build -q --release --manifest-path {manifest} --target-dir {built}")
            .run()?;
        let script =
            tools::npm_install("clients", &[tools::PI_AI, tools::OPENAI])?.join("client.mjs");
        fs::write(&script, include_str!("../../peers/client.mjs"))?;
        let mut clients = vec![
            ("Holdfast", measure::child("client")?),
            ("async-openai", Command::new(built.join("release/async-openai-peer"))),
        ];
        for library in ["openai", "pi-ai"] {
            let mut node = tools::sandboxed("node", folder.path())?;
            node.arg(&script).arg(library);
            clients.push((library, node));
        }
        clients.iter_mut().for_each(|(_, command)| _ = command.arg(folder.path().join("job.json")));
        Ok(Self { folder, clients })
    }

    fn race(&self, work: &str, turns: &[Turn], answer: &str, job: &Job) -> Result<()> {
        let mut costs = Vec::new();
        for (name, client) in &self.clients {
            let run = || {
                let backend = Backend::builder().logging(false).start(turns.to_vec())?;
                let (url, token, requests) = (backend.url(), made_up_token(), turns.len());
                let job = Job { url, token, requests, ..job.clone() };
                fs::write(self.folder.path().join("job.json"), serde_json::to_vec(&job)?)?;
                cost_of(client, answer)
            };
            costs.push((*name, measure::median(run).with_context(|| format!("{name} on {work}"))?));
        }
        measure::compare(work, costs[0].1, &costs[1..]);
        let body = String::from_utf8(turns.iter().flat_map(Turn::to_sse).collect())?;
        println!("  {:<14}{:>9.1} ms", "floor", floor::cpu_ms(&job.history, &body));
        Ok(())
    }
}

pub(super) fn streams() -> Result<()> {
    let (arena, prompt) = (Arena::new()?, Job { history: vec!["Go".into()], ..Job::default() });
    let mut big = Workload::big_event(8 << 20);
    big.turn = big.turn.with_fault("chunk:16384".parse()?);
    for (work, workload) in [
        ("20 text deltas", Workload::text(20)),
        ("100,000 text deltas", Workload::text(100_000)),
        ("256 KB of tool arguments in 8-byte deltas", Workload::tool_call(256 << 10)),
        ("One 8 MB event, in 16 KB chunks", big),
        ("30,000 deltas of mixed lengths and scripts", Workload::mixed(30_000)),
        ("1,000 deltas, 2 ms apart", Workload::text(1_000).paced(Duration::from_millis(2))),
    ] {
        arena.race(work, &[workload.turn], &workload.answer, &prompt)?;
    }
    let (tiny, history) = (Workload::text(20), Workload::history(2_001));
    for (work, zstd) in [
        ("A 2,000-item history, plain (pi-ai always compresses)", false),
        ("The same, with zstd (only pi-ai does too)", true),
    ] {
        let job = Job { history: history.clone(), zstd, ..Job::default() };
        arena.race(work, std::slice::from_ref(&tiny.turn), &tiny.answer, &job)?;
    }
    let Some(corpus) = env::var_os("HOLDFAST_CORPUS") else {
        println!("Set HOLDFAST_CORPUS to add real recordings");
        return Ok(());
    };
    let (turns, answer) = recordings(&Path::new(&corpus).join("streams"))?;
    arena.race(&format!("{} real recorded replies", turns.len()), &turns, &answer, &prompt)
}

/// The whole replies over SSE that hold only text and function calls, which every peer knows.
fn recordings(folder: &Path) -> Result<(Vec<Turn>, String)> {
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json"))?)?;
    let (mut turns, mut answer) = (Vec::new(), String::new());
    for (name, reply) in expected.as_object().into_iter().flatten() {
        let mut kinds = reply["item_types"].as_array().into_iter().flatten();
        let is_plain =
            kinds.all(|it| ["message", "reasoning", "function_call"].iter().any(|kind| it == kind));
        let is_whole = reply["terminal_event"] == "response.completed" && reply["refusal"] == "";
        if is_plain && is_whole && name.ends_with(".sse") {
            turns.extend(Recording::load(folder.join(name))?);
            let calls = reply["tool_calls"].as_array().into_iter().flatten();
            let texts = [&reply["text"]].into_iter().chain(calls.map(|call| &call["arguments"]));
            answer.extend(texts.filter_map(Value::as_str));
        }
    }
    Ok((turns, answer))
}

pub(super) fn programs() -> Result<()> {
    let time = |calls, cost: &dyn Fn(&ToolLoop) -> Result<Cost>| {
        measure::median(|| cost(&ToolLoop::start(tool_loop::turns(calls))?))
    };
    let whole = |program: Command| {
        let (printed, cost) = measure::process(&program)?;
        ensure!(printed.contains(tool_loop::ANSWER), "a wrong answer: {printed}");
        Ok(cost)
    };
    let ours = time(99, &|rig| {
        let job = Job { url: rig.url(), authority: Some(rig.authority()), ..Job::default() };
        let path = rig.authority().with_file_name("job.json");
        fs::write(&path, serde_json::to_vec(&job)?)?;
        cost_of(measure::child("client")?.arg(path), tool_loop::ANSWER)
    })?;
    let pi = time(99, &|rig| cost_of(&rig.pi()?, tool_loop::ANSWER))?;
    let [codex_once, codex] = [0, 99].map(|calls| time(calls, &|rig| whole(rig.codex()?)));
    let (codex_once, codex) = (codex_once?, codex?);
    let codex = Cost { cpu_ms: codex.cpu_ms - codex_once.cpu_ms, ..codex };
    let work = "A 100-turn tool loop over a cached socket, with TLS (Codex less a run of one turn)";
    measure::compare(work, ours, &[("pi-ai", pi), ("Codex CLI", codex)]);

    let binary = tools::holdfast("release")?;
    let ask = time(0, &|rig| {
        let mut ask = tools::sandboxed(&binary, rig.authority().parent().context("no home")?)?;
        ask.args(["ask", "Go"]).env("HOLDFAST_ACCESS_TOKEN", made_up_token());
        ask.env("HOLDFAST_BASE_URL", rig.url()).env("SSL_CERT_FILE", rig.authority());
        whole(ask)
    })?;
    measure::compare("One whole `holdfast ask`, with TLS", ask, &[("codex exec", codex_once)]);
    Ok(())
}

//! Plays a folder of recordings through the real binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use holdfast_replay::{Backend, Recording, made_up_token};
use serde_json::{Value, json};
use xshell::cmd;

use crate::tools;

/// Ways to deliver a recording, none of which may change the reply.
const DELIVERIES: [&[&str]; 6] = [
    &["--fault", "chunk:1"],
    &["--fault", "chunk:7"],
    &["--fault", "chunk:4096"],
    &["--fault", "chunk:seed:1"],
    &["--transport", "websocket"],
    &["--transport", "auto"],
];

pub(crate) fn run(folder: &Path) -> Result<()> {
    let folder = folder.canonicalize().with_context(|| folder.display().to_string())?;
    let (holdfast, shell) = (tools::holdfast("dev")?, tools::shell()?);
    let mut files = Vec::new();
    collect(&folder, &mut files)?;
    let (cases, mut recordings): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|path| path.ends_with("failures.jsonl"));
    recordings.retain(|path| is_a_recording(path));
    ensure!(!recordings.is_empty(), "there is no recording under {}", folder.display());

    for path in &recordings {
        let checked = check(&holdfast, path).with_context(|| path.display().to_string())?;
        println!("replay {} ... ok ({checked})", path.strip_prefix(&folder)?.display());
    }
    for transport in ["sse", "websocket", "websocket-cached", "auto"] {
        let recordings = &recordings;
        let sweep = cmd!(shell, "{holdfast} replay --sweep --json --transport {transport}");
        let output = sweep.args(recordings).ignore_status().output()?;
        let reports = String::from_utf8_lossy(&output.stdout);
        ensure!(output.status.success(), "a promise broke over {transport}:\n{reports}");
        let cuts: u64 = objects(&output.stdout)?.iter().filter_map(|it| it["cuts"].as_u64()).sum();
        println!("sweep over {transport} ... ok ({cuts} cuts)");
    }
    cases.iter().try_for_each(|path| explain(&holdfast, path))
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for path in tools::shell()?.read_dir(folder)? {
        if path.is_dir() { collect(&path, files)? } else { files.push(path) }
    }
    Ok(())
}

/// Other projects keep streams under other extensions, so those count if they open as one.
fn is_a_recording(path: &Path) -> bool {
    match path.extension().and_then(|it| it.to_str()) {
        Some("sse") => true,
        Some("jsonl" | "txt") => {
            path.to_string_lossy().ends_with(".holdfast.jsonl") || Recording::load(path).is_ok()
        }
        _ => false,
    }
}

fn objects(lines: &[u8]) -> Result<Vec<Value>> {
    Ok(serde_json::Deserializer::from_slice(lines).into_iter().collect::<Result<_, _>>()?)
}

fn check(holdfast: &Path, path: &Path) -> Result<&'static str> {
    let replay = |flags: &[&str]| {
        let output =
            Command::new(holdfast).args(["replay", "--json"]).args(flags).arg(path).output()?;
        ensure!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        objects(&output.stdout)
    };
    let replies = replay(&[])?;
    for flags in DELIVERIES {
        ensure!(replay(flags)? == replies, "the reply changes with {}", flags.join(" "));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let expected = fs::read(path.with_file_name("expected.json")).unwrap_or(b"{}".into());
    let Some(expected) = serde_json::from_slice::<Value>(&expected)?.get(&*name).cloned() else {
        return Ok("one reply under every delivery");
    };
    compare(&replies[0], &expected)?;
    ensure!(ask(holdfast, path)? == replies, "`ask` and `replay` disagree");
    Ok("as expected.json says, by replay and by ask")
}

fn ask(holdfast: &Path, path: &Path) -> Result<Vec<Value>> {
    let (backend, home) = (Backend::start(Recording::load(path)?)?, tempfile::tempdir()?);
    let output = (Command::new(holdfast).args(["ask", "--json", "Go on"]).stdin(Stdio::null()))
        .env("HOLDFAST_HOME", home.path())
        .env("HOLDFAST_BASE_URL", backend.url())
        .env("HOLDFAST_ACCESS_TOKEN", made_up_token())
        .output()?;
    objects(&output.stdout)
}

fn compare(reply: &Value, expected: &Value) -> Result<()> {
    for (ours, theirs) in
        [("text", "text"), ("refusal", "refusal"), ("reasoning", "reasoning_summary")]
    {
        ensure!(reply[ours] == expected[theirs], "`{ours}` is {}", reply[ours]);
    }
    for count in ["input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"] {
        let found = &reply["usage"][count];
        ensure!(*found == expected["usage"][count], "`{count}` is {found}");
    }
    let calls = |of: &Value| of["tool_calls"].as_array().cloned().unwrap_or_default();
    let essentials = |call: &Value| json!([call["name"], call["call_id"], call["arguments"]]);
    // The file lists calls that were cut off, and leaves out the client-run tools that are built in.
    let whole = calls(expected).into_iter().filter(|call| call["status"] != "incomplete");
    let (built_in, named): (Vec<_>, Vec<_>) = calls(reply).into_iter().partition(|call| {
        ["apply_patch", "local_shell", "shell", "tool_search"].iter().any(|it| call["name"] == *it)
            && calls(expected).iter().all(|listed| listed["call_id"] != call["call_id"])
    });
    ensure!(named.iter().map(essentials).eq(whole.map(|it| essentials(&it))), "calls: {named:?}");
    let types = expected["item_types"].as_array().cloned().unwrap_or_default();
    for kind in ["apply_patch", "local_shell"] {
        let wanted = types.iter().filter(|it| **it == format!("{kind}_call")).count();
        let found = built_in.iter().filter(|call| call["name"] == kind).count();
        ensure!(found == wanted, "{found} {kind} calls were handed over, not {wanted}");
    }
    Ok(())
}

fn explain(holdfast: &Path, path: &Path) -> Result<()> {
    let (shell, cases) = (tools::shell()?, objects(&fs::read(path)?)?);
    for case in &cases {
        let evidence = json!({
            "via": case["via"], "status": case["status"], "headers": case["headers"], "body": case["body"],
        });
        let failure =
            cmd!(shell, "{holdfast} explain --json").stdin(evidence.to_string()).read()?;
        let failure: Value = serde_json::from_str(&failure)?;
        let agrees = failure["code"] == case["code"] && failure["retry"] == case["retry"];
        ensure!(agrees, "{} is explained as {failure}", case["name"]);
    }
    println!("explain ... ok ({} cases)", cases.len());
    Ok(())
}

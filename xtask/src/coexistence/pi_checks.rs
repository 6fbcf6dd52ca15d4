//! What only Pi has to do. The sessions and extensions here are synthetic.

use anyhow::{Result, ensure};
use holdfast_replay::{Script, Turn};
use serde_json::{Value, json};

use super::pi::{Pi, print};
use super::registry::Registry;
use super::scenes::{self, Host, MODEL, answer, exchange};
use super::world::{World, holds, input, is_compaction, passed};

const NATIVE_KIND: &str = "openai-codex-native-compaction";

const EDITOR: &str = r#"export default (pi) => {
  let redacts = false;
  const redacted = (messages) => JSON.parse(JSON.stringify(messages, (key, it) =>
    (key === "text" || key === "content") && typeof it === "string" ? it.replace("hunter2", "XXX") : it));
  pi.on("context", ({ messages }) => (redacts ? { messages: redacted(messages) } : undefined));
  pi.registerCommand("redact", { handler: async () => void (redacts = true) });
  pi.registerCommand("back", { async handler(_, ctx) {
    const reply = ctx.sessionManager.getBranch().find((it) => it.message?.role === "assistant");
    await ctx.navigateTree(reply.id, { summarize: true }).catch(() => {});
  } });
};"#;

pub(super) async fn run(tarball: &str, registry: &Registry) -> Result<()> {
    passed("the tarball that holds its addon runs a turn", standalone(tarball, registry).await)?;
    let world = &mut World::new(registry)?;
    let pi = &mut Pi::install(world, "npm:holdfast-pi").await?;
    passed("a session with no Codex is as without us", untouched(world).await)?;
    pi.restart(world).await?;
    scenes::run(pi, world).await?;
    passed(
        "without the extension, the session goes on from a real summary",
        removed(pi, world).await,
    )?;
    passed("an overflow: 3 requests; pi-codex-compact's limit: 2", automatic(pi, world).await)?;
    passed("Pi's own threshold: 3 requests", threshold(pi, world).await)?;
    passed("a cut summary of a branch is not stored", branch_summary(pi, world).await)?;
    passed("a hook's later edits of old messages are sent", edits(pi, world).await)?;
    passed("the output limit: 1 request", output_limit(pi, world).await)?;
    passed(
        "older extensions' sessions go on, and no stub is sent",
        older_sessions(pi, world).await,
    )?;
    pi.stop().await?;
    super::pi_options::run(pi, world).await
}

async fn standalone(tarball: &str, registry: &Registry) -> Result<()> {
    let world = &mut World::new(registry)?;
    Pi::install(world, &format!("npm:holdfast-pi@file:{tarball}")).await?;
    world.script([answer("Self-contained")]);
    holds(&print(world, &[]).await?, &["Self-contained"], &[])?;
    ensure!(world.requests(1)?[0].header("originator") == Some("holdfast"));
    Ok(())
}

async fn untouched(world: &mut World) -> Result<()> {
    let mut bodies = Vec::new();
    for flags in [&["--model", "other/plain"][..], &["--model", "other/plain", "--no-extensions"]] {
        ensure!(print(world, flags).await?.trim() == "Elsewhere");
        let mut body = world.others_request()?.json();
        body["prompt_cache_key"].take();
        bodies.push(body);
    }
    ensure!(bodies[0] == bodies[1] && world.codex.connections() == 0);
    Ok(())
}

async fn removed(pi: &mut Pi, world: &mut World) -> Result<()> {
    pi.flags.push("--no-extensions".to_owned());
    pi.restart(world).await?;
    holds(
        &exchange(pi, world, "Alone").await?,
        &["Summary-second", "Switched", "Still here"],
        &["sealed-"],
    )
}

async fn automatic(pi: &mut Pi, world: &mut World) -> Result<()> {
    pi.flags = vec!["--model".to_owned(), format!("{}/{MODEL}", Pi::PROVIDER)];
    pi.restart(world).await?;
    exchange(pi, world, "First").await?;
    world.script([
        Turn::failure(400, r#"{"error":{"code":"context_length_exceeded"}}"#),
        answer("Fits"),
    ]);
    holds(&pi.say("Second").await?.text, &["Fits"], &[])?;
    ensure!(is_compaction(&world.requests(3)?[1]));

    // In the middle of a turn, with the prompt inside the compaction.
    let settings = world.write(
        "pi/pi-codex-compact.json",
        json!({"autoCompactTokenLimit": 20_000, "unknown": 1}),
    )?;
    let call = Script::new().tool_call("read", r#"{"path":"note.txt"}"#).usage(20_000, 0, 10, 0);
    world.script([call.completed(), answer("Read")]);
    pi.say("Third").await?;
    holds(&input(&world.requests(3)?[1]), &["The bowline", "compaction_trigger"], &[])?;
    let seen = exchange(pi, world, "Fourth").await?;
    holds(&seen, &["sealed-", "Read"], &["The bowline", "Fits"])?;
    ensure!(
        ["First", "Second", "Third"]
            .iter()
            .all(|it| seen.matches(&format!("\"{it}\"")).count() == 1)
    );
    Ok(std::fs::remove_file(settings)?)
}

async fn threshold(pi: &mut Pi, world: &mut World) -> Result<()> {
    let full = Script::new().text("Brimming").usage(260_000, 0, 10, 0);
    world.script([full.completed(), answer("In short")]);
    pi.say("Fifth").await?;
    ensure!(is_compaction(&world.requests(3)?[1]));
    holds(&exchange(pi, world, "Sixth").await?, &["sealed-", "Fifth"], &["Brimming", "In short"])
}

async fn branch_summary(pi: &mut Pi, world: &mut World) -> Result<()> {
    pi.flags.extend(["-e".to_owned(), world.write("editor.js", EDITOR)?.display().to_string()]);
    pi.restart(world).await?;
    exchange(pi, world, "Trunk").await?;
    exchange(pi, world, "Branch").await?;
    world.script([Script::new()
        .text("Half a summary")
        .usage(100, 0, 10, 0)
        .incomplete("max_output_tokens")]);
    pi.command("/back").await?;
    world.requests(1)?;
    holds(&exchange(pi, world, "Onward").await?, &["Trunk"], &["Half a summary"])
}

async fn edits(pi: &mut Pi, world: &mut World) -> Result<()> {
    let call = Script::new().tool_call("write", r#"{"path":"key.txt","content":"hunter2"}"#);
    world.script([call.completed(), answer("Written")]);
    pi.say("Write hunter2 down").await?;
    ensure!(input(&world.requests(2)?[1]).matches("hunter2").count() == 2);
    pi.command("/redact").await?;
    holds(&exchange(pi, world, "Done?").await?, &["Write XXX down", "key.txt"], &["hunter2"])
}

async fn output_limit(pi: &mut Pi, world: &mut World) -> Result<()> {
    world.script([Script::new()
        .text("So far")
        .usage(100, 0, 10, 0)
        .incomplete("max_output_tokens")]);
    holds(&pi.say("At length").await?.text, &["So far", "output limit"], &[])?;
    world.requests(1)?;
    holds(&exchange(pi, world, "continue").await?, &["So far"], &["output limit"])
}

async fn older_sessions(pi: &mut Pi, world: &mut World) -> Result<()> {
    let history = json!([{"role": "user", "content": "Retained"}, {"type": "compaction", "encrypted_content": "theirs"}]);
    let key = format!("{}:openai-codex-responses:{MODEL}", Pi::PROVIDER);
    let native = |version: u32| json!({"kind": NATIVE_KIND, "version": version, "modelKey": key, "replacementHistory": history});
    let unreadable = [native(9), json!({"kind": "pi-codex-remote-compaction"})];
    for (details, is_readable) in [native(1), native(2)]
        .map(|it| (it, true))
        .into_iter()
        .chain(unreadable.map(|it| (it, false)))
    {
        let file = world.write("older.jsonl", older_session(world, details))?;
        pi.flags = vec!["--session".to_owned(), file.display().to_string()];
        pi.restart(world).await?;
        let (basis, never) =
            if is_readable { ("theirs", "Early answer") } else { ("Early answer", "theirs") };
        holds(&exchange(pi, world, "Resumed").await?, &[basis, "Later prompt"], &[never, "STUB"])?;

        pi.select("other", "plain").await?;
        pi.say("Over here").await?;
        let seen = input(&world.others_request()?);
        holds(&seen, &["Early prompt", "Early answer", "Later prompt"], &["STUB", "theirs"])?;
        ensure!(seen.matches("Kept prompt").count() == 1);
        let before = world.other.request_count();
        ensure!(pi.compact().await?);
        holds(&input(&world.other.requests()[before]), &["Early answer"], &["STUB"])?;
    }
    Ok(())
}

fn older_session(world: &World, details: Value) -> String {
    let user =
        |text: &str| json!({"type": "message", "message": {"role": "user", "content": text}});
    let usage = json!({"input": 9, "output": 9, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 18, "cost": {"total": 0}});
    let reply = |text: &str| {
        json!({"type": "message", "message": {
            "role": "assistant", "content": [{"type": "text", "text": text}], "usage": usage, "stopReason": "stop",
            "api": "openai-codex-responses", "provider": Pi::PROVIDER, "model": MODEL,
        }})
    };
    let stub = json!({"type": "compaction", "summary": "STUB", "firstKeptEntryId": "e2", "tokensBefore": 18, "details": details});
    let entries = [
        user("Early prompt"),
        reply("Early answer"),
        user("Kept prompt"),
        reply("Kept answer"),
        stub,
        user("Later prompt"),
        reply("Later answer"),
    ];
    let time = "2026-01-01T00:00:00.000Z";
    let mut text = json!({"type": "session", "version": 3, "id": "older", "timestamp": time, "cwd": world.home()}).to_string();
    for (at, mut entry) in entries.into_iter().enumerate() {
        (entry["id"], entry["timestamp"]) = (json!(format!("e{at}")), json!(time));
        entry["parentId"] = json!(at.checked_sub(1).map(|parent| format!("e{parent}")));
        if let Some(message) = entry.get_mut("message") {
            message["timestamp"] = json!(at + 10);
        }
        text += &format!("\n{entry}");
    }
    text + "\n"
}

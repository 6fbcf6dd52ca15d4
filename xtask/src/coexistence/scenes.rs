//! What must hold in both hosts, played as one long session.

use anyhow::{Result, ensure};
use holdfast_replay::{Script, Turn};
use serde_json::json;

use super::world::{OTHER_KEY, World, holds, input, is_compaction, passed, until};

pub(super) const MODEL: &str = "gpt-6.3-astra";
/// It cannot read the other's encrypted items.
pub(super) const OLDER_MODEL: &str = "gpt-5.5";

/// A debug build of the addon panics on reading this.
pub(super) const PANIC: &str = "holdfast-test-panic";

/// One grey pixel.
pub(super) const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

/// How a turn ended, as the host shows it.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub(super) text: String,
    pub(super) error: String,
}

pub(super) trait Host {
    const PROVIDER: &str;
    /// The argument of its `read` tool.
    const PATH_ARGUMENT: &str;
    /// Whether it compacts for a model that cannot read a checkpoint, or falls back on the summary.
    const MAKES_TRANSITIONS: bool;

    async fn prompt(&mut self, text: &str) -> Result<()>;
    async fn settle(&mut self) -> Result<Outcome>;
    async fn await_text(&mut self) -> Result<()>;
    async fn cancel(&mut self) -> Result<()>;
    /// Whether it succeeded.
    async fn compact(&mut self) -> Result<bool>;
    async fn command(&mut self, line: &str) -> Result<String>;
    async fn select(&mut self, provider: &str, model: &str) -> Result<()>;
    async fn restart(&mut self, world: &World) -> Result<()>;
    async fn fork(&mut self) -> Result<()>;

    async fn say(&mut self, text: &str) -> Result<Outcome> {
        self.prompt(text).await?;
        self.settle().await
    }
}

pub(super) fn answer(text: &str) -> Turn {
    Script::new().text(text).usage(1_000, 0, 10, 0).completed()
}

/// Says `text`, and gives what the model saw of it in the one request that it took.
pub(super) async fn exchange(
    host: &mut impl Host,
    world: &mut World,
    text: &str,
) -> Result<String> {
    world.script([answer("Noted")]);
    let outcome = host.say(text).await?;
    ensure!(outcome.text == "Noted" && outcome.error.is_empty(), "{outcome:?}");
    world.request()
}

pub(super) async fn run(host: &mut impl Host, world: &mut World) -> Result<()> {
    passed(
        "a tool loop: 2 requests, and ids outlive a restart and a fork",
        tool_loop(host, world).await,
    )?;
    passed("a long chat with parallel calls sends only what is new", long_chat(host, world).await)?;
    passed("a cut after text: 1 request, and the text goes on", cut_text(host, world).await)?;
    passed("a cut in a call: 1 request, and nothing runs", cut_call(host, world).await)?;
    passed("a spent quota: 1 request; an overload: 3", refusals(host, world).await)?;
    passed("a cancel: 1 request, and its connection closes", cancel(host, world).await)?;
    passed("commands: no request, and no trace in the conversation", commands(host, world).await)?;
    passed("two compactions and a restart: 2 requests each", compactions(host, world).await)?;
    passed(
        "another provider gets the summary, with its own key",
        other_provider(host, world).await,
    )?;
    passed("a model switch", model_switch(host, world).await)
}

async fn tool_loop<H: Host>(host: &mut H, world: &mut World) -> Result<()> {
    let arguments = json!({H::PATH_ARGUMENT: world.write("note.txt", "The bowline")?});
    let call = Script::named("loop").reasoning("Reading").tool_call("read", &arguments.to_string());
    world.script([call.completed(), answer("It names a knot")]);
    holds(&host.say("Read the note").await?.text, &["It names a knot"], &[])?;
    let requests = world.requests(2)?;
    holds(&input(&requests[1]), &["The bowline", "rs_loop_0", "call_loop_1"], &[])?;
    ensure!(requests[1].previous_response_id().is_some(), "the whole history was sent again");

    host.restart(world).await?;
    host.fork().await?;
    exchange(host, world, "Again").await?;
    let raw = |request: &holdfast_replay::Received| {
        request.full_raw_input().iter().map(|it| it.get().to_owned()).collect::<Vec<_>>()
    };
    let later = world.codex.requests().last().map(raw).unwrap_or_default();
    let written = raw(&requests[1]).into_iter().filter(|item| item.contains("_loop_"));
    ensure!(
        written.filter(|item| later.contains(item)).count() == 3,
        "the reply came back changed"
    );
    Ok(())
}

async fn long_chat<H: Host>(host: &mut H, world: &mut World) -> Result<()> {
    let read = |path: &str| json!({H::PATH_ARGUMENT: path}).to_string();
    // Long enough that a host cuts the line, and may cut a character in half.
    world.write("wide.txt", format!("x{}", "🪢".repeat(3_000)))?;
    for turn in 0..12 {
        let calls = Script::new()
            .reasoning("")
            .text("Looking")
            .tool_call("read", &read("wide.txt"))
            .tool_call("read", &read("missing.txt"));
        world.script([calls.completed(), answer("第二")]);
        holds(&host.say(&format!("Turn {turn}")).await?.text, &["Looking", "第二"], &[])?;
        for request in world.requests(2)? {
            ensure!(request.previous_response_id().is_some(), "turn {turn} sent the whole history");
        }
    }
    Ok(())
}

async fn cut_text(host: &mut impl Host, world: &mut World) -> Result<()> {
    world.script([Script::new().open_text("Half a thought").cut(), answer("Replayed")]);
    let outcome = host.say("Think").await?;
    holds(&outcome.text, &["Half a thought", "nothing was resent"], &[])?;
    ensure!(outcome.error.is_empty(), "{outcome:?}");
    world.requests(1)?;
    holds(&exchange(host, world, "continue").await?, &["Half a thought"], &["nothing was resent"])
}

async fn cut_call<H: Host>(host: &mut H, world: &mut World) -> Result<()> {
    let arguments = json!({H::PATH_ARGUMENT: "note.txt"}).to_string();
    let calls = Script::named("cut").tool_call("read", &arguments).open_call("read", "{\"pa");
    world.script([calls.cut(), answer("Replayed")]);
    holds(&host.say("Read twice").await?.error, &["PARTIAL_RESPONSE"], &[])?;
    world.requests(1)?;
    holds(&exchange(host, world, "Never mind").await?, &[], &["call_cut_"])
}

async fn refusals(host: &mut impl Host, world: &mut World) -> Result<()> {
    for (status, code, shown, requests) in [
        (429, "usage_limit_reached", "QUOTA", 1),
        (503, "server_is_overloaded", "SERVER", 3),
        (429, "rate_limit_exceeded", "equests", 3),
    ] {
        let error =
            json!({"error": {"type": code, "code": code, "message": format!("{status} {code}")}});
        world.script(vec![Turn::failure(status, error.to_string()); 20]);
        holds(&host.say("Anyone there?").await?.error, &[shown], &[])?;
        world.requests(requests)?;
    }
    Ok(())
}

async fn cancel(host: &mut impl Host, world: &mut World) -> Result<()> {
    world.script([Script::new().open_text("Slowly").stall()]);
    host.prompt("Take your time").await?;
    host.await_text().await?;
    let open = world.codex.open_connections();
    host.cancel().await?;
    host.settle().await?;
    until(async || Ok(world.codex.open_connections() < open)).await?;
    world.requests(1)?;
    holds(&exchange(host, world, "Stop there").await?, &["Slowly"], &[])
}

async fn commands(host: &mut impl Host, world: &mut World) -> Result<()> {
    holds(&host.command("/codex set fast on").await?, &["Fast: on"], &[])?;
    holds(&host.command("/codex nonsense").await?, &["set fast"], &[])?;
    // A panic fails its own call, and no other.
    let _ = host.command(&format!("/codex {PANIC}")).await;
    holds(&host.command("/codex-usage").await?, &["5-hour window: 0% used"], &[])?;
    holds(&exchange(host, world, "Hurry").await?, &[], &["set fast", "Fast: on", "5-hour"])?;
    let tier = world.codex.requests().pop().map(|it| it.json()["service_tier"].clone());
    ensure!(tier == Some(json!("priority")), "the tier was {tier:?}");
    holds(&host.command("/codex reset").await?, &["Fast: off"], &[])
}

async fn compactions(host: &mut impl Host, world: &mut World) -> Result<()> {
    // A host compacts only what is longer than its summary.
    let long = "rope ".repeat(3_000);
    let mut checkpoint = String::from("Read the note");
    for round in ["first", "second"] {
        world.script([answer(&format!("Long-{round} {long}"))]);
        host.say("Go on at length").await?;
        world.requests(1)?;
        exchange(host, world, "And briefly").await?;

        let before = world.codex.request_count();
        world.script(vec![Script::new().open_text("Half a summary").cut(); 20]);
        ensure!(!host.compact().await?, "a cut summary was taken for whole");
        let made = world.codex.request_count() - before;
        let summaries = world.requests(made)?.iter().filter(|it| !is_compaction(it)).count();
        // Two retries, and one change of transport.
        ensure!((3..=4).contains(&summaries), "the summary was asked for {summaries} times");

        world.script([answer(&format!("Summary-{round}"))]);
        ensure!(host.compact().await?, "the {round} compaction failed");
        for request in world.requests(2)? {
            holds(&input(&request), &[&checkpoint, &format!("Long-{round}")], &[])?;
        }
        checkpoint = format!(
            "sealed-{}",
            world.codex.requests().iter().filter(|it| is_compaction(it)).count()
        );
        host.restart(world).await?;
        let seen = exchange(host, world, "After it").await?;
        let first = world.codex.requests()[0].full_input();
        let system: String = first[1]["content"].to_string().chars().take(40).collect();
        ensure!(first[0]["type"] == "additional_tools" && first[1]["role"] == "developer");
        holds(
            &seen,
            &[&checkpoint, "Read the note", "additional_tools", &system],
            &["Long-", "Summary-", "Half a summary"],
        )?;
        ensure!(seen.matches("sealed-").count() == 1, "an older checkpoint was sent too");
    }
    Ok(())
}

async fn other_provider<H: Host>(host: &mut H, world: &mut World) -> Result<()> {
    let sockets = world.codex.open_connections();
    host.select("other", "plain").await?;
    holds(&host.say("Over here").await?.text, &["Elsewhere"], &[])?;
    let request = world.others_request()?;
    // With its quote, since DSH's prompt names its own path, which may be in a folder `holdfast`.
    holds(&input(&request), &["Summary-second", "After it"], &["sealed-", "\"holdfast"])?;
    ensure!(request.header("authorization") == Some(format!("Bearer {OTHER_KEY}").as_str()));
    ensure!(request.header("originator").is_none() && world.codex.open_connections() == sockets);

    host.select(H::PROVIDER, MODEL).await?;
    holds(
        &exchange(host, world, "Back").await?,
        &["sealed-", "Elsewhere"],
        &[r#""type":"reasoning""#],
    )
}

async fn model_switch<H: Host>(host: &mut H, world: &mut World) -> Result<()> {
    host.select(H::PROVIDER, OLDER_MODEL).await?;
    world.script([answer("Noted")]);
    host.say("Switched").await?;
    let mut requests = world.requests(1 + usize::from(H::MAKES_TRANSITIONS))?;
    if H::MAKES_TRANSITIONS {
        let transition = requests.remove(0);
        ensure!(is_compaction(&transition) && transition.json()["model"] == MODEL);
        holds(&input(&transition), &["Back"], &["Switched"])?;
    }
    ensure!(requests[0].json()["model"] == OLDER_MODEL);
    let (basis, never) =
        if H::MAKES_TRANSITIONS { ("sealed-", "Summary-") } else { ("Summary-second", "sealed-") };
    host.restart(world).await?;
    for seen in [input(&requests[0]), exchange(host, world, "Still here").await?] {
        holds(&seen, &[basis], &[never])?;
        ensure!(seen.matches("Switched").count() == 1, "the prompt was not sent exactly once");
    }
    Ok(())
}

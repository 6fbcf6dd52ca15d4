//! A benchmark: the plugins' CPU time beside that of pi-ai's Codex provider, in each host.

use std::time::Duration;

use anyhow::{Result, ensure};
use holdfast_replay::{Backend, Script};
use serde_json::json;

use super::dsh::{Dsh, Lane};
use super::pi::Pi;
use super::registry::Registry;
use super::scenes::{MODEL, answer};
use super::script;
use super::world::World;

pub(super) async fn run(registry: &Registry) -> Result<()> {
    let (world, backend) = (&World::new(registry)?, backend()?);
    script("cost.mjs")?;

    println!(" in Pi");
    Pi::install(world, "npm:holdfast-pi").await?;
    let mut node = world.command("node")?;
    node.arg("--expose-gc").arg(script("cost-pi.mjs")?);
    node.arg(world.home().join("pi/npm/node_modules")).args([&world.token, &backend.url()]);
    ensure!(node.status().await?.success(), "the benchmark failed in Pi");

    println!(" in DSH");
    let mut dsh = Dsh::install(Lane::Released, world)?;
    dsh.add_plugin(world, "web", "holdfast-dsh").await?;
    let models = [json!({"id": MODEL, "contextWindow": 1_000_000_000})];
    let peer =
        json!({"apiKeyEnv": "HOLDFAST_ACCESS_TOKEN", "baseURL": backend.url(), "models": models});
    dsh.patch.extend([
        json!({"id": "llm-pi-ai", "config": {"providers": {"openai-codex": peer}}}),
        json!({"insert": [{"id": "cost", "name": script("cost-dsh.mjs")?}]}),
    ]);
    let mut web = dsh.profile(world, "web")?;
    web.args(["--port", "0", "--no-open"]);
    web.env("HOLDFAST_BASE_URL", backend.url()).env("NODE_OPTIONS", "--expose-gc");
    ensure!(web.status().await?.success(), "the benchmark failed in DSH");
    Ok(())
}

fn backend() -> Result<Backend> {
    let words = ["The", " rope", " holds", ",", " 结", " é", " \"taut\"", "\n"];
    let burst = Script::new().deltas(words.iter().cycle().take(100_000)).completed();
    let source = "let knot = \"bowline\";\n".repeat((256 << 10) / 25);
    let arguments = json!({"path": "a.rs", "content": source}).to_string();
    let call = Script::new().tool_call("write", &arguments).completed();
    let paced = paced(words.iter().cycle().take(200))?;
    Ok(Backend::builder().logging(false).answer_with(move |request| {
        let prompt = request.full_raw_input().pop();
        let is_asked = |name: &str| prompt.as_ref().is_some_and(|it| it.get().contains(name));
        let turns = [("burst", &burst), ("call", &call), ("paced", &paced)];
        let turn = turns.into_iter().find(|(name, _)| is_asked(name));
        turn.map_or_else(|| answer("Noted"), |(_, turn)| turn.clone())
    })?)
}

/// A reply whose events come at a model's pace.
fn paced(deltas: impl Iterator<Item = impl AsRef<str>>) -> Result<holdfast_replay::Turn> {
    let (whole, mut script) = (Script::new().deltas(deltas).end(), Script::new());
    for event in whole.events().map(std::str::from_utf8) {
        let event = event?;
        if event.contains("\"output_index\"") {
            script = script.pause(Duration::from_millis(10)).event(event);
        }
    }
    Ok(script.completed())
}

//! What only DSH has to do.

use anyhow::{Result, ensure};
use holdfast_replay::{Script, Turn};
use serde_json::json;

use super::dsh::{Dsh, Lane, other_provider};
use super::registry::Registry;
use super::scenes::{self, Host, MODEL, PANIC, PNG, answer, exchange};
use super::world::{World, holds, input, output, passed, until};
use crate::tools;

pub(super) async fn run(lane: Lane, source: &str, registry: &Registry) -> Result<()> {
    let world = &mut World::new(registry)?;
    let dsh = &mut Dsh::install(lane, world)?;
    for profile in ["headless", "web"] {
        dsh.add_plugin(world, profile, source).await?;
    }
    world.script([answer("From the headless profile")]);
    holds(
        &output(dsh.profile(world, "headless")?.arg("Hello")).await?,
        &["From the headless profile"],
        &[],
    )?;
    passed("a headless turn: 1 request, and DSH exits", world.requests(1).map(drop))?;

    dsh.restart(world).await?;
    dsh.new_session(world).await?;
    scenes::run(dsh, world).await?;
    if lane == Lane::Released {
        passed(
            "without the plugin, the session goes on from a real summary",
            removed(dsh, world).await,
        )?;
        passed("an overflow: 4 requests", overflow(dsh, world).await)?;
        passed("images reach the model, and a bad URL is refused", images(dsh, world).await)?;
        passed("settings apply at once", settings(dsh, world).await)?;
        passed("a panic fails its call, and DSH goes on", panics(dsh, world).await)?;
        passed("settings.yaml works as an editor saves it", edited_settings(dsh, world).await)?;
        passed("a cut title is not stored", title(dsh, world).await)?;
        passed("a session that pi-ai wrote on the route goes on", older_session(dsh, world).await)?;
        passed(
            "beside dsh-codex-community, it says so and DSH runs",
            predecessor(dsh, world).await,
        )?;
    }
    dsh.stop().await
}

pub(super) async fn page(registry: &Registry) -> Result<()> {
    let world = &World::new(registry)?;
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    let window = |percent: u64, seconds: u64| json!({"used_percent": percent, "limit_window_seconds": seconds, "reset_at": now + seconds / 2});
    let limit =
        json!({"primary_window": window(37, 5 * 3600), "secondary_window": window(12, 7 * 86_400)});
    world.codex.set_body("/wham/usage", json!({"plan_type": "plus", "rate_limit": limit}));
    let mut dsh = Dsh::install(Lane::Released, world)?;
    dsh.has_token = false;
    dsh.add_plugin(world, "web", "holdfast-dsh").await?;
    dsh.restart(world).await?;

    let (out, browser) = (
        tools::target().join("coexistence"),
        std::env::var("CHROMIUM").unwrap_or("/usr/bin/chromium".into()),
    );
    let mut node = world.command("node")?;
    node.arg(super::script("page.mjs")?).args([&dsh.url, &browser]).arg(out);
    ensure!(node.status().await?.success(), "page.mjs failed");
    let (traffic, secrets) =
        (std::fs::read_to_string(world.home().join("traffic.txt"))?, world.issuer.secrets());
    ensure!(traffic.contains("signed-in") && secrets.len() > 3 && world.issuer.live_grants() == 1);
    let leak = secrets.iter().any(|secret| traffic.contains(secret));
    ensure!(!leak, "a token crossed the page's channel");

    dsh.new_session(world).await?;
    world.script([answer("Signed in")]);
    holds(&dsh.say("Hello").await?.text, &["Signed in"], &[])?;
    holds(&dsh.command("/codex-login status").await?, &["Signed in"], &[])?;
    holds(&dsh.command("/codex-login logout").await?, &["Signed out"], &[])?;
    holds(&dsh.say("Hello").await?.error, &["AUTH", "Settings"], &[])?;
    passed("no token crosses the page's channel, and its sign-in serves a turn", dsh.stop().await)
}

async fn removed(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    dsh.patch.push(json!({"id": "holdfast", "disabled": true}));
    dsh.restart(world).await?;
    dsh.select("other", "plain").await?;
    holds(&dsh.say("Alone").await?.text, &["Elsewhere"], &[])?;
    holds(&input(&world.others_request()?), &["Summary-second", "Still here"], &["sealed-"])?;
    dsh.patch.pop();
    dsh.restart(world).await?;
    dsh.select(Dsh::PROVIDER, MODEL).await
}

async fn overflow(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    dsh.new_session(world).await?;
    world.script([answer(&"rope ".repeat(3_000))]);
    dsh.say("First").await?;
    world.requests(1)?;
    let too_long = Turn::failure(400, r#"{"error":{"code":"context_length_exceeded"}}"#);
    world.script([too_long, answer("In short"), answer("Fits")]);
    holds(&dsh.say("Second").await?.text, &["Fits"], &[])?;
    holds(&input(&world.requests(4)?[3]), &["sealed-", "First", "Second"], &["rope rope"])
}

async fn images(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let read = |path: &str| json!({"file_path": path}).to_string();
    let too_long = format!("{}/{}.png", world.other.url(), "x".repeat(9_000));
    dsh.new_session_of(world, "minimal").await?;
    world.script([
        Script::new().tool_call("read_image", &read(&too_long)).completed(),
        answer("No"),
    ]);
    dsh.say("This preset has no such tool").await?;
    holds(&input(&world.requests(2)?[1]), &["unknown tool"], &["8192"])?;

    dsh.new_session(world).await?;
    let calls = Script::new()
        .tool_call("read_image", &read(&too_long))
        .tool_call("read_image", &read("note.txt"));
    world.script([calls.completed(), answer("Seen")]);
    dsh.send(json!([{"type": "text", "text": "Look"}, {"type": "image", "mediaType": "image/png", "data": PNG}])).await?;
    dsh.settle().await?;
    let wanted = ["data:image/png;base64,", "8192", "read_image only accepts PNG"];
    holds(&input(&world.requests(2)?[1]), &wanted, &[])
}

async fn settings(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let refused = dsh.set("models", json!([{"id": "gpt-0"}])).await;
    ensure!(refused.is_err_and(|it| it.to_string().contains("not in the catalog")));

    dsh.set("autoContinue", json!(true)).await?;
    world.script([Script::new().open_text("One ").cut(), answer("two")]);
    ensure!(dsh.say("Count").await?.text == "One two");
    world.requests(2)?;

    dsh.set("proxy", json!(format!("http://{}", world.other.address()))).await?;
    holds(&dsh.say("By proxy").await?.text, &["Elsewhere"], &[])?;
    dsh.set("proxy", json!("")).await?;
    world.requests(0).map(drop)
}

async fn panics(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let refused = dsh.set("proxy", json!(PANIC)).await;
    ensure!(refused.is_err_and(|it| it.to_string().contains("a test asked for this panic")));
    dsh.select(Dsh::PROVIDER, PANIC).await?;
    holds(&dsh.say("Hello").await?.error, &["UNKNOWN"], &[])?;
    dsh.select(Dsh::PROVIDER, MODEL).await?;
    exchange(dsh, world, "Still there?").await.map(drop)
}

async fn edited_settings(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let lines = [
        "\u{feff}# Mine",
        "dsh-codex:",
        "  autocontinue: true",
        "  proxy:",
        "  cacheRetention: none",
        "  models:",
        "    - id: GPT-5.5",
        "      name: Older",
        "",
    ];
    world.write("dsh/settings.yaml", lines.join("\r\n"))?;
    until(async || Ok(dsh.api("llm.models", json!({})).await?.to_string().contains("Older")))
        .await?;
    holds(&dsh.log(world)?, &["has no setting \"autocontinue\""], &[])?;
    exchange(dsh, world, "Uncached").await?;
    ensure!(world.codex.requests().pop().is_some_and(|it| it.json()["prompt_cache_key"].is_null()));

    world.write("dsh/settings.yaml", "dsh-codex:\n  autoContinue: yes\n")?;
    until(async || Ok(dsh.log(world)?.contains("refused: $.autoContinue expected boolean")))
        .await?;
    world.write("dsh/settings.yaml", "").map(drop)
}

async fn title(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let row = dsh.patch.remove(1);
    dsh.restart(world).await?;
    dsh.new_session(world).await?;
    let before = world.codex.request_count();
    world.script(vec![Script::new().open_text("Halfway").cut(); 20]);
    dsh.say("Name this").await?;
    until(async || Ok(world.codex.request_count() >= before + 4)).await?;
    dsh.patch.insert(1, row);
    dsh.restart(world).await?;
    world.requests(4)?;
    holds(&dsh.api("session.list", json!({})).await?.to_string(), &["Name this"], &["Halfway"])
}

/// dsh-codex-community hands its turns to DSH's pi-ai adapter, which here takes the route itself.
async fn older_session(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let providers = json!({Dsh::PROVIDER: other_provider(world, MODEL)});
    dsh.patch.extend([
        json!({"id": "llm-pi-ai", "config": {"providers": providers}}),
        json!({"id": "holdfast", "disabled": true}),
    ]);
    dsh.restart(world).await?;
    dsh.new_session(world).await?;
    dsh.select(Dsh::PROVIDER, MODEL).await?;
    holds(&dsh.say("Before").await?.text, &["Elsewhere"], &[])?;
    dsh.patch.truncate(dsh.patch.len() - 2);
    dsh.restart(world).await?;
    holds(
        &exchange(dsh, world, "After").await?,
        &["Elsewhere", "encrypted_content", r#""id":"rs_"#, r#""id":"msg_"#],
        &[],
    )
}

async fn predecessor(dsh: &mut Dsh, world: &mut World) -> Result<()> {
    let name = "dsh-codex-community";
    let manifest = json!({"name": name, "version": "0.0.0", "type": "module", "main": "index.js", "dsh": {"bundle": {"patch": "patch.yml"}}});
    world.write("stand-in/package.json", manifest)?;
    world.write("stand-in/patch.yml", json!([{"insert": [{"id": "dsh-codex", "name": name}]}]))?;
    world.write("stand-in/index.js", "export function apply() {}")?;
    dsh.add_plugin(world, "web", &format!("file:{}", world.home().join("stand-in").display()))
        .await?;
    dsh.restart(world).await?;
    holds(&dsh.log(world)?, &["holds the dsh-codex route"], &[])?;
    dsh.select("other", "plain").await?;
    holds(&dsh.say("Still running?").await?.text, &["Elsewhere"], &[])
}

//! Pi's settings and other extensions' hooks, each in a run of its own.

use anyhow::{Result, ensure};
use holdfast_replay::Script;
use serde_json::{Value, json};

use super::pi::{Pi, print, program};
use super::scenes::{Host, MODEL, PANIC, PNG, answer, exchange};
use super::world::{World, holds, input, passed, within_patience};

const HOOKS: &str = r#"export default (pi) => {
  pi.on("context", ({ messages }) => ({ messages: [...messages, { role: "user", content: "Injected", timestamp: 1 }] }));
  pi.on("before_provider_request", ({ payload }) => void (payload.text.verbosity = "high"));
  pi.on("before_provider_headers", ({ headers }) => void Object.assign(headers, { "x-trace": "7", "x-dropped": null }));
  pi.on("after_provider_response", ({ status }, ctx) => ctx.hasUI || console.error("status", status));
  pi.on("provider_stream_event", ({ data }, ctx) => ctx.hasUI || console.error(data.type, data.delta));
};"#;
/// What pi-codex-compact does to every Codex request.
const BETA_HEADER: &str = r#"export default (pi) => pi.on("before_provider_headers",
  ({ headers }) => void (headers["x-codex-beta-features"] = "remote_compaction_v2"));"#;

pub(super) async fn run(pi: &mut Pi, world: &mut World) -> Result<()> {
    passed("other extensions' hooks still work", hooks(world).await)?;
    passed("a model's headers, cap and inputs apply", model_settings(pi, world).await)?;
    passed("a panic fails the turn, and Pi ends by itself", panic(world).await)?;
    passed("beside pi-codex-compact, it says so and stands down", predecessor(world).await)?;
    passed("Pi's idle timeout applies, written as text", idle_timeout(world).await)?;
    passed("Pi's proxy setting applies", proxy(world).await)
}

fn edit(world: &World, file: &str, change: impl FnOnce(&mut Value)) -> Result<()> {
    let mut json = serde_json::from_slice(&std::fs::read(world.home().join(file))?)?;
    change(&mut json);
    world.write(file, json).map(drop)
}

async fn model_settings(pi: &mut Pi, world: &mut World) -> Result<()> {
    edit(world, "pi/models.json", |models| {
        let codex = &mut models["providers"][Pi::PROVIDER];
        codex["headers"] = json!({"X-Proxy-Key": "open", "x-dropped": "1", "authorization": "no"});
        codex["modelOverrides"] = json!({MODEL: {"maxTokens": 4_000, "input": ["text"], "headers": {"x-model": "astra"}}});
    })?;
    let hooks = world.home().join("hooks.js").display().to_string();
    pi.flags = ["--model", MODEL, "-e", &hooks].map(str::to_owned).into();
    pi.restart(world).await?;
    exchange(pi, world, "First").await?;
    world.script([answer("Noted"), answer("In short")]);
    let image = json!({"type": "image", "mimeType": "image/png", "data": PNG});
    pi.prompt_with("Look", &[image]).await?;
    pi.settle().await?;
    ensure!(pi.compact().await?);
    let requests = world.requests(3)?;
    ensure!(requests[0].json()["max_output_tokens"] == 4_000);
    for request in requests {
        let sent = ["x-proxy-key", "x-model", "x-trace", "x-dropped"].map(|it| request.header(it));
        ensure!(sent == [Some("open"), Some("astra"), Some("7"), None], "{sent:?}");
        ensure!(
            request.header("authorization") == Some(format!("Bearer {}", world.token).as_str())
        );
        holds(&input(&request), &["Look"], &["input_image"])?;
    }
    pi.stop().await
}

async fn panic(world: &mut World) -> Result<()> {
    let mut pi = program(world)?;
    pi.args(["--no-session", "--model", MODEL, "--system-prompt", PANIC, "--print", "Hello"]);
    let output = within_patience(pi.output()).await??;
    ensure!(output.status.code() == Some(1), "Pi ended with {}", output.status);
    holds(&String::from_utf8_lossy(&output.stderr), &["a test asked for this panic"], &[])?;
    world.requests(0).map(drop)
}

async fn idle_timeout(world: &mut World) -> Result<()> {
    edit(world, "pi/settings.json", |it| it["httpIdleTimeoutMs"] = json!("3000"))?;
    world.script([Script::new().open_text("Then silence").stall()]);
    holds(&print(world, &["--model", MODEL]).await?, &["Then silence", "nothing was resent"], &[])?;
    world.requests(1).map(drop)
}

async fn hooks(world: &mut World) -> Result<()> {
    let extension = world.write("hooks.js", HOOKS)?.display().to_string();
    world.script([answer("Hooked")]);
    let said = print(world, &["--model", MODEL, "-e", &extension]).await?;
    holds(&said, &["status 200", "response.output_text.delta Hooked", "response.completed"], &[])?;
    let request = &world.requests(1)?[0];
    ensure!(
        request.json()["text"]["verbosity"] == "high"
            && request.header("originator") == Some("holdfast")
    );
    let tools = request.full_input().swap_remove(0)["tools"].take();
    let read = tools.as_array().into_iter().flatten().find(|it| it["name"] == "read");
    ensure!(
        read.is_some_and(
            |it| it["strict"] == true && it["parameters"]["additionalProperties"] == false
        ),
        "{read:?}"
    );
    holds(&input(request), &["Hello", "Injected", "coding assistant"], &[])
}

async fn predecessor(world: &mut World) -> Result<()> {
    for (name, source) in
        [("pi-codex-compact.js", "export default () => {};"), ("renamed.js", BETA_HEADER)]
    {
        let extension = world.write(name, source)?.display().to_string();
        world.script([answer("By Pi itself")]);
        holds(
            &print(world, &["--model", MODEL, "-e", &extension]).await?,
            &["By Pi itself", "Holdfast is off"],
            &[],
        )?;
        ensure!(world.requests(1)?[0].header("originator") == Some("pi"));
    }
    Ok(())
}

async fn proxy(world: &mut World) -> Result<()> {
    let proxy = json!(format!("http://{}", world.other.address()));
    edit(world, "pi/settings.json", |it| {
        (it["httpProxy"], it["transport"]) = (proxy, json!("sse"))
    })?;
    holds(&print(world, &["--model", MODEL]).await?, &["Elsewhere"], &[])?;
    ensure!(world.others_request()?.header("originator") == Some("holdfast"));
    world.requests(0).map(drop)
}

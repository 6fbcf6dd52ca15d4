//! Holds the manual to the product: its links lead somewhere, and its examples run.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use holdfast_replay::{Backend, Refusal, Script, made_up_token};
use xshell::{Shell, cmd};

use crate::tools;

/// What the pages' Rust examples leave to the reader.
const PRELUDE: &str = include_str!("../manual/prelude.rs");

struct Block<'a> {
    page: &'a str,
    language: &'a str,
    text: &'a str,
}

pub(crate) fn run() -> Result<()> {
    let shell = tools::shell()?;
    let names = cmd!(shell, "git ls-files *.md").read()?;
    let pages = names.lines().map(|name| Ok((name, shell.read_file(name)?)));
    let pages = pages.collect::<Result<Vec<_>>>()?;
    let mut blocks = Vec::new();
    for (page, text) in &pages {
        for (position, part) in text.split("```").enumerate() {
            match part.split_once('\n').filter(|_| position % 2 == 1) {
                Some((language, text)) => blocks.push(Block { page, language, text }),
                None => check_links(&shell, page, part)?,
            }
        }
    }
    let holdfast = tools::holdfast("dev")?;
    for block in &blocks {
        match block.language {
            "console" => run_console(&holdfast, block.text),
            "toml" if block.page.ends_with("configuration.md") => {
                load_config(&holdfast, block.text)
            }
            _ => Ok(()),
        }
        .with_context(|| format!("an example in {} is wrong", block.page))?;
    }
    blocks.retain(|block| block.language.starts_with("rust"));
    run_rust(&blocks)?;
    run_programs()
}

/// The example programs that the pages link to, each against a backend of its own.
fn run_programs() -> Result<()> {
    let shell = tools::shell()?;
    cmd!(shell, "cargo build --quiet --locked --workspace --all-features --examples").run()?;
    let says = || Script::new().text("Seven").completed();
    let calls = Script::new().tool_call("count_letters", r#"{"word":"bowline"}"#).completed();
    for (name, answers, expected) in [
        ("stream", vec![says()], "Seven\n[stop]"),
        ("tool_loop", vec![calls, says()], "\nSeven"),
        ("async_openai", vec![Script::new().cut(), says()], "stop: Seven"),
        ("reqwest", vec![Refusal::error(429, "usage_limit_reached", "").into()], "stop until"),
    ] {
        let backend = Backend::start(answers)?;
        let (url, program) = (backend.url(), tools::target().join("debug/examples").join(name));
        let printed = (cmd!(shell, "{program} {url}/codex/responses").env_clear())
            .envs([("HOLDFAST_BASE_URL", &url), ("OPENAI_BASE_URL", &format!("{url}/codex"))])
            .envs(["HOLDFAST_ACCESS_TOKEN", "OPENAI_API_KEY"].map(|name| (name, made_up_token())))
            .read()?;
        ensure!(printed.starts_with(expected), "the example {name} prints:\n{printed}");
    }
    Ok(())
}

fn check_links(shell: &Shell, page: &str, prose: &str) -> Result<()> {
    let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    for target in targets.filter(|target| !target.contains("://")) {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() { page.into() } else { Path::new(page).with_file_name(file) };
        let has_anchor =
            || shell.read_file(&path).is_ok_and(|text| text.lines().any(|it| slug(it) == anchor));
        ensure!(
            shell.path_exists(&path) && (anchor.is_empty() || has_anchor()),
            "{page}: {target} leads nowhere"
        );
    }
    Ok(())
}

/// The anchor that GitHub gives a heading.
fn slug(line: &str) -> String {
    let title = line.strip_prefix('#').unwrap_or_default().trim_start_matches('#').trim();
    let kept = title.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

/// Each `$` line must print what follows it.
fn run_console(holdfast: &Path, session: &str) -> Result<()> {
    let (shell, home) = (tools::shell()?, tempfile::tempdir()?);
    for step in format!("\n{session}").split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let command = command.replace("cargo run -q --", "holdfast");
        let script = format!("holdfast() {{ \"$0\" \"$@\"; }}; {command} 2>&1");
        let run =
            cmd!(shell, "sh -c {script} {holdfast}").env_clear().env("HOLDFAST_HOME", home.path());
        let printed = run.ignore_status().read()?;
        let lines = |text: &str| Vec::from_iter(text.lines().map(|it| it.trim_end().to_owned()));
        ensure!(lines(&printed) == lines(expected), "`{command}` prints:\n{printed}");
    }
    Ok(())
}

fn load_config(holdfast: &Path, config: &str) -> Result<()> {
    let (shell, home) = (tools::shell()?, tempfile::tempdir()?);
    shell.write_file(home.path().join("config.toml"), config)?;
    cmd!(shell, "{holdfast} status --json").env("HOLDFAST_HOME", home.path()).read()?;
    Ok(())
}

/// Makes each example the body of a test, in a scratch project beside a copy of the fixtures.
fn run_rust(examples: &[Block<'_>]) -> Result<()> {
    let (shell, project) = (tools::shell()?, tools::target().join("manual"));
    let mut source = PRELUDE.to_owned();
    for (number, Block { page, language, text }) in examples.iter().enumerate() {
        let name = page.replace(|it: char| !it.is_alphanumeric(), "_");
        // `no_run` marks an example that names the real backend, for which a mock stands in.
        let text = match language.ends_with("no_run") {
            true => format!(
                "let _account = stand_in().await?;\n{}",
                text.replace("Config::default()", "Config { .._account.1.clone() }")
            ),
            false => text.to_string(),
        };
        source += &format!(
            "\n#[tokio::test]\nasync fn {name}_{number}() -> Checked {{\n{text}Ok(())\n}}\n"
        );
    }
    let crates = tools::root().join("crates");
    let manifest =
        include_str!("../manual/manifest.toml").replace("CRATES", &crates.to_string_lossy());
    shell.remove_path(&project)?;
    shell.write_file(project.join("Cargo.toml"), manifest)?;
    shell.write_file(project.join("src/lib.rs"), source)?;
    shell.copy_file("Cargo.lock", &project)?;
    let fixtures = shell.create_dir(project.join("fixtures"))?;
    shell.read_dir("fixtures")?.iter().try_for_each(|file| shell.copy_file(file, &fixtures))?;
    shell.change_dir(project);
    Ok(cmd!(shell, "cargo test --lib")
        .env("HOLDFAST_ACCESS_TOKEN", made_up_token())
        .env("CARGO_TARGET_DIR", tools::target().join("outside"))
        .run()?)
}

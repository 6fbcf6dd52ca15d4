//! The programs that tasks run: our own binary, Node, and pinned packages.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The real Codex CLI.
pub(crate) const CODEX: &str = "@openai/codex@0.177.4";
/// OpenAI's own SDK for Node.
pub(crate) const OPENAI: &str = "openai@7.83.0";
/// Pi itself.
pub(crate) const PI: &str = "@earendil-works/pi-coding-agent@1.11.0";
/// Pi's provider library.
pub(crate) const PI_AI: &str = "@earendil-works/pi-ai@1.11.0";

pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// A shell at the root of the workspace.
pub(crate) fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    Ok(shell)
}

/// Builds the `holdfast` binary in the `dev` or `release` profile.
pub(crate) fn holdfast(profile: &str) -> Result<PathBuf> {
    let shell = shell()?;
    let (folder, what) = match profile {
        // With an example, features resolve as they do for the tests, so nothing is built twice.
        "dev" => ("debug", "--workspace --all-features --bin holdfast --example stream"),
        _ => (profile, "-p holdfast-cli"),
    };
    let what = what.split(' ');
    cmd!(shell, "cargo build --quiet --locked --profile {profile} {what...}").run()?;
    Ok(target().join(folder).join("holdfast").with_extension(env::consts::EXE_EXTENSION))
}

/// A folder of the tool cache, which `install` fills unless it already holds `pins`.
pub(crate) fn cached(
    name: &str,
    pins: &[&str],
    install: impl FnOnce(&Shell, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let cache = env::var_os("HOLDFAST_TOOLS").map_or(target().join("tools"), PathBuf::from);
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    let (folder, stamp) = (cache.join(name), cache.join(format!("{name}.pins")));
    if fs::read_to_string(&stamp).ok() != Some(pins.join("\n")) {
        eprintln!("installing {}", pins.join(" "));
        let shell = shell()?;
        shell.remove_path(&folder)?;
        install(&shell, &folder)?;
        fs::write(stamp, pins.join("\n"))?;
    }
    Ok(folder)
}

/// Installs a package from conda-forge, and gives the folder of its programs.
pub(crate) fn conda(name: &str, pin: &str) -> Result<PathBuf> {
    let prefix = cached(name, &[pin], |shell, folder| {
        (cmd!(shell, "micromamba create -y -q -p {folder} -c conda-forge {pin}").run())
            .with_context(|| format!("put {pin}, or micromamba to install it, on PATH"))
    })?;
    Ok(prefix.join("bin"))
}

/// A `PATH` whose `node` is version 22 or 24, as the hosts need.
pub(crate) fn node_path() -> Result<OsString> {
    let (shell, path) = (shell()?, env::var_os("PATH").unwrap_or_default());
    let version = cmd!(shell, "node --version").read().unwrap_or_default();
    if ["v22.", "v24."].iter().any(|wanted| version.starts_with(wanted)) {
        return Ok(path);
    }
    Ok(env::join_paths([conda("node", "nodejs=24")?].into_iter().chain(env::split_paths(&path)))?)
}

/// Installs pinned npm packages, and gives the folder that holds their `node_modules`.
pub(crate) fn npm_install(name: &str, pins: &[&str]) -> Result<PathBuf> {
    let path = node_path()?;
    cached(name, pins, |shell, folder| {
        shell.write_file(folder.join("package.json"), r#"{"private": true, "type": "module"}"#)?;
        shell.change_dir(folder);
        let install = cmd!(shell, "npm install --no-audit --no-fund --loglevel=error {pins...}");
        Ok(install.env("PATH", path).run()?)
    })
}

/// The Codex CLI's own binary, without the Node program that npm starts it from.
pub(crate) fn codex() -> Result<PathBuf> {
    let (shell, scope) = (shell()?, npm_install("codex", &[CODEX])?.join("node_modules/@openai"));
    let vendors =
        shell.read_dir(scope)?.into_iter().filter_map(|it| shell.read_dir(it.join("vendor")).ok());
    let mut programs = vendors.flatten().map(|platform| platform.join("bin/codex"));
    programs.find(|it| it.exists()).context("npm installed no Codex binary for this platform")
}

/// A real client's command, with a scratch home and nothing else of this environment.
pub(crate) fn sandboxed(program: impl AsRef<OsStr>, home: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", node_path()?).env("HOME", home).current_dir(home);
    Ok(command)
}

pub(crate) fn resident_mib(process: u32) -> Result<u64> {
    let (shell, id) = (shell()?, process.to_string());
    Ok(cmd!(shell, "ps -o rss= -p {id}").read()?.trim().parse::<u64>()? / 1024)
}

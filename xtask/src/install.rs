//! Installs Holdfast as its users would, and runs it outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{tidy, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A shell in a new folder outside the checkout. What it builds is kept for the next run.
fn outside() -> Result<(Shell, tempfile::TempDir)> {
    let (shell, folder) = (Shell::new()?, tempfile::tempdir()?);
    shell.change_dir(folder.path());
    shell.set_var("CARGO_TARGET_DIR", tools::target().join("outside"));
    Ok((shell, folder))
}

/// The binary that was installed under the shell's folder must keep a reply that is cut.
fn run_main_job(shell: &Shell) -> Result<()> {
    shell.copy_file(tools::root().join("fixtures/hello.sse"), "hello.sse")?;
    let holdfast = shell.current_dir().join("bin/holdfast");
    let output =
        cmd!(shell, "{holdfast} replay hello.sse --fault cut:50%").ignore_status().output()?;
    let is_kept = output.status.code() == Some(3) && output.stdout.starts_with(b"A holdfast is");
    ensure!(is_kept, "the installed binary gave {output:?}");
    Ok(())
}

/// It installs the last commit, not the working tree.
pub(crate) fn from_git() -> Result<()> {
    let (shell, _folder) = outside()?;
    let url = format!("file://{}", tools::root().display());
    cmd!(shell, "cargo install --quiet --debug --locked --root . --git {url} holdfast-cli")
        .run()?;
    run_main_job(&shell)
}

/// Unpacks each crate's package, and lets them stand in for the registry's below the shell's folder.
fn unpack(shell: &Shell) -> Result<()> {
    let (workspace, packages) = (tools::shell()?, tools::target().join("package"));
    cmd!(
        workspace,
        "cargo package --quiet --locked --allow-dirty --no-verify --workspace --exclude xtask"
    )
    .run()?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for archive in shell.read_dir(packages)? {
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        if let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) {
            cmd!(shell, "tar -xzf {archive}").quiet().run()?;
            patches += &format!("{name}.path = \"{name}-{VERSION}\"\n");
        }
    }
    Ok(shell.write_file(".cargo/config.toml", patches)?)
}

pub(crate) fn from_packages() -> Result<()> {
    let (shell, _folder) = outside()?;
    unpack(&shell)?;
    cmd!(shell, "cargo install --quiet --debug --root . --path holdfast-cli-{VERSION}").run()?;
    run_main_job(&shell)
}

/// Runs the front page of each small crate in a project that depends on that crate alone.
pub(crate) fn each_crate_alone() -> Result<()> {
    let (shell, _folder) = outside()?;
    unpack(&shell)?;
    for name in tidy::LAYERS[..2].concat() {
        let front_page = front_page(&tools::root().join("crates").join(name))?;
        let runtime = if front_page.contains("tokio::") {
            r#"tokio = { version = "1", features = ["rt"] }"#
        } else {
            ""
        };
        let manifest = format!(
            "[package]\nname = \"alone\"\nedition = \"2024\"\n[dependencies]\nholdfast-{name} = \"{VERSION}\"\n{runtime}"
        );
        let project = PathBuf::from(name);
        shell.write_file(project.join("Cargo.toml"), manifest)?;
        shell.write_file(project.join("src/lib.rs"), front_page)?;
        let _inside = shell.push_dir(project);
        let report = cmd!(shell, "cargo test --quiet --doc").ignore_stderr().read();
        let report = report.with_context(|| format!("holdfast-{name} does not work alone"))?;
        ensure!(!report.contains("ok. 0 passed"), "holdfast-{name} has no example that runs");
        println!("holdfast-{name} alone ... ok");
    }
    Ok(())
}

fn front_page(folder: &Path) -> Result<String> {
    let source = fs::read_to_string(folder.join("src/lib.rs"))?;
    Ok(source.split_inclusive('\n').take_while(|line| line.starts_with("//!")).collect())
}

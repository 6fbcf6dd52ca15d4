//! The release gate: every check, and one table of how they went.

use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::{conformance, replay, tidy, tools};

type Check = (&'static str, fn() -> Result<()>);

/// These need only the Rust toolchain.
const QUICK: &[Check] = &[
    ("format", || cargo("fmt --all --check")),
    ("lint", || cargo("clippy --locked --workspace --all-targets --all-features -- -D warnings")),
    ("tests and snapshots", tests),
    ("doctests", || cargo("test --locked --workspace --all-features --doc")),
    ("replay", || replay::run(&tools::root().join("fixtures"))),
    ("tidy", tidy::run),
];

const FULL: &[Check] = &[("conformance", || conformance::run(&[]))];

pub(crate) fn run(quick: bool) -> Result<()> {
    let (mut rows, mut failed) = (Vec::new(), 0);
    for (position, (name, check)) in QUICK.iter().chain(FULL).enumerate() {
        if quick && position >= QUICK.len() {
            rows.push((name, "skipped: not part of --quick".to_owned()));
            continue;
        }
        let start = Instant::now();
        let result = check();
        failed += usize::from(result.is_err());
        rows.push(match result {
            Ok(()) => (name, format!("passed in {} s", start.elapsed().as_secs())),
            Err(error) => (name, format!("FAILED: {error:#}")),
        });
    }
    println!();
    for (name, outcome) in rows {
        println!("{name:<22}{outcome}");
    }
    ensure!(failed == 0, "{failed} of the checks failed");
    Ok(())
}

fn cargo(arguments: &str) -> Result<()> {
    let (shell, arguments) = (tools::shell()?, arguments.split(' '));
    Ok(cmd!(shell, "cargo {arguments...}").env("INSTA_UPDATE", "no").run()?)
}

fn tests() -> Result<()> {
    let shell = tools::shell()?;
    match cmd!(shell, "cargo nextest --version").ignore_stderr().read() {
        Ok(_) => cargo("nextest run --locked --workspace --all-features --no-fail-fast"),
        Err(_) => cargo("test --locked --workspace --all-features --tests --no-fail-fast"),
    }
}

//! The release gate: every check, and one table of how they went.

use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::suites::{self, Suite as Check};
use crate::{coexistence, conformance, install, manual, replay, scripts, soak, tidy, tools};

/// These need only the Rust toolchain.
const QUICK: &[Check] = &[
    ("format", || cargo("fmt --all --check")),
    ("lint", || cargo("clippy --locked --workspace --all-targets --all-features -- -D warnings")),
    ("tests", tests),
    ("doctests", || cargo("test --locked --workspace --all-features --doc")),
    ("replay", || replay::run(&tools::root().join("fixtures"))),
    ("tidy", tidy::run),
];

const FULL: &[Check] = &[
    ("scripts", scripts::lint),
    ("conformance", || conformance::run(&[])),
    ("coexistence", || coexistence::run(&Default::default())),
    ("soak", soak::short),
    ("dependencies", dependencies),
    ("api-docs", api_docs),
    ("manual", manual::run),
    ("install-git", install::from_git),
    ("install-packages", install::from_packages),
    ("crates-alone", install::each_crate_alone),
];

pub(crate) fn run(quick: bool, chosen: &[String]) -> Result<()> {
    let checks = [QUICK, FULL].concat();
    suites::check_names(&checks, chosen)?;
    let (mut rows, mut failed) = (Vec::new(), 0);
    for (position, (name, check)) in checks.into_iter().enumerate() {
        if quick && position >= QUICK.len() {
            rows.push((name, "skipped: not part of --quick".to_owned()));
            continue;
        }
        if !suites::is_chosen(name, chosen) {
            rows.push((name, "skipped: not asked for".to_owned()));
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

fn dependencies() -> Result<()> {
    let (shell, bin) = (tools::shell()?, tools::conda("cargo-deny", "cargo-deny")?);
    Ok(cmd!(shell, "{bin}/cargo-deny check --hide-inclusion-graph bans licenses sources").run()?)
}

fn api_docs() -> Result<()> {
    let shell = tools::shell()?;
    let doc = cmd!(shell, "cargo doc --locked --workspace --all-features --no-deps");
    Ok(doc.env("RUSTDOCFLAGS", "-D warnings").run()?)
}

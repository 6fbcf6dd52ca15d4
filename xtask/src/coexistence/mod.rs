//! Installs both plugins into their real hosts, as users do, and runs them on loopback.

mod cost;
mod dsh;
mod dsh_checks;
mod pi;
mod pi_checks;
mod pi_options;
mod registry;
mod scenes;
mod world;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::registry::Registry;
use crate::{pack, tools};

#[derive(Default, clap::Args)]
pub(crate) struct Args {
    /// The suites to run, in place of all but `cost`
    #[arg(value_enum)]
    suites: Vec<Suite>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Suite {
    /// DSH 0.1.0-rc.8
    Dsh,
    /// The same with the adapter contract of 0.1.1
    DshNext,
    /// DSH's settings section, in Chromium
    Page,
    /// Pi
    Pi,
    /// A benchmark, to be run alone: CPU time beside pi-ai's own Codex provider
    Cost,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let checks = [Suite::Dsh, Suite::DshNext, Suite::Page, Suite::Pi];
    let suites = if args.suites.is_empty() { &checks[..] } else { &args.suites };
    let is_benchmark = suites.contains(&Suite::Cost);
    ensure!(
        !is_benchmark || suites.len() == 1,
        "run `cost` alone: it needs a release build, and the checks a debug one"
    );
    let packages = pack::build(if is_benchmark { "release" } else { "dev" })?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let registry = Registry::start(&packages.published).await?;
        let [dsh_tarball, pi_tarball] = packages.standalone.map(|it| it.display().to_string());
        for suite in suites {
            println!("coexistence: {suite:?}");
            let outcome = match suite {
                Suite::Dsh => dsh_checks::run(dsh::Lane::Released, "holdfast-dsh", &registry).await,
                Suite::DshNext => dsh_checks::run(dsh::Lane::Next, &dsh_tarball, &registry).await,
                Suite::Page => dsh_checks::page(&registry).await,
                Suite::Pi => pi_checks::run(&pi_tarball, &registry).await,
                Suite::Cost => cost::run(&registry).await,
            };
            outcome.with_context(|| format!("the {suite:?} suite failed"))?;
        }
        Ok(())
    })
}

/// Copies one of this folder's scripts to beside the packages that it imports.
fn script(name: &str) -> Result<PathBuf> {
    let copy = pack::workshop()?.join(name);
    std::fs::copy(tools::root().join("xtask/src/coexistence").join(name), &copy)?;
    Ok(copy)
}

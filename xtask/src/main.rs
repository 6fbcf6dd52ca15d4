//! Holdfast's checks, conformance runs and benchmarks: `cargo xtask --help`.
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "reports are its output")]

mod acceptance;
mod bench;
mod coexistence;
mod conformance;
mod install;
mod live;
mod manual;
mod pack;
mod replay;
mod scripts;
mod soak;
mod suites;
mod tidy;
mod tool_loop;
mod tools;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

/// Holdfast's checks, conformance runs and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the release gate
    Acceptance {
        /// Only the checks that need nothing but the Rust toolchain
        #[arg(long)]
        quick: bool,
        /// Only the checks with these names
        #[arg(conflicts_with = "quick")]
        checks: Vec<String>,
    },
    /// Replay and sweep every recording under a folder, and check them against its expected.json
    Replay {
        /// The folder, in place of fixtures/
        dir: Option<PathBuf>,
    },
    /// Check the crate layers and the repository's rules
    Tidy,
    /// Ask the real backend what no recording can tell. It spends a little quota
    Live(live::Args),
    /// Run many turns with random faults, and check every promise
    Soak(soak::Args),
    /// Time Holdfast beside its peers
    Bench(bench::Args),
    /// Install the plugins into the real DSH and Pi, and run them on loopback
    Coexistence(coexistence::Args),
    /// Build the npm packages of the DSH plugin and the Pi extension, in target/npm
    Pack(pack::Args),
    /// Compare Holdfast with real clients on loopback
    Conformance {
        /// The suites to run, in place of all
        suites: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Acceptance { quick, checks } => acceptance::run(quick, &checks),
        Task::Live(args) => live::run(args),
        Task::Soak(args) => soak::run(args),
        Task::Replay { dir } => replay::run(&dir.unwrap_or(tools::root().join("fixtures"))),
        Task::Coexistence(args) => coexistence::run(&args),
        Task::Pack(args) => pack::run(&args),
        Task::Tidy => tidy::run(),
        Task::Bench(args) => bench::run(args),
        Task::Conformance { suites } => conformance::run(&suites),
    }
}

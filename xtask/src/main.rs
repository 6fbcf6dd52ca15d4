//! Holdfast's checks, conformance runs and benchmarks: `cargo xtask --help`.
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "reports are its output")]

mod acceptance;
mod bench;
mod conformance;
mod replay;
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
    },
    /// Replay and sweep every recording under a folder, and check them against its expected.json
    Replay {
        /// The folder, in place of fixtures/
        dir: Option<PathBuf>,
    },
    /// Check the crate layers and the repository's rules
    Tidy,
    /// Time Holdfast beside its peers
    Bench(bench::Args),
    /// Compare Holdfast with real clients on loopback
    Conformance {
        /// The suites to run, in place of all
        suites: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Acceptance { quick } => acceptance::run(quick),
        Task::Replay { dir } => replay::run(&dir.unwrap_or(tools::root().join("fixtures"))),
        Task::Tidy => tidy::run(),
        Task::Bench(args) => bench::run(args),
        Task::Conformance { suites } => conformance::run(&suites),
    }
}

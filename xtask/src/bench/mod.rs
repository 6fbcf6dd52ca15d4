//! Times Holdfast and its peers side by side, in one run, against loopback backends.

mod clients;
mod floor;
mod footprint;
mod gateway;
mod measure;
mod scaling;

use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use crate::suites::{self, Suite};
use crate::tools;

const SUITES: &[Suite] = &[
    ("clients", clients::streams),
    ("programs", clients::programs),
    ("gateway", gateway::run),
    ("scaling", scaling::run),
    ("footprint", footprint::run),
];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    /// The suites to run, in place of all
    suites: Vec<String>,
    #[command(subcommand)]
    child: Option<Child>,
}

/// What the suites run in a fresh process.
#[derive(clap::Subcommand)]
enum Child {
    #[command(hide = true)]
    Client { job: PathBuf },
    #[command(hide = true)]
    Launch {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    #[command(hide = true)]
    Work {
        name: String,
        tenths: usize,
        #[arg(long)]
        dry: bool,
    },
}

pub(crate) fn run(Args { suites, child }: Args) -> Result<()> {
    match child {
        Some(Child::Client { job }) => clients::do_job(&job),
        Some(Child::Launch { command }) => measure::launch(&command),
        Some(Child::Work { name, tenths, dry }) => scaling::work(&name, tenths, dry),
        None if cfg!(debug_assertions) => {
            let shell = tools::shell()?;
            Ok(cmd!(shell, "cargo run --quiet --release -p xtask -- bench {suites...}").run()?)
        }
        None => suites::run(SUITES, &suites),
    }
}

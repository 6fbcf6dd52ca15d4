//! The `holdfast` command. It translates between a terminal and the facade, and holds no policy.

mod account;
mod clock;
mod commands;
mod error;
mod hints;
mod home;
mod input;
mod printer;
mod progress;
mod recording;
mod settings;
mod stop_signal;
mod terminal;
mod user_command;

use std::process::ExitCode;

use clap::{ArgAction, Parser};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::Command;
use crate::error::{Exit, Result};

/// glibc's allocator would keep the memory of the gateway's busiest moment for good.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Codex client that keeps what arrived, and never sends a request again after output.
#[derive(Parser)]
#[command(name = "holdfast", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log what happens to stderr; twice for more. No token or prompt is logged
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.verbose > 0 {
        start_logging(if cli.verbose == 1 { Level::DEBUG } else { Level::TRACE });
    }
    let exit = run(cli.command).unwrap_or_else(|error| error.report());
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(command.run());
    // A cancelled name lookup or image would otherwise hold the exit up.
    runtime.shutdown_background();
    exit
}

/// Only Holdfast's own events: the HTTP libraries' may quote a header.
fn start_logging(level: Level) {
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let ours = Targets::new().with_target("holdfast", level);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

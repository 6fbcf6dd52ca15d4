//! One file for each command.

mod ask;
mod doctor;
mod explain;
mod login;
mod logout;
mod mock;
mod models;
mod replay;
mod serve;
mod session;
mod status;
mod usage;

use std::io::{self, Write};

use clap::{CommandFactory, Subcommand};

use crate::error::{Exit, Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Ask for one reply, and stream it
    Ask(ask::Args),
    /// List, show, compact or delete stored conversations
    #[command(subcommand)]
    Session(session::Command),
    /// Play recordings through the whole client, with no account
    Replay(replay::Args),
    /// Serve recordings as a backend for any client
    Mock(mock::Args),
    /// Serve an OpenAI-compatible API, for clients in any language
    Serve(serve::Args),
    /// Classify the failure on stdin
    Explain(Format),
    /// Sign in to a ChatGPT subscription
    Login(login::Args),
    /// Sign out, and revoke the grant
    Logout,
    /// Show who is signed in, without touching the network
    Status(Format),
    /// Show how much of each usage limit is spent
    Usage(Format),
    /// List the models on offer
    Models(models::Args),
    /// Check the settings, the sign-in and each transport, without spending quota
    Doctor(Format),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub(crate) async fn run(self) -> Result<Exit> {
        match self {
            Self::Ask(args) => ask::run(args).await,
            Self::Session(command) => session::run(command).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Mock(args) => mock::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Explain(format) => explain::run(format),
            Self::Login(args) => login::run(args).await,
            Self::Logout => logout::run().await,
            Self::Status(format) => status::run(format).await,
            Self::Usage(format) => usage::run(format).await,
            Self::Models(args) => models::run(args).await,
            Self::Doctor(format) => doctor::run(format).await,
            Self::Completions { shell } => {
                // The generator panics if its writer fails.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "holdfast", &mut script);
                io::stdout().write_all(&script)?;
                Ok(Exit::Success)
            }
        }
    }
}

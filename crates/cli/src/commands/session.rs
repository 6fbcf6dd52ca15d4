//! The commands for stored conversations.

mod show;

use futures::StreamExt;
use holdfast::session::{Event, Session, Turn};
use holdfast::session_log::{Log, Store};
use holdfast::{Chunk, Client, FinishReason, Request};
use serde_json::json;

use super::Format;
use crate::account::{Account, unless_cancelled};
use crate::clock;
use crate::error::{Error, Exit, Result};
use crate::home::Home;
use crate::progress::announce;
use crate::terminal::{Label, locale, print, print_json, say};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the sessions, the most recent first
    List(Format),
    /// Show a session's windows and checkpoints, and how full its context is
    Show {
        /// The session
        name: String,
        /// Add the whole conversation
        #[arg(long)]
        messages: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Compact a session now
    Compact {
        /// The session
        name: String,
        /// The model to go on with, in place of the last one
        #[arg(short, long)]
        model: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Delete a session
    Delete {
        /// The session
        name: String,
    },
}

pub(crate) async fn run(command: Command) -> Result<Exit> {
    match command {
        Command::List(format) => list(format)?,
        Command::Show { name, messages, format } => show::run(&log(&name)?, messages, format)?,
        Command::Compact { name, model, format } => compact(log(&name)?, model, format).await?,
        Command::Delete { name } => match log(&name)?.try_lock()? {
            Some(writer) => writer.delete()?,
            None => {
                let busy = locale().pick("A turn of this session is running", "此会话正在进行中");
                let hint = locale().pick("Try again when it ends", "请在它结束后重试");
                return Err(Error::failed(busy).with_hint(hint));
            }
        },
    }
    Ok(Exit::Success)
}

fn store() -> Result<Store> {
    Ok(Store::new(Home::find()?.data.join("sessions")))
}

pub(super) fn log(name: &str) -> Result<Log> {
    Ok(store()?.log(name)?)
}

fn list(format: Format) -> Result<()> {
    let mut rows = Vec::new();
    for listing in store()?.list()? {
        let (bytes, modified) = (listing.bytes, listing.modified);
        match listing.name {
            Err(error) => say(Label::Warning, error),
            Ok(name) if format.json => rows.push(
                json!({"name": name, "bytes": bytes, "modified": clock::unix_seconds(modified)}),
            ),
            Ok(name) => {
                let (time, size) = (clock::local(modified), bytes.div_ceil(1000));
                print(format_args!("{time:>16}  {size:>7} kB  {}", name.replace('\n', "␊")))?;
            }
        }
    }
    if format.json {
        print_json(&rows)?;
    }
    Ok(())
}

async fn compact(log: Log, model: Option<String>, format: Format) -> Result<()> {
    log.read()?;
    let account = Account::open()?;
    let compact = async |client: &Client| {
        let mut session = Session::new(client.clone(), log);
        let turn = session.compact(Request { model, ..Request::default() });
        unless_cancelled(last_checkpoint(turn)).await
    };
    let checkpoint = account.with_client(compact).await?;
    if checkpoint.is_none() {
        say(Label::Note, locale().pick("There is nothing to compact", "没有可压缩的内容"));
    }
    if format.json {
        print_json(&checkpoint)?;
    }
    Ok(())
}

async fn last_checkpoint(mut turn: Turn<'_>) -> Result<Option<show::Opening>> {
    let mut last = None;
    while let Some(event) = turn.next().await {
        announce(&event);
        match event {
            Event::Compacted(checkpoint) => last = Some(show::Opening::of(&checkpoint)),
            Event::Chunk(Chunk::Finish(finish)) => {
                if let FinishReason::Error(failure) = finish.reason {
                    return Err(failure.into());
                }
            }
            _ => {}
        }
    }
    Ok(last)
}

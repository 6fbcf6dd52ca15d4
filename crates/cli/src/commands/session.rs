//! Stored conversations: the `session` commands, and the turn of `ask --session`.

mod show;

use futures::StreamExt;
use holdfast::compaction::Reason;
use holdfast::session::{Driver, Event, Session, Turn};
use holdfast::session_log::{Log, Store};
use holdfast::{Chunk, Client, Failure, FinishReason, ItemKind, Request, Role};
use serde_json::json;

use super::Format;
use crate::account::{Account, unless_cancelled};
use crate::error::{Error, Exit, Result};
use crate::home::Home;
use crate::printer::Printer;
use crate::terminal::{Label, locale, print, print_json, say};
use crate::{clock, hints};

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

/// Whether the session's last message got no reply, so that `ask` needs no prompt.
pub(super) fn awaits_reply(log: &Log) -> Result<bool> {
    let conversation = log.read()?;
    let last = conversation.held().last().or(conversation.history().last());
    Ok(last.is_some_and(|item| item.kind() == ItemKind::Message(Role::User)))
}

pub(super) async fn ask(
    driver: Driver,
    log: Option<Log>,
    request: Request,
    json: bool,
) -> Result<Exit> {
    let printer = Printer::new(json);
    match log {
        Some(log) => printer.show(Session::new(driver, log).turn(request)).await,
        None => printer.show(driver.reply(request)).await,
    }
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
        let mut session = Session::new(Driver::new(client.clone(), &account.config), log);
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

/// Says on stderr what a turn does besides replying.
pub(crate) fn announce(event: &Event) {
    let (label, english, chinese) = match event {
        Event::Waiting => (
            Label::Note,
            "Waiting for another turn of this session to end".to_owned(),
            "正在等待此会话的另一轮对话结束".to_owned(),
        ),
        Event::SetAside(path) => (
            Label::Warning,
            format!("The log's last line was torn, and is now in {}", path.display()),
            format!("日志的最后一行不完整，已移至 {}", path.display()),
        ),
        Event::Compacting { model, reason, number, .. } => {
            let why = explain(*reason);
            let (english, chinese) =
                (format!("Compacting with {model}: {why}"), format!("正在用 {model} 压缩：{why}"));
            let count = if *number > 1 { format!(" ({number})") } else { String::new() };
            (Label::Note, english + &count, chinese + &count)
        }
        Event::Compacted(checkpoint) => {
            let (before, after) = (checkpoint.tokens_before, checkpoint.tokens_after);
            let (mut english, mut chinese) = (
                format!("The context went from {before} to about {after} tokens"),
                format!("上下文已从 {before} 个 token 变为约 {after} 个"),
            );
            if let dropped @ 1.. = checkpoint.dropped_items {
                english += &format!(", without its {dropped} oldest items");
                chinese += &format!("，并略去了最早的 {dropped} 项");
            }
            (Label::Note, english, chinese)
        }
        Event::Continuing(cause) => {
            let cause = hints::describe(cause);
            let english = format!("{cause}. Asking the model to go on; a few words may repeat");
            (Label::Warning, english, format!("{cause}。正在请模型接着写，衔接处可能略有重复"))
        }
        _ => return,
    };
    say(label, locale().pick(english, chinese));
}

#[rustfmt::skip]
fn explain(reason: Reason) -> &'static str {
    let (english, chinese) = match reason {
        Reason::ContextLimit => ("the context reached its limit", "上下文已达上限"),
        Reason::CompHashChanged => ("the new model cannot read this one's reasoning", "新模型无法读取此模型的推理内容"),
        Reason::ModelDownshift => ("the new model has a smaller window", "新模型的上下文窗口更小"),
        Reason::UserRequested => ("you asked for it", "应你的要求"),
        Reason::Overflow => ("the backend found the context too long", "后端认为上下文过长"),
        Reason::BackendChanged => ("the backend or the account changed", "后端或账号已更换"),
        Reason::UnreadableCheckpoint => ("the backend cannot read the checkpoint", "后端无法读取检查点"),
    };
    locale().pick(english, chinese)
}

impl From<holdfast::session_log::Error> for Error {
    fn from(error: holdfast::session_log::Error) -> Self {
        match error {
            holdfast::session_log::Error::Missing(_) => {
                Self::bad_input(error).with_hint(locale().pick(
                    "`holdfast session list` shows the sessions",
                    "`holdfast session list` 可列出所有会话",
                ))
            }
            error => Failure::from(error).into(),
        }
    }
}

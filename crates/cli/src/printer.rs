//! Shows one turn: its text as it comes, or one JSON object at its end.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::pin::pin;

use futures::{FutureExt, StreamExt};
use holdfast::session::{Event, Turn};
use holdfast::{BlockKind, Chunk, FinishReason, Reply};

use crate::error::{Error, Exit, Result};
use crate::terminal::{self, Label, inert, locale, say};
use crate::{hints, progress};

pub(crate) struct Printer {
    json: bool,
    out: BufWriter<Stdout>,
    is_mid_line: bool,
    reply: Reply,
}

impl Printer {
    pub(crate) fn new(json: bool) -> Self {
        Self {
            json,
            out: BufWriter::new(io::stdout()),
            is_mid_line: false,
            reply: Reply::default(),
        }
    }

    /// Runs a turn to its end, or until Ctrl-C.
    pub(crate) async fn show(mut self, turn: impl Into<Turn<'_>>) -> Result<Exit> {
        let mut turn = turn.into();
        let mut interrupt = pin!(tokio::signal::ctrl_c().fuse());
        loop {
            tokio::select! {
                biased;
                Ok(()) = &mut interrupt => turn.abort(),
                chunk = turn.next() => match chunk {
                    Some(chunk) => self.push(chunk)?,
                    None => return self.finish(),
                },
            }
            // One write for all that has already come.
            while let Some(Some(chunk)) = turn.next().now_or_never() {
                self.push(chunk)?;
            }
            self.out.flush()?;
        }
    }

    fn push(&mut self, event: Event) -> io::Result<()> {
        let Event::Chunk(chunk) = event else {
            return self.out.flush().map(|()| progress::announce(&event));
        };
        match &chunk {
            _ if self.json => {}
            Chunk::TextDelta { text, .. } | Chunk::RefusalDelta { text, .. } => {
                self.is_mid_line =
                    text.as_bytes().last().map_or(self.is_mid_line, |it| *it != b'\n');
                return self.out.write_all(inert(text).as_bytes());
            }
            Chunk::BlockStart { kind: BlockKind::Text, .. } if io::stdout().is_terminal() => {
                self.end_line()?;
            }
            _ => {}
        }
        self.reply.push(chunk);
        Ok(())
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) { self.out.write_all(b"\n") } else { Ok(()) }
    }

    fn finish(mut self) -> Result<Exit> {
        self.end_line()?;
        self.out.flush()?;
        let finish = &self.reply.finish;
        if self.json {
            terminal::print_json(&self.reply.to_json(locale()))?;
        } else {
            finish.tool_calls().try_for_each(|call| terminal::print_json(&call))?;
        }
        let mut setbacks = Vec::from_iter(finish.overcome.iter().map(|it| it.message(locale())));
        setbacks.dedup();
        for setback in setbacks {
            say(
                Label::Note,
                locale().pick("Tried again after: ", "已重试，原因：").to_owned() + &setback,
            );
        }
        Ok(report(&finish.reason))
    }
}

fn report(reason: &FinishReason) -> Exit {
    let partial = |why: &str| {
        say(Label::Warning, why);
        let kept = locale().pick(
            "The reply is partial. What arrived was kept, and the request was not sent again",
            "回复不完整。已收到的内容均已保留，请求没有重发",
        );
        say(Label::Note, kept);
        Exit::Partial
    };
    match reason {
        FinishReason::Stop | FinishReason::ToolCalls => Exit::Success,
        FinishReason::MaxTokens => {
            partial(locale().pick("The reply reached the output limit", "回复达到了输出上限"))
        }
        FinishReason::Interrupted(failure) => partial(&hints::describe(failure)),
        FinishReason::Error(failure) => Error::from(failure.clone()).report(),
        FinishReason::Aborted => Error::cancelled().report(),
    }
}

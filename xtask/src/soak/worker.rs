//! One conversation of the soak, and the verdict on each of its turns.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt};
use holdfast::session::{Event, Session};
use holdfast::session_log::Store;
use holdfast::{Chunk, Client, FinishReason, Item, Reply, Request, Transport};

use super::backend::{Fate, Ledger, text_of};

pub(super) const TURNS_IN_A_CONVERSATION: usize = 10;
/// How every access token of the loopback issuer starts.
const TOKEN_MARK: &str = "eyJ";

pub(super) struct Worker<'a> {
    pub(super) client: &'a Client,
    pub(super) ledger: &'a Ledger,
    pub(super) folder: &'a Path,
}

impl Worker<'_> {
    /// One conversation in five is a stored session, which compacts.
    pub(super) async fn converse(&self, ids: &[u64]) -> Result<()> {
        let number = ids[0] as usize / TURNS_IN_A_CONVERSATION;
        let (name, transport) = (number.to_string(), Transport::ALL[number % Transport::ALL.len()]);
        let request = Request { transport: Some(transport), ..Request::default() };
        if number.is_multiple_of(5) {
            return self.in_a_session(&name, ids, request).await;
        }
        let mut request = Request { session: Some(name.clone()), ..request };
        let mut sent_before = Vec::new();
        for &id in ids {
            request.input.push(Item::user(format!("turn {id}")));
            let Some(reply) = read(id, self.client.turn(request.clone())).await? else {
                self.note_cancel(id);
                continue;
            };
            let sent = self.judge(id, transport, &reply)?;
            ensure!(
                sent.starts_with(&sent_before),
                "promise 5: turn {id} does not extend the last"
            );
            sent_before = sent;
            request.input.extend(reply.finish.items.iter().cloned());
            request.input.extend(reply.finish.tool_calls().map(|call| call.output("done")));
        }
        self.client.close_session(&name);
        Ok(())
    }

    async fn in_a_session(&self, name: &str, ids: &[u64], request: Request) -> Result<()> {
        let log = Store::new(self.folder).log(name)?;
        let path = log.path().to_owned();
        let mut session = Session::new(self.client.clone(), log);
        for &id in ids {
            let input = vec![Item::user(format!("turn {id}"))];
            let chunks =
                session.turn(Request { input, ..request.clone() }).filter_map(async |event| {
                    match event {
                        Event::Chunk(chunk) => Some(chunk),
                        _ => None,
                    }
                });
            match read(id, Box::pin(chunks)).await? {
                Some(reply) => {
                    drop(self.judge(id, request.transport.context("no transport")?, &reply)?)
                }
                None => self.note_cancel(id),
            }
        }
        drop(session);
        ensure!(!fs::read_to_string(&path)?.contains(TOKEN_MARK), "promise 7: a token is in a log");
        let raw = Store::new(self.folder).log(name)?.raw()?;
        let stored =
            raw.iter().filter_map(|item| item.text().strip_prefix("turn ")?.parse::<u64>().ok());
        ensure!(
            stored.eq(ids.iter().copied()),
            "promise 6: session {name} lost or repeated a message"
        );
        Ok(fs::remove_file(path)?)
    }

    fn note_cancel(&self, id: u64) {
        self.ledger.take(id);
        *self.ledger.entries().tally.entry("cancelled".into()).or_default() += 1;
    }

    /// Gives the input that the turn's last attempt carried.
    fn judge(&self, id: u64, transport: Transport, reply: &Reply) -> Result<Vec<String>> {
        let ((fates, sent), reason) = (self.ledger.take(id), &reply.finish.reason);
        *self.ledger.entries().tally.entry(reason.as_str().into()).or_default() += 1;
        let check = |holds: bool, what: &str| {
            ensure!(holds, "{what}: turn {id} over {transport} met {fates:?} and gave {reply:?}");
            Ok(())
        };
        check(!format!("{reason:?}").contains(TOKEN_MARK), "promise 7")?;
        let Some((last, earlier)) = fates.split_last() else {
            // Its compaction failed, so it was never sent.
            return check(matches!(reason, FinishReason::Error(_)), "promise 6").map(|()| sent);
        };
        check(earlier.iter().all(|fate| !fate.has_text()), "promise 1")?;
        check(
            reply.text == if last.has_text() { text_of(id) } else { String::new() },
            "promise 2",
        )?;
        check(reason.is_success() == matches!(last, Fate::Whole | Fate::WholeCall), "promise 2")?;
        check(
            reply.finish.tool_calls().count() == usize::from(*last == Fate::WholeCall),
            "promise 2",
        )?;
        let refreshes = earlier.iter().filter(|fate| **fate == Fate::TokenRefused).count();
        let retries = 2 + usize::from(transport == Transport::Auto);
        check(
            !earlier.contains(&Fate::Quota)
                && refreshes <= 1
                && earlier.len() - refreshes <= retries,
            "promise 3",
        )?;
        Ok(sent)
    }
}

/// Reads a turn, slowly for one in twenty. One in fifty is dropped at its first text.
async fn read(id: u64, mut chunks: impl Stream<Item = Chunk> + Unpin) -> Result<Option<Reply>> {
    let (mut reply, mut has_finished) = (Reply::default(), false);
    while let Some(chunk) = chunks.next().await {
        ensure!(!has_finished, "promise 2: turn {id} went on after its finish");
        has_finished = matches!(chunk, Chunk::Finish(_));
        reply.push(chunk);
        if id % 50 == 7 && !reply.text.is_empty() {
            return Ok(None);
        }
        if id % 20 == 3 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
    ensure!(has_finished, "promise 2: turn {id} had no finish");
    Ok(Some(reply))
}

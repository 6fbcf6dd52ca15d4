//! Relays the backend's events, holding back those that would mislead a client if the turn broke.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::ops::ControlFlow;
use std::time::SystemTime;

use bytes::Bytes;
use holdfast::protocol::{EventRole, Frame};
use holdfast::{BlockKind, Chunk, Finish, Item, RawObject, Reply};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::events::{self, holding, open};
use crate::body::{Response, json_response};
use crate::error::ApiError;
use crate::relay::Dialect;

const ITEM_ADDED: &str = "response.output_item.added";
const ITEM_DONE: &str = "response.output_item.done";
/// Far more events than come before the first content of any reply.
const MAX_HELD: usize = 4096;

#[derive(Default)]
pub(crate) struct Responses {
    previous_response_id: Option<String>,
    /// The response as the client first saw it. Later attempts go on under its id.
    announced: Option<Box<RawValue>>,
    /// How many items the client saw of attempts that were given up.
    shift: usize,
    /// The last event that the client got, for its sequence number.
    last_sent: Bytes,
    /// The next sequence number, once the backend's no longer follow on from the client's.
    sequence: Option<u64>,
    attempt: Attempt,
}

#[derive(Default)]
struct Attempt {
    /// Whether it has had content. Until then its events wait in `held`.
    is_flowing: bool,
    held: Vec<Frame>,
    call_endings: Vec<Frame>,
    /// The event that the next block starts from.
    latest: Option<Frame>,
    blocks: BTreeMap<usize, Block>,
    terminal: Option<Frame>,
}

struct Block {
    output_index: usize,
    opened: Option<Box<RawValue>>,
    is_call: bool,
    has_text: bool,
    item: Option<Item>,
}

impl Responses {
    pub(super) fn new(previous_response_id: Option<String>) -> Self {
        Self { previous_response_id, ..Self::default() }
    }

    fn flow(&mut self, out: &mut Vec<u8>) {
        if !mem::replace(&mut self.attempt.is_flowing, true) {
            mem::take(&mut self.attempt.held).into_iter().for_each(|frame| self.send(frame, out));
        }
    }

    fn send(&mut self, frame: Frame, out: &mut Vec<u8>) {
        match (frame.role, self.sequence) {
            (EventRole::Opening, None) => self.announce(&frame.event_type, &frame.data, out),
            (EventRole::Opening, Some(_)) => return,
            (_, None) => events::relay(&frame.event_type, &frame.data, out),
            (_, Some(_)) => {
                let mut event = open(&frame.data);
                if let Some(index) = frame.output_index {
                    event.set("output_index", &index.saturating_add(self.shift));
                }
                self.write(&frame.event_type, event, out);
            }
        }
        self.last_sent = frame.data;
    }

    fn announce(&mut self, event_type: &str, data: &[u8], out: &mut Vec<u8>) {
        let event = open(data);
        let mut response: RawObject<'_> = event.get("response").unwrap_or_default();
        // SDKs append to `output`, and the id that a socket continued means nothing to the client.
        let is_fit = response.raw("output").is_some_and(|it| it.get() != "null")
            && response.get("previous_response_id") == self.previous_response_id;
        if is_fit {
            events::relay(event_type, data, out);
        } else {
            response.set("output", &[(); 0]);
            response.set("previous_response_id", &self.previous_response_id);
            let mut mended = event.clone();
            mended.set("response", &response);
            events::write(event_type, mended, out);
        }
        if self.announced.is_none() {
            self.announced = to_raw_value(&response).ok();
        }
    }

    /// Writes an event that is ours, or that follows one of ours.
    fn write(&mut self, event_type: &str, mut event: RawObject<'_>, out: &mut Vec<u8>) {
        let next = self.take_over_numbering();
        event.set("sequence_number", next);
        *next += 1;
        events::write(event_type, event, out);
    }

    fn take_over_numbering(&mut self) -> &mut u64 {
        let last = || open(&self.last_sent).get::<u64>("sequence_number");
        self.sequence.get_or_insert_with(|| last().map_or(0, |it| it.saturating_add(1)))
    }

    /// Closes the items that were cut off, and lists all but the calls. `texts` has a message for
    /// each block with text, in order.
    fn close_blocks(&mut self, texts: &[Item], out: &mut Vec<u8>) -> Vec<Box<RawValue>> {
        let (mut output, mut texts) = (Vec::new(), texts.iter());
        for block in mem::take(&mut self.attempt.blocks).into_values() {
            let text = if block.has_text { texts.next() } else { None };
            if block.is_call {
                continue;
            }
            if let Some(item) = &block.item {
                output.extend(to_raw_value(item));
            } else if let Some(item) = events::cut_off(block.opened.as_deref(), text) {
                let mut event = holding("output_index", &(block.output_index + self.shift));
                event.set("item", &item);
                self.write(ITEM_DONE, event, out);
                output.push(item);
            }
        }
        output
    }

    /// Lets the client have the calls that are safe to run.
    fn release_calls(&mut self, out: &mut Vec<u8>) {
        let whole = self.attempt.blocks.values().filter(|block| block.item.is_some());
        let whole: HashSet<_> = whole.map(|block| block.output_index).collect();
        let all_are_whole = whole.len() == self.attempt.blocks.len();
        let endings = mem::take(&mut self.attempt.call_endings);
        let first = endings.first().map(|frame| &frame.data[..]);
        let number = |data| open(data).get::<u64>("sequence_number");
        if first.is_some_and(|first| number(first) < number(&self.last_sent)) {
            self.take_over_numbering();
        }
        for frame in endings {
            if frame.output_index.map_or(all_are_whole, |index| whole.contains(&index)) {
                self.send(frame, out);
            }
        }
    }

    fn end_whole(&mut self, terminal: &[u8], finish: &Finish, out: &mut Vec<u8>) {
        self.release_calls(out);
        let event = open(terminal);
        let mut response = self.filled(&event, finish);
        let event_type = events::conclude(&mut response, finish, None);
        let mut event = event.clone();
        event.set("response", &response);
        match self.sequence {
            None => events::write(event_type, event, out),
            Some(_) => self.write(event_type, event, out),
        }
    }

    /// The terminal event's response, with the items that the backend leaves out of it.
    fn filled<'a>(&self, terminal: &'a RawObject<'_>, finish: &Finish) -> RawObject<'a> {
        let mut response: RawObject<'_> = terminal.get("response").unwrap_or_default();
        response.set("output", &finish.items);
        response.set("previous_response_id", &self.previous_response_id);
        if let Some(id) = self.response_id() {
            response.set("id", &id);
        }
        response
    }
}

impl Dialect for Responses {
    fn handle_frame(&mut self, frame: Frame, out: &mut Vec<u8>) {
        let event_type = &*frame.event_type;
        if matches!(event_type, ITEM_ADDED | ITEM_DONE) || self.attempt.blocks.is_empty() {
            self.attempt.latest = Some(frame.clone());
        }
        match frame.role {
            EventRole::Private | EventRole::Error => {}
            EventRole::Terminal => self.attempt.terminal = Some(frame),
            EventRole::CallDone => self.attempt.call_endings.push(frame),
            _ if self.attempt.is_flowing => self.send(frame, out),
            role => {
                let is_content_free = role == EventRole::Opening
                    || event_type.ends_with(".added")
                    || event_type == ITEM_DONE
                    || event_type.starts_with("response.compaction.");
                self.attempt.held.push(frame);
                if !is_content_free || self.attempt.held.len() > MAX_HELD {
                    self.flow(out);
                }
            }
        }
    }

    fn handle_chunk(&mut self, chunk: Chunk, out: &mut Vec<u8>) -> ControlFlow<()> {
        let Attempt { blocks, latest, .. } = &mut self.attempt;
        match chunk {
            Chunk::BlockStart { index, kind } => {
                let event = latest.take();
                let block = Block {
                    output_index: event
                        .as_ref()
                        .and_then(|it| it.output_index)
                        .unwrap_or(blocks.len()),
                    opened: event
                        .filter(|it| it.event_type == ITEM_ADDED)
                        .and_then(|it| open(&it.data).get("item")),
                    is_call: matches!(kind, BlockKind::ToolCall { .. }),
                    has_text: false,
                    item: None,
                };
                blocks.insert(index, block);
            }
            Chunk::TextDelta { index, text } | Chunk::RefusalDelta { index, text } => {
                blocks.entry(index).and_modify(|block| block.has_text |= !text.is_empty());
                self.flow(out);
            }
            Chunk::BlockEnd { index, item } => {
                blocks.entry(index).and_modify(|block| block.item = item);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn handle_resend(&mut self, out: &mut Vec<u8>) {
        if self.attempt.is_flowing {
            let seen = self.attempt.blocks.len();
            self.close_blocks(&[], out);
            self.take_over_numbering();
            self.shift += seen;
        }
        self.attempt = Attempt::default();
    }

    fn end(&mut self, finish: &Finish, error: Option<ApiError>, out: &mut Vec<u8>) {
        self.flow(out);
        if let Some(terminal) = self.attempt.terminal.take() {
            return self.end_whole(&terminal.data, finish, out);
        }
        if self.announced.is_none() {
            let response = json!({
                "id": crate::new_id("resp_"), "object": "response", "status": "in_progress",
                "created_at": crate::unix_seconds(SystemTime::now()), "output": [],
            });
            self.announced = to_raw_value(&response).ok();
            self.write("response.created", holding("response", &response), out);
        }
        let output = self.close_blocks(&finish.items, out);
        let announced = self.announced.clone().unwrap_or_default();
        let mut response = open(announced.get().as_bytes());
        response.set("output", &output);
        let event_type = events::conclude(&mut response, finish, error.as_ref());
        self.write(event_type, holding("response", &response), out);
    }

    fn response_id(&self) -> Option<String> {
        let announced = self.announced.as_ref()?;
        open(announced.get().as_bytes()).get("id")
    }

    fn whole(self, reply: Reply, terminal: &[u8]) -> Response {
        let terminal = open(terminal);
        let mut response = self.filled(&terminal, &reply.finish);
        events::conclude(&mut response, &reply.finish, None);
        json_response(&response)
    }
}

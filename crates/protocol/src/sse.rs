use std::mem;

use bytes::{Buf, Bytes, BytesMut};
use holdfast_types::{Cause, Failure};
use serde::de::IgnoredAny;

use crate::{Event, MAX_EVENT_BYTES};

/// Splits a `text/event-stream` body into events, however it is chunked.
///
/// An event that lies within one chunk is not copied, and no byte is altered: bad UTF-8 is for
/// the decoder to refuse.
#[derive(Debug, Default)]
pub struct SseFramer {
    input: Bytes,
    /// The start of a line whose end has not come yet.
    partial_line: BytesMut,
    /// Whether the last line ended in CR, so that an LF next belongs to it.
    after_cr: bool,
    has_read_a_line: bool,
    name: Bytes,
    first_data: Option<Bytes>,
    /// Any further data lines, each after an LF.
    more_data: Vec<u8>,
}

impl SseFramer {
    /// Takes the next bytes of the body.
    pub fn handle_bytes(&mut self, bytes: Bytes) {
        self.input =
            if self.input.is_empty() { bytes } else { [&self.input[..], &bytes].concat().into() };
    }

    /// The next whole event, or `None` until more bytes come.
    ///
    /// # Errors
    /// If an event passes [`MAX_EVENT_BYTES`].
    pub fn poll_event(&mut self) -> Result<Option<Event>, Failure> {
        while !self.input.is_empty() {
            if mem::take(&mut self.after_cr) && self.input[0] == b'\n' {
                self.input.advance(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', &self.input);
            let held = self.first_data.as_ref().map_or(0, Bytes::len) + self.more_data.len();
            if held + self.partial_line.len() + end.unwrap_or(self.input.len()) > MAX_EVENT_BYTES {
                return Err(Cause::ReplyTooLarge.into());
            }
            let Some(end) = end else {
                self.partial_line.extend_from_slice(&mem::take(&mut self.input));
                break;
            };
            self.after_cr = self.input[end] == b'\r';
            let mut line = self.input.split_to(end);
            self.input.advance(1);
            if !self.partial_line.is_empty() {
                self.partial_line.extend_from_slice(&line);
                line = mem::take(&mut self.partial_line).freeze();
            }
            if let Some(event) = self.handle_line(line) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Ends the body. The backend may leave off the last blank line, so what remains is an
    /// event if its JSON is whole.
    pub fn finish(&mut self) -> Option<Event> {
        let line = mem::take(&mut self.partial_line).freeze();
        let event = self.handle_line(line).or_else(|| self.dispatch())?;
        serde_json::from_slice::<IgnoredAny>(&event.data).is_ok().then_some(event)
    }

    fn handle_line(&mut self, mut line: Bytes) -> Option<Event> {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        if !mem::replace(&mut self.has_read_a_line, true) && line.starts_with(BOM) {
            line.advance(BOM.len());
        }
        if line.is_empty() {
            return self.dispatch();
        }
        if strip_field(&mut line, b"data") {
            match self.first_data {
                None => self.first_data = Some(line),
                Some(_) => self.more_data.extend(b"\n".iter().chain(&line[..])),
            }
        } else if strip_field(&mut line, b"event") {
            self.name = line;
        }
        None
    }

    fn dispatch(&mut self) -> Option<Event> {
        let name = mem::take(&mut self.name);
        let mut data = self.first_data.take()?;
        if !self.more_data.is_empty() {
            data = [&data[..], &mem::take(&mut self.more_data)].concat().into();
        }
        Some(Event { name, data })
    }
}

/// If `line` sets `field`, leaves only its value.
fn strip_field(line: &mut Bytes, field: &[u8]) -> bool {
    let separator = match line.strip_prefix(field) {
        Some([b':', b' ', ..]) => 2,
        Some([b':', ..]) => 1,
        Some([]) => 0,
        _ => return false,
    };
    line.advance(field.len() + separator);
    true
}

//! A turn and its faults, worked out into what to send and how to end.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::fault::error_object;
use crate::turn::Event;
use crate::{Fault, Position, Refusal, Stage, Turn};

pub(super) enum Play {
    /// Not even headers.
    Silence,
    Refuse(Refusal),
    Stream(Stream),
}

pub(super) struct Stream {
    pub(super) headers: Vec<(String, String)>,
    pub(super) chunking: Option<Fault>,
    pub(super) ending: Ending,
    events: Arc<[Event]>,
    /// How many of the events are sent whole.
    whole: usize,
    /// The start of the next one, or an error in its place.
    last: Option<Event>,
    timing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// The turn ran out of events.
    Natural,
    Close(u16),
    Drop,
    Stall,
}

pub(super) const NORMAL_CLOSE: u16 = 1000;

impl Play {
    pub(super) fn new(turn: Turn, timing: bool) -> Self {
        let Turn { mut headers, events, faults, .. } = turn;
        let everything = Position::Percent(100);
        let (at, ending, error) = match faults.iter().find(|fault| fault.breaks()).cloned() {
            Some(Fault::Stall(Stage::Headers)) => return Self::Silence,
            Some(Fault::Status(mut refusal)) => {
                headers.append(&mut refusal.headers);
                return Self::Refuse(Refusal { headers, ..refusal });
            }
            Some(Fault::Cut(at)) => (at, Ending::Drop, None),
            Some(Fault::End(at)) => (at, Ending::Close(NORMAL_CLOSE), None),
            Some(Fault::Close { code, after }) => (after, Ending::Close(code), None),
            Some(Fault::Stall(Stage::After(at))) => (at, Ending::Stall, None),
            Some(Fault::Error { after, error }) => {
                (after, Ending::Natural, Some(error_event(&error)))
            }
            _ => (everything, Ending::Natural, None),
        };
        let (whole, fragment) = locate(&events, at);
        let chunking = faults
            .into_iter()
            .find(|fault| matches!(fault, Fault::Chunk(_) | Fault::RandomChunks(_)));
        Self::Stream(Stream {
            headers,
            chunking,
            ending,
            events,
            whole,
            last: error.or(fragment),
            timing,
        })
    }
}

impl Stream {
    pub(super) fn event(&self, index: usize) -> Option<&Event> {
        self.events[..self.whole].get(index).or(self.last.as_ref().filter(|_| index == self.whole))
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &Event> {
        (0..).map_while(|index| self.event(index))
    }

    pub(super) fn pause_before(&self, event: &Event) -> Option<Duration> {
        (self.timing && !event.delay.is_zero()).then_some(event.delay)
    }
}

fn error_event(error: &str) -> Event {
    if error.starts_with('{') {
        return Event::from_json(error);
    }
    let event = json!({"type": "error", "error": error_object(error, "An injected error.")});
    Event::from_json(&event.to_string())
}

/// How many events lie wholly before `at`, and the part of the next that does.
fn locate(events: &[Event], at: Position) -> (usize, Option<Event>) {
    let mut left = match at {
        Position::Event(count) => return (count.min(events.len()), None),
        Position::Percent(share) => {
            return (events.len() * usize::from(share.min(100)) / 100, None);
        }
        Position::Byte(count) => count,
    };
    for (index, event) in events.iter().enumerate() {
        if left < event.sse.len() {
            return (index, (left > 0).then(|| event.first_bytes(left)));
        }
        left -= event.sse.len();
    }
    (events.len(), None)
}

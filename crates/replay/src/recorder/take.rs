use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::HeaderMap;
use serde_json::Value;

use super::tape::Tape;
use crate::backend::UNSTABLE_FIELDS;
use crate::scrub::Scrubber;
use crate::turn::{Event, Kind, type_of};
use crate::{Fault, Position, Received, Refusal, Turn, lock};

/// Pauses are kept to this step, so that jitter changes few lines of a diff.
const PAUSE_STEP_MS: u64 = 50;

/// One turn as it passes. It goes on the tape at its terminal event, or as it is when dropped.
pub(super) struct Take {
    tape: Option<Arc<Mutex<Tape>>>,
    scrubber: Scrubber,
    request: Value,
    headers: Vec<(String, String)>,
    events: Vec<Event>,
    latest: Instant,
}

impl Take {
    pub(super) fn new(tape: &Arc<Mutex<Tape>>, request: &Received) -> Self {
        Self {
            tape: (!request.is_warm_up()).then(|| Arc::clone(tape)),
            scrubber: Scrubber::for_request(request),
            request: request.whole_json(),
            headers: Vec::new(),
            events: Vec::new(),
            latest: Instant::now(),
        }
    }

    /// Keeps only the headers that a client acts on.
    pub(super) fn handle_headers(&mut self, headers: &HeaderMap) {
        for (name, value) in headers {
            let (name, value) = (name.as_str(), value.to_str().unwrap_or_default());
            let is_a_limit = ["-used-percent", "-window-minutes", "-reset-at", "-plan-type"]
                .iter()
                .any(|end| name.starts_with("x-codex-") && name.ends_with(end));
            let value = match name {
                "x-codex-turn-state" => "redacted",
                "retry-after" | "openai-model" | "x-reasoning-included" | "cf-mitigated" => value,
                _ if is_a_limit => value,
                _ => continue,
            };
            self.headers.push((name.to_owned(), self.scrubber.clean(value)));
        }
    }

    /// Takes an event, and says whether the turn ends with it.
    pub(super) fn handle_event(&mut self, data: &Bytes) -> bool {
        let json = String::from_utf8_lossy(data);
        let Ok(event_type) = type_of(&json) else { return false };
        let pause =
            std::mem::replace(&mut self.latest, Instant::now()).elapsed().as_millis() as u64;
        let delay =
            Duration::from_millis((pause + PAUSE_STEP_MS / 2) / PAUSE_STEP_MS * PAUSE_STEP_MS);
        self.events.push(Event { delay, ..Event::new(&event_type, &json) });
        let is_last = Kind::of(&event_type) == Kind::Terminal || event_type == "error";
        if is_last {
            self.end(None);
        }
        is_last
    }

    pub(super) fn refuse(mut self, status: u16, body: &[u8]) {
        let body = self.scrubber.clean(&String::from_utf8_lossy(body));
        self.end(Some(Fault::Status(Refusal::new(status, body))));
    }

    /// Leaves the turn off the tape.
    pub(super) fn discard(&mut self) {
        self.tape = None;
    }

    pub(super) fn events(&self) -> &[Event] {
        &self.events
    }

    pub(super) fn end(&mut self, ending: Option<Fault>) {
        let Some(tape) = self.tape.take() else { return };
        let texts: Vec<_> =
            self.events.iter().filter_map(|it| str::from_utf8(&it.data).ok()).collect();
        let events = (self.scrubber.clean_events(&texts).into_iter().zip(&self.events))
            .map(|(json, event)| Event { delay: event.delay, ..Event::from_json(&json) });
        if let Some(fields) = self.request.as_object_mut() {
            fields.retain(|name, _| !UNSTABLE_FIELDS.contains(&name.as_str()));
        }
        let turn = Turn {
            request: self
                .request
                .is_object()
                .then(|| self.scrubber.clean_value(&self.request).into()),
            headers: std::mem::take(&mut self.headers),
            events: events.collect(),
            faults: ending.into_iter().collect(),
        };
        lock(&tape).add(turn);
    }
}

impl Drop for Take {
    fn drop(&mut self) {
        self.end(Some(Fault::Cut(Position::Percent(100))));
    }
}

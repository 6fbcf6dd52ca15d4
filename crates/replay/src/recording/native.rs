//! Holdfast's own format: JSON Lines, one fact to a line. `docs/replay.md` specifies it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Damage, Line};
use crate::turn::{Event, type_of};
use crate::{Fault, Refusal, Turn, fault};

const MARK: &str = "holdfast_recording";
const VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `turn`, `request` or `event`")]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<Head>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Arc<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_ms: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "an object")]
struct Head {
    status: u16,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
}

impl Default for Head {
    fn default() -> Self {
        Self { status: 200, headers: BTreeMap::new(), body: None, faults: Vec::new() }
    }
}

pub(super) fn is_header(line: &str) -> bool {
    line.trim_start_matches(['{', ' ', '"']).starts_with(MARK)
}

pub(super) fn read(lines: &[Line<'_>]) -> Result<Vec<Turn>, Damage> {
    let mut lines = lines.iter().filter(|line| !line.text.is_empty());
    lines.next().map_or(Ok(()), check_version)?;
    let mut turns: Vec<(Turn, Vec<Event>)> = Vec::new();
    for line in lines {
        let damaged = |error| Damage::json(line.number, &error);
        let entry: Entry = serde_json::from_str(line.text).map_err(damaged)?;
        match (entry, turns.last_mut()) {
            (Entry { turn: Some(head), request: None, event: None, after_ms: None }, _) => {
                let turn = head.into_turn().map_err(|problem| Damage::at(line.number, problem))?;
                turns.push((turn, Vec::new()));
            }
            (Entry { turn: None, request, event: None, after_ms: None }, Some((turn, _)))
                if request.is_some() && turn.request.is_none() =>
            {
                turn.request = request;
            }
            (
                Entry { turn: None, request: None, event: Some(json), after_ms },
                Some((_, events)),
            ) => {
                let event = Event::new(&type_of(json.get()).map_err(damaged)?, json.get());
                let delay = Duration::from_millis(after_ms.unwrap_or(0).into());
                events.push(Event { delay, ..event });
            }
            _ => {
                let order =
                    "expected a `turn` line, then at most one `request` line, then `event` lines";
                return Err(Damage::at(line.number, order));
            }
        }
    }
    if turns.is_empty() {
        return Err(Damage::whole("holds no turn"));
    }
    Ok(turns.into_iter().map(|(turn, events)| Turn { events: events.into(), ..turn }).collect())
}

fn check_version(line: &Line<'_>) -> Result<(), Damage> {
    let header: Value =
        serde_json::from_str(line.text).map_err(|error| Damage::json(line.number, &error))?;
    if header[MARK] == VERSION {
        return Ok(());
    }
    let problem =
        format!("this is format {}, and only {VERSION} is known; update Holdfast", header[MARK]);
    Err(Damage::at(line.number, problem))
}

impl Head {
    fn into_turn(self) -> Result<Turn, String> {
        if !(200..600).contains(&self.status) {
            return Err(format!("{} is not a final HTTP status", self.status));
        }
        if let Some((name, _)) =
            self.headers.iter().find(|(name, value)| !fault::is_header(name, value))
        {
            return Err(format!("the header {name:?} cannot be sent over HTTP"));
        }
        let mut turn = match (self.status, self.body) {
            (200, None) => Turn::default(),
            (status, body) => Turn::failure(status, body.unwrap_or_default()),
        };
        turn.headers.extend(self.headers);
        for fault in self.faults {
            turn.faults.push(fault.parse::<Fault>().map_err(|error| error.to_string())?);
        }
        Ok(turn)
    }

    fn of(turn: &Turn) -> Self {
        let mut head = Self { headers: turn.headers.iter().cloned().collect(), ..Self::default() };
        for fault in &turn.faults {
            match fault {
                Fault::Status(Refusal { status, headers, body }) => {
                    (head.status, head.body) = (*status, Some(body.clone()));
                    head.headers.extend(headers.iter().cloned());
                }
                _ => head.faults.push(fault.to_string()),
            }
        }
        head
    }
}

pub(super) fn write(turns: &[Turn]) -> String {
    let mut out = format!("{{\"{MARK}\":{VERSION}}}\n");
    for turn in turns {
        let head = Entry { turn: Some(Head::of(turn)), ..Entry::default() };
        let request = turn
            .request
            .clone()
            .map(|request| Entry { request: Some(request), ..Entry::default() });
        let events = turn.events.iter().filter_map(|event| {
            let json = String::from_utf8_lossy(&event.data).replace('\n', " ");
            let after_ms = u32::try_from(event.delay.as_millis()).unwrap_or(u32::MAX);
            Some(Entry {
                event: Some(RawValue::from_string(json).ok()?),
                after_ms: (after_ms > 0).then_some(after_ms),
                ..Entry::default()
            })
        });
        out.push('\n');
        for entry in [head].into_iter().chain(request).chain(events) {
            out.extend(serde_json::to_string(&entry));
            out.push('\n');
        }
    }
    out
}

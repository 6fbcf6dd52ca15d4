//! Streams as they came off the wire.

use std::mem;

use super::{Damage, EXPECTED, Line};
use crate::Turn;
use crate::turn::{Event, Kind, type_of};

const SSE_FIELDS: [&str; 5] = ["data:", "event:", "id:", "retry:", ":"];

pub(super) fn is_sse(line: &str) -> bool {
    SSE_FIELDS.iter().any(|field| line.starts_with(field))
}

pub(super) fn sse(lines: &[Line<'_>]) -> Result<Vec<Turn>, Damage> {
    let blocks: Vec<_> =
        lines.split(|line| line.text.is_empty()).filter(|block| !block.is_empty()).collect();
    let events = (blocks.iter().zip(1..))
        .map(|(block, number)| sse_event(block, number == blocks.len()))
        .collect::<Result<_, _>>()?;
    into_turns(events)
}

fn sse_event(block: &[Line<'_>], is_last: bool) -> Result<Event, Damage> {
    let mut data = Vec::new();
    for (line, number) in block.iter().zip(1..) {
        let is_cut_field = is_last
            && number == block.len()
            && SSE_FIELDS.iter().any(|field| field.starts_with(line.text));
        if !is_sse(line.text) && !is_cut_field {
            return Err(Damage::at(line.number, "expected `event:`, `data:` or a blank line"));
        }
        data.extend(
            line.text.strip_prefix("data:").map(|text| Line { text: text.trim_ascii(), ..*line }),
        );
    }
    let sse = block.iter().map(|line| line.text.trim_end()).collect::<Vec<_>>().join("\n");
    let json = data.iter().map(|line| line.text).collect::<Vec<_>>().join("\n");
    let (kind, json) = match type_of(&json) {
        Ok(event_type) => (Kind::of(&event_type), json),
        Err(_) if json == "[DONE]" => (Kind::Other, String::new()),
        Err(_) if is_last && (stops_short(&json) || "[DONE]".starts_with(&json)) => {
            return Ok(fragment(sse));
        }
        Err(_) if json.is_empty() => (Kind::Other, json),
        Err(error) => return Err(Damage::json(data.first().map_or(0, |line| line.number), &error)),
    };
    Ok(Event { sse: (sse + "\n\n").into(), data: json.into(), kind, ..Event::default() })
}

pub(super) fn frames(lines: &[Line<'_>]) -> Result<Vec<Turn>, Damage> {
    let mut events = Vec::new();
    for line in lines.iter().filter(|line| !line.text.is_empty()) {
        let (json, is_last) = (line.text.trim_end(), line.number == lines.len());
        events.push(match type_of(json) {
            Ok(event_type) if !event_type.is_empty() => Event::new(&event_type, json),
            Err(_) if is_last && stops_short(json) => fragment(format!("data: {json}")),
            Err(error) if !events.is_empty() => return Err(Damage::json(line.number, &error)),
            _ => return Err(Damage::at(line.number, format!("this is not an event; {EXPECTED}"))),
        });
    }
    into_turns(events)
}

/// Whether `json` is the start of something longer. serde calls a number that is cut after its
/// sign or point invalid, so it is given a digit.
fn stops_short(json: &str) -> bool {
    [json, &format!("{json}0")].iter().any(|json| type_of(json).is_err_and(|error| error.is_eof()))
}

fn fragment(sse: String) -> Event {
    Event { sse: sse.into(), kind: Kind::Fragment, ..Event::default() }
}

/// A socket's log may hold many responses. Events between two of them belong to the later one.
fn into_turns(events: Vec<Event>) -> Result<Vec<Turn>, Damage> {
    let is_known = |event: &Event| {
        let event = event.json();
        let event_type = event["type"].as_str().unwrap_or_default();
        event.get("error").is_some()
            || ["response.", "codex.", "error"].iter().any(|start| event_type.starts_with(start))
    };
    let is_cut_at_once = events.iter().all(|event| event.kind == Kind::Fragment);
    if !is_cut_at_once && !events.iter().any(is_known) {
        return Err(Damage::whole(
            "holds no event of the Responses API, such as `response.created`",
        ));
    }
    let (mut turns, mut current) = (Vec::new(), Vec::<Event>::new());
    for event in events {
        if event.kind == Kind::Created && current.iter().any(|event| event.kind == Kind::Created) {
            let terminal = current.iter().position(|event| event.kind == Kind::Terminal);
            let next = current.split_off(terminal.map_or(current.len(), |at| at + 1));
            let next = next.into_iter().filter(Event::is_frame).collect();
            turns.push(Turn::of(mem::replace(&mut current, next)));
        }
        current.push(event);
    }
    turns.push(Turn::of(current));
    Ok(turns)
}

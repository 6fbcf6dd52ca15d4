//! What we send in a tool loop, beside what pi-ai and the Codex CLI send in the same loop.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};
use holdfast_replay::{Fault, Position, Received, Turn, Via};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::tool_loop::{self, ToolLoop};
use crate::tools;

const TABLE: &str = "docs/transports.md";
/// These differ between any two runs, so only their presence is compared.
const VOLATILE: [&str; 8] = [
    "authorization",
    "content-length",
    "host",
    "previous_response_id",
    "prompt_cache_key",
    "sec-websocket-key",
    "session-id",
    "x-client-request-id",
];

type Client = (&'static str, fn(&ToolLoop) -> Result<()>);
const HOLDFAST: Client = ("Holdfast", ToolLoop::holdfast);
const PEERS: [Client; 2] = [
    ("pi-ai", |rig| tool_loop::finish(rig.pi()?)),
    ("Codex", |rig| tool_loop::finish(rig.codex()?)),
];

/// Every value that each header, field and item field took.
type Facts = BTreeMap<String, BTreeSet<String>>;

pub(super) fn run() -> Result<()> {
    compare_shapes()?;
    compare_uploads()
}

fn requests(client: Client, turns: Vec<Turn>, fault: Option<&str>) -> Result<Vec<Received>> {
    let rig = ToolLoop::start(turns)?;
    fault.map(str::parse).transpose()?.into_iter().for_each(|it| rig.backend.inject_always(it));
    client.1(&rig)?;
    Ok(rig.backend.requests())
}

fn compare_shapes() -> Result<()> {
    let (ours, table) = (facts(HOLDFAST)?, fs::read_to_string(tools::root().join(TABLE))?);
    let mut problems = Vec::new();
    for peer in PEERS {
        let theirs = facts(peer)?;
        let names = ours.keys().chain(theirs.keys());
        let found: BTreeSet<_> =
            names.filter(|it| ours.get(*it) != theirs.get(*it)).map(String::as_str).collect();
        let listed = listed_for(peer.0, &table);
        for name in found.difference(&listed) {
            let (ours, theirs) = (ours.get(*name), theirs.get(*name));
            problems.push(format!("{name}: we send {ours:?}, {} {theirs:?}", peer.0));
        }
        problems.extend(listed.difference(&found).map(|it| format!("{it}: {} agrees", peer.0)));
        println!(
            "requests beside {} ... {} of {} things differ",
            peer.0,
            found.len(),
            theirs.len()
        );
    }
    ensure!(problems.is_empty(), "{TABLE} is out of date:\n{}", problems.join("\n"));
    Ok(())
}

/// The names in the first cell of each row whose second cell names the peer.
fn listed_for<'a>(peer: &str, table: &'a str) -> BTreeSet<&'a str> {
    let rows = table.lines().filter_map(|line| line.strip_prefix("| `")?.split_once('|'));
    let rows = rows.filter(|(_, rest)| rest.split('|').next().is_some_and(|it| it.contains(peer)));
    rows.flat_map(|(names, _)| names.split('`').step_by(2))
        .filter(|it| !it.trim().is_empty())
        .collect()
}

fn facts(client: Client) -> Result<Facts> {
    let mut facts = Facts::new();
    let mut note = |name: &str, via: Via, value: String| {
        let value = if VOLATILE.contains(&name) { String::new() } else { value };
        facts.entry(name.to_owned()).or_default().insert(format!("{via:?} {value:.160}"));
    };
    for fault in [None, Some("handshake:status:426")] {
        for request in requests(client, tool_loop::turns(2), fault)? {
            request.headers().for_each(|(name, value)| note(name, request.via, value.into()));
            let Value::Object(mut body) = request.json() else { continue };
            for item in body.remove("input").iter().filter_map(Value::as_array).flatten() {
                let kind = item["type"].as_str().unwrap_or("message");
                for (field, value) in item.as_object().into_iter().flatten() {
                    note(&format!("{kind}.{field}"), request.via, value.to_string());
                }
            }
            body.iter().for_each(|(name, value)| note(name, request.via, value.to_string()));
        }
    }
    Ok(facts)
}

/// The bytes of `input` in all requests, and in those that follow a tool call.
fn input_bytes(requests: &[Received]) -> Result<[usize; 2]> {
    #[derive(serde::Deserialize)]
    struct Body {
        input: Box<RawValue>,
    }
    let mut totals = [0; 2];
    for request in requests {
        let input = serde_json::from_slice::<Body>(&request.body)?.input;
        totals[0] += input.get().len();
        totals[1] +=
            if input.get().contains("function_call_output") { input.get().len() } else { 0 };
    }
    Ok(totals)
}

fn compare_uploads() -> Result<()> {
    let ours = input_bytes(&requests(HOLDFAST, tool_loop::turns(99), None)?)?;
    for peer in PEERS {
        let theirs = input_bytes(&requests(peer, tool_loop::turns(99), None)?)?;
        println!(
            "input bytes of 100 turns, and of the last 99 ... {ours:?}, {} {theirs:?}",
            peer.0
        );
        ensure!(ours[0] <= theirs[0] && ours[1] <= theirs[1], "{} uploads less", peer.0);
    }

    let mut turns = tool_loop::turns(99);
    turns.insert(50, turns[50].clone().with_fault(Fault::Cut(Position::Event(1))));
    let sent = requests(HOLDFAST, turns, None)?;
    let whole: Vec<_> =
        (0..sent.len()).filter(|it| sent[*it].previous_response_id().is_none()).collect();
    println!("with the socket dropped at request 50, the whole history goes in requests {whole:?}");
    ensure!(whole == [0, 51, 52], "deltas did not resume");
    Ok(())
}

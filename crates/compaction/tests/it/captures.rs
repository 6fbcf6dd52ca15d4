//! Replays request sequences captured from the Codex CLI, and compares what we send.

use std::collections::HashMap;

use holdfast_compaction::{Goal, Record, Section, Strategy, estimate};
use holdfast_types::{Item, ItemKind, Model, Origin, Request, Role, Tool};
use serde_json::{Value, json};

use crate::support::*;

/// Captures give the length of built-in text in place of the text.
fn stated_bytes(text: &str) -> Option<usize> {
    text.split_once("{{")?.1.split(" bytes").next()?.rsplit(' ').next()?.parse().ok()
}

fn padded(text: &str) -> String {
    format!("{:<1$}", text.split("{{").next().unwrap(), stated_bytes(text).unwrap())
}

/// The start of each part, which is enough to tell the items apart.
fn outline(item: &Item) -> Option<String> {
    let text = item.text();
    Some(match item.kind() {
        _ if text.starts_with("BASE-") || item.json().contains("additional_tools") => return None,
        ItemKind::Message(_) if text.starts_with('<') => {
            let tags = text.split('<').filter_map(|it| Some(it.split_once('>')?.0));
            tags.filter(|tag| !tag.starts_with('/')).collect::<Vec<_>>().join("+")
        }
        ItemKind::Message(Role::User)
            if text.starts_with("{{") || *item.origin() == Origin::Host =>
        {
            format!("summary:{}", text.split_once('\n').map_or("?", |it| it.1))
        }
        ItemKind::Checkpoint => item.fields().get("encrypted_content")?,
        _ => label(item),
    })
}

fn items(json: &Value) -> Vec<Item> {
    json.as_array().unwrap().iter().cloned().map(item).collect()
}

fn sections(first: &Value) -> Vec<Section> {
    let mut sections = Vec::new();
    for message in first["body"]["input"].as_array().unwrap() {
        for part in message["content"].as_array().into_iter().flatten() {
            let text = part["text"].as_str().unwrap();
            if text.starts_with('<') && stated_bytes(text).is_some() {
                let role = message["role"].as_str().unwrap().parse().unwrap();
                sections.push(Section { name: text.into(), role, text: padded(text) });
            }
        }
    }
    sections
}

fn outcome(reply: &Value) -> Outcome {
    match reply["status"].as_u64() {
        Some(status) => failed(http(status as u16, reply["body"]["error"].clone())),
        None if reply["output"].is_array() => whole(items(&reply["output"]), 0),
        None => whole(items(&reply["items"]), reply["total_tokens"].as_u64().unwrap()),
    }
}

struct Comparison {
    ours: Vec<Vec<String>>,
    theirs: Vec<Vec<String>>,
    /// Our estimate of each new window, less the text that we word ourselves.
    estimates: Vec<u64>,
    /// The last size that Codex reported before each new window's first request.
    reported: Vec<u64>,
}

fn replay_capture(name: &str, strategy: Strategy) -> Comparison {
    let path = format!("{}/compaction/{name}.jsonl", std::env::var("HOLDFAST_CORPUS").unwrap());
    let text = std::fs::read_to_string(path).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (setup, exchanges) = lines.split_first().unwrap();
    let models: Vec<Model> = setup["models"]
        .as_array()
        .unwrap()
        .iter()
        .map(|json| {
            let mut model: Model = serde_json::from_value(json.clone()).unwrap();
            model.responses_lite = json["use_responses_lite"] == true;
            model
        })
        .collect();

    let mut host = Host::new();
    host.settings.strategy = strategy;
    host.script = exchanges.iter().map(|it| outcome(&it["reply"])).collect();
    let bare = serde_json::to_string(&[Tool::custom("t", "")]).unwrap().len();
    let body = &exchanges[0]["body"];
    let tools = body["tools"].as_str().or(body["input"][0]["tools"].as_str());
    let tool_bytes = stated_bytes(tools.unwrap()).unwrap();
    let mut model = &models[0];
    for step in setup["steps"].as_array().unwrap() {
        let words: Vec<_> = step.as_str().unwrap().split(' ').collect();
        model = models.iter().find(|it| words.get(3) == Some(&it.slug.as_str())).unwrap_or(model);
        let mut next = Some(match words[..] {
            ["turn", text, ..] => (vec![Item::user(text)], Goal::Reply),
            _ => (Vec::new(), Goal::Compact),
        });
        while let Some((input, goal)) = next {
            let mut job = host.job(input, model);
            job.goal = goal;
            job.request.system = Some("BASE-m-a".into());
            job.request.tools = vec![Tool::custom("t", &"x".repeat(tool_bytes - bare))];
            job.sections = Some(sections(&exchanges[0]));
            job.switch_notice = Some(padded("<model_switch>{{163 bytes}}"));
            host.run(job).unwrap();
            next = host.conversation().history().last().and_then(Item::tool_call).map(|call| {
                let goal =
                    if call.name == "new_context" { Goal::CompactThenReply } else { Goal::Reply };
                (vec![call.output("x".repeat(22))], goal)
            });
        }
    }

    assert_eq!(host.sent.len(), exchanges.len());
    let mut window_ids = HashMap::new();
    for (request, exchange) in host.sent.iter().zip(exchanges) {
        compare_envelopes(request, exchange, &mut window_ids);
    }
    let own_wording = |item: &&Item| {
        outline(item).is_some_and(|it| it.starts_with("summary:") || it == "context_window")
    };
    let estimates = host.log.iter().filter_map(|record| match record {
        Record::Checkpoint(it) => Some(
            it.tokens_after - it.replacement.iter().filter(own_wording).map(estimate).sum::<u64>(),
        ),
        _ => None,
    });
    let window = |exchange: &Value| exchange["headers"]["x-codex-window-id"].clone();
    let closings = exchanges.windows(2).filter(|pair| window(&pair[0]) != window(&pair[1]));
    Comparison {
        ours: host.sent.iter().map(|it| it.input.iter().filter_map(outline).collect()).collect(),
        theirs: exchanges
            .iter()
            .map(|it| items(&it["body"]["input"]).iter().filter_map(outline).collect())
            .collect(),
        estimates: estimates.collect(),
        reported: closings
            .map(|pair| {
                pair[0]["tokens_reported"].as_array().unwrap().last().unwrap().as_u64().unwrap()
            })
            .collect(),
    }
}

fn compare_envelopes(request: &Request, exchange: &Value, window_ids: &mut HashMap<String, Value>) {
    let (ours, theirs) = (metadata(request), &exchange["turn_metadata"]);
    assert_eq!(json!(request.model), exchange["body"]["model"]);
    assert_eq!(
        format!("ID1:{}", request.window.unwrap()),
        exchange["headers"]["x-codex-window-id"]
    );
    assert_eq!(request.tools.is_empty(), exchange["body"]["tools"] == json!([]));
    for field in ["request_kind", "compaction"] {
        assert_eq!(ours[field], theirs[field]);
    }
    // Our ids must change exactly where theirs do.
    let theirs = exchange["headers"]["x-codex-window-id"].clone();
    let known = window_ids.entry(ours["context_window_id"].to_string()).or_insert(theirs.clone());
    assert_eq!(*known, theirs);
    assert_eq!(window_ids.len() as u64, request.window.unwrap() + 1);
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn remote_compaction_matches_in_full() {
    for name in ["1-pre-turn-then-manual", "2-mid-turn-lite", "3-hash-fallback-downshift"] {
        let found = replay_capture(name, Strategy::V2);
        assert_eq!((found.ours, found.estimates), (found.theirs, found.reported), "{name}");
    }
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn a_summary_differs_only_in_its_wording() {
    let found = replay_capture("4-local-summary", Strategy::Summary);
    let their_summary = (399 + "\nSUMMARY1".len() as u64).div_ceil(4);
    assert_eq!(found.ours, found.theirs);
    assert_eq!(
        found.estimates.iter().map(|it| it + their_summary).collect::<Vec<_>>(),
        found.reported
    );
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn a_token_budget_reset_differs_in_its_wording_and_keeps_the_current_message() {
    let mut found = replay_capture("5-token-budget", Strategy::TokenBudget);
    assert_eq!(found.ours[2].pop().unwrap(), "U2");
    found.estimates[1] -= estimate(&Item::user("U2"));
    let their_notice = (210 + "<context_window></context_window>".len() as u64).div_ceil(4);
    assert_eq!(found.ours, found.theirs);
    assert_eq!(
        found.estimates.iter().map(|it| it + their_notice).collect::<Vec<_>>(),
        found.reported
    );
}

/// Codex 0.147.0 put the context after a pre-turn checkpoint, and estimated by another rule.
#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn the_v1_endpoint_differs_only_in_where_the_context_stands() {
    let mut found = replay_capture("6-v1-endpoint", Strategy::V1);
    for at in [2, 3] {
        found.theirs[at][..5].rotate_right(2);
    }
    assert_eq!(found.ours, found.theirs);
}

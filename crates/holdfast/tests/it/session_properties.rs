//! Seeded runs: a long life with faults, and histories that need repair.

use std::collections::HashSet;

use fastrand::Rng;
use holdfast::route_adapter::{Catalog, RouteAdapter, Settings};
use holdfast::{Item, ItemKind, Request, Role, Transport};
use holdfast_replay::{Backend, Received, Script, Turn};
use serde_json::json;

use crate::session::{Bench, label, refusal};

/// Fails one request in five, and overflows by itself on a large one.
fn unreliable(random: &mut Rng, request: &Received) -> Turn {
    let input = request.full_input();
    let tokens = input.iter().map(|item| item.to_string().len() as u64 / 4).sum();
    let script = Script::new().usage(tokens, 0, 10, 0);
    match random.u8(..40) {
        _ if tokens > 11_000 => refusal(400, "context_length_exceeded"),
        0 => refusal(400, "context_length_exceeded"),
        1 => refusal(429, "usage_limit_reached"),
        2 => refusal(503, "server_is_overloaded"),
        3 => refusal(404, "model_not_found"),
        4 => script.cut(),
        5 => script.open_text("Half").cut(),
        6 => script.open_call("f", "{").cut(),
        7 => script.completed(),
        _ if label(input.last().unwrap()) == "compaction_trigger" => {
            script.compaction("sealed").completed()
        }
        _ => script.reasoning("").text("Answer").completed(),
    }
}

#[tokio::test]
async fn promise_6_a_thousand_turns_of_faults_restarts_and_switches_lose_no_message() {
    let (mut random, mut faults) = (Rng::with_seed(6), Rng::with_seed(7));
    let mut bench = Bench::on(Backend::answer_with(move |it| unreliable(&mut faults, it)).unwrap());
    bench.config.auto_continue = true;
    let (mut session, mut model, mut answered) = (bench.open(), "a", HashSet::new());
    let prompts: Vec<_> = (0..1000).map(|turn| format!("U{turn}")).collect();
    for prompt in &prompts {
        match random.u8(..20) {
            0 => {
                bench.config.transport = [Transport::Sse, Transport::Auto][random.usize(..2)];
                session = bench.open();
            }
            1 => model = ["a", "b", "c"][random.usize(..3)],
            2 => _ = session.compact(Request::default()).reply().await,
            _ => {}
        }
        let text = format!("{prompt} {}", "x".repeat(random.usize(..1500)));
        let request = Request { model: Some(model.into()), ..Request::new(text) };
        for _ in 0..random.u8(1..=2) {
            let before = bench.backend.request_count();
            let finish = session.turn(request.clone()).reply().await.finish;
            assert_eq!(finish.requests as usize, bench.backend.request_count() - before);
            if finish.reason.is_success() {
                answered.insert(prompt.clone());
                break;
            }
        }
    }

    let is_prompt = |word: &String| word.starts_with('U');
    let raw = bench.log().raw().unwrap();
    let users = raw.iter().filter(|it| it.kind() == ItemKind::Message(Role::User));
    let stored = users.map(|it| it.text().split(' ').next().unwrap().to_owned()).filter(is_prompt);
    assert_eq!(stored.collect::<Vec<_>>(), prompts);

    let mut seen = HashSet::new();
    for request in bench.backend.requests() {
        let sent: Vec<_> = request.full_input().iter().map(label).filter(is_prompt).collect();
        assert_eq!(sent.iter().collect::<HashSet<_>>().len(), sent.len(), "{sent:?}");
        seen.extend(sent);
    }
    assert_eq!(prompts.iter().find(|prompt| !seen.contains(*prompt)), None);
    assert!(answered.len() > 850, "{}", answered.len());
    assert!(session.conversation().window().number > 100);
    assert_eq!(&bench.log().read().unwrap(), session.conversation());
}

fn damaged_history(random: &mut Rng) -> Vec<Item> {
    let long = "x".repeat(90);
    let ids = ["call_1", "call_2", "a b", "a|b", &long, &format!("{long}y")].map(str::to_owned);
    let length = random.usize(..30);
    let mut item = || {
        let (call_id, id) = (&ids[random.usize(..6)], &ids[random.usize(..6)]);
        let json = match random.u8(..5) {
            0 | 1 => {
                json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": call_id, "name": "f", "arguments": "{}"})
            }
            2 => json!({"type": "function_call_output", "call_id": call_id, "output": "ok"}),
            3 => {
                json!({"type": "reasoning", "id": format!("rs_{id}"), "encrypted_content": "sealed"})
            }
            _ => json!({"role": "assistant", "id": format!("msg_{id}"), "content": "Hi"}),
        };
        Item::parse(&json.to_string()).unwrap()
    };
    std::iter::once(Item::user("U1")).chain((0..length).map(|_| item())).collect()
}

#[test]
fn invariant_04_a_repaired_history_is_stable_paired_and_has_valid_ids() {
    let profile = RouteAdapter::new(Settings::default(), Catalog::bundled()).unwrap().profile();
    let repair = |input: &[Item]| {
        let request = Request { input: input.to_vec(), ..Request::default() };
        profile.fit(&request, |_| false).unwrap().request.input
    };
    let text = |items: &[Item]| items.iter().map(Item::json).collect::<String>();
    for seed in 0..500 {
        let history = damaged_history(&mut Rng::with_seed(seed));
        let repaired = repair(&history);
        assert_eq!(text(&repair(&history)), text(&repaired), "seed {seed}");
        assert_eq!(text(&repair(&repaired)), text(&repaired), "seed {seed}");

        let (mut ids, mut open) = (HashSet::new(), HashSet::new());
        for item in &repaired {
            let is_call = matches!(item.kind(), ItemKind::Call(_));
            for id in item.id().into_iter().chain(item.call_id().filter(|_| is_call)) {
                let is_valid =
                    id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
                assert!(is_valid && id.len() <= 64 && ids.insert(id), "seed {seed}: {id}");
            }
            if let Some(call_id) = item.call_id() {
                assert!(if is_call { open.insert(call_id) } else { open.remove(call_id) });
            }
        }
        assert!(open.is_empty(), "seed {seed}");
    }
}

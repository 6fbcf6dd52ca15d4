//! Promises 1 to 3 over generated streams and faults, judged by what the backend saw.

use futures::StreamExt;
use holdfast::*;
use holdfast_replay::{Breach, Outcome, Sweep};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

#[derive(Debug, Clone)]
enum Block {
    Reasoning,
    Text(String),
    Refusal,
    Call,
}

/// One attempt: its blocks, how it breaks, and after what share of its events.
type Attempt = (Vec<Block>, &'static str, usize);

const BREAKS: [&str; 7] = ["whole", "cut", "end", "overload", "quota", "503", "401"];

fn attempts() -> impl Strategy<Value = Vec<Attempt>> {
    let block = prop_oneof![
        3 => Just(Block::Reasoning),
        2 => "[a-z\"é😀]{1,4}( [a-z\n]{1,4}){0,3}".prop_map(Block::Text),
        1 => Just(Block::Refusal),
        1 => Just(Block::Call),
    ];
    let attempt =
        (prop::collection::vec(block, 1..4), prop::sample::select(&BREAKS[..]), 0..100_usize);
    prop::collection::vec(attempt, 6)
}

/// What the backend sends for an attempt, and what a reader of those events would know.
struct Sent {
    answer: Answer,
    text: String,
    has_output: bool,
    calls: usize,
}

fn send((blocks, how, share): &Attempt) -> Sent {
    let script = blocks.iter().fold(Script::new(), |script, block| match block {
        Block::Reasoning => script.reasoning("Let me see"),
        Block::Text(text) => script.text(text),
        Block::Refusal => script.refusal("I cannot"),
        Block::Call => script.tool_call("shell", r#"{"cmd":"ls"}"#),
    });
    let whole = script.completed();
    let total = whole.events().count();
    let at = total * share / 100;
    let (answer, count) = match *how {
        "whole" => (whole.clone(), total),
        "cut" | "end" => (whole.clone().with_fault(fault(&format!("{how}:event:{at}"))), at),
        "overload" => {
            (whole.clone().with_fault(fault(&format!("error:event:{at}:server_is_overloaded"))), at)
        }
        "quota" => {
            (whole.clone().with_fault(fault(&format!("error:event:{at}:usage_limit_reached"))), at)
        }
        status => (Answer::failure(status.parse().unwrap(), ""), 0),
    };
    let events: Vec<serde_json::Value> =
        whole.events().take(count).map(|it| serde_json::from_slice(it).unwrap()).collect();
    let deltas = |kind: &'static str| {
        events.iter().filter(move |it| it["type"] == kind).map(|it| it["delta"].as_str().unwrap())
    };
    let text: String = deltas("response.output_text.delta").collect();
    let has_output = !text.is_empty()
        || deltas("response.refusal.delta").next().is_some()
        || events.iter().any(|it| it["item"]["type"] == "function_call");
    let calls = blocks.iter().filter(|it| matches!(it, Block::Call) && *how == "whole").count();
    Sent { answer, text, has_output, calls }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn promise_1_2_and_3_hold_for_any_stream_and_fault(
        attempts in attempts(),
        transport in prop::sample::select(Transport::ALL),
        chunking in 0..1000_u32,
    ) {
        let sent: Vec<_> = attempts.iter().map(send).collect();
        let backend = Backend::start(Recording::from_iter(sent.iter().map(|it| it.answer.clone()))).unwrap();
        backend.inject_always(fault(&format!("chunk:seed:{chunking}")));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let chunks: Vec<_> = runtime.block_on(client(&backend, transport).turn(Request::new("Go")).collect());

        let last = backend.request_count() - 1;
        prop_assert!(sent[..last].iter().all(|it| !it.has_output), "resent after output");
        prop_assert!(attempts[..last].iter().all(|it| !["quota", "401"].contains(&it.1)), "resent in vain");
        prop_assert!(last <= 2 + usize::from(transport == Transport::Auto), "over budget");

        let finishes = chunks.iter().position(|it| matches!(it, Chunk::Finish(_)));
        prop_assert_eq!(finishes, Some(chunks.len() - 1));
        let mut reply = Reply::default();
        reply.extend(chunks);
        prop_assert_eq!(&reply.text, &sent[last].text);
        prop_assert_eq!(reply.finish.tool_calls().count(), sent[last].calls);
        prop_assert!(!reply.finish.reason.is_success() || attempts[last].1 == "whole");
        prop_assert!(reply.finish.reason.is_success() || attempts[last].1 != "whole" || !sent[last].has_output);
    }
}

/// The kinds of breach that a sweep finds in a client that treats each turn this way.
async fn sweep(transport: Transport, ask: impl AsyncFn(&Client) -> Reply) -> Vec<Breach> {
    let script = Script::new().reasoning("Hm").text("Let me look").tool_call("shell", "{}");
    let run = async |base_url| {
        let config = Config { base_url, transport, retry_backoff_ms: 0, ..Config::default() };
        let reply = ask(&Client::new(&config, token()).unwrap()).await;
        let (tool_calls, claimed_success) =
            (reply.finish.tool_calls().count(), reply.finish.reason.is_success());
        Outcome { text: reply.text, tool_calls, claimed_success, ..Outcome::default() }
    };
    let report = Sweep::new(script).run(run).await.unwrap();
    let kinds: std::collections::BTreeSet<_> =
        report.broken().flat_map(|it| it.breaches.clone()).collect();
    kinds.into_iter().collect()
}

#[tokio::test]
async fn the_sweep_passes_our_client_and_fails_one_whose_recovery_is_broken() {
    let once = async |client: &Client| client.turn(Request::new("Go")).reply().await;
    for transport in Transport::ALL {
        assert_eq!(sweep(*transport, once).await, []);
    }
    let retrying = async |client: &Client| match once(client).await {
        reply if reply.finish.reason.is_success() => reply,
        _ => once(client).await,
    };
    assert!(sweep(Transport::Sse, retrying).await.contains(&Breach::Resent));
    let forgetful = async |client: &Client| {
        client.turn(Request::new("Go")).with_recovery(Recovery::Withhold).reply().await
    };
    assert_ne!(sweep(Transport::Sse, forgetful).await, []);
}

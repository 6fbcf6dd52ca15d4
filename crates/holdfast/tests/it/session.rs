//! Sessions against a loopback backend.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::StreamExt;
use holdfast::compaction::{Ending, Record, Strategy};
use holdfast::route_adapter::Catalog;
use holdfast::session::{Driver, Event, Session};
use holdfast::session_log::{Log, Store};
use holdfast::{
    AccessToken, Cause, Chunk, Client, Code, Config, FinishReason, Item, Known, Reply, Request,
    Transport,
};
use holdfast_replay::{Backend, Received, Script, Turn, made_up_token, token_for};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Bench {
    pub backend: Backend,
    pub config: Config,
    pub token: String,
    folder: TempDir,
}

impl Bench {
    pub(crate) fn on(backend: Backend) -> Self {
        let (base_url, auth_url) = (backend.url(), backend.url());
        let proxy = Some("direct".into());
        let config = Config { base_url, auth_url, proxy, retry_backoff_ms: 0, ..Config::default() };
        Self { backend, config, token: made_up_token(), folder: tempfile::tempdir().unwrap() }
    }

    fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::on(Backend::start(turns.into_iter().collect::<Vec<_>>()).unwrap())
    }

    pub(crate) fn log(&self) -> Log {
        Store::new(self.folder.path()).log("knots").unwrap()
    }

    fn driver(&self) -> Driver {
        let model =
            |slug, hash, window| json!({"slug": slug, "comp_hash": hash, "context_window": window});
        let models = [model("a", "h1", 10_000), model("b", "h2", 10_000), model("c", "h1", 4_000)];
        let catalog = json!({"models": models}).to_string();
        let mut known = Known::default();
        known.catalog = Some(Catalog::from_backend(catalog.as_bytes(), None).unwrap());
        let token = Arc::new(AccessToken::new(self.token.clone()));
        Driver::new(Client::knowing(&self.config, token, known).unwrap())
    }

    /// As a new process would have it.
    pub(crate) fn open(&self) -> Session {
        Session::new(self.driver(), self.log())
    }

    async fn say(&self, text: &str) -> Reply {
        self.open().turn(Request::new(text)).reply().await
    }

    fn sent(&self) -> Vec<String> {
        self.backend.requests().iter().map(describe).collect()
    }

    fn endings(&self) -> Vec<Ending> {
        let mut endings = Vec::new();
        let note = |entry: holdfast::session_log::Entry| {
            if let Record::Answer(answer) = entry.record {
                endings.push(answer.ending);
            }
        };
        self.log().for_each(note).unwrap();
        endings
    }
}

/// A message's first word, or another item's type.
pub(crate) fn label(item: &Value) -> String {
    let text = [&item["content"][0]["text"], &item["content"], &item["type"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap();
    text.split(' ').next().unwrap().to_owned()
}

fn describe(request: &Received) -> String {
    let items: Vec<_> = request.full_input().iter().map(label).collect();
    format!("{}: {}", request.json()["model"].as_str().unwrap(), items.join(" "))
}

fn answer(text: &str, tokens: u64) -> Turn {
    Script::new().text(text).usage(tokens, 0, 0, 0).completed()
}

fn checkpoint() -> Turn {
    Script::new().compaction("sealed").completed()
}

fn cut(text: &str) -> Turn {
    Script::new().open_text(text).cut()
}

pub(crate) fn refusal(status: u16, code: &str) -> Turn {
    Turn::failure(status, json!({"error": {"code": code, "type": code}}).to_string())
}

fn to(model: &str, text: &str) -> Request {
    Request { model: Some(model.into()), ..Request::new(text) }
}

async fn first_text(turn: &mut holdfast::session::Turn<'_>) {
    while !matches!(turn.next().await.unwrap(), Event::Chunk(Chunk::TextDelta { .. })) {}
}

#[tokio::test]
async fn a_session_keeps_its_model_prompt_and_cache_key_across_restarts() {
    let bench = Bench::new([answer("A1", 10), answer("A2", 20)]);
    let request = Request { system: Some("Brief".into()), ..to("b", "U1") };
    bench.open().turn(request).reply().await;
    assert_eq!(bench.say("U2").await.text, "A2");

    assert_eq!(bench.sent(), ["b: Brief U1", "b: Brief U1 A1 U2"]);
    let keys: Vec<_> =
        bench.backend.requests().iter().map(|it| it.json()["prompt_cache_key"].clone()).collect();
    assert_eq!(keys, vec![json!(bench.log().read().unwrap().window().first_id); 2]);
}

#[tokio::test]
async fn promise_6_a_full_window_is_compacted_before_the_new_message() {
    for transport in [Transport::Sse, Transport::Auto] {
        let mut bench = Bench::new([answer("A1", 9_000), checkpoint(), answer("A2", 20)]);
        bench.config.transport = transport;
        let mut session = bench.open();
        session.turn(Request::new("U1")).reply().await;
        let events: Vec<_> = session.turn(Request::new("U2")).collect().await;

        assert!(matches!(events[..2], [Event::Compacting { .. }, Event::Compacted(_)]));
        assert!(matches!(events.last(), Some(Event::Chunk(Chunk::Finish(it))) if it.requests == 2));
        assert_eq!(bench.sent()[1..], ["a: U1 A1 compaction_trigger", "a: U1 compaction U2"]);
        let request = &bench.backend.requests()[1];
        assert_eq!(request.header("x-codex-beta-features"), Some("remote_compaction_v2"));
    }
}

#[tokio::test]
async fn promise_3_an_overflow_is_compacted_and_sent_once_more() {
    let overflow = || refusal(400, "context_length_exceeded");
    let bench = Bench::new([answer("A1", 10), overflow(), checkpoint(), answer("A2", 10)]);
    bench.say("U1").await;
    let reply = bench.say("U2").await;
    assert_eq!((reply.text.as_str(), reply.finish.requests), ("A2", 3));
    assert_eq!(reply.finish.overcome[0].cause(), Cause::ContextOverflow);
    assert_eq!(bench.sent()[2..], ["a: U1 A1 compaction_trigger", "a: U1 compaction U2"]);

    bench.backend.push([overflow(), checkpoint(), overflow(), answer("never", 10)]);
    let finish = bench.say("U3").await.finish;
    assert_eq!(finish.reason.failure().unwrap().code(), Code::ContextWindowExceeded);
    assert_eq!(finish.requests, 3);
}

#[tokio::test]
async fn promise_6_a_failed_transition_keeps_the_message_for_the_next_try() {
    let spent = refusal(429, "usage_limit_reached");
    let bench = Bench::new([answer("A1", 10), spent, checkpoint(), answer("A2", 10)]);
    bench.say("U1").await;
    let finish = bench.open().turn(to("b", "U2")).reply().await.finish;
    assert_eq!((finish.reason.failure().unwrap().code(), finish.requests), (Code::Quota, 1));

    let again = Request { model: Some("b".into()), ..Request::default() };
    assert_eq!(bench.open().turn(again).reply().await.text, "A2");
    assert_eq!(bench.sent()[2..], ["a: U1 A1 compaction_trigger", "b: U1 compaction U2"]);
}

#[tokio::test]
async fn another_account_gets_the_raw_history_and_nothing_encrypted() {
    let thought = Script::new().reasoning("").text("A1").completed();
    let mut bench = Bench::new([thought, checkpoint(), answer("A2", 10)]);
    bench.say("U1").await;
    let finish = bench.open().compact(Request::default()).reply().await.finish;
    assert_eq!((finish.reason, finish.requests), (FinishReason::Stop, 1));

    bench.token = token_for("another", SystemTime::now() + Duration::from_secs(3600));
    bench.say("U2").await;
    assert_eq!(bench.sent()[2], "a: U1 A1 U2");
}

#[tokio::test]
async fn field_fault_25_unreadable_reasoning_costs_one_request_ever() {
    let thought = Script::new().reasoning("").text("A1").completed();
    let unreadable = refusal(400, "invalid_encrypted_content");
    let bench = Bench::new([thought, unreadable, answer("A2", 10), answer("A3", 10)]);
    bench.say("U1").await;
    assert_eq!(bench.say("U2").await.finish.overcome[0].cause(), Cause::UnreadableContent);
    bench.say("U3").await;
    assert_eq!(bench.sent()[2..], ["a: U1 A1 U2", "a: U1 A1 U2 A2 U3"]);
}

#[tokio::test]
async fn the_v1_endpoint_gets_one_document_and_gives_the_new_history() {
    let mut bench = Bench::new([answer("A1", 9_000), answer("A2", 10)]);
    bench.config.compaction.strategy = Strategy::V1;
    let kept: Value = serde_json::from_str(Item::user("Kept").json()).unwrap();
    let output = json!({"output": [kept, {"type": "compaction", "encrypted_content": "sealed"}]});
    bench.backend.set_body("/responses/compact", format!("{output:#}"));
    bench.open().turn(Request { system: Some("Brief".into()), ..to("a", "U1") }).reply().await;
    assert_eq!(bench.say("U2").await.finish.requests, 2);

    assert_eq!(bench.sent()[1], "a: Brief Kept compaction U2");
    let others = bench.backend.other_requests();
    let call = others.iter().find(|it| it.path().ends_with("/codex/responses/compact")).unwrap();
    assert_eq!(describe(call), "a: U1 A1");
    assert_eq!((&call.json()["instructions"], call.json().get("stream")), (&json!("Brief"), None));
}

#[tokio::test]
async fn promise_2_an_interrupted_reply_is_stored_as_such_and_goes_back_with_no_id() {
    let bench = Bench::new([cut("Half"), answer("A2", 10)]);
    assert_eq!(bench.say("U1").await.finish.reason.as_str(), "interrupted");
    bench.say("continue").await;
    assert_eq!(bench.sent(), ["a: U1", "a: U1 Half continue"]);
    assert_eq!(bench.backend.requests()[1].full_input()[1].get("id"), None);
    assert_eq!(bench.endings(), [Ending::Interrupted, Ending::Whole]);
}

#[tokio::test]
async fn promise_2_a_turn_that_is_dropped_stores_its_text() {
    let bench = Bench::new([Script::new().open_text("Half").stall()]);
    let mut session = bench.open();
    drop(session.turn(Request::new("never polled")));
    first_text(&mut session.turn(Request::new("U1"))).await;

    let texts: Vec<_> = bench.log().raw().unwrap().iter().map(Item::text).collect();
    assert_eq!(texts, ["U1", "Half"]);
    assert_eq!(bench.endings(), [Ending::Aborted]);
}

#[tokio::test]
async fn promise_6_a_compaction_that_is_cancelled_changes_nothing() {
    let bench = Bench::new([answer("A1", 9_000), Script::new().compaction("sealed").stall()]);
    bench.say("U1").await;
    let mut session = bench.open();
    let mut turn = session.turn(Request::new("U2"));
    turn.next().await;
    while bench.backend.request_count() < 2 {
        assert!(tokio::time::timeout(Duration::from_millis(5), turn.next()).await.is_err());
    }
    turn.abort();
    assert_eq!(turn.reply().await.finish.reason, FinishReason::Aborted);

    bench.backend.push([checkpoint(), answer("A2", 10)]);
    session.turn(Request::default()).reply().await;
    assert_eq!(bench.sent()[2..], ["a: U1 A1 compaction_trigger", "a: U1 compaction U2"]);
}

#[tokio::test]
async fn a_second_writer_waits_and_goes_on_from_the_first() {
    let bench = Bench::new([Script::new().open_text("Half").stall(), answer("A2", 10)]);
    let (mut one, mut other) = (bench.open(), bench.open());
    let mut first = one.turn(Request::new("U1"));
    first_text(&mut first).await;
    let mut second = other.turn(Request::new("U2"));
    assert_eq!(second.next().await, Some(Event::Waiting));

    first.abort();
    while !matches!(first.next().await.unwrap(), Event::Chunk(Chunk::Finish(_))) {}
    second.reply().await;
    assert_eq!(bench.sent(), ["a: U1", "a: U1 Half U2"]);
}

#[tokio::test]
async fn promise_1_auto_continue_is_a_new_request_with_the_kept_text() {
    for is_stored in [true, false] {
        let mut bench = Bench::new([cut("One "), cut("two "), answer("three", 10)]);
        bench.config.auto_continue = true;
        let (mut session, driver, request) = (bench.open(), bench.driver(), Request::new("U1"));
        let turn = if is_stored { session.turn(request) } else { driver.reply(request) };
        let (mut reply, mut seams, mut blocks) = (Reply::default(), 0, Vec::new());
        for event in turn.collect::<Vec<_>>().await {
            match event {
                Event::Chunk(Chunk::BlockStart { index, .. }) => blocks.push(index),
                Event::Chunk(chunk) => reply.push(chunk),
                event => seams += u32::from(matches!(event, Event::Continuing(_))),
            }
        }
        assert_eq!((reply.text.as_str(), seams, blocks), ("One two three", 2, vec![0, 1, 2]));
        assert_eq!((reply.finish.requests, reply.finish.overcome.len()), (3, 2));
        assert_eq!(bench.sent(), ["a: U1", "a: U1 One Your", "a: U1 One Your two Your"]);
    }
}

#[tokio::test]
async fn auto_continue_stops_at_two_a_spent_quota_and_a_call() {
    let quota = Script::new().open_text("One").failed("usage_limit_reached", "");
    let call = Script::new().text("One").open_call("f", "{").cut();
    for (turns, ending, requests) in [
        (vec![cut("One"); 4], "interrupted", 3),
        (vec![quota, cut("never")], "interrupted", 1),
        (vec![call, cut("never")], "error", 1),
        (vec![cut("One"), refusal(429, "usage_limit_reached")], "interrupted", 2),
        (vec![cut("One"), refusal(400, "cyber_policy")], "error", 2),
    ] {
        let mut bench = Bench::new(turns);
        bench.config.auto_continue = true;
        let finish = bench.say("U1").await.finish;
        assert_eq!((finish.reason.as_str(), bench.backend.request_count()), (ending, requests));
        assert_eq!(finish.items[0].text(), "One");
    }
}

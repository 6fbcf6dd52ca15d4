use holdfast_compaction::{Checkpoint, Goal, MAX_CALLS, Record, Scope, Section, Strategy};
use holdfast_types::{Cause, Item, Role};
use serde_json::json;

use crate::support::*;

fn compacts(host: &mut Host, model: &holdfast_types::Model) -> bool {
    let before = host.conversation().window().number;
    host.say("U", model).unwrap();
    host.conversation().window().number > before
}

fn last_checkpoint(host: &Host) -> &Checkpoint {
    let found = host.log.iter().rev().find_map(|record| match record {
        Record::Checkpoint(checkpoint) => Some(checkpoint),
        _ => None,
    });
    found.unwrap()
}

#[test]
fn the_limit_is_nine_tenths_at_most_and_counts_the_prompt() {
    for (limit, at) in [(None, 90_000), (Some(99_000), 90_000), (Some(1_000), 1_000)] {
        for (tokens, expected) in [(at - 2, false), (at - 1, true)] {
            let mut host = Host::at(tokens);
            host.settings.limit = limit;
            assert_eq!(compacts(&mut host, &a()), expected, "{limit:?} {tokens}");
        }
    }
}

#[test]
fn body_after_prefix_counts_from_the_windows_first_request() {
    for (limit, tokens, expected) in [
        (1_000, 50_998, false),
        (1_000, 50_999, true),
        (99_000, 94_998, false),
        (99_000, 94_999, true),
    ] {
        let mut host = Host::at(50_000);
        (host.settings.scope, host.settings.limit) = (Scope::BodyAfterPrefix, Some(limit));
        host.then(answer(tokens)).say("U2", &a()).unwrap();
        assert_eq!(compacts(&mut host, &a()), expected, "{tokens}");
    }
}

#[test]
fn earlier_turns_reasoning_counts_unless_the_backend_included_it() {
    for (included, tokens) in [(false, 1_100), (true, 100)] {
        let mut host = Host::new();
        host.then(whole(vec![reasoning(&"e".repeat(6_200))], 100)).say("U1", &a()).unwrap();
        assert_eq!(host.conversation().tokens(), 100);
        let mut second = answer(100);
        second.0.reasoning_included = included;
        host.then(second).say("U2", &a()).unwrap();
        assert_eq!(host.conversation().tokens(), tokens);
    }
}

#[test]
fn an_unknown_window_compacts_only_after_an_overflow_and_resends_once() {
    let unknown = holdfast_types::Model::named("a");
    let mut host = Host::at(10_000_000);
    host.then(overflow()).then(whole(vec![checkpoint("1")], 0)).then(overflow());
    host.say("U2", &unknown).unwrap();
    assert_eq!(host.take(), ["a: U1 A U2", "a context_limit: U1 A !", "a: U1 C U2"]);
    host.say("U3", &unknown).unwrap();
    assert_eq!(host.take(), ["a context_limit: U1 C U2 !", "a: U1 U2 C U3"]);
}

#[test]
fn a_missing_hash_neither_compacts_nor_hides_a_later_change() {
    let mut host = Host::at(100);
    assert!(!compacts(&mut host, &model("n", None, 100_000)));
    assert!(compacts(&mut host, &b()));
    assert!(compacts(&mut host, &model("b", Some("h3"), 100_000)));
}

#[test]
fn a_manual_compaction_after_a_switch_is_the_transition() {
    let mut host = Host::at(100);
    host.compact(&b()).unwrap();
    host.say("U2", &b()).unwrap();
    assert_eq!(host.take(), ["a comp_hash_changed: U1 A !", "b: U1 C U2"]);
    let checkpoint = last_checkpoint(&host);
    assert_eq!((&*checkpoint.made_by.model, &*checkpoint.valid_for.model), ("a", "b"));
}

#[test]
fn a_window_that_opens_over_its_limit_stops_with_no_progress() {
    let mut host = Host::at(90_000);
    host.then(whole(vec![checkpoint(&"c".repeat(1_200_000))], 0));
    assert_eq!(host.say("U2", &a()).unwrap_err().cause(), Cause::NoProgress);
    assert_eq!(host.sent.len(), 1);
}

#[test]
fn retention_leaves_room_in_a_small_window() {
    let mut host = Host::new();
    host.then(answer(60_000)).add(vec![long("U1", 60_000)], &a()).unwrap();
    host.say("U2", &model("s", Some("h1"), 20_000)).unwrap();
    assert!((13_000..14_000).contains(&last_checkpoint(&host).tokens_after));
}

#[test]
fn a_message_larger_than_the_window_is_refused_before_it_is_stored() {
    let mut host = Host::at(100);
    let stored = host.log.len();
    let failure = host.add(vec![long("U2", 100_001)], &a()).unwrap_err();
    assert_eq!((failure.cause(), host.log.len()), (Cause::ContextOverflow, stored));
}

#[test]
fn leaving_a_backend_rebuilds_from_the_raw_history_or_the_summary_or_refuses() {
    for (portable, keeps_raw, expected) in [
        (false, true, Some("a: U1 A U2")),
        (true, false, Some("a: U1 summary U2")),
        (false, false, None),
    ] {
        let mut host = Host::new();
        (host.settings.portable_summary, host.keeps_raw) = (portable, keeps_raw);
        host.then(whole(vec![reasoning("E"), Item::assistant("A")], 100)).say("U1", &a()).unwrap();
        host.compact(&a()).unwrap();
        (host.backend, _) = ("away".into(), host.take());
        let result = host.say("U2", &a());
        assert_eq!(host.take().first().map(String::as_str), expected);
        assert_eq!(
            result.err().map(|it| it.cause()),
            expected.is_none().then_some(Cause::HistoryLost)
        );
    }
}

#[test]
fn a_raw_history_past_the_cap_is_dropped_only_on_request() {
    let small = model("a", None, 2_000);
    let mut host = Host::new();
    for _ in 0..100 {
        host.add(vec![long("U", 1_000)], &small).unwrap();
        host.compact(&small).unwrap();
    }
    (host.backend, _) = ("away".into(), host.take());
    assert_eq!(host.say("V", &small).unwrap_err().cause(), Cause::NoProgress);
    assert!(host.sent.is_empty());

    host.settings.may_drop_history = true;
    host.add(Vec::new(), &small).unwrap();
    assert!(last_checkpoint(&host).dropped_items > 100);
    assert!(host.sent.len() <= MAX_CALLS as usize + 1);
}

#[test]
fn sections_go_whole_into_a_new_window_and_as_differences_within_one() {
    let mut host = Host::new();
    let mut say = |text: &str, model, sections: &[(&str, &str)]| {
        let mut job = host.job(vec![Item::user(text)], &model);
        let section = |(name, text): &(&str, &str)| Section {
            name: (*name).into(),
            role: Role::Developer,
            text: (*text).into(),
        };
        job.sections = Some(sections.iter().map(section).collect());
        job.switch_notice = Some(format!("[{}]", model.slug));
        host.run(job).unwrap();
        host.take().pop().unwrap()
    };
    assert_eq!(say("U1", a(), &[("p", "P1"), ("e", "E1")]), "a: P1E1 U1");
    assert_eq!(say("U2", a(), &[("p", "P1"), ("e", "E2")]), "a: P1E1 U1 A E2 U2");
    let same_hash = model("c", Some("h1"), 100_000);
    assert_eq!(say("U3", same_hash, &[("e", "E2")]), "c: P1E1 U1 A E2 U2 A [c] The U3");
    assert_eq!(say("U4", b(), &[("e", "E2")]), "b: U1 U2 [b]E2 U3 C U4");
}

#[test]
fn a_token_budget_window_reminds_twice_then_resets_without_a_model_call() {
    let mut model = model("a", None, 200_000);
    (model.token_budget_reminder, model.token_budget_buffer) = (Some(6_144), Some(16_384));
    let mut host = Host::new();
    (host.settings.strategy, host.settings.limit) = (Strategy::TokenBudget, Some(100_000));
    for tokens in [93_855, 94_000, 99_999, 116_000, 116_383, 100] {
        host.then(answer(tokens)).say("U", &model).unwrap();
    }
    let notice = "<context_window>first=00";
    let sent = host.take();
    assert_eq!(sent[4], format!("a: {notice} U A This U A U A This U A U"));
    assert_eq!(sent[5], format!("a: {notice} U"));

    let mut job = host.job(vec![output("c", 1)], &model);
    job.goal = Goal::CompactThenReply;
    host.run(job).unwrap();
    assert_eq!(host.take(), [format!("a: {notice} U")]);
}

#[test]
fn a_checkpoint_keeps_unknown_fields_and_refuses_a_newer_version() {
    let mut host = Host::at(100);
    host.compact(&a()).unwrap();
    let mut json = serde_json::to_value(last_checkpoint(&host)).unwrap();
    json["later"] = json!({"field": [1]});
    let read = serde_json::from_str::<Checkpoint>(&json.to_string()).unwrap();
    assert_eq!(serde_json::to_value(read).unwrap(), json);
    json["version"] = 2.into();
    let error = serde_json::from_str::<Checkpoint>(&json.to_string()).unwrap_err();
    assert!(error.to_string().contains("version 2"));
}

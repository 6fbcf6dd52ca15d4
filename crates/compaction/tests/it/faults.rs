//! Faults that pi-codex-compact's reviews and later fixes found, and those seen in the field.

use holdfast_compaction::{Conversation, Record, Step, Strategy, Window, estimate};
use holdfast_failure_normalizer::Evidence;
use holdfast_types::{Cause, Failure, Finish, FinishReason, Item, Purpose};
use serde_json::json;

use crate::support::*;

/// Whether a transition whose first request fails this way goes on with the new model.
fn falls_back(failure: Failure) -> bool {
    let mut host = Host::at(100);
    let result = host.then(failed(failure)).say("U2", &b());
    let sent = host.take();
    match result {
        Ok(()) => assert_eq!(sent[1..], ["b comp_hash_changed: U1 A !", "b: U1 C U2"]),
        Err(_) => assert_eq!(sent, ["a comp_hash_changed: U1 A !"]),
    }
    result.is_ok()
}

fn response_failed(code: &str, message: &str) -> Failure {
    event(
        json!({"type": "response.failed", "response": {"error": {"code": code, "message": message}}}),
    )
}

#[test]
fn fault_01_a_retired_model_falls_back() {
    assert!(falls_back(http(404, json!({"code": "model_not_found"}))));
    assert!(!falls_back(http(404, json!({"message": "Not Found"}))));
    assert!(!falls_back(http(
        404,
        json!({"code": "model_not_found", "message": "Permission denied"})
    )));
    let message = "The 'a' model is not supported when using Codex with a ChatGPT account.";
    assert!(falls_back(http(400, json!({"message": message}))));
}

#[test]
fn fault_02_the_word_token_is_not_about_sign_in() {
    assert!(falls_back(event(json!({"type": "error", "message": "context token limit exceeded"}))));
}

#[test]
fn fault_03_a_calls_name_and_namespace_count() {
    let mut call =
        json!({"type": "function_call", "call_id": "c", "name": "read_file", "arguments": "{}"});
    assert_eq!(estimate(&item(call.clone())), 5);
    call["namespace"] = "a_long_namespace_of_tools".into();
    assert_eq!(estimate(&item(call)), 9);
}

#[test]
fn fault_04_a_request_for_another_model_waits_and_checks_again() {
    let mut host = Host::at(90_000);
    host.planner.submit(host.job(vec![Item::user("U2")], &a()));
    let in_flight = host.run_to_compaction();
    host.planner.submit(host.job(vec![Item::user("U3")], &b()));
    assert!(host.planner.poll_step().is_none());
    host.perform(in_flight);
    host.finish_job().unwrap();
    host.finish_job().unwrap();
    let expected = [
        "a context_limit: U1 A !",
        "a: U1 C U2",
        "a comp_hash_changed: U1 C U2 A !",
        "b: U1 U2 C U3",
    ];
    assert_eq!(host.take(), expected);
}

#[test]
fn fault_05_an_invalid_prompt_that_names_a_deny_term_is_closed() {
    assert!(falls_back(response_failed("invalid_prompt", "Invalid prompt.")));
    for message in ["invalid_image", "Blocked by cyber_policy", "Malformed input"] {
        assert!(!falls_back(response_failed("invalid_prompt", message)), "{message}");
    }
}

#[test]
fn fault_06_an_output_of_only_an_image_is_trimmed_too() {
    let small = model("a", None, 1_800);
    let image = json!([{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]);
    let output = item(json!({"type": "function_call_output", "call_id": "c", "output": image}));
    let mut host = Host::new();
    host.then(whole(vec![call("c")], 100)).say("U1", &small).unwrap();
    host.add(vec![output], &small).unwrap();
    assert!(size(&host.sent[1].input) < 100);
    assert_eq!(host.take()[1], "a context_limit: U1 call blank !");
}

#[test]
fn fault_07_deny_codes_are_closed_in_every_spelling() {
    for code in [
        "invalid_api_key",
        "Invalid-API-Key",
        "invalid api key",
        "policy_violation",
        "POLICY-VIOLATION",
        "policyViolation",
    ] {
        assert!(!falls_back(http(400, json!({"code": code}))), "{code}");
    }
}

#[test]
fn fault_08_a_later_turn_may_repeat_a_preserved_message() {
    let mut host = Host::at(90_000);
    host.say("hello", &a()).unwrap();
    host.say("hello", &a()).unwrap();
    assert_eq!(host.take()[2], "a: U1 C hello A hello");
}

#[test]
fn fault_09_a_repeated_message_survives_its_own_compaction_and_a_restart() {
    let mut host = Host::at(90_000);
    host.then(whole(vec![checkpoint("1")], 0)).then(answer(90_000)).say("hello", &a()).unwrap();
    host.say("hello", &a()).unwrap();
    host.restart();
    host.say("U4", &a()).unwrap();
    assert_eq!(host.take()[4], "a: U1 hello C hello A U4");
}

#[test]
fn fault_10_an_error_event_is_judged_by_its_code() {
    let error = |code| event(json!({"type": "error", "code": code, "message": "too large"}));
    assert!(falls_back(error("context_length_exceeded")));
    assert!(!falls_back(error("something_new")));
}

#[test]
fn fault_11_a_fallback_within_a_turn_sends_the_user_once() {
    let mut host = Host::new();
    host.then(whole(vec![call("c")], 100)).say("U1", &a()).unwrap();
    host.then(failed(Cause::ModelUnavailable)).add(vec![output("c", 1)], &b()).unwrap();
    assert_eq!(host.take()[2..], ["b comp_hash_changed: U1 call output !", "b: U1 C"]);
}

#[test]
fn fault_12_deny_terms_outrank_an_eligible_status() {
    for status in [400, 408, 409, 429, 500, 503] {
        assert!(falls_back(http(status, json!({"message": "No."}))), "{status}");
        for message in ["Account suspended", "authentication required", "Invalid compaction state"]
        {
            assert!(!falls_back(http(status, json!({"message": message}))), "{status} {message}");
        }
    }
}

#[test]
fn fault_13_the_current_user_is_sent_once_across_two_checkpoints() {
    let mut host = Host::at(100);
    host.then(whole(vec![checkpoint("1")], 0)).then(overflow()).say("U2", &b()).unwrap();
    assert_eq!(host.take()[1..], ["b: U1 C U2", "b context_limit: U1 C !", "b: U1 C U2"]);
}

#[test]
fn fault_14_an_older_message_with_the_same_text_is_another_message() {
    let mut host = Host::at(100);
    host.say("U1", &b()).unwrap();
    host.restart();
    assert_eq!(
        host.conversation().history().iter().map(label).collect::<Vec<_>>(),
        ["U1", "C", "U1", "A"]
    );
}

fn fork(host: &mut Host, text: &str) {
    let last = host.conversation().last().cloned();
    let history = vec![Item::user(text), Item::assistant("A")];
    *host.planner.conversation_mut() = Conversation::import(Window::default(), history, last);
}

#[test]
fn fault_15_the_hosts_history_is_the_truth() {
    let mut host = Host::at(100);
    fork(&mut host, "edited");
    host.say("U2", &a()).unwrap();
    assert_eq!(host.take(), ["a: edited A U2"]);
}

#[test]
fn fault_16_a_compaction_of_an_abandoned_branch_is_discarded() {
    let mut host = Host::at(100);
    host.planner.submit(host.job(vec![Item::user("U2")], &b()));
    let in_flight = host.run_to_compaction();
    fork(&mut host, "other");
    host.perform(in_flight);
    host.finish_job().unwrap();
    assert_eq!(host.take()[1..], ["a comp_hash_changed: other A !", "b: other C U2"]);

    host.planner.submit(host.job(vec![Item::user("U3")], &a()));
    for _ in 0..4 {
        let in_flight = host.run_to_compaction();
        fork(&mut host, "restless");
        host.perform(in_flight);
    }
    assert_eq!(host.finish_job().unwrap_err().cause(), Cause::HistoryChanged);
}

#[test]
fn fault_17_a_failed_transition_fails_only_its_own_request() {
    let mut host = Host::at(100);
    host.then(failed(Cause::ServerFault)).then(failed(Cause::UsageLimit));
    let failure = host.say("U2", &b()).unwrap_err();
    assert_eq!(failure.cause(), Cause::ServerFault);
    assert_eq!(failure.underlying().unwrap().cause(), Cause::UsageLimit);
    host.say("U3", &a()).unwrap();
    host.say("U4", &b()).unwrap();
    let expected = ["a: U1 A U2 U3", "a comp_hash_changed: U1 A U2 U3 A !", "b: U1 U2 U3 C U4"];
    assert_eq!(host.take()[2..], expected);
}

#[test]
fn fault_18_a_blocked_prompt_that_is_sent_again_goes_once() {
    let (mut host, prompt) = (Host::at(100), Item::user("U2"));
    host.then(failed(Cause::TokenRejected)).add(vec![prompt.clone()], &b()).unwrap_err();
    host.restart();
    host.add(vec![prompt], &b()).unwrap();
    assert_eq!(host.take()[1..], ["a comp_hash_changed: U1 A !", "b: U1 C U2"]);
}

#[test]
fn fault_19_a_smaller_window_is_a_transition_whatever_the_hash() {
    let small = model("s", Some("h1"), 50_000);
    for (tokens, first) in [
        (44_998, "s: U1 A U2"),
        (44_999, "s context_limit: U1 A !"),
        (45_000, "a model_downshift: U1 A !"),
    ] {
        let mut host = Host::at(tokens);
        host.say("U2", &small).unwrap();
        assert_eq!(host.take()[0], first);
    }
}

#[test]
fn fault_20_the_newest_outputs_are_trimmed_first_against_the_usable_window() {
    let small = model("a", None, 20_000);
    let mut host = Host::new();
    host.then(whole(vec![call("1")], 100)).say("U1", &small).unwrap();
    host.then(whole(vec![call("2"), call("3"), call("4")], 7_600));
    host.add(vec![output("1", 7_500)], &small).unwrap();
    host.add(vec![output("2", 7_500), output("3", 4_400), output("4", 1_844)], &small).unwrap();
    assert_eq!(
        host.take()[2],
        "a context_limit: U1 call output call call call output blank blank !"
    );
}

#[test]
fn fault_21_a_missing_delay_is_not_a_delay_of_zero() {
    for status in [429, 503] {
        assert_eq!(http(status, json!({})).retry_after(), None);
        let told = Evidence::http(status, [("retry-after", "7")], "").classify();
        assert_eq!(told.retry_after().map(|wait| wait.as_secs()), Some(7));
    }
}

#[test]
fn fault_22_text_is_cut_in_the_middle_by_bytes() {
    for (text, kept) in [
        ("a".repeat(400), format!("{0}…90 tokens truncated…{0}", "a".repeat(20))),
        ("語".repeat(100), format!("{0}…65 tokens truncated…{0}", "語".repeat(6))),
    ] {
        let mut host = Host::new();
        host.add(vec![Item::user("gone"), Item::user(text), long("U", 63_990)], &a()).unwrap();
        host.compact(&a()).unwrap();
        assert_eq!(host.conversation().history()[0].text(), kept);
    }
}

#[test]
fn field_fault_25_unreadable_reasoning_is_left_out_for_good() {
    let mut host = Host::new();
    host.then(whole(vec![reasoning("E"), Item::assistant("A")], 100)).say("U1", &a()).unwrap();
    let mut repaired = answer(100);
    repaired.0.overcome.push(Cause::UnreadableContent.into());
    host.then(repaired).say("U2", &a()).unwrap();
    host.restart();
    host.say("U3", &a()).unwrap();
    assert_eq!(host.take()[1..], ["a: U1 R A U2", "a: U1 A U2 A U3"]);
}

#[test]
fn field_fault_25_an_unreadable_checkpoint_is_rebuilt_or_reported() {
    for keeps_raw in [true, false] {
        let mut host = Host::at(100);
        host.keeps_raw = keeps_raw;
        host.compact(&a()).unwrap();
        let result = host.then(failed(Cause::UnreadableContent)).say("U2", &a());
        match keeps_raw {
            true => assert_eq!(host.take()[1..], ["a: U1 C U2", "a: U1 A U2"]),
            false => assert_eq!(result.unwrap_err().cause(), Cause::HistoryLost),
        }
    }
}

#[test]
fn field_fault_31_a_compaction_that_overflows_goes_in_stages_and_reads_everything() {
    let mut host = Host::new();
    for turn in 0..8 {
        let id = turn.to_string();
        host.then(whole(vec![call(&id)], 100))
            .add(vec![long(&format!("U{turn}"), 5_000)], &a())
            .unwrap();
        host.add(vec![output(&id, 3_000)], &a()).unwrap();
    }
    host.add(vec![long("huge", 30_000)], &a()).unwrap();
    (host.capacity, _) = (20_000, host.take());
    host.compact(&a()).unwrap();

    let accepted: Vec<_> = host.sent.iter().filter(|it| size(&it.input) <= 20_000).collect();
    assert!(accepted[1..].iter().all(|it| label(&it.input[0]) == "C"));
    let is_user = |item: &&Item| item.kind() == Item::user("").kind();
    let read = accepted.iter().flat_map(|it| &it.input).filter(is_user).map(|it| it.sizes().text);
    assert_eq!(read.sum::<usize>(), 70_000 * 4);
    assert_eq!(host.conversation().window().number, 1);
}

#[test]
fn field_fault_31_shrinking_is_bounded() {
    let mut host = Host::new();
    host.add(vec![long("U1", 50_000)], &a()).unwrap();
    host.capacity = 0;
    assert_eq!(host.compact(&a()).unwrap_err().cause(), Cause::NoProgress);
    assert!(host.sent.len() <= 10);
}

#[test]
fn field_fault_32_the_old_history_stays_until_a_valid_replacement_exists() {
    let useless = [
        (Strategy::V2, failed(Cause::Cut)),
        (Strategy::V2, whole(vec![Item::assistant("A")], 1)),
        (Strategy::V2, whole(vec![checkpoint("")], 1)),
        (Strategy::V2, whole(vec![checkpoint("1"), checkpoint("2")], 1)),
        (Strategy::V2, (Finish::new(FinishReason::Aborted), None)),
        (Strategy::V1, whole(vec![Item::user("U1")], 1)),
        (Strategy::Summary, whole(vec![Item::assistant(" \n")], 1)),
        (Strategy::Summary, whole(vec![reasoning("E")], 1)),
    ];
    for (strategy, outcome) in useless {
        let mut host = Host::at(100);
        host.settings.strategy = strategy;
        let before = host.conversation().history().to_vec();
        host.then(outcome).say("U2", &b()).unwrap_err();
        assert_eq!((host.conversation().history(), host.sent.len()), (&before[..], 1));
    }
}

#[test]
fn field_fault_32_two_undelivered_compactions_are_followed_by_a_summary() {
    let mut host = Host::at(90_000);
    for _ in 0..2 {
        host.then(failed(Cause::Cut)).compact(&a()).unwrap_err();
        host.restart();
    }
    host.say("U2", &a()).unwrap();
    assert_eq!(host.take()[3], "a: U1 summary U2");
}

#[test]
fn promise_6_a_cancelled_compaction_changes_nothing_and_ignores_its_reply() {
    let mut host = Host::at(90_000);
    let ticket = host.planner.submit(host.job(vec![Item::user("U2")], &a()));
    let in_flight = host.run_to_compaction();
    assert!(
        matches!(&in_flight, Step::Compact(call) if call.request.purpose == Purpose::Compaction)
    );
    host.planner.cancel(ticket);
    host.perform(in_flight);
    assert!(host.planner.poll_step().is_none());
    assert!(matches!(host.log.last(), Some(Record::Input(_))));
    host.add(Vec::new(), &a()).unwrap();
    assert_eq!(host.take()[2], "a: U1 C U2");
}

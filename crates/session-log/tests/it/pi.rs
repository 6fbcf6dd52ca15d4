use holdfast_session_log::pi::{Base, Branch};
use holdfast_types::{Cause, Origin};
use serde_json::{Value, json};

const KIND: &str = "openai-codex-native-compaction";
const MODEL: &str = "openai-codex:openai-codex-responses:ft:gpt-5.5";

fn user() -> Value {
    json!({"type": "message", "message": {"role": "user", "content": "hello"}})
}

fn reply(stop: &str) -> Value {
    json!({"type": "message", "message": {"role": "assistant", "stopReason": stop}})
}

fn record(changes: Value) -> Value {
    let mut record = json!({
        "kind": KIND, "version": 2, "modelKey": MODEL, "compHash": "2911",
        "replacementHistory": [{"role": "user", "content": "kept"}, {"type": "compaction", "encrypted_content": "C"}],
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

fn custom(kind: &str, data: Value) -> Value {
    json!({"type": "custom", "customType": kind, "data": data})
}

fn compaction(summary: &str, details: Value) -> Value {
    json!({"type": "compaction", "summary": summary, "firstKeptEntryId": "1", "details": details})
}

/// Entries are numbered from 0, each the child of the one before unless it says otherwise.
fn session(entries: &[Value]) -> String {
    let lines = entries.iter().cloned().enumerate().map(|(at, mut entry)| {
        entry["id"] = at.to_string().into();
        let parent = json!(at.checked_sub(1).map(|it| it.to_string()));
        entry.as_object_mut().unwrap().entry("parentId").or_insert(parent);
        format!("{entry}\r\n")
    });
    "\u{feff}{\"type\":\"session\",\"id\":\"s\"}\n".to_owned() + &lines.collect::<String>()
}

/// Replays a turn, then `middle`, then one more message.
fn replay(middle: &[Value]) -> String {
    let text = session(&[&[user(), reply("stop")], middle, &[user()]].concat());
    let branch = Branch::of_session(&text).unwrap();
    let replay = branch.replay(MODEL).unwrap();
    let base = match &replay.base {
        Base::Raw => "raw".into(),
        Base::Own(_) => "own".into(),
        Base::Summary(summary) => (*summary).to_owned(),
        Base::Native(native) => format!("{:?}×{}", native.strategy, native.items.len()),
    };
    let ids: String = replay.entries.iter().map(|entry| entry.id()).collect();
    format!(
        "{base} {ids}{}",
        replay.passed_over.map_or(String::new(), |(flaw, id)| format!(" {flaw:?} {id}"))
    )
}

#[test]
fn both_versions_open_from_either_kind_of_entry() {
    let preserved = json!([{"role": "user", "content": "hello"}]);
    for (changes, expected) in [
        (json!({}), "V2×2 3"),
        (json!({"version": 1, "strategy": "v2", "preservedInput": preserved}), "V2×3 3"),
        (json!({"version": 1, "strategy": "v1"}), "V1×2 3"),
    ] {
        assert_eq!(replay(&[custom(KIND, record(changes.clone()))]), expected);
        assert_eq!(replay(&[compaction("stub", record(changes))]), expected);
    }
}

#[test]
fn a_record_names_its_model_and_its_context_is_not_taken_for_the_users() {
    let context =
        json!([{"role": "user", "content": "<environment_context>x</environment_context>"}]);
    let mut entry = custom(KIND, record(json!({"preservedInput": context})));
    entry["id"] = "0".into();
    let json = json!([entry]).to_string();
    let branch = Branch::of_entries(&json).unwrap();
    let Base::Native(native) = branch.replay(MODEL).unwrap().base else { panic!() };
    assert_eq!((&*native.model, native.comp_hash.as_deref()), ("ft:gpt-5.5", Some("2911")));
    assert_eq!(
        (native.items[0].origin(), native.items[2].origin()),
        (&Origin::User, &Origin::Host)
    );
    assert_eq!(branch.raw().unwrap_err().cause(), Cause::HistoryLost);
}

#[test]
fn fault_17_a_malformed_record_is_never_sent_and_the_raw_path_stays_usable() {
    let checkpoint = |content| json!({"type": "compaction", "encrypted_content": content});
    for changes in [
        json!({"version": 3}),
        json!({"strategy": "v1"}),
        json!({"modelKey": "gpt-5.5"}),
        json!({"replacementHistory": []}),
        json!({"replacementHistory": [checkpoint("1"), checkpoint("2")]}),
        json!({"replacementHistory": [checkpoint("")]}),
        json!({"preservedInput": [7]}),
    ] {
        assert_eq!(replay(&[compaction("stub", record(changes))]), "raw 013 Malformed 2");
    }
    let mut orphan = custom(KIND, json!(null));
    orphan["parentId"] = "gone".into();
    let text = session(&[orphan]);
    assert_eq!(
        Branch::of_session(&text).unwrap().replay(MODEL).unwrap_err().cause(),
        Cause::HistoryLost
    );
}

#[test]
fn the_newest_record_wins_and_no_stub_is_replayed() {
    let native = || custom(KIND, record(json!({})));
    let budget = || custom(KIND, record(json!({"version": 1, "strategy": "token-budget"})));
    let bypass =
        |model| custom(&format!("{KIND}-bypass"), json!({"version": 1, "targetModelKey": model}));
    let edit = |target| json!({"type": "context_edit", "targetId": target, "replacement": null});
    for (middle, expected) in [
        (vec![native(), compaction("real", json!(null))], "real 14"),
        (vec![compaction("real", json!({})), native()], "V2×2 4"),
        (vec![compaction("real", json!({})), native(), budget()], "real 15"),
        (vec![compaction("stub", record(json!({}))), budget()], "raw 014 Stub 2"),
        (vec![compaction("stub", json!({"kind": "pi-codex-remote-compaction"}))], "raw 013 Stub 2"),
        (vec![native(), bypass(MODEL)], "raw 014"),
        (vec![native(), bypass("another")], "V2×2 4"),
        (vec![bypass(MODEL), native()], "V2×2 4"),
        (vec![native(), edit("0")], "raw 0134 Stale 2"),
        (vec![native(), user(), edit("3")], "V2×2 345"),
    ] {
        assert_eq!(replay(&middle), expected);
    }
}

#[test]
fn fault_18_a_blocked_prompt_stays_out_until_a_reply_succeeds() {
    let blocked = custom("openai-codex-failed-request", json!({"entryId": "2"}));
    assert_eq!(replay(&[user(), blocked.clone(), reply("aborted")]), "raw 0145");
    assert_eq!(replay(&[user(), blocked, reply("stop")]), "raw 01245");
}

#[test]
fn only_the_path_to_the_leaf_counts_and_damage_names_its_line() {
    let mut fork = user();
    fork["parentId"] = "1".into();
    assert_eq!(replay(&[custom(KIND, record(json!({}))), fork]), "raw 0134");

    let text = session(&[user()]);
    assert!(Branch::of_session(&format!("{text}{{\"type\":")).is_ok());
    let failure = Branch::of_session(&format!("{text}{{\"type\":\n{text}")).unwrap_err();
    assert!(failure.to_string().contains("line 3"));
}

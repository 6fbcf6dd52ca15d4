use std::fs;

use holdfast_replay::{Recording, Script, Turn};
use serde_json::Value;

use crate::support::{FIXTURES, fixture};

fn parse(text: impl AsRef<[u8]>) -> Recording {
    Recording::parse("file", text.as_ref()).unwrap()
}

fn text_of(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap().replace("\r\n", "\n")
}

#[test]
fn a_file_as_users_save_it_reads_as_the_clean_one() {
    for name in ["hello.sse", "rate-limits.jsonl", "tool-loop.holdfast.jsonl"] {
        let text = text_of(name);
        for saved in [
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', " \n"),
            format!("\n\n{}\n\n", text.replace("}\n", "}\n\n\n")),
            text.trim_end().to_owned(),
        ] {
            assert_eq!(parse(saved), fixture(name), "{name}");
        }
    }
}

#[test]
fn a_raw_stream_that_stops_at_any_byte_is_a_cut_turn() {
    for (name, shortest) in [("parallel-calls.sse", 6), ("rate-limits.jsonl", 1)] {
        let (text, whole) = (text_of(name), fixture(name));
        for end in shortest..text.len() {
            let cut = parse(&text.as_bytes()[..end]);
            assert!(cut.turns()[0].events().zip(whole.turns()[0].events()).all(|(a, b)| a == b));
        }
    }
}

#[test]
fn a_log_of_several_responses_is_several_turns() {
    let log = text_of("rate-limits.jsonl").repeat(2);
    assert_eq!(parse(log), [fixture("rate-limits.jsonl").turns(); 2].concat().into());
}

#[test]
fn our_format_keeps_requests_failures_faults_and_timing() {
    let name = "tool-loop.holdfast.jsonl";
    assert_eq!(fixture(name).to_jsonl(), text_of(name));
    assert_eq!(fixture(name).turns()[1].request().unwrap()["input"][3]["output"], "12:04");
    let failures = Recording::from([
        Turn::failure(429, "{}").header("retry-after", "1"),
        Script::new().open_text("Half").cut(),
    ]);
    assert_eq!(parse(failures.to_jsonl()), failures);
}

#[test]
fn a_bad_file_is_named_with_its_place() {
    let ours = |rest: &str| format!("{{\"holdfast_recording\":1}}\n{rest}").into_bytes();
    for (bytes, start) in [
        (b" \n".to_vec(), "file: is empty"),
        (b"\nhello".to_vec(), "file:2: this is not a recording"),
        (b"{\n \"a\": 1\n}".to_vec(), "file:1: this is not an event"),
        (b"data: {\"choices\":[]}\n\n".to_vec(), "file: holds no event"),
        (b"data: {}\n\n\xff\xfe".to_vec(), "file:3: this is not UTF-8"),
        (b"event: a\ndata: {\"type\n\ndata: {}\n\n".to_vec(), "file:2: damaged JSON"),
        (b"data: {}\n\n<html>".to_vec(), "file:3: expected `event:`"),
        ("data:\u{a0}{}\n\n".into(), "file:1: damaged JSON"),
        (b"{\"type\":\"error\"}\n{]\n".to_vec(), "file:2: damaged JSON"),
        (b"{\"holdfast_recording\":2}".to_vec(), "file:1: this is format 2"),
        (ours(""), "file: holds no turn"),
        (ours(r#"{"event":{}}"#), "file:2: expected a `turn`"),
        (ours(r#"{"turn":{"stats":1}}"#), "file:2: damaged JSON: unknown field `stats`"),
        (ours(r#"{"turn":{"status":7}}"#), "file:2: 7 is not"),
        (ours(r#"{"turn":{"headers":{"a b":""}}}"#), "file:2: the header"),
    ] {
        let error = Recording::parse("file", &bytes).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
    assert!(
        Recording::load("absent.sse")
            .unwrap_err()
            .to_string()
            .starts_with("absent.sse: cannot be read")
    );
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn every_real_stream_loads_whole() {
    let streams = format!("{}/streams", std::env::var("HOLDFAST_CORPUS").unwrap());
    let expected: Value =
        serde_json::from_slice(&fs::read(format!("{streams}/expected.json")).unwrap()).unwrap();
    for (name, facts) in expected.as_object().unwrap() {
        let recording = Recording::load(format!("{streams}/{name}")).unwrap();
        let counts: Vec<_> = recording.turns().iter().map(|turn| turn.events().count()).collect();
        assert_eq!(counts, [facts["events"].as_u64().unwrap() as usize], "{name}");
    }
}

#[test]
fn a_number_in_a_request_reads_back_exactly() {
    let request = r#"{"request":{"top":2.2222222222222622e+27}}"#;
    let text =
        format!("{{\"holdfast_recording\":1}}\n\n{{\"turn\":{{\"status\":200}}}}\n{request}\n");
    assert_eq!(parse(&text).to_jsonl(), text);
}

use insta::assert_snapshot;

use crate::support::*;

fn user_with(fixtures: &[&str]) -> User {
    let user = User::with_token(says("Unused"));
    fixtures.iter().for_each(|name| user.copy_fixture(name));
    user
}

#[test]
fn replay_shows_a_cut_reply_being_kept_and_touches_no_state() {
    let user = user_with(&["hello.sse"]);
    user.save("config.toml", "not toml");
    assert_snapshot!(user.run("replay hello.sse --fault cut:50%"), @r"
    exit 3
    A holdfast is the root-like grip that anchors kelp to rock. It takes in no food; its only job is 
    ! warning: The connection ended before the reply did
    ! note: The reply is partial. What arrived was kept, and the request was not sent again
    ");
    assert_eq!(user.json("replay hello.sse --fault status:503 --fault end:event:1")["requests"], 3);
    assert_eq!((user.home.path().read_dir().unwrap().count(), user.backend.connections()), (2, 0));
}

#[test]
fn replay_prints_a_line_for_each_turn() {
    let user = user_with(&["tool-loop.holdfast.jsonl", "incomplete-mid-call.sse"]);
    assert_snapshot!(user.run("replay tool-loop.holdfast.jsonl incomplete-mid-call.sse --json"), @r#"
    exit 3
    {"finish":"tool-calls","text":"","refusal":"","reasoning":"","tool_calls":[{"name":"tide","call_id":"call_loop1_1","arguments":"{\"harbour\":\"Brest\"}"}],"usage":{"input_tokens":70,"cached_tokens":0,"output_tokens":24,"reasoning_tokens":8},"failure":null,"requests":1}
    {"finish":"stop","text":"High water in Brest is at 12:04.","refusal":"","reasoning":"","tool_calls":[],"usage":{"input_tokens":110,"cached_tokens":64,"output_tokens":12,"reasoning_tokens":0},"failure":null,"requests":1}
    {"finish":"max-tokens","text":"Saving the log.","refusal":"","reasoning":"","tool_calls":[],"usage":{"input_tokens":60,"cached_tokens":0,"output_tokens":16,"reasoning_tokens":0},"failure":null,"requests":1}
    ! warning: The reply reached the output limit
    ! note: The reply is partial. What arrived was kept, and the request was not sent again
    "#);
    assert_snapshot!(user.run("replay --sweep incomplete-mid-call.sse"), @r"
    exit 0
    incomplete-mid-call.sse: 60 cuts, 0 mishandled
    ");
}

#[test]
fn a_bad_recording_or_fault_is_named() {
    let user = user_with(&["hello.sse"]);
    user.save("empty.sse", "");
    user.save("notes.txt", "Buy rope\n");
    assert_snapshot!(user.run("replay hello.sse empty.sse"), @r"
    exit 2
    ! error: empty.sse: is empty
    ");
    assert_snapshot!(user.run("replay notes.txt"), @r"
    exit 2
    ! error: notes.txt:1: this is not a recording; expected an SSE body, one JSON event to a line, or a Holdfast recording
    ");
    assert_snapshot!(user.run("replay hello.sse --fault snip"), @r#"
    exit 2
    ! error: invalid value 'snip' for '--fault <FAULT>': "snip" is not a fault; use cut:AT, end:AT, stall:headers, stall:AT, error:AT:CODE, close:CODE:AT, status:STATUS[,HEADER=VALUE][:BODY], chunk:BYTES, chunk:seed:N, ping:MS, drop-idle:MS, handshake:hang, handshake:status:STATUS[:BODY] or handshake:max-message-bytes:N, where AT is event:N, byte:N or N%
    !
    ! For more information, try '--help'.
    "#);
    assert!(user.run("replay gone.sse").starts_with("exit 2\n! error: gone.sse"));
}

#[test]
fn mock_serves_a_recording_to_another_process() {
    use std::io::BufRead;
    let mut user = user_with(&["refusal.sse"]);
    let mut mock = Dialogue::start(user.command("mock refusal.sse --fault status:503"));
    let url = std::io::BufReader::new(mock.child.stdout.take().unwrap()).lines().next();
    user.variables.push(("HOLDFAST_BASE_URL", url.unwrap().unwrap()));
    let reply = user.json("ask Knot");
    assert_eq!(reply["requests"], 2);
    assert_eq!(reply["refusal"], user.json("replay refusal.sse")["refusal"]);
}

#[test]
fn explain_reads_pasted_text_or_a_case() {
    let user = user_with(&[]);
    assert_snapshot!(user.pipe("stream disconnected before completion", "explain"), @r"
    exit 0
    TRANSPORT: The connection ended before the reply did
    It may be sent again, unless output had begun.
    ! hint: Try again shortly
    ");
    let case = r#"{"via": "http", "status": 429, "headers": {"Retry-After": 2}, "body": {"detail": "Slow down"}}"#;
    assert_snapshot!(user.pipe(case, "explain --json"), @r#"
    exit 0
    {"code":"RATE_LIMIT","message":"The backend is limiting the rate of requests: Slow down","retry":true,"status":429,"request_id":null,"resets_at":null}
    "#);
    assert_snapshot!(user.pipe(" \n", "explain"), @r"
    exit 2
    ! error: stdin is empty
    ! hint: Pipe the error in, as in `holdfast explain < error.txt`
    ");
}

use std::fs;
use std::io::Read;

use serde_json::json;

use crate::support::*;

fn answer(text: &str, tokens: u64) -> Turn {
    Script::new().text(text).usage(tokens, 0, 0, 0).completed()
}

#[test]
fn a_session_compacts_with_progress_and_shows_its_windows() {
    let checkpoint = || Script::new().compaction("sealed").completed();
    let user =
        User::with_token([answer("A1", 250_000), checkpoint(), answer("A2", 25_840), checkpoint()]);
    user.run("ask --session ../knots --model gpt-5.5 U1");
    insta::assert_snapshot!(user.run("ask --session ../knots U2"), @"
    exit 0
    A2
    ! note: Compacting with gpt-5.5: the context reached its limit
    ! note: The context went from 250000 to about 2 tokens
    ");
    let shown = user.run("session show ../knots");
    assert!(shown.contains("25840 / 258400 tokens (10%)"), "{shown}");
    assert!(shown.contains("checkpoint by gpt-5.5, 250000 → 2 tokens"), "{shown}");

    assert_eq!(user.json("session compact ../knots")["reason"], "user_requested");
    let shown = user.json("session show ../knots --messages");
    assert_eq!(shown["windows"].as_array().unwrap().len(), 3);
    assert_eq!(shown["messages"][1], json!({"role": "assistant", "text": "A1", "partial": false}));
    assert_eq!(user.json("session list")[0]["name"], "../knots");

    assert_eq!(user.run("session delete ../knots"), "exit 0\n");
    insta::assert_snapshot!(user.run("session show ../knots"), @r#"
    exit 2
    ! error: there is no session named "../knots"
    ! hint: `holdfast session list` shows the sessions
    "#);
}

#[test]
fn promise_6_a_killed_ask_keeps_its_prompt_for_an_ask_with_none() {
    let user = User::with_token([Script::new().open_text("Half").stall(), answer("A1", 10)]);
    let mut child = user.command("ask --session s U1").spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert!(user.run("session delete s").starts_with("exit 1\n! error: A turn of this session"));
    child.kill().unwrap();
    child.wait().unwrap();

    assert_eq!(user.run("ask --session s"), "exit 0\nA1\n");
    assert_eq!(user.backend.requests()[1].full_input().len(), 1);
    assert!(user.run("ask --session s").starts_with("exit 2\n! error: there is nothing to ask"));
}

#[test]
fn auto_continue_says_where_the_seam_is() {
    let user = User::with_token([Script::new().open_text("One ").cut(), answer("two", 10)]);
    user.save("config.toml", "auto_continue = true");
    let output = user.run("ask U1");
    assert!(output.starts_with("exit 0\nOne two\n") && output.contains("to go on"), "{output}");
}

#[test]
fn a_damaged_log_is_named_by_line_and_costs_no_request() {
    let user = User::with_token([answer("A1", 10)]);
    user.run("ask --session s U1");
    let mut files = fs::read_dir(user.home.path().join("sessions")).unwrap();
    let log = files.find_map(|it| Some(it.unwrap().path()).filter(|it| it.is_file())).unwrap();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("\"sent\"", "sent")).unwrap();

    let output = user.run("ask --session s U2");
    assert!(
        output.starts_with("exit 1\n! error") && output.contains("line 3: not JSON"),
        "{output}"
    );
    assert_eq!(user.backend.request_count(), 1);
}

#[test]
fn a_tool_loop_runs_through_a_session_and_each_call_is_answered_once() {
    let calls = Script::named("a").tool_call("add", "{}").custom_call("patch", "x").completed();
    let user = User::with_token([calls, Turn::failure(400, ""), answer("Done", 10)]);
    user.run("ask --session s Go");
    user.save("sum", "3");
    insta::assert_snapshot!(user.run("ask --session s --tool-output call_b sum"), @"
    exit 2
    ! error: no call `call_b` is waiting for a result
    ! hint: These are: call_a_0, call_a_1
    ");
    let results = "ask --session s --tool-output call_a_0 sum --tool-output call_a_1 sum";
    assert!(user.run(results).starts_with("exit 1"));
    assert!(user.run(results).starts_with("exit 2\n! error: no call `call_a_0`"));

    assert_eq!(user.run("ask --session s"), "exit 0\nDone\n");
    let sent = user.backend.requests()[2].full_input();
    let outputs = json!([
        {"type": "function_call_output", "call_id": "call_a_0", "output": "3"},
        {"type": "custom_tool_call_output", "call_id": "call_a_1", "output": "3"},
    ]);
    assert_eq!(json!(sent[3..]), outputs);
}

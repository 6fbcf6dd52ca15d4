use crate::support::*;

/// `words`, with `holdfast client` as the user's command.
fn with_client(user: &User, words: &str, client: &str) -> String {
    let mut command = user.command(words);
    command.args(["--", env!("CARGO_BIN_EXE_holdfast")]).args(client.split(' '));
    show(&command.output().unwrap())
}

#[test]
fn what_ask_records_replays_the_same_and_records_the_same_over_either_transport() {
    let user = User::with_token([says("Bowline"), says("Bowline")]);
    let [sse, socket] = ["sse", "websocket"].map(|transport| {
        let live = user.json(&format!("ask Knot --transport {transport} --record {transport}"));
        assert_eq!(user.json(&format!("replay {transport}")), live);
        let file = std::fs::read_to_string(user.home.path().join(transport)).unwrap();
        let without_pause = |line: &str| {
            line.split(r#","after_ms""#).next().unwrap().trim_end_matches('}').to_owned()
        };
        file.lines().map(without_pause).collect::<Vec<_>>()
    });
    assert_eq!(sse, socket);
    assert!(user.run("ask Knot --record .").starts_with("exit 2\n! error: cannot record: ."));
    assert_eq!(user.backend.request_count(), 2);
}

#[test]
fn mock_records_a_command_and_then_holds_it_to_the_recording() {
    let mut user = User::with_token(says("Bowline"));
    let recorded = with_client(&user, "mock --record knot", "ask Knot");
    assert_eq!(recorded, "exit 0\nBowline\n! note: Turns recorded in knot: 1\n");
    user.variables.clear();
    let replay = |client| with_client(&user, "mock knot --match in-order", client);
    assert_eq!(replay("ask Knot"), "exit 0\nBowline\n");
    let drifted = replay("ask Hitch");
    assert!(drifted.starts_with("exit 1") && drifted.contains(r#"received: "Hitch""#), "{drifted}");
    assert!(replay("status").contains("turns never asked for: 1"));
    assert_eq!(user.backend.request_count(), 1);
}

#[test]
fn a_sweep_judges_the_users_own_command() {
    let user = User::with_token(says("Unused"));
    user.save("knot", says("Hi").to_sse());
    user.save("config.toml", "retry_backoff_ms = 0");
    let passed = with_client(&user, "replay --sweep knot", "ask Knot --json --transport sse");
    assert!(passed.starts_with("exit 0") && passed.contains(" 0 mishandled"), "{passed}");
    let idle = with_client(&user, "replay --sweep knot", "--version");
    assert!(idle.starts_with("exit 1") && idle.contains("never reached the cut"), "{idle}");
    assert!(
        user.run("replay --sweep knot -- ./gone")
            .starts_with("exit 2\n! error: cannot run `./gone`")
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_is_left_to_the_command_that_mock_runs() {
    use std::os::unix::process::CommandExt;

    let user = User::with_token(says("Unused"));
    user.save("knot", says("Hi").to_sse());
    // As a terminal does, this signals a whole process group, which is the test's own.
    let script = "trap 'sleep 0.3; echo cleaned up; exit 1' INT; kill -INT 0; sleep 9";
    let mut mock = user.command("mock knot -- /bin/sh -c");
    let output = mock.arg(script).process_group(0).output().unwrap();
    assert_eq!(show(&output), "exit 130\ncleaned up\n");
}

#[cfg(unix)]
#[test]
fn a_recording_that_runs_out_of_room_keeps_its_whole_turns() {
    let user = User::with_token([says("Short"), says(&"Long ".repeat(1000))]);
    let holdfast = env!("CARGO_BIN_EXE_holdfast");
    let script = "trap '' XFSZ; ulimit -f 32; \
                  exec \"$0\" mock --record knots -- /bin/sh -c '\"$0\" ask 1; \"$0\" ask 2' \"$0\"";
    let (mut limited, plain) = (std::process::Command::new("/bin/sh"), user.command(""));
    limited.env_clear().envs(plain.get_envs().filter_map(|(name, it)| Some((name, it?))));
    let output = limited.current_dir(&user.home).args(["-c", script, holdfast]).output().unwrap();
    assert!(show(&output).contains("! error: knots: File too large"), "{}", show(&output));
    assert_eq!(user.run("replay knots"), "exit 0\nShort\n");
}

#[test]
fn a_recorded_turn_updates_the_known_quota() {
    let user = User::with_token(Turn::failure(429, r#"{"error":{"type":"usage_limit_reached"}}"#));
    assert!(user.run("ask Knot --record knot").starts_with("exit 1"));
    assert_eq!(user.json("status")["quota"], "exhausted");
}

#[test]
fn recording_a_turn_does_not_move_its_session_to_another_backend() {
    let thinks = || Script::new().reasoning("").text("Yes").completed();
    let user = User::with_token([thinks(), thinks(), thinks()]);
    for flags in ["", " --record knot", ""] {
        let output = user.run(&format!("ask Knot --session s{flags}"));
        assert!(output.starts_with("exit 0\nYes\n") && !output.contains("context"), "{output}");
    }
    let sizes = Vec::from_iter(user.backend.requests().iter().map(|it| it.full_input().len()));
    assert_eq!(sizes, [1, 4, 7]);
}

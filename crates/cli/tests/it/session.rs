use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use holdfast_replay::{Backend, Script, Turn, made_up_token};
use serde_json::{Value, json};
use tempfile::TempDir;

struct User {
    backend: Backend,
    home: TempDir,
}

impl User {
    fn new<const N: usize>(turns: [Turn; N]) -> Self {
        Self { backend: Backend::start(turns).unwrap(), home: tempfile::tempdir().unwrap() }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_holdfast"));
        command.args(words.split(' ')).env_clear().stdin(Stdio::null()).envs([
            ("HOLDFAST_HOME", self.home.path().display().to_string()),
            ("HOLDFAST_BASE_URL", self.backend.url()),
            ("HOLDFAST_AUTH_URL", self.backend.url()),
            ("HOLDFAST_ACCESS_TOKEN", made_up_token()),
        ]);
        command
    }

    /// The exit status, then stdout and stderr.
    fn run(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        format!("{}: {text}", output.status.code().unwrap())
    }

    fn json(&self, words: &str) -> Value {
        serde_json::from_slice(&self.command(words).output().unwrap().stdout).unwrap()
    }
}

fn answer(text: &str, tokens: u64) -> Turn {
    Script::new().text(text).usage(tokens, 0, 0, 0).completed()
}

#[test]
fn a_session_compacts_with_progress_and_shows_its_windows() {
    let checkpoint = || Script::new().compaction("sealed").completed();
    let user = User::new([answer("A1", 250_000), checkpoint(), answer("A2", 25_840), checkpoint()]);
    user.run("ask --session ../knots --model gpt-5.5 U1");
    insta::assert_snapshot!(user.run("ask --session ../knots U2"), @"
    0: A2
    note: Compacting with gpt-5.5: the context reached its limit
    note: The context went from 250000 to about 2 tokens
    ");
    let shown = user.run("session show ../knots");
    assert!(shown.contains("25840 / 258400 tokens (10%)"), "{shown}");
    assert!(shown.contains("checkpoint by gpt-5.5, 250000 → 2 tokens"), "{shown}");

    assert_eq!(user.json("session compact ../knots --json")["reason"], "user_requested");
    let shown = user.json("session show ../knots --messages --json");
    assert_eq!(shown["windows"].as_array().unwrap().len(), 3);
    assert_eq!(shown["messages"][1], json!({"role": "assistant", "text": "A1", "partial": false}));
    assert_eq!(user.json("session list --json")[0]["name"], "../knots");

    assert_eq!(user.run("session delete ../knots"), "0: ");
    insta::assert_snapshot!(user.run("session show ../knots"), @r#"
    2: error: there is no session named "../knots"
    hint: `holdfast session list` shows the sessions
    "#);
}

#[test]
fn promise_6_a_killed_ask_keeps_its_prompt_for_an_ask_with_none() {
    let user = User::new([Script::new().open_text("Half").stall(), answer("A1", 10)]);
    let mut child = user.command("ask --session s U1").stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert!(user.run("session delete s").starts_with("1: error: A turn of this session"));
    child.kill().unwrap();
    child.wait().unwrap();

    assert_eq!(user.run("ask --session s"), "0: A1\n");
    assert_eq!(user.backend.requests()[1].full_input().len(), 1);
    assert!(user.run("ask --session s").starts_with("2: error: there is nothing to ask"));
}

#[test]
fn auto_continue_says_where_the_seam_is() {
    let user = User::new([Script::new().open_text("One ").cut(), answer("two", 10)]);
    fs::write(user.home.path().join("config.toml"), "auto_continue = true").unwrap();
    let output = user.run("ask U1");
    assert!(output.starts_with("0: One two\n") && output.contains("to go on"), "{output}");
}

#[test]
fn a_damaged_log_is_named_by_line_and_costs_no_request() {
    let user = User::new([answer("A1", 10)]);
    user.run("ask --session s U1");
    let mut files = fs::read_dir(user.home.path().join("sessions")).unwrap();
    let log = files.find_map(|it| Some(it.unwrap().path()).filter(|it| it.is_file())).unwrap();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("\"sent\"", "sent")).unwrap();

    let output = user.run("ask --session s U2");
    assert!(output.starts_with("1: error") && output.contains("line 3: not JSON"), "{output}");
    assert_eq!(user.backend.request_count(), 1);
}

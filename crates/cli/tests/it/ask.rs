use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

#[test]
fn a_whole_reply() {
    let user = User::with_token([says("The bowline."), says("The bowline.")]);
    assert_snapshot!(user.pipe("Piped\n", "ask Knot --system Terse --effort HIGH --fast -m gpt-x"), @r"
    exit 0
    The bowline.
    ");
    let sent = user.backend.requests()[0].json();
    assert_eq!(sent["input"][1]["content"][0]["text"], "Knot\n\nPiped\n");
    let asked = json!([sent["model"], sent["reasoning"]["effort"], sent["service_tier"]]);
    assert_eq!(asked, json!(["gpt-x", "high", "priority"]));
    assert_snapshot!(user.run("ask Knot --json --transport sse"), @r#"
    exit 0
    {"finish":"stop","text":"The bowline.","refusal":"","reasoning":"","tool_calls":[],"usage":{"input_tokens":20,"cached_tokens":0,"output_tokens":10,"reasoning_tokens":0},"failure":null,"requests":1}
    "#);
}

#[test]
fn each_way_for_a_turn_to_end() {
    let ending = |turn: Turn| User::with_token(turn).run("ask Knot");
    let text = || Script::named("a").text("So far");
    assert_snapshot!(ending(text().tool_call("shell", r#"{"cmd":"ls"}"#).completed()), @r#"
    exit 0
    So far
    {"name":"shell","call_id":"call_a_1","arguments":"{\"cmd\":\"ls\"}"}
    "#);
    assert_snapshot!(ending(text().cut()), @r"
    exit 3
    So far
    ! warning: The connection ended before the reply did
    ! note: The reply is partial. What arrived was kept, and the request was not sent again
    ");
    assert_snapshot!(ending(text().incomplete("max_output_tokens")), @r"
    exit 3
    So far
    ! warning: The reply reached the output limit
    ! note: The reply is partial. What arrived was kept, and the request was not sent again
    ");
    assert_snapshot!(ending(text().open_call("shell", "{").cut()), @r"
    exit 1
    So far
    ! error: The reply broke off after output began, so the request was not sent again (The connection ended before the reply did)
    ! hint: No tool call was handed over, so it is safe to ask again
    ");
    assert_snapshot!(ending(Refusal::error(429, "usage_limit_reached", "").header("x-request-id", "r1").into()), @r"
    exit 1
    ! error: This account has used up its Codex quota [request r1]
    ! hint: Ask again after the reset; `holdfast usage` shows each limit
    ");
}

#[test]
fn a_retry_is_mentioned_once_and_an_unquoted_prompt_is_whole() {
    let user = User::with_token([Script::new().cut(), Script::new().cut(), says("Hi")]);
    assert_snapshot!(user.run("ask Name a knot --transport sse"), @r"
    exit 0
    Hi
    ! note: Tried again after: The connection ended before the reply did
    ");
    assert_eq!(user.backend.requests()[0].json()["input"][0]["content"][0]["text"], "Name a knot");
}

#[test]
fn a_failure_is_told_in_the_language_of_the_locale() {
    let mut user = User::with_token(Refusal::error(429, "usage_limit_reached", ""));
    user.variables.push(("LANG", "zh_CN.UTF-8".into()));
    let failure = &user.json("ask Knot")["failure"];
    assert_eq!(failure["code"], "QUOTA");
    if cfg!(target_os = "linux") {
        assert_eq!(failure["message"], "此账号的 Codex 额度已用完");
    }
}

#[test]
fn everyday_messages_are_in_the_language_of_the_locale() {
    let mut user = User::with_token(says("Hi"));
    user.variables.push(("LANG", "zh_CN.UTF-8".into()));
    if cfg!(target_os = "linux") {
        assert!(user.run("ask").contains("错误: 没有要提问的内容"));
        assert!(user.run("session show s").contains("没有名为 \"s\" 的会话"));
        assert!(user.run("status").contains("额度：未知"));
    }
}

#[test]
fn control_sequences_stay_text() {
    let hostile = "a\x1b]52;c;x\x07b\u{9b}2J\rc\x7f";
    let user = User::with_token([
        says(hostile),
        says(hostile),
        Refusal::error(400, "bad", hostile).into(),
    ]);
    assert_snapshot!(user.run("ask Knot"), @r"
    exit 0
    a␛]52;c;x␇b\u{9b}2Jc\u{7f}
    ");
    let json = user.run("ask Knot --json");
    let read_back: serde_json::Value = serde_json::from_str(json.lines().nth(1).unwrap()).unwrap();
    assert_eq!(read_back["text"], hostile);
    assert!(!(json + &user.run("ask Knot")).contains(|it: char| it.is_control() && it != '\n'));
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_text_so_far() {
    use std::io::Read;
    let user = User::with_token(Script::new().open_text("So far").stall());
    let mut child = user.command("ask Knot").spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; "So far".len()]).unwrap();
    let kill = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_snapshot!(show(&child.wait_with_output().unwrap()), @r"
    exit 130

    ! error: Cancelled
    ");
}

#[test]
fn tools_and_schemas_are_read_as_people_save_them() {
    let user = User::with_token(Recording::from_iter((0..3).map(|_| says("{}"))));
    let tools =
        as_people_save("[\n{\"type\": \"Function \", \"function\": {\"name\": \"add\"}}\n]");
    for (tools, schema) in tools.iter().zip(as_people_save("{\n\"type\": \"object\"\n}")) {
        user.save("tools.json", tools);
        user.save("schema.json", schema);
        assert_eq!(
            user.run("ask Knot -m gpt-x --tools tools.json --schema schema.json"),
            "exit 0\n{}\n"
        );
    }
    for sent in user.backend.requests().iter().map(|it| it.json()) {
        assert_eq!(sent["tools"][0]["name"], "add");
        assert_eq!(sent["text"]["format"]["schema"], json!({"type": "object"}));
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let user = User::with_token(says("Hi"));
    user.save("tools.json", "[\n{\"name\": \"two words\"}\n]");
    user.save("logo.png", "<svg xmlns='http://www.w3.org/2000/svg'/>");
    assert_snapshot!(user.run("ask"), @r#"
    exit 2
    ! error: there is nothing to ask
    ! hint: Give a prompt, as in `holdfast ask "Name a knot"`, or pipe one in
    "#);
    assert_snapshot!(user.run("ask Knot --tools tools.json"), @r#"
    exit 2
    ! error: tools.json: a function tool needs a `name` of 1 to 64 letters, digits, `_` or `-` at line 3 column 1
    ! hint: A tools file is JSON such as [{"name": "add", "parameters": {"type": "object"}}]
    "#);
    assert_snapshot!(user.run("ask Knot --schema tools.json"), @r#"
    exit 2
    ! error: tools.json: invalid type: sequence, expected an object at line 1 column 0
    ! hint: A schema file is JSON such as {"type": "object", "properties": {}}
    "#);
    assert_snapshot!(user.run("ask Knot --image logo.png"), @r"
    exit 2
    ! error: logo.png: SVG is not supported; use PNG, JPEG, WebP or GIF
    ");
    assert_snapshot!(user.run("ask Knot --effort most"), @r"
    exit 2
    ! error: invalid value 'most' for '--effort <EFFORT>': expected one of: none, minimal, low, medium, high, xhigh, max
    !
    ! For more information, try '--help'.
    ");
    assert_snapshot!(user.pipe([0xff, 0, 1], "ask Knot"), @r"
    exit 2
    ! error: stdin: it is not UTF-8 text
    ! hint: Save or convert it as UTF-8
    ");
    assert_eq!(user.backend.connections(), 0);
}

#[test]
fn an_image_is_attached_by_its_bytes() {
    let user = User::with_token(says("A dot"));
    let dot =
        b"GIF89a\x01\0\x01\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    user.save("dot.txt", dot);
    assert_eq!(user.run("ask What --image dot.txt"), "exit 0\nA dot\n");
    let image = &user.backend.requests()[0].json()["input"][0]["content"][1];
    assert!(image["image_url"].as_str().unwrap().starts_with("data:image/"), "{image}");
}

#[test]
fn an_open_stdin_is_named_as_the_wait_and_a_lone_dash_stands_for_it() {
    let user = User::with_token(says("Hi"));
    let mut ask = Dialogue::start(user.command("ask -"));
    ask.word_starting("`</dev/null`");
    std::io::Write::write_all(&mut ask.child.stdin.take().unwrap(), b"Name a knot").unwrap();
    ask.end(0);
    assert_eq!(user.backend.requests()[0].full_input()[0]["content"][0]["text"], "Name a knot");
}

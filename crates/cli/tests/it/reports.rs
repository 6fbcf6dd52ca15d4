//! Settings, and the commands that report on the account.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

#[test]
fn config_is_read_as_people_save_it_and_a_flag_outranks_it() {
    let user = User::with_token(Recording::from_iter((0..3).map(|_| says("Hi"))));
    for config in as_people_save("model = \"gpt-x\"\neffort = \"High\"\ntransport = \"sse\"") {
        user.save("config.toml", config);
        assert_eq!(user.run("ask Knot --model gpt-y"), "exit 0\nHi\n");
    }
    for sent in user.backend.requests().iter().map(|it| it.json()) {
        assert_eq!(json!([sent["model"], sent["reasoning"]["effort"]]), json!(["gpt-y", "high"]));
    }
    assert_eq!(user.backend.handshakes(), 0);
}

#[test]
fn a_mistake_in_the_config_is_given_with_its_line() {
    let user = User::with_token(says("Hi"));
    let mistake = |line: &str| {
        user.save("config.toml", format!("fast = false\n\n{line}\n"));
        user.run("ask Knot")
    };
    assert_snapshot!(mistake("Transprot = 'sse'"), @r"
    exit 2
    ! error: ./config.toml, line 3: there is no setting `Transprot` here
    ! hint: Did you mean `transport`?
    ");
    assert_snapshot!(mistake("[images]\nmax_pixel = 1"), @r"
    exit 2
    ! error: ./config.toml, line 4: there is no setting `max_pixel` here
    ! hint: Did you mean `max_pixels`?
    ");
    assert_snapshot!(mistake("transport = 'pigeon'"), @r"
    exit 2
    ! error: ./config.toml, line 3: expected one of: auto, sse, websocket, websocket-cached
    ");
    assert_snapshot!(mistake("max_retries = 99"), @r"
    exit 2
    ! error: ./config.toml, line 3: `max_retries` is from 0 to 10
    ");
    assert_snapshot!(mistake("models = ['gpt-nope']"), @r#"
    exit 2
    ! error: config.toml: in `models`, "gpt-nope" is not in the catalog
    ! hint: `holdfast models --all` reads the catalog again, and lists it
    "#);
    assert_snapshot!(mistake("proxy = 'ftp://me:secret@localhost'"), @r"
    exit 2
    ! error: ./config.toml, line 3: `proxy` is `direct`, or a URL such as http://host:3128 or socks5h://host
    ");
    assert_snapshot!(mistake("proxy = http://me:secret@localhost"), @r"
    exit 2
    ! error: ./config.toml, line 3: string values must be quoted, expected literal string
    ");
    assert_snapshot!(mistake("[images]\nmax_bytes = 0"), @r"
    exit 2
    ! error: ./config.toml, line 3: in `images`, the image setting `max_bytes` is 0; use a whole number from 4096 to 15728640, or leave it out
    ");
}

#[test]
fn usage_is_drawn_as_bars() {
    let user = User::with_token(says("Hi"));
    let window = |used: f64, hours: u64| json!({"used_percent": used, "limit_window_seconds": hours * 3600, "reset_at": 1_700_000_000});
    let limit = json!({"primary_window": window(99.5, 168), "secondary_window": window(40.0, 5)});
    user.backend.set_body("/wham/usage", json!({"plan_type": "pro", "rate_limit": limit}));
    assert_snapshot!(user.run("usage"), @r"
    exit 0
    Plan: pro
       5 hours  ████████░░░░░░░░░░░░  40%  reset at 2023-11-14 22:13
        7 days  ███████████████████░  99%  reset at 2023-11-14 22:13
    ");
    assert_eq!(user.json("usage")["limits"][0]["windows"][0]["minutes"], 300);
    user.backend.set_response("/wham/usage", Refusal::new(401, ""));
    assert_snapshot!(user.run("usage"), @r"
    exit 1
    ! error: The access token was refused
    ! hint: Renew HOLDFAST_ACCESS_TOKEN, or unset it and run `holdfast login`
    ");
}

#[test]
fn models_come_from_the_backend_and_then_from_the_cache() {
    let user = User::with_token(says("Hi"));
    let model = |slug: &str, visibility: &str| json!({"slug": slug, "visibility": visibility, "context_window": 272_000});
    user.backend.set_body(
        "/models",
        json!({"models": [model("gpt-next", "list"), model("gpt-old", "hide")]}),
    );
    assert!(user.run("models --all").contains("gpt-old          272k    (hidden)"));
    assert_snapshot!(user.run("models"), @r"
    exit 0
    gpt-next    272k    (default)
    ");
    user.backend.set_response("/models", Refusal::new(503, ""));
    assert_snapshot!(user.run("models"), @r"
    exit 0
    gpt-next    272k    (default)
    ! warning: The backend is overloaded
    ! note: This is the list last read
    ");
    user.run("ask Knot");
    assert_eq!(user.backend.requests()[0].json()["model"], "gpt-next");
}

#[test]
fn doctor_spends_no_quota_and_says_what_to_do() {
    let without_version = |report: String| {
        report.lines().filter(|it| !it.starts_with("holdfast ")).collect::<Vec<_>>().join("\n")
    };
    let user = User::with_token(says("Hi"));
    assert_snapshot!(without_version(user.run("doctor")), @r"
    exit 0
    ok       config     defaults
    ok       proxy      direct
    ok       sign-in    HOLDFAST_ACCESS_TOKEN
    skipped  tls        the backend is plain HTTP on loopback
    ok       sse        the catalog was read over the connection that SSE uses
    ok       websocket  a socket opened
    ");
    user.backend.inject("handshake:status:426".parse().unwrap());
    user.backend.set_response("/models", Refusal::new(403, "<html>Just a moment...</html>"));
    assert_snapshot!(without_version(user.run("doctor")), @r"
    exit 1
    ok       config     defaults
    ok       proxy      direct
    ok       sign-in    HOLDFAST_ACCESS_TOKEN
    skipped  tls        the backend is plain HTTP on loopback
    failed   sse        The network edge blocked the request before it reached the server (route: direct)
                        Try another network, or set `proxy` in config.toml
    warning  websocket  No WebSocket could be opened: HTTP 426
                        Turns go over SSE, which uploads the whole history each time
    ");
    assert!(user.backend.requests().is_empty());
    assert_snapshot!(without_version(User::signed_out(user.backend).run("doctor")), @r"
    exit 1
    ok       config     defaults
    ok       proxy      direct
    failed   sign-in    Not signed in
                        Run `holdfast login`
    skipped  tls        an earlier check failed
    skipped  sse        an earlier check failed
    skipped  websocket  an earlier check failed
    ");
}

#[test]
fn status_remembers_a_spent_quota_without_the_network() {
    let user = User::with_token(Refusal::error(429, "usage_limit_reached", ""));
    assert_eq!(user.json("status")["quota"], "unknown");
    user.run("ask Knot");
    let connections = user.backend.connections();
    assert_eq!(user.json("status")["quota"], "exhausted");
    assert_eq!(user.backend.connections(), connections);
}

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use holdfast_replay::TlsFront;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::*;

fn user() -> User {
    User::signed_out(Backend::answer_with(|_| says("Hi")).unwrap())
}

fn signed_in_with_an_expired_token(user: User) -> User {
    user.issuer.set_token_lifetime(Duration::ZERO);
    user.sign_in();
    user.issuer.set_token_lifetime(Duration::from_secs(86_400));
    user
}

#[test]
fn a_device_code_signs_in_and_sign_out_is_final() {
    let user = user();
    assert_snapshot!(user.run("ask Knot"), @r"
    exit 1
    ! error: Not signed in
    ! hint: Run `holdfast login`
    ");
    user.sign_in();
    assert_eq!(user.json("status")["account_id"], holdfast_replay::ACCOUNT_ID);
    assert_eq!(user.run("ask Knot"), "exit 0\nHi\n");
    assert_snapshot!(user.run("logout"), @r"
    exit 0
    ! note: Signed out
    ");
    assert_eq!(user.issuer.live_grants(), 0);
    assert_snapshot!(user.run("status"), @r"
    exit 0
    Not signed in
    ! hint: Run `holdfast login`
    ");
}

#[tokio::test]
async fn a_redirect_can_be_pasted_from_another_machine() {
    let user = user();
    let mut login = Dialogue::start(user.command("login --no-browser"));
    let page = login.word_starting("http://") + "&decision=allow";
    let browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let redirect = browser.build().unwrap().get(page).send().await.unwrap();
    let address = redirect.headers()["location"].to_str().unwrap();
    write!(login.child.stdin.as_mut().unwrap(), "oops\r\n {address}\r\n").unwrap();
    login.end(0);
    assert_eq!(user.json("status")["signed_in"], true);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_signs_in() {
    let (user, profile) = (user(), tempfile::tempdir().unwrap());
    let mut login = Dialogue::start(user.command("login --no-browser"));
    let mut chromium = Command::new(env::var("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|it| it.stdout == b"0\n");
    chromium.args(is_root.then_some("--no-sandbox")).env("HOME", profile.path());
    chromium.arg(format!("--user-data-dir={}", profile.path().display())).arg("--dump-dom");
    let page = chromium.arg(login.word_starting("http://") + "&decision=allow").output().unwrap();
    assert!(show(&page).to_lowercase().contains("signed in"), "{}", show(&page));
    login.end(0);
    assert_eq!(user.run("ask Knot"), "exit 0\nHi\n");
}

#[test]
fn field_fault_18_sixty_four_processes_make_one_refresh_and_all_succeed() {
    let user = signed_in_with_an_expired_token(user());
    let asks: Vec<_> = (0..64).map(|_| user.command("ask Knot").spawn().unwrap()).collect();
    for ask in asks {
        assert_eq!(show(&ask.wait_with_output().unwrap()), "exit 0\nHi\n");
    }
    assert_eq!((user.issuer.refreshes(), user.backend.request_count()), (1, 64));
}

#[test]
fn field_fault_20_a_401_gets_one_refresh_and_one_resend() {
    let refused = || Turn::from(Refusal::error(401, "token_expired", "Expired"));
    let closed = Turn::failure(402, r#"{"detail":{"code":"deactivated_workspace"}}"#);
    for transport in ["sse", "auto"] {
        let turns = [refused(), says("Hi"), refused(), refused(), closed.clone()];
        let user = User::signed_out(Backend::start(turns).unwrap());
        user.sign_in();
        for expected in [json!([null, 2, 1]), json!(["AUTH", 2, 2]), json!(["AUTH", 1, 2])] {
            let reply = user.json(&format!("ask Knot --transport {transport}"));
            let found =
                json!([reply["failure"]["code"], reply["requests"], user.issuer.refreshes()]);
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn a_rejected_grant_is_no_longer_signed_in() {
    let mut user = signed_in_with_an_expired_token(user());
    user.issuer = Issuer::start().unwrap();
    assert_snapshot!(user.run("ask Knot"), @r"
    exit 1
    ! error: The sign-in is no longer valid
    ! hint: Run `holdfast login`
    ");
    user.run("ask Knot");
    assert_eq!((&user.json("status")["signed_in"], user.issuer.refreshes()), (&json!(false), 1));
}

#[test]
fn field_fault_22_an_edge_page_keeps_the_grant_and_prints_no_html() {
    let page = Turn::failure(403, "<html><title>Just a moment...</title></html>");
    let user = User::signed_out(Backend::start(page.header("content-type", "text/html")).unwrap());
    user.sign_in();
    assert_snapshot!(user.run("ask Knot --transport sse"), @r"
    exit 1
    ! error: The network edge blocked the request before it reached the server (route: direct)
    ! hint: Try another network, or set `proxy` in config.toml
    ");
    assert_eq!((&user.json("status")["signed_in"], user.issuer.refreshes()), (&json!(true), 0));
}

/// An HTTP proxy that tunnels to loopback ports and nowhere else, and counts its tunnels.
fn start_proxy() -> (String, Arc<Mutex<usize>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, tunnels) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
    let count: Arc<Mutex<usize>> = Arc::clone(&tunnels);
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let port = head[0].strip_prefix("CONNECT 127.0.0.1:").unwrap().split(' ').next();
            let server = TcpStream::connect(("127.0.0.1", port.unwrap().parse().unwrap())).unwrap();
            *count.lock().unwrap() += 1;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}

#[test]
fn field_fault_21_one_proxy_and_one_trust_root_serve_every_request() {
    let (mut user, (proxy, tunnels)) = (user(), start_proxy());
    let [backend, issuer] =
        [user.backend.address(), user.issuer.address()].map(|it| TlsFront::start(it).unwrap());
    user.issuer.set_public_url(issuer.origin());
    user.variables.extend([
        ("HOLDFAST_BASE_URL", backend.origin()),
        ("HOLDFAST_AUTH_URL", issuer.origin()),
        ("HTTPS_PROXY", proxy.clone()),
    ]);
    let untrusted = user.run("login --device");
    assert!(untrusted.contains(&format!("not trusted (route: proxy {proxy})")), "{untrusted}");

    user.save("roots.pem", [backend.authority(), issuer.authority()].concat());
    user.variables.push(("SSL_CERT_FILE", "roots.pem".into()));
    let mut user = signed_in_with_an_expired_token(user);
    let new_tunnels = || std::mem::take(&mut *tunnels.lock().unwrap());
    assert!(new_tunnels() >= 2, "the refused sign-in, and the one that worked");
    assert_eq!((user.run("ask Knot --transport sse").as_str(), new_tunnels()), ("exit 0\nHi\n", 2));
    assert_eq!(user.issuer.refreshes(), 1);
    assert_eq!(
        (user.run("ask Knot --transport websocket").as_str(), new_tunnels()),
        ("exit 0\nHi\n", 1)
    );
    assert_eq!(user.json("doctor")["checks"][3]["status"], "ok");

    new_tunnels();
    user.variables.push(("NO_PROXY", "127.0.0.1".into()));
    assert_eq!((user.run("ask Knot").as_str(), new_tunnels()), ("exit 0\nHi\n", 0));
}

#[test]
fn promise_7_no_token_is_printed_at_the_most_verbose_level() {
    let mut turns = 0;
    let quoting = move |request: &holdfast_replay::Received| {
        turns += 1;
        let quote = format!("Bad header {}", request.header("authorization").unwrap());
        match turns % 4 {
            0 => says("Hi"),
            1 => Refusal::error(401, "token_expired", &quote).into(),
            2 => Script::new().failed("server_error", &quote),
            _ => Refusal::error(400, "bad_request", &quote).into(),
        }
    };
    let user = User::signed_out(Backend::answer_with(quoting).unwrap());
    let mut said = user.sign_in();
    for words in [
        "ask Knot",
        "ask Knot --json",
        "ask Knot --transport sse --json",
        "status",
        "status --json",
        "doctor",
        "usage",
        "models",
        "logout",
    ] {
        said += &user.run(&format!("-vv {words}"));
    }
    for cached in user.home.path().join("cache").read_dir().unwrap() {
        said += &fs::read_to_string(cached.unwrap().path()).unwrap();
    }
    assert!(
        said.contains("DEBUG") && said.contains("Bad header") && user.issuer.refreshes() > 0,
        "{said}"
    );
    let secrets = user.issuer.secrets();
    for part in secrets.iter().flat_map(|secret| secret.split('.')).filter(|it| it.len() > 20) {
        assert!(!said.contains(part), "{part} is in {said}");
    }
    assert!(!said.contains("Knot"), "a prompt was logged");
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn what_the_issuer_is_sent_agrees_with_the_codex_cli() {
    /// A request's path and encoding, its fields, and the values that are not the issuer's own.
    fn shape(path: &str, encoding: &str, body: &Value) -> Value {
        let form = body.as_str().map(|form| {
            form.split('&')
                .filter_map(|it| it.split_once('='))
                .map(|(k, v)| (k.into(), v.into()))
                .collect()
        });
        let mut fields = form.unwrap_or_else(|| body.as_object().unwrap().clone());
        let fixed = ["client_id", "grant_type", "refresh_reason", "token_type_hint"];
        fields
            .iter_mut()
            .filter(|(name, _)| !fixed.contains(&name.as_str()))
            .for_each(|it| *it.1 = Value::Null);
        json!([path, encoding, fields])
    }
    let turns = [Refusal::error(401, "token_expired", "").into(), says("Hi")];
    let user = signed_in_with_an_expired_token(User::signed_out(Backend::start(turns).unwrap()));
    user.run("ask Knot");
    user.run("logout");
    let mut ours = Vec::from_iter(user.issuer.requests().iter().map(|it| {
        let body = Some(it.json()).filter(Value::is_object);
        let body = body.unwrap_or_else(|| String::from_utf8_lossy(&it.body).into());
        shape(it.path(), it.header("content-type").unwrap(), &body)
    }));
    ours.dedup();

    let capture = env::var("HOLDFAST_CORPUS").unwrap() + "/requests/09-codex-oauth.json";
    let capture: Value = serde_json::from_slice(&fs::read(capture).unwrap()).unwrap();
    let theirs = capture["requests"].as_array().unwrap().iter().map(|it| {
        shape(
            it["path"].as_str().unwrap(),
            it["headers"]["content-type"].as_str().unwrap(),
            &it["body"],
        )
    });
    assert_eq!(ours, theirs.collect::<Vec<_>>());
}

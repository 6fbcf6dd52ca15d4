use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use holdfast_replay::*;
use serde_json::{Value, json};

use crate::support::{chunks, connect, exchange, http};

fn record(backend: &Backend, path: &Path) -> Recorder {
    Recorder::to(backend.url().parse().unwrap()).start(path).unwrap()
}

fn events(turn: &Turn) -> Vec<Value> {
    turn.events().map(|event| serde_json::from_slice(event).unwrap()).collect()
}

#[tokio::test]
async fn promise_7_no_secret_is_recorded_even_when_spread_over_deltas() {
    let token = token_for("acct-0123456789", SystemTime::now());
    let said = format!("Mail\nada@corp.test of acct-0123456789, é {token}.");
    let arguments = json!({"to": "Ada\nada@corp.test"}).to_string();
    let characters: Vec<char> = said.chars().collect();
    let script = Script::new().response_field("safety_identifier", "user-9f8e7d");
    let script =
        script.deltas(characters.chunks(3).map(String::from_iter)).tool_call("mail", &arguments);
    let turn = script
        .completed()
        .header("set-cookie", "sid=9f8e7d")
        .header("x-codex-turn-state", "9f8e7d");
    let refusal = Turn::failure(401, json!({"detail": format!("Bad {token}")}).to_string());
    let backend = Backend::start([turn.clone(), refusal]).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/run.holdfast.jsonl");
    let ask = async |base_url: String| {
        let url = base_url.replace("/backend-api", "/any/v1/responses");
        let body =
            json!({"input": [said], "user": "user-9f8e7d", "client_metadata": {"a": "9f8e7d"}});
        http().post(url).bearer_auth(&token).json(&body).send().await.unwrap()
    };
    let recorder = record(&backend, &path);
    assert_eq!(ask(recorder.url()).await.bytes().await.unwrap(), turn.to_sse());
    assert_eq!(ask(recorder.url()).await.status(), 401);
    assert_eq!(recorder.finish().unwrap(), 2);
    assert_eq!(backend.requests()[0].header("authorization"), Some(&*format!("Bearer {token}")));

    let file = std::fs::read_to_string(&path).unwrap();
    for secret in ["corp", "0123456789", "eyJ", "9f8e7d", "obfuscation"] {
        assert!(!file.contains(secret), "{secret} in {file}");
    }
    let recording = Recording::load(&path).unwrap();
    let recorded = events(&recording.turns()[0]);
    let joined = |kind: &str| -> String {
        let deltas = recorded.iter().filter(|it| it["type"] == format!("response.{kind}.delta"));
        deltas.map(|it| it["delta"].as_str().unwrap()).collect()
    };
    assert_eq!(joined("output_text"), "Mail\nuser@example.com of redacted, é redacted.");
    assert_eq!(joined("function_call_arguments"), r#"{"to":"Ada\nuser@example.com"}"#);

    let replay = Backend::builder().matching(Matching::InOrder).start(recording).unwrap();
    assert_eq!([ask(replay.url()).await.status(), ask(replay.url()).await.status()], [200, 401]);
    replay.verify().unwrap();
}

#[tokio::test]
async fn a_socket_is_recorded_with_whole_requests_and_without_its_own_affairs() {
    let turns =
        [Script::new().tool_call("clock", "{}").completed(), Script::new().text("Noon").cut()];
    let backend = Backend::start(turns).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let recorder = record(&backend, &path);
    let mut socket = connect(&recorder.url()).await.unwrap();
    let mut next = async |previous: Value, mut request: Value| {
        request["previous_response_id"] = previous;
        exchange(&mut socket, request).await.pop().unwrap()
    };
    next("resp_gone".into(), json!({"input": ["stale"]})).await;
    let warm = next(Value::Null, json!({"input": ["rules"], "generate": false})).await;
    let call = next(warm["response"]["id"].clone(), json!({"input": ["time?"]})).await;
    assert_eq!(next(call["response"]["id"].clone(), json!({"input": ["12:00"]})).await, "dropped");
    assert_eq!(recorder.finish().unwrap(), 2);

    let recording = Recording::load(&path).unwrap();
    let request = recording.turns()[1].request().unwrap();
    assert_eq!(request, &json!({"input": backend.requests()[3].full_input()}));
    assert_eq!(request["input"].as_array().unwrap().len(), 4);
    assert!(recording.to_jsonl().contains(r#""faults":["cut:100%"]"#));
}

#[tokio::test]
async fn a_cut_reaches_the_client_and_the_recording() {
    let turn = Script::new().open_text("Half").cut();
    let backend = Backend::start(turn.clone()).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let recorder = record(&backend, &path);
    let (live, is_clean) = chunks(&recorder.url()).await;
    assert_eq!((live.concat(), is_clean), (turn.to_sse(), false));
    let replay = Backend::start(Recording::load(&path).unwrap()).unwrap();
    let (replayed, is_clean) = chunks(&replay.url()).await;
    assert!(!is_clean && String::from_utf8(replayed.concat()).unwrap().contains("Half"));
}

#[tokio::test]
async fn a_run_with_no_turn_leaves_the_old_recording_alone() {
    let backend = Backend::start(Script::new()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept");
    std::fs::write(&path, "old").unwrap();
    let recorder = record(&backend, &path);
    let usage = http().get(format!("{}/wham/usage", recorder.url())).send().await.unwrap();
    assert!(usage.text().await.unwrap().contains("plan_type"));
    assert_eq!(recorder.finish().unwrap(), 0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// The switch is an environment variable, so the test runs itself as the user's test.
#[tokio::test]
async fn a_cassette_records_when_told_to_and_otherwise_replays() {
    if let [Ok(path), Ok(prompt)] = ["CASSETTE", "PROMPT"].map(std::env::var) {
        let cassette = Cassette::open(path).unwrap();
        let request =
            http().post(cassette.url() + "/codex/responses").bearer_auth(cassette.token());
        let reply = request.json(&json!({"input": [prompt]})).send().await.unwrap().text().await;
        cassette.finish().unwrap();
        return assert!(reply.unwrap().contains("Bowline"));
    }
    let backend = Backend::start(Script::new().text("Bowline")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let run = |record: &str, prompt: &str| {
        let output = Command::new(std::env::current_exe().unwrap())
            .arg("a_cassette_records_when_told_to_and_otherwise_replays")
            .envs([
                ("HOLDFAST_RECORD", record),
                ("HOLDFAST_ACCESS_TOKEN", "my-token"),
                ("PROMPT", prompt),
            ])
            .env("HOLDFAST_BASE_URL", backend.url())
            .env("CASSETTE", folder.path().join("knot.holdfast.jsonl"))
            .output()
            .unwrap();
        (!output.status.success()).then(|| String::from_utf8(output.stdout).unwrap())
    };
    assert!(run("", "Knot?").unwrap().contains("Record it with HOLDFAST_RECORD=1"));
    assert_eq!(run("1", "Knot?"), None);
    assert_eq!(run("0", "Knot?"), None);
    assert!(run("", "Hitch?").unwrap().contains(r#"received: "Hitch?""#));
    assert_eq!(backend.request_count(), 1);
    assert_eq!(backend.requests()[0].header("authorization"), Some("Bearer my-token"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_recorder_writes_through_a_link_replaces_no_pipe_and_leaves_no_draft() {
    let backend = Backend::start(Script::new().text("Hi")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [pipe, link, target] = ["pipe", "link", "target"].map(|it| folder.path().join(it));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let refused = Recorder::to(backend.url().parse().unwrap()).start(&pipe).unwrap_err();
    assert!(refused.to_string().ends_with("it is not a regular file"), "{refused}");

    std::fs::write(&target, "older").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    let recorder = record(&backend, &link);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    chunks(&recorder.url()).await;
    assert_eq!(recorder.finish().unwrap(), 1);
    assert!(link.is_symlink() && Recording::load(&target).is_ok());
}

#[tokio::test]
async fn a_recorder_says_why_it_cannot_reach_the_backend() {
    let (backend, folder) = (Backend::start(Script::new()).unwrap(), tempfile::tempdir().unwrap());
    let secure = backend.url().replace("http:", "https:").parse().unwrap();
    let recorder = Recorder::to(secure).start(folder.path().join("run")).unwrap();
    let said = crate::support::post(&recorder.url()).await.text().await.unwrap();
    assert!(
        said.contains("cannot reach the backend: ") && !said.contains("error sending"),
        "{said}"
    );
}

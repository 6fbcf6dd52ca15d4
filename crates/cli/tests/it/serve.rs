use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn serve_answers_with_the_key_it_shows_logs_no_prompt_and_drains() {
    let slow = Script::new().text("One").pause(Duration::from_millis(500)).text("Two");
    let user = User::with_token(slow);
    let shown = user.run("serve --show-key");
    assert_eq!(user.run("serve --show-key"), shown);
    let key = shown.lines().find_map(|it| it.strip_prefix("export OPENAI_API_KEY=")).unwrap();

    let mut serve = Dialogue::start(user.command("-vv serve --port 0"));
    let url = BufReader::new(serve.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = http.post(url + "/responses").bearer_auth(key);
    let reply = request.json(&json!({"input": "A private prompt", "stream": true})).send().await;
    if cfg!(unix) {
        let id = serve.child.id().to_string();
        std::process::Command::new("sh").args(["-c", "kill $0", &id]).status().unwrap();
    }
    assert!(reply.unwrap().text().await.unwrap().contains("response.completed"));
    if cfg!(unix) {
        let log = serve.end(0);
        assert!(log.contains("status=200") && !log.contains("private") && !log.contains(key));
    }
}

#[test]
fn serve_names_a_bad_flag_key_or_port() {
    let mut user = User::with_token(says("Hi"));
    assert!(user.run("serve --allow-origin app.example").contains("such as https://app.example"));
    assert!(user.run("serve --allow-host *").contains("expected one name"));
    let taken = user.run(&format!("serve --port {}", user.backend.address().port()));
    assert!(taken.starts_with("exit 1\n! error: cannot listen on 127.0.0.1:"), "{taken}");
    user.save("gateway.key", "");
    assert!(user.run("serve").contains("hint: Delete the file"));
    let key = user.home.path().join("gateway.key");
    std::fs::remove_file(&key).and_then(|()| std::fs::create_dir(&key)).unwrap();
    assert!(user.run("serve").contains("hint: Check its folder"));
    user.variables.push(("HOLDFAST_GATEWAY_KEY", "two words".into()));
    assert!(user.run("serve").starts_with("exit 2\n! error: HOLDFAST_GATEWAY_KEY: a key is"));
}

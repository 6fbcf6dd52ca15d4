use holdfast_replay::{Script, Turn};
use serde_json::json;

use crate::support::*;

const COMPACT: &str = "/responses/compact";

#[tokio::test]
async fn a_remembered_conversation_compacts_to_a_history_that_can_be_continued() {
    let checkpoint = Script::new().compaction("sealed").usage(900, 800, 50, 0);
    let rig = Rig::new([Script::new().text("Bowline"), checkpoint, Script::new().text("So")]);
    let rule = json!({"role": "developer", "content": "Be brief"});
    let first = rig.post(RESPONSES, json!({"input": [rule, user("Name a knot")]})).await.json();

    let compacted = rig.post(COMPACT, json!({"previous_response_id": first["id"]})).await.json();
    let seen = rig.backend.requests()[1].full_input();
    assert_eq!((seen.len(), &seen[3]["type"]), (4, &json!("compaction_trigger")));
    assert_eq!(compacted["object"], "response.compaction");
    assert_eq!(compacted["usage"]["total_tokens"], 950);
    let mut history = compacted["output"].as_array().unwrap().clone();
    let kinds: Vec<_> = history.iter().map(|it| json!([it["type"], it["role"]])).collect();
    assert_eq!(
        json!(kinds),
        json!([["message", "developer"], ["message", "user"], ["compaction", null]])
    );

    history.push(user("How is it tied?"));
    assert_eq!(rig.post(RESPONSES, json!({"input": history})).await.status, 200);
    assert_eq!(rig.backend.requests()[2].full_input()[2]["encrypted_content"], "sealed");
}

#[tokio::test]
async fn a_compaction_that_fails_gives_no_history() {
    let quota = Turn::failure(429, r#"{"error":{"type":"usage_limit_reached"}}"#);
    let no_checkpoint = Script::new().text("Hi").completed();
    for (turn, status, code) in
        [(quota, 429, "insufficient_quota"), (no_checkpoint, 502, "empty_response")]
    {
        let rig = Rig::new(turn);
        assert_eq!(rig.ask(COMPACT, false).await.error(), (status, code.into()));
        assert_eq!(rig.backend.request_count(), 1);
    }
}

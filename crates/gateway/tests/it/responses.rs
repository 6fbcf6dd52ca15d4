use holdfast_gateway::Settings;
use holdfast_replay::Script;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn field_fault_08_public_events_are_relayed_byte_for_byte_and_the_rest_kept_back() {
    let novel = r#"{"type":"response.novel",  "z":1.50,"a":"\u00e9"}"#;
    let script = Script::new().rate_limits(1.0, 2.0, 3).event(r#"{"type":"keepalive"}"#);
    let turn = script.reasoning("Hm").event(novel).text("Hello there").completed();
    for transport in TRANSPORTS {
        let answer =
            Rig::with(turn.clone(), transport, Settings::default()).ask(RESPONSES, true).await;
        let public = |event: &&str| event.contains(r#""type":"response."#);
        let sent: Vec<_> =
            turn.events().map(|it| str::from_utf8(it).unwrap()).filter(public).collect();
        let got: Vec<_> = answer.body.lines().filter_map(|it| it.strip_prefix("data: ")).collect();
        assert_eq!(got.len(), sent.len());
        assert_eq!(got[..got.len() - 1], sent[..sent.len() - 1]);
    }
}

#[tokio::test]
async fn field_fault_05_the_terminal_output_is_filled_in() {
    let turn = Script::new().text("Checking").tool_call("clock", "{}").completed();
    let rig = Rig::new([turn.clone(), turn]);
    let streamed = rig.ask(RESPONSES, true).await;
    let done = streamed.of_type("response.output_item.done");
    let items = json!([done[0]["item"], done[1]["item"]]);
    assert_eq!(streamed.last()["response"]["output"], items);
    assert_eq!(rig.ask(RESPONSES, false).await.json()["output"], items);
}

#[tokio::test]
async fn field_fault_02_a_cut_after_text_is_incomplete_with_the_text() {
    let rig = Rig::new(Script::new().open_text("Half a rep").cut());
    let answer = rig.ask(RESPONSES, true).await;
    let last = answer.last();
    assert_eq!(last["type"], "response.incomplete");
    assert_eq!(last["response"]["incomplete_details"]["reason"], "connection_failed");
    assert_eq!(last["response"]["error"]["holdfast_code"], "TRANSPORT");
    let item = &last["response"]["output"][0];
    assert_eq!([&item["status"], &item["content"][0]["text"]], ["incomplete", "Half a rep"]);
    assert_eq!(item["id"], answer.of_type("response.output_item.added")[0]["item"]["id"]);
    assert_eq!(&answer.of_type("response.output_item.done")[0]["item"], item);
    assert_eq!(rig.backend.request_count(), 1);
}

#[tokio::test]
async fn field_fault_03_only_a_call_of_a_finished_reply_is_ever_done() {
    let call = || Script::new().tool_call("first", "{}");
    for (turn, ending, runnable) in [
        (call().cut(), "response.failed", 0),
        (call().tool_call("second", "{}").completed(), "response.completed", 2),
        (
            call().incomplete_call("second", "{\"a").incomplete("max_output_tokens"),
            "response.incomplete",
            1,
        ),
    ] {
        let answer = Rig::new(turn).ask(RESPONSES, true).await;
        assert_eq!(answer.last()["type"], ending);
        assert_eq!(answer.of_type("response.output_item.done").len(), runnable);
        assert_eq!(answer.of_type("response.function_call_arguments.done").len(), runnable);
        assert_eq!(answer.last()["response"]["output"].as_array().unwrap().len(), runnable);
        assert!(answer.all("/sequence_number").is_sorted_by(|a, b| a.as_u64() < b.as_u64()));
    }
}

#[tokio::test]
async fn field_fault_01_a_retry_after_reasoning_reads_as_one_response() {
    let first = Script::named("a").reasoning("One way").cut();
    let second = Script::named("b").reasoning("Another").text("Done").completed();
    let rig = Rig::new([first, second, Script::new().text("Next").completed()]);
    let answer = rig.ask(RESPONSES, true).await;
    assert_eq!(answer.of_type("response.created").len(), 1);
    let added = answer.of_type("response.output_item.added");
    assert_eq!(added.iter().map(|it| &it["output_index"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(answer.all("/sequence_number").iter().zip(0..).all(|(number, at)| number == at));
    let ids = answer.all("/response/id");
    assert!(ids.iter().all(|id| *id == ids[0]));

    rig.post(
        RESPONSES,
        json!({"model": "gpt-5.5", "previous_response_id": ids[0], "input": "More"}),
    )
    .await;
    assert_eq!(rig.backend.requests()[2].full_input().len(), 4);
}

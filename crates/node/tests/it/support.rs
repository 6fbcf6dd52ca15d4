use holdfast_node::{Call, Message};
use holdfast_replay::{Backend, Script, Turn};
use serde_json::{Value, json};

/// Every event of a call, with each question left unanswered as a host with no hooks would.
pub(crate) async fn events(call: Call) -> Vec<Value> {
    let mut events = Vec::new();
    while let Some(batch) = call.next().await {
        events.extend(serde_json::from_str::<Vec<Value>>(&batch).unwrap());
        call.answer(None);
    }
    events
}

pub(crate) fn held(messages: &[Value]) -> Vec<Message> {
    messages.iter().map(|it| Message::new(it.to_string())).collect()
}

/// The last request's model, and each item's text or type.
pub(crate) fn last_request(backend: &Backend) -> String {
    let request = backend.requests().pop().unwrap();
    let label = |item: &Value| {
        item["content"][0]["text"].as_str().or(item["type"].as_str()).unwrap().to_owned()
    };
    let items: Vec<_> = request.full_input().iter().map(label).collect();
    format!("{}: {}", request.json()["model"].as_str().unwrap(), items.join(" "))
}

pub(crate) fn answer(text: &str) -> Turn {
    Script::new().text(text).usage(100, 40, 10, 0).completed()
}

pub(crate) fn thought_in_parts() -> Turn {
    let event = |kind: &str, mut fields: Value| {
        (fields["type"], fields["output_index"]) = (json!(format!("response.{kind}")), json!(0));
        fields
    };
    let mut item = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let mut script = Script::new().event(event("output_item.added", json!({"item": item})));
    for (at, text) in ["One", "Two"].into_iter().enumerate() {
        script = script
            .event(event("reasoning_summary_part.added", json!({"summary_index": at})))
            .event(event(
                "reasoning_summary_text.delta",
                json!({"summary_index": at, "delta": text}),
            ));
        item["summary"].as_array_mut().unwrap().push(json!({"type": "summary_text", "text": text}));
    }
    script.event(event("output_item.done", json!({"item": item}))).completed()
}

pub(crate) fn checkpoint() -> Turn {
    Script::new().compaction("sealed").completed()
}

pub(crate) fn refusal(status: u16, code: &str) -> Turn {
    Turn::failure(status, json!({"error": {"code": code, "type": code}}).to_string())
}

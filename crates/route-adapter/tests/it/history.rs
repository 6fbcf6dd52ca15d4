use std::sync::Arc;

use holdfast_route_adapter::{Catalog, RouteAdapter, Settings};
use holdfast_types::{Effort, Item, Maker, Origin, Part, Request, Role};
use serde_json::{Value, json};

fn item(json: Value) -> Item {
    Item::parse(&json.to_string()).unwrap()
}

fn made_by(provider: &str, comp_hash: &str, effort: Effort, item: Item) -> Item {
    item.with_origin(Origin::Model(Arc::new(Maker {
        provider: provider.into(),
        model: "gpt-6.3-astra".into(),
        comp_hash: Some(comp_hash.into()),
        effort: Some(effort),
    })))
}

fn ours(item: Item) -> Item {
    made_by("dsh-codex", "3000", Effort::Low, item)
}

fn call(call_id: &str) -> Item {
    item(json!({"type": "function_call", "id": format!("fc_{}", call_id.len()), "call_id": call_id,
        "name": "f", "arguments": "{}"}))
}

fn output(call_id: &str) -> Item {
    item(json!({"type": "function_call_output", "call_id": call_id, "output": "ok"}))
}

fn reasoning(id: &str) -> Item {
    item(json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "sealed"}))
}

fn fit(request: Request) -> Request {
    let catalog = br#"{"models":[{"slug":"words-only","input_modalities":["text"]}]}"#;
    let catalog = Catalog::from_backend(catalog, None).unwrap();
    let settings = Settings { model: Some("gpt-6.3-astra".into()), ..Settings::default() };
    let profile = RouteAdapter::new(settings, catalog).unwrap().profile();
    profile.fit(&request, |item| item.id() == Some("rs_unreadable")).unwrap().request
}

fn sent(input: &[Item]) -> Vec<Value> {
    let request = fit(Request { input: input.to_vec(), ..Request::default() });
    request.input.iter().map(|item| serde_json::from_str(item.json()).unwrap()).collect()
}

fn field(items: &[Value], name: &str) -> Vec<String> {
    items.iter().map(|item| item[name].as_str().unwrap_or("-").to_owned()).collect()
}

#[test]
fn promise_5_what_the_backend_wrote_goes_back_byte_for_byte() {
    let written = [
        r#"{ "type":"reasoning", "id":"rs_1","summary":[],"encrypted_content":"a\u0062c","new":1.50}"#,
        r#"{"type":"hologram","id":"odd id"}"#,
        r#"{"status":"completed","type":"function_call","id":"x","call_id":"c","name":"f","arguments":""}"#,
    ];
    let mut input: Vec<_> = written.iter().map(|json| ours(Item::parse(json).unwrap())).collect();
    input.push(output("c"));
    let request = fit(Request { input, ..Request::default() });
    assert_eq!(request.input.iter().map(Item::json).take(3).collect::<Vec<_>>(), written);
}

#[test]
fn field_fault_23_calls_and_outputs_are_paired() {
    let history =
        [call("a"), call("bb"), output("bb"), output("lost"), output("bb"), Item::user("Go")];
    let items = sent(&history);
    assert_eq!(field(&items, "call_id"), ["a", "bb", "a", "bb", "-"]);
    assert!(items[2]["output"].as_str().unwrap().contains("unknown"));
    assert_eq!(sent(&history[..5])[..], items[..4], "the repair is the same as the history grows");

    let cut = item(json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{",
        "status": "incomplete"}));
    assert_eq!(sent(&[Item::user("Go"), cut, output("c")]).len(), 1);
    let unasked = item(json!({"type": "function_call_output", "name": "notify", "output": "hi"}));
    assert_eq!(sent(&[unasked]).len(), 1);
}

#[test]
fn field_fault_24_ids_are_mapped_the_same_way_and_stay_distinct() {
    let (first, second) = (format!("{}|1", "x".repeat(88)), format!("{}|2", "x".repeat(88)));
    let history = [
        call(&first),
        call(&second),
        output(&second),
        output(&first),
        call("0"),
        output("0"),
        call("0"),
        output("0"),
    ];
    let ids = field(&sent(&history), "call_id");
    assert_eq!((&ids[0], &ids[1], &ids[4], &ids[6]), (&ids[3], &ids[2], &ids[5], &ids[7]));
    assert!(ids[0] != ids[1] && ids[4] != ids[6]);
    assert!(ids.iter().all(|id| id.len() <= 64 && !id.contains(['|', ' '])));
    assert_eq!(ids, field(&sent(&history), "call_id"));

    let message = |id| item(json!({"role": "assistant", "id": id, "content": "Hi"}));
    let messages = ["msg_1", "msg_1", "chatcmpl-9", "msg_é"].map(message);
    assert_eq!(field(&sent(&messages), "id"), ["msg_1", "-", "-", "-"]);

    let key = |key: String| fit(Request { cache_key: Some(key), ..Request::new("Hi") }).cache_key;
    assert_eq!(key("k".repeat(140)).unwrap().len(), 64);
    assert_ne!(key("k".repeat(140)), key("k".repeat(141)));
    assert!(key("line\r\nbreak 会话".into()).unwrap().chars().all(|it| it.is_ascii_graphic()));
}

#[test]
fn field_fault_26_nothing_refers_to_an_unstored_item() {
    let bare = item(json!({"type": "reasoning", "id": "rs_1", "encrypted_content": null}));
    let reference = item(json!({"type": "item_reference", "id": "msg_0"}));
    let items = sent(&[reference, bare, call("a"), output("a"), call("bb"), output("bb")]);
    assert_eq!(field(&items, "id"), ["-", "-", "fc_2", "-"]);
}

#[test]
fn reasoning_goes_only_to_a_model_that_can_read_it() {
    let history = [
        ours(reasoning("rs_same")),
        made_by("openai-codex", "2911", Effort::Low, reasoning("rs_other_hash")),
        made_by("anthropic", "3000", Effort::Low, reasoning("rs_foreign")),
        ours(reasoning("rs_unreadable")),
        reasoning("rs_unstated"),
    ];
    assert_eq!(field(&sent(&history), "id"), ["rs_same", "rs_unstated"]);
}

#[test]
fn another_backends_checkpoint_is_refused() {
    let checkpoint = item(json!({"type": "compaction", "encrypted_content": "sealed"}));
    let input = vec![made_by("azure", "3000", Effort::Low, checkpoint)];
    let profile = RouteAdapter::new(Settings::default(), Catalog::bundled()).unwrap().profile();
    let refusal = profile.fit(&Request { input, ..Request::default() }, |_| false).unwrap_err();
    assert!(refusal.to_string().contains("checkpoint"));
}

#[test]
fn system_messages_and_images_suit_the_model() {
    assert_eq!(
        sent(&[item(json!({"role": "system", "content": "Be brief"}))])[0]["role"],
        "developer"
    );

    let image = Part::Image { url: "data:image/png;base64,AA==".into(), detail: None };
    let input = vec![Item::message(Role::User, &[image])];
    let request = Request { input, model: Some("words-only".into()), ..Request::default() };
    assert!(fit(request).input[0].text().contains("Image omitted"));
}

#[test]
fn a_change_of_effort_extends_the_request_before() {
    let mut request = Request::new("One");
    request.input.extend([ours(Item::assistant("1")), Item::user("Two")]);
    request.effort = Some(Effort::High);
    let raised = fit(request.clone());
    assert_eq!(raised.effort, Some(Effort::Low));
    assert!(raised.input[3].json().contains(r#""effort":"high""#));

    request.input.push(made_by("openai-codex", "3000", Effort::High, Item::assistant("2")));
    request.input.push(item(json!({"type": "compaction_trigger"})));
    request.effort = Some(Effort::Low);
    let lowered = fit(request.clone());
    assert!(raised.input.iter().zip(&lowered.input).all(|(before, now)| before.same_json(now)));
    assert!(lowered.input[5].json().contains(r#""effort":"low""#));
    assert!(lowered.input[6].json().contains("compaction_trigger"));

    let older =
        fit(Request { model: Some("gpt-5.5".into()), effort: Some(Effort::High), ..request });
    assert_eq!((older.effort, older.input.len()), (Some(Effort::High), 5));
}

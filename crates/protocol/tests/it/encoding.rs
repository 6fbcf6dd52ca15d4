use holdfast_protocol::{Body, Chain};
use holdfast_types::*;
use serde_json::{Value, json};

fn model(responses_lite: bool) -> Model {
    let mut model = Model::named("m");
    model.responses_lite = responses_lite;
    model
}

fn parsed(bytes: Vec<u8>) -> Value {
    serde_json::from_slice(&bytes).unwrap()
}

fn with_tools() -> Request {
    let tools = vec![Tool::function("f", "d", json!({})), Tool::custom("c", "d")];
    Request { system: Some("Be brief".into()), tools, ..Request::new("Hi") }
}

#[test]
fn every_setting_has_its_field() {
    let schema: &serde_json::value::RawValue = serde_json::from_str(r#"{"z":1,"a":2}"#).unwrap();
    let request = Request {
        effort: Some(Effort::ExtraHigh),
        summary: Some(Summary::Concise),
        verbosity: Some(Verbosity::Low),
        schema: Some(Schema::new("s", schema)),
        fast: Some(true),
        cache_key: Some("k".into()),
        max_output_tokens: Some(1),
        ..with_tools()
    };
    let prompt = json!({"role": "user", "content": [{"type": "input_text", "text": "Hi"}]});
    let body = Body::new(&request, &model(false)).to_json();
    assert!(String::from_utf8_lossy(&body).contains(r#""schema":{"z":1,"a":2}"#));
    assert_eq!(
        parsed(body),
        json!({
            "model": "m", "store": false, "stream": true,
            "include": ["reasoning.encrypted_content"],
            "input": [{"role": "developer", "content": "Be brief"}, prompt],
            "tools": [
                {"type": "function", "name": "f", "description": "d", "parameters": {}, "strict": false},
                {"type": "custom", "name": "c", "description": "d", "format": {"type": "text"}},
            ],
            "tool_choice": "auto", "parallel_tool_calls": true,
            "reasoning": {"effort": "xhigh", "summary": "concise"},
            "text": {"verbosity": "low", "format": {"type": "json_schema", "name": "s", "strict": true, "schema": {"z": 1, "a": 2}}},
            "service_tier": "priority", "prompt_cache_key": "k", "max_output_tokens": 16,
        })
    );
}

#[test]
fn newer_models_get_their_tools_as_the_first_item() {
    let body = parsed(Body::new(&with_tools(), &model(true)).to_json());
    assert_eq!(body["input"][0]["type"], "additional_tools");
    assert_eq!(body["input"][0]["tools"][1]["name"], "c");
    assert_eq!((&body["tools"], &body["parallel_tool_calls"]), (&Value::Null, &json!(true)));
}

#[test]
fn the_lite_shape_is_marked_and_used_only_where_the_model_takes_it() {
    let mut request = Request { shape: Some(Shape::Lite), ..with_tools() };
    let image = Part::Image { url: "data:,".into(), detail: Some("high".into()) };
    request.input.push(Item::message(Role::User, &[image]));
    let body = Body::new(&request, &model(true));
    assert_eq!(
        body.headers().collect::<Vec<_>>(),
        [("x-openai-internal-codex-responses-lite", "true")]
    );

    let message = parsed(body.to_message(None));
    assert_eq!(
        message["client_metadata"]["ws_request_header_x_openai_internal_codex_responses_lite"],
        "true"
    );
    assert_eq!(message["input"][0]["tools"][0]["name"], "functions");
    assert_eq!(message["input"][0]["tools"][0]["tools"][0]["name"], "f");
    assert_eq!(
        message["input"][3]["content"],
        json!([{"type": "input_image", "image_url": "data:,"}])
    );
    assert_eq!(message["parallel_tool_calls"], false);
    assert_eq!(message["reasoning"]["context"], "all_turns");
    assert_eq!(Body::new(&request, &model(false)).headers().count(), 0);
}

#[test]
fn only_a_request_that_extends_the_last_is_sent_as_a_delta() {
    let mut request = with_tools();
    let answer = [Item::assistant("Hello")];
    let chain = Chain::new(&Body::new(&request, &model(true)), &answer, "resp_1".into());
    request.input.extend([Item::assistant("Hello"), Item::user("More")]);
    request.max_output_tokens = Some(99);

    let sent = |request: &Request| {
        let message = parsed(Body::new(request, &model(true)).to_message(Some(&chain)));
        (message["input"].as_array().unwrap().len(), message["previous_response_id"] == "resp_1")
    };
    assert_eq!(sent(&request), (1, true));
    assert_eq!(sent(&Request { fast: Some(true), ..request.clone() }), (5, false));
    request.input[1] = Item::assistant("Hullo");
    assert_eq!(sent(&request), (5, false));
}

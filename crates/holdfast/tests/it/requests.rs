use holdfast::*;
use serde_json::{Value, json};

use crate::support::*;

fn item(json: Value) -> Item {
    serde_json::from_str(&json.to_string()).unwrap()
}

fn failure_of(reply: &Reply) -> &Failure {
    reply.finish.reason.failure().unwrap()
}

#[tokio::test]
async fn promise_5_what_the_backend_wrote_goes_back_byte_for_byte() {
    let odd = r#"{"type":"future_item","z":1.50,"id":"x_1","a":"\u00e9"}"#;
    let backend =
        Backend::start([Script::new().item(odd).text("Hi").completed(), says("Bye")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
    chat.say("One").await;
    chat.say("Two").await;
    let [first, second] = &backend.requests()[..] else { panic!() };
    assert_eq!(second.full_raw_input()[1].get(), odd);
    assert_eq!(second.full_input()[..1], first.full_input());
    assert_eq!(second.header("content-encoding"), Some("zstd"));
}

#[tokio::test]
async fn field_fault_25_unreadable_reasoning_is_left_out_once_and_reported() {
    let unreadable = Refusal::error(400, "invalid_encrypted_content", "It could not be verified.");
    let thinks = Script::new().reasoning("").text("Hi").completed();
    let backend = Backend::start([thinks, unreadable.into(), says("Two"), says("Three")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
    chat.say("One").await;
    assert_eq!(chat.say("Two").await.finish.overcome[0].cause(), Cause::UnreadableContent);
    chat.say("Three").await;
    assert_eq!(uploads(&backend), ["sse:1", "sse:4", "sse:3", "sse:5"]);
}

#[tokio::test]
async fn reasoning_that_led_to_nothing_does_not_poison_the_conversation() {
    let message =
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.";
    let error = json!({"type": "invalid_request_error", "param": "input", "code": null, "message": message});
    let refusal = Answer::failure(400, json!({"error": error}).to_string());
    let ran_out = Script::new().reasoning("").incomplete("max_output_tokens");
    let backend = Backend::start([ran_out, refusal, says("Two"), says("Three")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
    assert_eq!(transcript(&chat.say("One").await), "max-tokens");
    assert_eq!(transcript(&chat.say("Two").await), "text(Two) stop");
    chat.say("Three").await;
    assert_eq!(uploads(&backend), ["sse:1", "sse:3", "sse:2", "sse:4"]);
}

#[tokio::test]
async fn further_headers_are_sent_but_replace_none_of_ours_and_are_never_shown() {
    let with = |headers: &[(&str, &str)]| Request {
        headers: headers.iter().copied().collect(),
        ..Request::new("Hi")
    };
    let request = with(&[
        ("X-Proxy-Key", "hunter2"),
        ("Authorization", "Bearer other"),
        ("originator", "other"),
        ("Content-Length", "1"),
    ]);
    assert!(!format!("{request:?}").contains("hunter2"));
    for transport in [Transport::Sse, Transport::Auto] {
        let backend = Backend::start([says("Hi")]).unwrap();
        let client = client(&backend, transport);
        assert_eq!(transcript(&client.turn(request.clone()).reply().await), "text(Hi) stop");
        let sent = backend.requests().remove(0);
        assert_eq!(sent.header("x-proxy-key"), Some("hunter2"));
        assert_eq!(sent.header("originator"), Some("holdfast"));
        assert!(sent.headers().all(|(_, value)| !value.contains("Bearer other")));

        for bad in [("x-key", "hunter2\r\nhost: other"), ("x-key: hunter2", "")] {
            let reply = client.turn(with(&[bad])).reply().await;
            assert_eq!(
                (failure_of(&reply).cause(), reply.finish.requests),
                (Cause::InvalidInput, 0)
            );
            assert!(!failure_of(&reply).to_string().contains("hunter2"));
        }
        assert_eq!(backend.request_count(), 1);
    }
}

#[tokio::test]
async fn field_fault_33_only_accepted_fields_are_sent_and_a_refused_one_is_dropped_once() {
    let refused = Answer::failure(400, r#"{"detail":"Unsupported parameter: max_output_tokens"}"#);
    let backend = Backend::start([refused, says("Hi"), says("Again")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
    chat.request.max_output_tokens = Some(50);
    let reply = chat.send(item(json!({"role": "system", "content": "Be brief"}))).await;
    assert_eq!(reply.finish.overcome[0].param(), Some("max_output_tokens"));
    chat.say("More").await;

    let bodies: Vec<_> = backend.requests().iter().map(|it| it.json()).collect();
    let caps: Vec<_> = bodies.iter().map(|body| body["max_output_tokens"].as_u64()).collect();
    assert_eq!(caps, [Some(50), None, None]);
    assert_eq!((&bodies[0]["store"], &bodies[0]["stream"]), (&json!(false), &json!(true)));
    assert_eq!(bodies[0]["input"][0]["role"], "developer");
}

#[tokio::test]
async fn field_fault_34_a_refused_schema_names_its_tool() {
    let error = json!({"code": "invalid_function_parameters", "message": "Invalid schema.", "param": "tools[1].parameters"});
    let tools = ["add", "search"].map(|name| Tool::function(name, "", json!({}))).into();
    let answer = Answer::failure(400, json!({"error": error}).to_string());
    let (reply, requests) = run_request(Request { tools, ..Request::new("Hello") }, answer).await;
    assert_eq!((failure_of(&reply).code(), requests), (Code::InvalidRequest, 1));
    assert_eq!(failure_of(&reply).reason(), Some("search: Invalid schema."));
}

#[tokio::test]
async fn field_fault_35_a_refused_model_is_named_and_not_replaced() {
    let request = Request { model: Some("gpt-next".into()), ..Request::new("Hello") };
    let answers = [Refusal::error(404, "model_not_found", "Model not found").into(), says("Hi")];
    let (reply, requests) = run_request(request, answers).await;
    assert_eq!((failure_of(&reply).code(), requests), (Code::ModelUnavailable, 1));
    assert!(failure_of(&reply).to_string().contains("gpt-next"));
}

#[tokio::test]
async fn field_fault_36_a_policy_refusal_keeps_its_reason() {
    for code in ["invalid_prompt", "cyber_policy"] {
        for answer in
            [Refusal::error(400, code, "Flagged.").into(), Script::new().failed(code, "Flagged.")]
        {
            let (reply, requests) = run_request(Request::new("Hello"), [answer, says("Hi")]).await;
            let failure = failure_of(&reply);
            assert_eq!(
                (failure.code(), failure.reason(), requests),
                (Code::Policy, Some("Flagged."), 1)
            );
        }
    }
}

#[tokio::test]
async fn promise_3_a_failed_fast_request_stays_fast() {
    let refused = Answer::failure(400, r#"{"detail":"Unsupported parameter: service_tier"}"#);
    let backend =
        Backend::start([says("Hi"), Answer::failure(503, ""), refused, says("Slow")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Auto), "a");
    chat.say("One").await;
    chat.client.run_command("a", "set fast on", Locale::English).unwrap();
    assert_eq!(transcript(&chat.say("Two").await), "error INVALID_REQUEST");
    let tiers: Vec<_> =
        backend.requests().iter().map(|it| it.json()["service_tier"].clone()).collect();
    assert_eq!(tiers, [json!(null), json!("priority"), json!("priority")]);
}

#[tokio::test]
async fn promise_7_a_token_that_the_backend_quotes_reaches_no_failure() {
    let token = AccessToken::new("an-opaque-secret-of-no-known-shape");
    let quote = format!("Bad value {}", token.expose());
    for transport in [Transport::Sse, Transport::WebSocket] {
        let backend = Backend::start(Refusal::error(400, "bad_value", &quote)).unwrap();
        let client = Client::new(&config(&backend, transport), token.clone()).unwrap();
        let reply = client.turn(Request::new("Hello")).reply().await;
        assert_eq!(failure_of(&reply).reason(), Some("Bad value [redacted]"));
    }
}

#[tokio::test]
async fn a_new_model_needs_no_release_and_no_turn_waits_for_the_catalog() {
    let backend = Backend::start(says("Hi").header("x-models-etag", "new")).unwrap();
    backend.set_body("/models", json!({"models": [{"slug": "gpt-next", "visibility": "list"}]}));
    let client = client(&backend, Transport::Sse);
    client.turn(Request::new("Hello")).reply().await;
    assert_ne!(backend.requests()[0].json()["model"], "gpt-next");
    client.catalog_settled().await;
    assert_eq!(client.profile().resolve_model(None).slug, "gpt-next");

    client.refresh_catalog().await.unwrap();
    assert!(backend.other_requests()[1].header("if-none-match").is_some());
}

#[cfg(feature = "images")]
mod images {
    use super::*;

    fn picture(url: &str) -> Item {
        Item::message(Role::User, &[Part::Image { url: url.into(), detail: None }])
    }

    fn noise(seed: u64) -> Item {
        let (mut random, mut png) =
            (fastrand::Rng::with_seed(seed), std::io::Cursor::new(Vec::new()));
        let pixels = image::GrayImage::from_fn(200, 200, |_, _| [random.u8(..)].into());
        pixels.write_to(&mut png, image::ImageFormat::Png).unwrap();
        picture(
            &image_policy::ImagePolicy::default()
                .prepare("noise", png.get_ref())
                .unwrap()
                .data_url(),
        )
    }

    fn images_in(request: &holdfast_replay::Received) -> usize {
        String::from_utf8_lossy(&request.body).matches("input_image").count()
    }

    #[tokio::test]
    async fn field_fault_27_a_bad_image_in_the_history_becomes_a_note() {
        let backend = Backend::start(says("Hi")).unwrap();
        let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
        assert_eq!(chat.send(picture("data:image/png;base64,PHN2Zz4=")).await.text, "Hi");
        assert_eq!(backend.requests()[0].json()["input"][0]["content"][0]["type"], "input_text");
    }

    #[tokio::test]
    async fn field_fault_29_a_413_sheds_the_oldest_images_and_the_session_remembers() {
        let backend =
            Backend::start([Answer::failure(413, ""), says("Hi"), says("Again")]).unwrap();
        let mut chat = Chat::new(&client(&backend, Transport::Sse), "a");
        chat.request.input.extend((0..4).map(noise));
        assert_eq!(chat.say("Look").await.text, "Hi");
        chat.say("More").await;
        let counts: Vec<_> = backend.requests().iter().map(images_in).collect();
        assert!(
            counts[0] == 4 && (1..4).contains(&counts[1]) && counts[2] == counts[1],
            "{counts:?}"
        );
        assert_eq!(chat.request.input.iter().filter(|it| it.sizes().images > 0).count(), 4);
    }
}

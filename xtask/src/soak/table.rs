//! The faults that other clients mishandle, each repeated on every attempt.

use anyhow::{Result, ensure};
use holdfast::{AccessToken, Client, Config, Request, Transport};
use holdfast_replay::{Backend, Refusal, Script, Turn, made_up_token};

/// A fault, and the text, calls, ending and number of requests that it must give.
fn faults() -> Vec<(&'static str, Turn, &'static str)> {
    let half_text = || Script::new().open_text("Half");
    let half_call = || Script::new().open_call("write", r#"{"path":"a"#);
    let quota = Refusal::error(429, "usage_limit_reached", "The usage limit has been reached");
    let unknown = Script::new().event(r#"{"type":"response.new_thing"}"#).text("Whole");
    let cut_short = Script::new().incomplete_call("write", "{").incomplete("max_output_tokens");
    vec![
        ("cut in text", half_text().cut(), "[Half] 0 interrupted TRANSPORT x1"),
        ("clean end in text", half_text().end(), "[Half] 0 interrupted TRANSPORT x1"),
        ("cut in arguments", half_call().cut(), "[] 0 error PARTIAL_RESPONSE x1"),
        ("clean end in arguments", half_call().end(), "[] 0 error PARTIAL_RESPONSE x1"),
        (
            "cut after a whole call",
            Script::new().tool_call("write", "{}").cut(),
            "[] 0 error PARTIAL_RESPONSE x1",
        ),
        ("call cut short by the limit", cut_short, "[] 0 max-tokens - x1"),
        ("spent quota", quota.into(), "[] 0 error QUOTA x1"),
        (
            "plain 429",
            Turn::failure(429, "").header("retry-after", "1"),
            "[] 0 error RATE_LIMIT x3",
        ),
        ("stall in text", half_text().stall(), "[Half] 0 interrupted TIMEOUT x1"),
        ("unknown event", unknown.completed(), "[Whole] 0 stop - x1"),
        (
            "empty `output`",
            Script::new().text("Whole").tool_call("write", "{}").completed(),
            "[Whole] 1 tool-calls - x1",
        ),
    ]
}

pub(super) async fn play() -> Result<()> {
    for (name, turn, expected) in faults() {
        for transport in [Transport::Sse, Transport::Auto] {
            let turn = turn.clone();
            let backend = Backend::answer_with(move |_| turn.clone())?;
            let config = Config {
                base_url: backend.url(),
                transport,
                idle_timeout_ms: 2_000,
                ..Config::default()
            };
            let client = Client::new(&config, AccessToken::new(made_up_token()))?;
            let reply = client.turn(Request::new("Go")).reply().await;
            let (reason, calls) = (&reply.finish.reason, reply.finish.tool_calls().count());
            let code = reason.failure().map_or("-", |failure| failure.code().as_str());
            let found = format!(
                "[{}] {calls} {} {code} x{}",
                reply.text,
                reason.as_str(),
                backend.request_count()
            );
            ensure!(found == expected, "{name}, over {transport}, gives {found}");
        }
        println!("{name:<30}{expected}");
    }
    Ok(())
}

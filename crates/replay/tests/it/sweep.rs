use std::collections::BTreeSet;
use std::time::Duration;

use holdfast_replay::{Breach, Outcome, Recording, Report, Script, Sweep, Via};
use serde_json::{Value, json};

use crate::support::{chunks, connect, exchange, fixture};

async fn events(base_url: &str, via: Via) -> Vec<Value> {
    if via == Via::WebSocket {
        return exchange(&mut connect(base_url).await.unwrap(), json!({})).await;
    }
    let body = chunks(base_url).await.0.concat();
    let body = String::from_utf8_lossy(&body);
    body.lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect()
}

/// A client that is right but for its `flaw`.
async fn client(base_url: String, via: Via, flaw: Option<Breach>) -> Outcome {
    let has = |breach| flaw == Some(breach);
    loop {
        let events = events(&base_url, via).await;
        let of = |name: &'static str| events.iter().filter(move |event| event["type"] == name);
        let calls =
            |name| of(name).filter(|event| event["item"]["type"] == "function_call").count();
        let text: String =
            of("response.output_text.delta").filter_map(|it| it["delta"].as_str()).collect();
        let is_whole = of("response.completed").count() == 1;
        let has_output = !text.is_empty() || calls("response.output_item.added") > 0;
        if !is_whole && (!has_output || has(Breach::Resent)) {
            continue;
        }
        if !is_whole && has(Breach::Hung) {
            std::future::pending::<()>().await;
        }
        let copies = if has(Breach::ExtraText) {
            2
        } else {
            usize::from(is_whole || !has(Breach::LostText))
        };
        return Outcome {
            text: text.repeat(copies),
            tool_calls: calls("response.output_item.done")
                * usize::from(is_whole || has(Breach::HandedOverCall)),
            claimed_success: is_whole || has(Breach::ClaimedSuccess),
            ..Outcome::default()
        };
    }
}

fn turn() -> Recording {
    Script::new().reasoning("Hm").text("Checking now").tool_call("shell", "{}").into()
}

fn kinds(report: &Report) -> Vec<Breach> {
    let kinds: BTreeSet<_> = report.broken().flat_map(|cut| cut.breaches.clone()).collect();
    kinds.into_iter().collect()
}

#[tokio::test]
async fn a_right_client_passes_and_each_flaw_is_caught_as_itself() {
    use Breach::*;
    for via in [Via::Sse, Via::WebSocket] {
        for flaw in [Resent, LostText, ExtraText, HandedOverCall, ClaimedSuccess]
            .map(Some)
            .into_iter()
            .chain([None])
        {
            let report =
                Sweep::new(turn()).via(via).run(|url| client(url, via, flaw)).await.unwrap();
            assert_eq!(kinds(&report), Vec::from_iter(flaw), "{via:?}: {report}");
            assert_eq!(report.cuts.len(), 3 * turn().turns()[0].events().count());
        }
    }
}

#[tokio::test]
async fn a_hang_is_caught() {
    let sweep = Sweep::new(turn()).timeout(Duration::from_secs(2)).concurrency(64);
    let report = sweep.run(|url| client(url, Via::Sse, Some(Breach::Hung))).await.unwrap();
    assert_eq!(kinds(&report), [Breach::Hung]);
}

#[tokio::test]
async fn retrying_a_spent_quota_is_caught() {
    let twice = async |url: String| {
        chunks(&url).await;
        chunks(&url).await;
        Outcome::default()
    };
    let report = Sweep::new(fixture("error-then-failed.sse")).run(twice).await.unwrap();
    assert_eq!(
        report.to_string(),
        "12 cuts, 3 mishandled\n  made too many requests: 3, first at ".to_owned()
            + &report.broken().next().unwrap().fault.to_string()
            + " in turn 1"
    );
}

#[tokio::test]
async fn a_client_that_takes_another_transport_does_not_pass() {
    let sweep = Sweep::new(turn()).via(Via::WebSocket);
    let report = sweep.run(|url| client(url, Via::Sse, None)).await.unwrap();
    assert_eq!(kinds(&report), [Breach::NotReached]);
}

/// The program that the next test sweeps: it prints whatever comes, and exits with 0.
#[tokio::test]
async fn naive_program() {
    if let Ok(base_url) = std::env::var("SWEPT_URL") {
        let events = events(&base_url, Via::Sse).await;
        println!(
            "{}",
            String::from_iter(events.iter().filter_map(|event| event["delta"].as_str()))
        );
    }
}

#[tokio::test]
async fn a_program_is_judged_by_its_output_and_exit_status() {
    let command = |base_url: &str| {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "sweep::naive_program", "--nocapture"]).env("SWEPT_URL", base_url);
        command
    };
    let sweep = Sweep::new(Script::new().text("ebb flow")).inside_events(false);
    assert_eq!(kinds(&sweep.run_command(command).await.unwrap()), [Breach::ClaimedSuccess]);
}

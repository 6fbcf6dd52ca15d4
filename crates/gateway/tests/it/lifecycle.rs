use std::time::Duration;

use holdfast::Transport;
use holdfast_gateway::Settings;
use holdfast_replay::{Fault, Script, Stage};
use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn a_client_that_leaves_cancels_its_request_at_any_stage() {
    let stalled = Script::new().open_text("Some").stall();
    let silent = stalled.clone().with_fault(Fault::Stall(Stage::Headers));
    for transport in TRANSPORTS {
        for (turn, stream) in [(&stalled, true), (&stalled, false), (&silent, true)] {
            let rig = Rig::with(turn.clone(), transport, Settings::default());
            let request = rig.request(Method::POST, CHAT).json(&hello(CHAT, stream));
            tokio::select! {
                _ = send(request) => unreachable!("the reply never ends"),
                () = async {
                    eventually(|| rig.backend.request_count() == 1).await;
                    tokio::time::sleep(Duration::from_millis(50)).await;
                } => {}
            }
            eventually(|| rig.backend.open_connections() == 0).await;
        }
    }
}

#[tokio::test]
async fn a_request_past_the_limit_is_told_to_come_back() {
    let turns = [Script::new().open_text("Some").stall(), Script::new().text("Hi").completed()];
    let rig = Rig::with(turns, Transport::Sse, settings(|it| it.max_concurrency = 1));
    let first = rig.open(CHAT).await;
    let refused = rig.ask(CHAT, true).await;
    assert_eq!(refused.error(), (503, "gateway_busy".into()));
    assert_eq!([refused.header("x-should-retry"), refused.header("retry-after")], ["true", "1"]);
    drop(first);
    eventually(|| rig.backend.open_connections() == 0).await;
    assert_eq!(rig.ask(CHAT, true).await.text(), "Hi");
}

#[tokio::test]
async fn a_reader_that_stops_holds_up_only_its_own_stream() {
    let piece = "x".repeat(8192);
    let long = Script::new().deltas([&piece; 1000]).completed();
    let rig = Rig::with(
        [long, Script::new().text("Hi").completed()],
        Transport::Sse,
        Settings::default(),
    );
    let unread = rig.open(CHAT).await;
    assert_eq!(rig.ask(CHAT, true).await.text(), "Hi");
    assert_eq!(unread.text().await.unwrap().matches(&piece).count(), 1000);
}

#[tokio::test]
async fn shutdown_lets_streams_finish_until_the_drain_is_over() {
    let slow = Script::new().text("One").pause(Duration::from_millis(200)).text("Two").completed();
    let turns = [Script::new().open_text("Never").stall(), slow];
    let settings = settings(|it| it.drain = Duration::from_secs(2));
    let mut rig = Rig::with(turns, Transport::Sse, settings);
    let (endless, finishing) = (rig.open(CHAT).await, rig.open(CHAT).await);
    rig.stop.take();
    assert!(finishing.text().await.unwrap().ends_with("[DONE]\n\n"));
    assert!(rig.request(Method::GET, "/models").send().await.is_err());
    assert!(endless.text().await.is_err());
    rig.served.await.unwrap();
}

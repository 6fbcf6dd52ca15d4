//! A binary of its own, since it counts every allocation of its process.

#![cfg(test)]

use std::alloc::System;
use std::time::Duration;

use cap::Cap;
use holdfast::{AccessToken, Client, Config, Locale, Request};
use holdfast_replay::{Backend, Script, made_up_token};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

#[tokio::test]
async fn ten_thousand_sessions_leave_no_socket_task_or_memory_behind() {
    let answer = Script::new().text("Yes").completed().header("x-codex-turn-state", "ts");
    let backend = Backend::builder().logging(false).answer_with(move |_| answer.clone()).unwrap();
    let config = Config { base_url: backend.url(), compression: false, ..Config::default() };
    let client = Client::new(&config, AccessToken::new(made_up_token())).unwrap();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();

    let mut heaps = Vec::new();
    for sessions in [0..100, 100..10_100] {
        for session in sessions.map(|number: u32| number.to_string()) {
            client.run_command(&session, "set verbosity low", Locale::English).unwrap();
            let request = Request { session: Some(session.clone()), ..Request::new("Hello") };
            assert_eq!(client.turn(request).reply().await.text, "Yes");
            client.close_session(&session);
        }
        let quiet = async {
            while backend.open_connections() + tasks() > 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), quiet).await.expect("all closed");
        heaps.push(HEAP.allocated());
    }
    assert_eq!(backend.handshakes(), 10_100);
    println!("heap after 100 sessions and after 10,000 more: {heaps:?}");
    // Under four bytes a session, which is less than any allocation.
    assert!(heaps[1] < heaps[0] + 40_000, "{heaps:?}");
}

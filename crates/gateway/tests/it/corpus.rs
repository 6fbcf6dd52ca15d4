use std::path::PathBuf;

use holdfast_gateway::Settings;
use holdfast_replay::Recording;
use serde_json::{Map, Value};

use crate::support::*;

#[tokio::test]
#[ignore = "needs HOLDFAST_CORPUS"]
async fn every_real_recording_comes_through_both_apis() {
    let folder = PathBuf::from(std::env::var_os("HOLDFAST_CORPUS").unwrap()).join("streams");
    let expected = std::fs::read(folder.join("expected.json")).unwrap();
    for (name, expected) in serde_json::from_slice::<Map<String, Value>>(&expected).unwrap() {
        let turn = Recording::load(folder.join(&name)).unwrap().turns()[0].clone();
        let items = expected["item_types"].as_array().unwrap().len();
        let calls = expected["tool_calls"].as_array().unwrap();
        let runnable: Vec<_> = calls.iter().filter(|it| it["status"] != "incomplete").collect();
        for transport in TRANSPORTS {
            let rig = Rig::with(vec![turn.clone(); 4], transport, Settings::default());
            let (responses, chat) = (rig.ask(RESPONSES, true).await, rig.ask(CHAT, true).await);
            if items == 0 {
                assert!(responses.status >= 400 && chat.status >= 400, "{name}");
                continue;
            }
            assert_eq!(expected["text"], responses.text(), "{name}");
            assert_eq!(expected["text"], chat.text(), "{name}");
            let last = responses.last();
            assert_eq!(last["type"], expected["terminal_event"], "{name}");
            let output = &last["response"]["output"];
            assert_eq!(
                output.as_array().unwrap().len(),
                items - (calls.len() - runnable.len()),
                "{name}"
            );
            assert_eq!(&rig.ask(RESPONSES, false).await.json()["output"], output, "{name}");
            let handed_over = chat.all("/choices/0/delta/tool_calls/0/id");
            assert!(runnable.iter().all(|it| handed_over.contains(&it["call_id"])), "{name}");
        }
    }
}

//! Estimates, cuts and retention, against figures seen from the Codex CLI.

use base64::Engine;
use holdfast_compaction::{Record, estimate, guess_origin};
use holdfast_types::{Item, Origin, Part, Role};
use serde_json::json;

use crate::support::*;

fn picture(width: u32, height: u32, detail: &str) -> Part<'_> {
    let head = [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()];
    let data = base64::engine::general_purpose::STANDARD.encode(head.concat());
    Part::Image { url: format!("data:image/png;base64,{data}").into(), detail: Some(detail.into()) }
}

#[test]
fn estimates_match_the_codex_cli() {
    let cases = [
        (Item::user("語".repeat(100)), 75),
        (reasoning(&"e".repeat(6_200)), 1_000),
        (reasoning("short"), 0),
        (checkpoint(&"c".repeat(4_000)), 334),
        (checkpoint(&"c".repeat(400_000)), 33_334),
        (Item::message(Role::User, &[picture(640, 330, "original")]), 220),
        (Item::message(Role::User, &[picture(640, 330, "auto")]), 1_844),
        (Item::message(Role::User, &[picture(9_000, 9_000, "original")]), 10_000),
        (output("call", 10), 11),
    ];
    for (at, (item, tokens)) in cases.iter().enumerate() {
        assert_eq!(estimate(item), *tokens, "case {at}");
    }
}

fn retained(input: Vec<Item>) -> Vec<Item> {
    let mut host = Host::new();
    host.add(input, &a()).unwrap();
    host.compact(&a()).unwrap();
    host.conversation().history().split_last().unwrap().1.to_vec()
}

#[test]
fn a_message_with_images_is_cut_from_its_end() {
    let parts =
        [Part::Text("first".into()), picture(640, 330, "original"), Part::Text("last".into())];
    let kept =
        retained(vec![Item::user("older"), Item::message(Role::User, &parts), long("U", 63_990)]);
    assert_eq!((kept.len(), kept[0].text(), kept[0].sizes().images), (2, "last".into(), 0));
}

#[test]
fn instructions_between_agents_are_retained_and_reports_are_not() {
    let message = |author: &str, text: &str| {
        let content = json!([{"type": "input_text", "text": text}]);
        item(
            json!({"type": "agent_message", "author": author, "recipient": "/root/a", "content": content}),
        )
    };
    let kept = [
        message("/root", "Message Type: MESSAGE\nGo"),
        message("/root/ab", "Message Type: MESSAGE\nHi"),
    ];
    let dropped = [
        message("/root", "Message Type: FINAL_ANSWER\nDone"),
        message("/root/a/b", "Message Type: CHANNEL_POST\nHalf way"),
        message("/root", &"x".repeat(40_001)),
    ];
    assert_eq!(retained([&dropped[..], &kept].concat()), kept);
}

#[test]
fn only_imported_text_is_searched_for_wrappers() {
    let wrapped = [
        " <Environment_Context>x</environment_context>\n",
        "<external_notes a=\"1\">x</external_notes>",
        "# AGENTS.md instructions for /x\n<INSTRUCTIONS>y</INSTRUCTIONS>",
    ];
    for text in wrapped {
        assert_eq!(*guess_origin(Item::user(text)).origin(), Origin::Host, "{text}");
        assert_eq!(retained(vec![Item::user(text)]).len(), 1);
    }
    for text in ["<tools>x</tools> and more", "<b>x</b>", "<skills>x</skill>", "</"] {
        assert_eq!(*guess_origin(Item::user(text)).origin(), Origin::User, "{text}");
    }
}

#[test]
fn a_long_output_is_cut_for_the_model_and_stored_whole() {
    let mut model = a();
    model.tool_output_token_limit = Some(10_000);
    let mut host = Host::new();
    host.then(whole(vec![call("c")], 100)).say("U1", &model).unwrap();
    host.add(vec![output("c", 15_000)], &model).unwrap();
    let half = "x".repeat(24_000);
    assert_eq!(host.sent[1].input[2].text(), format!("{half}…3000 tokens truncated…{half}"));
    assert_eq!(
        host.log.into_iter().flat_map(Record::into_raw).nth(2).unwrap().sizes().text,
        60_000
    );
}

#[test]
fn an_item_that_spans_lines_is_stored_on_one_and_comes_back_the_same() {
    let mut host = Host::new();
    host.add(vec![Item::parse("{\"role\": \"user\",\r\n \"content\": \"U1\"}").unwrap()], &a())
        .unwrap();
    assert!(!serde_json::to_string(&host.log).unwrap().contains('\n'));
    assert_eq!(&replay(&host.log), host.conversation());
}

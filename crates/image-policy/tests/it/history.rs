use base64::prelude::*;
use holdfast_image_policy::{Fitted, ImageFitter, ImagePolicy};
use holdfast_types::{Item, Origin, Part, Role};
use serde_json::json;

use crate::pictures::*;

fn url(bytes: &[u8]) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(bytes))
}

fn parts(urls: &[impl AsRef<str>]) -> Vec<Part<'_>> {
    urls.iter().map(|url| Part::Image { url: url.as_ref().into(), detail: None }).collect()
}

fn message(urls: &[impl AsRef<str>]) -> Item {
    Item::message(Role::User, &parts(urls))
}

/// About 4,300 bytes.
fn screenshot(seed: u64) -> String {
    url(&png(&noise(32, 32, seed)))
}

/// Ten screenshots fit a request.
fn fitter() -> ImageFitter {
    ImageFitter::new(policy(json!({"max_bytes": 8192, "max_request_bytes": 45_000})))
}

fn bytes_sent(fitted: &Fitted) -> u64 {
    let parts = fitted.items.iter().flat_map(Item::parts);
    parts.map(|part| if let Part::Image { url, .. } = part { url.len() as u64 } else { 0 }).sum()
}

#[test]
fn a_bad_image_in_a_tool_result_becomes_a_note_and_the_rest_stays() {
    let good = screenshot(0);
    let cases = [
        (url(b"<svg/>"), "SVG is not supported"),
        ("data:image/svg+xml,<svg/>".into(), "SVG is not supported"),
        (url(b"\0\0\0\x10ftypheic\0\0\0\0"), "HEIC is not supported"),
        (url(b"just text"), "this is not an image"),
        (url(b""), "the image is empty"),
        ("data:image/png;base64,@@@".into(), "the image is damaged"),
        (good[..2002].into(), "the image is damaged"),
        ("file:///photo.png".into(), "this is not an image"),
    ];
    for (bad, reason) in cases {
        let output =
            [bad, good.clone()].map(|url| json!({"type": "input_image", "image_url": url}));
        let item =
            json!({"type": "function_call_output", "call_id": "c", "output": output, "x": 1});
        let history = [Item::parse(&item.to_string()).unwrap(), Item::user("Go on")];
        let fitted = fitter().fit(&history);
        let result = &fitted.items[0];
        assert!(result.text().starts_with(&format!("[Image omitted: {reason}")), "{result:?}");
        assert!(result.json().contains(&good) && result.json().contains(r#""x":1"#));
        assert_eq!((result.call_id(), result.key()), (Some("c"), history[0].key()));
        assert_eq!((fitted.unusable, fitted.shed, &fitted.items[1]), (1, 0, &history[1]));
    }
}

#[test]
fn prepared_images_links_and_text_pass_through_unchanged() {
    let fitter = fitter();
    let attached = fitter.policy().prepare("big", &png(&noise(128, 128, 1))).unwrap();
    let history = [message(&[&attached.data_url(), "https://example.com/a.png"]), Item::user("Hi")];
    assert_eq!(fitter.fit(&history).items, history);
}

#[test]
fn an_oversized_mislabelled_or_wrapped_image_is_sent_in_its_prepared_form() {
    let fitter = fitter();
    for bytes in [png(&noise(128, 128, 1)), jpeg(&card(16, 16), |_| {})] {
        let mut wrapped = url(&bytes).trim_end_matches('=').to_owned();
        wrapped.insert_str(60, "\r\n");
        let part = |url: String| [Part::Image { url: url.into(), detail: Some("high".into()) }];
        let fitted = fitter.fit(&[Item::message(Role::User, &part(wrapped))]);
        let expected = fitter.policy().prepare("same", &bytes).unwrap().data_url();
        assert_eq!(fitted.items[0].json(), Item::message(Role::User, &part(expected)).json());
    }
}

#[test]
fn the_oldest_images_go_in_batches_so_that_the_prefix_seldom_changes() {
    let fitter = fitter();
    let (mut history, mut last, mut breaks) = (Vec::new(), Vec::new(), Vec::new());
    for turn in 1..=30 {
        history.push(message(&[screenshot(turn)]));
        let fitted = fitter.fit(&history);
        assert_eq!(fitted.image_bytes, bytes_sent(&fitted));
        assert!(fitted.image_bytes <= 45_000);
        let (shed, kept) = fitted.items.split_at(fitted.shed);
        assert!(shed.iter().all(|item| item.text().starts_with("[Image omitted to keep")));
        assert!(!kept.is_empty() && history.ends_with(kept));
        // A restarted process sends the same bytes.
        assert_eq!(ImageFitter::new(*fitter.policy()).fit(&history).items, fitted.items);
        if !fitted.items.starts_with(&last) {
            breaks.push(turn);
        }
        last = fitted.items;
    }
    assert_eq!(breaks, [11, 17, 23, 29]);
}

#[test]
fn the_newest_item_gives_up_only_what_it_must() {
    let many: Vec<_> = (0..12).map(screenshot).collect();
    let fitted = fitter().fit(&[message(&many[..1]), message(&many)]);
    assert_eq!((fitted.shed, fitted.items[1].sizes().images), (3, 10));
    assert!(fitted.items[1].json().contains(&many[11]));
}

#[test]
fn after_a_413_each_request_is_smaller_and_the_newest_image_goes_last() {
    let fitter = fitter();
    let history: Vec<_> = (0..9).map(|seed| message(&[screenshot(seed)])).collect();
    let mut fitted = fitter.fit(&history);
    while let Some(budget) = fitted.tighter_budget {
        assert_eq!(fitted.items[8], history[8]);
        let was_alone = fitted.shed == 8;
        let smaller = fitter.fit_within(&history, budget);
        assert!(bytes_sent(&smaller) <= budget && budget < bytes_sent(&fitted));
        assert_eq!(smaller.shed == 9, was_alone);
        fitted = smaller;
    }
    assert_eq!(fitted.shed, 9);
    assert_eq!(fitter.fit(&history).items, history);
}

#[test]
fn an_item_that_changed_under_its_key_is_judged_again() {
    let fitter = ImageFitter::new(ImagePolicy::default());
    let good = message(&[screenshot(0)]);
    let bad = good.with_parts(&parts(&[url(b"text")]));
    assert_eq!([good, bad.clone()].map(|item| fitter.fit(&[item]).unusable), [0, 1]);
    assert_eq!(fitter.fit(&[bad.with_origin(Origin::Host)]).items[0].origin(), &Origin::Host);
}

#[test]
fn threads_share_one_fitter() {
    let history: Vec<_> = (0..20).map(|seed| message(&[url(&png(&noise(64, 64, seed)))])).collect();
    let (expected, shared) = (fitter().fit(&history).items, fitter());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(shared.fit(&history).items, expected));
        }
    });
}

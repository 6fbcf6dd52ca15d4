//! Error text, as a host's message and as an HTTP reply with a header on each of its first lines.
#![no_main]

use holdfast::failure_normalizer::Evidence;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (head, body) = text.split_once("\n\n").unwrap_or(("", text));
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    for evidence in [Evidence::message(text), Evidence::http(429, headers, body)] {
        let message = evidence.classify().to_string();
        assert!(message.chars().count() < 1_000 && !message.contains(char::is_control));
    }
});

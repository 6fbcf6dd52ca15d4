//! A recording in any format, which must come through our own format unchanged.
#![no_main]

use holdfast_replay::{Fault, Recording};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(recording) = Recording::parse("input", bytes) {
        let written = recording.to_jsonl();
        let again = Recording::parse("output", written.as_bytes()).expect("our own output reads");
        assert_eq!(again.to_jsonl(), written);
    }
    if let Ok(fault) = String::from_utf8_lossy(bytes).parse::<Fault>() {
        assert_eq!(fault.to_string().parse(), Ok(fault));
    }
});

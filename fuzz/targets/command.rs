//! What follows `/codex`, a line at a time.
#![no_main]

use holdfast::Locale;
use holdfast::session_preferences::{Command, SessionPreferences};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let table = SessionPreferences::default();
    for (session, words) in text.lines().map(|line| line.split_once('|').unwrap_or(("s", line))) {
        let reply =
            words.parse::<Command>().and_then(|it| it.run(&table, session, Locale::Chinese));
        assert!(!reply.unwrap_or_else(|error| error.message(Locale::English)).contains('\x1b'));
    }
});

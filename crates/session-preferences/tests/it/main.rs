//! The table and its command.

#![cfg(test)]

use holdfast_session_preferences::{
    Change, Command, Error, Locale, Preferences, SessionPreferences, Transport,
};

#[test]
fn each_command_replies_with_the_sessions_preferences() {
    let table = SessionPreferences::default();
    let run = |words: &str, locale| words.parse::<Command>()?.run(&table, "a", locale);
    for (words, reply) in [
        ("", "Fast: off · Transport: auto"),
        ("  SET  Fast\ton ", "Fast: on · Transport: auto"),
        ("set transport websocket-cached", "Fast: on · Transport: websocket-cached"),
        ("set summary off", "Fast: on · Transport: websocket-cached · Summary: off"),
        ("reset", "This session is back on the defaults. Fast: off · Transport: auto"),
        ("set verbosity high", "Fast: off · Transport: auto · Verbosity: high"),
    ] {
        assert_eq!(run(words, Locale::English).as_deref(), Ok(reply));
    }
    assert_eq!(run("status", Locale::Chinese).unwrap(), "Fast：关闭 · 传输：auto · 详细程度：high");
    for words in ["set", "set fast", "set fast yes", "set transport pigeon", "reset all", "fast on"]
    {
        assert_eq!(run(words, Locale::English), Err(Error::Usage), "{words}");
    }
}

#[test]
fn a_session_keeps_its_choices_over_new_defaults_and_touches_no_other() {
    let table = SessionPreferences::default();
    table.configure("a", Change::Fast(true)).unwrap();
    let defaults = Preferences { transport: Transport::Sse, ..Preferences::default() };
    table.set_defaults(defaults);
    assert_eq!(table.resolve(Some("a")), Ok(Preferences { fast: true, ..defaults }));
    assert_eq!(table.resolve(Some("b")), Ok(defaults));
    assert_eq!(table.resolve(None), Ok(defaults));
}

#[test]
fn the_table_is_bounded() {
    assert_eq!(SessionPreferences::with_capacity(0).err(), Some(Error::Capacity));
    assert_eq!(SessionPreferences::with_capacity(4097).err(), Some(Error::Capacity));
    let table = SessionPreferences::with_capacity(1).unwrap();
    let set = |session: &str| table.configure(session, Change::Fast(true)).err();
    assert_eq!((set(""), set(&"会".repeat(257))), (Some(Error::SessionId), Some(Error::SessionId)));

    let longest = "会".repeat(256);
    assert_eq!((set(&longest), set(&longest), set("b")), (None, None, Some(Error::Full)));
    assert!(table.remove(&longest));
    assert_eq!(set("b"), None);

    table.dispose();
    assert_eq!(set("b"), Some(Error::Disposed));
    assert_eq!(table.resolve(Some("b")), Ok(Preferences::default()));
}

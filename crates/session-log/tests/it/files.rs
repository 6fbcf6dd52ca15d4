use std::fs;

use holdfast_compaction::Conversation;
use holdfast_session_log::{Error, Log, Store};
use holdfast_types::Item;
use tempfile::TempDir;

use crate::support::{say, with_lock};

fn three_turns() -> (TempDir, Store, Conversation) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().join("sessions"));
    let mut log = store.log("s").unwrap();
    let turn = |conversation, text| say(&mut log, conversation, Item::user(text));
    let conversation = ["U1", "U2", "U3"].into_iter().fold(Conversation::default(), turn);
    (folder, store, conversation)
}

fn texts(log: &Log) -> Vec<String> {
    log.raw().unwrap().iter().map(Item::text).collect()
}

#[test]
fn a_log_restores_the_window_and_keeps_the_raw_history() {
    let (_folder, store, live) = three_turns();
    let log = store.log("s").unwrap();
    assert_eq!((log.read().unwrap(), live.window().number), (live, 2));
    assert_eq!(texts(&log), ["U1", "A", "U2", "A", "U3", "A"]);
}

#[test]
#[cfg(unix)]
fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let (_folder, store, _) = three_turns();
    let log = store.log("s").unwrap();
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(log.path()), mode(log.path().parent().unwrap())), (0o600, 0o700));
}

#[test]
fn any_name_is_its_own_session_and_never_a_path() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let longest = "語".repeat(256);
    let mut names = ["../up", "/etc/x", "a", "A", "a ", "CON", ".", "a\nb\0", &longest];
    for name in names {
        let mut log = store.log(name).unwrap();
        assert_eq!(log.path().parent(), Some(folder.path()));
        say(&mut log, Conversation::default(), Item::user(name));
    }
    let mut listed: Vec<_> = store.list().unwrap().into_iter().map(|it| it.name.unwrap()).collect();
    listed.sort();
    names.sort_unstable();
    assert_eq!(listed, names);
    assert!(["", &"x".repeat(257)].iter().all(|name| matches!(store.log(name), Err(Error::Name))));
}

#[test]
fn a_log_that_an_editor_saved_reads_the_same_and_goes_on() {
    let saves: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\n\n"),
        |text| text.trim_end().to_owned(),
    ];
    for save in saves {
        let (_folder, store, live) = three_turns();
        let mut log = store.log("s").unwrap();
        fs::write(log.path(), save(&fs::read_to_string(log.path()).unwrap())).unwrap();
        assert_eq!(log.read().unwrap(), live);
        assert_eq!(say(&mut log, live, Item::user("U4")), log.read().unwrap());
        assert!(!log.path().with_extension("torn").exists());
    }
}

#[test]
fn a_torn_last_line_is_set_aside() {
    for tail in ["{\"at\":1,\"record\":{\"inp", "{\"at\":1,\"record\":{\"inp\n\n", "\0\0\0\0"] {
        let (_folder, store, live) = three_turns();
        let mut log = store.log("s").unwrap();
        let whole = fs::read_to_string(log.path()).unwrap();
        fs::write(log.path(), format!("{whole}{tail}")).unwrap();
        assert_eq!(log.read().unwrap(), live);
        let aside = with_lock(&mut log, |mut it| it.catch_up(&mut Conversation::default()));
        assert!(fs::read_to_string(aside.unwrap().unwrap()).unwrap().starts_with(tail));
        assert_eq!(fs::read_to_string(log.path()).unwrap(), whole);
    }
}

#[test]
fn damage_elsewhere_names_its_line_and_is_left_alone() {
    for (at, bad) in
        [(0, "{}"), (2, "{\"at\":1,"), (2, "secret words"), (9, "{\"at\":1}"), (11, "]")]
    {
        let (_folder, store, _) = three_turns();
        let mut log = store.log("s").unwrap();
        let text = fs::read_to_string(log.path()).unwrap();
        let mut lines: Vec<_> = text.lines().collect();
        lines[at] = bad;
        let damaged = lines.join("\n") + "\n";
        fs::write(log.path(), &damaged).unwrap();
        let error =
            with_lock(&mut log, |mut it| it.catch_up(&mut Conversation::default())).unwrap_err();
        assert!(matches!(error, Error::Damaged { line, .. } if line == at as u64 + 1), "{error}");
        assert!(!error.to_string().contains("secret"));
        assert_eq!(fs::read_to_string(log.path()).unwrap(), damaged);
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_can_be_deleted() {
    let (_folder, store, _) = three_turns();
    let mut log = store.log("s").unwrap();
    fs::write(log.path(), "{\"format\":\"holdfast-session\",\"version\":2}\n").unwrap();
    assert!(log.read().unwrap_err().to_string().contains("session format version 2"));
    assert!(store.list().unwrap()[0].name.is_err());
    with_lock(&mut log, |writer| writer.delete()).unwrap();
    assert!(matches!(log.read(), Err(Error::Missing(_))));
}

#[test]
fn writers_take_turns_and_see_each_others_records() {
    let (_folder, store, _) = three_turns();
    let work = |name: &'static str| {
        let (mut log, mut conversation) = (store.log("s").unwrap(), Conversation::default());
        move || {
            for _ in 0..20 {
                conversation = say(&mut log, conversation, Item::user(name));
            }
        }
    };
    std::thread::scope(|scope| _ = [scope.spawn(work("x")), scope.spawn(work("y"))]);
    let log = store.log("s").unwrap();
    assert!(texts(&log).chunks(2).all(|turn| turn[0] != "A" && turn[1] == "A"));
    let conversation = log.read().unwrap();
    assert_eq!((conversation.window().number, conversation.history().len()), (42, 45));
}

#[test]
fn a_session_that_was_deleted_and_begun_again_is_not_mixed_with_the_old_one() {
    let (_folder, store, _) = three_turns();
    let (mut mine, mut theirs) = (store.log("s").unwrap(), store.log("s").unwrap());
    let stale = say(&mut mine, Conversation::default(), Item::user("old"));
    with_lock(&mut theirs, |writer| writer.delete()).unwrap();
    say(&mut theirs, Conversation::default(), Item::user("new ".repeat(9_000)));
    assert_eq!(say(&mut mine, stale, Item::user("mine")), theirs.read().unwrap());
    assert_eq!(texts(&theirs).len(), 4);
}

#[test]
fn a_log_whose_lines_end_in_cr_alone_is_not_taken_for_one_torn_line() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = Store::new(folder.path()).log("s").unwrap();
    log.try_lock().unwrap().unwrap().append(&holdfast_compaction::Record::Setback {}).unwrap();
    fs::write(log.path(), fs::read_to_string(log.path()).unwrap().replace('\n', "\r")).unwrap();
    assert!(log.read().unwrap_err().to_string().contains("line 1: it ends in a carriage return"));
}

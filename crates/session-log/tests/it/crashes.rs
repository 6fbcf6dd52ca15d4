use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use holdfast_compaction::{Conversation, Planner, Record};
use holdfast_session_log::Store;
use holdfast_types::{Item, ItemKey, ItemKind};

use crate::support::{say, turn, with_lock};

fn prompt(number: u128) -> Item {
    Item::user("hello").with_key(ItemKey::from(number))
}

/// Opens what a crash left, and sends the second message again.
fn assert_recovers(store: &Store) -> u64 {
    let mut log = store.log("s").unwrap();
    let found = log.read().unwrap();
    let kinds: Vec<_> = found.history().iter().map(Item::kind).collect();
    assert_eq!(kinds.contains(&ItemKind::Checkpoint), found.window().number == 1);

    let after = say(&mut log, Conversation::default(), prompt(2));
    assert_eq!(after, log.read().unwrap());
    for items in [&log.raw().unwrap()[..], after.history()] {
        assert_eq!(items.iter().filter(|it| it.key() == prompt(2).key()).count(), 1);
    }
    found.window().number
}

#[test]
fn promise_6_a_log_cut_at_any_byte_has_the_old_window_or_the_new() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let mut log = store.log("s").unwrap();
    let first = say(&mut log, Conversation::default(), prompt(1));
    let settled = fs::read(log.path()).unwrap().len();
    say(&mut log, first, prompt(2));
    let whole = fs::read(log.path()).unwrap();

    let mut windows = Vec::new();
    for length in 0..=whole.len() {
        fs::write(log.path(), &whole[..length]).unwrap();
        let is_near_an_end =
            whole[length.saturating_sub(2)..].iter().take(3).any(|it| *it == b'\n');
        // Every cut is read; a sample, and all those about a line's end, are also written to.
        match (is_near_an_end || length % 41 == 0, length >= settled) {
            (true, true) => windows.push(assert_recovers(&store)),
            (false, true) => windows.push(log.read().unwrap().window().number),
            (true, false) => {
                let mut log = store.log("s").unwrap();
                assert_eq!(say(&mut log, Conversation::default(), prompt(1)), log.read().unwrap());
                assert_eq!(log.raw().unwrap().iter().filter(|it| **it == prompt(1)).count(), 1);
            }
            (false, false) => {}
        }
    }
    windows.dedup();
    assert_eq!(windows, [0, 1]);
}

/// Not a test by itself: the process that the next one kills.
#[test]
fn victim() {
    let (Ok(folder), Ok(stop)) = (env::var("VICTIM_FOLDER"), env::var("VICTIM_STOP")) else {
        return;
    };
    let mut log = Store::new(folder).log("s").unwrap();
    let mut planner = Planner::new(Conversation::default());
    let pause_at = |point: String| {
        if point == stop {
            println!("ready");
            thread::sleep(Duration::from_secs(60));
        }
    };
    with_lock(&mut log, |mut writer| {
        writer.catch_up(planner.conversation_mut()).unwrap();
        turn(&mut planner, prompt(2), (vec![Item::assistant("A")], 100), |record: &Record| {
            let json = serde_json::to_string(record).unwrap();
            let kind = json.split('"').nth(1).unwrap();
            pause_at(format!("before {kind}"));
            let before = fs::metadata(writer.log().path()).unwrap().len();
            writer.append(record).unwrap();
            if stop == format!("during {kind}") {
                let file = fs::File::options().write(true).open(writer.log().path()).unwrap();
                file.set_len(before + json.len() as u64 / 2).unwrap();
            }
            pause_at(format!("during {kind}"));
            pause_at(format!("after {kind}"));
        });
    });
}

#[test]
fn promise_6_a_process_killed_at_any_write_frees_the_log_and_stores_the_message_once() {
    let mut windows = Vec::new();
    for kind in ["input", "checkpoint", "sent", "answer"] {
        for moment in ["before", "during", "after"] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::new(folder.path());
            say(&mut store.log("s").unwrap(), Conversation::default(), prompt(1));
            let mut victim = Command::new(env::current_exe().unwrap())
                .args(["--exact", "crashes::victim", "--nocapture"])
                .env("VICTIM_FOLDER", folder.path())
                .env("VICTIM_STOP", format!("{moment} {kind}"))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap().ends_with("ready")));
            assert!(store.log("s").unwrap().try_lock().unwrap().is_none());
            victim.kill().unwrap();
            victim.wait().unwrap();
            windows.push(assert_recovers(&store));
        }
    }
    assert_eq!(windows, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1]);
}

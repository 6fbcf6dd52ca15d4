//! Times opening synthetic logs, and preparing a turn in windows of growing length.
#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[path = "../tests/it/support.rs"]
#[allow(dead_code)]
mod support;

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::time::{Duration, Instant};

use holdfast_compaction::{Conversation, Job, Planner, Step};
use holdfast_session_log::{Entry, Log, Store};
use holdfast_types::{Item, Model, Request};

fn main() {
    for (label, megabytes, text_bytes, compacts) in [
        ("2 KB messages", 10, 2_000, true),
        ("2 KB messages", 100, 2_000, true),
        ("2 KB messages", 1_000, 2_000, true),
        ("40 B messages", 100, 40, true),
        ("2 KB messages, never compacted", 100, 2_000, false),
        ("40 B messages, never compacted", 100, 40, false),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Store::new(folder.path()).log("s").unwrap();
        fill(&mut log, megabytes * 1_000_000, text_bytes, compacts);
        let open = best(|| timed(|| log.read().unwrap()));
        let floor = best(|| timed(|| read_only(&log)));
        println!("open {megabytes} MB, {label}: {open:.0?} (reading the bytes: {floor:.0?})");
    }
    for items in [100, 10_000, 1_000_000] {
        let history = (0..items).map(|_| Item::user("hello")).collect();
        let mut planner = Planner::new(Conversation::import(Default::default(), history, None));
        println!("prepare a turn after {items} items: {:.1?}", best(|| prepare(&mut planner)));
    }
}

/// Writes without syncing, which would take most of the run.
fn fill(log: &mut Log, bytes: usize, text_bytes: usize, compacts: bool) {
    let mut planner = Planner::new(support::say(log, Conversation::default(), Item::user("U")));
    let mut file = BufWriter::new(File::options().append(true).open(log.path()).unwrap());
    let text = "let knot = \"bowline\"; // 结\n    and so on".repeat(text_bytes / 40);
    let mut written = 0;
    while written < bytes {
        if !compacts {
            // The records come out the same, and no request has to copy a history this long.
            planner = Planner::new(Conversation::import(
                Default::default(),
                Vec::new(),
                planner.conversation().last().cloned(),
            ));
        }
        let tokens =
            if compacts { planner.conversation().tokens() + text_bytes as u64 / 2 } else { 1 };
        let reply = (vec![Item::assistant(&text)], tokens);
        support::turn(&mut planner, Item::user(&text), reply, |record| {
            let line = serde_json::to_string(&Entry { at: 1_800_000_000, record }).unwrap();
            writeln!(file, "{line}").unwrap();
            written += line.len() + 1;
        });
    }
}

fn read_only(log: &Log) {
    let (mut file, mut buffer) = (File::open(log.path()).unwrap(), vec![0; 64 << 10]);
    while file.read(&mut buffer).unwrap() > 0 {}
}

/// Everything up to the request itself: the input's record, the decision and the sent record.
fn prepare(planner: &mut Planner) -> Duration {
    let ticket = planner.submit(Job::new(Request::new("hello"), Model::named("m"), "home"));
    let elapsed = timed(|| {
        for _ in 0..2 {
            assert!(matches!(planner.poll_step(), Some(Step::Store(_))));
            planner.handle_stored();
        }
    });
    planner.cancel(ticket);
    elapsed
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _result = work();
    start.elapsed()
}

fn best(mut run: impl FnMut() -> Duration) -> Duration {
    (0..5).map(|_| run()).min().unwrap()
}

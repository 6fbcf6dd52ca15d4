//! A session log, ours or Pi's. Whatever opens must also let a turn be planned.
#![no_main]

use std::sync::LazyLock;

use holdfast::compaction::{Job, Planner, Step};
use holdfast::{Model, Request};
use holdfast_session_log::Store;
use holdfast_session_log::pi::Branch;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let log = Store::new(FOLDER.path()).log("s").unwrap();
    std::fs::write(log.path(), bytes).unwrap();
    _ = log.raw();
    if let Ok(conversation) = log.read() {
        let mut planner = Planner::new(conversation);
        planner.submit(Job::new(Request::new("Go"), Model::named("m"), "backend"));
        while let Some(Step::Store(_)) = planner.poll_step() {
            planner.handle_stored();
        }
    }
    if let Ok(branch) = Branch::of_session(&String::from_utf8_lossy(bytes)) {
        _ = (branch.replay("openai-codex:openai-codex-responses:m"), branch.raw());
    }
});

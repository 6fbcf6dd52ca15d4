//! The moment between staging and the rename, which the public API cannot stop at.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::*;

const OLD: &[u8] = br#"{"grant":"old"}"#;
const NEW: &[u8] = br#"{"grant":"new"}"#;

fn lock(record: &Path) -> FileLock {
    FileLock::try_new(record.to_owned()).unwrap().expect("the lock is free")
}

fn staged(bytes: &[u8]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let record = folder.path().join("record.json");
    let mut lock = lock(&record);
    lock.write(OLD).unwrap();
    lock.stage(bytes).unwrap();
    (folder, record)
}

#[test]
fn a_process_killed_before_the_rename_has_its_write_completed() {
    const RECORD: &str = "HOLDFAST_TEST_RECORD";
    if let Some(record) = std::env::var_os(RECORD) {
        let mut lock = lock(record.as_ref());
        lock.reserve(MAX_RECORD_LEN).unwrap();
        lock.stage(NEW).unwrap();
        eprintln!("staged");
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }

    let (_folder, record) = staged(OLD);
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["killed_before_the_rename", "--nocapture"])
        .env(RECORD, &record)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(child.stderr.take().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "staged");
    assert!(FileLock::try_new(record.clone()).unwrap().is_none(), "the child holds the lock");
    child.kill().unwrap();
    child.wait().unwrap();

    assert_eq!(fs::read(&record).unwrap(), OLD);
    assert!(!lock(&record).next.exists());
    assert_eq!(fs::read(&record).unwrap(), NEW);
}

#[test]
fn a_torn_write_is_cleared() {
    for len in 0..NEW.len() {
        let (_folder, record) = staged(&[&NEW[..len], &[0; 8]].concat());
        assert!(!lock(&record).next.exists());
        assert_eq!(fs::read(&record).unwrap(), OLD);
    }
}

#[test]
fn a_staged_write_does_not_bring_back_a_deleted_record() {
    let (_folder, record) = staged(NEW);
    fs::remove_file(&record).unwrap();
    assert!(!lock(&record).next.exists());
    assert!(!record.exists());
}

#[test]
fn a_staged_write_does_not_replace_a_later_record() {
    let (_folder, record) = staged(NEW);
    let later = std::time::SystemTime::now() + Duration::from_secs(5);
    File::options().write(true).open(&record).unwrap().set_modified(later).unwrap();
    assert!(!lock(&record).next.exists());
    assert_eq!(fs::read(&record).unwrap(), OLD);
}

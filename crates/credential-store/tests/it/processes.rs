//! Real processes on a real folder. Each test runs copies of itself, which take the child's part.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::{env, fs};

use holdfast_credential_store::*;
use tempfile::TempDir;

use crate::support::*;

const FOLDER: &str = "HOLDFAST_TEST_FOLDER";

fn folder_if_child() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

/// Tells the parent that this point is reached, and waits until it closes our stdin or kills us.
fn pause() {
    // Not `eprintln!`, which the test harness would capture.
    std::io::stderr().write_all(b"paused\n").unwrap();
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn spawn_child(mut command: Command, folder: &Path) -> Child {
    let test = std::thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--nocapture"]).env(FOLDER, folder);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn paused_child(folder: &Path) -> Child {
    let mut child = spawn_child(Command::new(env::current_exe().unwrap()), folder);
    let said = BufReader::new(child.stderr.as_mut().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "paused");
    child
}

fn assert_succeeds(child: Child) {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

async fn expired_grant() -> (TempDir, CredentialStore, FakeIssuer) {
    let (folder, issuer) = (tempfile::tempdir().unwrap(), FakeIssuer::default());
    let store = CredentialStore::new(FileStorage::new(folder.path()), issuer.clone());
    sign_in(&store, issued("a", 0)).await;
    (folder, store, issuer)
}

/// Runs a function in the middle of the refresh call.
struct During<F>(F);

impl<F: Fn() + Send + Sync + 'static> Refresher for During<F> {
    fn refresh<'a>(&'a self, token: &'a RefreshToken, _: RefreshReason) -> RefreshFuture<'a> {
        self.0();
        Box::pin(async { Ok(successor(token)) })
    }
}

#[tokio::test]
async fn promise_4_sixty_four_processes_make_one_refresh() {
    if let Some(folder) = folder_if_child() {
        let log = folder.join("refreshes");
        let issuer = During(move || {
            fs::File::options()
                .create(true)
                .append(true)
                .open(&log)
                .unwrap()
                .write_all(b"x")
                .unwrap();
            // Time for the others to find the token expired. The result does not depend on it.
            std::thread::sleep(std::time::Duration::from_millis(200));
        });
        let store = CredentialStore::new(FileStorage::new(folder), issuer);
        pause();
        assert_eq!(token(&store).await.unwrap(), "a'");
        return;
    }

    let (folder, ..) = expired_grant().await;
    let mut children: Vec<_> = (0..64).map(|_| paused_child(folder.path())).collect();
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    children.into_iter().for_each(assert_succeeds);
    assert_eq!(fs::read(folder.path().join("refreshes")).unwrap(), b"x");
}

/// Kills the child where it pauses, and returns the refresh tokens that the next process spends.
async fn spent_after_a_kill() -> Vec<String> {
    let (folder, store, issuer) = expired_grant().await;
    let (storage, key) = (FileStorage::new(folder.path()), RecordKey::default());
    let mut child = paused_child(folder.path());
    assert!(storage.try_lock(&key).unwrap().is_none(), "the child holds the lock");
    child.kill().unwrap();
    child.wait().unwrap();

    assert!(matches!(store.status().await, Ok(Status::SignedIn { .. })));
    assert_eq!(token(&store).await.unwrap(), "a'");
    assert!(storage.try_lock(&key).unwrap().is_some());
    assert!(!storage.path(&key).with_added_extension("next").exists());
    issuer.spent()
}

#[tokio::test]
async fn a_process_killed_during_the_refresh_call_leaves_the_old_grant() {
    match folder_if_child() {
        Some(folder) => {
            token(&CredentialStore::new(FileStorage::new(folder), During(pause))).await.unwrap();
        }
        None => assert_eq!(spent_after_a_kill().await, ["a"]),
    }
}

#[tokio::test]
async fn a_process_killed_after_the_rename_leaves_the_new_grant() {
    let Some(folder) = folder_if_child() else {
        return assert!(spent_after_a_kill().await.is_empty());
    };
    let writes = AtomicU8::new(0);
    let hook = move |moment| {
        // The first write is the rehearsal.
        if moment == Moment::Written && writes.fetch_add(1, Ordering::SeqCst) == 1 {
            pause();
        }
        Ok(())
    };
    let storage = Hooked(FileStorage::new(folder), Arc::new(hook));
    token(&CredentialStore::new(storage, FakeIssuer::default())).await.unwrap();
}

#[cfg(unix)]
async fn assert_nothing_is_spent(folder: PathBuf, kind: std::io::ErrorKind) {
    let issuer = FakeIssuer::default();
    let store = CredentialStore::new(FileStorage::new(folder), issuer.clone());
    assert_eq!(fault(token(&store).await), Fault::Unwritable(kind));
    assert!(issuer.spent().is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn a_disk_with_room_for_the_old_grant_only_costs_no_token() {
    if let Some(folder) = folder_if_child() {
        return assert_nothing_is_spent(folder, std::io::ErrorKind::FileTooLarge).await;
    }
    let (folder, store, _) = expired_grant().await;
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 2; exec "$@""#, "sh"]);
    limited.arg(env::current_exe().unwrap());
    assert_succeeds(spawn_child(limited, folder.path()));
    assert_eq!(token(&store).await.unwrap(), "a'");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_read_only_folder_costs_no_token() {
    use std::os::unix::fs::PermissionsExt;

    use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

    if let Some(folder) = folder_if_child() {
        // Root would ignore the folder's mode.
        let mut sets = capabilities(None).unwrap();
        sets.effective = CapabilitySet::empty();
        set_capabilities(None, sets).unwrap();
        return assert_nothing_is_spent(folder, std::io::ErrorKind::PermissionDenied).await;
    }
    let (folder, store, _) = expired_grant().await;
    let set_mode = |mode| {
        fs::set_permissions(folder.path().join("dsh-codex"), fs::Permissions::from_mode(mode))
    };
    set_mode(0o500).unwrap();
    assert_succeeds(spawn_child(Command::new(env::current_exe().unwrap()), folder.path()));
    set_mode(0o700).unwrap();
    assert_eq!(token(&store).await.unwrap(), "a'");
}

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use holdfast_credential_store::*;
use holdfast_types::{Cause, Code, TokenSource};

use crate::support::*;

fn blip() -> Result<Issued, RefreshError> {
    Err(RefreshError::Passing(Cause::Overloaded.into()))
}

/// A store whose token `a` has `seconds` left, and its storage.
async fn signed_in(issuer: &FakeIssuer, seconds: u64) -> (CredentialStore, MemoryStorage) {
    let storage = MemoryStorage::default();
    let store = CredentialStore::new(storage.clone(), issuer.clone());
    sign_in(&store, issued("a", seconds)).await;
    (store, storage)
}

async fn spawn_refresh(
    store: &CredentialStore,
    issuer: &FakeIssuer,
) -> tokio::task::JoinHandle<Result<String, Error>> {
    let store = store.clone();
    let task = tokio::spawn(async move { token(&store).await });
    issuer.called().await;
    task
}

type Failing = Arc<Mutex<Option<(Moment, ErrorKind)>>>;

fn fallible(storage: MemoryStorage, issuer: &FakeIssuer) -> (CredentialStore, Failing) {
    let failing = Failing::default();
    let plan = failing.clone();
    let hook = move |now| match *plan.lock().unwrap() {
        Some((moment, kind)) if moment == now => Err(kind.into()),
        _ => Ok(()),
    };
    (CredentialStore::new(Hooked(storage, Arc::new(hook)), issuer.clone()), failing)
}

#[tokio::test]
async fn a_refresh_starts_five_minutes_before_expiry() {
    for (seconds, expected) in [(0, "a'"), (240, "a'"), (400, "a"), (u64::MAX, "a")] {
        let (store, _) = signed_in(&FakeIssuer::default(), seconds).await;
        assert_eq!(token(&store).await.unwrap(), expected, "{seconds} s left");
    }
}

#[tokio::test]
async fn promise_4_one_refresh_serves_every_task() {
    let issuer = FakeIssuer::default();
    let (store, _) = signed_in(&issuer, 0).await;
    let tokens = join_all((0..640).map(|_| token(&store))).await;
    assert!(tokens.iter().all(|token| token.as_deref() == Ok("a'")));
    assert_eq!(issuer.spent(), ["a"]);
}

#[tokio::test]
async fn a_short_lived_token_is_not_refreshed_by_every_caller() {
    let issuer = FakeIssuer::default().then(Ok(issued("b", 200)));
    let (store, _) = signed_in(&issuer, 0).await;
    for _ in 0..3 {
        assert_eq!(token(&store).await.unwrap(), "b");
    }
}

#[tokio::test]
async fn a_refused_token_is_replaced_once() {
    let issuer = FakeIssuer::default();
    let (store, _) = signed_in(&issuer, 3600).await;
    let refused = store.token().await.unwrap();
    for _ in 0..2 {
        assert_eq!(store.replace(&refused).await.unwrap().unwrap().expose(), "a'");
    }
    assert_eq!(*issuer.calls.lock().unwrap(), [("a".to_owned(), RefreshReason::Refused)]);
}

#[tokio::test]
async fn what_a_refresh_leaves_out_is_kept() {
    let issuer = FakeIssuer::default()
        .then(Ok(Issued::default().refresh_token("r")))
        .then(Ok(Issued::default().access_token("b").expires_in(0)));
    let (store, _) = signed_in(&issuer, 0).await;
    for expected in ["a", "b", "r'"] {
        assert_eq!(token(&store).await.unwrap(), expected);
    }
    assert_eq!(issuer.spent(), ["a", "r", "r"]);
}

#[tokio::test]
async fn a_started_refresh_is_stored_though_its_caller_is_cancelled() {
    let issuer = FakeIssuer::slow();
    let (store, storage) = signed_in(&issuer, 0).await;
    let caller = spawn_refresh(&store, &issuer).await;
    caller.abort();
    assert!(caller.await.unwrap_err().is_cancelled());
    issuer.release();
    store.settled().await;

    let other = CredentialStore::new(storage, FakeIssuer::default().then(blip()));
    assert_eq!(token(&other).await.unwrap(), "a'");
}

#[tokio::test(start_paused = true)]
async fn waiters_share_a_passing_fault_and_the_grant_is_kept() {
    let issuer = FakeIssuer::slow().then(blip());
    let (store, _) = signed_in(&issuer, 0).await;
    let release = async {
        // Paused time moves only when every caller is waiting.
        tokio::time::sleep(Duration::from_secs(1)).await;
        issuer.release();
    };
    let (failures, ()) = tokio::join!(join_all((0..8).map(|_| store.token())), release);
    assert!(failures.into_iter().all(|it| it.err().unwrap().code() == Code::Server));
    assert_eq!(issuer.spent(), ["a"]);

    issuer.release();
    assert_eq!(token(&store).await.unwrap(), "a'");
}

#[tokio::test(start_paused = true)]
async fn a_token_that_still_works_outlives_a_passing_fault() {
    let issuer = FakeIssuer::default().then(blip());
    let (store, _) = signed_in(&issuer, 240).await;
    for _ in 0..3 {
        assert_eq!(token(&store).await.unwrap(), "a");
    }
    assert_eq!(issuer.spent(), ["a"]);
    tokio::time::advance(Duration::from_secs(31)).await;
    assert_eq!(token(&store).await.unwrap(), "a'");
}

#[tokio::test]
async fn a_token_that_still_works_waits_for_nobody() {
    let issuer = FakeIssuer::slow();
    let (store, storage) = signed_in(&issuer, 240).await;
    let refresh = spawn_refresh(&store, &issuer).await;
    assert_eq!(token(&store).await.unwrap(), "a");
    assert_eq!(token(&CredentialStore::new(storage, issuer.clone())).await.unwrap(), "a");
    issuer.release();
    assert_eq!(refresh.await.unwrap().unwrap(), "a'");
}

#[tokio::test]
async fn a_rejected_refresh_token_is_never_sent_again() {
    let issuer = FakeIssuer::default().then(Err(RefreshError::Rejected));
    let (store, storage) = signed_in(&issuer, 0).await;
    let other = CredentialStore::new(storage, issuer.clone());
    assert_eq!(token(&store).await, Err(Error::Rejected));
    assert_eq!(token(&other).await, Err(Error::Rejected));
    assert!(matches!(other.status().await, Ok(Status::Rejected(_))));
    assert_eq!(issuer.spent(), ["a"]);
}

#[tokio::test]
async fn a_rejection_is_checked_against_the_store_before_giving_up() {
    let (here, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let issuer = FakeIssuer::slow().then(Err(RefreshError::Rejected));
    let [here, elsewhere] = [&here, &elsewhere].map(|folder| FileStorage::new(folder.path()));
    let store = CredentialStore::new(here.clone(), issuer.clone());
    sign_in(&store, issued("a", 0)).await;
    sign_in(&CredentialStore::new(elsewhere.clone(), issuer.clone()), issued("b", 3600)).await;

    let refresh = spawn_refresh(&store, &issuer).await;
    let key = RecordKey::default();
    std::fs::copy(elsewhere.path(&key), here.path(&key)).unwrap();
    issuer.release();
    assert_eq!(refresh.await.unwrap().unwrap(), "b");
    assert_eq!(token(&store).await.unwrap(), "b");
}

#[tokio::test]
async fn a_running_process_notices_the_sign_in_and_sign_out_of_another() {
    let issuer = FakeIssuer::default();
    let (store, storage) = signed_in(&issuer, 3600).await;
    let other = CredentialStore::new(storage, issuer);
    assert_eq!(token(&store).await.unwrap(), "a");
    other.sign_out().await.unwrap();
    assert_eq!(token(&store).await, Err(Error::SignedOut));
    sign_in(&other, issued("b", 3600)).await;
    assert_eq!(token(&store).await.unwrap(), "b");
}

#[tokio::test]
async fn promise_4_sign_out_is_final() {
    let issuer = FakeIssuer::slow();
    let (store, _) = signed_in(&issuer, 0).await;
    let pending = store.begin_sign_in(SignInGate::default()).await.unwrap();
    let refresh = spawn_refresh(&store, &issuer).await;

    let (deleted, ()) = tokio::join!(store.sign_out(), async { issuer.release() });
    assert_eq!(deleted.unwrap().unwrap().refresh_token().expose(), "a'", "the one to revoke");
    refresh.await.unwrap().unwrap();
    let late = Grant::new(issued("b", 3600), SystemTime::now()).unwrap();
    assert_eq!(pending.commit(late).await, Err(Error::Cancelled));
    assert_eq!(store.status().await, Ok(Status::SignedOut));
}

#[tokio::test]
async fn promise_4_no_refresh_starts_unless_its_result_can_be_written() {
    for moment in [Moment::Reserve, Moment::Write] {
        for kind in [ErrorKind::StorageFull, ErrorKind::PermissionDenied] {
            let issuer = FakeIssuer::default();
            let (store, failing) = fallible(signed_in(&issuer, 0).await.1, &issuer);
            *failing.lock().unwrap() = Some((moment, kind));
            assert_eq!(fault(token(&store).await), Fault::Unwritable(kind));
            assert!(issuer.spent().is_empty());

            *failing.lock().unwrap() = None;
            assert_eq!(token(&store).await.unwrap(), "a'");
        }
    }
}

#[tokio::test]
async fn tokens_whose_write_fails_all_the_same_are_saved_by_the_next_call() {
    for signs_out in [false, true] {
        let issuer = FakeIssuer::slow();
        let (store, failing) = fallible(signed_in(&issuer, 0).await.1, &issuer);
        let refresh = spawn_refresh(&store, &issuer).await;
        *failing.lock().unwrap() = Some((Moment::Write, ErrorKind::ReadOnlyFilesystem));
        issuer.release();
        assert!(refresh.await.unwrap().is_err());
        assert!(token(&store).await.is_err());

        *failing.lock().unwrap() = None;
        if signs_out {
            store.sign_out().await.unwrap();
            sign_in(&store, issued("b", 0)).await;
            issuer.release();
        }
        assert_eq!(token(&store).await.unwrap(), if signs_out { "b'" } else { "a'" });
        assert_eq!(issuer.spent().iter().filter(|token| *token == "a").count(), 1);
    }
}

#[tokio::test]
async fn a_full_disk_stops_a_sign_in_early_and_a_sign_out_not_at_all() {
    let issuer = FakeIssuer::default();
    let (store, failing) = fallible(signed_in(&issuer, 0).await.1, &issuer);
    *failing.lock().unwrap() = Some((Moment::Reserve, ErrorKind::StorageFull));
    let begun = store.begin_sign_in(SignInGate::default()).await;
    assert_eq!(fault(begun), Fault::Unwritable(ErrorKind::StorageFull));

    *failing.lock().unwrap() = Some((Moment::Write, ErrorKind::StorageFull));
    assert!(store.sign_out().await.unwrap().is_some());
    assert_eq!(store.status().await, Ok(Status::SignedOut));
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_is_never_freed_is_reported() {
    let (store, storage) = signed_in(&FakeIssuer::default(), 0).await;
    let _held = storage.try_lock(&RecordKey::default()).unwrap();
    assert_eq!(fault(token(&store).await), Fault::Busy);
}

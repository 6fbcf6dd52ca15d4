//! Explores the interleavings of refresh, sign-in, cancel and sign-out with shuttle.
//!
//! Each actor is a process with its own [`CredentialStore`]. They share a storage in which every
//! read, lock, write and unlock is a point where the scheduler may switch, as is the gate, and the
//! issuer's answer. The storage keeps every write, and the rules are checked against that history.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use shuttle::future::batch_semaphore::{BatchSemaphore, Fairness};
use shuttle::future::block_on;
use shuttle::scheduler::{DfsScheduler, PctScheduler, RandomScheduler, Scheduler};
use shuttle::sync::atomic::{AtomicBool, Ordering::SeqCst};
use shuttle::{Config, FailurePersistence, Runner, thread};

use crate::record::{Record, State};
use crate::*;

#[derive(Clone, Copy)]
enum Actor {
    Refresh,
    /// Commits a sign-in that began before any actor ran.
    Commit,
    /// Cancels that sign-in.
    Cancel,
    /// Begins and commits a sign-in of its own.
    SignIn,
    SignOut,
}
use Actor::*;

const SEED: u64 = 1455;
const SIGNED_OUT: &str = "";

/// Plain `std` locks guard the books, so that only the modelled steps are scheduling points.
struct World {
    step: AtomicBool,
    record: Mutex<Option<Vec<u8>>>,
    lock: BatchSemaphore,
    /// The refresh token in each write. A refresh adds a `'` to it.
    writes: Mutex<Vec<String>>,
    spent: Mutex<Vec<String>>,
}

impl World {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            step: AtomicBool::new(false),
            record: Mutex::default(),
            lock: BatchSemaphore::new(1, Fairness::Unfair),
            writes: Mutex::default(),
            spent: Mutex::default(),
        })
    }

    fn step(&self) {
        self.step.store(true, SeqCst);
    }

    fn has_written(&self, token: &str) -> bool {
        self.writes.lock().unwrap().iter().any(|written| written == token)
    }
}

impl Storage for Arc<World> {
    fn read(&self, _: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.step();
        Ok(self.record.lock().unwrap().clone())
    }

    // Blocks where a real storage would be polled, which keeps the schedules finite.
    fn try_lock(&self, _: &RecordKey) -> io::Result<Option<Box<dyn RecordLock>>> {
        self.lock.acquire_blocking(1).unwrap();
        Ok(Some(Box::new(Held(self.clone()))))
    }

    fn place(&self, key: &RecordKey) -> String {
        key.to_string()
    }
}

struct Held(Arc<World>);

impl RecordLock for Held {
    fn reserve(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.step();
        let token = match Record::decode(bytes, &RecordKey::default()).unwrap().state {
            State::SignedIn(grant) => grant.refresh.expose().to_owned(),
            State::SignedOut => SIGNED_OUT.to_owned(),
            State::Rejected(_) => unreachable!("this issuer rejects nothing"),
        };
        self.0.writes.lock().unwrap().push(token);
        *self.0.record.lock().unwrap() = Some(bytes.to_vec());
        Ok(())
    }

    fn remove(&mut self) -> io::Result<()> {
        unreachable!("this storage fails no write")
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.lock.release(1);
    }
}

impl Refresher for Arc<World> {
    fn refresh<'a>(&'a self, token: &'a RefreshToken, _: RefreshReason) -> RefreshFuture<'a> {
        Box::pin(async move {
            self.step();
            self.spent.lock().unwrap().push(token.expose().to_owned());
            Ok(issued(&format!("{}'", token.expose())).expires_in(3600))
        })
    }
}

fn issued(token: &str) -> Issued {
    Issued::default().access_token(token).refresh_token(token)
}

fn expired(token: &str) -> Grant {
    // Well in the past, so that no schedule depends on the clock.
    Grant::new(issued(token).expires_in(0), SystemTime::UNIX_EPOCH).unwrap()
}

fn play(actors: &[Actor]) {
    let world = World::new();
    let process = || CredentialStore::new(world.clone(), world.clone());
    let begin = |gate| block_on(process().begin_sign_in(gate)).unwrap();
    block_on(begin(SignInGate::default()).commit(expired("first"))).unwrap();
    let gate = SignInGate::default();
    let mut pending = Some(begin(gate.clone()));

    let threads: Vec<_> = (actors.iter())
        .map(|&actor| {
            let (store, gate) = (process(), gate.clone());
            let pending = pending.take_if(|_| matches!(actor, Commit));
            thread::spawn(move || block_on(act(actor, store, pending, gate)))
        })
        .collect();
    let results: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();

    let signed_out = world.has_written(SIGNED_OUT);
    for (actor, succeeded) in actors.iter().zip(results) {
        match actor {
            Refresh => assert!(succeeded || signed_out, "a caller got no token"),
            Commit => assert_eq!(succeeded, world.has_written("pending"), "a commit lied"),
            SignIn => assert_eq!(succeeded, world.has_written("newer"), "a commit lied"),
            Cancel => assert_ne!(
                succeeded,
                world.has_written("pending"),
                "exactly one of a cancel and its commit wins"
            ),
            SignOut => assert!(signed_out),
        }
    }
    check_history(&world.writes.lock().unwrap(), &world.spent.lock().unwrap());
}

async fn act(
    actor: Actor,
    store: CredentialStore,
    pending: Option<PendingSignIn>,
    gate: SignInGate,
) -> bool {
    let result = match actor {
        Cancel => return gate.cancel(),
        Refresh => store.access_token().await.map(drop),
        Commit => pending.unwrap().commit(expired("pending")).await,
        SignIn => {
            let pending = store.begin_sign_in(SignInGate::default()).await.unwrap();
            pending.commit(expired("newer")).await
        }
        SignOut => store.sign_out().await.map(drop),
    };
    assert!(matches!(result, Ok(()) | Err(Error::SignedOut | Error::Cancelled)), "{result:?}");
    result.is_ok()
}

fn check_history(writes: &[String], spent: &[String]) {
    for (index, token) in spent.iter().enumerate() {
        assert!(!spent[..index].contains(token), "{token} was spent twice");
        assert!(writes.contains(&format!("{token}'")), "{token} was spent and not saved");
    }
    for (index, pair) in writes.windows(2).enumerate() {
        let (earlier, before, after) = (&writes[..=index], &pair[0], &pair[1]);
        let is_new_sign_in = !earlier.contains(after)
            && match after.as_str() {
                "pending" => !earlier.iter().any(|token| token == SIGNED_OUT),
                token => token == "newer",
            };
        let is_refresh = after == before || *after == format!("{before}'");
        assert!(
            is_new_sign_in || is_refresh || after == SIGNED_OUT,
            "a grant came back, or a newer one was erased: {writes:?}"
        );
    }
}

fn explore(scheduler: impl Scheduler + 'static, actors: &'static [Actor]) {
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::Print;
    let schedules = Runner::new(scheduler, config).run(|| play(actors));
    println!("{schedules} schedules");
}

fn every_schedule(actors: &'static [Actor]) {
    explore(DfsScheduler::new(None, false), actors);
}

/// For more than two actors, whose schedules are too many to list.
fn many_schedules(actors: &'static [Actor]) {
    explore(RandomScheduler::new_from_seed(SEED, 2_000), actors);
    explore(PctScheduler::new_from_seed(SEED, 4, 2_000), actors);
}

#[test]
fn two_refreshes_spend_one_token() {
    every_schedule(&[Refresh, Refresh]);
}

#[test]
fn a_refresh_never_undoes_a_sign_out() {
    every_schedule(&[Refresh, SignOut]);
}

#[test]
fn a_refresh_never_erases_a_newer_sign_in() {
    every_schedule(&[Refresh, Commit]);
}

#[test]
fn a_sign_in_begun_before_a_sign_out_never_lands_after_it() {
    every_schedule(&[Commit, SignOut]);
}

#[test]
fn either_the_cancel_or_the_commit_wins() {
    every_schedule(&[Commit, Cancel]);
}

#[test]
fn a_late_cancel_never_erases_a_newer_sign_in() {
    many_schedules(&[Commit, Cancel, SignIn]);
}

#[test]
fn all_together_no_grant_comes_back_and_no_newer_one_is_erased() {
    many_schedules(&[Refresh, Refresh, Commit, Cancel, SignIn, SignOut]);
}

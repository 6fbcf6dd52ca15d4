//! Sockets that wait for their session's next turn.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::Connection;

/// Half of the smallest usual limit on open files. Past it, the longest idle is closed.
const MAX_PARKED: usize = 128;
const MAX_IDLE: Duration = Duration::from_secs(5 * 60);
/// The backend closes a socket at 60 minutes, even in the middle of a reply.
const MAX_AGE: Duration = Duration::from_secs(45 * 60);

#[derive(Default)]
pub(crate) struct Pool(Arc<Mutex<Slots>>);

#[derive(Default)]
struct Slots {
    /// The newest lease of each session. Only that one may park a socket.
    leases: HashMap<String, u64>,
    parked: HashMap<String, Parked>,
    issued: u64,
}

struct Parked {
    connection: Connection,
    since: Instant,
    expires_at: Instant,
    _keeper: AbortOnDropHandle<()>,
}

/// The right to leave a socket for a session. Closing the session ends it.
pub(super) struct Lease {
    slots: Weak<Mutex<Slots>>,
    session: String,
    serial: u64,
}

impl Pool {
    /// Takes the session's socket, if one is waiting.
    pub(super) fn lease(&self, session: String) -> (Lease, Option<Connection>) {
        let mut slots = lock(&self.0);
        slots.issued += 1;
        let serial = slots.issued;
        slots.leases.insert(session.clone(), serial);
        let parked = slots.parked.remove(&session).filter(|it| Instant::now() < it.expires_at);
        (Lease { slots: Arc::downgrade(&self.0), session, serial }, parked.map(|it| it.connection))
    }

    pub(crate) fn close(&self, session: &str) {
        let mut slots = lock(&self.0);
        slots.leases.remove(session);
        slots.parked.remove(session);
    }

    pub(crate) fn close_all(&self) {
        let mut slots = lock(&self.0);
        *slots = Slots { issued: slots.issued, ..Slots::default() };
    }
}

impl Lease {
    pub(super) fn park(self, connection: Connection) {
        let Some(slots) = self.slots.upgrade() else { return };
        let mut slots = lock(&slots);
        if slots.leases.get(&self.session) != Some(&self.serial) {
            return;
        }
        if slots.parked.len() >= MAX_PARKED {
            let longest_idle = slots.parked.iter().min_by_key(|(_, parked)| parked.since);
            if let Some(session) = longest_idle.map(|(session, _)| session.clone()) {
                slots.parked.remove(&session);
            }
        }
        let since = Instant::now();
        let expires_at = (since + MAX_IDLE).min(connection.opened_at + MAX_AGE);
        let keeper =
            tokio::spawn(keep(self.slots.clone(), self.session.clone(), since, expires_at));
        let _keeper = AbortOnDropHandle::new(keeper);
        slots
            .parked
            .insert(self.session.clone(), Parked { connection, since, expires_at, _keeper });
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(slots) = self.slots.upgrade() else { return };
        let leases = &mut lock(&slots).leases;
        if leases.get(&self.session) == Some(&self.serial) {
            leases.remove(&self.session);
        }
    }
}

/// Answers a parked socket's pings, and removes it once it closes or expires.
async fn keep(slots: Weak<Mutex<Slots>>, session: String, since: Instant, expires_at: Instant) {
    let closed = poll_fn(|context| {
        let Some(slots) = slots.upgrade() else { return Poll::Ready(()) };
        let mut slots = lock(&slots);
        if let Some(parked) = slots.parked.get_mut(&session).filter(|it| it.since == since) {
            while ready!(parked.connection.poll_message(context)).is_ok() {}
        }
        Poll::Ready(())
    });
    let _ = timeout_at(expires_at, closed).await;
    if let Some(slots) = slots.upgrade() {
        let parked = &mut lock(&slots).parked;
        if parked.get(&session).is_some_and(|it| it.since == since) {
            parked.remove(&session);
        }
    }
}

fn lock(slots: &Mutex<Slots>) -> MutexGuard<'_, Slots> {
    slots.lock().unwrap_or_else(PoisonError::into_inner)
}

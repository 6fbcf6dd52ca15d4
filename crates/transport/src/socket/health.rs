//! What sockets to this backend have shown that they can do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use holdfast_types::Cause;
use tokio::time::Instant;

/// The backend closes a socket that sends 16 MiB at once.
const MAX_MESSAGE_BYTES: usize = (16 << 20) - 1;
const FIRST_REST: Duration = Duration::from_secs(30);
/// Where sockets never work, `auto` loses one handshake in this time.
const LONGEST_REST: Duration = Duration::from_secs(10 * 60);

pub(crate) struct Health {
    max_message_bytes: AtomicUsize,
    streak: Mutex<Streak>,
}

#[derive(Default)]
struct Streak {
    has_dropped: bool,
    rest: Option<(Instant, Duration)>,
}

impl Default for Health {
    fn default() -> Self {
        Self { max_message_bytes: MAX_MESSAGE_BYTES.into(), streak: Mutex::default() }
    }
}

impl Health {
    pub(super) fn takes(&self, message_bytes: usize) -> bool {
        message_bytes <= self.max_message_bytes.load(Ordering::Relaxed)
    }

    pub(super) fn limit_messages(&self, bytes: usize) {
        self.max_message_bytes.fetch_min(bytes, Ordering::Relaxed);
    }

    /// Whether `auto` should leave sockets alone for now.
    pub(crate) fn is_resting(&self) -> bool {
        self.streak().rest.is_some_and(|(since, length)| since.elapsed() < length)
    }

    pub(super) fn note_success(&self) {
        *self.streak() = Streak::default();
    }

    /// One dropped socket is a blip. A refused one, or a second drop, starts a rest.
    pub(super) fn note_failure(&self, cause: Cause) {
        let mut streak = self.streak();
        let length = match streak.rest {
            Some((since, length)) if since.elapsed() < length => return,
            Some((_, length)) => (length * 2).min(LONGEST_REST),
            None if streak.has_dropped || cause == Cause::SocketRefused => FIRST_REST,
            None => return streak.has_dropped = true,
        };
        streak.rest = Some((Instant::now(), length));
    }

    fn streak(&self) -> MutexGuard<'_, Streak> {
        self.streak.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! The loopback backend.

mod account;
mod http;
mod matching;
mod play;
mod socket;
mod state;

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io};

use tokio::sync::watch;

pub(crate) use self::matching::UNSTABLE_FIELDS;
pub use self::matching::{Matching, Mismatch};
use self::state::{Source, State};
use crate::server::Server;
use crate::{Fault, Received, Recording, Refusal, Turn, lock};

/// A Codex backend on `127.0.0.1`, under any path prefix. It runs on its own thread, so it works in
/// any test, async or not, and stops when dropped.
pub struct Backend {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    hang_up: watch::Sender<()>,
}

/// Settings for a [`Backend`].
#[derive(Debug, Clone)]
pub struct BackendBuilder {
    port: u16,
    logging: bool,
    timing: bool,
    matching: Matching,
    ignored: Vec<String>,
}

impl BackendBuilder {
    /// Listens on this port. By default the system picks a free one.
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Whether requests are kept, as they are by default. Without, memory stays flat on a long run.
    #[must_use]
    pub fn logging(self, logging: bool) -> Self {
        Self { logging, ..self }
    }

    /// Whether a turn's pauses are played, as they are by default.
    #[must_use]
    pub fn timing(self, timing: bool) -> Self {
        Self { timing, ..self }
    }

    /// Checks requests against the recorded ones. One that has drifted gets a 400 with the difference.
    #[must_use]
    pub fn matching(self, matching: Matching) -> Self {
        Self { matching, ..self }
    }

    /// Leaves a field out of matching, by a path such as `reasoning.effort` or `input.*.id`.
    #[must_use]
    pub fn ignore(mut self, path: impl Into<String>) -> Self {
        self.ignored.push(path.into());
        self
    }

    /// Answers each request with the next turn, and with a 400 once none is left.
    ///
    /// # Errors
    /// If the port cannot be bound.
    pub fn start(self, turns: impl Into<Recording>) -> io::Result<Backend> {
        self.serve(Source::Queue(turns.into().into_iter().collect()))
    }

    /// Answers each request with what `answer` makes of it. Warm-ups and stale continuations do
    /// not reach it, and it must not call the backend.
    ///
    /// # Errors
    /// If the port cannot be bound.
    pub fn answer_with<T: Into<Turn>>(
        self,
        mut answer: impl FnMut(&Received) -> T + Send + 'static,
    ) -> io::Result<Backend> {
        self.serve(Source::Closure(Box::new(move |request| answer(request).into())))
    }

    fn serve(self, source: Source) -> io::Result<Backend> {
        let port = self.port;
        let state = Mutex::new(State::new(source, self));
        let shared = Arc::new(Shared { state, hang_up: watch::Sender::new(()) });
        let server = Server::start(port, Arc::clone(&shared), http::handle)?;
        Ok(Backend { server, shared })
    }
}

impl Backend {
    /// Plays a recording, a script or an array of turns on a free port.
    ///
    /// # Errors
    /// If no port can be bound.
    pub fn start(turns: impl Into<Recording>) -> io::Result<Self> {
        Self::builder().start(turns)
    }

    /// As [`BackendBuilder::answer_with`], on a free port.
    ///
    /// # Errors
    /// If no port can be bound.
    pub fn answer_with<T: Into<Turn>>(
        answer: impl FnMut(&Received) -> T + Send + 'static,
    ) -> io::Result<Self> {
        Self::builder().answer_with(answer)
    }

    /// Starts from the default settings.
    pub fn builder() -> BackendBuilder {
        BackendBuilder {
            port: 0,
            logging: true,
            timing: true,
            matching: Matching::Off,
            ignored: Vec::new(),
        }
    }

    /// What a client uses in place of `https://chatgpt.com/backend-api`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// Queues more turns. A backend that answers from a closure has no queue and ignores them.
    pub fn push(&self, turns: impl Into<Recording>) {
        if let Source::Queue(queue) = &mut self.state().source {
            queue.extend(turns.into());
        }
    }

    /// Applies a fault to the next attempt only. A turn that it breaks stays queued, so a retry
    /// gets that turn whole. Several breaking faults take one attempt each.
    pub fn inject(&self, fault: Fault) {
        self.state().once.push(fault);
    }

    /// Applies a fault to every attempt.
    pub fn inject_always(&self, fault: Fault) {
        self.state().always.push(fault);
    }

    /// Forgets all injected faults.
    pub fn clear_faults(&self) {
        let mut state = self.state();
        state.once.clear();
        state.always.clear();
    }

    /// Drops every socket that is waiting for a request or stalled, with no close frame.
    pub fn drop_sockets(&self) {
        self.shared.hang_up.send_replace(());
    }

    /// Answers `GET` on any path that ends in `path` with this body and an etag.
    /// `/models`, `/wham/usage` and `/wham/accounts/check` have bodies from the start.
    pub fn set_body(&self, path: &str, body: impl ToString) {
        self.state().account.set(path, Ok(body.to_string()));
    }

    /// As [`set_body`](Self::set_body), with an HTTP failure.
    pub fn set_response(&self, path: &str, refusal: Refusal) {
        self.state().account.set(path, Err(refusal));
    }

    /// The generation requests so far, warm-ups included, in order.
    pub fn requests(&self) -> Vec<Received> {
        self.state().requests.clone()
    }

    /// Every other request: handshakes, the catalog, usage and paths that it does not know.
    pub fn other_requests(&self) -> Vec<Received> {
        self.state().other_requests.clone()
    }

    /// How many generation requests have come, warm-ups aside. It counts with logging off too.
    pub fn request_count(&self) -> usize {
        self.state().request_count
    }

    /// How many WebSocket handshakes were tried.
    pub fn handshakes(&self) -> usize {
        self.state().handshakes
    }

    /// How many pings were answered.
    pub fn pongs(&self) -> usize {
        self.state().pongs
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.server.counts.accepted.load(Relaxed)
    }

    /// How many connections are open now, sockets among them.
    pub fn open_connections(&self) -> usize {
        self.server.counts.open.load(Relaxed)
    }

    /// How many queued turns have not been played.
    pub fn unused_turns(&self) -> usize {
        match &self.state().source {
            Source::Queue(queue) => queue.len(),
            Source::Closure(_) => 0,
        }
    }

    /// Checks that the client asked for exactly what was queued.
    ///
    /// # Errors
    /// If a request drifted or came after the last turn, or a turn was never asked for.
    pub fn verify(&self) -> Result<(), Mismatch> {
        let mut problems = self.state().problems.clone();
        let unused = self.unused_turns();
        problems.extend((unused > 0).then(|| format!("turns never asked for: {unused}")));
        if problems.is_empty() { Ok(()) } else { Err(Mismatch(problems)) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").field("address", &self.address()).finish_non_exhaustive()
    }
}

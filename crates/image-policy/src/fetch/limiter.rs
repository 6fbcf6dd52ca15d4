//! Bounds the jobs that run and wait, and orders cancelling and shutdown.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Problem;

/// A running job holds a download and its decoded pixels, so this bounds the memory.
const RUNNING: usize = 2;
/// Room for every image of one model turn.
const WAITING: usize = 32;

#[derive(Clone)]
pub(super) struct Limiter {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    closed: CancellationToken,
    unstoppable: TaskTracker,
}

/// The right to run. Dropping it lets the longest-waiting job in.
pub(super) struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
    limiter: Limiter,
}

impl Limiter {
    pub(super) fn new() -> Self {
        Self {
            admitted: Arc::new(Semaphore::new(RUNNING + WAITING)),
            running: Arc::new(Semaphore::new(RUNNING)),
            closed: CancellationToken::new(),
            unstoppable: TaskTracker::new(),
        }
    }

    /// Waits for a slot. Dropping the future gives up its place in the queue.
    pub(super) async fn enter(&self) -> Result<Slot, Problem> {
        self.check_open()?;
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| Problem::Busy)?;
        let running = self.running.clone().acquire_owned().await.map_err(|_| Problem::ShutDown)?;
        Ok(Slot { _permits: [admitted, running], limiter: self.clone() })
    }

    pub(super) async fn shutdown(&self) {
        // The queue closes first, so that no waiting job takes the slot of an aborted one.
        self.running.close();
        self.closed.cancel();
        self.unstoppable.close();
        self.unstoppable.wait().await;
    }

    fn check_open(&self) -> Result<(), Problem> {
        if self.running.is_closed() { Err(Problem::ShutDown) } else { Ok(()) }
    }
}

impl Slot {
    /// Runs work that a shutdown may drop at any point.
    pub(super) async fn abortable<F: Future>(&self, work: F) -> Result<F::Output, Problem> {
        tokio::select! {
            biased;
            () = self.limiter.closed.cancelled() => Err(Problem::ShutDown),
            output = work => Ok(output),
        }
    }

    /// Begins work that cannot be taken back. It holds the slot to its end, caller or no caller.
    pub(super) async fn finish<F>(
        self,
        begin: impl FnOnce() -> F,
    ) -> Result<(Self, F::Output), Problem>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        // Registering before the check means that a shutdown either stops this or waits for it.
        let registered = self.limiter.unstoppable.token();
        self.limiter.check_open()?;
        let work = begin();
        let task = tokio::spawn(async move {
            let output = work.await;
            drop(registered);
            (self, output)
        });
        let (slot, output) = joined(task.await)?;
        slot.limiter.check_open()?;
        Ok((slot, output))
    }
}

/// Passes a task's panic on to its caller. A task is cancelled only when its runtime stops.
pub(super) fn joined<T>(result: Result<T, JoinError>) -> Result<T, Problem> {
    result.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Problem::ShutDown,
    })
}

//! The guard as a stream adapter.

use std::task::{Poll, ready};
use std::time::Duration;

use futures::stream::{self, Stream, StreamExt};
use holdfast_types::{Cause, Chunk, Failure, PROVIDER, ROUTE};

use crate::{Guard, Policy, Verdict};

impl Policy {
    /// Guards a request that `send` can make again.
    ///
    /// `send` is given the time to wait before sending, zero at first, so that any runtime's
    /// timer will do. Dropping the result drops the attempt under way.
    pub fn retrying<S>(
        self,
        mut send: impl FnMut(Duration) -> S,
    ) -> impl Stream<Item = Chunk> + Unpin
    where
        S: Stream<Item = Result<Chunk, Failure>>,
    {
        let mut guard = Guard::new(self);
        let mut attempt = Some(Box::pin(send(Duration::ZERO)));
        stream::poll_fn(move |context| {
            loop {
                if let Some(chunk) = guard.poll_chunk() {
                    return Poll::Ready(Some(chunk));
                }
                let Some(current) = &mut attempt else { return Poll::Ready(None) };
                let verdict = match ready!(current.poll_next_unpin(context)) {
                    Some(Ok(chunk)) => guard.handle_chunk(chunk),
                    Some(Err(failure)) => guard.handle_failure(failure),
                    None => guard.handle_failure(Cause::Cut.into()),
                };
                match verdict {
                    Verdict::Pass => {}
                    Verdict::Retry(wait) => attempt = Some(Box::pin(send(wait))),
                    Verdict::Done | Verdict::KeepPartial | Verdict::Fail => attempt = None,
                }
            }
        })
    }

    /// Guards one attempt of a host that owns the retries and serves many providers.
    ///
    /// A Codex stream ends in a finish, never an `Err`. Any other provider's passes untouched.
    pub fn stabilize<S>(self, provider: &str, attempt: S) -> impl Stream<Item = S::Item> + use<S>
    where
        S: Stream<Item = Result<Chunk, Failure>>,
    {
        if ![ROUTE, PROVIDER].contains(&provider) {
            return attempt.left_stream();
        }
        let mut attempt = Some(attempt);
        let once = move |_| stream::iter(attempt.take()).flatten();
        Self { max_retries: 0, ..self }.retrying(once).map(Ok).right_stream()
    }
}

//! Reads an HTTP/1.1 body in batches.
//!
//! hyper hands such a body over one chunk, and so one event, at a time, and waits for each to be
//! taken. A reader outside the runtime's workers, such as `main`, pays a system call for each
//! hand-over. A task beside the connection pays little, and passes a burst on at once.

use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, future};
use reqwest::{Response, Version};
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio_util::task::AbortOnDropHandle;

/// A slow reader holds up to three batches, and then the connection waits.
const BATCH_BYTES: usize = 16 << 10;

/// A chunk that had to be waited for this long comes at a model's pace, and is not worth a yield.
const BURST_GAP: Duration = Duration::from_micros(200);

/// The body, up to its end or its first error.
pub(crate) fn body(response: Response) -> BoxStream<'static, Bytes> {
    let version = response.version();
    let chunks = response.bytes_stream().scan((), |(), chunk| future::ready(chunk.ok()));
    if version >= Version::HTTP_2 {
        return chunks.boxed();
    }
    let (sender, mut batches) = mpsc::channel(1);
    let task = AbortOnDropHandle::new(tokio::spawn(gather(chunks.fuse(), sender)));
    let next = move |context: &mut std::task::Context<'_>| {
        let _owned = &task;
        batches.poll_recv(context)
    };
    stream::poll_fn(next).boxed()
}

async fn gather(mut chunks: impl Stream<Item = Bytes> + Unpin, batches: mpsc::Sender<Bytes>) {
    let mut passed_at = Instant::now();
    while let Some(first) = chunks.next().await {
        let (mut more, is_a_burst) = (BytesMut::new(), passed_at.elapsed() < BURST_GAP);
        while is_a_burst && first.len() + more.len() < BATCH_BYTES {
            // The yield ends once the runtime has nothing else to do, so no chunk waits for another.
            let next = tokio::select! {
                biased;
                next = chunks.next() => next,
                () = yield_now() => None,
            };
            let Some(chunk) = next else { break };
            more.extend_from_slice(&chunk);
        }
        for batch in [first, more.freeze()] {
            if !batch.is_empty() && batches.send(batch).await.is_err() {
                return;
            }
        }
        passed_at = Instant::now();
    }
}

//! A connection that is counted, and can be dropped at an exact byte.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

#[derive(Debug, Default)]
pub(crate) struct Counts {
    pub(crate) accepted: AtomicUsize,
    pub(crate) open: AtomicUsize,
}

/// What a handler knows of, and can do to, its connection.
#[derive(Debug, Default)]
pub(crate) struct Connection {
    pub(crate) id: usize,
    read: AtomicUsize,
    severed: AtomicBool,
}

impl Connection {
    /// The bytes read since this was last asked.
    pub(crate) fn take_bytes_read(&self) -> usize {
        self.read.swap(0, Relaxed)
    }

    /// Drops the connection at its next flush. hyper flushes only after writing out all that it
    /// holds, whereas an error from the body would make it discard that.
    pub(crate) fn sever(&self) {
        self.severed.store(true, Relaxed);
    }
}

pub(super) struct Wire {
    stream: TcpStream,
    pub(super) connection: Arc<Connection>,
    counts: Arc<Counts>,
}

impl Wire {
    pub(super) fn new(stream: TcpStream, counts: Arc<Counts>) -> Self {
        counts.open.fetch_add(1, Relaxed);
        let id = counts.accepted.fetch_add(1, Relaxed);
        Self { stream, connection: Arc::new(Connection { id, ..Connection::default() }), counts }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.counts.open.fetch_sub(1, Relaxed);
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let polled = Pin::new(&mut self.stream).poll_read(cx, buf);
        self.connection.read.fetch_add(buf.filled().len() - before, Relaxed);
        polled
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.connection.severed.load(Relaxed) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

//! An HTTP/1.1 server on loopback that can drop a connection at an exact byte.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, thread};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;

use crate::Refusal;

pub(crate) type Request = hyper::Request<Incoming>;
pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Room for a load test that opens all its connections at once.
const BACKLOG: u32 = 4096;

/// Serves on a thread of its own until dropped, so that it needs no runtime from its user and a
/// test may block on a child process.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) counts: Arc<Counts>,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Counts {
    pub(crate) accepted: AtomicUsize,
    pub(crate) open: AtomicUsize,
}

impl Server {
    pub(crate) fn start<H, F>(port: u16, handler: H) -> io::Result<Self>
    where
        H: Fn(Request, Arc<Connection>) -> F + Clone + Send + 'static,
        F: Future<Output = Response> + Send + 'static,
    {
        let counts = Arc::<Counts>::default();
        let (stop, stopped) = oneshot::channel();
        let (report, bound) = std::sync::mpsc::channel();
        let shared = Arc::clone(&counts);
        let serve = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let listener = runtime.block_on(async { listen(port) })?;
            let address = listener.local_addr()?;
            runtime.spawn(accept(listener, shared, handler));
            Ok((runtime, address))
        };
        let thread =
            thread::Builder::new().name("holdfast-replay".into()).spawn(move || match serve() {
                Ok((runtime, address)) => {
                    _ = report.send(io::Result::Ok(address));
                    _ = runtime.block_on(stopped);
                }
                Err(error) => _ = report.send(Err(error)),
            })?;
        let address = bound.recv().map_err(io::Error::other)??;
        Ok(Self { address, counts, running: Some((stop, thread)) })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/backend-api", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

async fn accept<H, F>(listener: TcpListener, counts: Arc<Counts>, handler: H)
where
    H: Fn(Request, Arc<Connection>) -> F + Clone + Send + 'static,
    F: Future<Output = Response> + Send + 'static,
{
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely: let some connections end.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        counts.open.fetch_add(1, Relaxed);
        let id = counts.accepted.fetch_add(1, Relaxed);
        let connection = Arc::new(Connection { id, ..Connection::default() });
        let wire =
            Wire { stream, connection: Arc::clone(&connection), counts: Arc::clone(&counts) };
        let handler = handler.clone();
        let service = service_fn(move |request| {
            let response = handler(request, Arc::clone(&connection));
            async { Ok::<_, Infallible>(response.await) }
        });
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(wire), service).with_upgrades(),
        );
    }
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

struct Wire {
    stream: TcpStream,
    connection: Arc<Connection>,
    counts: Arc<Counts>,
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

/// A whole response, whose content type follows from its body unless `headers` gives one.
pub(crate) fn respond(
    status: u16,
    headers: &[(String, String)],
    body: impl Into<Bytes>,
) -> Response {
    let body: Bytes = body.into();
    let content_type = match body.first() {
        Some(b'{') => "application/json",
        Some(b'<') => "text/html; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    let mut response = Response::new(Full::new(body).boxed_unsync());
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    with_headers(response, content_type, headers)
}

pub(crate) fn with_headers(
    mut response: Response,
    content_type: &'static str,
    headers: &[(String, String)],
) -> Response {
    // A recorded body is stored decoded, and is framed afresh.
    const FRAMING: [&str; 3] = ["content-length", "content-encoding", "transfer-encoding"];
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
            && !FRAMING.contains(&name.as_str())
        {
            if value.is_empty() {
                response.headers_mut().remove(name);
            } else {
                response.headers_mut().insert(name, value);
            }
        }
    }
    response
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        respond(refusal.status, &refusal.headers, refusal.body)
    }
}

/// A test's own closure may panic under a lock; what it had received is still worth reading.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

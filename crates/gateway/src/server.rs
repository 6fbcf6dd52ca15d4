use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use holdfast::{Client, Locale};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Key;
use crate::routes::Routes;

/// Room for every allowed request to connect at once.
const BACKLOG: u32 = 4096;
/// Longer than HTTP clients keep an idle connection, so that we never close one as it is reused.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// What is buffered for a slow reader, and the most that a request's headers may take.
const CONNECTION_BUFFER_BYTES: usize = 128 << 10;

/// How a [`Gateway`] listens, and its limits.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Where to listen. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// Names that `Host` may give, beside those of loopback.
    pub allowed_hosts: Vec<String>,
    /// Origins that web pages may call from, beside those on loopback.
    pub allowed_origins: Vec<String>,
    /// The largest request body, before and after decompression.
    pub max_body_bytes: usize,
    /// How many requests may be in progress. One more gets 503.
    pub max_concurrency: usize,
    /// How much of past conversations is kept.
    pub memory_bytes: usize,
    /// How long a stream is silent before it gets a comment, which commits it to status 200.
    pub keep_alive: Duration,
    /// How long requests in progress have to finish at shutdown.
    pub drain: Duration,
    /// The language of the backend's failures.
    pub locale: Locale,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8787).into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            // Three times the image budget of a request, since images are shrunk after they arrive.
            max_body_bytes: 64 << 20,
            max_concurrency: 1024,
            // About a hundred conversations that fill a context window.
            memory_bytes: 128 << 20,
            // Half of the shortest idle timeout that proxies commonly have.
            keep_alive: Duration::from_secs(15),
            drain: Duration::from_secs(30),
            locale: Locale::English,
        }
    }
}

/// A gateway that has its port and is ready to [`serve`](Self::serve).
pub struct Gateway {
    listener: TcpListener,
    address: SocketAddr,
    routes: Arc<Routes>,
    drain: Duration,
}

impl Gateway {
    /// Binds the port. Call it within a Tokio runtime.
    ///
    /// # Errors
    /// If the address cannot be bound.
    pub fn bind(client: Client, key: &Key, settings: Settings) -> io::Result<Self> {
        let socket =
            if settings.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(settings.listen)?;
        let (address, drain) = (socket.local_addr()?, settings.drain);
        let routes = Arc::new(Routes::new(client, key, settings));
        Ok(Self { listener: socket.listen(BACKLOG)?, address, routes, drain })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a client on this machine uses in place of `https://api.openai.com/v1`.
    pub fn base_url(&self) -> String {
        Settings { listen: self.address, ..Settings::default() }.base_url()
    }

    /// Serves until `shutdown` resolves, then lets the requests in progress finish. Dropping the
    /// future cuts them off.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(IDLE_CONNECTION)
            .max_buf_size(CONNECTION_BUFFER_BYTES);
        let (graceful, mut connections) = (GracefulShutdown::new(), JoinSet::new());
        let mut shutdown = pin!(shutdown);
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = &mut shutdown => break,
            };
            match accepted {
                Ok((stream, _)) => {
                    _ = stream.set_nodelay(true);
                    let routes = self.routes.clone();
                    let service = service_fn(move |request| {
                        routes.clone().answer(request).map(Ok::<_, Infallible>).boxed()
                    });
                    let connection = http.serve_connection(TokioIo::new(stream), service);
                    connections.spawn(graceful.watch(connection));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self.listener);
        if timeout(self.drain, graceful.shutdown()).await.is_err() {
            tracing::warn!("cutting off the requests that outlasted the drain");
        }
        connections.shutdown().await;
    }
}

impl Settings {
    /// What a client on this machine uses in place of `https://api.openai.com/v1`.
    pub fn base_url(&self) -> String {
        let mut address = self.listen;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("http://{address}/v1")
    }
}

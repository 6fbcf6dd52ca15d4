use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures::FutureExt;
use holdfast::Client;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::routes::Routes;
use crate::{Key, Settings};

/// Room for every allowed request to connect at once.
const BACKLOG: u32 = 4096;
/// Longer than HTTP clients keep an idle connection, so that we never close one as it is reused.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// What is buffered for a slow reader, and the most that a request's headers may take.
const CONNECTION_BUFFER_BYTES: usize = 128 << 10;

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

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("address", &self.address).finish_non_exhaustive()
    }
}

//! The HTTP/1.1 server under the backend, the recorder and the issuer.

mod listener;
mod response;
mod wire;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures::FutureExt;
use hyper::Method;
use hyper::body::Incoming;
use hyper::header::UPGRADE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

pub(crate) use self::listener::Listener;
pub(crate) use self::response::{Response, respond, with_headers};
pub(crate) use self::wire::Connection;
use self::wire::{Counts, Wire};
use crate::Refusal;

pub(crate) type Request = hyper::Request<Incoming>;

/// What a request to a Codex backend is for, under any path prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Socket,
    Turn,
    Other,
}

impl Route {
    pub(crate) fn of(request: &Request) -> Self {
        match *request.method() {
            _ if !request.uri().path().ends_with("/responses") => Self::Other,
            Method::GET if request.headers().contains_key(UPGRADE) => Self::Socket,
            Method::POST => Self::Turn,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Server {
    listener: Listener,
    pub(crate) counts: Arc<Counts>,
}

impl Server {
    /// Answers each request with `handle`, which is given `shared`.
    pub(crate) fn start<S, F>(
        port: u16,
        shared: Arc<S>,
        handle: fn(Request, Arc<Connection>, Arc<S>) -> F,
    ) -> io::Result<Self>
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<Response, Refusal>> + Send + 'static,
    {
        let counts = Arc::<Counts>::default();
        let counted = Arc::clone(&counts);
        let listener = Listener::start(port, move |stream| {
            let wire = Wire::new(stream, Arc::clone(&counted));
            let (connection, shared) = (Arc::clone(&wire.connection), Arc::clone(&shared));
            let service = service_fn(move |request| {
                handle(request, Arc::clone(&connection), Arc::clone(&shared))
                    .map(|answer| Ok::<_, Infallible>(answer.unwrap_or_else(Response::from)))
            });
            http1::Builder::new().serve_connection(TokioIo::new(wire), service).with_upgrades()
        })?;
        Ok(Self { listener, counts })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listener.address
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/backend-api", self.address())
    }
}

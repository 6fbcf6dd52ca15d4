//! A proxy on loopback that passes a client's traffic on and writes it down.

mod http;
mod socket;
mod take;
mod tape;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use holdfast_types::Endpoint;
use reqwest::{Client, redirect, retry};

use self::tape::Tape;
use crate::lock;
use crate::server::Server;

/// Records any client that has its own sign-in, over SSE or WebSocket, under any path prefix.
///
/// Each turn is added to the file as it ends, without tokens, account ids or e-mail addresses.
/// A file that is already there is replaced when the first turn ends.
pub struct Recorder {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: Endpoint,
    http: Client,
    tape: Arc<Mutex<Tape>>,
}

/// Settings for a [`Recorder`].
#[derive(Debug, Clone)]
pub struct RecorderBuilder {
    upstream: Endpoint,
    port: u16,
    http: Option<Client>,
}

impl RecorderBuilder {
    /// Listens on this port. By default the system picks a free one.
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Reaches the backend with this client, for its proxy or trust roots. It must speak HTTP/1.1
    /// only, and follow no redirect.
    #[must_use]
    pub fn http_client(self, http: Client) -> Self {
        Self { http: Some(http), ..self }
    }

    /// Starts recording to `path`.
    ///
    /// # Errors
    /// If the file cannot be written, or the port cannot be bound.
    pub fn start(self, path: impl AsRef<Path>) -> io::Result<Recorder> {
        let path = path.as_ref();
        let tape = Tape::create(path).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.display()))
        })?;
        let http = match self.http {
            Some(http) => http,
            None => default_client(&self.upstream).map_err(io::Error::other)?,
        };
        let shared =
            Arc::new(Shared { upstream: self.upstream, http, tape: Mutex::new(tape).into() });
        let server = Server::start(self.port, Arc::clone(&shared), http::handle)?;
        Ok(Recorder { server, shared })
    }
}

fn default_client(upstream: &Endpoint) -> reqwest::Result<Client> {
    let builder =
        Client::builder().http1_only().redirect(redirect::Policy::none()).retry(retry::never());
    // A token that travels in the clear must not leave this machine for a proxy.
    if upstream.is_loopback() { builder.no_proxy() } else { builder }.build()
}

impl Recorder {
    /// A recorder in front of `upstream`, such as `https://chatgpt.com/backend-api`.
    pub fn to(upstream: Endpoint) -> RecorderBuilder {
        RecorderBuilder { upstream, port: 0, http: None }
    }

    /// What the client uses in place of the upstream URL.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Stops, and says how many turns were recorded. One that is in progress is kept as cut.
    ///
    /// # Errors
    /// If a turn could not be written. The file holds those before it.
    pub fn finish(self) -> io::Result<usize> {
        drop(self.server);
        lock(&self.shared.tape).take_outcome()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("url", &self.url()).finish_non_exhaustive()
    }
}

use std::sync::Arc;
use std::time::Duration;

use holdfast_protocol::Body;
use holdfast_types::{AccessToken, Cause, Failure, Headers, Transport};
use reqwest::StatusCode;
use reqwest::header::{
    ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, ETAG, HeaderMap, HeaderValue, IF_NONE_MATCH,
};
use tokio::time::timeout;

use crate::socket::{self, Health, Pool};
use crate::{Document, Exchange, Fault, Route, http, identity};

pub(crate) const RESPONSES_PATH: &str = "codex/responses";
/// The catalog, the largest document, is about 1 MB.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(30);
/// Compressing more than this would hold up the other streams on the thread.
const MAX_INLINE_BYTES: usize = 4 << 20;

/// How a [`Wire`] sends.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// How long to wait for a reply to begin, and then for each event.
    pub idle_timeout: Duration,
    /// Whether to compress: zstd over HTTP, and deflate on a socket.
    pub compression: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { idle_timeout: Duration::from_secs(300), compression: true }
    }
}

/// One attempt at a request.
#[non_exhaustive]
pub struct Outgoing {
    /// What to send.
    pub body: Body,
    /// Who sends it.
    pub token: AccessToken,
    /// How it travels.
    pub transport: Transport,
    /// What the backend knows the conversation by.
    pub conversation_id: Option<String>,
    /// The session whose socket it may use and leave open. With none, it has a socket to itself.
    pub session: Option<String>,
    /// Further headers. A socket keeps those that it was opened with.
    pub headers: Headers,
}

holdfast_types::opaque_debug!(Outgoing);

impl Outgoing {
    /// An attempt over SSE, outside any conversation.
    pub fn new(body: Body, token: AccessToken) -> Self {
        let (transport, headers) = (Transport::Sse, Headers::default());
        Self { body, token, transport, conversation_id: None, session: None, headers }
    }

    /// Every header that it has over HTTP, but for those of the body's encoding.
    pub(crate) fn http_headers(&self) -> Result<HeaderMap, Failure> {
        let mut headers =
            identity::headers(&self.token, self.conversation_id.as_deref(), &self.headers)?;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in self.body.headers() {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        }
        Ok(headers)
    }
}

/// The connections to one backend. Clones share them, and the last to go closes them.
#[derive(Clone)]
pub struct Wire(pub(crate) Arc<Shared>);

holdfast_types::opaque_debug!(Wire);

pub(crate) struct Shared {
    pub(crate) route: Route,
    pub(crate) settings: Settings,
    pub(crate) pool: Pool,
    pub(crate) health: Health,
}

impl Wire {
    /// Opens nothing until the first request.
    pub fn new(route: Route, settings: Settings) -> Self {
        Self(Arc::new(Shared { route, settings, pool: Pool::default(), health: Health::default() }))
    }

    /// The way to the backend.
    pub fn route(&self) -> &Route {
        &self.0.route
    }

    /// Sends a request, once. Dropping the future or the exchange cancels it.
    ///
    /// # Errors
    /// If no reply begins.
    pub async fn send(&self, outgoing: Outgoing) -> Result<Exchange, Fault> {
        match outgoing.transport {
            Transport::Sse => Ok(self.post(outgoing).await?),
            Transport::Auto if self.0.health.is_resting() => Ok(self.post(outgoing).await?),
            _ => socket::send(self, outgoing).await,
        }
    }

    async fn post(&self, outgoing: Outgoing) -> Result<Exchange, Failure> {
        let headers = outgoing.http_headers()?;
        let Outgoing { body, token, .. } = outgoing;
        let Shared { route, settings, .. } = &*self.0;
        let request = (route.client()?.post(route.endpoint().join(RESPONSES_PATH)))
            .headers(headers)
            .header("openai-beta", "responses=experimental")
            .header(ACCEPT, "text/event-stream");
        let request = match settings.compression {
            true => request.header(CONTENT_ENCODING, "zstd").body(compress(body).await?),
            false => request.body(body.to_json()),
        };
        tracing::debug!(%route, "sending over SSE");
        let response = http::send(route, request, settings.idle_timeout).await?;
        let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        // A stream may have no content type, but a captive portal's page says what it is.
        let is_page = content_type.is_some_and(|it| it.starts_with(b"text/html"));
        if !response.status().is_success() || is_page {
            return Err(http::refusal(route, response, &token).await);
        }
        Ok(Exchange::over_sse(self.clone(), token, response))
    }

    /// Reads `path`, which may end in a query. `None` means that `etag` is still current.
    ///
    /// # Errors
    /// If the backend refuses, or the reply is not whole within 30 s and 32 MiB.
    pub async fn get(
        &self,
        path: &str,
        token: &AccessToken,
        etag: Option<&str>,
    ) -> Result<Option<Document>, Failure> {
        let route = self.route();
        let (path, query) = path.split_once('?').map_or((path, None), |(a, b)| (a, Some(b)));
        let mut url = route.endpoint().join(path);
        url.set_query(query);
        let mut headers = identity::headers(token, None, &Headers::default())?;
        headers.extend(etag.and_then(|etag| Some((IF_NONE_MATCH, etag.parse().ok()?))));
        let request = route.client()?.get(url).headers(headers);
        let mut response = http::send(route, request, DOCUMENT_TIMEOUT).await?;
        match response.status() {
            StatusCode::NOT_MODIFIED => return Ok(None),
            status if status.is_success() => {}
            _ => return Err(http::refusal(route, response, token).await),
        }
        let etag = response.headers().get(ETAG).and_then(|it| it.to_str().ok()).map(str::to_owned);
        let mut body = Vec::new();
        let read =
            timeout(DOCUMENT_TIMEOUT, http::read(&mut response, &mut body, MAX_DOCUMENT_BYTES));
        let cause = match read.await {
            Ok(true) => return Ok(Some(Document { body, etag })),
            Ok(false) if body.len() > MAX_DOCUMENT_BYTES => Cause::ReplyTooLarge,
            Ok(false) => Cause::Cut,
            Err(_) => Cause::IdleTimeout,
        };
        Err(route.name_in(cause.into()))
    }

    /// Opens a socket and closes it again, which costs no quota.
    ///
    /// # Errors
    /// If the handshake fails.
    pub async fn check_socket(&self, token: &AccessToken) -> Result<(), Failure> {
        let patience = self.0.route.connect_timeout;
        socket::connect(&self.0, token, None, &Headers::default(), patience).await.map(drop)
    }

    /// Closes one session's socket. One that is in use is closed when its reply ends.
    pub fn close_session(&self, session: &str) {
        self.0.pool.close(session);
    }

    /// Closes every session's socket, likewise.
    pub fn close_all(&self) {
        self.0.pool.close_all();
    }
}

async fn compress(body: Body) -> Result<Vec<u8>, Failure> {
    let compressed = match body.input_bytes() > MAX_INLINE_BYTES {
        true => tokio::task::spawn_blocking(move || body.to_zstd().ok()).await.ok().flatten(),
        false => body.to_zstd().ok(),
    };
    compressed.ok_or_else(|| Failure::invalid_input("there is not enough memory to compress it"))
}

//! From an HTTP request to the API that answers it.

use std::sync::Arc;
use std::time::Instant;

use holdfast::{Client, Model};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use crate::access::Access;
use crate::body::{self, Response, json_response};
use crate::error::ApiError;
use crate::fields::Asked;
use crate::memory::{Memory, Thread};
use crate::relay::{Call, Dialect};
use crate::{Key, Settings, chat, responses};

type Reader<D> = fn(&HeaderMap, &[u8]) -> Result<(Asked, D), ApiError>;

const DROPPED_HEADER: &str = "x-holdfast-dropped";
/// Reading more than this would hold up the other streams on the thread for over a millisecond.
const MAX_INLINE_BYTES: usize = 256 << 10;

pub(crate) struct Routes {
    client: Client,
    access: Access,
    memory: Arc<Memory>,
    places: Arc<Semaphore>,
    settings: Settings,
}

impl Routes {
    pub(crate) fn new(client: Client, key: &Key, settings: Settings) -> Self {
        Self {
            access: Access::new(key, &settings),
            memory: Arc::new(Memory::new(client.clone(), settings.memory_bytes)),
            places: Arc::new(Semaphore::new(settings.max_concurrency.min(Semaphore::MAX_PERMITS))),
            client,
            settings,
        }
    }

    pub(crate) async fn answer(self: Arc<Self>, request: hyper::Request<Incoming>) -> Response {
        let (started, (head, mut body)) = (Instant::now(), request.into_parts());
        let (origin, answer) = match self.access.admit(&head.headers) {
            Ok(origin) => (origin, self.route(head, &mut body).await),
            Err(error) => (None, Err(error)),
        };
        if answer.is_err() {
            body::discard(body);
        }
        // Messages and paths can quote the request, so neither is logged.
        let error = answer.as_ref().err().map(ApiError::code);
        let mut response = answer.unwrap_or_else(ApiError::into_response);
        tracing::info!(status = response.status().as_u16(), error, after = ?started.elapsed(), "answered");
        if let Some(origin) = origin {
            response.headers_mut().extend([
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*")),
                (header::VARY, HeaderValue::from_static("origin")),
            ]);
        }
        response
    }

    async fn route(&self, head: Parts, body: &mut Incoming) -> Result<Response, ApiError> {
        let Parts { method, uri, headers, .. } = head;
        let path = uri.path().strip_prefix("/v1").unwrap_or(uri.path()).trim_end_matches('/');
        match (&method, path) {
            (&Method::OPTIONS, _) => return Ok(preflight(&headers)),
            (&Method::GET | &Method::HEAD, "/healthz") => {
                return Ok(json_response(&json!({"status": "ok"})));
            }
            _ => self.access.authorize(&headers)?,
        }
        match (method, path) {
            (Method::POST, "/responses") => self.generate(headers, body, responses::read).await,
            (Method::POST, "/responses/compact") => self.compact(headers, body).await,
            (Method::POST, "/chat/completions") => self.generate(headers, body, chat::read).await,
            (Method::GET, "/models") => {
                let profile = self.client.profile();
                let models: Vec<_> = profile.listed_models().into_iter().map(describe).collect();
                Ok(json_response(&json!({"object": "list", "data": models})))
            }
            (Method::GET, _) if let Some(slug) = path.strip_prefix("/models/") => {
                let model = self.client.profile().catalog().find(slug).map(describe);
                let missing = "The catalog has no such model. See /v1/models.";
                (model.as_ref().map(json_response))
                    .ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "model_not_found", missing))
            }
            // This status is what sends the Codex CLI and Pi straight to SSE.
            (Method::GET, "/responses") if headers.contains_key(header::UPGRADE) => {
                let message = "The gateway streams over SSE. Send a POST.";
                Err(ApiError::new(StatusCode::UPGRADE_REQUIRED, "websocket_unsupported", message))
            }
            _ => Err(ApiError::new(
                StatusCode::NOT_FOUND,
                "unknown_url",
                "The gateway serves POST /v1/responses, /v1/responses/compact and \
                 /v1/chat/completions, and GET /v1/models.",
            )),
        }
    }

    async fn generate<D: Dialect>(
        &self,
        headers: HeaderMap,
        body: &mut Incoming,
        read: Reader<D>,
    ) -> Result<Response, ApiError> {
        let Settings { keep_alive, locale, .. } = self.settings;
        let place = self.take_place()?;
        let (asked, dialect, thread) = self.understand(headers, body, read).await?;
        let call = Call { turn: self.client.turn(asked.request), dialect, thread, locale, place };
        let response = match asked.is_streamed {
            true => call.stream(keep_alive).await,
            false => call.gather().await,
        };
        Ok(naming_dropped(response?, asked.dropped))
    }

    async fn compact(&self, headers: HeaderMap, body: &mut Incoming) -> Result<Response, ApiError> {
        let _place = self.take_place()?;
        let (asked, ..) = self.understand(headers, body, responses::read).await?;
        let compacted = responses::compact(self.client.clone(), asked.request).await;
        let compacted =
            compacted.map_err(|failure| ApiError::of(&failure, self.settings.locale))?;
        Ok(naming_dropped(compacted, asked.dropped))
    }

    fn take_place(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let place = self.places.clone().try_acquire_owned();
        place.map_err(|_| ApiError::busy(self.settings.max_concurrency))
    }

    /// Reads a request, and gives it its whole history.
    async fn understand<D: Dialect>(
        &self,
        headers: HeaderMap,
        body: &mut Incoming,
        read: Reader<D>,
    ) -> Result<(Asked, D, Thread), ApiError> {
        let (limit, memory) = (self.settings.max_body_bytes, self.memory.clone());
        let body = body::receive(body, limit).await?;
        let is_small =
            body.len() <= MAX_INLINE_BYTES && !headers.contains_key(header::CONTENT_ENCODING);
        let understand = move || {
            let (mut asked, dialect) = read(&headers, &body::decode(&headers, body, limit)?)?;
            let thread = memory.resume(&mut asked)?;
            Ok((asked, dialect, thread))
        };
        if is_small {
            return understand();
        }
        spawn_blocking(understand).await.unwrap_or_else(|_| {
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "shutting_down", "Shutting down."))
        })
    }
}

fn naming_dropped(mut response: Response, dropped: Option<HeaderValue>) -> Response {
    if let Some(dropped) = dropped {
        response.headers_mut().insert(DROPPED_HEADER, dropped);
    }
    response
}

fn describe(model: &Model) -> Value {
    json!({
        "id": model.slug, "object": "model", "created": 0, "owned_by": "openai",
        "context_window": model.context_window,
    })
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST"));
    if let Some(wanted) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

//! From an HTTP request to the API that answers it.

use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use holdfast::{Client, Model};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, StatusCode};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::access::Access;
use crate::error::ApiError;
use crate::fields::Asked;
use crate::memory::Memory;
use crate::relay::{Call, Dialect};
use crate::{Key, Settings, chat, responses};

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;
type Reader<D> = fn(&HeaderMap, &[u8]) -> Result<(Asked, D), ApiError>;

const DROPPED_HEADER: &str = "x-holdfast-dropped";
/// Enough for the largest body at 5 Mbit/s.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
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
        let (started, (head, body)) = (Instant::now(), request.into_parts());
        let (origin, answer) = match self.access.admit(&head.headers) {
            Ok(origin) => (origin, self.route(head, body).await),
            Err(error) => (None, Err(error)),
        };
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

    async fn route(self: Arc<Self>, head: Parts, body: Incoming) -> Result<Response, ApiError> {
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
                "The gateway serves POST /v1/responses, POST /v1/chat/completions and GET /v1/models.",
            )),
        }
    }

    async fn generate<D: Dialect>(
        self: Arc<Self>,
        headers: HeaderMap,
        body: Incoming,
        read: Reader<D>,
    ) -> Result<Response, ApiError> {
        let Settings { max_body_bytes, max_concurrency, keep_alive, locale, .. } = self.settings;
        let place = self.places.clone().try_acquire_owned();
        let place = place.map_err(|_| ApiError::busy(max_concurrency))?;
        let body = receive(body, max_body_bytes).await?;
        let is_small =
            body.len() <= MAX_INLINE_BYTES && !headers.contains_key(header::CONTENT_ENCODING);
        let memory = self.memory.clone();
        let understand = move || {
            let (mut asked, dialect) = read(&headers, &decode(&headers, body, max_body_bytes)?)?;
            let thread = memory.resume(&mut asked)?;
            Ok((asked, dialect, thread))
        };
        let (asked, dialect, thread) = match is_small {
            true => understand(),
            false => spawn_blocking(understand).await.unwrap_or_else(|_| {
                Err(ApiError::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "shutting_down",
                    "Shutting down.",
                ))
            }),
        }?;
        let call = Call { turn: self.client.turn(asked.request), dialect, thread, locale, place };
        let mut response = match asked.is_streamed {
            true => call.stream(keep_alive).await,
            false => call.gather().await,
        }?;
        if let Some(dropped) = asked.dropped {
            response.headers_mut().insert(DROPPED_HEADER, dropped);
        }
        Ok(response)
    }
}

pub(crate) fn json_response(value: &impl Serialize) -> Response {
    let mut body = Vec::new();
    crate::write_json(&mut body, value);
    let mut response = Response::new(Full::from(body).boxed_unsync());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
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

fn too_large(limit: usize) -> ApiError {
    let message =
        format!("The body is over the limit of {limit} bytes. Send fewer or smaller images.");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}

async fn receive(body: Incoming, limit: usize) -> Result<Bytes, ApiError> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large(limit)),
        _ => {
            let message = "The body did not arrive whole.";
            Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "incomplete_body", message))
        }
    }
}

fn decode(headers: &HeaderMap, body: Bytes, limit: usize) -> Result<Bytes, ApiError> {
    let refuse = |status, message| Err(ApiError::new(status, "invalid_encoding", message));
    match headers.get(header::CONTENT_ENCODING).map(HeaderValue::as_bytes) {
        None | Some(b"identity") => return Ok(body),
        Some(b"zstd") => {}
        _ => return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send the body plain or as zstd."),
    }
    let mut plain = Vec::new();
    let read = |decoder| Read::take(decoder, limit as u64 + 1).read_to_end(&mut plain);
    match zstd::Decoder::with_buffer(&body[..]).and_then(read) {
        Ok(length) if length > limit => Err(too_large(limit)),
        Ok(_) => Ok(plain.into()),
        Err(_) => refuse(StatusCode::BAD_REQUEST, "The body is not valid zstd."),
    }
}

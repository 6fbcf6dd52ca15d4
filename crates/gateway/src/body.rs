//! Bodies: a request's as it comes in, and a whole response's as it goes out.

use std::convert::Infallible;
use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde::Serialize;
use tokio::time::timeout;

use crate::error::ApiError;

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Enough for the largest body at 5 Mbit/s.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a client that was refused may go on uploading.
const LINGER: Duration = Duration::from_secs(5);

pub(crate) fn json_response(value: &impl Serialize) -> Response {
    let mut body = Vec::new();
    crate::write_json(&mut body, value);
    let mut response = Response::new(Full::from(body).boxed_unsync());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn too_large(limit: usize) -> ApiError {
    let message =
        format!("The body is over the limit of {limit} bytes. Send fewer or smaller images.");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}

pub(crate) async fn receive(body: &mut Incoming, limit: usize) -> Result<Bytes, ApiError> {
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

/// Reads past what is left of a body. Closing over it would reset the connection, and a client
/// that is still sending would see that in place of the answer.
pub(crate) fn discard(mut body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}

pub(crate) fn decode(headers: &HeaderMap, body: Bytes, limit: usize) -> Result<Bytes, ApiError> {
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

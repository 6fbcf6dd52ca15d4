use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};

use crate::Refusal;

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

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

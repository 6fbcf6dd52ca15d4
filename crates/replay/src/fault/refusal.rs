use std::str::FromStr;

use hyper::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

/// An HTTP failure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
}

impl Refusal {
    /// A status and its body.
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// A status with the backend's usual error envelope.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(status, json!({"error": error_object(code, message)}).to_string())
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub(crate) fn error_object(code: &str, message: &str) -> Value {
    json!({"type": code, "code": code, "message": message, "param": null})
}

pub(crate) fn is_header(name: &str, value: &str) -> bool {
    HeaderName::from_str(name).is_ok() && HeaderValue::from_str(value).is_ok()
}

//! One error report, whatever its layout, kept apart from any other that its text quotes.

use holdfast_types::RawObject;
use serde_json::value::RawValue;

use crate::{clean, words};

/// Free text past this is noise, and reading it would only cost time.
const MAX_TEXT_CHARS: usize = 65_536;
/// A quoted error object is a few hundred characters; anything this large is something else.
const MAX_EMBEDDED_CHARS: usize = 32_768;

#[derive(Default)]
pub(crate) struct Envelope {
    /// The error's `code`, then its `type`.
    pub(crate) codes: Vec<String>,
    pub(crate) text: String,
    pub(crate) param: Option<String>,
    pub(crate) status: Option<u16>,
    /// Whether a web page stood where the error should be. Its words are not evidence.
    pub(crate) is_page: bool,
    pub(crate) resets_at: Option<String>,
    pub(crate) resets_in: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    request_id: Option<String>,
}

impl Envelope {
    pub(crate) fn of(body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str(body) {
            Ok(object) => Self::of_object(&object),
            Err(_) => Self::of_text(body),
        }
    }

    fn of_text(text: &str) -> Self {
        let text = clean::first_chars(text, MAX_TEXT_CHARS);
        let lowercase = text.to_ascii_lowercase();
        let page =
            ["<!doctype", "<html", "<head", "<body"].iter().filter_map(|it| lowercase.find(it));
        let page = page.min();
        let text = text[..page.unwrap_or(text.len())].to_owned();
        Self { text, is_page: page.is_some(), ..Self::default() }
    }

    fn of_object(outer: &RawObject<'_>) -> Self {
        let response = outer.get::<RawObject<'_>>("response");
        let nested = (outer.get::<RawObject<'_>>("error"))
            .or_else(|| outer.get("detail"))
            .or_else(|| response.as_ref()?.get("error"));
        let error = nested.as_ref().unwrap_or(outer);
        let field = |names: &[&str]| {
            let mut found =
                [error, outer].into_iter().flat_map(|it| names.iter().map(|n| it.raw(n)));
            found.find_map(|raw| scalar(raw?))
        };

        // OAuth puts a code in `error`; some proxies put a sentence there.
        let (bare_code, sentence) = match outer.get::<String>("error") {
            Some(text) if text.contains(' ') => (None, Some(text)),
            code => (code, None),
        };
        let text = field(&["message", "error_description", "detail"]).or(sentence);
        let codes = [error.get("code"), error.get("type"), bare_code];
        let mut envelope = Self {
            codes: codes.into_iter().flatten().filter(|code: &String| is_code(code)).collect(),
            param: error.get("param"),
            status: field(&["status", "status_code", "statusCode"])
                .and_then(|status| status.parse().ok())
                .filter(|status| (400..600).contains(status)),
            resets_at: field(&["resets_at", "reset_at", "resetsAt", "resetAt", "reset_time"]),
            resets_in: field(&["resets_in_seconds", "reset_after_seconds"]),
            request_id: field(&["request_id", "requestId"]),
            ..Self::of_text(&text.unwrap_or_default())
        };
        for (name, value) in outer.get::<RawObject<'_>>("headers").unwrap_or_default().iter() {
            envelope.add_header(name, &scalar(value).unwrap_or_default());
        }
        envelope
    }

    pub(crate) fn add_header(&mut self, name: &str, value: &str) {
        self.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The stated status, or one that the text reports as such.
    pub(crate) fn status(&self) -> Option<u16> {
        self.status.or_else(|| words::status(&self.text))
    }

    pub(crate) fn request_id(&self) -> Option<String> {
        let candidates = [
            self.request_id.as_deref(),
            self.header("x-request-id"),
            self.header("x-oai-request-id"),
            words::after(&self.text, "request id").filter(|id| id.contains(char::is_numeric)),
        ];
        candidates.into_iter().flatten().find_map(clean::request_id)
    }

    /// This envelope, then those quoted in its text or in theirs. Each leaves its quoter's text.
    pub(crate) fn unfold(self, mut budget: usize) -> Vec<Self> {
        let mut envelopes = vec![self];
        let mut next = 0;
        while let Some(envelope) = envelopes.get_mut(next) {
            // An error about a field may echo the request, and an echo proves nothing.
            if envelope.param.is_none() {
                let quoted = envelope.take_quoted(&mut budget);
                envelopes.extend(quoted);
            }
            next += 1;
        }
        envelopes
    }

    fn take_quoted(&mut self, budget: &mut usize) -> Vec<Self> {
        let mut quoted = Vec::new();
        let mut from = 0;
        while *budget > 0
            && let Some(start) = self.text[from..].find('{').map(|offset| from + offset)
        {
            from = start + 1;
            if !self.text[from..].trim_start().starts_with('"') {
                continue;
            }
            *budget -= 1;
            let window = clean::first_chars(&self.text[start..], MAX_EMBEDDED_CHARS);
            let mut objects = serde_json::Deserializer::from_str(window).into_iter();
            if let Some(Ok(object)) = objects.next() {
                quoted.push(Self::of_object(&object));
                let end = start + objects.byte_offset();
                self.text.replace_range(start..end, " ");
            }
        }
        quoted
    }
}

/// An event's own type says only that it is an error.
fn is_code(code: &str) -> bool {
    (1..=128).contains(&code.len()) && code != "error" && !code.starts_with("response.")
}

/// A string's text, or a number as it was written.
fn scalar(raw: &RawValue) -> Option<String> {
    let json = raw.get();
    let is_number = json.starts_with(|first: char| first.is_ascii_digit());
    if is_number { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
}

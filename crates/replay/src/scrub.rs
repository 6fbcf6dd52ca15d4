//! Takes out of a recording what names a person or an account, or lets anyone in.

use std::collections::HashMap;
use std::sync::LazyLock;

use holdfast_types::{Claims, RawObject};
use regex::{Captures, Regex};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Received;

const REDACTED: &str = "redacted";
const ADDRESS: &str = "user@example.com";
/// Anything shorter is a placeholder, and would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Fields whose text is private, or differs on every run and means nothing to a client.
const FIELDS: &str = "safety_identifier|user|user_id|account_id|chatgpt[-_]account[-_]id|email\
    |organization_id|openai-organization|authorization|set-cookie|access_token|refresh_token\
    |id_token|prompt_cache_key|x-codex-turn-state";
const TOKEN: &str = r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\b(?:sk-|rt_)[\w-]{20,}";
const EMAIL: &str = r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}";
/// An escape is matched to be stepped over: its letter is no part of what follows. A call's
/// arguments are JSON within JSON, so there may be several backslashes.
const ESCAPE: &str = r"\\+(?:u[0-9a-fA-F]{4}|[nrtbf])";

/// Works on JSON text, so that all else stays byte for byte.
pub(crate) struct Scrubber {
    /// The values that this request's own credentials hold.
    secrets: Vec<String>,
}

impl Scrubber {
    pub(crate) fn for_request(request: &Received) -> Self {
        let account_id = request.header("chatgpt-account-id");
        let token = request
            .header("authorization")
            .and_then(|it| it.rsplit(' ').next())
            .unwrap_or_default();
        let secrets =
            [Some(token.to_owned()), account_id.map(Into::into), Claims::of(token).account_id];
        let is_telling = |secret: &String| secret.len() >= MIN_SECRET_BYTES;
        Self { secrets: secrets.into_iter().flatten().filter(is_telling).collect() }
    }

    pub(crate) fn clean(&self, text: &str) -> String {
        replace(text, 0, &self.find(text))
    }

    pub(crate) fn clean_value(&self, value: &Value) -> Value {
        serde_json::from_str(&self.clean(&value.to_string())).unwrap_or_default()
    }

    /// Cleans a turn's events. A secret may be spread over many deltas.
    pub(crate) fn clean_events(&self, events: &[&str]) -> Vec<String> {
        let mut events: Vec<RawObject<'_>> =
            events.iter().map(|it| serde_json::from_str(it).unwrap_or_default()).collect();
        let mut lanes = HashMap::<_, (String, Vec<_>)>::new();
        for (at, event) in events.iter().enumerate() {
            let delta =
                event.raw("delta").and_then(|it| it.get().strip_prefix('"')?.strip_suffix('"'));
            if let Some(delta) = delta {
                let lane = (event.get::<String>("type"), event.get::<u64>("output_index"));
                let (text, pieces) = lanes.entry(lane).or_default();
                pieces.push((at, text.len()..text.len() + delta.len()));
                text.push_str(delta);
            }
        }
        for (text, pieces) in lanes.into_values() {
            let found = self.find(&text);
            for (at, range) in pieces.into_iter().filter(|_| !found.is_empty()) {
                let piece = replace(&text[range.clone()], range.start, &found);
                events[at].set("delta", &RawValue::from_string(format!("\"{piece}\"")).ok());
            }
        }
        let finish = |mut event: RawObject<'_>| {
            // Random padding, which would change every line of a diff.
            event.remove("obfuscation");
            self.clean(&serde_json::to_string(&event).unwrap_or_default())
        };
        events.into_iter().map(finish).collect()
    }

    /// What to replace, in order and without overlap.
    fn find(&self, text: &str) -> Vec<Found> {
        #[expect(clippy::expect_used, reason = "it is a constant, and a miss must not be silent")]
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            let field = format!(r#""(?:{FIELDS})"\s*:\s*"(?<value>(?u:[^"\\]|\\.)+)""#);
            Regex::new(&format!("(?-u){field}|{ESCAPE}|(?<token>{TOKEN})|(?<email>{EMAIL})"))
                .expect("a valid pattern")
        });
        let judge = |groups: Captures<'_>| {
            let (secret, stand_in) = match (groups.name("email"), groups.name("value")) {
                (Some(email), _) if email.as_str().ends_with("@example.com") => return None,
                (Some(email), _) => (email, ADDRESS),
                (None, value) => (value.or(groups.name("token"))?, REDACTED),
            };
            Some((secret.start(), secret.end(), stand_in))
        };
        let patterns = PATTERN.captures_iter(text).filter_map(judge);
        let known = self.secrets.iter().flat_map(|secret| text.match_indices(secret));
        let mut found: Vec<_> =
            patterns.chain(known.map(|(at, secret)| (at, at + secret.len(), REDACTED))).collect();
        found.sort_unstable();
        found.dedup_by(|next, kept| {
            let overlaps = next.0 < kept.1;
            kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
            overlaps
        });
        found
    }
}

/// A start, an end, and what stands in between them.
type Found = (usize, usize, &'static str);

/// Applies `found` to a piece of text that begins at `offset`. A stand-in goes where its secret began.
fn replace(piece: &str, offset: usize, found: &[Found]) -> String {
    let (mut clean, mut copied) = (String::with_capacity(piece.len()), 0);
    let found = &found[found.partition_point(|(_, end, _)| *end <= offset)..];
    for (start, end, stand_in) in found.iter().take_while(|it| it.0 < offset + piece.len()) {
        if let Some(start) = start.checked_sub(offset) {
            clean.extend([&piece[copied..start], stand_in]);
        }
        copied = (end - offset).min(piece.len());
    }
    clean + &piece[copied..]
}

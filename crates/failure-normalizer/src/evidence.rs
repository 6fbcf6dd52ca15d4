use std::time::SystemTime;

use holdfast_types::{Cause, Code, Failure};

use crate::envelope::Envelope;
use crate::{bars, clean, times, verdict, words};

/// Enough for a message that quotes a message that quotes an error, several times over.
const MAX_EMBEDDED_OBJECTS: usize = 16;

/// What a failed request left behind. `Debug` shows none of it: provider text may hold a secret.
pub struct Evidence(Envelope);

holdfast_types::opaque_debug!(Evidence);

impl Evidence {
    /// An HTTP reply that was not a success. Header names may be in any case.
    pub fn http<K: AsRef<str>, V: AsRef<[u8]>>(
        status: u16,
        headers: impl IntoIterator<Item = (K, V)>,
        body: impl AsRef<[u8]>,
    ) -> Self {
        let mut envelope = Envelope::of(&String::from_utf8_lossy(body.as_ref()));
        envelope.status = Some(status).filter(|status| (100..600).contains(status));
        for (name, value) in headers {
            envelope.add_header(name.as_ref(), &String::from_utf8_lossy(value.as_ref()));
        }
        Self(envelope)
    }

    /// The JSON of an `error` or `response.failed` event, from SSE or a WebSocket.
    pub fn event(json: impl AsRef<[u8]>) -> Self {
        Self::message(&String::from_utf8_lossy(json.as_ref()))
    }

    /// Text that a host or another client reported, with or without JSON inside it.
    pub fn message(text: &str) -> Self {
        Self(Envelope::of(text))
    }

    /// An error from an HTTP or API client, with its chain of sources.
    pub fn error(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source());
        Self::message(&chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    /// Classifies the evidence, counting relative times from the system clock.
    pub fn classify(self) -> Failure {
        self.classify_at(SystemTime::now())
    }

    /// Classifies the evidence, counting relative times from `now`.
    pub fn classify_at(self, now: SystemTime) -> Failure {
        let envelopes = self.0.unfold(MAX_EMBEDDED_OBJECTS);
        let (proof, cause) = verdict::reach(&envelopes);
        let failure = failure(proof, cause, now);
        if envelopes.iter().any(bars::fallback) { failure.barring_fallback() } else { failure }
    }
}

/// Every fact comes from the one envelope that proved the cause.
fn failure(proof: &Envelope, cause: Cause, now: SystemTime) -> Failure {
    let failure =
        Failure::new(cause).with_status(proof.status()).with_request_id(proof.request_id());
    match cause.code() {
        Code::Quota => failure.with_resets_at(times::reset(proof, now)),
        Code::QuotaOrRateLimit | Code::Transport => failure,
        _ => {
            let param = match cause {
                Cause::UnsupportedParameter => words::after(&proof.text, "parameter"),
                _ => None,
            };
            let param = proof.param.as_deref().or(param).and_then(clean::field_name);
            let failure =
                failure.with_retry_after(times::retry_after(proof, now)).with_param(param);
            let reason = clean::reason(&proof.text).or_else(|| clean::reason(proof.codes.first()?));
            match reason {
                Some(reason) => failure.with_reason(reason),
                None => failure,
            }
        }
    }
}

//! The settings page's calls. No token comes out of them.

use std::time::{SystemTime, UNIX_EPOCH};

use holdfast::Locale;
use holdfast::authorization::{AttemptId, Error, Event, Identity, Method, Outcome, Status};
use holdfast::failure_normalizer::QuotaState;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plugin;
use crate::{lock, parse};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    locale: Option<String>,
    method: Option<Method>,
    attempt: Option<AttemptId>,
    seen: usize,
    address: String,
    models: Vec<String>,
}

impl Plugin {
    /// Answers the settings page. A failure is `{"error": message}`, since DSH's client knows only
    /// its own error codes.
    pub async fn serve(&self, endpoint: &str, payload: &str) -> Value {
        let payload: Payload = parse(payload).unwrap_or_default();
        let locale = self.environment.locale(payload.locale.as_deref());
        let answer = self.while_loaded(self.answer(endpoint, payload, locale), locale).await;
        answer.unwrap_or_else(|message| json!({"error": message}))
    }

    async fn answer(
        &self,
        endpoint: &str,
        payload: Payload,
        locale: Locale,
    ) -> Result<Value, String> {
        let (now, say) = (self.now(), |error: Error| error.message(locale));
        match (endpoint, payload.method, payload.attempt) {
            ("status", ..) => {}
            ("usage", ..) => _ = now.client().usage().await.map_err(|it| it.message(locale))?,
            ("sign-in", Some(method), _) => {
                *lock(&self.attempt) = Some(now.bridge.start(method).map_err(say)?)
            }
            ("cancel", _, Some(attempt)) => _ = now.bridge.cancel(attempt).map_err(say)?,
            ("paste", _, Some(attempt)) => {
                now.bridge.paste(attempt, &payload.address).map_err(say)?
            }
            ("sign-out", ..) => _ = self.sign_out(locale).await?,
            ("observe", _, Some(attempt)) => {
                return self.observe(attempt, payload.seen, locale).await;
            }
            ("select", ..) if payload.models.is_empty() => {
                return Err(locale
                    .pick("Select at least one model", "请至少选择一个模型")
                    .to_owned());
            }
            ("select", ..) => {
                return Ok(
                    json!({"models": now.settings.select(&now.client().profile(), &payload.models)}),
                );
            }
            _ => return Err(locale.pick("There is no such call", "没有这个调用").to_owned()),
        }
        self.overview(locale).await
    }

    async fn overview(&self, locale: Locale) -> Result<Value, String> {
        let (state, identity) = match self.status().await.map_err(|it| it.message(locale))? {
            Status::SignedOut => ("signed-out", Identity::default()),
            Status::SignedIn { identity, .. } => ("signed-in", identity),
            Status::Rejected(identity) => ("rejected", identity),
        };
        let now = self.now();
        let known = Some(now.client().known()).filter(|_| state == "signed-in").unwrap_or_default();
        let quota = known.quota.state(SystemTime::now());
        let resets_at = match quota {
            QuotaState::Exhausted { resets_at, .. } => {
                resets_at.and_then(|at| at.duration_since(UNIX_EPOCH).ok())
            }
            _ => None,
        };
        Ok(json!({
            "account": {"state": state, "email": identity.email, "plan": identity.plan},
            "attempt": *lock(&self.attempt),
            "quota": {"state": quota.as_str(), "resetsAt": resets_at.map(|it| it.as_secs())},
            "limits": known.limits.map(|it| it.limits).unwrap_or_default(),
            "models": now.settings.choices(&now.client().profile()),
        }))
    }

    async fn observe(
        &self,
        attempt: AttemptId,
        seen: usize,
        locale: Locale,
    ) -> Result<Value, String> {
        let progress = self.now().bridge.observe(attempt, seen).await;
        if !progress.as_ref().is_ok_and(|it| it.outcome.is_none()) && progress != Err(Error::Busy) {
            lock(&self.attempt).take_if(|latest| *latest == attempt);
        }
        let progress = progress.map_err(|it| it.message(locale))?;
        let event = |event: &Event| match event {
            Event::Notice { notice } => json!({"type": "notice", "text": notice.message(locale)}),
            event => json!(event),
        };
        match progress.outcome {
            Some(Outcome::Failed(error)) => Err(error.message(locale)),
            outcome => {
                let events: Vec<_> = progress.events.iter().map(event).collect();
                Ok(json!({"events": events, "hasEnded": outcome.is_some()}))
            }
        }
    }
}

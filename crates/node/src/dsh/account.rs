//! The slash commands and the settings page's calls. No token comes out of either.

use std::time::{SystemTime, UNIX_EPOCH};

use holdfast::authorization::{
    AttemptId, Cancel, Error, Event, Identity, Method, Outcome, SignOut, Status,
};
use holdfast::failure_normalizer::QuotaState;
use holdfast::{Claims, Failure, Locale};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Plugin;
use crate::{lock, parse, usage};

#[derive(Deserialize)]
struct Invocation {
    name: String,
    words: String,
    session: String,
    locale: Option<String>,
}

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
    /// Runs `/codex`, `/codex-login` or `/codex-usage`, and gives DSH's command result.
    ///
    /// # Errors
    /// If `invocation` is not one.
    pub async fn command(&self, invocation: &str) -> Result<Value, Failure> {
        let Invocation { name, words, session, locale } = parse(invocation)?;
        let (now, locale) = (self.now(), self.environment.locale(locale.as_deref()));
        let result = match name.as_str() {
            "codex-login" => self.login_command(&words, locale).await,
            "codex-usage" => usage::report(now.client(), locale).await,
            _ => {
                now.client().run_command(&session, &words, locale).map_err(|it| it.message(locale))
            }
        };
        let kind = if result.is_ok() { "success" } else { "error" };
        Ok(json!({"kind": kind, "text": result.unwrap_or_else(|text| text)}))
    }

    /// Answers the settings page. A failure is `{"error": message}`, since DSH's client knows only
    /// its own error codes.
    pub async fn serve(&self, endpoint: &str, payload: &str) -> Value {
        let payload: Payload = parse(payload).unwrap_or_default();
        let locale = self.environment.locale(payload.locale.as_deref());
        let answer =
            self.lifetime.run_until_cancelled(self.answer(endpoint, payload, locale)).await;
        let unloaded = || Err(locale.pick("The plugin was unloaded", "插件已卸载").to_owned());
        answer.unwrap_or_else(unloaded).unwrap_or_else(|message| json!({"error": message}))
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

    async fn login_command(&self, words: &str, locale: Locale) -> Result<String, String> {
        let text = match words.trim().to_ascii_lowercase().as_str() {
            "" | "status" => match self.status().await.map_err(|it| it.message(locale))? {
                Status::SignedIn { identity, .. } => {
                    let facts = [
                        Some(locale.pick("Signed in", "已登录").to_owned()),
                        identity.email,
                        identity.plan,
                    ];
                    return Ok(facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
                }
                Status::SignedOut => locale.pick(
                    "Not signed in. Sign in under Settings, Codex",
                    "尚未登录。请在“设置”的 Codex 页登录",
                ),
                Status::Rejected(_) => locale.pick(
                    "The sign-in has ended. Sign in again under Settings, Codex",
                    "登录已失效。请在“设置”的 Codex 页重新登录",
                ),
            },
            "cancel" if self.cancel_sign_in() => {
                locale.pick("The sign-in is cancelled", "已取消登录")
            }
            "cancel" => {
                locale.pick("There is no sign-in that can be cancelled", "没有可以取消的登录")
            }
            "logout" => match self.sign_out(locale).await? {
                SignOut::NotRevoked(_) => locale.pick(
                    "Signed out here, but the sign-in server could not be told",
                    "已在本机退出，但未能通知登录服务器",
                ),
                _ => locale.pick("Signed out", "已退出登录"),
            },
            _ => {
                return Err(format!(
                    "{}/codex-login [status|cancel|logout]",
                    locale.pick("Usage: ", "用法：")
                ));
            }
        };
        Ok(text.to_owned())
    }

    async fn status(&self) -> Result<Status, Error> {
        let Some(token) = &self.environment.access_token else {
            return self.now().bridge.status().await;
        };
        let Claims { email, plan, expires_at, .. } = Claims::of(token);
        let mut identity = Identity::default();
        (identity.email, identity.plan) = (email, plan);
        Ok(Status::SignedIn { identity, expires_at })
    }

    async fn sign_out(&self, locale: Locale) -> Result<SignOut, String> {
        if self.environment.access_token.is_some() {
            let words = locale.pick(
                "HOLDFAST_ACCESS_TOKEN is set; unset it to sign out",
                "已设置 HOLDFAST_ACCESS_TOKEN，取消该变量即可退出",
            );
            return Err(words.to_owned());
        }
        let outcome = self.now().bridge.sign_out().await.map_err(|it| it.message(locale))?;
        self.forget_account().map_err(|it| it.message(locale))?;
        Ok(outcome)
    }

    pub(super) fn cancel_sign_in(&self) -> bool {
        let attempt = *lock(&self.attempt);
        attempt.is_some_and(|it| self.now().bridge.cancel(it) == Ok(Cancel::Accepted))
    }
}

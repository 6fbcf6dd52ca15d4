//! The sign-in and the slash commands. No token comes out of them.

use holdfast::authorization::{Cancel, Error, Identity, SignOut, Status};
use holdfast::{Claims, Failure, Locale};
use serde_json::{Value, json};

use super::Plugin;
use crate::command::Invocation;
use crate::{lock, parse};

impl Plugin {
    /// Runs `/codex`, `/codex-login` or `/codex-usage`, and gives DSH's command result.
    ///
    /// # Errors
    /// If `invocation` is not one.
    pub async fn command(&self, invocation: &str) -> Result<Value, Failure> {
        let invocation: Invocation = parse(invocation)?;
        let (now, locale) = (self.now(), self.environment.locale(invocation.locale.as_deref()));
        let result = match invocation.name.as_str() {
            "codex-login" => self.login_command(&invocation.words, locale).await,
            _ => invocation.run(now.client(), locale).await,
        };
        let kind = if result.is_ok() { "success" } else { "error" };
        Ok(json!({"kind": kind, "text": result.unwrap_or_else(|text| text)}))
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

    pub(super) async fn status(&self) -> Result<Status, Error> {
        let Some(token) = &self.environment.access_token else {
            return self.now().bridge.status().await;
        };
        let Claims { email, plan, expires_at, .. } = Claims::of(token);
        let mut identity = Identity::default();
        (identity.email, identity.plan) = (email, plan);
        Ok(Status::SignedIn { identity, expires_at })
    }

    pub(super) async fn sign_out(&self, locale: Locale) -> Result<SignOut, String> {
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

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::Failure;

/// A bearer token and the account it is for. It has no `Debug` or `Display`.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "logging it must not compile")]
pub struct AccessToken {
    secret: SecretString,
    account_id: Option<String>,
}

impl AccessToken {
    /// Wraps a token, taking the account from its claims if it is a JWT.
    pub fn new(secret: impl Into<SecretString>) -> Self {
        let secret = secret.into();
        Self { account_id: Claims::of(secret.expose_secret()).account_id, secret }
    }

    /// Names the account, in place of the one in the claims.
    #[must_use]
    pub fn with_account_id(self, account_id: impl Into<String>) -> Self {
        Self { account_id: Some(account_id.into()), ..self }
    }

    /// The token itself, for an `authorization` header.
    pub fn expose(&self) -> &str {
        self.secret.expose_secret()
    }

    /// The ChatGPT workspace that the token is for.
    pub fn account_id(&self) -> Option<&str> {
        self.account_id.as_deref()
    }
}

/// What a token says of itself. The signature is not checked, so never authorize on these.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claims {
    /// The ChatGPT workspace.
    pub account_id: Option<String>,
    /// The subscription plan, such as `plus`.
    pub plan: Option<String>,
    /// The user's address.
    pub email: Option<String>,
    /// When the token expires.
    pub expires_at: Option<SystemTime>,
}

impl Claims {
    /// Reads a JWT's claims. Any other token has none.
    pub fn of(token: &str) -> Self {
        let payload = token.split('.').nth(1).unwrap_or_default().trim_end_matches('=');
        let json = URL_SAFE_NO_PAD.decode(payload).unwrap_or_default();
        let claims: Value = serde_json::from_slice(&json).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let auth = &claims["https://api.openai.com/auth"];
        Self {
            account_id: text(&auth["chatgpt_account_id"]),
            plan: text(&auth["chatgpt_plan_type"]),
            email: text(&claims["email"])
                .or_else(|| text(&claims["https://api.openai.com/profile"]["email"])),
            expires_at: claims["exp"]
                .as_u64()
                .and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds))),
        }
    }
}

/// What a [`TokenSource`] returns.
pub type TokenFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, Failure>> + Send + 'a>>;

/// Gives out access tokens. An [`AccessToken`] is a source that always gives itself.
pub trait TokenSource: Send + Sync {
    /// A token that is fit to use now.
    fn token(&self) -> TokenFuture<'_, AccessToken>;

    /// A token in place of one that the backend refused, or `None` if there can be no other.
    fn replace<'a>(&'a self, refused: &'a AccessToken) -> TokenFuture<'a, Option<AccessToken>>;
}

impl<T: TokenSource + ?Sized> TokenSource for Arc<T> {
    fn token(&self) -> TokenFuture<'_, AccessToken> {
        T::token(self)
    }

    fn replace<'a>(&'a self, refused: &'a AccessToken) -> TokenFuture<'a, Option<AccessToken>> {
        T::replace(self, refused)
    }
}

impl TokenSource for AccessToken {
    fn token(&self) -> TokenFuture<'_, AccessToken> {
        Box::pin(async { Ok(self.clone()) })
    }

    fn replace<'a>(&'a self, _: &'a AccessToken) -> TokenFuture<'a, Option<AccessToken>> {
        Box::pin(async { Ok(None) })
    }
}

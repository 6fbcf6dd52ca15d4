use std::time::{Duration, SystemTime};

use holdfast_types::{AccessToken, Claims};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

/// Several times any token seen, and small enough that a record always fits its reservation.
const MAX_TOKEN_LEN: usize = 16 * 1024;
/// The longest e-mail address; ids and plans are shorter.
const MAX_LABEL_LEN: usize = 254;
/// How long before expiry a refresh starts. The Codex CLI and Pi allow the same.
const REFRESH_MARGIN: Duration = Duration::from_secs(5 * 60);

/// What a sign-in yields: an access token, and the refresh token that renews it.
///
/// A grant cannot be printed:
///
/// ```compile_fail,E0277
/// fn log(grant: &holdfast_credential_store::Grant) { println!("{grant:?}") }
/// ```
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "logging it must not compile")]
pub struct Grant {
    pub(crate) access: SecretString,
    pub(crate) refresh: RefreshToken,
    pub(crate) expires_at: Option<SystemTime>,
    pub(crate) refreshed_at: Option<SystemTime>,
    pub(crate) identity: Identity,
}

impl Grant {
    /// The grant in an issuer's answer to a sign-in, or `None` if it lacks either token.
    pub fn new(issued: Issued, now: SystemTime) -> Option<Self> {
        Some(Self {
            expires_at: issued.expiry(now),
            refreshed_at: None,
            identity: issued.identity(Identity::default()),
            access: issued.access?,
            refresh: issued.refresh?,
        })
    }

    /// Whom the grant is for.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The token to revoke at sign-out.
    pub fn refresh_token(&self) -> &RefreshToken {
        &self.refresh
    }

    pub(crate) fn access_token(&self) -> AccessToken {
        let token = AccessToken::new(self.access.clone());
        match &self.identity.account_id {
            Some(account_id) => token.with_account_id(account_id),
            None => token,
        }
    }

    pub(crate) fn has_access_token(&self, token: &AccessToken) -> bool {
        self.access.expose_secret() == token.expose()
    }

    /// The grant after a refresh. What the answer leaves out stays as it was.
    pub(crate) fn renewed(&self, issued: Issued, now: SystemTime) -> Self {
        Self {
            expires_at: if issued.access.is_some() { issued.expiry(now) } else { self.expires_at },
            refreshed_at: Some(now),
            identity: issued.identity(self.identity.clone()),
            access: issued.access.unwrap_or_else(|| self.access.clone()),
            refresh: issued.refresh.unwrap_or_else(|| self.refresh.clone()),
        }
    }

    pub(crate) fn is_expired(&self, now: SystemTime) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    /// A token that was issued inside the margin gets half its life, or every caller would refresh.
    pub(crate) fn is_due(&self, now: SystemTime) -> bool {
        let Some(expiry) = self.expires_at else { return false };
        let lifetime = self.refreshed_at.and_then(|at| expiry.duration_since(at).ok());
        let margin = lifetime.map_or(REFRESH_MARGIN, |lifetime| REFRESH_MARGIN.min(lifetime / 2));
        self.is_expired(now + margin)
    }
}

/// A token that the issuer accepts once.
///
/// It cannot be printed:
///
/// ```compile_fail,E0277
/// fn log(token: &holdfast_credential_store::RefreshToken) { println!("{token:?}") }
/// ```
/// ```compile_fail,E0277
/// fn log(token: &holdfast_credential_store::RefreshToken) { println!("{token}") }
/// ```
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "logging it must not compile")]
pub struct RefreshToken(pub(crate) SecretString);

impl RefreshToken {
    /// The token itself, for a request to the issuer.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

/// Whom a grant is for, as its tokens claim. Each part is short and holds no control character.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// The ChatGPT workspace.
    pub account_id: Option<String>,
    /// The user's address.
    pub email: Option<String>,
    /// The subscription plan, such as `plus`.
    pub plan: Option<String>,
}

impl Identity {
    pub(crate) fn cleaned(self) -> Self {
        let clean = |label: Option<String>| {
            label.filter(|text| {
                (1..=MAX_LABEL_LEN).contains(&text.len()) && !text.contains(char::is_control)
            })
        };
        Self {
            account_id: clean(self.account_id),
            email: clean(self.email),
            plan: clean(self.plan),
        }
    }

    fn updated(self, claims: Claims) -> Self {
        let Claims { account_id, email, plan, .. } = claims;
        let claimed = Self { account_id, email, plan }.cleaned();
        Self {
            account_id: claimed.account_id.or(self.account_id),
            email: claimed.email.or(self.email),
            plan: claimed.plan.or(self.plan),
        }
    }
}

/// An issuer's answer, in which every part is optional.
///
/// A token that is empty, over 16 KiB or unfit for a header counts as left out.
#[derive(Default)]
#[must_use]
#[expect(missing_debug_implementations, reason = "logging it must not compile")]
pub struct Issued {
    access: Option<SecretString>,
    refresh: Option<RefreshToken>,
    id_claims: Claims,
    expires_in: Option<Duration>,
}

impl Issued {
    /// Sets the access token.
    pub fn access_token(self, token: &str) -> Self {
        Self { access: usable_token(token), ..self }
    }

    /// Sets the refresh token.
    pub fn refresh_token(self, token: &str) -> Self {
        Self { refresh: usable_token(token).map(RefreshToken), ..self }
    }

    /// Takes the identity from an ID token, which is not itself kept.
    pub fn id_token(self, token: &str) -> Self {
        Self { id_claims: Claims::of(token), ..self }
    }

    /// Sets the access token's lifetime.
    pub fn expires_in(self, seconds: u64) -> Self {
        Self { expires_in: Some(Duration::from_secs(seconds)), ..self }
    }

    /// Whether it holds neither an access token nor a refresh token.
    pub fn is_empty(&self) -> bool {
        self.access.is_none() && self.refresh.is_none()
    }

    fn access_claims(&self) -> Claims {
        self.access.as_ref().map(|token| Claims::of(token.expose_secret())).unwrap_or_default()
    }

    /// The lifetime comes first, since it holds even when this machine's clock is wrong.
    fn expiry(&self, now: SystemTime) -> Option<SystemTime> {
        match self.expires_in {
            Some(lifetime) => now.checked_add(lifetime),
            None => self.access_claims().expires_at,
        }
    }

    fn identity(&self, known: Identity) -> Identity {
        known.updated(self.id_claims.clone()).updated(self.access_claims())
    }
}

pub(crate) fn usable_token(token: &str) -> Option<SecretString> {
    // Quotes and backslashes would double in JSON, and no bearer token has them.
    let is_plain = token.bytes().all(|b| b.is_ascii_graphic() && b != b'"' && b != b'\\');
    (is_plain && (1..=MAX_TOKEN_LEN).contains(&token.len())).then(|| token.into())
}

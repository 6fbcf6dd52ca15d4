//! The stored format. Times are Unix seconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::grant::usable_token;
use crate::{Error, Fault, Grant, Identity, RecordKey, RefreshToken};

const VERSION: u64 = 1;
/// Room for two tokens and three labels of the greatest length, and the rest of a record.
pub(crate) const MAX_RECORD_LEN: usize = 40 * 1024;

#[derive(Clone, Default)]
pub(crate) struct Record {
    /// Lets a sign-in tell that a sign-out, in any process, came after it began.
    pub(crate) sign_outs: u64,
    pub(crate) state: State,
}

#[derive(Clone, Default)]
pub(crate) enum State {
    #[default]
    SignedOut,
    SignedIn(Grant),
    /// The tokens are gone, so that nobody submits them again.
    Rejected(Identity),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    key: String,
    sign_outs: u64,
    #[serde(flatten)]
    state: StoredState,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum StoredState {
    SignedOut,
    Oauth {
        identity: Identity,
        access_token: String,
        refresh_token: String,
        expires_at: Option<u64>,
        refreshed_at: Option<u64>,
    },
    Rejected {
        identity: Identity,
    },
}

impl Record {
    pub(crate) fn into_grant(self) -> Result<Grant, Error> {
        match self.state {
            State::SignedIn(grant) => Ok(grant),
            State::SignedOut => Err(Error::SignedOut),
            State::Rejected(_) => Err(Error::Rejected),
        }
    }

    pub(crate) fn holds(&self, token: &RefreshToken) -> bool {
        matches!(&self.state, State::SignedIn(grant) if grant.refresh.expose() == token.expose())
    }

    /// Parse errors are dropped, because they quote the text.
    pub(crate) fn decode(bytes: &[u8], key: &RecordKey) -> Result<Self, Fault> {
        if bytes.len() > MAX_RECORD_LEN {
            return Err(Fault::Damaged);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        if bytes.starts_with(b"sk-") {
            return Err(Fault::ApiKey);
        }
        let json: Value = serde_json::from_slice(bytes).map_err(|_| Fault::Damaged)?;
        check_envelope(&json, key)?;
        let stored = Stored::deserialize(json).map_err(|_| Fault::Damaged)?;
        let time = |seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
        let state = match stored.state {
            StoredState::SignedOut => State::SignedOut,
            StoredState::Rejected { identity } => State::Rejected(identity.cleaned()),
            StoredState::Oauth {
                identity,
                access_token,
                refresh_token,
                expires_at,
                refreshed_at,
            } => State::SignedIn(Grant {
                access: usable_token(&access_token).ok_or(Fault::Damaged)?,
                refresh: RefreshToken(usable_token(&refresh_token).ok_or(Fault::Damaged)?),
                expires_at: expires_at.and_then(time),
                refreshed_at: refreshed_at.and_then(time),
                identity: identity.cleaned(),
            }),
        };
        Ok(Self { sign_outs: stored.sign_outs, state })
    }

    pub(crate) fn encode(&self, key: &RecordKey) -> serde_json::Result<Vec<u8>> {
        let seconds = |at: SystemTime| at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let state = match &self.state {
            State::SignedOut => StoredState::SignedOut,
            State::Rejected(identity) => StoredState::Rejected { identity: identity.clone() },
            State::SignedIn(grant) => StoredState::Oauth {
                identity: grant.identity.clone(),
                access_token: grant.access.expose_secret().to_owned(),
                refresh_token: grant.refresh.expose().to_owned(),
                expires_at: grant.expires_at.map(seconds),
                refreshed_at: grant.refreshed_at.map(seconds),
            },
        };
        let stored =
            Stored { version: VERSION, key: key.to_string(), sign_outs: self.sign_outs, state };
        let mut bytes = serde_json::to_vec_pretty(&stored)?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

/// Names what the JSON is, if it is not this version's record for `key`.
fn check_envelope(json: &Value, key: &RecordKey) -> Result<(), Fault> {
    // The second form is the Codex CLI's `auth.json`, which people copy here.
    if matches!(json["type"].as_str(), Some("api_key" | "api-key"))
        || json["OPENAI_API_KEY"].is_string()
    {
        return Err(Fault::ApiKey);
    }
    if json.as_object().is_none_or(|fields| fields.is_empty()) {
        return Err(Fault::Damaged);
    }
    if json["key"] != key.as_str() {
        return Err(Fault::Foreign);
    }
    match json["version"].as_u64() {
        Some(VERSION) => Ok(()),
        Some(version) if version > VERSION => Err(Fault::Newer),
        _ => Err(Fault::Damaged),
    }
}

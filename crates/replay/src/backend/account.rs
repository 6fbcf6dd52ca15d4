//! The endpoints that a client reads around its turns.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{ACCOUNT_ID, Refusal};

/// Responses by the end of their path, the newest last.
pub(super) struct Account(Vec<(String, Refusal)>);

impl Default for Account {
    fn default() -> Self {
        let window = |seconds: u64| json!({"used_percent": 0, "limit_window_seconds": seconds, "reset_after_seconds": seconds, "reset_at": 0});
        let limit = json!({
            "allowed": true, "limit_reached": false,
            "primary_window": window(5 * 3600), "secondary_window": window(7 * 86_400),
        });
        let workspace = json!({
            "id": ACCOUNT_ID, "plan_type": "plus", "structure": "personal",
            "workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT",
        });
        let accounts = json!({"accounts": [workspace], "account_ordering": [ACCOUNT_ID], "default_account_id": ACCOUNT_ID});
        let mut account = Self(Vec::new());
        for (path, body) in [
            ("/models", json!({"models": []})),
            ("/wham/usage", json!({"plan_type": "plus", "rate_limit": limit})),
            ("/wham/accounts/check", accounts),
        ] {
            account.set(path, Refusal::new(200, body.to_string()));
        }
        account
    }
}

impl Account {
    pub(super) fn set(&mut self, path: &str, mut response: Refusal) {
        if response.status == 200 && etag(&response).is_none() {
            let tag = URL_SAFE_NO_PAD.encode(&Sha256::digest(&response.body)[..9]);
            response = response.header("etag", format!("\"{tag}\""));
        }
        self.0.retain(|(known, _)| known != path);
        self.0.push((path.to_owned(), response));
    }

    pub(super) fn get(&self, path: &str, if_none_match: Option<&str>) -> Option<Refusal> {
        let (_, response) = self.0.iter().rfind(|(end, _)| path.ends_with(end))?;
        Some(match etag(response) {
            Some(tag) if if_none_match == Some(tag) => Refusal::new(304, "").header("etag", tag),
            _ => response.clone(),
        })
    }
}

fn etag(response: &Refusal) -> Option<&str> {
    let (_, tag) = response.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("etag"))?;
    Some(tag)
}

//! The endpoints that a client reads around its turns.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::script::MODEL;
use crate::server::{Response, respond};
use crate::{ACCOUNT_ID, Refusal};

/// Bodies or refusals by the end of their path, the newest last.
pub(super) struct Account(Vec<(String, Result<String, Refusal>)>);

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
            ("/models", json!({"models": [model()]})),
            ("/wham/usage", json!({"plan_type": "plus", "rate_limit": limit})),
            ("/wham/accounts/check", accounts),
        ] {
            account.set(path, Ok(body.to_string()));
        }
        account
    }
}

impl Account {
    pub(super) fn set(&mut self, path: &str, answer: Result<String, Refusal>) {
        self.0.retain(|(known, _)| known != path);
        self.0.push((path.to_owned(), answer));
    }

    pub(super) fn get(&self, path: &str, if_none_match: Option<&str>) -> Response {
        let body = match self.0.iter().rfind(|(end, _)| path.ends_with(end)) {
            Some((_, Ok(body))) => body,
            Some((_, Err(refusal))) => return refusal.clone().into(),
            None => return respond(404, &[], r#"{"detail":"Not Found"}"#),
        };
        let tag = format!("\"{}\"", URL_SAFE_NO_PAD.encode(&Sha256::digest(body)[..9]));
        let (status, body) = if if_none_match == Some(&tag) { (304, "") } else { (200, &body[..]) };
        respond(status, &[("etag".into(), tag)], body.to_owned())
    }
}

/// An entry with the fields that the Codex CLI requires; it will not start on an empty catalog.
fn model() -> Value {
    let levels = ["low", "medium", "high", "xhigh"]
        .map(|effort| json!({"effort": effort, "description": effort}));
    json!({
        "slug": MODEL, "display_name": MODEL, "visibility": "list", "priority": 0,
        "supported_in_api": true, "context_window": 500_000, "input_modalities": ["text", "image"],
        "default_reasoning_level": "low", "supported_reasoning_levels": levels,
        "support_verbosity": true, "shell_type": "shell_command", "experimental_supported_tools": [],
        "truncation_policy": {"mode": "tokens", "limit": 10_000}, "base_instructions": "",
    })
}

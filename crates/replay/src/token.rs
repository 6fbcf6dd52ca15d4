use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

/// The account that [`made_up_token`] names and the backend reports.
pub const ACCOUNT_ID: &str = "acct-replay";

/// As long as a real access token lasts.
pub(crate) const TOKEN_LIFETIME: Duration = Duration::from_hours(240);

/// An unsigned access token for [`ACCOUNT_ID`], good for ten days. Clients read a token's claims
/// without checking its signature, so they accept it; no real service does.
pub fn made_up_token() -> String {
    token_for(ACCOUNT_ID, SystemTime::now() + TOKEN_LIFETIME)
}

/// An unsigned access token for an account. No two are the same.
pub fn token_for(account_id: &str, expires_at: SystemTime) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let claims = json!({
        "email": "user@example.com",
        "exp": expires_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
        "https://api.openai.com/auth": {
            "chatgpt_account_id": account_id,
            "chatgpt_plan_type": "plus",
            "chatgpt_user_id": "user-replay",
        },
        "jti": SERIAL.fetch_add(1, Ordering::Relaxed).to_string(),
    });
    [r#"{"alg":"none","typ":"JWT"}"#, &claims.to_string(), "unsigned"]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".")
}

//! A sign-in server on loopback.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::server::{Connection, Request, Response, Server, respond};
use crate::token::TOKEN_LIFETIME;
use crate::{ACCOUNT_ID, Received, Refusal, lock, token_for};

/// What a client uses in place of `https://auth.openai.com`: browser sign-in with PKCE, device
/// codes, refresh and revocation. Each code and each refresh token works once.
///
/// Its two pages are forms, which a browser can submit. Without one, add `&decision=allow` to the
/// authorize URL, or call [`approve`](Self::approve) with a device code.
pub struct Issuer {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    url: String,
    lifetime: Duration,
    serial: u32,
    /// The challenge and redirect that each unspent code was given for.
    codes: HashMap<String, (String, String)>,
    /// Whether each user code has been approved.
    devices: HashMap<String, bool>,
    live: HashSet<String>,
    spent: HashSet<String>,
    secrets: Vec<String>,
    refreshes: usize,
    requests: Vec<Received>,
}

impl Issuer {
    /// Starts on a free port, on a thread of its own, until dropped.
    ///
    /// # Errors
    /// If no port can be bound.
    pub fn start() -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State { lifetime: TOKEN_LIFETIME, ..State::default() }));
        let server = Server::start(0, Arc::clone(&state), handle)?;
        lock(&state).url = format!("http://{}", server.address());
        Ok(Self { server, state })
    }

    /// Its base URL.
    pub fn url(&self) -> String {
        lock(&self.state).url.clone()
    }

    /// Where it listens.
    pub fn address(&self) -> std::net::SocketAddr {
        self.server.address()
    }

    /// Sets the URL that clients know it by, when something stands in front of it.
    pub fn set_public_url(&self, url: impl Into<String>) {
        lock(&self.state).url = url.into();
    }

    /// Sets how long the access tokens that it issues from now on last. Zero makes them expired.
    pub fn set_token_lifetime(&self, lifetime: Duration) {
        lock(&self.state).lifetime = lifetime;
    }

    /// Issues tokens as a sign-in would, in the JSON of the token endpoint.
    pub fn issue(&self) -> Value {
        lock(&self.state).issue()
    }

    /// Approves a device code as its user would. Returns `false` if there is no such code.
    pub fn approve(&self, user_code: &str) -> bool {
        lock(&self.state).approve(user_code)
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Received> {
        lock(&self.state).requests.clone()
    }

    /// How many refreshes were asked for, whether or not they were granted.
    pub fn refreshes(&self) -> usize {
        lock(&self.state).refreshes
    }

    /// How many refresh tokens would still work.
    pub fn live_grants(&self) -> usize {
        lock(&self.state).live.len()
    }

    /// Every token and authorization code that it has issued, to search a client's output for.
    pub fn secrets(&self) -> Vec<String> {
        lock(&self.state).secrets.clone()
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Issuer").field("address", &self.address()).finish_non_exhaustive()
    }
}

async fn handle(
    request: Request,
    connection: Arc<Connection>,
    state: Arc<Mutex<State>>,
) -> Result<Response, Refusal> {
    let request = Received::read(request, connection.id).await?;
    Ok(lock(&state).answer(request))
}

/// A request's fields, from its query and its form or JSON body.
struct Fields(HashMap<String, String>);

impl Fields {
    fn of(query: &str, request: &Received) -> Self {
        let form = |bytes| form_urlencoded::parse(bytes).into_owned();
        let body = serde_json::from_slice(&request.body);
        let mut fields: HashMap<_, _> = body.unwrap_or_else(|_| form(&request.body[..]).collect());
        fields.extend(form(query.as_bytes()));
        Self(fields)
    }

    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl State {
    fn answer(&mut self, request: Received) -> Response {
        self.requests.push(request.clone());
        let (path, query) = request.path().split_once('?').unwrap_or((request.path(), ""));
        let fields = Fields::of(query, &request);
        match (path, fields.get("grant_type")) {
            ("/oauth/authorize", _) => {
                self.authorize(&fields).unwrap_or_else(|| refuse(400, "invalid_request"))
            }
            ("/oauth/token", "authorization_code") => self.exchange(&fields),
            ("/oauth/token", "refresh_token") => self.refresh(fields.get("refresh_token")),
            ("/oauth/token", _) => refuse(400, "unsupported_grant_type"),
            ("/oauth/revoke", _) => {
                self.live.remove(fields.get("token"));
                ok(&json!({}))
            }
            ("/api/accounts/deviceauth/usercode", _) => {
                self.serial += 1;
                let code = format!("KELP-{:04}", self.serial);
                self.devices.insert(code.clone(), false);
                ok(
                    &json!({"device_auth_id": format!("device-{code}"), "user_code": code, "interval": "1"}),
                )
            }
            ("/api/accounts/deviceauth/token", _) => self.poll(&fields),
            ("/codex/device", _) if self.approve(fields.get("user_code")) => page("Approved."),
            ("/codex/device", _) => {
                page(r#"<label>Code <input name="user_code"></label> <button>Allow</button>"#)
            }
            _ => refuse(404, "not_found"),
        }
    }

    fn authorize(&mut self, fields: &Fields) -> Option<Response> {
        let (challenge, redirect) = (fields.get("code_challenge"), fields.get("redirect_uri"));
        let mut back = Url::parse(redirect).ok()?;
        let is_sound = fields.get("response_type") == "code"
            && fields.get("code_challenge_method") == "S256"
            && matches!(back.host_str(), Some("127.0.0.1" | "localhost"));
        is_sound.then_some(())?;
        let verdict = match fields.get("decision") {
            "allow" => ("code", self.code(challenge, redirect)),
            "deny" => ("error", "access_denied".to_owned()),
            _ => {
                return Some(page(concat!(
                    r#"<button name="decision" value="allow">Allow</button> "#,
                    r#"<button name="decision" value="deny">Deny</button>"#,
                )));
            }
        };
        back.query_pairs_mut()
            .append_pair(verdict.0, &verdict.1)
            .append_pair("state", fields.get("state"));
        Some(respond(303, &[("location".into(), back.into())], ""))
    }

    fn approve(&mut self, user_code: &str) -> bool {
        self.devices.get_mut(user_code).map(|approved| *approved = true).is_some()
    }

    fn poll(&mut self, fields: &Fields) -> Response {
        let user_code = fields.get("user_code");
        let is_paired = fields.get("device_auth_id").strip_prefix("device-") == Some(user_code);
        match self.devices.get(user_code).filter(|_| is_paired) {
            None => refuse(400, "invalid_request"),
            Some(false) => refuse(403, "deviceauth_authorization_pending"),
            Some(true) => {
                self.devices.remove(user_code);
                let verifier = self.secret("verifier");
                let redirect = format!("{}/deviceauth/callback", self.url);
                let code = self.code(&challenge(&verifier), &redirect);
                ok(&json!({"authorization_code": code, "code_verifier": verifier}))
            }
        }
    }

    fn exchange(&mut self, fields: &Fields) -> Response {
        let proof = (challenge(fields.get("code_verifier")), fields.get("redirect_uri").to_owned());
        if self.codes.remove(fields.get("code")) == Some(proof) {
            ok(&self.issue())
        } else {
            refuse(400, "invalid_grant")
        }
    }

    fn refresh(&mut self, token: &str) -> Response {
        self.refreshes += 1;
        match self.live.take(token) {
            Some(token) => {
                self.spent.insert(token);
                ok(&self.issue())
            }
            None if self.spent.contains(token) => refuse(401, "refresh_token_reused"),
            None => refuse(401, "refresh_token_invalidated"),
        }
    }

    fn issue(&mut self) -> Value {
        let [access, id] =
            [(); 2].map(|()| token_for(ACCOUNT_ID, SystemTime::now() + self.lifetime));
        let refresh = self.secret("refresh");
        self.live.insert(refresh.clone());
        self.secrets.extend([access.clone(), id.clone()]);
        json!({
            "access_token": access, "id_token": id, "refresh_token": refresh,
            "expires_in": self.lifetime.as_secs(), "token_type": "Bearer",
        })
    }

    fn code(&mut self, challenge: &str, redirect: &str) -> String {
        let code = self.secret("code");
        self.codes.insert(code.clone(), (challenge.to_owned(), redirect.to_owned()));
        code
    }

    fn secret(&mut self, kind: &str) -> String {
        let secret = format!("{kind}-{:032x}", fastrand::u128(..));
        self.secrets.push(secret.clone());
        secret
    }
}

fn challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

fn ok(body: &Value) -> Response {
    respond(200, &[], body.to_string())
}

fn refuse(status: u16, code: &str) -> Response {
    Refusal::error(status, code, "The loopback issuer refuses this request.").into()
}

fn page(form: &'static str) -> Response {
    let head =
        "<!doctype html><title>Loopback issuer</title><h1>Sign in with a made-up account</h1>";
    respond(200, &[], format!(r#"{head}<form method="post">{form}</form>"#))
}

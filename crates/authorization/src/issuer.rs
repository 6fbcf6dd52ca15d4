use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use holdfast_credential_store::{
    CredentialStore, FileStorage, Grant, RefreshError, RefreshFuture, RefreshReason, RefreshToken,
    Refresher,
};
use holdfast_types::{Endpoint, Failure};
use reqwest::header::{ACCEPT, USER_AGENT};
use reqwest::{Client, RequestBuilder, redirect, retry};
use serde_json::{Value, json};
use url::Url;

use crate::Error;
use crate::reply::{Reply, unanswered};

/// The public client that the Codex CLI and Pi also sign in as. It has no secret.
pub(crate) const CLIENT_ID: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
pub(crate) const ORIGINATOR: &str = "holdfast";
/// Long, because giving up on a refresh that the issuer went on to serve costs a sign-in.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Short, because the grant is already deleted and the user is waiting.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The OAuth server, and the way to it. No request is ever sent twice.
///
/// By default it is the one at [`DEFAULT_URL`](Self::DEFAULT_URL), reached through the
/// environment's or the system's proxy.
#[derive(Clone)]
pub struct Issuer {
    /// Built on first use: most programs never refresh, and loading trust roots is slow.
    http: Arc<LazyLock<Result<Client, Failure>, MakeClient>>,
    endpoint: Endpoint,
    route: Option<String>,
}

holdfast_types::opaque_debug!(Issuer);

type MakeClient = Box<dyn FnOnce() -> Result<Client, Failure> + Send>;

impl Default for Issuer {
    fn default() -> Self {
        #[expect(clippy::expect_used, reason = "the URL is a constant")]
        Self::at(Self::DEFAULT_URL.parse().expect("a valid endpoint"))
    }
}

impl Issuer {
    /// Where ChatGPT accounts sign in.
    pub const DEFAULT_URL: &str = "https://auth.openai.com";

    /// Another server. One on loopback is reached directly, since its tokens may be in the clear.
    pub fn at(endpoint: Endpoint) -> Self {
        let mut builder =
            Client::builder().redirect(redirect::Policy::none()).retry(retry::never());
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        Self::with_client(endpoint, || builder.build().map_err(|error| unanswered(error, None)))
    }

    /// A server reached with a client of your own, which is made when it is first needed.
    ///
    /// Build it to follow no redirect, since a 307 would carry a token wherever it points.
    pub fn with_client(
        endpoint: Endpoint,
        client: impl FnOnce() -> Result<Client, Failure> + Send + 'static,
    ) -> Self {
        Self { http: Arc::new(LazyLock::new(Box::new(client))), endpoint, route: None }
    }

    /// Says how the client reaches the server, such as `direct`, for failures to name.
    #[must_use]
    pub fn with_route(self, route: impl Into<String>) -> Self {
        Self { route: Some(route.into()), ..self }
    }

    /// A source of fresh tokens: the grant kept in `folder`, refreshed by this issuer.
    pub fn store_in(&self, folder: impl Into<PathBuf>) -> CredentialStore {
        CredentialStore::new(FileStorage::new(folder), self.clone())
    }

    pub(crate) fn url(&self, path: &str) -> Url {
        self.endpoint.join(path)
    }

    pub(crate) async fn post_json(&self, path: &str, body: &Value) -> Result<Reply, Failure> {
        self.send(self.post(path)?.json(body)).await
    }

    fn post(&self, path: &str) -> Result<RequestBuilder, Failure> {
        Ok(LazyLock::force(&self.http)
            .clone()?
            .post(self.url(path))
            .header("originator", ORIGINATOR)
            .header(USER_AGENT, format!("{ORIGINATOR}/{}", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, "*/*")
            .timeout(REQUEST_TIMEOUT))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let reply = async {
            let response = request.send().await?;
            let (path, status) = (response.url().path(), response.status().as_u16());
            tracing::debug!(path, status, "the issuer answered");
            Reply::read(response, self.route.clone()).await
        };
        reply.await.map_err(|error| unanswered(error, self.route.as_deref()))
    }

    /// Trades the code that ends either flow for a grant.
    pub(crate) async fn exchange(
        &self,
        code: &str,
        redirect_uri: &str,
        verifier: &str,
    ) -> Result<Grant, Error> {
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", CLIENT_ID),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier),
        ];
        let reply = self.send(self.post("oauth/token")?.form(&form)).await?;
        match reply.issued().and_then(|issued| Grant::new(issued, SystemTime::now())) {
            Some(grant) => Ok(grant),
            None if reply.is_rejection() => Err(Error::CodeRefused),
            None => Err(reply.fault().into()),
        }
    }

    pub(crate) async fn revoke(&self, token: &RefreshToken) -> Result<(), Error> {
        let body = json!({
            "token": token.expose(),
            "token_type_hint": "refresh_token",
            "client_id": CLIENT_ID,
        });
        let reply =
            self.send(self.post("oauth/revoke")?.json(&body).timeout(REVOKE_TIMEOUT)).await?;
        if reply.status.is_success() && !reply.is_from_the_edge() {
            Ok(())
        } else {
            Err(reply.fault().into())
        }
    }
}

impl Refresher for Issuer {
    fn refresh<'a>(&'a self, token: &'a RefreshToken, reason: RefreshReason) -> RefreshFuture<'a> {
        let body = json!({
            "client_id": CLIENT_ID,
            "grant_type": "refresh_token",
            "refresh_reason": match reason {
                RefreshReason::Expiry => "proactive_expiry",
                RefreshReason::Refused => "unauthorized_recovery",
            },
            "refresh_token": token.expose(),
        });
        Box::pin(async move {
            let reply =
                self.post_json("oauth/token", &body).await.map_err(RefreshError::Passing)?;
            match reply.issued() {
                Some(issued) => Ok(issued),
                None if reply.is_rejection() => Err(RefreshError::Rejected),
                None => Err(RefreshError::Passing(reply.fault())),
            }
        })
    }
}

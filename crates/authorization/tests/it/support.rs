use std::time::SystemTime;

use holdfast_authorization::*;
use holdfast_credential_store::{Grant, Issued, MemoryStorage, SignInGate};

/// A bridge and its store, for the issuer at `url`.
pub(crate) fn bridge_to(url: &str) -> (Bridge, CredentialStore) {
    let issuer = Issuer::at(url.parse().unwrap()).with_route("direct");
    let store = CredentialStore::new(MemoryStorage::default(), issuer.clone());
    (Bridge::new(issuer, store.clone()).with_callback_ports([0]), store)
}

pub(crate) fn loopback() -> (holdfast_replay::Issuer, Bridge, CredentialStore) {
    let issuer = holdfast_replay::Issuer::start().unwrap();
    let (bridge, store) = bridge_to(&issuer.url());
    (issuer, bridge, store)
}

pub(crate) async fn store_expired(store: &CredentialStore, refresh_token: &str) {
    let issued = Issued::default().access_token("old").refresh_token(refresh_token).expires_in(0);
    let grant = Grant::new(issued, SystemTime::now()).unwrap();
    store.begin_sign_in(SignInGate::default()).await.unwrap().commit(grant).await.unwrap();
}

pub(crate) async fn event(bridge: &Bridge, attempt: AttemptId, index: usize) -> Event {
    let progress = bridge.observe(attempt, index).await.unwrap();
    progress.events.first().unwrap_or_else(|| panic!("{progress:?}")).clone()
}

pub(crate) async fn outcome(bridge: &Bridge, attempt: AttemptId) -> Outcome {
    bridge.observe(attempt, usize::MAX).await.unwrap().outcome.unwrap()
}

/// Starts a browser sign-in, and gives its page.
pub(crate) async fn start_browser(bridge: &Bridge) -> (AttemptId, String) {
    let attempt = bridge.start(Method::Browser).unwrap();
    let Event::Browser { url } = event(bridge, attempt, 0).await else { panic!("no page") };
    (attempt, url)
}

pub(crate) async fn get(url: &str) -> reqwest::Result<reqwest::Response> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    client.redirect(reqwest::redirect::Policy::none()).build()?.get(url).send().await
}

/// Where the issuer sends the browser once the user has decided.
pub(crate) async fn redirect(page: &str, decision: &str) -> String {
    let response = get(&format!("{page}&decision={decision}")).await.unwrap();
    response.headers()["location"].to_str().unwrap().to_owned()
}

pub(crate) async fn is_signed_in(store: &CredentialStore) -> bool {
    matches!(store.status().await.unwrap(), Status::SignedIn { .. })
}

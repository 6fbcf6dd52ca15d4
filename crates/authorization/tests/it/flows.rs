use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Duration;

use holdfast_authorization::*;
use holdfast_replay::ACCOUNT_ID;
use serde_json::{Value, json};

use crate::support::*;

fn fields(form: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(form.as_bytes()).into_owned().collect()
}

#[tokio::test]
async fn a_browser_signs_in_and_its_page_waits_for_the_grant() {
    let (_issuer, bridge, store) = loopback();
    let (attempt, page) = start_browser(&bridge).await;
    let callback = redirect(&page, "allow").await;
    assert!(get(&callback).await.unwrap().text().await.unwrap().contains("Signed in to Holdfast"));
    assert_eq!(store.access_token().await.unwrap().account_id(), Some(ACCOUNT_ID));
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Authorized);
    assert!(get(&callback).await.is_err(), "the port is still held");

    let mut query = fields(page.split_once('?').unwrap().1);
    for random in ["state", "code_challenge"] {
        assert_eq!(query.remove(random).unwrap().len(), 43);
    }
    let expected = json!({
        "response_type": "code", "client_id": "app_EMoamEEZ73f0CkXaXp7hrann",
        "redirect_uri": callback.split_once('?').unwrap().0, "code_challenge_method": "S256",
        "scope": "openid profile email offline_access", "id_token_add_organizations": "true",
        "codex_cli_simplified_flow": "true", "originator": "holdfast",
    });
    assert_eq!(json!(query), expected);
}

#[tokio::test]
async fn a_redirect_with_another_state_is_ignored_and_never_echoed() {
    let (issuer, bridge, _) = loopback();
    let (attempt, page) = start_browser(&bridge).await;
    let callback = redirect(&page, "allow").await;
    for query in ["code=x&state=<b>stray</b>", "error=<b>stray</b>", ""] {
        let response =
            get(&format!("{}?{query}", callback.split_once('?').unwrap().0)).await.unwrap();
        assert_eq!(response.status(), 400);
        assert!(!response.text().await.unwrap().contains("stray"));
    }
    let told =
        Progress { events: vec![Event::Notice { notice: Notice::StrayRedirect }], outcome: None };
    assert_eq!((bridge.observe(attempt, 1).await.unwrap(), issuer.live_grants()), (told, 0));

    get(&format!("{callback}.onboarding_entrypoint=x")).await.unwrap();
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Authorized);
}

#[tokio::test]
async fn a_redirect_may_be_pasted_as_people_paste_it() {
    let (_issuer, bridge, _) = loopback();
    let forms: [fn(&str) -> String; 4] = [
        |url| format!("  {url}\r\n"),
        |url| format!("\"{url}#\""),
        |url| url.replace("http://", ""),
        |url| url.split_once('?').unwrap().1.to_owned(),
    ];
    for pasted in forms {
        let (attempt, page) = start_browser(&bridge).await;
        let callback = redirect(&page, "allow").await;
        for wrong in ["", "hello", &page, &format!("{callback}&{}", "x".repeat(9000))] {
            assert_eq!(bridge.paste(attempt, wrong), Err(Error::WrongRedirect));
        }
        bridge.paste(attempt, &pasted(&callback)).unwrap();
        assert_eq!(outcome(&bridge, attempt).await, Outcome::Authorized);
        assert_eq!(bridge.paste(attempt, &callback), Err(Error::NoRedirectExpected));
    }
}

#[tokio::test]
async fn a_failed_sign_in_keeps_the_earlier_grant() {
    let (_issuer, bridge, store) = loopback();
    store_expired(&store, "earlier").await;
    for (decision, error) in [("deny", Error::Denied), ("allow", Error::CodeRefused)] {
        let (attempt, page) = start_browser(&bridge).await;
        let callback = redirect(&page, decision).await.replace("code=", "code=wrong");
        assert!(get(&callback).await.unwrap().text().await.unwrap().contains("Not signed in"));
        assert_eq!(outcome(&bridge, attempt).await, Outcome::Failed(error));
    }
    assert_eq!(store.sign_out().await.unwrap().unwrap().refresh_token().expose(), "earlier");
}

#[tokio::test]
async fn a_taken_port_gives_way_to_the_next_and_then_to_a_device_code() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap().port();
    let (issuer, bridge, _) = loopback();
    let bridge = bridge.with_callback_ports([taken, 0]);
    let (_, page) = start_browser(&bridge).await;
    assert!(!redirect(&page, "allow").await.contains(&format!(":{taken}/")));

    let bridge = bridge.with_callback_ports([taken]);
    let attempt = bridge.start(Method::Browser).unwrap();
    assert_eq!(event(&bridge, attempt, 0).await, Event::Notice { notice: Notice::NoCallbackPort });
    let Event::Device { url, code } = event(&bridge, attempt, 1).await else { panic!("no code") };
    assert_eq!(url, format!("{}/codex/device", issuer.url()));
    assert!(issuer.approve(&code));
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Authorized);
}

/// The path, content type and body of each request in a grant's life, with what varies blanked.
async fn requests_of_a_whole_life() -> Vec<Value> {
    let (issuer, bridge, store) = loopback();
    issuer.set_token_lifetime(Duration::ZERO);
    let attempt = bridge.start(Method::Device).unwrap();
    let Event::Device { code, .. } = event(&bridge, attempt, 0).await else { panic!("no code") };
    issuer.approve(&code);
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Authorized);
    issuer.set_token_lifetime(Duration::from_hours(1));
    store.replace_token(&store.access_token().await.unwrap()).await.unwrap();
    assert_eq!((bridge.sign_out().await, issuer.live_grants()), (Ok(SignOut::Revoked), 0));

    let mut shapes = Vec::new();
    for request in issuer.requests() {
        assert_eq!(request.header("originator"), Some("holdfast"));
        assert_eq!(request.header("authorization"), None);
        let form = String::from_utf8_lossy(&request.body)
            .replace(&encoded(&issuer.url()), &encoded(Issuer::DEFAULT_URL));
        let body = Some(request.json()).filter(Value::is_object).unwrap_or(form.into());
        shapes.push(shape(request.path(), request.header("content-type").unwrap(), &body));
    }
    shapes.dedup();
    shapes
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn shape(path: &str, content_type: &str, body: &Value) -> Value {
    let mut body = body.as_str().map_or(body.clone(), |form| json!(fields(form)));
    for name in ["device_auth_id", "user_code", "code", "code_verifier", "refresh_token", "token"] {
        body.get_mut(name).map(Value::take);
    }
    json!({"path": path, "content-type": content_type, "body": body})
}

#[tokio::test]
async fn a_grant_is_issued_refreshed_for_both_reasons_and_revoked() {
    let requests = requests_of_a_whole_life().await;
    let reasons: Vec<_> =
        requests.iter().filter_map(|it| it["body"]["refresh_reason"].as_str()).collect();
    assert_eq!(reasons, ["proactive_expiry", "unauthorized_recovery"]);
    assert_eq!(requests.len(), 6);
}

#[tokio::test]
#[ignore = "needs HOLDFAST_CORPUS"]
async fn we_send_what_the_codex_cli_sends() {
    let path =
        format!("{}/requests/09-codex-oauth.json", std::env::var("HOLDFAST_CORPUS").unwrap());
    let recorded: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let theirs = recorded["requests"].as_array().unwrap().iter().map(|it| {
        shape(
            it["path"].as_str().unwrap(),
            it["headers"]["content-type"].as_str().unwrap(),
            &it["body"],
        )
    });
    assert_eq!(requests_of_a_whole_life().await, Vec::from_iter(theirs));
}

#[tokio::test]
async fn the_loopback_issuer_takes_a_refresh_token_once() {
    let (issuer, _, first) = loopback();
    let (_, second) = bridge_to(&issuer.url());
    let tokens = issuer.issue();
    for store in [&first, &second] {
        store_expired(store, tokens["refresh_token"].as_str().unwrap()).await;
    }
    assert!(first.access_token().await.is_ok());
    assert_eq!(second.access_token().await.err(), Some(StoreError::Rejected));
}

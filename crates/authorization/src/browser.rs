//! Sign-in in a browser: the authorization code flow with PKCE (RFC 7636, RFC 8252).

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use holdfast_credential_store::Grant;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use crate::attempt::Attempt;
use crate::issuer::{CLIENT_ID, ORIGINATOR};
use crate::{Error, Event, Issuer};

/// The least that yields a refresh token and says whose it is.
const SCOPE: &str = "openid profile email offline_access";
/// Many times a real redirect.
const MAX_REDIRECT_LEN: usize = 8 * 1024;

pub(crate) async fn sign_in(
    issuer: &Issuer,
    attempt: &Attempt,
    redirect_uri: &str,
) -> Result<Grant, Error> {
    let (state, verifier) = (random_text()?, random_text()?);
    let mut url = issuer.url("oauth/authorize");
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", CLIENT_ID),
        ("redirect_uri", redirect_uri),
        ("scope", SCOPE),
        ("code_challenge", &challenge(&verifier)),
        ("code_challenge_method", "S256"),
        ("state", &state),
        ("id_token_add_organizations", "true"),
        ("codex_cli_simplified_flow", "true"),
        ("originator", ORIGINATOR),
    ]);
    let answer = attempt.redirect.expect(&state);
    attempt.tell(Event::Browser { url: url.into() });

    let code = answer.await.ok().flatten().ok_or(Error::Denied)?;
    issuer.exchange(&code, redirect_uri, &verifier).await
}

fn random_text() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// Where the browser's redirect is handed in, by the callback server or by a paste.
#[derive(Default)]
pub(crate) struct RedirectSlot(Mutex<Option<Expected>>);

struct Expected {
    /// Digests are compared, so that timing says nothing of the state.
    state_digest: String,
    /// Takes the code, or `None` for a refusal, and is gone once the first has come.
    answer: Option<oneshot::Sender<Option<String>>>,
}

impl RedirectSlot {
    fn expect(&self, state: &str) -> oneshot::Receiver<Option<String>> {
        let (sender, receiver) = oneshot::channel();
        let expected = Expected { state_digest: challenge(state), answer: Some(sender) };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(expected);
        receiver
    }

    /// Takes a redirect's address, or only its query. Of several that match, the first counts.
    pub(crate) fn deliver(&self, address: &str) -> Result<(), Error> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let expected = slot.as_mut().ok_or(Error::NoRedirectExpected)?;
        if address.len() > MAX_REDIRECT_LEN {
            return Err(Error::WrongRedirect);
        }
        let address = address.trim().trim_matches(['"', '\'', '<', '>']);
        let query = address.split_once('?').map_or(address, |(_, query)| query);
        let query = query.split_once('#').map_or(query, |(query, _)| query);
        let field = |name: &str| {
            url::form_urlencoded::parse(query.as_bytes())
                .find_map(|(key, value)| (key == name && !value.is_empty()).then_some(value))
        };

        // ChatGPT may append `.onboarding_entrypoint=…` to the state, and ours has no dot.
        let state = field("state").unwrap_or_default();
        let state = state.split_once('.').map_or(&*state, |(ours, _)| ours);
        if challenge(state) != expected.state_digest {
            return Err(Error::WrongRedirect);
        }
        let code = match field("error") {
            Some(_) => None,
            None => Some(field("code").map(Cow::into_owned).ok_or(Error::WrongRedirect)?),
        };
        if let Some(answer) = expected.answer.take() {
            let _ = answer.send(code);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_challenge_is_that_of_rfc_7636_appendix_b() {
        assert_eq!(
            super::challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"),
            "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
        );
    }
}

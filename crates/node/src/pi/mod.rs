//! Streaming and compaction for Pi's `openai-codex` provider.

mod history;
mod message;
mod payload;
mod reply;
mod settings;
mod turn;

use std::sync::{Arc, Mutex};

use holdfast::session::Driver;
use holdfast::session_log::pi::Branch;
use holdfast::{AccessToken, Cause, Client, Failure, Known, TokenFuture, TokenSource};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::settings::{Connection, Setup};
use crate::command::Invocation;
use crate::{Call, Message, lock, parse};

/// One load of the extension. Pi gives its settings and its token with every call.
#[derive(Default)]
pub struct Extension {
    client: Mutex<Option<(Connection, Client)>>,
    token: Arc<PiToken>,
    lifetime: CancellationToken,
}

/// The token that Pi gave last. Pi keeps the sign-in and refreshes it.
#[derive(Default)]
struct PiToken(Mutex<Option<AccessToken>>);

impl TokenSource for PiToken {
    fn token(&self) -> TokenFuture<'_, AccessToken> {
        Box::pin(async { lock(&self.0).clone().ok_or(Cause::SignedOut.into()) })
    }

    fn replace<'a>(&'a self, _: &'a AccessToken) -> TokenFuture<'a, Option<AccessToken>> {
        Box::pin(async { Ok(None) })
    }
}

impl Extension {
    /// A reply or a compaction, as events for the shim. `branch` is the session's entries without
    /// their content, and a request that is not the session's has none.
    pub fn stream(
        &self,
        setup: &str,
        request: String,
        messages: Vec<Message>,
        branch: Option<String>,
    ) -> Call {
        let setup = parse::<Setup>(setup);
        let locale =
            setup.as_ref().map(|it| it.connection.environment.locale(None)).unwrap_or_default();

        let work = setup.and_then(|setup| {
            Ok(turn::Work { driver: self.driver(&setup)?, setup, messages, branch })
        });
        Call::new(&self.lifetime, |link| turn::run(work, request, locale, link))
    }

    /// Runs `/codex` or `/codex-usage`, and gives the words to show.
    ///
    /// # Errors
    /// If a setting is not valid.
    pub async fn command(&self, setup: &str, invocation: &str) -> Result<Value, Failure> {
        let (setup, invocation) = (parse::<Setup>(setup)?, parse::<Invocation>(invocation)?);
        let (driver, locale) = (self.driver(&setup)?, setup.connection.environment.locale(None));
        let result = invocation.run(driver.client(), locale).await;
        let result = result.map_err(|text| match setup.token {
            None if invocation.name == "codex-usage" => text + reply::sign_in_hint(locale),
            _ => text,
        });
        let level = if result.is_ok() { "info" } else { "error" };
        Ok(json!({"level": level, "text": result.unwrap_or_else(|text| text)}))
    }

    /// Ends every call and socket.
    pub fn close(&self) {
        self.lifetime.cancel();
        if let Some((_, client)) = lock(&self.client).take() {
            client.wire().close_all();
        }
    }

    fn driver(&self, setup: &Setup) -> Result<Driver, Failure> {
        let (config, mut held) = (setup.config()?, lock(&self.client));
        let client = match &*held {
            Some((connection, client)) if *connection == setup.connection => client.clone(),
            Some((_, client)) => client.reconfigured(&config)?,
            None => Client::knowing(&config, self.token.clone(), Known::default())?,
        };
        *held = Some((setup.connection.clone(), client.clone()));
        let token = setup.token.clone().map(AccessToken::new);
        lock(&self.token.0).clone_from(&token);
        let driver = Driver::new(client).with_settings(&config);
        Ok(token.into_iter().fold(driver, Driver::with_token))
    }
}

/// The ids of the compactions on a branch whose summaries are placeholders.
///
/// # Errors
/// If `branch` is not a list of entries.
pub fn stubs(branch: &str) -> Result<Vec<String>, Failure> {
    let branch = Branch::of_entries(branch)?;
    Ok(branch.entries().iter().filter(|it| it.is_stub()).map(|it| it.id().to_owned()).collect())
}

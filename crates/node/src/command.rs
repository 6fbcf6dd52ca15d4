//! `/codex` and `/codex-usage`, which both hosts have.

use holdfast::{Client, Locale};
use serde::Deserialize;

use crate::usage;

#[derive(Deserialize)]
pub(crate) struct Invocation {
    pub(crate) name: String,
    pub(crate) words: String,
    session: String,
    pub(crate) locale: Option<String>,
}

impl Invocation {
    /// The words to show, for a success or a failure.
    pub(crate) async fn run(&self, client: &Client, locale: Locale) -> Result<String, String> {
        if self.name == "codex-usage" {
            return usage::report(client, locale).await;
        }
        client.run_command(&self.session, &self.words, locale).map_err(|it| it.message(locale))
    }
}

//! The report names no token, account, address or home folder, so that it can be pasted anywhere.

use std::env::consts::{ARCH, OS};

use holdfast::{Cause, Client, Failure, Transport};
use serde::Serialize;
use serde_json::json;

use super::Format;
use crate::account::{Account, token_from_environment, unless_cancelled};
use crate::error::{Error, Exit, Result};
use crate::home::Home;
use crate::terminal::{print, print_json};

const CHECKS: [&str; 6] = ["config", "proxy", "sign-in", "tls", "sse", "websocket"];

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: &'static str,
    detail: String,
    hint: Option<String>,
}

/// The checks so far, in the order of [`CHECKS`].
#[derive(Default)]
struct Findings(Vec<Check>);

pub(crate) async fn run(format: Format) -> Result<Exit> {
    let mut findings = Findings::default();
    match Account::open() {
        Ok(account) => {
            let source = if account.home.config.exists() { "config.toml" } else { "defaults" };
            findings.pass(source);
            let examine =
                async |client: &Client| unless_cancelled(findings.examine(&account, client)).await;
            match account.with_client(examine).await {
                Err(error) if error.exit == Exit::Cancelled => return Err(error),
                Err(error) => findings.fail(error),
                Ok(()) => {}
            }
        }
        Err(error) => findings.fail(error),
    }
    while findings.0.len() < CHECKS.len() {
        findings.add("skipped", "an earlier check failed", None);
    }
    findings.show(format)
}

impl Findings {
    /// Ends early, with the error of the next check, if the later ones could say nothing.
    async fn examine(&mut self, account: &Account, client: &Client) -> Result<()> {
        let route = client.wire().route();
        self.pass(&route.to_string());

        let token = account.tokens().token().await?;
        let has_own_token = token_from_environment().is_some();
        self.pass(if has_own_token { "HOLDFAST_ACCESS_TOKEN" } else { "the stored grant" });

        let catalog = client.refresh_catalog().await;
        let is_unreached = |failure: &Failure| {
            use Cause::*;
            matches!(
                failure.cause(),
                ConnectTimeout | InvalidInput | ProxyRefused | Unreachable | UntrustedCertificate
            )
        };
        match &catalog {
            Err(failure) if is_unreached(failure) => return Err(failure.clone().into()),
            _ if route.endpoint().url().scheme() == "https" => {
                self.pass("the certificate is trusted")
            }
            _ => self.add("skipped", "the backend is plain HTTP on loopback", None),
        }
        match catalog {
            Ok(()) => self.pass("the catalog was read over the connection that SSE uses"),
            Err(failure) => self.fail(failure.into()),
        }

        // Reading the catalog may have replaced a refused token.
        let token = account.tokens().token().await.unwrap_or(token);
        match (client.wire().check_socket(&token).await, account.config.transport) {
            (Ok(()), _) => self.pass("a socket opened"),
            (Err(failure), Transport::Auto | Transport::Sse) => {
                let hint = "Turns go over SSE, which uploads the whole history each time";
                self.add("warning", &Error::from(failure).message, Some(hint.to_owned()));
            }
            (Err(failure), _) => self.fail(failure.into()),
        }
        Ok(())
    }

    fn pass(&mut self, detail: &str) {
        self.add("ok", detail, None);
    }

    fn fail(&mut self, error: Error) {
        let hint = error.hint.unwrap_or_else(|| "Mend this, then run it again".to_owned());
        self.add("failed", &error.message, Some(hint));
    }

    fn add(&mut self, status: &'static str, detail: &str, hint: Option<String>) {
        if let Some(name) = CHECKS.get(self.0.len()) {
            self.0.push(Check { name, status, detail: without_home(detail), hint });
        }
    }

    fn show(self, format: Format) -> Result<Exit> {
        let is_well = self.0.iter().all(|check| check.status != "failed");
        let version = format!("holdfast {} ({OS}; {ARCH})", env!("CARGO_PKG_VERSION"));
        if format.json {
            print_json(&json!({"ok": is_well, "version": version, "checks": self.0}))?;
        } else {
            print(version)?;
            for Check { name, status, detail, hint } in self.0 {
                print(format_args!("{status:<8} {name:<10} {detail}"))?;
                hint.map(|hint| print(format_args!("{:20}{hint}", ""))).transpose()?;
            }
        }
        Ok(if is_well { Exit::Success } else { Exit::Failed })
    }
}

fn without_home(text: &str) -> String {
    let Ok(home) = Home::find() else { return text.to_owned() };
    (text.replace(&*home.config.to_string_lossy(), "config.toml"))
        .replace(&*home.data.to_string_lossy(), "$HOLDFAST_HOME")
}

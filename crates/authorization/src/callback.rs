//! The loopback server that the browser comes back to.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use holdfast_types::Locale;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::attempt::Attempt;
use crate::{Event, Notice, Outcome};

const PATH: &str = "/auth/callback";
/// Time to send the last page. A browser may hold a connection open for much longer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct CallbackServer {
    pub(crate) redirect_uri: String,
    stop: oneshot::Sender<()>,
    task: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl CallbackServer {
    /// Listens on the first of `ports` that is free. Whoever holds the others is left alone.
    pub(crate) async fn start(
        ports: &[u16],
        attempt: Arc<Attempt>,
        locale: Locale,
    ) -> Option<Self> {
        for &port in ports {
            let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await else {
                continue;
            };
            let redirect_uri = format!("http://{}{PATH}", listener.local_addr().ok()?);
            let routes = Router::new().route(PATH, get(callback)).with_state((attempt, locale));
            let (stop, stopped) = oneshot::channel();
            let server =
                axum::serve(listener, routes).with_graceful_shutdown(async { drop(stopped.await) });
            return Some(Self { redirect_uri, stop, task: tokio::spawn(server.into_future()) });
        }
        None
    }

    /// Frees the port, and lets a page that is being sent arrive.
    pub(crate) async fn close(self) {
        drop(self.stop);
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.task).await;
    }
}

async fn callback(
    State((attempt, locale)): State<(Arc<Attempt>, Locale)>,
    RawQuery(query): RawQuery,
) -> Response {
    if attempt.redirect.deliver(&format!("?{}", query.unwrap_or_default())).is_err() {
        // Any web page can send a browser here, so this must not end the attempt.
        attempt.tell(Event::Notice { notice: Notice::StrayRedirect });
        let title = locale.pick("This link is out of date", "此链接已失效");
        return page(StatusCode::BAD_REQUEST, title, locale);
    }
    // The page waits for the write, so that it never claims a sign-in that then fails.
    if attempt.decided().await == Outcome::Authorized {
        page(StatusCode::OK, locale.pick("Signed in to Holdfast", "已登录 Holdfast"), locale)
    } else {
        page(StatusCode::BAD_REQUEST, locale.pick("Not signed in", "未能登录"), locale)
    }
}

/// Takes only fixed text: nothing in a request is ever written into the page.
fn page(status: StatusCode, title: &'static str, locale: Locale) -> Response {
    let language = locale.pick("en", "zh-Hans");
    let advice = locale.pick(
        "You can close this tab and go back to where you started the sign-in.",
        "你可以关闭此标签页，回到发起登录的地方。",
    );
    let html = format!(
        r#"<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>main {{ font: 1.1rem/1.5 system-ui, sans-serif; max-width: 36rem; margin: 25vh auto 0; padding: 0 1.5rem }}</style>
<main><h1>{title}</h1><p>{advice}</p></main>
</html>
"#
    );
    let headers = [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONNECTION, "close"),
    ];
    (status, headers, Html(html)).into_response()
}

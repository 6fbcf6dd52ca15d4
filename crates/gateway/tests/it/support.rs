use std::time::Duration;

use holdfast::{AccessToken, Client, Config, Transport};
use holdfast_gateway::{Gateway, Settings};
use holdfast_replay::{Backend, Recording, made_up_token};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub(crate) const KEY: &str = "test-key";
pub(crate) const CHAT: &str = "/chat/completions";
pub(crate) const RESPONSES: &str = "/responses";
pub(crate) const TRANSPORTS: [Transport; 2] = [Transport::Sse, Transport::WebSocketCached];

pub(crate) struct Rig {
    pub(crate) backend: Backend,
    pub(crate) url: String,
    pub(crate) http: reqwest::Client,
    pub(crate) stop: Option<oneshot::Sender<()>>,
    pub(crate) served: JoinHandle<()>,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Rig {
    pub(crate) fn new(turns: impl Into<Recording>) -> Self {
        Self::with(turns, Transport::WebSocketCached, Settings::default())
    }

    pub(crate) fn with(
        turns: impl Into<Recording>,
        transport: Transport,
        mut settings: Settings,
    ) -> Self {
        let backend = Backend::start(turns).unwrap();
        let config = Config {
            base_url: backend.url(),
            auth_url: backend.url(),
            proxy: Some("direct".into()),
            retry_backoff_ms: 0,
            transport,
            ..Config::default()
        };
        let client = Client::new(&config, AccessToken::new(made_up_token())).unwrap();
        settings.listen.set_port(0);
        let gateway = Gateway::bind(client, &KEY.parse().unwrap(), settings).unwrap();
        let (stop, stopped) = oneshot::channel();
        Self {
            backend,
            url: gateway.base_url(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            stop: Some(stop),
            served: tokio::spawn(gateway.serve(async { _ = stopped.await })),
        }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(KEY)
    }

    pub(crate) async fn open(&self, path: &str) -> reqwest::Response {
        self.request(Method::POST, path).json(&hello(path, true)).send().await.unwrap()
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub(crate) async fn ask(&self, path: &str, stream: bool) -> Answer {
        self.post(path, hello(path, stream)).await
    }

    /// The body of the latest request to the backend.
    pub(crate) fn sent(&self) -> Value {
        self.backend.requests().last().unwrap().json()
    }
}

pub(crate) fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

pub(crate) fn hello(path: &str, stream: bool) -> Value {
    let field = if path == CHAT { "messages" } else { "input" };
    json!({"model": "gpt-5.5", "stream": stream, field: [user("Hello")]})
}

pub(crate) fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub(crate) async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer { status, headers, body: response.text().await.unwrap() }
}

pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), wait).await.unwrap();
}

impl Answer {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn error(&self) -> (u16, String) {
        (self.status, self.json()["error"]["code"].as_str().unwrap_or_default().to_owned())
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        let data = self.body.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|it| *it != "[DONE]").map(|it| serde_json::from_str(it).unwrap()).collect()
    }

    pub(crate) fn of_type(&self, event_type: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == event_type).collect()
    }

    pub(crate) fn last(&self) -> Value {
        self.events().pop().unwrap()
    }

    /// What the streamed events have at `pointer`.
    pub(crate) fn all(&self, pointer: &str) -> Vec<Value> {
        let events = self.events();
        events
            .iter()
            .filter_map(|it| it.pointer(pointer))
            .filter(|it| !it.is_null())
            .cloned()
            .collect()
    }

    /// The streamed text, in either API.
    pub(crate) fn text(&self) -> String {
        let deltas =
            self.of_type("response.output_text.delta").into_iter().map(|it| it["delta"].clone());
        let deltas = deltas.chain(self.all("/choices/0/delta/content"));
        deltas.map(|it| it.as_str().unwrap().to_owned()).collect()
    }
}

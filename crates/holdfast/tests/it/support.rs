use std::time::Duration;

use holdfast::*;
pub(crate) use holdfast_replay::{Backend, Fault, Recording, Refusal, Script, Turn as Answer, Via};
use serde_json::json;

pub(crate) fn config(backend: &Backend, transport: Transport) -> Config {
    Config { base_url: backend.url(), transport, retry_backoff_ms: 0, ..Config::default() }
}

pub(crate) fn token() -> AccessToken {
    AccessToken::new(holdfast_replay::made_up_token())
}

pub(crate) fn client(backend: &Backend, transport: Transport) -> Client {
    Client::new(&config(backend, transport), token()).unwrap()
}

pub(crate) fn fault(spelling: &str) -> Fault {
    spelling.parse().unwrap()
}

pub(crate) fn says(text: &str) -> Answer {
    Script::new().text(text).completed()
}

pub(crate) fn spent_quota() -> Answer {
    let error = json!({"type": "usage_limit_reached", "resets_in_seconds": 9000});
    Answer::failure(429, json!({"error": error}).to_string())
}

pub(crate) fn transcript(reply: &Reply) -> String {
    let mut words =
        Vec::from_iter((!reply.text.is_empty()).then(|| format!("text({})", reply.text)));
    words.extend(reply.finish.tool_calls().map(|it| format!("call({} {})", it.name, it.arguments)));
    words.push(reply.finish.reason.as_str().to_owned());
    words.extend(reply.finish.reason.failure().map(|failure| failure.code().to_string()));
    words.join(" ")
}

/// Plays the answers over each transport and chunking, and requires one transcript.
pub(crate) async fn run(answers: impl Into<Recording>) -> String {
    let (reply, requests) = run_request(Request::new("Hello"), answers).await;
    format!("{} requests={requests}", transcript(&reply))
}

pub(crate) async fn run_request(request: Request, answers: impl Into<Recording>) -> (Reply, usize) {
    let answers = answers.into();
    let whole = Transport::ALL.iter().map(|transport| (*transport, "chunk:65536"));
    let mut first: Option<(Reply, usize)> = None;
    for (transport, chunking) in
        whole.chain([(Transport::Sse, "chunk:1"), (Transport::Sse, "chunk:seed:7")])
    {
        let backend = Backend::start(answers.clone()).unwrap();
        backend.inject_always(fault(chunking));
        let reply = client(&backend, transport).turn(request.clone()).reply().await;
        let requests = backend.request_count();
        assert_eq!(reply.finish.requests as usize, requests, "over {transport}");
        let (expected, expected_requests) = first.get_or_insert((reply.clone(), requests));
        assert_eq!(
            (transcript(&reply), &reply.reasoning, reply.usage, requests),
            (transcript(expected), &expected.reasoning, expected.usage, *expected_requests),
            "over {transport} with {chunking}",
        );
    }
    first.unwrap()
}

/// One conversation, whose history grows with each reply.
pub(crate) struct Chat {
    pub(crate) client: Client,
    pub(crate) request: Request,
}

impl Chat {
    pub(crate) fn new(client: &Client, session: &str) -> Self {
        let request = Request { session: Some(session.to_owned()), ..Request::default() };
        Self { client: client.clone(), request }
    }

    pub(crate) async fn say(&mut self, text: &str) -> Reply {
        self.send(Item::user(text)).await
    }

    pub(crate) async fn send(&mut self, item: Item) -> Reply {
        self.request.input.push(item);
        let reply = self.client.turn(self.request.clone()).reply().await;
        self.request.input.extend(reply.finish.items.iter().cloned());
        reply
    }
}

/// How each request travelled, and how many items it carried.
pub(crate) fn uploads(backend: &Backend) -> Vec<String> {
    let describe = |request: &holdfast_replay::Received| {
        let kind = match (request.via, request.previous_response_id()) {
            (Via::Sse, _) => "sse",
            (Via::WebSocket, None) => "full",
            (Via::WebSocket, Some(_)) => "delta",
        };
        format!("{kind}:{}", request.json()["input"].as_array().unwrap().len())
    };
    backend.requests().iter().map(describe).collect()
}

/// Waits for the backend's thread to notice something.
pub(crate) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..10_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    panic!("never happened: {what}");
}

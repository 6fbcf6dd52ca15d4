//! A made-up network, which opens no socket.

use std::collections::VecDeque;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use holdfast_image_policy::ImagePolicy;
use holdfast_image_policy::fetch::{Connector, Fetcher, Pending, Resolver, Target};
use reqwest::{Body, Response};

use crate::pictures::{card, png};

pub const PUBLIC: &str = "93.184.215.14";
pub const URL: &str = "https://images.test/a.png";

#[derive(Default)]
pub struct Network {
    /// One entry for each lookup; after them, every name is at `PUBLIC`.
    pub answers: Mutex<VecDeque<&'static str>>,
    /// One entry for each connection; after them, connections fail.
    pub replies: Mutex<VecDeque<Response>>,
    connections: Mutex<Vec<String>>,
}

impl Network {
    pub fn new(answers: &[&'static str], replies: impl IntoIterator<Item = Response>) -> Arc<Self> {
        let answers = Mutex::new(answers.iter().copied().collect());
        let replies = Mutex::new(replies.into_iter().collect());
        Arc::new(Self { answers, replies, ..Self::default() })
    }

    pub fn fetcher(self: &Arc<Self>, policy: ImagePolicy) -> Fetcher {
        Fetcher::with_network(policy, self.clone(), self.clone())
    }

    /// Each as `URL [addresses]`.
    pub fn connections(&self) -> Vec<String> {
        self.connections.lock().unwrap().clone()
    }
}

impl Resolver for Network {
    fn resolve<'a>(&'a self, _: &'a str) -> Pending<'a, Vec<IpAddr>> {
        let answer = self.answers.lock().unwrap().pop_front().unwrap_or(PUBLIC);
        Box::pin(async { Ok(answer.split_whitespace().map(|ip| ip.parse().unwrap()).collect()) })
    }
}

impl Connector for Network {
    fn get<'a>(&'a self, target: &'a Target) -> Pending<'a, Response> {
        self.connections.lock().unwrap().push(format!("{} {:?}", target.url(), target.addresses()));
        let reply = self.replies.lock().unwrap().pop_front();
        Box::pin(async { reply.ok_or(io::ErrorKind::ConnectionRefused.into()) })
    }
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response {
    let start = http::Response::builder().status(status);
    let head = headers.iter().fold(start, |head, (name, value)| head.header(*name, *value));
    head.body(body.into()).unwrap().into()
}

pub fn image_reply(body: impl Into<Body>) -> Response {
    reply(200, &[("content-type", "image/png")], body)
}

pub fn picture() -> Response {
    image_reply(png(&card(16, 16)))
}

pub fn redirect(to: &str) -> Response {
    reply(302, &[("location", to)], "")
}

/// A download that never ends. It holds a clone of `alive` until it is aborted.
pub fn stalled(alive: &Arc<()>) -> Response {
    let alive = alive.clone();
    let never = futures::stream::pending::<io::Result<Vec<u8>>>();
    image_reply(Body::wrap_stream(never.inspect(move |_| _ = Arc::strong_count(&alive))))
}

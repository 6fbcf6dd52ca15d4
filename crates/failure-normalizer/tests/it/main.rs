//! Every case here is synthetic, apart from those of the optional corpus.
#![allow(clippy::unwrap_used)]

mod classes;
mod facts;
mod quota;

use holdfast_failure_normalizer::{Evidence, Failure};

fn http(status: u16, body: &str) -> Failure {
    Evidence::http(status, [("content-type", "application/json")], body).classify()
}

fn message(text: &str) -> Failure {
    Evidence::message(text).classify()
}

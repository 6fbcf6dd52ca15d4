//! Both flows against the loopback issuer, and the issuer's odd answers against wiremock.
#![allow(clippy::unwrap_used, clippy::panic)]

mod answers;
mod bridge;
mod flows;
mod support;

//! The gateway between a plain HTTP client and the loopback backend.
#![cfg(test)]

mod access;
mod chat;
mod compact;
mod corpus;
mod failures;
mod lifecycle;
mod memory;
mod requests;
mod responses;
mod support;

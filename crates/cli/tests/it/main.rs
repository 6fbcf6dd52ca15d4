//! The real binary, against loopback servers. Every stream here is synthetic.

#![cfg(test)]

mod ask;
mod recordings;
mod reports;
mod session;
mod sign_in;
mod support;

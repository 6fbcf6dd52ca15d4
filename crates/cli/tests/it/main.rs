//! The real binary, against loopback servers. Every stream here is synthetic.

#![cfg(test)]

mod ask;
mod recorder;
mod recordings;
mod reports;
mod serve;
mod session;
mod sign_in;
mod socks;
mod support;

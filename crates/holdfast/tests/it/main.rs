//! The facade against a loopback backend.

#![cfg(test)]

mod promises;
mod requests;
#[cfg(feature = "session")]
mod session;
#[cfg(feature = "session")]
mod session_properties;
mod sockets;
mod streams;
mod support;

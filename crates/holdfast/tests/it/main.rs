//! The facade against a loopback backend.

#![cfg(test)]

#[cfg(feature = "session")]
mod session;
#[cfg(feature = "session")]
mod session_properties;

//! The addon's logic with no Node, on synthetic host data. `cargo xtask coexistence` has the hosts.
#![cfg(test)]

mod addon;
mod dsh;
mod images;
mod pi;
mod support;

//! Catalogs, profiles and history repair.

#![cfg(test)]

mod history;
mod profiles;

//! Catalogs, profiles and history repair.

mod history;
mod profiles;

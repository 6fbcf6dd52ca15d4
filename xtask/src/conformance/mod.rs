//! Runs Holdfast beside, or under, real clients on loopback.

mod compaction;
mod gateway;
mod requests;

use anyhow::Result;

pub(crate) use self::gateway::api::{Api, Streamed};
pub(crate) use self::gateway::served::{Served, Server};
use crate::suites::{self, Suite};

const SUITES: &[Suite] = &[
    ("requests", requests::run),
    ("compaction", compaction::run),
    ("gateway", gateway::run),
    ("gateway-load", gateway::load::run),
    ("recording", gateway::recording::run),
];

pub(crate) fn run(chosen: &[String]) -> Result<()> {
    suites::run(SUITES, chosen)
}

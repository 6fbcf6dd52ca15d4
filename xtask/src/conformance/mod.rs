//! Runs Holdfast beside, or under, real clients on loopback.

mod compaction;

mod requests;

use anyhow::{Context, Result, ensure};

type Suite = (&'static str, fn() -> Result<()>);

const SUITES: &[Suite] = &[("requests", requests::run), ("compaction", compaction::run)];

pub(crate) fn run(chosen: &[String]) -> Result<()> {
    let names: Vec<_> = SUITES.iter().map(|(name, _)| *name).collect();
    for name in chosen {
        ensure!(names.contains(&name.as_str()), "the suites are: {}", names.join(", "));
    }
    for (name, suite) in SUITES {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            println!("conformance: {name}");
            suite().with_context(|| format!("the {name} suite failed"))?;
        }
    }
    Ok(())
}

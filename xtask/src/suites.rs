//! Runs the parts of a task that the user chose, or all of them.

use anyhow::{Context, Result, ensure};

pub(crate) type Suite = (&'static str, fn() -> Result<()>);

pub(crate) fn check_names(suites: &[Suite], chosen: &[String]) -> Result<()> {
    let names: Vec<_> = suites.iter().map(|(name, _)| *name).collect();
    for name in chosen {
        ensure!(names.contains(&name.as_str()), "choose from: {}", names.join(", "));
    }
    Ok(())
}

pub(crate) fn is_chosen(name: &str, chosen: &[String]) -> bool {
    chosen.is_empty() || chosen.iter().any(|it| it == name)
}

pub(crate) fn run(suites: &[Suite], chosen: &[String]) -> Result<()> {
    check_names(suites, chosen)?;
    for (name, suite) in suites {
        if is_chosen(name, chosen) {
            println!("\n== {name}");
            suite().with_context(|| format!("the {name} suite failed"))?;
        }
    }
    Ok(())
}

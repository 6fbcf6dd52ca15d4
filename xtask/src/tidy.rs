//! The repository's rules, as checks.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::cmd;

use crate::tools;

/// Crates by layer. Tests aside, each may depend only on lower ones.
pub(crate) const LAYERS: [&[&str]; 6] = [
    &["types"],
    &[
        "compaction",
        "credential-store",
        "failure-normalizer",
        "image-policy",
        "protocol",
        "route-adapter",
        "session-preferences",
        "stream-resilience",
    ],
    &["authorization", "replay", "session-log", "transport"],
    &["holdfast"],
    &["gateway", "node"],
    // A surface too, but it starts the gateway.
    &["cli"],
];

/// What someone who takes one small crate should not have to build.
const HEAVY: [&str; 3] = ["reqwest", "rustls", "hyper"];
/// Past this, a file has more than one job.
const MAX_SOURCE_LINES: usize = 500;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
    optional: bool,
}

pub(crate) fn run() -> Result<()> {
    let shell = tools::shell()?;
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let packages = serde_json::from_str::<Metadata>(&metadata)?.packages;
    let mut problems = Vec::new();
    for package in packages.iter().filter(|package| package.name != "xtask") {
        problems.extend(misplaced_dependencies(package)?);
    }
    for path in cmd!(shell, "git ls-files *.rs *.ts *.mjs *.py").read()?.lines() {
        let lines = shell.read_file(path).unwrap_or_default().lines().count();
        if lines > MAX_SOURCE_LINES {
            problems.push(format!("{path} has {lines} lines; split it"));
        }
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    println!("tidy: {} crates keep to their layers", packages.len() - 1);
    Ok(())
}

fn layer(package: &str) -> Option<usize> {
    let name = package.strip_prefix("holdfast-").or((package == "holdfast").then_some(package))?;
    LAYERS.iter().position(|names| names.contains(&name))
}

fn misplaced_dependencies(package: &Package) -> Result<Vec<String>> {
    let own = layer(&package.name).with_context(|| format!("{} has no layer", package.name))?;
    let is_misplaced = |dependency: &&Dependency| match layer(&dependency.name) {
        _ if dependency.kind.as_deref() == Some("dev") => false,
        Some(other) => other >= own,
        None => own <= 1 && !dependency.optional && HEAVY.contains(&dependency.name.as_str()),
    };
    let describe = |it: &Dependency| format!("{} may not depend on {}", package.name, it.name);
    Ok(package.dependencies.iter().filter(is_misplaced).map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_may_only_point_down() {
        for (name, kind, is_allowed) in [
            ("holdfast-types", None, true),
            ("holdfast-compaction", None, false),
            ("holdfast", None, false),
            ("reqwest", None, false),
            ("holdfast-replay", Some("dev"), true),
        ] {
            let dependency =
                Dependency { name: name.into(), kind: kind.map(Into::into), optional: false };
            let package =
                Package { name: "holdfast-protocol".into(), dependencies: vec![dependency] };
            assert_eq!(misplaced_dependencies(&package).unwrap().is_empty(), is_allowed, "{name}");
        }
    }
}

//! What it costs to take one crate, or the binary.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use xshell::cmd;

use crate::{tidy, tools};

pub(super) fn run() -> Result<()> {
    let shell = tools::shell()?;
    for name in tidy::LAYERS[..2].concat() {
        let (package, target) = (format!("holdfast-{name}"), tempfile::tempdir()?);
        let tree =
            cmd!(shell, "cargo tree -p {package} --edges normal,build --prefix none").read()?;
        let crates: BTreeSet<_> = tree.lines().filter_map(|it| it.split(" (").next()).collect();
        let (start, target) = (Instant::now(), target.path());
        cmd!(shell, "cargo build -q -p {package} --target-dir {target}").quiet().run()?;
        let (count, seconds) = (crates.len() - 1, start.elapsed().as_secs_f64());
        println!("{package:<32}{count:>3} dependencies, clean debug build in {seconds:.0} s");
    }
    let megabytes = tools::holdfast("release")?.metadata()?.len() as f64 / 1e6;
    println!("the release binary is {megabytes:.1} MB");
    Ok(())
}

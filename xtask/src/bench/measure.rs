//! The cost of one run of a program, and how costs are compared.

use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

const RUNS: usize = 5;
/// A run that costs this much is far beyond the noise, and is not repeated.
const SLOW_MS: f64 = 2_000.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Cost {
    pub(super) cpu_ms: f64,
    pub(super) peak_mib: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>9.1} ms {:>6.1} MiB", self.cpu_ms, self.peak_mib)
    }
}

/// This program again, as one of the bench's children.
pub(super) fn child(kind: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["bench", kind]);
    Ok(command)
}

/// Runs a program to its end, and gives what it printed and what the whole process cost.
pub(super) fn process(command: &Command) -> Result<(String, Cost)> {
    let mut launcher = child("launch")?;
    launcher.arg(command.get_program()).args(command.get_args()).env_clear().stdin(Stdio::null());
    launcher.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.get_current_dir().map(|folder| launcher.current_dir(folder));
    let output = launcher.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout)?;
    let (printed, cost) = printed.rsplit_once('\n').context("no cost was printed")?;
    Ok((printed.to_owned(), serde_json::from_str(cost)?))
}

/// A child's peak memory starts at its parent's, so the parent has to be a fresh, small process.
pub(super) fn launch(words: &[String]) -> Result<()> {
    let (program, arguments) = words.split_first().context("no program")?;
    let ended = Command::new(program).args(arguments).spawn()?.wait4()?;
    ensure!(ended.status.success(), "{program}: {}", ended.status);
    let cpu_ms = (ended.rusage.utime + ended.rusage.stime).as_secs_f64() * 1e3;
    let cost = Cost { cpu_ms, peak_mib: ended.rusage.maxrss as f64 / f64::from(1 << 20) };
    print!("\n{}", serde_json::to_string(&cost)?);
    Ok(())
}

/// The run of median CPU time.
pub(super) fn median(mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let mut costs = vec![run()?];
    while costs.len() < RUNS && costs[0].cpu_ms < SLOW_MS {
        costs.push(run()?);
    }
    costs.sort_by(|a, b| a.cpu_ms.total_cmp(&b.cpu_ms));
    Ok(costs[costs.len() / 2])
}

/// Prints each peer's cost as a multiple of ours.
pub(super) fn compare(work: &str, ours: Cost, peers: &[(&str, Cost)]) {
    println!("{work}\n  {:<14}{ours}", "Holdfast");
    for (name, cost) in peers {
        let (cpu, memory) = (cost.cpu_ms / ours.cpu_ms, cost.peak_mib / ours.peak_mib);
        println!("  {name:<14}{cost}   {cpu:>6.1}x the CPU, {memory:.1}x the memory");
    }
}

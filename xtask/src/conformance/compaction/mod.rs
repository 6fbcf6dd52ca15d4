//! Plays the same conversations through the Codex CLI and Holdfast, and compares their requests.

mod backend;
mod codex;
mod ours;
mod scenarios;

use anyhow::{Context, Result, ensure};

use self::backend::outline;
use self::codex::Codex;
use self::scenarios::Scenario;

const GENERATED: u64 = 40;

/// What one client did in a scenario.
struct Transcript {
    requests: Vec<holdfast_replay::Received>,
    /// Its estimate of each window that a compaction opened.
    estimates: Vec<u64>,
}

pub(super) fn run() -> Result<()> {
    let (codex, runtime) = (Codex::install()?, tokio::runtime::Runtime::new()?);
    let play = |scenario: &Scenario| -> Result<[Transcript; 2]> {
        let theirs = runtime.block_on(codex.play(scenario))?;
        let ours = runtime.block_on(ours::play(scenario, &theirs.requests))?;
        Ok([theirs, ours])
    };

    let (mut requests, mut windows) = (0, 0);
    for seed in 0..GENERATED {
        let scenario = scenarios::generated(seed);
        let mut transcripts = play(&scenario).with_context(|| format!("scenario {seed}"))?;
        let parting = parting(&transcripts);
        ensure!(parting.is_none(), "scenario {seed} parts at {parting:?}\n{}", show(&transcripts));
        // Codex repeats a figure in several notifications.
        transcripts.iter_mut().for_each(|it| it.estimates.dedup());
        let [theirs, ours] = transcripts;
        if !scenario.summarises {
            let (theirs, ours) = (theirs.estimates, ours.estimates);
            ensure!(theirs == ours, "scenario {seed}: Codex estimates {theirs:?}, and we {ours:?}");
            windows += ours.len();
        }
        requests += ours.requests.len();
    }
    println!("  {GENERATED} scenarios agree in {requests} requests and {windows} estimates");

    for (name, parts_at, scenario) in scenarios::differences() {
        let transcripts = play(&scenario).context(name)?;
        let parting = parting(&transcripts);
        ensure!(parting == Some(parts_at), "{name}: parts at {parting:?}\n{}", show(&transcripts));
        println!("  parts at request {parts_at}, as listed: {name}");
    }
    Ok(())
}

/// The first request, from 1, that differs or that only one client made.
fn parting([theirs, ours]: &[Transcript; 2]) -> Option<usize> {
    let at = |it: &Transcript, number: usize| it.requests.get(number - 1).map(outline);
    (1..=theirs.requests.len().max(ours.requests.len())).find(|it| at(theirs, *it) != at(ours, *it))
}

/// The request at which they part, after the one before it.
fn show(transcripts: &[Transcript; 2]) -> String {
    let start = parting(transcripts).unwrap_or_default().saturating_sub(2);
    let lines = |it: &Transcript| {
        it.requests.iter().skip(start).take(2).map(outline).collect::<Vec<_>>().join("\n  ")
    };
    format!("Codex:\n  {}\nHoldfast:\n  {}", lines(&transcripts[0]), lines(&transcripts[1]))
}

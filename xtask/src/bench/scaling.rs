//! Instructions at a usual size and at ten times it, counted by callgrind.

use std::env;
use std::hint::black_box;

use anyhow::{Context, Result, bail, ensure};
use holdfast::compaction::{Conversation, Job, Planner, Step};
use holdfast::failure_normalizer::Evidence;
use holdfast::protocol::{Body, Decoder, SseFramer};
use holdfast::route_adapter::{Catalog, RouteAdapter};
use holdfast::{Item, Model, Request};
use holdfast_replay::Workload;
use xshell::cmd;

use crate::tools;

const MAX_GROWTH: f64 = 11.0;

type Work = Box<dyn FnOnce() -> Result<()>>;
/// A name, the larger size, and how to set the work up for a size.
type Case = (&'static str, usize, fn(usize) -> Result<Work>);

const CASES: &[Case] = &[
    ("decode text deltas", 100_000, |size| decode(Workload::text(size))),
    ("decode tool arguments", 256 << 10, |size| decode(Workload::tool_call(size))),
    ("decode one event", 8 << 20, |size| decode(Workload::big_event(size))),
    ("decode mixed deltas", 30_000, |size| decode(Workload::mixed(size))),
    ("encode a history", 2_000, |size| encode(size, false)),
    ("encode with zstd", 2_000, |size| encode(size, true)),
    ("classify a failure", 60_000, classify),
    ("repair a history", 20_000, repair),
    ("plan a compaction", 200_000, plan),
];

pub(super) fn run() -> Result<()> {
    let (shell, xtask, folder) = (tools::shell()?, env::current_exe()?, tempfile::tempdir()?);
    let counts = folder.path().join("counts");
    let count = |name: &str, tenths: &str, dry: Option<&str>| -> Result<f64> {
        cmd!(shell, "valgrind -q --tool=callgrind --callgrind-out-file={counts}")
            .arg(&xtask)
            .args(["bench", "work", name, tenths].into_iter().chain(dry))
            .quiet()
            .run()?;
        let counts = shell.read_file(&counts)?;
        Ok(counts
            .lines()
            .find_map(|it| it.strip_prefix("totals: "))
            .context("no total")?
            .parse()?)
    };
    let mut worst: f64 = 0.0;
    for (name, size, _) in CASES {
        let net =
            |tenths| anyhow::Ok(count(name, tenths, None)? - count(name, tenths, Some("--dry"))?);
        let (small, large) = (net("1")?, net("10")?);
        println!(
            "{name:<24}{size:>9}: {large:>12} instructions, {:.2}x a tenth of it",
            large / small
        );
        worst = worst.max(large / small);
    }
    ensure!(worst <= MAX_GROWTH, "ten times the input cost {worst:.1} times the instructions");
    Ok(())
}

/// A dry run only sets the work up, so that the difference is the work alone.
pub(super) fn work(name: &str, tenths: usize, dry: bool) -> Result<()> {
    let (_, size, set_up) = CASES.iter().find(|case| case.0 == name).context("no such work")?;
    let work = set_up(size * tenths / 10)?;
    if dry { keep(work) } else { work() }
}

/// Stops the compiler from leaving out the work that made `result`.
fn keep<T>(result: T) -> Result<()> {
    black_box(result);
    Ok(())
}

fn decode(workload: Workload) -> Result<Work> {
    let body = workload.turn.to_sse();
    let pieces: Vec<Vec<u8>> = body.chunks(16 << 10).map(Vec::from).collect();
    Ok(Box::new(|| {
        let (mut framer, mut decoder) = (SseFramer::default(), Decoder::default());
        for piece in pieces {
            framer.handle_bytes(piece.into());
            while let Some(event) = framer.poll_event()? {
                decoder.handle_event(event)?;
                while black_box(decoder.poll_chunk()).is_some() {}
            }
        }
        Ok(())
    }))
}

fn encode(messages: usize, zstd: bool) -> Result<Work> {
    let history = Workload::history(messages);
    Ok(Box::new(move || {
        let request =
            Request { input: history.iter().map(Item::user).collect(), ..Request::default() };
        let body = Body::new(&request, &Model::named("m"));
        black_box(if zstd { body.to_zstd()? } else { body.to_json() });
        Ok(())
    }))
}

fn classify(chars: usize) -> Result<Work> {
    let noise = r#"at frame {"open": [ 429 limit "#;
    let text = noise.repeat(chars / noise.len());
    Ok(Box::new(move || keep(Evidence::message(&text).classify())))
}

/// Calls with foreign ids, of which every other one has no result.
fn tool_history(items: usize) -> Result<Request> {
    let item = |at: usize| {
        let id = format!("{:x>80}", at - at % 3 % 2);
        Item::parse(&match at % 3 {
            1 => format!(r#"{{"type":"function_call_output","call_id":"{id}","output":"done"}}"#),
            _ => format!(
                r#"{{"type":"function_call","call_id":"{id}","name":"f","arguments":"{{}}"}}"#
            ),
        })
    };
    Ok(Request { input: (0..items).map(item).collect::<Result<_, _>>()?, ..Request::default() })
}

fn repair(items: usize) -> Result<Work> {
    let (request, adapter) =
        (tool_history(items)?, RouteAdapter::new(Default::default(), Catalog::bundled())?);
    Ok(Box::new(move || keep(adapter.profile().fit(&request, |_| false)?)))
}

fn plan(items: usize) -> Result<Work> {
    let history = (0..items).map(|_| Item::user("word".repeat(10))).collect();
    let mut model = Model::named("m");
    // Nearly full at either size, so that the compaction is due and fits one request.
    model.context_window = Some(items as u64 * 11);
    Ok(Box::new(move || {
        let mut planner = Planner::new(Conversation::import(Default::default(), history, None));
        planner.submit(Job::new(Request::new("Go"), model, "backend"));
        loop {
            match planner.poll_step().context("the planner stopped")? {
                Step::Store(_) => planner.handle_stored(),
                Step::Compact(compaction) => return keep(compaction),
                _ => bail!("no compaction was due"),
            }
        }
    }))
}

//! A thousand streams at once through `holdfast serve`, with seeded faults and impatient clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use holdfast_replay::{Backend, Fault, Position, Received, Script, Turn};
use serde_json::json;

use super::api::{Api, Streamed};
use super::served::Served;
use crate::tools;

const STREAMS: u64 = 1000;
const WAVES: u64 = 2;
const WORDS: usize = 20;
/// Long enough for a whole wave to be open at once, on a busy machine too.
const THINKING: Duration = Duration::from_secs(10);
/// The sockets that wait for a conversation's next turn.
const MAX_PARKED: usize = 128;

type Attempts = Arc<Mutex<HashMap<u64, u64>>>;

pub(crate) fn run() -> Result<()> {
    let binary = tools::holdfast("dev")?;
    let runtime = tokio::runtime::Runtime::new()?;
    for transport in ["sse", "websocket-cached"] {
        let attempts = Attempts::default();
        let counted = attempts.clone();
        let backend =
            Backend::builder().logging(false).answer_with(move |it| answer(it, &counted))?;
        let config = format!("transport = '{transport}'\nretry_backoff_ms = 10");
        let gateway = Served::start(&binary, &backend.url(), &config)?;
        let idle = tools::resident_mib(gateway.process.0.id())?;
        println!("{transport}: {idle} MiB at the start");
        for wave in 0..WAVES {
            let numbers = wave * STREAMS..(wave + 1) * STREAMS;
            let (whole, (open, peak)) = runtime.block_on(async {
                let http =
                    reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build()?;
                let streams = try_join_all(numbers.map(|it| ask(&http, &gateway, it, &attempts)));
                tokio::try_join!(streams, watch(&backend, &gateway))
            })?;
            ensure!(open >= STREAMS as usize, "only {open} streams were open at once");
            let rest = settle(&backend, &gateway, idle, peak)?;
            println!(
                "  {} of {STREAMS} whole, the rest cut or left; {peak} MiB, then {rest} MiB and {} connections",
                whole.iter().filter(|it| **it).count(),
                backend.open_connections(),
            );
        }
    }
    Ok(())
}

fn words(number: u64) -> impl Iterator<Item = String> {
    (0..WORDS).map(move |word| format!("{number}.{word} "))
}

fn answer(request: &Received, attempts: &Attempts) -> Turn {
    let prompt = &request.full_input()[0]["content"];
    let prompt = prompt.as_str().or(prompt[0]["text"].as_str()).unwrap_or_default();
    let number: u64 = prompt.parse().unwrap_or_default();
    let attempt = attempts
        .lock()
        .map_or(0, |mut all| *all.entry(number).and_modify(|it| *it += 1).or_insert(1));
    let pause = if attempt == 1 { THINKING } else { Duration::ZERO };
    let script = Script::named(&number.to_string()).pause(pause).reasoning("Counting");
    let turn = script.deltas(words(number)).completed();
    let mut random = fastrand::Rng::with_seed(number * 16 + attempt);
    // Every fault comes after the pause.
    let after = Position::Event(random.usize(3..turn.events().count()));
    turn.with_fault(match random.u8(..10) {
        0 => Fault::Cut(after),
        1 => Fault::End(after),
        2 => Fault::Close { code: 1011, after },
        3 => Fault::Error { after, error: "server_is_overloaded".into() },
        4 => Fault::Error { after, error: "insufficient_quota".into() },
        _ => Fault::Ping(Duration::from_secs(1)),
    })
}

/// Checks that a stream holds only its own text, and says whether that is whole.
async fn ask(
    http: &reqwest::Client,
    gateway: &Served,
    number: u64,
    attempts: &Attempts,
) -> Result<bool> {
    let api = [Api::Responses, Api::Chat][number as usize % 2];
    let body = api.request(vec![json!({"role": "user", "content": number.to_string()})]);
    let request = http.post(api.url(&gateway.url)).bearer_auth(gateway.key()?).json(&body);
    let is_impatient = number.is_multiple_of(11);
    let request = request.timeout(if is_impatient { THINKING } else { Duration::from_secs(60) });
    let body = match async { request.send().await?.text().await }.await {
        Err(error) if is_impatient && error.is_timeout() => return Ok(false),
        body => body?,
    };
    let Streamed { text, is_whole } = Streamed::read(&body)?;
    let expected: String = words(number).collect();
    ensure!(expected.starts_with(&text), "stream {number} got {text:?}");
    ensure!(
        if is_whole { text == expected } else { body.contains("holdfast_code") },
        "stream {number}: {body}"
    );
    let attempts = attempts.lock().map_or(0, |all| all[&number]);
    ensure!(attempts <= 3, "stream {number} cost {attempts} requests");
    Ok(is_whole)
}

/// The most connections and memory seen while a wave thinks.
async fn watch(backend: &Backend, gateway: &Served) -> Result<(usize, u64)> {
    let (mut open, mut peak, start) = (0, 0, Instant::now());
    while start.elapsed() < THINKING {
        (open, peak) = (
            open.max(backend.open_connections()),
            peak.max(tools::resident_mib(gateway.process.0.id())?),
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok((open, peak))
}

/// Waits for the gateway to let go of its connections and half of the memory that the load took.
fn settle(backend: &Backend, gateway: &Served, idle: u64, peak: u64) -> Result<u64> {
    let start = Instant::now();
    loop {
        let (open, memory) =
            (backend.open_connections(), tools::resident_mib(gateway.process.0.id())?);
        if open <= MAX_PARKED && memory <= idle.midpoint(peak) {
            return Ok(memory);
        }
        let is_early = start.elapsed() < Duration::from_secs(30);
        ensure!(is_early, "{open} connections and {memory} MiB of {peak} are still held");
        std::thread::sleep(Duration::from_millis(200));
    }
}

//! `holdfast serve` beside openai-oauth and nginx, each in a fresh process for each kind of work.

mod peers;
mod tap;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use holdfast_replay::{Backend, Received, Turn, Workload};
use serde_json::json;
use tokio::runtime::Runtime;

use self::peers::{Gateway, Running};
use self::tap::{Arrivals, Tap};
use super::measure;
use crate::conformance::{Api, Streamed};
use crate::tools;

const CROWD: u32 = 200;
const DELAY_ROUNDS: usize = 5;

struct Work {
    name: &'static str,
    reply: Workload,
    api: Api,
    history: Vec<String>,
    streams: u32,
    /// Whether the whole reply is there to be read at once, however fast the backend writes.
    is_burst: bool,
    /// Whether Holdfast compresses what it sends, as it does by default and the peers never do.
    zstd: bool,
}

impl Work {
    fn new(name: &'static str, reply: Workload) -> Self {
        let (api, history) = (Api::Responses, vec!["Go".into()]);
        Self { name, reply, api, history, streams: 1, is_burst: false, zstd: true }
    }

    fn burst(name: &'static str, reply: Workload) -> Self {
        Self { is_burst: true, ..Self::new(name, reply) }
    }

    fn history(name: &'static str, items: usize, zstd: bool) -> Self {
        Self { history: Workload::history(items + 1), zstd, ..Self::new(name, Workload::text(20)) }
    }

    /// Each run is a new conversation, so that nothing remembered can help.
    fn body(&self, run: usize) -> String {
        let said = |(at, text)| json!({"role": (["user", "assistant"][at % 2]), "content": format!("{run} {text}")});
        self.api.request(self.history.iter().enumerate().map(said).collect()).to_string()
    }

    /// Refuses a request that lost part of the history on the way.
    fn backend(&self) -> Result<Backend> {
        let (turn, items) = (self.reply.turn.clone(), self.history.len());
        let answer = move |request: &Received| match request.full_raw_input().len() {
            sent if sent < items => Turn::failure(400, format!("{sent} of {items} items came")),
            _ => turn.clone(),
        };
        Ok(Backend::builder().logging(false).answer_with(answer)?)
    }
}

pub(super) fn run() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this suite reads /proc, so it needs Linux");
    let arena = Arena {
        binary: tools::holdfast("release")?,
        runtime: Runtime::new()?,
        http: reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build()?,
    };
    let live = Workload::text(100).paced(Duration::from_millis(50));
    for work in [
        Work::burst("Responses, a burst of 100,000 deltas", Workload::text(100_000)),
        Work::new("The same, as fast as the backend writes them", Workload::text(100_000)),
        Work::burst("Responses, a burst of 30,000 mixed deltas", Workload::mixed(30_000)),
        Work { api: Api::Chat, ..Work::burst("Chat, a burst of 10,000", Workload::text(10_000)) },
        Work { streams: CROWD, ..Work::new("200 live streams of 100 deltas, 50 ms apart", live) },
        Work::history("A 2,000-item history, plain", 2_000, false),
        Work::history("A 20,000-item history, plain", 20_000, false),
        Work::history("A 2,000-item history, which only Holdfast compresses", 2_000, true),
    ] {
        arena.race(&work)?;
    }
    arena.delays()
}

struct Arena {
    binary: PathBuf,
    runtime: Runtime,
    http: reqwest::Client,
}

impl Arena {
    fn race(&self, work: &Work) -> Result<()> {
        let backend = work.backend()?;
        let tap = self.runtime.block_on(Tap::gathering(&backend))?;
        let url = if work.is_burst { &tap.url } else { &backend.url() };
        let mut costs = Vec::new();
        for gateway in Gateway::ALL.into_iter().filter(|it| it.speaks(work.api)) {
            let (running, mut runs) = (gateway.start(&self.binary, url, work.zstd)?, 0);
            let mut load = |streams| {
                runs += 1;
                let (body, running) = (&work.body(runs), &running);
                let asks = (0..streams).map(|stream| async move {
                    tokio::time::sleep(stream * Duration::from_millis(2)).await;
                    self.ask(running, work, body.clone()).await
                });
                running.cost_of(|| self.runtime.block_on(try_join_all(asks)).map(drop))
            };
            let cost = load(1).and_then(|_warm_up| measure::median(|| load(work.streams)));
            let name = gateway.name();
            costs.push((name, cost.with_context(|| format!("{name} on {}", work.name))?));
        }
        measure::compare(work.name, costs[0].1, &costs[1..]);
        let events = work.reply.turn.events().count() as f64 * f64::from(work.streams);
        if work.history.len() == 1 {
            let each = costs.iter().map(|(_, cost)| format!("{:.2}", cost.cpu_ms * 1e3 / events));
            println!("  µs an event   {}", Vec::from_iter(each).join(", "));
        }
        Ok(())
    }

    /// The gateways take turns, so that a noisy moment is not all one's.
    fn delays(&self) -> Result<()> {
        let reply = Workload::text(1_000).paced(Duration::from_millis(2));
        let work = Work::new("From the backend's write to the client's read, 2 ms apart", reply);
        let backend = work.backend()?;
        let mut tap = self.runtime.block_on(Tap::timing(&backend))?;
        let mut entrants = Vec::new();
        for gateway in Gateway::ALL {
            entrants.push((gateway, gateway.start(&self.binary, &tap.url, work.zstd)?, Vec::new()));
        }
        for round in 0..=DELAY_ROUNDS {
            for (_, running, delays) in &mut entrants {
                let read = self.runtime.block_on(self.ask(running, &work, work.body(round)))?;
                let written = tap.take_times();
                ensure!(read.times.len() == written.len(), "deltas were merged or split");
                let is_warm = round > 0;
                delays.extend(
                    read.times.iter().zip(written).filter(|_| is_warm).map(|(a, b)| *a - b),
                );
            }
        }
        println!("{}", work.name);
        for (gateway, _, mut delays) in entrants {
            delays.sort();
            let [p50, p99] = [50, 99].map(|it| delays[delays.len() * it / 100].as_secs_f64() * 1e3);
            println!("  {:<14}{p50:>9.2} ms at p50 {p99:>6.2} ms at p99", gateway.name());
        }
        Ok(())
    }

    /// Reads one stream, and checks its answer.
    async fn ask(&self, gateway: &Running, work: &Work, body: String) -> Result<Arrivals> {
        let request = self.http.post(work.api.url(&gateway.url)).bearer_auth(&gateway.key);
        let mut response =
            request.header("content-type", "application/json").body(body).send().await?;
        let mut arrivals = Arrivals::default();
        while let Some(bytes) = response.chunk().await? {
            arrivals.push(&bytes);
        }
        let body = str::from_utf8(&arrivals.bytes)?;
        let Streamed { text, is_whole } = Streamed::read(body)?;
        ensure!(is_whole && text == work.reply.answer, "a wrong answer: {body:.400}");
        Ok(arrivals)
    }
}

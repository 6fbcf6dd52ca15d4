//! A long, seeded mix of turns and faults, judged by the backend's own log.

mod backend;
mod table;
mod worker;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use holdfast::credential_store::{Grant, Issued, SignInGate};
use holdfast::{Client, Config};
use holdfast_replay::Issuer;

use self::backend::Ledger;
use self::worker::Worker;
use crate::tools;

const WORKERS: u64 = 32;
const ROUNDS: u64 = 10;
/// Long enough that only a stall, and never a busy machine, reaches it.
const IDLE_TIMEOUT_MS: u64 = 4_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many turns to run
    #[arg(long, default_value_t = 100_000)]
    turns: u64,
    /// What decides the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn short() -> Result<()> {
    run(Args { turns: 3_000, seed: 1 })
}

pub(crate) fn run(args: Args) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(table::play())?;
    runtime.block_on(soak(args))
}

async fn soak(Args { turns, seed }: Args) -> Result<()> {
    let (ledger, issuer, home) = (Ledger::new(seed), Issuer::start()?, tempfile::tempdir()?);
    let backend = ledger.serve()?;
    let mut config =
        Config { base_url: backend.url(), auth_url: issuer.url(), ..Config::default() };
    (config.retry_backoff_ms, config.idle_timeout_ms) = (1, IDLE_TIMEOUT_MS);
    config.compaction.limit = Some(backend::COMPACT_AT);
    issuer.set_token_lifetime(Duration::from_secs(4));
    // Two stores on one folder, as two processes would have.
    let stores = [config.issuer()?.store_in(home.path()), config.issuer()?.store_in(home.path())];
    let first = issuer.issue();
    let issued = Issued::default().access_token("expired").expires_in(0);
    let issued = issued.refresh_token(first["refresh_token"].as_str().context("no token")?);
    let grant = Grant::new(issued, std::time::SystemTime::now()).context("no grant")?;
    stores[0].begin_sign_in(SignInGate::default()).await?.commit(grant).await?;
    let clients = stores.map(|store| Client::new(&config, store));
    let clients = clients.into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut resident = Vec::new();
    for round in 0..ROUNDS {
        let ids = Vec::from_iter(turns * round / ROUNDS..turns * (round + 1) / ROUNDS);
        let conversations = std::sync::Mutex::new(ids.chunks(worker::TURNS_IN_A_CONVERSATION));
        let next = || conversations.lock().ok()?.next();
        let work = async |number: u64| {
            let client = &clients[number as usize % clients.len()];
            let worker = Worker { client, ledger: &ledger, folder: home.path() };
            while let Some(ids) = next() {
                worker.converse(ids).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..WORKERS).map(work)).await?;
        tokio::time::sleep(Duration::from_millis(200)).await;

        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64;
        let (sockets, mib) =
            (backend.open_connections() as u64, tools::resident_mib(std::process::id())?);
        println!(
            "{:>7} turns: {mib} MiB, {sockets} connections, {tasks} tasks",
            turns * (round + 1) / ROUNDS
        );
        // All that may remain is each client's pool of idle HTTP connections, and the issuer's.
        ensure!(sockets <= 2 * WORKERS && tasks <= sockets + 16, "sockets or tasks are piling up");
        resident.push(mib);
    }
    ensure!(resident[9] <= resident[2] * 5 / 4 + 16, "memory keeps growing");

    let spent = issuer.requests().into_iter().map(|it| it.json()["refresh_token"].to_string());
    let refreshes = BTreeSet::from_iter(spent).len();
    ensure!(
        refreshes == issuer.refreshes() && issuer.live_grants() == 1,
        "promise 4: a refresh token was reused"
    );
    println!(
        "{} requests, {refreshes} refreshes, and {}",
        backend.request_count(),
        ledger.close()?
    );
    Ok(())
}

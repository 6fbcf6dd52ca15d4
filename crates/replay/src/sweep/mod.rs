//! Cuts a turn everywhere and judges what a client makes of each cut.

mod command;
mod report;
mod truth;

use std::io;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

pub use self::report::{Breach, Cut, Report};
use self::truth::Truth;
use crate::turn::Kind;
use crate::{Backend, Fault, Position, Recording, Turn, Via};

/// Runs a client against every cut of a recording.
///
/// Each run has a backend of its own, whose first attempt is cut and whose later ones are whole.
/// A turn is dropped and cleanly ended before each event, and dropped in the middle of each.
///
/// ```
/// use holdfast_replay::{Outcome, Script, Sweep};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let http = reqwest::Client::builder().no_proxy().build()?;
/// let trusting = async |base_url| {
///     let reply = http.post(format!("{base_url}/codex/responses")).body("{}").send().await;
///     Outcome { claimed_success: reply.is_ok(), ..Outcome::default() }
/// };
/// let report = Sweep::new(Script::new().text("Hello there")).run(trusting).await?;
/// assert!(!report.passed());
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Sweep {
    recording: Recording,
    via: Option<Via>,
    inside_events: bool,
    timeout: Duration,
    concurrency: usize,
}

/// What a client told its caller. Build it with `..Outcome::default()`, as fields may be added.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The text that it delivered.
    pub text: String,
    /// The refusal that it delivered. A client may give that as `text` instead.
    pub refusal: String,
    /// How many tool calls it handed over to be run.
    pub tool_calls: usize,
    /// Whether it presented the reply as whole.
    pub claimed_success: bool,
    /// Whether `text` may hold more than the reply, as a program's plain output does.
    pub has_other_output: bool,
}

impl Sweep {
    /// Sweeps every turn that streams.
    pub fn new(recording: impl Into<Recording>) -> Self {
        Self {
            recording: recording.into(),
            via: None,
            inside_events: true,
            timeout: Duration::from_secs(30),
            concurrency: 8,
        }
    }

    /// Requires the cut to reach the client by this transport. By default the client chooses.
    #[must_use]
    pub fn via(self, via: Via) -> Self {
        Self { via: Some(via), ..self }
    }

    /// Whether to cut inside events as well as between them, as it does by default.
    #[must_use]
    pub fn inside_events(self, inside_events: bool) -> Self {
        Self { inside_events, ..self }
    }

    /// How long a run may take before it counts as hung: 30 seconds by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How many runs go at once: 8 by default.
    #[must_use]
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency: concurrency.max(1), ..self }
    }

    /// Sweeps a client that takes a base URL and asks for one reply.
    ///
    /// # Errors
    /// If a backend cannot be started.
    pub async fn run<F: Future<Output = Outcome>>(
        &self,
        client: impl Fn(String) -> F,
    ) -> io::Result<Report> {
        self.try_run(|base_url| {
            let outcome = client(base_url);
            async { Ok(outcome.await) }
        })
        .await
    }

    async fn try_run<F: Future<Output = io::Result<Outcome>>>(
        &self,
        client: impl Fn(String) -> F,
    ) -> io::Result<Report> {
        let mut report = Report::default();
        for (index, turn) in self.recording.turns().iter().enumerate() {
            let truth = Truth::of(turn);
            let runs = stream::iter(self.cuts(turn))
                .map(|(events, fault)| self.one(index, &truth, events, fault, &client))
                .buffer_unordered(self.concurrency);
            let mut cuts: Vec<_> = runs.try_collect().await?;
            cuts.sort_by_key(|(events, cut)| (*events, cut.fault.to_string()));
            report.cuts.extend(cuts.into_iter().map(|(_, cut)| cut));
        }
        Ok(report)
    }

    /// Each fault, with the number of events that come whole before it.
    fn cuts(&self, turn: &Turn) -> Vec<(usize, Fault)> {
        let (mut cuts, mut offset) = (Vec::new(), 0);
        for (index, event) in turn.events.iter().enumerate() {
            cuts.push((index, Fault::Cut(Position::Event(index))));
            cuts.push((index, Fault::End(Position::Event(index))));
            if self.inside_events && event.is_frame() {
                let middle = offset + event.sse.len() - event.data.len().div_ceil(2) - 2;
                cuts.push((index, Fault::Cut(Position::Byte(middle))));
            }
            offset += event.sse.len();
            if event.kind == Kind::Terminal {
                break;
            }
        }
        cuts
    }

    async fn one<F: Future<Output = io::Result<Outcome>>>(
        &self,
        index: usize,
        truth: &Truth,
        events: usize,
        fault: Fault,
        client: &impl Fn(String) -> F,
    ) -> io::Result<(usize, Cut)> {
        let turn = self.recording.turns()[index].clone();
        let backend = Backend::builder().timing(false).answer_with(move |_| turn.clone())?;
        backend.inject(fault.clone());
        let mut outcome =
            tokio::time::timeout(self.timeout, client(backend.url())).await.ok().transpose()?;
        let first = backend.requests().into_iter().find(|request| !request.is_warm_up());
        let requests = backend.request_count();
        let breaches = match first {
            Some(first) if self.via.is_none_or(|via| via == first.via) => {
                truth.judge(events, requests, outcome.as_ref())
            }
            _ => vec![Breach::NotReached],
        };
        if let Some(outcome) = outcome.as_mut().filter(|_| breaches.is_empty()) {
            (outcome.text, outcome.refusal) = Default::default();
        }
        Ok((events, Cut { turn: index, fault, requests, outcome, breaches }))
    }
}

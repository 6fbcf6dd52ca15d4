use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use holdfast_types::{BlockKind, Cause, Chunk, Code, Failure, Finish, FinishReason, Usage};

use crate::blocks::{Blocks, Progress};
use crate::budget::Budget;
use crate::policy::notice;
use crate::{Observation, Policy, Recovery, Repair};

/// Follows one turn across its attempts, and sees that it ends in exactly one finish.
///
/// Feed it with the `handle_*` methods, act on each [`Verdict`], and pass on what
/// [`poll_chunk`](Self::poll_chunk) gives. Once the turn has ended, further input is ignored.
#[derive(Debug)]
pub struct Guard {
    policy: Policy,
    budget: Budget,
    blocks: Blocks,
    /// Waits for the next chunk, so that it stays last before the finish even after a recovery.
    usage: Option<Usage>,
    overcome: Vec<Failure>,
    out: VecDeque<Chunk>,
    ending: Option<Verdict>,
}

/// What the driver of a [`Guard`] does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Keep reading.
    Pass,
    /// Drop this attempt, wait this long, and send the same request again.
    Retry(Duration),
    /// Stop: the backend finished the reply.
    Done,
    /// Stop: the reply broke off, and its text is kept.
    KeepPartial,
    /// Stop: the turn failed or was cancelled.
    Fail,
}

impl Guard {
    /// Starts a turn.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            budget: Budget::default(),
            blocks: Blocks::default(),
            usage: None,
            overcome: Vec::new(),
            out: VecDeque::new(),
            ending: None,
        }
    }

    /// Takes the current attempt's next chunk.
    pub fn handle_chunk(&mut self, chunk: Chunk) -> Verdict {
        if let Some(ending) = self.ending {
            return ending;
        }
        match chunk {
            Chunk::Finish(finish) => return self.handle_finish(*finish),
            Chunk::Usage(usage) => self.out.extend(self.usage.replace(usage).map(Chunk::Usage)),
            chunk => {
                self.release_usage();
                if let Some(chunk) = self.blocks.track(chunk) {
                    self.out.push_back(chunk);
                }
            }
        }
        Verdict::Pass
    }

    /// Takes a failure of the current attempt. A stream that just ends is a [`Cause::Cut`].
    pub fn handle_failure(&mut self, failure: Failure) -> Verdict {
        self.handle_chunk(Chunk::finish(FinishReason::Error(failure)))
    }

    /// Whether the request may still be changed in this way and sent again.
    pub fn allows(&self, repair: Repair) -> bool {
        self.ending.is_none() && self.delivered() == Progress::Nothing && self.budget.has(repair)
    }

    /// Answers `failure` with a repair, in place of [`handle_failure`](Self::handle_failure).
    /// A repair that is not [allowed](Self::allows) leaves it an ordinary failure.
    pub fn handle_repair(&mut self, repair: Repair, failure: Failure) -> Verdict {
        if !self.allows(repair) {
            return self.handle_failure(failure);
        }
        self.budget.spend(repair);
        self.restart(failure, Duration::ZERO)
    }

    /// The next chunk for the caller.
    pub fn poll_chunk(&mut self) -> Option<Chunk> {
        if self.withholds() && self.ending.is_none() { None } else { self.out.pop_front() }
    }

    /// Whether the finish has been decided. It may still be waiting in `poll_chunk`.
    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    fn handle_finish(&mut self, finish: Finish) -> Verdict {
        let failure = match &finish.reason {
            FinishReason::Aborted => return self.abandon(finish, Verdict::Fail),
            FinishReason::Error(failure) | FinishReason::Interrupted(failure) => failure.clone(),
            FinishReason::MaxTokens => return self.accept(finish),
            _ if self.blocks.has_cut_call() => Cause::Cut.into(),
            _ if self.blocks.is_empty() && finish.end_turn != Some(false) => Cause::Empty.into(),
            FinishReason::Stop | FinishReason::ToolCalls => return self.accept(finish),
        };
        if failure.code() == Code::Quota {
            self.notify(Observation::Quota(&failure));
        }
        self.recover(finish, failure)
    }

    fn recover(&mut self, mut finish: Finish, failure: Failure) -> Verdict {
        let failure = match self.delivered() {
            Progress::Nothing => match self.budget.take_retry(&failure, &self.policy) {
                Some(wait) => return self.restart(failure, wait),
                None => failure,
            },
            _ if !is_interruption(&failure) => failure,
            Progress::Text if self.policy.recovery != Recovery::Off => {
                let failure = failure.after_output();
                self.notify(Observation::Recovery(&failure));
                finish.reason = FinishReason::Interrupted(failure);
                return self.abandon(finish, Verdict::KeepPartial);
            }
            _ if failure.code() == Code::Quota => failure,
            Progress::Text | Progress::ToolCall => Failure::new(Cause::Partial)
                .with_request_id(failure.request_id().map(str::to_owned))
                .with_underlying(failure.after_output()),
        };
        finish.reason = FinishReason::Error(failure);
        self.abandon(finish, Verdict::Fail)
    }

    fn restart(&mut self, failure: Failure, wait: Duration) -> Verdict {
        self.forget_withheld();
        self.blocks.restart(&mut self.out);
        self.release_usage();
        self.overcome.push(failure);
        Verdict::Retry(wait)
    }

    fn accept(&mut self, mut finish: Finish) -> Verdict {
        finish.items = self.blocks.accept(&mut self.out);
        self.notify(Observation::Success);
        self.end(finish, Verdict::Done)
    }

    fn abandon(&mut self, mut finish: Finish, verdict: Verdict) -> Verdict {
        self.forget_withheld();
        finish.items = self.blocks.abandon(&mut self.out);
        if let Recovery::KeepWithNotice(locale) = self.policy.recovery
            && let FinishReason::Interrupted(failure) = &finish.reason
        {
            let index = self.blocks.next_index();
            self.out.extend([
                Chunk::BlockStart { index, kind: BlockKind::Text },
                Chunk::TextDelta { index, text: notice(failure, locale) },
                Chunk::BlockEnd { index, item: None },
            ]);
            finish.reason = FinishReason::Stop;
        }
        self.end(finish, verdict)
    }

    fn end(&mut self, mut finish: Finish, verdict: Verdict) -> Verdict {
        finish.overcome = mem::take(&mut self.overcome);
        finish.requests = finish.overcome.len() as u32 + 1;
        self.release_usage();
        self.out.push_back(Chunk::Finish(Box::new(finish)));
        *self.ending.insert(verdict)
    }

    fn withholds(&self) -> bool {
        self.policy.recovery == Recovery::Withhold
    }

    fn delivered(&self) -> Progress {
        if self.withholds() { Progress::Nothing } else { self.blocks.progress }
    }

    fn forget_withheld(&mut self) {
        if self.withholds() {
            self.out.retain(|chunk| matches!(chunk, Chunk::RateLimits(_)));
            self.blocks = Blocks::default();
        }
    }

    fn release_usage(&mut self) {
        if let Some(usage) = self.usage.take() {
            self.out.push_back(Chunk::Usage(usage));
        }
    }

    fn notify(&self, observation: Observation<'_>) {
        if let Some(observer) = &self.policy.observer {
            observer.notify(observation);
        }
    }
}

/// Whether a failure says nothing against the request or the text that it produced.
pub fn is_interruption(failure: &Failure) -> bool {
    use Code::*;
    matches!(
        failure.code(),
        Quota | RateLimit | QuotaOrRateLimit | Server | Timeout | Transport | EmptyResponse
    )
}

//! Decides what each request is answered with, for both transports.

use std::collections::VecDeque;

use super::BackendBuilder;
use super::account::Account;
use super::play::Play;
use crate::{Fault, Received, Refusal, Script, Turn};

/// The first few say what went wrong; the rest follow from them.
const MAX_PROBLEMS: usize = 8;

pub(super) enum Source {
    Queue(VecDeque<Turn>),
    Closure(Box<dyn FnMut(&Received) -> Turn + Send>),
}

pub(super) struct State {
    pub(super) source: Source,
    pub(super) once: Vec<Fault>,
    pub(super) always: Vec<Fault>,
    pub(super) account: Account,
    pub(super) requests: Vec<Received>,
    pub(super) other_requests: Vec<Received>,
    pub(super) request_count: usize,
    pub(super) handshakes: usize,
    pub(super) pongs: usize,
    pub(super) problems: Vec<String>,
    settings: BackendBuilder,
}

impl State {
    pub(super) fn new(source: Source, settings: BackendBuilder) -> Self {
        Self {
            source,
            once: Vec::new(),
            always: Vec::new(),
            account: Account::default(),
            requests: Vec::new(),
            other_requests: Vec::new(),
            request_count: 0,
            handshakes: 0,
            pongs: 0,
            problems: Vec::new(),
            settings,
        }
    }

    /// Notes a generation request and answers it, with `refusal` if the transport found one due.
    pub(super) fn answer(&mut self, request: &Received, refusal: Option<Refusal>) -> Play {
        self.request_count += usize::from(!request.is_warm_up());
        if self.settings.logging {
            self.requests.push(request.clone());
        }
        let turn = match refusal {
            Some(refusal) => refusal.into(),
            None if request.is_warm_up() => Script::new().usage(20, 0, 0, 0).completed(),
            None => self.next_turn(request),
        };
        Play::new(turn, self.settings.timing)
    }

    fn next_turn(&mut self, request: &Received) -> Turn {
        let faults = self.take_faults(false);
        let mut turn = match &mut self.source {
            Source::Closure(answer) => answer(request),
            Source::Queue(queue) => {
                let found = self.settings.matching.find(queue, request, &self.settings.ignored);
                let is_kept = faults.iter().any(Fault::breaks);
                match found
                    .map(|at| if is_kept { queue.get(at).cloned() } else { queue.remove(at) })
                {
                    Ok(Some(turn)) => turn,
                    Ok(None) => self.complain("recording_exhausted", "came after the last turn"),
                    Err(drift) => self.complain(
                        "request_drifted",
                        &format!("differs from the recording:\n{drift}"),
                    ),
                }
            }
        };
        turn.faults.splice(0..0, faults);
        turn
    }

    fn complain(&mut self, code: &str, problem: &str) -> Turn {
        let problem = format!("request {} {problem}", self.request_count);
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem.clone());
        }
        Refusal::error(400, code, &problem).into()
    }

    pub(super) fn note_other(&mut self, request: &Received) {
        if self.settings.logging {
            self.other_requests.push(request.clone());
        }
    }

    /// The faults for this attempt, of which at most one of the one-off kind breaks it.
    pub(super) fn take_faults(&mut self, for_handshake: bool) -> Vec<Fault> {
        let applies = |fault: &Fault| fault.is_for_handshake() == for_handshake;
        let mut is_broken = false;
        let once = self.once.extract_if(.., |fault| {
            applies(fault) && !(fault.breaks() && std::mem::replace(&mut is_broken, true))
        });
        once.chain(self.always.iter().filter(|fault| applies(fault)).cloned()).collect()
    }
}

//! One job's way from its input to its end.

use std::collections::HashSet;
use std::mem;

use holdfast_types::{Cause, Failure, Finish, FinishReason, Item, ItemKind, Usage};

use super::{Step, Ticket};
use crate::fallback::is_setback;
use crate::replacement::{portable, summary_item};
use crate::retain::is_prompt;
use crate::run::Run;
use crate::{
    Answer, Conversation, Ending, Goal, Input, Job, Reason, Record, Strategy, context, estimate,
    request, trigger,
};

/// How often a compaction is begun again because the history moved under it.
const MAX_RESTARTS: u32 = 3;

#[derive(Debug)]
pub(super) struct Progress {
    job: Job,
    state: State,
    /// A record to hand out before anything else.
    unstored: Option<Record>,
    input_is_stored: bool,
    has_compacted: bool,
    has_resent: bool,
    calls: u32,
    restarts: u32,
}

#[derive(Debug)]
enum State {
    Deciding,
    NeedsRaw(Reason),
    Compacting(Box<Run>),
    Sending,
    Over(Result<(), Failure>),
}

impl Progress {
    pub(super) fn new(job: Job) -> Self {
        Self {
            job,
            state: State::Deciding,
            unstored: None,
            input_is_stored: false,
            has_compacted: false,
            has_resent: false,
            calls: 0,
            restarts: 0,
        }
    }

    pub(super) fn recheck_input(&mut self) {
        self.input_is_stored = false;
    }

    pub(super) fn next_step(&mut self, ticket: Ticket, conversation: &Conversation) -> Step {
        loop {
            if let Some(record) = self.unstored.take() {
                return Step::Store(record);
            }
            let next = match &mut self.state {
                State::Deciding => self.decide(conversation),
                State::NeedsRaw(_) => return Step::LoadRaw,
                State::Compacting(run) if run.is_stale(conversation) => self.restart(),
                State::Compacting(run) => {
                    match run.next_call(&self.job, conversation, self.calls) {
                        Ok(Some(call)) => {
                            self.calls += 1;
                            return Step::Compact(call);
                        }
                        Ok(None) => Ok(self.install(conversation)),
                        Err(failure) => Err(failure),
                    }
                }
                State::Sending => return Step::Send(request::turn(&self.job, conversation)),
                State::Over(result) => return Step::Done(ticket, result.clone()),
            };
            self.state = next.unwrap_or_else(|failure| State::Over(Err(failure)));
        }
    }

    fn decide(&mut self, conversation: &Conversation) -> Result<State, Failure> {
        if !mem::replace(&mut self.input_is_stored, true) {
            self.unstored = self.new_input(conversation)?.map(Record::Input);
            return Ok(State::Deciding);
        }
        let job = &self.job;
        let is_asked =
            job.goal != Goal::Reply && !self.has_compacted && !conversation.history().is_empty();
        let reason = match trigger::due(job, conversation) {
            _ if job.goal == Goal::Compact && !is_asked => return Ok(State::Over(Ok(()))),
            None | Some(Reason::ContextLimit) if is_asked => Some(Reason::UserRequested),
            Some(Reason::ContextLimit) if self.has_compacted => {
                self.require_progress(conversation)?;
                None
            }
            reason => reason,
        };
        Ok(match reason {
            Some(reason @ (Reason::BackendChanged | Reason::UnreadableCheckpoint)) => {
                self.rebuild(conversation, reason)
            }
            Some(reason) => self.compact(conversation, reason, None),
            None if conversation.history().is_empty() && conversation.held().is_empty() => {
                return Err(Failure::invalid_input("there is no message to answer"));
            }
            None => {
                self.unstored = Some(Record::Sent(context::sent(job, conversation)));
                State::Sending
            }
        })
    }

    fn new_input(&self, conversation: &Conversation) -> Result<Option<Input>, Failure> {
        let mut seen = HashSet::new();
        let is_new = |item: &&Item| !conversation.knows(item) && seen.insert(item.key());
        let items: Vec<Item> = self.job.request.input.iter().filter(is_new).cloned().collect();

        // No compaction can make room for this, so it is refused before it is stored.
        let size = items.iter().filter(|it| is_prompt(it)).map(estimate).max().unwrap_or(0);
        if let Some(window) = self.job.model.context_window.filter(|it| (1..size).contains(it)) {
            return Err(Failure::new(Cause::ContextOverflow).with_reason(format!(
                "the message alone is about {size} tokens and the window is {window}; \
                 send it in parts"
            )));
        }
        let has_output = items.iter().any(|it| matches!(it.kind(), ItemKind::Output(_)));
        let output_limit = self.job.model.tool_output_token_limit.filter(|_| has_output);
        Ok((!items.is_empty()).then_some(Input { items, output_limit }))
    }

    /// A large new message may take a fresh window over the limit. The window itself may not be.
    fn require_progress(&self, conversation: &Conversation) -> Result<(), Failure> {
        let tokens = conversation.tokens();
        if !trigger::is_over(&self.job, conversation, tokens) {
            return Ok(());
        }
        Err(Failure::new(Cause::NoProgress).with_reason(format!(
            "a fresh window is already about {tokens} tokens; \
             raise the limit, or shorten the instructions and tools"
        )))
    }

    fn compact(
        &self,
        conversation: &Conversation,
        reason: Reason,
        rebuilt: Option<Vec<Item>>,
    ) -> State {
        State::Compacting(Box::new(Run::new(&self.job, conversation, reason, rebuilt)))
    }

    /// Never goes on from the retained messages alone, which would lose all else in silence.
    fn rebuild(&self, conversation: &Conversation, reason: Reason) -> State {
        let items = match conversation.portable() {
            _ if !conversation.has_checkpoint() => conversation.history().to_vec(),
            Some((before, summary, after)) => [before, &[summary_item(summary)], after].concat(),
            None => return State::NeedsRaw(reason),
        };
        self.compact(conversation, reason, Some(portable(items)))
    }

    fn restart(&mut self) -> Result<State, Failure> {
        self.restarts += 1;
        if self.restarts > MAX_RESTARTS {
            return Err(Cause::HistoryChanged.into());
        }
        Ok(State::Deciding)
    }

    fn install(&mut self, conversation: &Conversation) -> State {
        if let State::Compacting(run) = mem::replace(&mut self.state, State::Deciding) {
            self.unstored = Some(Record::Checkpoint(Box::new(run.finish(&self.job, conversation))));
            self.has_compacted = true;
        }
        State::Deciding
    }

    pub(super) fn handle_raw(&mut self, conversation: &Conversation, raw: Option<Vec<Item>>) {
        let State::NeedsRaw(reason) = self.state else { return };
        let held: HashSet<_> = conversation.held().iter().map(Item::key).collect();
        let mut raw = raw.unwrap_or_default();
        raw.retain(|item| !held.contains(&item.key()));
        self.state = match raw.is_empty() || raw.iter().any(crate::conversation::is_checkpoint) {
            true => State::Over(Err(Cause::HistoryLost.into())),
            false => self.compact(conversation, reason, Some(portable(raw))),
        };
    }

    pub(super) fn handle_compaction(
        &mut self,
        conversation: &Conversation,
        finish: &Finish,
        usage: Usage,
    ) {
        let State::Compacting(run) = &mut self.state else { return };
        let output = match &finish.reason {
            FinishReason::Stop | FinishReason::ToolCalls => Ok(&finish.items[..]),
            FinishReason::MaxTokens | FinishReason::Aborted => Err(Cause::NoCheckpoint.into()),
            FinishReason::Error(failure) | FinishReason::Interrupted(failure) => {
                Err(failure.clone())
            }
        };
        let was_remote = run.wanted(&self.job).is_some_and(Strategy::is_remote);
        let Err(failure) = run.handle(&self.job, conversation, output, usage) else { return };

        let last = failure.underlying().unwrap_or(&failure);
        let was_rebuilt =
            matches!(run.reason, Reason::BackendChanged | Reason::UnreadableCheckpoint);
        if last.cause() == Cause::UnreadableContent && conversation.has_checkpoint() && !was_rebuilt
        {
            self.state = self.rebuild(conversation, Reason::UnreadableCheckpoint);
            return;
        }
        if was_remote && is_setback(last) && finish.reason != FinishReason::Aborted {
            self.unstored = Some(Record::Setback {});
        }
        self.state = State::Over(Err(failure));
    }

    pub(super) fn handle_reply(
        &mut self,
        conversation: &Conversation,
        finish: &Finish,
        usage: Option<Usage>,
    ) {
        let answer = Answer::of(finish, usage);
        let can_be_mended = answer.items.is_empty()
            && match answer.ending {
                Ending::Overflow => conversation.has_answered_history(),
                Ending::Unreadable => conversation.has_checkpoint(),
                _ => false,
            };
        let resends = can_be_mended && !mem::replace(&mut self.has_resent, true);
        self.state = if resends { State::Deciding } else { State::Over(Ok(())) };
        self.unstored = Some(Record::Answer(answer));
    }
}

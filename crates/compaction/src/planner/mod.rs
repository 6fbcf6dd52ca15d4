mod progress;

use std::collections::VecDeque;

use holdfast_types::{Failure, Finish, Item, Request, Usage};

use self::progress::Progress;
use crate::{Call, Conversation, Job, Record};

/// A conversation and its queue. One job runs at a time, and each decides afresh when it starts.
///
/// Every [`Step`] but `Done` is answered by one `handle_` call. Until then there is no next step.
#[derive(Debug)]
pub struct Planner {
    conversation: Conversation,
    queue: VecDeque<(Ticket, Progress)>,
    awaited: Option<Awaited>,
    issued: u64,
}

/// Names a job in its planner's queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// What the host does next.
#[derive(Debug)]
pub enum Step {
    /// Store this, then call [`handle_stored`](Planner::handle_stored). If that fails, cancel.
    Store(Record),
    /// Send this, then call [`handle_compaction`](Planner::handle_compaction).
    Compact(Call),
    /// Read the raw history, then call [`handle_raw`](Planner::handle_raw).
    LoadRaw,
    /// Send this, then call [`handle_reply`](Planner::handle_reply). After an overflow with no
    /// output, a compaction and a second `Send` follow.
    Send(Request),
    /// The job is over. An error says why it could not be sent; a reply's own failure is not one.
    Done(Ticket, Result<(), Failure>),
}

#[derive(Debug)]
enum Awaited {
    Stored(Record),
    Compaction,
    Raw,
    Reply,
}

impl Planner {
    /// A planner with an empty queue.
    pub fn new(conversation: Conversation) -> Self {
        Self { conversation, queue: VecDeque::new(), awaited: None, issued: 0 }
    }

    /// The conversation, as of the last stored record.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// For a host whose history moved: a fork, an edit, another process's turn.
    ///
    /// A compaction in flight is thrown away if what it covers has changed.
    pub fn conversation_mut(&mut self) -> &mut Conversation {
        if let Some((_, progress)) = self.queue.front_mut() {
            progress.recheck_input();
        }
        &mut self.conversation
    }

    /// Queues a job.
    pub fn submit(&mut self, job: Job) -> Ticket {
        self.issued += 1;
        self.queue.push_back((Ticket(self.issued), Progress::new(job)));
        Ticket(self.issued)
    }

    /// The job whose steps are being handed out.
    pub fn running(&self) -> Option<Ticket> {
        self.queue.front().map(|(ticket, _)| *ticket)
    }

    /// Forgets a job. What it stored stays; the step that it was waiting for must not be answered.
    pub fn cancel(&mut self, ticket: Ticket) {
        if self.running() == Some(ticket) {
            self.awaited = None;
        }
        self.queue.retain(|(queued, _)| *queued != ticket);
    }

    /// The next step, unless the queue is empty or the last step is unanswered.
    pub fn poll_step(&mut self) -> Option<Step> {
        let (ticket, progress) = self.queue.front_mut().filter(|_| self.awaited.is_none())?;
        let step = progress.next_step(*ticket, &self.conversation);
        self.awaited = match &step {
            Step::Store(record) => Some(Awaited::Stored(record.clone())),
            Step::Compact(_) => Some(Awaited::Compaction),
            Step::LoadRaw => Some(Awaited::Raw),
            Step::Send(_) => Some(Awaited::Reply),
            Step::Done(..) => self.queue.pop_front().and(None),
        };
        Some(step)
    }

    /// The record is stored, and now takes effect.
    pub fn handle_stored(&mut self) {
        let stored = self.awaited.take_if(|it| matches!(it, Awaited::Stored(_)));
        if let Some(Awaited::Stored(record)) = stored {
            self.conversation.apply(record);
        }
    }

    /// A compaction request ended, after any retries of its own.
    pub fn handle_compaction(&mut self, finish: &Finish, usage: Option<Usage>) {
        if let Some((progress, conversation)) = self.resume(|it| matches!(it, Awaited::Compaction))
        {
            progress.handle_compaction(conversation, finish, usage.unwrap_or_default());
        }
    }

    /// Every item from [`Record::into_raw`] in order, or `None` if the host no longer has them.
    pub fn handle_raw(&mut self, raw: Option<Vec<Item>>) {
        if let Some((progress, conversation)) = self.resume(|it| matches!(it, Awaited::Raw)) {
            progress.handle_raw(conversation, raw);
        }
    }

    /// The job's own request ended.
    pub fn handle_reply(&mut self, finish: &Finish, usage: Option<Usage>) {
        if let Some((progress, conversation)) = self.resume(|it| matches!(it, Awaited::Reply)) {
            progress.handle_reply(conversation, finish, usage);
        }
    }

    fn resume(
        &mut self,
        is_expected: impl FnOnce(&mut Awaited) -> bool,
    ) -> Option<(&mut Progress, &Conversation)> {
        self.awaited.take_if(is_expected)?;
        Some((&mut self.queue.front_mut()?.1, &self.conversation))
    }
}

use std::time::Duration;

use async_stream::stream;
use holdfast_compaction::{Conversation, Goal, Planner};
use holdfast_session_log::Log;
use holdfast_types::{Cause, Failure, FinishReason, Request};
use tokio::time::{Instant, sleep};

use super::{Driver, Event, Turn};

/// Longer than any one turn, retries and compactions included, should take.
const MAX_WAIT: Duration = Duration::from_secs(3600);
/// A blocking wait for the lock could not be cancelled.
const LOCK_INTERVAL: Duration = Duration::from_millis(50);

/// A conversation in a log on disk, which several processes may take turns at.
///
/// ```
/// use futures::StreamExt;
/// use holdfast::session::{Event, Session};
/// use holdfast::session_log::Store;
/// use holdfast::{Chunk, Request};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let backend = holdfast_replay::Backend::start([holdfast_replay::Script::new().text("Bowline").completed()])?;
/// # let config = holdfast::Config { base_url: backend.url(), ..Default::default() };
/// # let client = holdfast::Client::new(&config, holdfast::AccessToken::new(holdfast_replay::made_up_token()))?;
/// # let folder = tempfile::tempdir()?;
/// let log = Store::new(folder.path()).log("knots")?;
/// let mut session = Session::new(client, log);
///
/// let mut turn = session.turn(Request::new("Name a knot"));
/// while let Some(event) = turn.next().await {
///     match event {
///         Event::Compacting { model, .. } => eprintln!("Compacting with {model}"),
///         Event::Chunk(Chunk::TextDelta { text, .. }) => print!("{text}"),
///         _ => {}
///     }
/// }
/// # drop(turn);
/// # assert_eq!(session.conversation().history().len(), 2);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Session {
    driver: Driver,
    log: Log,
    planner: Planner,
}

impl Session {
    /// The session that `log` holds, or a new one. Nothing is read until its first turn.
    ///
    /// `client` is a [`Client`](crate::Client), or a [`Driver`] that has been set up further.
    pub fn new(client: impl Into<Driver>, log: Log) -> Self {
        Self { driver: client.into(), log, planner: Planner::new(Conversation::default()) }
    }

    /// The conversation as of this session's last turn.
    pub fn conversation(&self) -> &Conversation {
        self.planner.conversation()
    }

    /// A turn for `request`, whose input holds only what is new.
    pub fn turn(&mut self, request: Request) -> Turn<'_> {
        self.run(request, Goal::Reply)
    }

    /// Compacts now, for the model that `request` names or else the last one.
    pub fn compact(&mut self, request: Request) -> Turn<'_> {
        self.run(request, Goal::Compact)
    }

    fn run(&mut self, mut request: Request, goal: Goal) -> Turn<'_> {
        let Self { driver, log, planner } = self;
        let failed = |failure: Failure| Event::finish(FinishReason::Error(failure));
        request.session.get_or_insert_with(|| log.name().to_owned());
        Turn::new(move |cancel| {
            stream! {
                let mut waiting_since = None;
                let mut writer = loop {
                    if cancel.is_cancelled() {
                        yield Event::finish(FinishReason::Aborted);
                        return;
                    }
                    let refusal = match log.try_lock() {
                        Ok(Some(writer)) => break writer,
                        Ok(None) => has_waited_too_long(waiting_since),
                        Err(error) => Some(error.into()),
                    };
                    if let Some(failure) = refusal {
                        yield failed(failure);
                        return;
                    }
                    if waiting_since.is_none() {
                        waiting_since = Some(Instant::now());
                        yield Event::Waiting;
                    }
                    cancel.run_until_cancelled(async { sleep(LOCK_INTERVAL).await }).await;
                };
                match writer.catch_up(planner.conversation_mut()) {
                    Ok(None) => {}
                    Ok(Some(path)) => yield Event::SetAside(path),
                    Err(error) => {
                        yield failed(error.into());
                        return;
                    }
                }
                // The name stays on this machine, and a later session of that name starts afresh.
                let id = planner.conversation().window().first_id;
                request.cache_key.get_or_insert_with(|| id.to_string());
                match cancel.run_until_cancelled(driver.job(request, planner.conversation())).await {
                    None => yield Event::finish(FinishReason::Aborted),
                    Some(Err(failure)) => yield failed(failure),
                    Some(Ok(mut job)) => {
                        job.goal = goal;
                        let mut last = None;
                        for await event in driver.events(job, planner, &mut writer, cancel) {
                            match event {
                                Event::Chunk(holdfast_types::Chunk::Finish(_)) => last = Some(event),
                                event => yield event,
                            }
                        }
                        // A caller may stop at the finish, and must not keep the next process out.
                        drop(writer);
                        if let Some(finish) = last {
                            yield finish;
                        }
                    }
                }
            }
        })
    }
}

fn has_waited_too_long(since: Option<Instant>) -> Option<Failure> {
    (since?.elapsed() > MAX_WAIT).then(|| {
        Failure::new(Cause::SessionLog)
            .with_reason("another process has held it for an hour; end that one and try again")
    })
}

/// The socket would otherwise wait out its idle time for a turn that is not coming.
impl Drop for Session {
    fn drop(&mut self) {
        self.driver.client().wire().close_session(self.log.name());
    }
}

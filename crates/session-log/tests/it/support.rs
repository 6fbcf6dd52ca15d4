use holdfast_compaction::{Conversation, Job, Planner, Record, Step};
use holdfast_session_log::{Log, Writer};
use holdfast_types::{Finish, FinishReason, Item, Model, Request, Usage};

/// Runs one turn in a 100,000-token window, whose reply reports `tokens`.
pub(crate) fn turn(
    planner: &mut Planner,
    prompt: Item,
    (reply, tokens): (Vec<Item>, u64),
    mut store: impl FnMut(&Record),
) {
    let mut model = Model::named("m");
    model.context_window = Some(100_000);
    planner.submit(Job::new(Request { input: vec![prompt], ..Request::default() }, model, "home"));
    while let Some(step) = planner.poll_step() {
        let mut finish = Finish::new(FinishReason::Stop);
        match step {
            Step::Store(record) => {
                store(&record);
                planner.handle_stored();
            }
            Step::Compact(_) => {
                let checkpoint = r#"{"type":"compaction","encrypted_content":"C"}"#;
                finish.items.push(Item::parse(checkpoint).unwrap());
                planner.handle_compaction(&finish, None);
            }
            Step::Send(_) => {
                finish.items.clone_from(&reply);
                planner.handle_reply(
                    &finish,
                    Some(Usage { input_tokens: tokens, ..Usage::default() }),
                );
            }
            Step::LoadRaw => panic!("the backend never changes"),
            Step::Done(_, result) => result.unwrap(),
        }
    }
}

pub(crate) fn with_lock<T>(log: &mut Log, work: impl FnOnce(Writer<'_>) -> T) -> T {
    loop {
        if let Some(writer) = log.try_lock().unwrap() {
            return work(writer);
        }
        std::thread::yield_now();
    }
}

/// Takes a turn as a new process would, leaving the window full so that the next one compacts.
pub(crate) fn say(log: &mut Log, conversation: Conversation, prompt: Item) -> Conversation {
    let mut planner = Planner::new(conversation);
    with_lock(log, |mut writer| {
        writer.catch_up(planner.conversation_mut()).unwrap();
        let reply = (vec![Item::assistant("A")], 90_000);
        turn(&mut planner, prompt, reply, |record| writer.append(record).unwrap());
    });
    planner.conversation().clone()
}

//! Properties of random conversations. Invariant 4, on normalising, is tested with the facade.

use std::collections::HashSet;

use holdfast_compaction::{Job, Record, Step, Strategy, allows_fallback, estimate, guess_origin};
use holdfast_types::{Cause, Item, ItemKind, Model, Origin, Purpose, Request, Role};
use proptest::prelude::{Just, ProptestConfig, any, prop, prop_oneof, proptest};
use proptest::strategy::Strategy as Generator;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::*;

#[derive(Debug, Clone)]
enum Action {
    Say { tokens: usize, model: usize, calls: bool },
    Compact { model: usize },
    Fail(Cause),
    Move,
    Restart,
}

fn actions() -> impl Generator<Value = Vec<Action>> {
    use Cause::*;
    let causes =
        vec![ServerFault, ModelUnavailable, UsageLimit, Cut, ContextOverflow, UnreadableContent];
    let model = || prop_oneof![4 => Just(0), 1 => 0..4_usize];
    let action = prop_oneof![
        10 => (1..700_usize, model(), any::<bool>()).prop_map(|(tokens, model, calls)| Action::Say { tokens, model, calls }),
        1 => model().prop_map(|model| Action::Compact { model }),
        3 => prop::sample::select(causes).prop_map(Action::Fail),
        1 => Just(Action::Move),
        1 => Just(Action::Restart),
    ];
    prop::collection::vec(action, 1..30)
}

fn models() -> [Model; 4] {
    [
        model("a", Some("h1"), 3_000),
        model("b", Some("h2"), 3_000),
        model("s", Some("h1"), 1_500),
        model("n", None, 3_000),
    ]
}

/// One job as it was seen from outside.
struct Seen {
    job: Job,
    before: holdfast_compaction::Conversation,
    after: holdfast_compaction::Conversation,
    sent: Vec<Request>,
    stored: Vec<Record>,
    succeeded: bool,
}

impl Seen {
    fn requests(&self, purpose: Purpose) -> impl Iterator<Item = &Request> {
        self.sent.iter().filter(move |request| request.purpose == purpose)
    }

    fn checkpoints(&self) -> impl Iterator<Item = &holdfast_compaction::Checkpoint> {
        self.stored.iter().filter_map(|record| match record {
            Record::Checkpoint(checkpoint) => Some(&**checkpoint),
            _ => None,
        })
    }
}

/// Runs a job with replies whose encrypted content names the backend and hash that made it.
fn observe(host: &mut Host, job: Job, calls: bool) -> Seen {
    let (before, logged) = (host.conversation().clone(), host.log.len());
    host.planner.submit(job.clone());
    let result = loop {
        let step = host.planner.poll_step().unwrap();
        if let Step::Send(request) = &step
            && host.script.is_empty()
        {
            let last = if calls { call(&host.log.len().to_string()) } else { Item::assistant("A") };
            let thought = reasoning(&format!("{}/R", host.backend));
            host.then(whole(vec![thought, last], size(&request.input) + 10));
        }
        if let Some(result) = host.perform(step) {
            break result;
        }
    };
    let (after, sent) = (host.conversation().clone(), std::mem::take(&mut host.sent));
    Seen {
        job,
        before,
        after,
        sent,
        stored: host.log[logged..].to_vec(),
        succeeded: result.is_ok(),
    }
}

fn play(actions: &[Action], strategy: Strategy) -> (Host, Vec<Seen>) {
    let (mut host, mut seen) = (Host::new(), Vec::new());
    host.settings.strategy = strategy;
    for action in actions {
        match *action {
            Action::Say { tokens, model, calls } => {
                // Few distinct texts, so that many messages look alike.
                let prompt = Item::user("é語x".repeat(tokens / 100 * 66 + 1));
                let job = host.job(vec![prompt], &models()[model]);
                seen.push(observe(&mut host, job, calls));
                let open = host.conversation().history().last().and_then(Item::tool_call);
                if let Some(call) = open {
                    let job = host.job(vec![output(&call.call_id, tokens * 3)], &models()[model]);
                    seen.push(observe(&mut host, job, false));
                }
            }
            Action::Compact { model } => {
                let mut job = host.job(Vec::new(), &models()[model]);
                job.goal = holdfast_compaction::Goal::Compact;
                seen.push(observe(&mut host, job, false));
            }
            Action::Fail(cause) => _ = host.then(failed(cause)),
            Action::Move => {
                host.backend = if host.backend == "home" { "away" } else { "home" }.into()
            }
            Action::Restart => host.restart(),
        }
    }
    (host, seen)
}

fn strategies() -> impl Generator<Value = Strategy> {
    prop::sample::select(vec![Strategy::V2, Strategy::Summary, Strategy::TokenBudget])
}

fn is_prompt(item: &&Item) -> bool {
    item.kind() == ItemKind::Message(Role::User) && *item.origin() == Origin::User
}

fn count(items: &[Item], wanted: &str) -> usize {
    items.iter().filter(|item| label(item) == wanted).count()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn invariant_01_the_current_message_is_sent_exactly_once(actions in actions(), strategy in strategies()) {
        let mut current = None;
        for seen in play(&actions, strategy).1 {
            let new = seen.job.request.input.iter().find(is_prompt);
            current = new.map(Item::key).or(current);
            for request in &seen.sent {
                let keys: HashSet<_> = request.input.iter().map(Item::key).collect();
                assert_eq!(keys.len(), request.input.len());
            }
            for request in seen.requests(Purpose::Turn) {
                assert!(request.input.iter().any(|item| Some(item.key()) == current));
                assert!(new.is_none_or(|new| request.input.last() == Some(new)));
            }
        }
    }

    #[test]
    fn invariant_02_one_checkpoint_item_and_one_trigger_each_come_last(actions in actions()) {
        for seen in play(&actions, Strategy::V2).1 {
            for checkpoint in seen.checkpoints().filter(|it| it.strategy == Some(Strategy::V2)) {
                let items = &checkpoint.replacement;
                assert_eq!((count(items, "C"), count(items, "!")), (1, 0));
                assert_eq!(label(items.last().unwrap()), "C");
            }
            for request in &seen.sent {
                let is_v2 = metadata(request)["compaction"]["implementation"] == "responses_compaction_v2";
                assert_eq!(count(&request.input, "!"), usize::from(is_v2));
                assert_eq!(label(request.input.last().unwrap()) == "!", is_v2);
            }
        }
    }

    #[test]
    fn invariant_03_retained_items_are_a_suffix_within_budget(sizes in prop::collection::vec(0..30_000_usize, 1..8)) {
        let prompts: Vec<_> = sizes.iter().map(|it| Item::user("語x".repeat(*it))).collect();
        let (mut host, large) = (Host::new(), model("a", None, 1_000_000));
        host.add(prompts.clone(), &large).unwrap();
        host.compact(&large).unwrap();
        let kept = host.conversation().history().split_last().unwrap().1;
        let suffix = &prompts[prompts.len() - kept.len()..];
        assert_eq!((kept[0].key(), &kept[1..]), (suffix[0].key(), &suffix[1..]));
        let oldest: usize = kept[0].text().split('…').step_by(2).map(str::len).sum();
        let cost = size(&kept[1..]) + oldest.div_ceil(4) as u64;
        assert!(cost <= 64_000 && (kept == prompts || cost > 63_990));
    }

    #[test]
    fn invariant_05_trimming_keeps_pairs_and_changes_only_outputs(actions in actions()) {
        for seen in play(&actions, Strategy::V2).1 {
            for request in seen.requests(Purpose::Compaction) {
                let ids = |is_call: bool| -> Vec<_> {
                    let items = request.input.iter().filter(|it| it.tool_call().is_some() == is_call);
                    items.filter_map(Item::call_id).collect()
                };
                assert_eq!(ids(true), ids(false));
                for item in request.input.iter().filter(|it| !matches!(it.kind(), ItemKind::Output(_))) {
                    let original = seen.before.history().iter().find(|it| it.key() == item.key());
                    // A stage may hold the start of a long message, and a rebuild the whole of a cut one.
                    let start = |it: &Item| it.text().chars().take(3).collect::<String>();
                    assert!(original.is_none_or(|it| it == item || (is_prompt(&it) && start(it) == start(item))));
                }
            }
        }
    }

    #[test]
    fn invariant_06_a_failed_compaction_leaves_the_window_as_it_was(actions in actions(), strategy in strategies()) {
        for seen in play(&actions, strategy).1.iter().filter(|it| !it.succeeded && it.checkpoints().count() == 0) {
            let everything = |it: &holdfast_compaction::Conversation| [it.history(), it.held()].concat();
            let mut after = everything(&seen.after);
            after.retain(|item| *item.origin() != Origin::Host || seen.before.history().contains(item));
            assert_eq!(after, [everything(&seen.before), seen.job.request.input.clone()].concat());
            assert_eq!(seen.after.window(), seen.before.window());
        }
    }

    #[test]
    fn invariant_07_any_interleaving_equals_the_serial_order(jobs in prop::collection::vec((0..4_usize, 0..6_usize), 1..10)) {
        let (mut serial, mut queued) = (Host::new(), Host::new());
        let mut waiting: Option<Step> = None;
        for (at, (model, steps)) in jobs.into_iter().enumerate() {
            let job = serial.job(vec![Item::user(format!("U{at}"))], &models()[model]);
            serial.run(job.clone()).unwrap();
            queued.planner.submit(job);
            for _ in 0..steps {
                waiting.take().map(|step| queued.perform(step));
                waiting = queued.planner.poll_step().filter(|step| !matches!(step, Step::Done(..)));
                assert!(waiting.is_none() || queued.planner.poll_step().is_none());
            }
        }
        while let Some(step) = waiting.take().or_else(|| queued.planner.poll_step()) {
            queued.perform(step);
        }
        assert_eq!(queued.take(), serial.take());
    }

    #[test]
    fn invariant_08_deny_terms_close_and_there_is_one_fallback_at_most(
        status in prop::sample::select(vec![400_u16, 401, 403, 404, 408, 409, 429, 500, 503]),
        code in prop::sample::select(vec!["", "model_not_found", "invalid_prompt", "rate_limit_exceeded", "server_error", "odd"]),
        term in prop::sample::select(vec!["Invalid API key", "cyber_policy", "account-suspended", "billing", "invalid image", "MALFORMED input"]),
        barred in any::<bool>(),
    ) {
        let failure = http(status, json!({"code": code, "message": if barred { term } else { "No." }}));
        assert!(!(barred && allows_fallback(&failure)));
        let mut host = Host::at(100);
        host.then(failed(failure.clone())).then(failed(failure.clone())).say("U2", &b()).unwrap_err();
        assert_eq!(host.sent.len(), 1 + usize::from(allows_fallback(&failure)));
    }

    #[test]
    fn invariant_09_opaque_items_go_only_where_they_can_be_read(actions in actions()) {
        let mut valid_for = None;
        for seen in play(&actions, Strategy::V2).1 {
            for item in seen.sent.iter().flat_map(|request| &request.input) {
                let content = item.fields().get::<String>("encrypted_content");
                assert!(content.is_none_or(|it| it.starts_with(&seen.job.backend)));
            }
            if let Some(checkpoint) = seen.checkpoints().last() {
                valid_for = checkpoint.valid_for.comp_hash.clone();
            }
            if seen.requests(Purpose::Turn).last().is_some_and(|it| count(&it.input, "C") > 0) {
                let hashes = valid_for.as_ref().zip(seen.job.model.comp_hash.as_ref());
                assert!(hashes.is_none_or(|(valid, target)| valid == target));
            }
        }
    }

    #[test]
    fn invariant_10_a_finished_transition_does_not_repeat(actions in actions(), model in 0..4_usize) {
        let (mut host, model) = (play(&actions, Strategy::V2).0, &models()[model]);
        host.script.clear();
        host.compact(model).unwrap();
        host.restart();
        // A job that is withdrawn before it starts has only selected its model.
        let ticket = host.planner.submit(host.job(Vec::new(), &b()));
        host.planner.cancel(ticket);
        host.take();
        host.say("U", model).unwrap();
        assert!(!host.take().iter().any(|it| it.contains("comp_hash_changed") || it.contains("model_downshift")));
    }

    #[test]
    fn invariant_11_the_log_replays_to_the_live_state_and_each_prefix_to_a_whole_window(actions in actions(), strategy in strategies()) {
        let (host, _) = play(&actions, strategy);
        assert_eq!(&replay(&host.log), host.conversation());
        let mut partial = holdfast_compaction::Conversation::default();
        for record in &host.log {
            let before = partial.window();
            partial.apply(record.clone());
            match record {
                Record::Checkpoint(it) => assert_eq!((partial.history(), partial.window().number), (&it.replacement[..], before.number + 1)),
                _ => assert_eq!(partial.window(), before),
            }
        }
        let checkpoint = host.log.iter().rposition(|it| matches!(it, Record::Checkpoint(_))).unwrap_or(0);
        let start = host.log[..checkpoint].iter().rposition(|it| matches!(it, Record::Input(_))).unwrap_or(0);
        assert_eq!(&replay(&host.log[start..]), host.conversation());
    }

    #[test]
    fn invariant_12_within_a_window_each_request_extends_the_last(actions in actions(), strategy in strategies()) {
        let seen = play(&actions, strategy).1;
        let turns: Vec<_> = seen.iter().flat_map(|it| it.requests(Purpose::Turn)).collect();
        for pair in turns.windows(2).filter(|pair| pair[0].window == pair[1].window) {
            assert!(pair[1].input.starts_with(&pair[0].input));
        }
    }

    #[test]
    fn invariant_13_sizes_never_fall_or_overflow_and_no_text_panics(
        texts in prop::collection::vec("[<>/a-z語\"{}:,\\\\ ]{0,40}", 1..6),
        counted in prop_oneof![Just(u64::MAX), any::<u64>()],
        window in prop_oneof![Just(u64::MAX), Just(0), any::<u64>()],
    ) {
        let (mut host, model) = (Host::new(), model("a", None, window));
        host.then(answer(counted)).say("U", &model).unwrap();
        let mut conversation = host.conversation().clone();
        for text in &texts {
            let before = conversation.tokens();
            let image = json!([{"type": "input_image", "detail": "original", "image_url": format!("data:;base64,{text}")}]);
            let odd = item(json!({"type": "function_call_output", "call_id": text, "output": image}));
            assert!(estimate(&odd) >= 1_844);
            let items = vec![odd, guess_origin(Item::user(text))];
            conversation.apply(Record::Input(holdfast_compaction::Input { items, output_limit: Some(window) }));
            assert!(conversation.tokens() >= before);
            assert!(serde_json::from_str::<Record>(text).is_err());
        }
        host.say("U", &model).unwrap();
    }
}

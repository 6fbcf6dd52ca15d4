//! The guard, driven through its stream adapter by synthetic chunks.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use holdfast_stream_resilience::*;

type Step = Result<Chunk, Failure>;

fn text(index: usize, text: &str) -> Step {
    Ok(Chunk::TextDelta { index, text: text.into() })
}

fn thought(index: usize) -> Step {
    Ok(Chunk::ReasoningDelta { index, text: "hm".into() })
}

fn call(index: usize, status: &str) -> Step {
    let json = format!(
        r#"{{"type":"function_call","call_id":"c{index}","name":"f","arguments":"{{}}","status":"{status}"}}"#
    );
    Ok(Chunk::BlockEnd { index, item: Some(Item::parse(&json).unwrap()) })
}

fn finish(reason: FinishReason) -> Step {
    Ok(Chunk::finish(reason))
}

fn fail(cause: Cause) -> Step {
    Err(cause.into())
}

/// Plays the attempts in order, the last one for ever, and describes what the caller saw.
fn run(policy: Policy, attempts: &[&[Step]]) -> String {
    let mut sent = 0;
    let send = |_| {
        sent += 1;
        stream::iter(attempts[sent.min(attempts.len()) - 1].to_vec())
    };
    let seen = policy.retrying(send).map(describe).collect::<Vec<_>>().now_or_never().unwrap();
    format!("{} sent={sent}", seen.join(" "))
}

fn describe(chunk: Chunk) -> String {
    match chunk {
        Chunk::BlockStart { index, .. } => format!("start{index}"),
        Chunk::TextDelta { index, text } => format!("text{index}({:.6})", text),
        Chunk::ReasoningDelta { index, .. } => format!("thought{index}"),
        Chunk::BlockEnd { index, item: Some(_) } => format!("end{index}"),
        Chunk::BlockEnd { index, item: None } => format!("cut{index}"),
        Chunk::Finish(finish) => {
            let code = finish.reason.failure().map(|it| format!(":{}", it.code()));
            let items = finish.items.iter().map(|it| it.call_id().map_or(it.text(), Into::into));
            let items = items.collect::<Vec<_>>().join(",");
            format!("{}{}[{items}]", finish.reason.as_str(), code.unwrap_or_default())
        }
        Chunk::Usage(_) => "usage".into(),
        _ => "other".into(),
    }
}

fn with(recovery: Recovery) -> Policy {
    Policy { recovery, ..Policy::default() }
}

#[track_caller]
fn check(attempts: &[&[Step]], expected: &str) {
    assert_eq!(run(Policy::default(), attempts), expected);
}

#[test]
fn reasoning_alone_is_closed_and_retried_in_new_blocks() {
    let whole = [text(0, "hi"), finish(FinishReason::Stop)];
    check(
        &[&[thought(0), text(1, "")], &whole],
        "thought0 text1() cut0 cut1 text2(hi) cut2 stop[hi] sent=2",
    );
}

#[test]
fn only_passing_failures_are_retried_and_only_twice() {
    check(&[&[fail(Cause::Overloaded)]], "error:SERVER[] sent=3");
    check(&[&[fail(Cause::UsageLimit)]], "error:QUOTA[] sent=1");
    check(&[&[fail(Cause::AmbiguousLimit)]], "error:QUOTA_OR_RATE_LIMIT[] sent=1");
    check(&[&[fail(Cause::EdgeBlocked)]], "error:TRANSPORT[] sent=1");
    check(&[&[finish(FinishReason::Stop)]], "error:EMPTY_RESPONSE[] sent=1");
}

#[test]
fn text_is_kept_whatever_ends_it() {
    check(&[&[text(0, "hi")]], "text0(hi) cut0 interrupted:TRANSPORT[hi] sent=1");
    check(
        &[&[text(0, "hi"), fail(Cause::UsageLimit)]],
        "text0(hi) cut0 interrupted:QUOTA[hi] sent=1",
    );
    check(
        &[&[text(0, "hi"), fail(Cause::ContentFilter)]],
        "text0(hi) cut0 error:POLICY[hi] sent=1",
    );
    check(&[&[text(0, "hi"), finish(FinishReason::Aborted)]], "text0(hi) cut0 aborted[hi] sent=1");
}

#[test]
fn a_call_is_handed_over_only_with_the_finish() {
    let whole = call(0, "completed");
    check(
        &[&[whole.clone(), thought(1), finish(FinishReason::ToolCalls)]],
        "thought1 end0 cut1 tool-calls[c0] sent=1",
    );
    check(&[&[whole.clone(), fail(Cause::Cut)]], "cut0 error:PARTIAL_RESPONSE[] sent=1");
    check(&[&[whole, fail(Cause::UsageLimit)]], "cut0 error:QUOTA[] sent=1");
}

#[test]
fn a_cut_off_call_is_withheld() {
    let ending = |reason| [call(0, "completed"), call(1, "incomplete"), finish(reason)];
    check(&[&ending(FinishReason::MaxTokens)], "end0 cut1 max-tokens[c0] sent=1");
    check(&[&ending(FinishReason::ToolCalls)], "cut0 cut1 error:PARTIAL_RESPONSE[] sent=1");
}

#[test]
fn nothing_follows_the_finish() {
    check(
        &[&[text(0, "a"), finish(FinishReason::Stop), text(0, "b")]],
        "text0(a) cut0 stop[a] sent=1",
    );
}

#[test]
fn each_kind_of_recovery_ends_a_cut_its_own_way() {
    let cut: &[Step] = &[text(0, "hi"), Ok(Chunk::Usage(Usage::default()))];
    let whole: &[Step] = &[text(0, "hello"), finish(FinishReason::Stop)];
    let ending = |recovery| run(with(recovery), &[cut, whole]);
    assert_eq!(ending(Recovery::Off), "text0(hi) cut0 usage error:PARTIAL_RESPONSE[hi] sent=1");
    assert_eq!(ending(Recovery::Withhold), "usage text0(hello) cut0 stop[hello] sent=2");
    assert_eq!(
        ending(Recovery::KeepWithNotice(Locale::English)),
        "text0(hi) cut0 start1 text1(⚠️ The) cut1 usage stop[hi] sent=1"
    );
}

#[test]
fn retry_after_is_honoured_up_to_the_cap() {
    let verdict = |seconds| {
        let wait = Some(Duration::from_secs(seconds));
        Guard::new(Policy::default())
            .handle_failure(Failure::new(Cause::Throttled).with_retry_after(wait))
    };
    assert_eq!(verdict(60), Verdict::Retry(Duration::from_secs(60)));
    assert_eq!(verdict(61), Verdict::Fail);
}

#[test]
fn waits_double_within_their_jitter() {
    let mut guard = Guard::new(Policy::default());
    for range in [249..=500, 499..=1000] {
        let verdict = guard.handle_failure(Cause::Cut.into());
        assert!(matches!(verdict, Verdict::Retry(wait) if range.contains(&wait.as_millis())));
    }
}

#[test]
fn each_repair_is_allowed_once_and_never_after_output() {
    let mut guard = Guard::new(Policy::default());
    let refused = || Failure::new(Cause::TokenRejected);
    assert_eq!(guard.handle_repair(Repair::FreshToken, refused()), Verdict::Retry(Duration::ZERO));
    assert!(!guard.allows(Repair::FreshToken) && guard.allows(Repair::FullResend));
    guard.handle_chunk(text(0, "hi").unwrap());
    assert_eq!(guard.handle_repair(Repair::FullResend, refused()), Verdict::Fail);
}

#[test]
fn an_observer_hears_each_ending_and_cannot_break_the_stream() {
    let heard = Arc::new(Mutex::new(String::new()));
    let log = heard.clone();
    let observer = Observer::new(move |observation| {
        log.lock().unwrap().push(format!("{observation:?}").remove(0));
        panic!("a faulty hook");
    });
    let policy = Policy { observer: Some(observer), ..Policy::default() };
    let endings =
        [fail(Cause::UsageLimit), fail(Cause::AmbiguousLimit), finish(FinishReason::Stop)];
    for ending in endings {
        assert!(run(policy.clone(), &[&[text(0, "hi"), ending]]).ends_with("[hi] sent=1"));
    }
    assert_eq!(*heard.lock().unwrap(), "QRRS");
}

#[test]
fn a_foreign_provider_is_untouched_and_ours_is_not_retried() {
    let steps = vec![thought(0), fail(Cause::Cut)];
    let through = |provider| {
        let guarded = Policy::default().stabilize(provider, stream::iter(steps.clone()));
        guarded.collect::<Vec<_>>().now_or_never().unwrap()
    };
    assert_eq!(through("another"), steps);
    let ours: Vec<_> = through("dsh-codex").into_iter().map(|it| describe(it.unwrap())).collect();
    assert_eq!(ours, ["thought0", "cut0", "error:TRANSPORT[]"]);
}

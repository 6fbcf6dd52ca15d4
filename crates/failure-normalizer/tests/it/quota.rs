use std::time::{Duration, SystemTime, UNIX_EPOCH};

use holdfast_failure_normalizer::{Cause, Failure, QuotaObserver};

fn minute(count: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000 + count * 60)
}

fn after_quota(resets_at: Option<SystemTime>) -> QuotaObserver {
    let mut observer = QuotaObserver::default();
    observer
        .observe_failure(&Failure::new(Cause::UsageLimit).with_resets_at(resets_at), minute(10));
    observer
}

#[test]
fn exhaustion_lasts_until_the_reset() {
    let observer = after_quota(Some(minute(100)));
    assert_eq!(observer.state(minute(99)).as_str(), "exhausted");
    assert_eq!(observer.state(minute(100)).as_str(), "unknown");
}

#[test]
fn without_a_believable_reset_evidence_goes_stale_in_five_minutes() {
    for resets_at in [None, Some(minute(9)), Some(minute(11 + 8 * 24 * 60))] {
        let observer = after_quota(resets_at);
        assert_eq!(observer.state(minute(14)).as_str(), "exhausted");
        assert_eq!(observer.state(minute(15)).as_str(), "unknown");
    }
}

#[test]
fn an_older_observation_never_replaces_a_newer_one() {
    let mut observer = after_quota(None);
    observer.observe_success(minute(9));
    assert_eq!(observer.state(minute(11)).as_str(), "exhausted");
    observer.observe_success(minute(11));
    assert_eq!(observer.state(minute(11)).as_str(), "recent-success");
}

#[test]
fn only_a_proven_quota_marks_the_account_spent() {
    let mut observer = QuotaObserver::default();
    for cause in [Cause::Throttled, Cause::AmbiguousLimit, Cause::Overloaded] {
        observer.observe_failure(&cause.into(), minute(0));
    }
    assert_eq!(observer.state(minute(0)).as_str(), "unknown");
}

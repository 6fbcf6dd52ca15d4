//! When a quota resets, and how long to wait. A time that is not stated exactly is unknown.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use crate::envelope::Envelope;
use crate::words::rest_after;

pub(crate) fn reset(envelope: &Envelope, now: SystemTime) -> Option<SystemTime> {
    let stated = envelope.resets_at.as_deref().and_then(instant);
    stated
        .or_else(|| now.checked_add(seconds(envelope.resets_in.as_deref()?)?))
        .or_else(|| latest_spent_window(envelope))
        .or_else(|| date_in_text(&envelope.text))
}

/// The account works again only when every spent window has reset.
fn latest_spent_window(envelope: &Envelope) -> Option<SystemTime> {
    let spent = ["primary", "secondary"].into_iter().filter_map(|window| {
        let used: f64 = envelope.header(&format!("x-codex-{window}-used-percent"))?.parse().ok()?;
        let resets_at = instant(envelope.header(&format!("x-codex-{window}-reset-at"))?)?;
        (used >= 100.0).then_some(resets_at)
    });
    spent.max()
}

fn date_in_text(text: &str) -> Option<SystemTime> {
    let labels = ["reset at", "resets at", "reset on", "resets on", "try again at"];
    let rest = labels.iter().find_map(|label| rest_after(text, label))?;
    let words: Vec<&str> = leading_words(rest, 3).collect();
    match words[..] {
        [date, time, offset] => instant(date)
            .or_else(|| instant(&format!("{date} {time}")))
            .or_else(|| instant(&format!("{date} {time}{offset}"))),
        _ => instant(words.first()?).or_else(|| instant(&words.join(" "))),
    }
}

pub(crate) fn retry_after(envelope: &Envelope, now: SystemTime) -> Option<Duration> {
    let exact = envelope.header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    let standard = || {
        let value = envelope.header("retry-after")?;
        seconds(value).or_else(|| {
            let date =
                SystemTime::try_from(DateTimeParser::new().parse_timestamp(value).ok()?).ok()?;
            Some(date.duration_since(now).unwrap_or_default())
        })
    };
    let hinted = || {
        let labels = ["try again in", "retry after", "retry in"];
        let rest = labels.iter().find_map(|label| rest_after(&envelope.text, label))?;
        let parse = |count| leading_words(rest, count).collect::<String>().parse().ok();
        let wait: SignedDuration = parse(2).or_else(|| parse(1))?;
        wait.try_into().ok()
    };
    exact.or_else(standard).or_else(hinted)
}

fn leading_words(text: &str, count: usize) -> impl Iterator<Item = &str> {
    text.split_whitespace().take(count).map(|word| word.trim_end_matches(['.', ',', ')', ';']))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// Unix seconds or milliseconds, told apart by their digits, or a date with an offset.
fn instant(text: &str) -> Option<SystemTime> {
    match text.parse::<u64>() {
        Ok(count @ 1_000_000_000..10_000_000_000) => Some(UNIX_EPOCH + Duration::from_secs(count)),
        Ok(count @ 1_000_000_000_000..10_000_000_000_000) => {
            Some(UNIX_EPOCH + Duration::from_millis(count))
        }
        Ok(_) => None,
        Err(_) => text.parse::<Timestamp>().ok().filter(|at| at.as_second() > 0)?.try_into().ok(),
    }
}

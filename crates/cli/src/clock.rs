//! Times and lengths, as a person reads them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::ZonedDateTime;

use crate::terminal::locale;

/// `resets at 14:05, in 37 minutes`.
pub(crate) fn resets(at: SystemTime) -> String {
    let time = local(at);
    match at.duration_since(SystemTime::now()) {
        Ok(wait) => {
            let wait = roughly(wait);
            locale()
                .pick(format!("resets at {time}, in {wait}"), format!("{time} 重置，还有 {wait}"))
        }
        Err(_) => locale().pick(format!("reset at {time}"), format!("已于 {time} 重置")),
    }
}

/// The local time, with its date unless that is today's.
pub(crate) fn local(at: SystemTime) -> String {
    match ZonedDateTime::try_from(at) {
        Ok(at) if at.date() == ZonedDateTime::now().date() => at.strftime("%H:%M").to_string(),
        Ok(at) => at.strftime("%Y-%m-%d %H:%M").to_string(),
        Err(_) => "?".to_owned(),
    }
}

pub(crate) fn unix_seconds(at: SystemTime) -> Option<u64> {
    Some(at.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

/// A length in the largest unit that there are two of.
fn roughly(length: Duration) -> String {
    let minutes = length.as_secs().div_ceil(60);
    let unit = [24 * 60, 60].into_iter().find(|unit| minutes >= 2 * unit).unwrap_or(1);
    span((minutes + unit / 2) / unit * unit)
}

/// A length in the largest unit that divides it.
pub(crate) fn span(minutes: u64) -> String {
    let (unit, english, chinese) = [(24 * 60, "day", "天"), (60, "hour", "小时")]
        .into_iter()
        .find(|(unit, ..)| minutes >= *unit && minutes.is_multiple_of(*unit))
        .unwrap_or((1, "minute", "分钟"));
    let count = minutes / unit;
    let plural = if count == 1 { "" } else { "s" };
    locale().pick(format!("{count} {english}{plural}"), format!("{count} {chinese}"))
}

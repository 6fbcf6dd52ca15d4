//! The account's limits, in words.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use holdfast::failure_normalizer::QuotaState;
use holdfast::{Client, Failure, Locale, Window};
use jiff::ZonedDateTime;

/// Asks the backend. If it will not say, the last reply's figures follow the reason.
pub(crate) async fn report(client: &Client, locale: Locale) -> Result<String, String> {
    let failure = client.usage().await.err();
    let known = client.known();
    let mut lines = Vec::from_iter(failure.as_ref().map(|it| describe(it, locale)));
    if let Some(limits) = known.limits {
        lines.extend(limits.plan.map(|plan| locale.pick("Plan: ", "套餐：").to_owned() + &plan));
        for limit in limits.limits {
            lines.extend(limit.name);
            lines.extend(limit.windows.iter().map(|it| window(it, locale)));
        }
    }
    if let QuotaState::Exhausted { resets_at, .. } = known.quota.state(SystemTime::now()) {
        let spent = locale.pick("The quota is spent", "额度已用完");
        lines.push(spent.to_owned() + &resets(resets_at, locale));
    }
    if lines.is_empty() {
        lines.push(locale.pick("The backend reports no limit", "后端未报告任何限额").to_owned());
    }
    if failure.is_some() { Err(lines.join("\n")) } else { Ok(lines.join("\n")) }
}

/// A failure's message, with when a spent quota comes back.
pub(crate) fn describe(failure: &Failure, locale: Locale) -> String {
    failure.message(locale) + &resets(failure.resets_at(), locale)
}

fn window(window: &Window, locale: Locale) -> String {
    let length = match window.minutes {
        Some(minutes @ 1440..) => format!("{}{}", minutes / 1440, locale.pick("-day", " 天")),
        Some(minutes @ 60..) => format!("{}{}", minutes / 60, locale.pick("-hour", " 小时")),
        Some(minutes) => format!("{minutes}{}", locale.pick("-minute", " 分钟")),
        None => locale.pick("Usage", "用量").to_owned(),
    };
    let used = window.used_percent.floor();
    let at = window.resets_at.and_then(|at| UNIX_EPOCH.checked_add(Duration::from_secs(at)));
    locale.pick(format!("{length} window: {used}% used"), format!("{length}窗口：已用 {used}%"))
        + &resets(at, locale)
}

fn resets(at: Option<SystemTime>, locale: Locale) -> String {
    let at =
        at.filter(|at| *at > SystemTime::now()).and_then(|at| ZonedDateTime::try_from(at).ok());
    let time = at.map(|at| at.strftime("%Y-%m-%d %H:%M %Z").to_string());
    time.map(|time| locale.pick(format!(" (resets at {time})"), format!("（{time} 重置）")))
        .unwrap_or_default()
}

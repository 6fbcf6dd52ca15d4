//! The three carriers of usage limits. A window that cannot be read is left out: no reply is
//! worth failing over a gauge.

use std::collections::BTreeMap;

use holdfast_types::{Credits, Limit, RateLimits, Window};
use serde_json::Value;

/// Reads the `x-codex-primary-used-percent` family of headers. Their names are in lowercase.
pub(crate) fn limits_from_headers(headers: &BTreeMap<String, String>) -> Option<RateLimits> {
    let get = |name: &str| headers.get(name).map(|value| value.trim());
    let is_set = |name| get(name).map(|it| it == "1" || it.eq_ignore_ascii_case("true"));
    let mut ids: Vec<&str> = (headers.keys())
        .filter_map(|name| name.strip_prefix("x-")?.strip_suffix("-used-percent")?.rsplit_once('-'))
        .map(|(id, _)| id)
        .collect();
    ids.sort_by_key(|id| (*id != "codex", *id));
    ids.dedup();

    let limits = ids.into_iter().filter_map(|id| {
        let name = (id != "codex").then(|| get(&format!("x-{id}-limit-name")).unwrap_or(id));
        limit(name, |rank| {
            let field = |field: &str| get(&format!("x-{id}-{rank}-{field}"));
            Some(Window {
                used_percent: field("used-percent")?.parse().ok()?,
                minutes: field("window-minutes").and_then(|it| it.parse().ok()),
                resets_at: field("reset-at").and_then(|it| it.parse().ok()),
            })
        })
    });
    let credits = is_set("x-codex-credits-has-credits").map(|has_credits| Credits {
        has_credits,
        unlimited: is_set("x-codex-credits-unlimited").unwrap_or(false),
        balance: get("x-codex-credits-balance").map(str::to_owned),
    });
    let plan = get("x-codex-plan-type").map(str::to_owned);
    unless_empty(RateLimits { plan, limits: limits.collect(), credits })
}

/// Reads the reply of the usage endpoint.
pub fn limits_from_usage(json: &str) -> Option<RateLimits> {
    let report: Value = serde_json::from_str(json).ok()?;
    let others = report["additional_rate_limits"].as_array().into_iter().flatten();
    let others = others.map(|other| (other["limit_name"].as_str(), &other["rate_limit"]));
    of_report(&report, [(None, &report["rate_limit"])].into_iter().chain(others))
}

pub(crate) fn limits_from_event(json: &str) -> Option<RateLimits> {
    let report: Value = serde_json::from_str(json).ok()?;
    let name = report["metered_limit_name"].as_str().filter(|name| *name != "codex");
    let others = report["additional_rate_limits"].as_object().into_iter().flatten();
    let others = others.map(|(name, windows)| (Some(name.as_str()), windows));
    of_report(&report, [(name, &report["rate_limits"])].into_iter().chain(others))
}

fn of_report<'a>(
    report: &Value,
    limits: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
) -> Option<RateLimits> {
    let limits = limits.filter_map(|(name, windows)| {
        limit(name, |rank| {
            let window = windows.get(rank).or_else(|| windows.get(format!("{rank}_window")))?;
            let seconds = window["limit_window_seconds"].as_u64();
            Some(Window {
                used_percent: window["used_percent"].as_f64()?,
                minutes: window["window_minutes"].as_u64().or(seconds.map(|it| it.div_ceil(60))),
                resets_at: window["reset_at"].as_u64(),
            })
        })
    });
    let credits = &report["credits"];
    let credits = credits["has_credits"].as_bool().map(|has_credits| Credits {
        has_credits,
        unlimited: credits["unlimited"] == true,
        balance: credits["balance"].as_str().map(str::to_owned),
    });
    let plan = report["plan_type"].as_str().map(str::to_owned);
    unless_empty(RateLimits { plan, limits: limits.collect(), credits })
}

fn limit(name: Option<&str>, window: impl Fn(&str) -> Option<Window>) -> Option<Limit> {
    // A window of all zeros stands for no window.
    let is_real = |it: &Window| {
        it.used_percent.is_finite()
            && (it.used_percent > 0.0 || it.minutes > Some(0) || it.resets_at > Some(0))
    };
    let mut windows: Vec<_> =
        ["primary", "secondary"].into_iter().filter_map(window).filter(is_real).collect();
    windows.sort_by_key(|window| window.minutes);
    (!windows.is_empty()).then(|| Limit { name: name.map(str::to_owned), windows })
}

fn unless_empty(limits: RateLimits) -> Option<RateLimits> {
    (limits != RateLimits::default()).then_some(limits)
}

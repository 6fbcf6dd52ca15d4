use std::time::{Duration, UNIX_EPOCH};

use holdfast::{RateLimits, Window};

use super::Format;
use crate::account::{Account, unless_cancelled};
use crate::clock;
use crate::error::{Exit, Result};
use crate::terminal::{locale, print, print_json};

const BAR_CELLS: usize = 20;

pub(crate) async fn run(format: Format) -> Result<Exit> {
    let account = Account::open()?;
    let read = async |client: &holdfast::Client| Ok(client.usage().await?);
    let limits = account.with_client(async |client| unless_cancelled(read(client)).await).await?;
    if format.json {
        print_json(&limits)?
    } else {
        print(draw(&limits).join("\n"))?
    }
    Ok(Exit::Success)
}

fn draw(limits: &RateLimits) -> Vec<String> {
    let plan =
        limits.plan.as_ref().map(|plan| format!("{}{plan}", locale().pick("Plan: ", "套餐：")));
    let mut lines = Vec::from_iter(plan);
    for limit in &limits.limits {
        lines.extend(limit.name.clone());
        lines.extend(limit.windows.iter().map(bar));
    }
    if limits.limits.is_empty() {
        lines.push(locale().pick("The backend reports no limit", "后端未报告任何限额").to_owned());
    }
    if let Some(credits) = limits.credits.as_ref().filter(|it| it.has_credits || it.unlimited) {
        let balance = match credits.unlimited {
            true => locale().pick("unlimited", "不限"),
            false => credits.balance.as_deref().unwrap_or("?"),
        };
        lines.push(format!("{}{balance}", locale().pick("Credits: ", "余额：")));
    }
    lines
}

fn bar(window: &Window) -> String {
    let percent = window.used_percent.clamp(0.0, 100.0);
    // Rounded down, so that a full bar means a spent window.
    let filled = (percent / 100.0 * BAR_CELLS as f64) as usize;
    let cells = "█".repeat(filled) + &"░".repeat(BAR_CELLS - filled);
    let length = window.minutes.map_or("?".to_owned(), clock::span);
    let reset = window
        .resets_at
        .filter(|at| *at > 0)
        .and_then(|at| UNIX_EPOCH.checked_add(Duration::from_secs(at)));
    let reset = reset.map(|at| format!("  {}", clock::resets(at))).unwrap_or_default();
    format!("{length:>10}  {cells} {:>3}%{reset}", percent.floor())
}

use std::time::SystemTime;

use holdfast::authorization::{Identity, Status};
use holdfast::failure_normalizer::QuotaState;
use serde_json::json;

use super::Format;
use crate::account::{Account, token_from_environment};
use crate::clock;
use crate::error::{Exit, Result};
use crate::terminal::{Label, locale, print, print_json, say};

pub(crate) async fn run(format: Format) -> Result<Exit> {
    let account = Account::open()?;
    let (headline, signed_in, identity, expires_at) = match account.status().await? {
        Status::SignedIn { identity, expires_at } => {
            (("Signed in", "已登录"), true, identity, expires_at)
        }
        Status::Rejected(identity) => {
            (("The sign-in is no longer valid", "登录已失效"), false, identity, None)
        }
        Status::SignedOut => (("Not signed in", "尚未登录"), false, Identity::default(), None),
    };
    let quota = account.cache().await.load().quota.state(SystemTime::now());
    let resets_at = match quota {
        QuotaState::Exhausted { resets_at, .. } => resets_at,
        _ => None,
    };
    let has_own_token = token_from_environment().is_some();
    if format.json {
        print_json(&json!({
            "signed_in": signed_in,
            "source": if has_own_token { "environment" } else { "store" },
            "account_id": identity.account_id,
            "email": identity.email,
            "plan": identity.plan,
            "expires_at": expires_at.and_then(clock::unix_seconds),
            "quota": quota.as_str(),
            "quota_resets_at": resets_at.and_then(clock::unix_seconds),
        }))?;
        return Ok(Exit::Success);
    }

    let source = if has_own_token { " (HOLDFAST_ACCESS_TOKEN)" } else { "" };
    print(format_args!("{}{source}", locale().pick(headline.0, headline.1)))?;
    let reset = resets_at.map(|at| format!(", {}", clock::resets(at))).unwrap_or_default();
    let in_chinese = match quota {
        QuotaState::Exhausted { .. } => "已用完",
        QuotaState::Unknown => "未知",
        _ => "最近一次请求成功",
    };
    for (label, value) in [
        (locale().pick("E-mail:  ", "邮箱："), identity.email),
        (locale().pick("Account: ", "账号："), identity.account_id),
        (locale().pick("Plan:    ", "套餐："), identity.plan),
        (locale().pick("Expires: ", "到期："), expires_at.map(clock::local)),
        (
            locale().pick("Quota:   ", "额度："),
            signed_in.then(|| locale().pick(quota.as_str(), in_chinese).to_owned() + &reset),
        ),
    ] {
        value.map(|value| print(format_args!("{label}{value}"))).transpose()?;
    }
    if !signed_in {
        say(Label::Hint, locale().pick("Run `holdfast login`", "请运行 `holdfast login`"));
    }
    Ok(Exit::Success)
}

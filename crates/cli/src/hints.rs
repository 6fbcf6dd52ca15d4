//! What to say of a failure at a terminal, and what to do next.

use holdfast::{Cause, Code, Failure};

use crate::clock;
use crate::terminal::locale;

/// The failure's message, with its reset time and request id.
pub(crate) fn describe(failure: &Failure) -> String {
    let mut message = failure.message(locale());
    if let Some(at) = failure.resets_at() {
        message += &format!(" ({})", clock::resets(at));
    }
    if let Some(id) = failure.request_id() {
        message += &format!(" [{} {id}]", locale().pick("request", "请求"));
    }
    message
}

#[rustfmt::skip]
pub(crate) fn next_step(failure: &Failure) -> Option<String> {
    let has_own_token = crate::account::token_from_environment().is_some();
    let (english, chinese) = match (failure.cause(), failure.code()) {
        (Cause::NoAllowance, _) => ("Add credits, or use a plan that includes Codex", "请充值，或使用包含 Codex 的套餐"),
        (Cause::TokenRejected, _) if has_own_token => ("Renew HOLDFAST_ACCESS_TOKEN, or unset it and run `holdfast login`", "请更新 HOLDFAST_ACCESS_TOKEN，或取消该变量后运行 `holdfast login`"),
        (Cause::AccessDenied, _) => ("Ask the workspace's owner, or run `holdfast login` for another account", "请联系工作区所有者，或运行 `holdfast login` 换一个账号"),
        (Cause::EdgeBlocked, _) => ("Try another network, or set `proxy` in config.toml", "请换一个网络，或在 config.toml 中设置 `proxy`"),
        (Cause::UntrustedCertificate, _) => ("If a proxy inspects TLS, point SSL_CERT_FILE at its certificate", "如果代理会解密 TLS，请将 SSL_CERT_FILE 指向它的证书"),
        (Cause::ProxyRefused, _) => ("Check the name and password in the proxy's URL", "请检查代理地址中的用户名和密码"),
        (Cause::SocketRefused, _) => ("Use the `auto` or `sse` transport", "请改用 `auto` 或 `sse` 传输方式"),
        (Cause::Unreachable | Cause::ConnectTimeout, _) => ("Check the network, or set `proxy` in config.toml", "请检查网络，或在 config.toml 中设置 `proxy`"),
        (Cause::PayloadTooLarge, _) => ("Send less, or fewer images", "请减少内容或图片"),
        // Their reasons say what to do.
        (Cause::CredentialStore | Cause::SessionLog, _) => return None,
        (_, Code::Quota) => ("Ask again after the reset; `holdfast usage` shows each limit", "请在额度重置后再试；`holdfast usage` 可查看各项限额"),
        (_, Code::QuotaOrRateLimit) => ("`holdfast usage` shows whether the quota is spent", "`holdfast usage` 可查看额度是否用完"),
        (_, Code::Auth) => ("Run `holdfast login`", "请运行 `holdfast login`"),
        (_, Code::ModelUnavailable) => ("`holdfast models` lists the models on offer", "`holdfast models` 可列出可用模型"),
        (_, Code::ContextWindowExceeded) => ("Send less, or use --session, which compacts", "请减少内容，或使用会自动压缩的 --session"),
        (_, Code::PartialResponse) => ("No tool call was handed over, so it is safe to ask again", "没有交出任何工具调用，可以放心重新提问"),
        (_, Code::Policy) => ("Reword the request", "请修改请求内容"),
        (_, Code::InvalidRequest) => ("Mend the request; the same one would fail again", "请修改请求；原样重发仍会失败"),
        (_, Code::RateLimit | Code::Server | Code::Timeout | Code::Transport | Code::EmptyResponse) => ("Try again shortly", "请稍后重试"),
        (_, Code::Unknown) => ("Run it again with --verbose to see more", "加上 --verbose 重新运行可查看详情"),
    };
    Some(locale().pick(english, chinese).to_owned())
}

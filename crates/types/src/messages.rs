//! Failure sentences. One match holds both languages, so neither can lack a cause.

use crate::{Cause, Failure};

/// The language of messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Locale {
    /// English.
    #[default]
    English,
    /// Simplified Chinese.
    Chinese,
}

impl Locale {
    /// The locale for a tag such as `zh-CN` or `en_GB.UTF-8`.
    pub fn from_tag(tag: &str) -> Self {
        let language = tag.split(['-', '_', '.']).next().unwrap_or_default();
        if language.eq_ignore_ascii_case("zh") { Self::Chinese } else { Self::English }
    }

    /// Chooses between the two forms of a text.
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::English => english,
            Self::Chinese => chinese,
        }
    }
}

pub(crate) fn describe(failure: &Failure, locale: Locale) -> String {
    let (english, chinese) = sentence(failure.cause());
    let mut message = locale.pick(english, chinese).to_owned();
    if let Some(reason) = failure.reason() {
        message.extend([locale.pick(": ", "："), reason]);
    }
    let (open, close) = locale.pick((" (", ")"), ("（", "）"));
    if let Some(route) = failure.route() {
        message.extend([open, locale.pick("route: ", "线路："), route, close]);
    }
    if let Some(underlying) = failure.underlying() {
        message.extend([open, &underlying.message(locale), close]);
    }
    message
}

#[rustfmt::skip]
fn sentence(cause: Cause) -> (&'static str, &'static str) {
    use Cause::*;
    match cause {
        UsageLimit => ("This account has used up its Codex quota", "此账号的 Codex 额度已用完"),
        NoAllowance => ("This account has no Codex allowance or credits left", "此账号没有可用的 Codex 额度或余额"),
        NoCheckpoint => ("The compaction gave no usable checkpoint, so the history is unchanged", "压缩没有返回可用的检查点，历史记录保持不变"),
        NoProgress => ("Compacting cannot bring the conversation under its limit", "压缩无法使对话低于上限"),
        HistoryChanged => ("The conversation kept changing while it was being compacted", "对话在压缩期间不断变化"),
        HistoryLost => ("The checkpoint cannot be read here, and the history behind it is missing", "此处无法读取检查点，且其对应的历史记录已缺失"),
        SessionLog => ("The session's log cannot be used", "无法使用会话日志"),
        Throttled => ("The backend is limiting the rate of requests", "后端正在限制请求速率"),
        AmbiguousLimit => ("A limit was reached, either the quota or a passing rate limit", "已触发限制，可能是额度用完，也可能是临时限速"),
        Overloaded => ("The backend is overloaded", "后端负载过高"),
        ServerFault => ("The server failed", "服务器出错"),
        ConnectTimeout => ("Connecting took too long", "连接超时"),
        ReplyTimeout => ("The server did not answer in time", "服务器未及时响应"),
        IdleTimeout => ("The reply went silent for too long", "回复长时间没有新内容"),
        Unreachable => ("The server could not be reached", "无法连接到服务器"),
        Cut => ("The connection ended before the reply did", "连接在回复完成前断开"),
        MalformedEvent => ("The server sent something that cannot be read", "服务器发来了无法解析的内容"),
        ReplyTooLarge => ("The reply passed the size limit", "回复超过了大小上限"),
        EdgeBlocked => ("The network edge blocked the request before it reached the server", "请求在到达服务器前被网络边缘拦截"),
        UntrustedCertificate => ("The server's certificate is not trusted", "服务器证书不受信任"),
        ProxyRefused => ("The proxy wants a valid user name and password in its URL", "代理要求在其 URL 中提供有效的用户名和密码"),
        SocketRefused => ("No WebSocket could be opened", "无法建立 WebSocket 连接"),
        SocketExpired => ("The WebSocket is no longer usable", "WebSocket 连接已失效"),
        FrameTooLarge => ("The request is too large for a WebSocket", "请求过大，无法通过 WebSocket 发送"),
        Empty => ("The backend finished without a reply", "后端没有返回任何内容"),
        Partial => ("The reply broke off after output began, so the request was not sent again", "回复在开始输出后中断，因此没有重发请求"),
        SignedOut => ("Not signed in", "尚未登录"),
        TokenRejected => ("The access token was refused", "访问令牌被拒绝"),
        GrantRejected => ("The sign-in is no longer valid", "登录已失效"),
        AccessDenied => ("This account or workspace is denied access", "此账号或工作区无权访问"),
        CredentialStore => ("The stored sign-in cannot be used", "无法使用已保存的登录信息"),
        ContextOverflow => ("The conversation does not fit the model's context window", "对话超出了模型的上下文窗口"),
        InvalidPrompt => ("The backend refused the prompt", "后端拒绝了此提示词"),
        PolicyViolation => ("A usage policy forbids this request", "此请求违反了使用政策"),
        ContentFilter => ("A content filter stopped the reply", "回复被内容过滤器中止"),
        ModelUnavailable => ("This account cannot use the model", "此账号无法使用该模型"),
        BadRequest => ("The backend refused the request", "后端拒绝了此请求"),
        UnsupportedParameter => ("The backend refused a field of the request", "后端不接受请求中的某个字段"),
        StaleContinuation => ("The backend no longer knows the previous response", "后端已找不到上一次回复"),
        UnreadableContent => ("The backend cannot read encrypted content in the history", "后端无法读取历史中的加密内容"),
        InvalidImage => ("An image cannot be used", "无法使用其中一张图片"),
        PayloadTooLarge => ("The request has too many bytes", "请求体过大"),
        InvalidInput => ("The request was not sent", "请求未发送"),
        Unknown => ("The request failed for an unknown reason", "请求因未知原因失败"),
    }
}

use std::fmt;

use holdfast_types::{Failure, Locale};

use crate::StoreError;

/// Why a sign-in, or a call on the [`Bridge`](crate::Bridge), failed.
///
/// It holds no token, and none of the issuer's words.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The grant cannot be stored.
    Store(StoreError),
    /// The issuer could not be reached, or is at fault.
    Issuer(Failure),
    /// The user, or their workspace, said no.
    Denied,
    /// The issuer would not give tokens for the code.
    CodeRefused,
    /// Nobody finished the sign-in within 15 minutes.
    Expired,
    /// The issuer does not offer sign-in by device code.
    DeviceDisabled,
    /// The system gave no random bytes.
    NoRandomness,
    /// The pasted text is not this attempt's redirect. The attempt goes on.
    WrongRedirect,
    /// The attempt is not waiting for a redirect.
    NoRedirectExpected,
    /// The bridge does not know the attempt, or has forgotten it.
    UnknownAttempt,
    /// The bridge has as many unfinished attempts, or observers, as it allows.
    Busy,
}

impl Error {
    /// What happened and what to do, as one line in the reader's language.
    pub fn message(&self, locale: Locale) -> String {
        let (english, chinese) = match self {
            Self::Store(error) => return error.message(locale),
            Self::Issuer(failure) => {
                let reason = match failure.status() {
                    Some(status) => locale.pick(
                        format!("the sign-in server answered with HTTP {status}"),
                        format!("登录服务器返回了 HTTP {status}"),
                    ),
                    None => locale
                        .pick("the sign-in server gave no answer", "登录服务器没有响应")
                        .to_owned(),
                };
                return failure.clone().with_reason(reason).message(locale);
            }
            Self::Denied => (
                "The sign-in was declined. Try again, with an account that may use Codex",
                "登录被拒绝。请使用有权使用 Codex 的账号重试",
            ),
            Self::CodeRefused => (
                "The sign-in server refused the code, which works once and not for long. Sign in again",
                "登录服务器拒绝了授权码（它只能使用一次，且很快过期）。请重新登录",
            ),
            Self::Expired => (
                "The sign-in was not finished within 15 minutes. Sign in again",
                "登录未在 15 分钟内完成。请重新登录",
            ),
            Self::DeviceDisabled => (
                "Sign-in by device code is not enabled. Sign in with a browser",
                "设备码登录未启用。请使用浏览器登录",
            ),
            Self::NoRandomness => (
                "The system gave no random bytes, so no safe sign-in can begin",
                "系统未能提供随机数，无法安全地开始登录",
            ),
            Self::WrongRedirect => (
                "That is not where this sign-in ended. Paste the whole address, which holds `code=` and `state=`",
                "这不是本次登录最终跳转到的地址。请粘贴包含 `code=` 和 `state=` 的完整地址",
            ),
            Self::NoRedirectExpected => {
                ("This sign-in is not waiting for an address", "本次登录并未在等待地址")
            }
            Self::UnknownAttempt => {
                ("There is no such sign-in. Start a new one", "没有这次登录。请重新开始")
            }
            Self::Busy => (
                "Too many sign-in requests are under way. Try again in a moment",
                "正在处理的登录请求过多。请稍后重试",
            ),
        };
        locale.pick(english, chinese).to_owned()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Issuer(failure)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(Locale::English))
    }
}

impl std::error::Error for Error {}

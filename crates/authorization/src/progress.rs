//! All that a sign-in tells the outside.

use holdfast_types::Locale;
use serde::Serialize;

use crate::Error;

/// What has happened in an attempt since its observer last looked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// What to show, oldest first. An attempt has at most three, since none is repeated.
    pub events: Vec<Event>,
    /// How the attempt ended, once it has.
    pub outcome: Option<Outcome>,
}

/// Something to show the user. The URLs are built here, below the issuer's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Event {
    /// Sign in on this page. It may be opened on another machine; see
    /// [`Bridge::paste`](crate::Bridge::paste).
    Browser {
        /// The page.
        url: String,
    },
    /// Enter this code on this page, on any device.
    Device {
        /// The page.
        url: String,
        /// At most 32 letters, digits and hyphens.
        code: String,
    },
    /// Something worth knowing. The attempt goes on.
    Notice {
        /// Which.
        notice: Notice,
    },
}

/// A fixed remark on a sign-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Notice {
    /// No callback port could be bound, so a device code follows.
    NoCallbackPort,
    /// A redirect came that belongs to some other sign-in.
    StrayRedirect,
    /// The issuer failed to answer a poll, and is being asked again.
    IssuerUnsteady,
}

impl Notice {
    /// The remark in the reader's language.
    pub fn message(self, locale: Locale) -> &'static str {
        match self {
            Self::NoCallbackPort => locale.pick(
                "No port is free for the browser to return to, so this sign-in uses a device code",
                "没有可供浏览器回调的空闲端口，本次登录改用设备码",
            ),
            Self::StrayRedirect => locale.pick(
                "A browser came back from some other sign-in, and was ignored. Use the link above",
                "浏览器返回的是另一次登录的结果，已忽略。请使用上面的链接",
            ),
            Self::IssuerUnsteady => locale.pick(
                "The sign-in server is not answering well. Still trying",
                "登录服务器响应异常，仍在重试",
            ),
        }
    }
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The grant was stored.
    Authorized,
    /// A cancel, a newer attempt or a sign-out stopped it, and nothing was stored.
    Cancelled,
    /// It failed, and any earlier grant is as it was.
    Failed(Error),
}

use std::{fmt, io};

use holdfast_types::{Cause, Failure, Locale};

/// Why the store could not do as it was asked. It never holds a token or a record's text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// No grant is stored.
    SignedOut,
    /// The issuer refused the grant. Only a new sign-in helps.
    Rejected,
    /// A refresh failed in passing, and the grant is kept.
    Refresh(Failure),
    /// The sign-in was cancelled, or a sign-out came after it began.
    Cancelled,
    /// The text is not a [`RecordKey`](crate::RecordKey).
    InvalidKey,
    /// The record cannot be used, and is as it was.
    Record {
        /// Where it is.
        place: String,
        /// What is wrong.
        fault: Fault,
    },
}

/// What is wrong with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It holds an API key.
    ApiKey,
    /// It belongs to another provider or program.
    Foreign,
    /// It does not parse, or lacks a part.
    Damaged,
    /// A later version of the format wrote it.
    Newer,
    /// Its lock was not freed in time.
    Busy,
    /// The storage would not read it.
    Unreadable(io::ErrorKind),
    /// The storage would not lock or write it.
    Unwritable(io::ErrorKind),
}

impl Error {
    /// What happened and what to do, as one line in the reader's language.
    pub fn message(&self, locale: Locale) -> String {
        match self {
            Self::Cancelled => locale.pick("The sign-in was cancelled", "登录已取消").to_owned(),
            _ => self.to_failure(locale).message(locale),
        }
    }

    /// The same as a turn's failure, with its reason in `locale`.
    pub fn to_failure(&self, locale: Locale) -> Failure {
        match self {
            Self::SignedOut | Self::Cancelled => Cause::SignedOut.into(),
            Self::Rejected => Cause::GrantRejected.into(),
            Self::Refresh(failure) => failure.clone().with_reason(locale.pick(
                "the sign-in could not be refreshed just now, and is kept",
                "暂时无法刷新登录，登录状态已保留",
            )),
            Self::InvalidKey => Failure::invalid_input(locale.pick(
                "a record key is `scope/provider`, each 1 to 64 of a-z, 0-9, `-` and `_`",
                "记录键的格式为 `scope/provider`，每段由 1 至 64 个 a-z、0-9、`-` 或 `_` 组成",
            )),
            Self::Record { place, fault } => {
                Failure::new(Cause::CredentialStore).with_reason(fault.describe(place, locale))
            }
        }
    }

    /// Whether the grant is still good, and only the network or the storage is in the way.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Refresh(_) | Self::Record { fault: Fault::Busy | Fault::Unwritable(_), .. }
        )
    }
}

impl Fault {
    fn describe(self, place: &str, locale: Locale) -> String {
        let not_ours = |english, chinese| {
            locale.pick(
                format!("{place} {english} and was left as it is. Move it away, then sign in"),
                format!("{place} {chinese}，未作改动。请将其移走，然后登录"),
            )
        };
        match self {
            Self::ApiKey => not_ours(
                "holds an API key, not a ChatGPT sign-in,",
                "保存的是 API 密钥而非 ChatGPT 登录",
            ),
            Self::Foreign => {
                not_ours("belongs to another provider or program", "属于其他提供方或程序")
            }
            Self::Damaged => not_ours("is damaged", "已损坏"),
            Self::Newer => locale.pick(
                format!("{place} was written by a newer version. Upgrade Holdfast to use it"),
                format!("{place} 由更新的版本写入。请升级 Holdfast"),
            ),
            Self::Busy => locale.pick(
                format!("another process keeps {place} locked. Try again, or end that process"),
                format!("另一个进程一直锁定着 {place}。请重试，或结束该进程"),
            ),
            Self::Unreadable(kind) => locale.pick(
                format!("cannot read {place} ({kind}). Check its owner and permissions"),
                format!("无法读取 {place}（{kind}）。请检查其所有者和权限"),
            ),
            Self::Unwritable(kind) => locale.pick(
                format!("cannot write {place} ({kind}). Check its folder's space and permissions"),
                format!("无法写入 {place}（{kind}）。请检查所在目录的剩余空间和权限"),
            ),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(Locale::English))
    }
}

impl std::error::Error for Error {}

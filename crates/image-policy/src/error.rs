//! Why an image cannot be used, and how to say so.

use std::io;
use std::net::IpAddr;

use holdfast_types::{Failure, Locale};

/// Room for a deep path, but not for a whole data URL given in place of one.
const MAX_NAME_CHARS: usize = 300;

/// An image that cannot be used: which one, and why.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{}", self.message(Locale::English))]
pub struct ImageError {
    name: String,
    problem: Problem,
}

impl ImageError {
    pub(crate) fn new(name: &str, problem: Problem) -> Self {
        // The name ends up on a terminal.
        let printable = |c: char| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c };
        Self { name: name.chars().take(MAX_NAME_CHARS).map(printable).collect(), problem }
    }

    /// The file's name, or the URL without its user info and query.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What is wrong.
    pub fn problem(&self) -> Problem {
        self.problem
    }

    /// The name, the cause and the next step, in one line.
    pub fn message(&self, locale: Locale) -> String {
        format!("{}: {}", self.name, self.problem.message(locale))
    }
}

impl From<ImageError> for Failure {
    fn from(error: ImageError) -> Self {
        Self::invalid_input(error.to_string())
    }
}

/// What is wrong with an image, or with fetching it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Problem {
    /// The file cannot be opened or read.
    Unreadable(io::ErrorKind),
    /// There are no bytes.
    Empty,
    /// The bytes are in no known image format.
    NotAnImage,
    /// The bytes are in the named format, which cannot be read.
    Unsupported(&'static str),
    /// The format is right, but the data is cut off or corrupt.
    Damaged,
    /// The header claims more pixels than are safe to decode.
    TooManyPixels {
        /// The claimed width.
        width: u32,
        /// The claimed height.
        height: u32,
    },
    /// The file or the download is too long.
    TooManyBytes {
        /// The most bytes allowed.
        limit: u64,
    },
    /// The URL, or a redirect, is malformed, too long, not HTTP(S), or has user info.
    InvalidUrl,
    /// The URL, or a redirect, leads to this address, which is not public.
    NotPublic(IpAddr),
    /// DNS answered from `198.18.0.0/15`, as a fake-IP proxy does.
    FakeIp(IpAddr),
    /// DNS gave no address.
    NoSuchHost {
        /// Other traffic goes through a proxy, which is the likely reason.
        behind_proxy: bool,
    },
    /// The connection or its TLS handshake failed.
    Unreachable {
        /// Other traffic goes through a proxy, which is the likely reason.
        behind_proxy: bool,
    },
    /// The download ran out of time.
    Timeout {
        /// Other traffic goes through a proxy, which is the likely reason.
        behind_proxy: bool,
    },
    /// The server redirected too often.
    TooManyRedirects {
        /// The most redirects followed.
        limit: u64,
    },
    /// The server answered with this HTTP status.
    Status(u16),
    /// The server's `Content-Type` is not that of a usable image.
    MediaType,
    /// The server's `Content-Encoding` is neither gzip nor deflate.
    ContentEncoding,
    /// The connection broke during the download.
    CutOff,
    /// The queue of downloads is full.
    Busy,
    /// The fetcher has been shut down.
    ShutDown,
}

impl Problem {
    /// A stable code for scripts and hosts, the same in every language.
    pub fn code(self) -> &'static str {
        use Problem::*;
        match self {
            Unreadable(_) => "UNREADABLE_FILE",
            Empty | NotAnImage | Unsupported(_) | Damaged | MediaType => "INVALID_IMAGE",
            TooManyPixels { .. } | TooManyBytes { .. } => "IMAGE_TOO_LARGE",
            InvalidUrl => "INVALID_URL",
            NotPublic(_) | FakeIp(_) => "BLOCKED_ADDRESS",
            Timeout { .. } => "TIMEOUT",
            NoSuchHost { .. } | Unreachable { .. } | TooManyRedirects { .. } => "DOWNLOAD_FAILED",
            Status(_) | ContentEncoding | CutOff => "DOWNLOAD_FAILED",
            Busy => "TOO_MANY_REQUESTS",
            ShutDown => "ABORTED",
        }
    }

    pub(crate) fn message(self, locale: Locale) -> String {
        let ((cause_en, cause_zh), (step_en, step_zh)) = (self.cause(), self.next_step());
        locale.pick(format!("{cause_en}; {step_en}"), format!("{cause_zh}；{step_zh}"))
    }

    #[rustfmt::skip]
    fn cause(self) -> (String, String) {
        use Problem::*;
        macro_rules! say {
            ($english:literal, $chinese:literal) => { (format!($english), format!($chinese)) };
        }
        match self {
            Unreadable(kind) => say!("the file cannot be read ({kind})", "无法读取文件（{kind}）"),
            Empty => say!("the image is empty", "图片为空"),
            NotAnImage => say!("this is not an image", "这不是图片"),
            Unsupported(format) => say!("{format} is not supported", "不支持 {format}"),
            Damaged => say!("the image is damaged or cut off", "图片已损坏或不完整"),
            TooManyPixels { width, height } =>
                say!("{width}x{height} pixels is too large", "{width}x{height} 像素过大"),
            TooManyBytes { limit } => say!("the image is over {limit} bytes", "图片超过 {limit} 字节"),
            InvalidUrl => say!("the URL or its redirect is not allowed", "该网址或其重定向不被允许"),
            NotPublic(ip) => say!("{ip} is not a public address", "{ip} 不是公网地址"),
            FakeIp(ip) =>
                say!("DNS answered {ip}, as a fake-IP proxy does", "DNS 返回了 {ip}，可能来自 fake-IP 代理"),
            NoSuchHost { .. } => say!("the host's name did not resolve", "无法解析主机名"),
            Unreachable { .. } => say!("the connection or its TLS handshake failed", "连接或 TLS 握手失败"),
            Timeout { .. } => say!("the download timed out", "下载超时"),
            TooManyRedirects { limit } => say!("there are over {limit} redirects", "重定向超过 {limit} 次"),
            Status(status) => say!("the server answered HTTP {status}", "服务器返回 HTTP {status}"),
            MediaType => say!("the server did not send a usable image type", "服务器返回的不是可用的图片类型"),
            ContentEncoding => say!("the server used an unknown compression", "服务器使用了未知的压缩方式"),
            CutOff => say!("the download was cut off", "下载中断"),
            Busy => say!("too many downloads are waiting", "等待中的下载过多"),
            ShutDown => say!("downloads have been shut down", "下载功能已关闭"),
        }
    }

    fn next_step(self) -> (&'static str, &'static str) {
        use Problem::*;
        match self {
            Unreadable(_) => ("check the path and its permissions", "请检查路径和权限"),
            Empty | NotAnImage | Unsupported(_) | Damaged | MediaType => {
                ("use PNG, JPEG, WebP or GIF", "请使用 PNG、JPEG、WebP 或 GIF")
            }
            TooManyPixels { .. } | TooManyBytes { .. } => {
                ("crop it or scale it down", "请裁剪或缩小图片")
            }
            InvalidUrl => (
                "use http or https, with no user name and at most 8192 characters",
                "请使用 http 或 https，不含用户名，且不超过 8192 个字符",
            ),
            FakeIp(_) => (
                "if you run one, turn on the image setting `accept_fake_ip`",
                "如果你在使用此类代理，请开启图片设置 `accept_fake_ip`",
            ),
            NoSuchHost { behind_proxy }
            | Unreachable { behind_proxy }
            | Timeout { behind_proxy }
                if behind_proxy =>
            {
                (
                    "image downloads do not use your proxy, so save the image and attach the file",
                    "图片下载不经过代理，请先保存图片再附加文件",
                )
            }
            NoSuchHost { .. } | Unreachable { .. } | Timeout { .. } | Status(_) => {
                ("check the URL, or attach a file", "请检查网址，或改为附加文件")
            }
            NotPublic(_) | TooManyRedirects { .. } | ContentEncoding | ShutDown => {
                ("save the image and attach the file", "请先保存图片再附加文件")
            }
            CutOff | Busy => ("try again shortly", "请稍后重试"),
        }
    }
}

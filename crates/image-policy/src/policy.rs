//! Optional settings, and the complete policy that they resolve to.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Image settings as a config file or a host gives them. Whatever is left out takes its default.
///
/// The numbers are `f64`, as in JSON and JavaScript, so that a negative or fractional value
/// reaches [`resolve`](Self::resolve) and is refused under the name of its field.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    /// Pixels in one prepared image. The default is 4,194,304.
    pub max_pixels: Option<f64>,
    /// Bytes in one prepared image, before base64. The default is 1 MiB.
    pub max_bytes: Option<f64>,
    /// Bytes that the images of one request take as data URLs. The default is 20 MiB.
    pub max_request_bytes: Option<f64>,
    /// Bytes in one download, both before and after decompression. The default is 20 MiB.
    pub max_download_bytes: Option<f64>,
    /// Redirects followed for one download. The default is 3.
    pub max_redirects: Option<f64>,
    /// Time for one download, with its lookups and redirects. The default is 15,000.
    pub download_timeout_ms: Option<f64>,
    /// Accept `198.18.0.0/15` as a DNS answer, as fake-IP proxies need. The default is `false`.
    pub accept_fake_ip: Option<bool>,
}

impl ImageSettings {
    /// Checks the settings and fills in the defaults.
    ///
    /// # Errors
    ///
    /// Names the first field that is not a whole number within its range.
    pub fn resolve(&self) -> Result<ImagePolicy, SettingError> {
        let default = ImagePolicy::default();
        macro_rules! whole {
            ($field:ident, $range:expr) => {
                whole(stringify!($field), self.$field, $range)?.unwrap_or(default.$field)
            };
        }
        let max_bytes = whole!(max_bytes, 4 * KIB..=15 * MIB);
        // A request has room for at least one image, or every attachment would be shed at once.
        let one_image = max_bytes.div_ceil(3) * 4 + "data:image/jpeg;base64,".len() as u64;
        let max_request_bytes = whole!(max_request_bytes, one_image..=512 * MIB);
        Ok(ImagePolicy {
            max_pixels: whole!(max_pixels, 1..=64 * MIB),
            max_bytes,
            max_request_bytes: max_request_bytes.max(one_image),
            max_download_bytes: whole!(max_download_bytes, 1..=crate::prepare::MAX_SOURCE_BYTES),
            max_redirects: whole!(max_redirects, 1..=10),
            download_timeout_ms: whole!(download_timeout_ms, 1..=600_000),
            accept_fake_ip: self.accept_fake_ip.unwrap_or(default.accept_fake_ip),
        })
    }
}

fn whole(
    field: &'static str,
    value: Option<f64>,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, SettingError> {
    let Some(value) = value else { return Ok(None) };
    // The cast saturates, so what is negative or huge falls outside every range.
    if value.fract() == 0.0 && range.contains(&(value as u64)) {
        Ok(Some(value as u64))
    } else {
        Err(SettingError { field, value, range })
    }
}

/// A setting that is not a whole number within its range.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the image setting `{field}` is {value}; use a whole number from {} to {}, or leave it out",
    range.start(),
    range.end()
)]
pub struct SettingError {
    field: &'static str,
    value: f64,
    range: RangeInclusive<u64>,
}

impl SettingError {
    /// The field of [`ImageSettings`] at fault.
    pub fn field(&self) -> &'static str {
        self.field
    }
}

/// Every image limit, checked and complete. Use the default, or [`ImageSettings::resolve`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct ImagePolicy {
    max_pixels: u64,
    max_bytes: u64,
    max_request_bytes: u64,
    max_download_bytes: u64,
    max_redirects: u64,
    download_timeout_ms: u64,
    accept_fake_ip: bool,
}

impl Default for ImagePolicy {
    fn default() -> Self {
        Self {
            max_pixels: 2048 * 2048,
            max_bytes: MIB,
            max_request_bytes: 20 * MIB,
            max_download_bytes: 20 * MIB,
            max_redirects: 3,
            download_timeout_ms: 15_000,
            accept_fake_ip: false,
        }
    }
}

impl ImagePolicy {
    /// Pixels in one prepared image.
    pub fn max_pixels(&self) -> u64 {
        self.max_pixels
    }

    /// Bytes in one prepared image, before base64.
    pub fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    /// Bytes that the images of one request take as data URLs.
    pub fn max_request_bytes(&self) -> u64 {
        self.max_request_bytes
    }

    /// Bytes in one download, both before and after decompression.
    pub fn max_download_bytes(&self) -> u64 {
        self.max_download_bytes
    }

    /// Redirects followed for one download.
    pub fn max_redirects(&self) -> u64 {
        self.max_redirects
    }

    /// Time for one download, with its lookups and redirects.
    pub fn download_timeout(&self) -> Duration {
        Duration::from_millis(self.download_timeout_ms)
    }

    /// Whether `198.18.0.0/15` is accepted as a DNS answer.
    pub fn accepts_fake_ip(&self) -> bool {
        self.accept_fake_ip
    }
}

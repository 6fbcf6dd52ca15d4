//! `read_image` for a URL.

use holdfast::Locale;
use holdfast::image_policy::fetch::Fetcher;
use holdfast::image_policy::{ImageSettings, PreparedImage};
use serde::Deserialize;

use super::Plugin;

/// What DSH's attachment store takes. It refuses more, and shrinks nothing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    max_image_bytes: f64,
    max_image_dimension: f64,
    max_image_pixels: f64,
}

impl Plugin {
    /// Downloads an image for an attachment store with these `imageLimits`.
    ///
    /// # Errors
    /// With the words to give the model, if the URL or the image is refused.
    pub async fn fetch_image(&self, url: &str, limits: &str) -> Result<PreparedImage, String> {
        let (now, locale) = (self.now(), self.environment.locale(None));
        self.while_loaded(fetch_image(&now.fetcher, url, limits, locale), locale).await
    }
}

/// As [`Plugin::fetch_image`], with any fetcher.
///
/// # Errors
/// If the URL or the image is refused.
pub async fn fetch_image(
    fetcher: &Fetcher,
    url: &str,
    limits: &str,
    locale: Locale,
) -> Result<PreparedImage, String> {
    let limits: Limits = crate::parse(limits).map_err(|it| it.message(locale))?;
    let image = fetcher
        .fetch(url)
        .await
        .map_err(|it| format!("{}: {}", it.problem().code(), it.message(locale)))?;
    let (long, short) = (image.width().max(image.height()), image.width().min(image.height()));
    let (long, short, bytes) = (f64::from(long), f64::from(short), image.bytes().len() as f64);
    let scale = (limits.max_image_dimension / long).min(1.0);
    let pixels = (long * short * scale * scale).min(limits.max_image_pixels).floor();
    if pixels >= long * short && bytes <= limits.max_image_bytes {
        return Ok(image);
    }
    let settings = ImageSettings {
        max_pixels: Some(pixels.max(1.0)),
        max_bytes: Some(
            limits
                .max_image_bytes
                .min(bytes.max(holdfast::image_policy::ImagePolicy::default().max_bytes() as f64)),
        ),
        ..ImageSettings::default()
    };
    let policy = settings.resolve().map_err(|error| error.to_string())?;
    let shrunk = tokio::task::spawn_blocking(move || policy.prepare("image", image.bytes())).await;
    shrunk.map_err(|error| error.to_string())?.map_err(|error| error.message(locale))
}

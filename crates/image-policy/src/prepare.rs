//! One image's way from a file to something that a model can be sent.
//!
//! Metadata is cut out first, so that no decoder ever inflates or parses it. What is left is
//! decoded in full even when it fits, since only that shows the backend will be able to read it.

mod container;
mod decode;
mod encode;
mod format;
mod pixels;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::metadata::Orientation;

pub(crate) use self::format::Format;
use self::pixels::{Pixels, Size};
use crate::{ImageError, ImagePolicy, Problem};

/// The largest file read. A 200-megapixel phone photo takes about half of this.
pub(crate) const MAX_SOURCE_BYTES: u64 = 128 << 20;

/// An upright, still, opaque image within its policy's budgets, with no metadata.
#[derive(Clone, Eq, PartialEq)]
pub struct PreparedImage {
    bytes: Vec<u8>,
    format: Format,
    size: Size,
}

impl PreparedImage {
    /// The encoded file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `image/png`, `image/jpeg` or `image/webp`.
    pub fn media_type(&self) -> &'static str {
        self.format.media_type()
    }

    /// The width in pixels.
    pub fn width(&self) -> u32 {
        self.size.width
    }

    /// The height in pixels.
    pub fn height(&self) -> u32 {
        self.size.height
    }

    /// The image as the `image_url` of an `input_image` part.
    pub fn data_url(&self) -> String {
        let mut url = format!("data:{};base64,", self.media_type());
        BASE64_STANDARD.encode_string(&self.bytes, &mut url);
        url
    }
}

impl fmt::Debug for PreparedImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Size { width, height } = self.size;
        write!(f, "PreparedImage({:?}, {width}x{height}, {} bytes)", self.format, self.bytes.len())
    }
}

impl ImagePolicy {
    /// Prepares an attachment. `name` is only for the error: the bytes decide the format.
    ///
    /// The same input gives the same bytes, and preparing those again changes nothing. This can
    /// take a few hundred milliseconds of CPU, so async callers run it on a blocking thread.
    ///
    /// # Errors
    ///
    /// The bytes are empty, damaged, too large, or not PNG, JPEG, WebP or GIF.
    pub fn prepare(&self, name: &str, bytes: &[u8]) -> Result<PreparedImage, ImageError> {
        prepare(self, bytes).map_err(|problem| ImageError::new(name, problem))
    }

    /// Reads a file and [prepares](Self::prepare) it.
    ///
    /// # Errors
    ///
    /// The file cannot be read, or `prepare` refuses it.
    pub fn prepare_file(&self, path: impl AsRef<Path>) -> Result<PreparedImage, ImageError> {
        let path = path.as_ref();
        read(path)
            .and_then(|bytes| prepare(self, &bytes))
            .map_err(|problem| ImageError::new(&path.to_string_lossy(), problem))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let unreadable = |error: std::io::Error| Problem::Unreadable(error.kind());
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    check_length(length)?;
    // A pipe or a device has no length to check beforehand.
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

pub(crate) fn check_length(length: u64) -> Result<(), Problem> {
    match length {
        ..=MAX_SOURCE_BYTES => Ok(()),
        _ => Err(Problem::TooManyBytes { limit: MAX_SOURCE_BYTES }),
    }
}

pub(crate) fn prepare(policy: &ImagePolicy, bytes: &[u8]) -> Result<PreparedImage, Problem> {
    check_length(bytes.len() as u64)?;
    let format = Format::of(bytes)?;
    let file = container::strip(format, bytes).ok_or(Problem::Damaged)?;
    let decoded = decode::decode(format, &file.bytes, policy.max_pixels())?;
    let (pixels, kept_samples) = Pixels::flatten(decoded.image);

    let size = decoded.size.within(policy.max_pixels());
    let as_it_is = decoded.plain && kept_samples && file.orientation == Orientation::NoTransforms;
    // A file far longer than its raw pixels carries something else, which is not passed on.
    let max_bytes = policy.max_bytes().min(8 * size.pixels() + 4096);
    if as_it_is && size == decoded.size && file.bytes.len() as u64 <= max_bytes {
        return Ok(PreparedImage { bytes: file.bytes, format, size });
    }
    let content = match format {
        Format::Jpeg => encode::Content::Photo,
        Format::Png | Format::Gif | Format::WebP => encode::Content::Graphic,
    };
    encode::within(policy.max_bytes(), &pixels, size, file.orientation, content)
        .ok_or(Problem::Damaged)
}

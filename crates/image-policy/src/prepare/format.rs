//! What a file is, going by its bytes.

use image::ImageFormat;
use memchr::memmem;

use crate::Problem;

/// The formats that can be read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Format {
    Png,
    Jpeg,
    WebP,
    Gif,
}

impl Format {
    pub(crate) fn of(bytes: &[u8]) -> Result<Self, Problem> {
        match image::guess_format(bytes) {
            Ok(ImageFormat::Png) => Ok(Self::Png),
            Ok(ImageFormat::Jpeg) => Ok(Self::Jpeg),
            Ok(ImageFormat::WebP) => Ok(Self::WebP),
            Ok(ImageFormat::Gif) => Ok(Self::Gif),
            Ok(ImageFormat::Avif) => Err(Problem::Unsupported("AVIF")),
            Ok(ImageFormat::Bmp) => Err(Problem::Unsupported("BMP")),
            Ok(ImageFormat::Tiff) => Err(Problem::Unsupported("TIFF")),
            _ => Err(describe_other(bytes)),
        }
    }

    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::WebP => "image/webp",
            Self::Gif => "image/gif",
        }
    }
}

/// Names the files that people most often take for a usable image.
fn describe_other(bytes: &[u8]) -> Problem {
    let head = &bytes[..bytes.len().min(1024)];
    let has = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    match head {
        [] => Problem::Empty,
        [_, _, _, _, b'f', b't', b'y', b'p', ..] if has("mif1") || has("ftyphei") => {
            Problem::Unsupported("HEIC")
        }
        [b'%', b'P', b'D', b'F', ..] => Problem::Unsupported("PDF"),
        _ if has("<svg") && !has("<html") => Problem::Unsupported("SVG"),
        _ => Problem::NotAnImage,
    }
}

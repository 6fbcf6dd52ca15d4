//! Finds the best encoding within the byte budget.

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::metadata::Orientation;
use image::{ExtendedColorType, ImageEncoder};
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};

use super::pixels::{Pixels, Size};
use super::{Format, PreparedImage};

/// Below the last of these, text suffers more from ringing than it would from fewer pixels.
const QUALITIES: [u8; 3] = [85, 72, 55];

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Content {
    /// It came as a JPEG, so a lossless copy would only be larger.
    Photo,
    /// It may hold text and thin lines, so it stays lossless if it can, and keeps its chroma.
    Graphic,
}

/// Gives up quality first and pixels last. `None` only if a codec refuses.
pub(super) fn within(
    max_bytes: u64,
    source: &Pixels,
    mut size: Size,
    orientation: Orientation,
    content: Content,
) -> Option<PreparedImage> {
    loop {
        let pixels = source.render(size, orientation)?;
        let prepared = |bytes, format| Some(PreparedImage { bytes, format, size: pixels.size() });
        if content == Content::Graphic {
            let bytes = png(&pixels)?;
            if bytes.len() as u64 <= max_bytes {
                return prepared(bytes, Format::Png);
            }
        }
        let mut length = 0;
        for quality in QUALITIES {
            let bytes = jpeg(&pixels, quality, content)?;
            length = bytes.len() as u64;
            if length <= max_bytes {
                return prepared(bytes, Format::Jpeg);
            }
        }
        // Bytes go roughly with area, and aiming low makes one more round enough. This ends,
        // since a single pixel fits the smallest budget that a policy can have.
        size = size.within((size.pixels() * max_bytes / length * 7 / 8).max(1));
    }
}

fn png(pixels: &Pixels) -> Option<Vec<u8>> {
    let Size { width, height } = pixels.size();
    let colour = if pixels.is_grey() { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    let mut bytes = Vec::new();
    PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Adaptive)
        .write_image(pixels.samples(), width, height, colour)
        .ok()?;
    Some(bytes)
}

fn jpeg(pixels: &Pixels, quality: u8, content: Content) -> Option<Vec<u8>> {
    let Size { width, height } = pixels.size();
    let colour = if pixels.is_grey() { ColorType::Luma } else { ColorType::Rgb };
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, quality);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    encoder.set_sampling_factor(match content {
        Content::Photo => SamplingFactor::R_4_2_0,
        Content::Graphic => SamplingFactor::R_4_4_4,
    });
    let (width, height) = (width.try_into().ok()?, height.try_into().ok()?);
    encoder.encode(pixels.samples(), width, height, colour).ok()?;
    Some(bytes)
}

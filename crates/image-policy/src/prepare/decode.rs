//! Decodes a file's first frame, once its header has shown that to be safe.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageResult, Limits, RgbImage};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::Format;
use super::pixels::Size;
use crate::Problem;

/// Enough for two 8K screens, or a full-page screenshot of 2,880 by 23,000.
const MAX_PIXELS: u64 = 64 << 20;
/// Enough for a 200-megapixel phone photo.
const MAX_PHOTO_PIXELS: u64 = 256 << 20;
/// A camera writes a byte for every 2 to 15 pixels; a blank JPEG, one for 64 or more.
const MAX_PHOTO_PIXELS_PER_BYTE: u64 = 32;
/// The largest image at 16 bits in each of four channels.
const MAX_ALLOCATION: u64 = MAX_PIXELS * 8;

pub(super) struct Decoded {
    /// May be smaller than `size`, though never below the pixel budget.
    pub(super) image: DynamicImage,
    /// What the file's header says.
    pub(super) size: Size,
    /// The file is still, and in a colour model that every decoder reads alike.
    pub(super) plain: bool,
}

pub(super) fn decode(format: Format, file: &[u8], max_pixels: u64) -> Result<Decoded, Problem> {
    let reader = Cursor::new(file);
    let decode = || match format {
        Format::Jpeg => jpeg(file, max_pixels),
        Format::Png => first_frame(PngDecoder::with_limits(reader, limits()), true),
        Format::Gif => first_frame(GifDecoder::new(reader), false),
        Format::WebP => {
            let decoder = WebPDecoder::new(reader);
            let still = decoder.as_ref().is_ok_and(|decoder| !decoder.has_animation());
            first_frame(decoder, still)
        }
    };
    // A file that trips up a decoder stays in the history, and would end every later turn too.
    std::panic::catch_unwind(decode).unwrap_or(Err(Problem::Damaged))
}

fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_ALLOCATION);
    limits
}

fn checked_size((width, height): (u32, u32), limit: u64) -> Result<Size, Problem> {
    let size = Size { width, height };
    match size.pixels() {
        0 => Err(Problem::Damaged),
        pixels if pixels > limit => Err(Problem::TooManyPixels { width, height }),
        _ => Ok(size),
    }
}

fn first_frame(decoder: ImageResult<impl ImageDecoder>, plain: bool) -> Result<Decoded, Problem> {
    let mut decoder = decoder.map_err(|_| Problem::Damaged)?;
    let size = checked_size(decoder.dimensions(), MAX_PIXELS)?;
    let image = decoder.set_limits(limits()).and_then(|()| DynamicImage::from_decoder(decoder));
    Ok(Decoded { image: image.map_err(|_| Problem::Damaged)?, size, plain })
}

/// `image` wraps this decoder in its lenient mode, which fills a damaged file's gaps with grey.
fn jpeg(file: &[u8], max_pixels: u64) -> Result<Decoded, Problem> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(|_| Problem::Damaged)?;
    let (info, source) = decoder.info().zip(decoder.input_colorspace()).ok_or(Problem::Damaged)?;
    let limit = (file.len() as u64 * MAX_PHOTO_PIXELS_PER_BYTE).clamp(MAX_PIXELS, MAX_PHOTO_PIXELS);
    let size = checked_size((info.width.into(), info.height.into()), limit)?;

    // Scaling inside the inverse DCT spares a very large photo most of its time and memory.
    let scale = match size.pixels() / max_pixels {
        64.. => Some(JpegScale::Eighth),
        16.. => Some(JpegScale::Quarter),
        4.. => Some(JpegScale::Half),
        _ => None,
    };
    let grey = source == ColorSpace::Luma;
    let output = if grey { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options.jpeg_set_out_colorspace(output).jpeg_set_scale(scale));
    let samples = decoder.decode().map_err(|_| Problem::Damaged)?;
    let (width, height) = decoder.output_dimensions().ok_or(Problem::Damaged)?;
    let image = if grey {
        GrayImage::from_raw(width as u32, height as u32, samples).map(DynamicImage::from)
    } else {
        RgbImage::from_raw(width as u32, height as u32, samples).map(DynamicImage::from)
    };
    let plain = matches!(source, ColorSpace::Luma | ColorSpace::YCbCr | ColorSpace::RGB);
    Ok(Decoded { image: image.ok_or(Problem::Damaged)?, size, plain })
}

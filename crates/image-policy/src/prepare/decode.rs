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

/// Any file may claim this many pixels, which a blank 4K screen has. More must be paid for in bytes.
const FREE_PIXELS: u64 = 8 << 20;
/// A JPEG spends at least one bit on each block of 8 by 8.
const MAX_JPEG_PIXELS_PER_BYTE: u64 = 512;
/// Above what a blank 8-bit PNG (1,032) or GIF (about 2,700) can reach.
const MAX_PIXELS_PER_BYTE: u64 = 4096;
/// Enough for two 8K screens, or a full-page screenshot of 2,880 by 23,000.
const MAX_PIXELS: u64 = 64 << 20;
/// Enough for a 200-megapixel phone photo.
const MAX_PHOTO_PIXELS: u64 = 256 << 20;
/// A camera writes a byte for every 2 to 15 pixels; a blank JPEG, one for 64 or more.
const MAX_PHOTO_PIXELS_PER_BYTE: u64 = 32;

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
    let limit = pixel_limit(format, file.len() as u64);
    let decode = || match format {
        Format::Jpeg => jpeg(file, limit, max_pixels),
        Format::Png => first_frame(PngDecoder::with_limits(reader, limits(limit)), limit, true),
        Format::Gif => first_frame(GifDecoder::new(reader), limit, false),
        Format::WebP => {
            let decoder = WebPDecoder::new(reader);
            let still = decoder.as_ref().is_ok_and(|decoder| !decoder.has_animation());
            first_frame(decoder, limit, still)
        }
    };
    // A file that trips up a decoder stays in the history, and would end every later turn too.
    std::panic::catch_unwind(decode).unwrap_or(Err(Problem::Damaged))
}

/// The most pixels that a file of this length is believed to hold.
fn pixel_limit(format: Format, bytes: u64) -> u64 {
    let paid_for = |pixels_per_byte: u64, most| (bytes * pixels_per_byte).clamp(FREE_PIXELS, most);
    match format {
        Format::Jpeg => paid_for(MAX_JPEG_PIXELS_PER_BYTE, MAX_PIXELS)
            .max(paid_for(MAX_PHOTO_PIXELS_PER_BYTE, MAX_PHOTO_PIXELS)),
        Format::Png | Format::Gif | Format::WebP => paid_for(MAX_PIXELS_PER_BYTE, MAX_PIXELS),
    }
}

/// Also bounds what the header does not show, such as a GIF frame larger than its screen.
fn limits(pixels: u64) -> Limits {
    let mut limits = Limits::default();
    // Four channels of 16 bits.
    limits.max_alloc = Some(pixels * 8);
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

fn first_frame(
    decoder: ImageResult<impl ImageDecoder>,
    limit: u64,
    plain: bool,
) -> Result<Decoded, Problem> {
    let mut decoder = decoder.map_err(|_| Problem::Damaged)?;
    let size = checked_size(decoder.dimensions(), limit)?;
    let image =
        decoder.set_limits(limits(limit)).and_then(|()| DynamicImage::from_decoder(decoder));
    Ok(Decoded { image: image.map_err(|_| Problem::Damaged)?, size, plain })
}

/// `image` wraps this decoder in its lenient mode, which fills a damaged file's gaps with grey.
fn jpeg(file: &[u8], limit: u64, max_pixels: u64) -> Result<Decoded, Problem> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(|_| Problem::Damaged)?;
    let (info, source) = decoder.info().zip(decoder.input_colorspace()).ok_or(Problem::Damaged)?;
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

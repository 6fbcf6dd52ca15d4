//! Opaque 8-bit pixels: how any image becomes them, and how they are shrunk and turned.

use std::borrow::Cow;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, RgbImage, RgbaImage};

/// The longest side that libjpeg reads.
const MAX_SIDE: u32 = 65_500;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Size {
    pub(super) width: u32,
    pub(super) height: u32,
}

impl Size {
    pub(super) fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// The largest size of this shape within the budget. Budgeting the area, not the sides, is
    /// what keeps a tall screenshot wide enough to read.
    pub(super) fn within(self, max_pixels: u64) -> Self {
        let longest = self.width.max(self.height);
        if self.pixels() <= max_pixels && longest <= MAX_SIDE {
            return self;
        }
        let by_area = (max_pixels as f64 / self.pixels() as f64).sqrt();
        let scale = by_area.min(f64::from(MAX_SIDE) / f64::from(longest));
        // A side that rounds up to one pixel leaves the other the whole budget, and no more.
        let side = |side: u32| ((f64::from(side) * scale) as u64).clamp(1, max_pixels) as u32;
        Self { width: side(self.width), height: side(self.height) }
    }
}

/// Always `ImageLuma8` or `ImageRgb8`.
#[derive(Clone)]
pub(super) struct Pixels(DynamicImage);

impl Pixels {
    /// Also says whether the samples are still those of the file: 8-bit, with nothing see-through.
    pub(super) fn flatten(image: DynamicImage) -> (Self, bool) {
        let colour = image.color();
        let eight_bit = colour.bytes_per_pixel() == colour.channel_count();
        let (image, opaque) = if colour.has_alpha() {
            let (image, opaque) = onto_backdrop(image.into_rgba8());
            (image.into(), opaque)
        } else if colour.has_color() {
            (image.into_rgb8().into(), true)
        } else {
            (image.into_luma8().into(), true)
        };
        (Self(image), eight_bit && opaque)
    }

    pub(super) fn size(&self) -> Size {
        Size { width: self.0.width(), height: self.0.height() }
    }

    pub(super) fn samples(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(super) fn is_grey(&self) -> bool {
        !self.0.color().has_color()
    }

    /// Shrinks to `size` and then turns upright, which moves fewer pixels than the other order.
    pub(super) fn render(&self, size: Size, orientation: Orientation) -> Option<Cow<'_, Self>> {
        let Size { width, height } = size;
        let mut pixels = if size == self.size() {
            Cow::Borrowed(self)
        } else if self.is_grey() {
            Cow::Owned(Self(GrayImage::from_raw(width, height, self.resize::<U8>(size)?)?.into()))
        } else {
            Cow::Owned(Self(RgbImage::from_raw(width, height, self.resize::<U8x3>(size)?)?.into()))
        };
        if orientation != Orientation::NoTransforms {
            pixels.to_mut().0.apply_orientation(orientation);
        }
        Some(pixels)
    }

    fn resize<P: PixelTrait>(&self, size: Size) -> Option<Vec<u8>> {
        let Size { width, height } = self.size();
        let source = TypedImageRef::<P>::from_buffer(width, height, self.samples()).ok()?;
        let mut samples = vec![0; size.pixels() as usize * size_of::<P>()];
        let mut target =
            TypedImage::<P>::from_buffer(size.width, size.height, &mut samples).ok()?;
        let algorithm = if width.max(height) <= 16 * MAX_SIDE {
            ResizeAlg::Convolution(FilterType::Lanczos3)
        } else {
            // The filter's weights take 48 bytes for each pixel of a side: gigabytes, for a sliver.
            ResizeAlg::Nearest
        };
        let options = ResizeOptions::new().resize_alg(algorithm);
        Resizer::new().resize_typed(&source, &mut target, &options).ok()?;
        Some(samples)
    }
}

/// Blends onto white, or onto dark grey if what is drawn is so light that white would hide it.
/// Also says whether the image was opaque already.
fn onto_backdrop(image: RgbaImage) -> (RgbImage, bool) {
    let (source, _) = image.as_chunks::<4>();
    let mut flat = RgbImage::new(image.width(), image.height());
    let pairs = flat.as_chunks_mut::<3>().0.iter_mut().zip(source);
    let opaque = source.iter().all(|&[.., alpha]| alpha == u8::MAX);
    if opaque {
        pairs.for_each(|(to, &[red, green, blue, _])| *to = [red, green, blue]);
    } else {
        let backdrop = if is_light(source) { 32 } else { 255 };
        for (to, &[red, green, blue, alpha]) in pairs {
            let alpha = u16::from(alpha);
            let blend = |c| ((u16::from(c) * alpha + backdrop * (255 - alpha) + 127) / 255) as u8;
            *to = [blend(red), blend(green), blend(blue)];
        }
    }
    (flat, opaque)
}

fn is_light(pixels: &[[u8; 4]]) -> bool {
    let (mut light, mut coverage) = (0, 0);
    for pixel in pixels {
        let [red, green, blue, alpha] = pixel.map(u64::from);
        light += (2 * red + 5 * green + blue) / 8 * alpha;
        coverage += alpha;
    }
    light > 200 * coverage
}

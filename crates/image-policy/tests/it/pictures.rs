//! Synthetic images, and ways to look at prepared ones.

use std::io::Cursor;

use holdfast_image_policy::{ImagePolicy, ImageSettings, PreparedImage};
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use jpeg_encoder::{ColorType, Encoder};
use zune_jpeg::zune_core::bytestream::ZCursor;

/// Stands for a location, or anything else private.
pub const SECRET: &[u8] = b"51.5007N 0.1246W";
const CORNERS: [[u8; 3]; 4] = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]];

pub fn policy(settings: serde_json::Value) -> ImagePolicy {
    serde_json::from_value::<ImageSettings>(settings).unwrap().resolve().unwrap()
}

/// A different colour in each quarter, so that every turn and flip shows.
pub fn card(width: u32, height: u32) -> DynamicImage {
    let colour = |x, y| Rgb(CORNERS[(y * 2 / height * 2 + x * 2 / width) as usize]);
    RgbImage::from_fn(width, height, colour).into()
}

pub fn noise(width: u32, height: u32, seed: u64) -> DynamicImage {
    let mut random = fastrand::Rng::with_seed(seed);
    RgbImage::from_fn(width, height, |_, _| Rgb([(); 3].map(|()| random.u8(..)))).into()
}

pub fn file(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    if format == ImageFormat::Jpeg {
        return jpeg(image, |_| {});
    }
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn png(image: &DynamicImage) -> Vec<u8> {
    file(image, ImageFormat::Png)
}

/// Four channels are taken to be CMYK.
pub fn jpeg(image: &DynamicImage, set_up: impl FnOnce(&mut Encoder<&mut Vec<u8>>)) -> Vec<u8> {
    let colour = match image.color().channel_count() {
        1 => ColorType::Luma,
        3 => ColorType::Rgb,
        _ => ColorType::Cmyk,
    };
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 90);
    set_up(&mut encoder);
    encoder.encode(image.as_bytes(), image.width() as u16, image.height() as u16, colour).unwrap();
    bytes
}

/// A TIFF directory that holds an orientation, followed by the secret.
pub fn exif(orientation: u8) -> Vec<u8> {
    [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7], SECRET].concat()
}

pub fn png_chunk(kind: &[u8], body: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(&[kind, body].concat());
    [&(body.len() as u32).to_be_bytes(), kind, body, &crc.sum().to_be_bytes()].concat()
}

pub fn pixels(bytes: &[u8]) -> RgbImage {
    if image::guess_format(bytes).unwrap() != ImageFormat::Jpeg {
        return image::load_from_memory(bytes).unwrap().into_rgb8();
    }
    let mut decoder = zune_jpeg::JpegDecoder::new(ZCursor::new(bytes));
    let samples = decoder.decode().unwrap();
    let (width, height) = decoder.dimensions().unwrap();
    RgbImage::from_raw(width as u32, height as u32, samples).unwrap()
}

/// Prepares `bytes`, and checks what must hold for every image.
#[track_caller]
pub fn prepared(policy: &ImagePolicy, bytes: &[u8]) -> PreparedImage {
    let image = policy.prepare("test", bytes).unwrap();
    assert!(image.bytes().len() as u64 <= policy.max_bytes(), "{image:?}");
    assert!(u64::from(image.width() * image.height()) <= policy.max_pixels(), "{image:?}");
    assert_eq!(pixels(image.bytes()).dimensions(), (image.width(), image.height()));
    assert_eq!(image::guess_format(image.bytes()).unwrap().to_mime_type(), image.media_type());
    assert!(!image.bytes().windows(SECRET.len()).any(|window| window == SECRET));
    assert_eq!(policy.prepare("again", bytes).unwrap(), image);
    assert_eq!(policy.prepare("twice", image.bytes()).unwrap(), image);
    image
}

#[track_caller]
pub fn assert_upright_card(image: &PreparedImage) {
    let pixels = pixels(image.bytes());
    for ((x, y), expected) in [(1, 1), (3, 1), (1, 3), (3, 3)].into_iter().zip(CORNERS) {
        let Rgb(seen) = pixels[(pixels.width() * x / 4, pixels.height() * y / 4)];
        let close = seen.iter().zip(expected).all(|(seen, expected)| seen.abs_diff(expected) < 12);
        assert!(close, "{seen:?} should be {expected:?} in {image:?}");
    }
}

use holdfast_image_policy::ImagePolicy;
use image::ImageFormat::{Gif, Jpeg, Png, WebP};
use image::codecs::gif::GifEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::{DynamicImage, Frame, ImageEncoder, Rgb, RgbImage, Rgba, RgbaImage};
use serde_json::json;

use crate::pictures::*;

/// One policy that leaves a test card its size, and two that shrink it.
fn policies() -> [ImagePolicy; 3] {
    [1 << 22, 4000, 300].map(|pixels| policy(json!({"max_pixels": pixels})))
}

fn with_exif(image: &DynamicImage, orientation: u8) -> [Vec<u8>; 3] {
    fn write(image: &DynamicImage, orientation: u8, mut encoder: impl ImageEncoder) {
        encoder.set_exif_metadata(exif(orientation)).unwrap();
        image.write_with_encoder(encoder).unwrap();
    }
    let (mut png, mut webp) = (Vec::new(), Vec::new());
    write(image, orientation, PngEncoder::new(&mut png));
    write(image, orientation, WebPEncoder::new_lossless(&mut webp));
    [jpeg(image, |encoder| encoder.add_exif_metadata(&exif(orientation)).unwrap()), png, webp]
}

#[test]
fn every_exif_orientation_arrives_upright() {
    let card = card(96, 64);
    let stored = [
        card.clone(),
        card.fliph(),
        card.rotate180(),
        card.flipv(),
        card.rotate90().fliph(),
        card.rotate270(),
        card.rotate270().fliph(),
        card.rotate90(),
    ];
    for (stored, orientation) in stored.iter().zip(1..) {
        for bytes in with_exif(stored, orientation) {
            for policy in policies() {
                let image = prepared(&policy, &bytes);
                assert_upright_card(&image);
                assert!(image.width() > image.height());
            }
        }
    }
}

#[test]
fn every_kind_of_file_arrives_upright_and_within_budget() {
    let card = card(96, 64);
    let mut inks = card.to_rgba8();
    inks.pixels_mut().for_each(|Rgba(ink)| *ink = ink.map(|light| 255 - light));
    let mut gif = Vec::new();
    let frames = [card.to_rgba8(), card.flipv().to_rgba8()].map(Frame::new);
    GifEncoder::new(&mut gif).encode_frames(frames).unwrap();
    let files = [
        jpeg(&inks.into(), |_| {}),
        jpeg(&card, |encoder| encoder.set_progressive(true)),
        jpeg(&card, |encoder| encoder.set_restart_interval(2)),
        png(&card.to_rgb16().into()),
        png(&card.to_rgba16().into()),
        file(&card, WebP),
        gif,
    ];
    for bytes in files {
        policies().iter().for_each(|policy| assert_upright_card(&prepared(policy, &bytes)));
    }
}

#[test]
fn an_animation_becomes_its_first_frame() {
    let frames = [card(32, 32), card(32, 32).flipv()];
    let mut apng = Vec::new();
    let mut encoder = png::Encoder::new(&mut apng, 32, 32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_animated(2, 0).unwrap();
    let mut writer = encoder.write_header().unwrap();
    frames.iter().for_each(|frame| writer.write_image_data(frame.as_bytes()).unwrap());
    writer.finish().unwrap();

    let chunk =
        |kind: &[u8], body: &[u8]| [kind, &(body.len() as u32).to_le_bytes(), body].concat();
    let size = [31, 0, 0, 31, 0, 0];
    let mut webp = [&b"WEBP"[..], &chunk(b"VP8X", &[&[2, 0, 0, 0][..], &size].concat())].concat();
    webp.extend(chunk(b"ANIM", &[0; 6]));
    for frame in &frames {
        let body = [&[0; 6][..], &size, &[50, 0, 0, 2], &file(frame, WebP)[12..]].concat();
        webp.extend(chunk(b"ANMF", &body));
    }

    for bytes in [apng, chunk(b"RIFF", &webp)] {
        let image = prepared(&ImagePolicy::default(), &bytes);
        assert_upright_card(&image);
        assert!(!image.bytes().windows(4).any(|name| name == b"acTL" || name == b"ANMF"));
    }
}

#[test]
fn an_image_that_fits_keeps_its_bytes() {
    let colour = noise(40, 30, 1);
    for image in [&colour, &colour.to_luma8().into()] {
        for bytes in [Png, Jpeg, WebP].map(|format| file(image, format)) {
            assert_eq!(ImagePolicy::default().prepare("fits", &bytes).unwrap().bytes(), bytes);
        }
    }
    let opaque = png(&colour.to_rgba8().into());
    assert_eq!(prepared(&ImagePolicy::default(), &opaque).bytes(), opaque);
}

#[test]
fn metadata_is_dropped_wherever_it_hides_and_the_pixels_stay() {
    let image = noise(40, 30, 2);
    let mut files = with_exif(&image, 1).to_vec();
    files.extend(
        (1..=15).map(|app| jpeg(&image, |e| e.add_app_segment(app, SECRET.into()).unwrap())),
    );
    let (jpeg, png) = (file(&image, Jpeg), png(&image));
    let (scan, end) = jpeg.split_at(jpeg.len() - 2);
    files.push([scan, b"\xFF\xFE\0\x12", SECRET, end].concat());
    let (header, rest) = png.split_at(33);
    files.push([header, &png_chunk(b"tEXt", &[b"Place\0", SECRET].concat()), rest].concat());
    files.extend([Png, Jpeg, WebP, Gif].map(|format| [&file(&image, format), SECRET].concat()));
    for bytes in files {
        assert_eq!(pixels(prepared(&ImagePolicy::default(), &bytes).bytes()), pixels(&bytes));
    }
}

#[test]
fn what_is_drawn_on_a_transparent_image_stays_visible() {
    for (ink, backdrop) in [(0, 255), (255, 32)] {
        let logo = RgbaImage::from_fn(2, 1, |x, _| Rgba([ink, ink, ink, [255, 0][x as usize]]));
        let flat = pixels(prepared(&ImagePolicy::default(), &png(&logo.into())).bytes());
        assert_eq!([flat[(0, 0)], flat[(1, 0)]], [Rgb([ink; 3]), Rgb([backdrop; 3])]);
    }
}

#[test]
fn a_tall_screenshot_keeps_its_shape_and_its_strokes() {
    let page = RgbImage::from_fn(100, 2400, |x, _| Rgb([if x % 8 < 4 { 0 } else { 255 }; 3]));
    let image = prepared(&policy(json!({"max_pixels": 60_000})), &png(&page.into()));
    assert_eq!((image.width(), image.height(), image.media_type()), (50, 1200, "image/png"));
    let pixels = pixels(image.bytes());
    assert!(pixels[(20, 600)].0[0] < 50 && pixels[(22, 600)].0[0] > 205);
}

#[test]
fn quality_is_given_up_before_pixels() {
    let bytes = png(&noise(128, 128, 3));
    let roomy = prepared(&policy(json!({"max_bytes": 24_000})), &bytes);
    assert_eq!((roomy.width(), roomy.media_type()), (128, "image/jpeg"));
    let tight = prepared(&policy(json!({"max_bytes": 4096})), &bytes);
    assert!((40..128).contains(&tight.width()), "{tight:?}");
}

#[test]
fn any_shape_meets_any_budget() {
    let mut random = fastrand::Rng::with_seed(4);
    for seed in 0..60 {
        let mut side = || 1 + (random.u32(..150) >> random.u32(..8));
        let bytes = file(&noise(side(), side(), seed), [Png, Jpeg, WebP][seed as usize % 3]);
        let max_pixels = 1 + (random.u32(..9000) >> random.u32(..14));
        prepared(&policy(json!({"max_pixels": max_pixels, "max_bytes": 4096})), &bytes);
    }
    assert!(prepared(&ImagePolicy::default(), &png(&card(70_000, 1))).width() <= 65_500);
}

use holdfast_image_policy::{ImagePolicy, Problem};
use holdfast_types::Locale;
use image::ImageFormat::{Gif, Jpeg, Png, WebP};

use crate::pictures::*;

fn problem(bytes: &[u8]) -> Problem {
    ImagePolicy::default().prepare("test", bytes).unwrap_err().problem()
}

#[test]
fn a_bad_attachment_is_refused_with_its_name_and_the_formats_that_work() {
    let cases: [(&[u8], _); 6] = [
        (b"", Problem::Empty),
        (b"shopping list", Problem::NotAnImage),
        (b"\xEF\xBB\xBF<?xml version='1.0'?>\r\n<svg/>", Problem::Unsupported("SVG")),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", Problem::Unsupported("HEIC")),
        (b"%PDF-1.7", Problem::Unsupported("PDF")),
        (b"\x89PNG\r\n\x1a\nand then nothing of use", Problem::Damaged),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("holiday.png");
    for (bytes, expected) in cases {
        std::fs::write(&path, bytes).unwrap();
        let error = ImagePolicy::default().prepare_file(&path).unwrap_err();
        assert_eq!(error.problem(), expected);
        assert!(error.to_string().ends_with("use PNG, JPEG, WebP or GIF"), "{error}");
        assert!(error.to_string().contains("holiday.png: "), "{error}");
        assert!(error.message(Locale::Chinese).ends_with("请使用 PNG、JPEG、WebP 或 GIF"));
    }
}

#[test]
fn a_file_is_judged_by_its_bytes_and_its_length() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    let prepare = || ImagePolicy::default().prepare_file(&path).map_err(|error| error.problem());
    assert_eq!(prepare(), Err(Problem::Unreadable(std::io::ErrorKind::NotFound)));
    std::fs::write(&path, file(&card(8, 8), Jpeg)).unwrap();
    assert_eq!(prepare().unwrap().media_type(), "image/jpeg");
    std::fs::File::create(&path).unwrap().set_len((128 << 20) + 1).unwrap();
    assert_eq!(prepare(), Err(Problem::TooManyBytes { limit: 128 << 20 }));
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let error = ImagePolicy::default().prepare("a\x1b[2J\n.png", b"").unwrap_err();
    assert_eq!(error.name(), "a\u{FFFD}[2J\u{FFFD}.png");
}

#[test]
fn a_file_that_was_cut_off_is_damaged() {
    for bytes in [Png, Jpeg, WebP, Gif].map(|format| file(&noise(32, 32, 1), format)) {
        for length in (16..bytes.len() - 8).step_by(97) {
            assert_eq!(problem(&bytes[..length]), Problem::Damaged);
        }
    }
    let jpeg = file(&noise(64, 64, 1), Jpeg);
    assert_eq!(problem(&[&jpeg[..jpeg.len() / 2], b"\xFF\xD9"].concat()), Problem::Damaged);
}

#[test]
fn corrupt_bytes_give_an_error_or_an_image_that_passes_again() {
    let mut random = fastrand::Rng::with_seed(5);
    let policy = policy(serde_json::json!({"max_pixels": 400}));
    for clean in [Png, Jpeg, WebP, Gif].map(|format| file(&noise(16, 16, 1), format)) {
        for _ in 0..150 {
            let mut bytes = clean.clone();
            bytes[random.usize(..clean.len())] = random.u8(..);
            if let Ok(image) = policy.prepare("corrupt", &bytes) {
                assert_eq!(policy.prepare("again", image.bytes()).unwrap(), image);
            }
        }
    }
}

/// None of these files has the pixels that it claims. 8,000 a side would do for one that had.
#[test]
fn a_pixel_bomb_is_refused_from_its_header() {
    for side in [8000_u16, 16_000] {
        let [png, mut jpeg, mut webp, mut gif] =
            [Png, Jpeg, WebP, Gif].map(|f| file(&card(8, 8), f));
        let header = [&[0, 0][..], &side.to_be_bytes()].concat().repeat(2);
        let header = png_chunk(b"IHDR", &[&header, &png[24..29]].concat());
        let png = [&png[..8], &header, &png[33..]].concat();
        let frame = jpeg.windows(2).position(|marker| marker == b"\xFF\xC0").unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice(&side.to_be_bytes().repeat(2));
        webp[21..25].copy_from_slice(&(u32::from(side - 1) * (1 + (1 << 14))).to_le_bytes());
        gif[6..10].copy_from_slice(&side.to_le_bytes().repeat(2));
        for bytes in [png, jpeg, webp, gif] {
            assert_eq!(
                problem(&bytes),
                Problem::TooManyPixels { width: side.into(), height: side.into() }
            );
        }
    }
}

#[test]
fn surplus_in_a_png_is_not_passed_on() {
    let png = png(&card(8, 8));
    let (pixels, end) = png.split_at(png.len() - 12);
    let padded = [pixels, &png_chunk(b"IDAT", &SECRET.repeat(1000)), end].concat();
    assert_upright_card(&prepared(&ImagePolicy::default(), &padded));
}

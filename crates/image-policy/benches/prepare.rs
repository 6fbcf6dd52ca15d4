//! CPU time to prepare a phone photo and a 4K screenshot, and to fit a long history again.
//!
//! The synthetic inputs are left in `target/tmp`, for `pi-resize.mjs` to give Pi the same work.

#![allow(clippy::unwrap_used, missing_docs)]

use std::path::Path;
use std::time::Duration;

use cpu_time::ProcessTime;
use criterion::{Bencher, Criterion, SamplingMode, criterion_group, criterion_main};
use holdfast_image_policy::{ImageFitter, ImagePolicy};
use holdfast_types::{Item, Part, Role};
use image::{ImageFormat, Rgb, RgbImage};

/// Slow waves under sensor noise, which compress about as well as a real photo.
fn photo(width: u32, height: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let image = RgbImage::from_fn(width, height, |x, y| {
        let (x, y) = (x as f32, y as f32);
        let detail = 18.0 * (x / 5.0 + 4.0 * (y / 31.0).sin()).sin() + 16.0 * random.f32();
        Rgb([310.0, 470.0, 730.0].map(|p| (120.0 + 70.0 * ((x + y) / p).sin() + detail) as u8))
    });
    let mut bytes = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut bytes, 89);
    encoder.encode(&image, width as u16, height as u16, jpeg_encoder::ColorType::Rgb).unwrap();
    bytes
}

/// Two columns of ragged, coloured lines in an alphabet of 64 made-up glyphs.
fn screenshot(width: u32, height: u32) -> Vec<u8> {
    const INKS: [[u8; 4]; 3] = [[30, 30, 30, 255], [0, 80, 200, 255], [170, 20, 60, 255]];
    let pick = |seed: u32, below: u32| fastrand::Rng::with_seed(seed.into()).u32(..below);
    let image = image::RgbaImage::from_fn(width, height, |x, y| {
        let (column, line) = (x / 16, y / 40 * 2 + x / 1920);
        let (dot_x, dot_y) = (x % 16 / 2, y % 40 / 3);
        let glyph = pick(line * 1000 + column, 76);
        let in_text = column % 120 < pick(line, 110) && glyph < 64 && dot_x < 6 && dot_y < 7;
        let inked = in_text && pick(glyph * 64 + dot_y * 8 + dot_x, 5) < 2;
        image::Rgba(if inked { INKS[pick(line + column / 9, 3) as usize] } else { [255; 4] })
    });
    let mut bytes = std::io::Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn in_cpu_time<T>(bencher: &mut Bencher<'_>, work: impl Fn() -> T) {
    bencher.iter_custom(|rounds| {
        let start = ProcessTime::now();
        (0..rounds).for_each(|_| drop(std::hint::black_box(work())));
        start.elapsed()
    });
}

fn images(criterion: &mut Criterion) {
    let policy = ImagePolicy::default();
    let mut group = criterion.benchmark_group("images");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));

    for (name, bytes) in [("photo.jpg", photo(4032, 3024)), ("screen.png", screenshot(3840, 2160))]
    {
        std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), &bytes).unwrap();
        let prepare = || policy.prepare(name, &bytes).unwrap().data_url();
        group.bench_function(name, |bencher| in_cpu_time(bencher, prepare));
    }

    // Every twentieth item holds an image, and the longer history has to shed most of them.
    let url = policy.prepare("photo", &photo(1280, 960)).unwrap().data_url();
    let item = |at| match at % 20 {
        0 => Item::message(Role::User, &[Part::Image { url: url.as_str().into(), detail: None }]),
        _ => Item::user("And then?"),
    };
    for length in [400, 4000] {
        let history: Vec<_> = (0..length).map(item).collect();
        let fitter = ImageFitter::new(policy);
        fitter.fit(&history);
        let fit = || fitter.fit(&history);
        group.bench_function(format!("refit-{length}"), |bencher| in_cpu_time(bencher, fit));
    }
}

criterion_group!(benches, images);
criterion_main!(benches);

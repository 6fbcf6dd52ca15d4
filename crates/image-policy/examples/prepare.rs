//! Writes what a model would be sent for an image: `prepare IN OUT`.

#![allow(clippy::print_stderr)]

use holdfast_image_policy::ImagePolicy;

fn main() -> Result<(), String> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [input, output] = &arguments[..] else { return Err("usage: prepare IN OUT".into()) };
    let image = ImagePolicy::default().prepare_file(input).map_err(|error| error.to_string())?;
    eprintln!("{image:?}");
    std::fs::write(output, image.bytes()).map_err(|error| error.to_string())
}

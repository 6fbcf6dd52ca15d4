//! Copies a file without its metadata, leaving the compressed pixels untouched.
//!
//! Each format keeps a short list of what decoding needs. Everything else goes, whatever follows
//! the end marker included: that is where phones put previews, depth maps and motion clips.

use image::metadata::Orientation;

use super::Format;

pub(super) struct Stripped {
    pub(super) bytes: Vec<u8>,
    pub(super) orientation: Orientation,
}

/// `None` if the file ends early or its lengths do not add up.
pub(super) fn strip(format: Format, file: &[u8]) -> Option<Stripped> {
    let mut bytes = Vec::new();
    let exif = match format {
        Format::Jpeg => jpeg(file, &mut bytes)?,
        Format::Png => png(file, &mut bytes)?,
        Format::WebP => webp(file, &mut bytes)?,
        // A GIF is always encoded afresh, which leaves its comments behind.
        Format::Gif => {
            bytes.extend(file);
            &[]
        }
    };
    let orientation = Orientation::from_exif_chunk(exif.strip_prefix(EXIF).unwrap_or(exif));
    Some(Stripped { bytes, orientation: orientation.unwrap_or(Orientation::NoTransforms) })
}

const EXIF: &[u8] = b"Exif\0\0";

// Each function below writes the bare file to `out` and returns the EXIF block, empty if none.

fn jpeg<'a>(file: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    const START_OF_SCAN: u8 = 0xDA;
    const END_OF_IMAGE: u8 = 0xD9;
    const BARE_JFIF: &[u8] = b"\xFF\xE0\0\x10JFIF\0\x01\x02\0\0\x01\0\x01\0\0";

    let mut exif: &[u8] = &[];
    let (start, mut rest) = file.split_at_checked(2)?;
    out.extend(start);
    let mut in_scan = false;
    loop {
        // Stuffed zeros, restart markers and fill bytes do not begin a segment.
        let at = memchr::memchr_iter(0xFF, rest)
            .find(|at| !matches!(rest.get(at + 1), Some(0x00 | 0xD0..=0xD7 | 0xFF)))?;
        if in_scan {
            out.extend(&rest[..at]);
        }
        rest = &rest[at..];
        let marker = *rest.get(1)?;
        if marker == END_OF_IMAGE {
            out.extend(&rest[..2]);
            return Some(exif);
        }
        let length = u16::from_be_bytes(*rest.get(2..)?.first_chunk()?);
        let segment = rest.split_off(..2 + usize::from(length))?;
        let body = segment.get(4..)?;
        match marker {
            // These two say how the colours are coded. A JFIF segment may also hold a thumbnail.
            0xE0 if body.starts_with(b"JFIF\0") => out.extend(BARE_JFIF),
            0xEE if body.starts_with(b"Adobe") => {
                out.extend(b"\xFF\xEE\0\x0E".iter().chain(body.get(..12)?));
            }
            0xE1 if exif.is_empty() && body.starts_with(EXIF) => exif = body,
            // Frame headers, tables and scans.
            0xC0..=0xDF => out.extend(segment),
            _ => {}
        }
        in_scan = marker == START_OF_SCAN;
    }
}

fn png<'a>(mut file: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let mut exif: &[u8] = &[];
    out.extend(file.split_off(..8)?);
    loop {
        let length = u32::from_be_bytes(*file.first_chunk()?) as usize;
        let chunk = file.split_off(..length.checked_add(12)?)?;
        match &chunk[4..8] {
            // Without its animation chunks, an APNG is a still PNG of its default image.
            b"IHDR" | b"PLTE" | b"tRNS" | b"IDAT" => out.extend(chunk),
            b"eXIf" => exif = &chunk[8..8 + length],
            b"IEND" => {
                out.extend(b"\0\0\0\0IEND\xAE\x42\x60\x82");
                return Some(exif);
            }
            _ => {}
        }
    }
}

fn webp<'a>(file: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    const ICC_EXIF_AND_XMP_FLAGS: u8 = 0b0010_1100;

    let length_at = |bytes: &[u8]| Some(u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?));
    let mut exif: &[u8] = &[];
    let mut rest = file.get(..(length_at(file)? as usize).checked_add(8)?)?;
    out.extend(rest.split_off(..12)?);
    while !rest.is_empty() {
        let length = length_at(rest)? as usize;
        let chunk = rest.split_off(..length.checked_add(8)?)?;
        // Chunks are padded to an even length, though some writers forget the last one.
        let padding = length % 2;
        rest = rest.get(padding..).unwrap_or_default();
        match &chunk[..4] {
            b"VP8X" if length == 10 => {
                out.extend(&chunk[..8]);
                out.push(chunk[8] & !ICC_EXIF_AND_XMP_FLAGS);
                out.extend(&chunk[9..]);
            }
            b"VP8 " | b"VP8L" | b"ALPH" | b"ANIM" | b"ANMF" => {
                out.extend(chunk);
                out.resize(out.len() + padding, 0);
            }
            b"EXIF" => exif = &chunk[8..],
            _ => {}
        }
    }
    let length = u32::try_from(out.len() - 8).ok()?;
    out[4..8].copy_from_slice(&length.to_le_bytes());
    Some(exif)
}

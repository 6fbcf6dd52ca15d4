//! Reads a response within the byte limit, both as it is sent and as it inflates.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};

use crate::Problem;

/// `image/jpg` is not registered, but servers send it.
const MEDIA_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/jpg", "image/webp", "image/gif"];

enum Coding {
    Identity,
    Gzip,
    Deflate,
}

pub(super) struct Body {
    bytes: Vec<u8>,
    coding: Coding,
}

impl Body {
    pub(super) async fn read(mut response: Response, limit: u64) -> Result<Self, Problem> {
        let header = |name| {
            let value = response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
            let value = String::from_utf8_lossy(value);
            value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
        };
        if !MEDIA_TYPES.contains(&header(CONTENT_TYPE).as_str()) {
            return Err(Problem::MediaType);
        }
        // Some object stores send an image compressed whatever was asked for.
        let coding = match header(CONTENT_ENCODING).as_str() {
            "" | "identity" => Coding::Identity,
            "gzip" | "x-gzip" => Coding::Gzip,
            "deflate" => Coding::Deflate,
            _ => return Err(Problem::ContentEncoding),
        };
        check(response.content_length().unwrap_or(0), limit)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|_| Problem::CutOff)? {
            check((bytes.len() + chunk.len()) as u64, limit)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self { bytes, coding })
    }

    pub(super) fn decompress(self, limit: u64) -> Result<Vec<u8>, Problem> {
        let reader: &mut dyn Read = match self.coding {
            Coding::Identity => return Ok(self.bytes),
            Coding::Gzip => &mut MultiGzDecoder::new(&self.bytes[..]),
            Coding::Deflate => &mut ZlibDecoder::new(&self.bytes[..]),
        };
        let mut bytes = Vec::new();
        reader.take(limit + 1).read_to_end(&mut bytes).map_err(|_| Problem::Damaged)?;
        check(bytes.len() as u64, limit)?;
        Ok(bytes)
    }
}

fn check(length: u64, limit: u64) -> Result<(), Problem> {
    if length > limit { Err(Problem::TooManyBytes { limit }) } else { Ok(()) }
}

//! Every event and request here is synthetic.
#![allow(clippy::unwrap_used)]

mod decoding;
mod encoding;
mod framing;

//! Gzip and zstd, in both directions.
//!
//! A file of either kind is a list of *frames*, which gzip calls members, and each can be
//! decompressed without the others.
//!
//! - `kind`: tells the two apart.
//! - `frames`: finds frames, and decompresses one after another.
//! - `ending`: tells from a frame that it cannot be the last.
//! - `parallel`: decompresses beside the workers, several frames at once where it can.
//! - `compressor`: compresses output, several blocks at once.

mod compressor;
mod ending;
mod frames;
mod kind;
mod parallel;

pub use compressor::Compressor;
pub use kind::{Compression, START_BYTES};
pub use parallel::decompress;

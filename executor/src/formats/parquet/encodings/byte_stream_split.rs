//! The encoding `BYTE_STREAM_SPLIT`, which stores the first byte of every value, then the second
//! byte of every value, and so on.
//!
//! ```text
//! streams   a0 b0 c0 | a1 b1 c1
//! PLAIN     a0 a1 | b0 b1 | c0 c1
//! ```

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use crate::formats::parquet::error::truncated_page;

/// Rewrites `count` values of `width` bytes each as `PLAIN`.
pub fn byte_stream_split_to_plain(
    data: &[u8],
    width: usize,
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    if Some(data.len()) != width.checked_mul(count) {
        return Err(truncated_page());
    }
    let mut plain = Buffer::filled(budget, data.len(), 0)?;
    for (offset, stream) in data.chunks(count.max(1)).enumerate() {
        for (out, &byte) in plain[offset..].iter_mut().step_by(width).zip(stream) {
            *out = byte;
        }
    }
    Ok(plain)
}

//! Tells from the start of a frame that another must follow it.
//!
//! A file that is cut between two frames is valid gzip or zstd. Two kinds show the cut. BGZF ends
//! with an empty block. In our own zstd, each frame but the last starts with two empty blocks, which
//! are valid for every reader, and which no other encoder has a reason to write.

use super::kind::{Compression, ZSTD_MAGIC};

/// Two headers of a raw block that is empty and not the last.
pub const MORE_FRAMES_MARK: [u8; 6] = [0; 6];

/// The length of the block that ends BGZF.
const EMPTY_BGZF_BYTES: usize = 28;

/// Whether a frame that starts with these bytes promises another.
pub fn promises_more(compression: Compression, start: &[u8]) -> bool {
    match compression {
        Compression::Gzip => bgzf_block_len(start).is_some_and(|len| len > EMPTY_BGZF_BYTES),
        Compression::Zstd => zstd_header_len(start)
            .and_then(|len| start.get(len..))
            .is_some_and(|blocks| blocks.starts_with(&MORE_FRAMES_MARK)),
    }
}

/// BGZF is gzip whose members state their length, less one, in an extra field named `BC`.
pub fn bgzf_block_len(start: &[u8]) -> Option<usize> {
    const HEADER: &[u8] = b"\x1f\x8b\x08\x04";
    const EXTRA_FIELD: &[u8] = b"\x06\0BC\x02\0";
    const EXTRA_FIELD_START: usize = 10;
    let extra = start.get(EXTRA_FIELD_START..)?;
    let len = extra.strip_prefix(EXTRA_FIELD)?.first_chunk()?;
    let len = usize::from(u16::from_le_bytes(*len)) + 1;
    start.starts_with(HEADER).then_some(len)
}

/// The length of the header of a zstd frame, after which its first block starts.
pub fn zstd_header_len(start: &[u8]) -> Option<usize> {
    let flags = usize::from(*start.strip_prefix(ZSTD_MAGIC)?.first()?);
    let is_single_segment = flags >> 5 & 1;
    let window_bytes = 1 - is_single_segment;
    let dictionary_id_bytes = [0, 1, 2, 4][flags & 3];
    let content_size_bytes = [is_single_segment, 2, 4, 8][flags >> 6];
    Some(ZSTD_MAGIC.len() + 1 + window_bytes + dictionary_id_bytes + content_size_bytes)
}

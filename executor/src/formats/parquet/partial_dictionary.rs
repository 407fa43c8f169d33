//! A large dictionary that is read and decompressed only as far as it is needed.
//!
//! Writers list the values of a dictionary in the order in which they first appear, so a lookup of
//! a few rows needs half of it on average. This works for 64-bit numbers in Snappy, which need no
//! decoding. **A page that has a checksum is always read whole**, since it must be verified.

use std::ops::Range;

use parquet::basic::Compression;
use tamis_core::Result;

use super::{
    chunk::ChunkPages, codecs::snappy, error::Damage, file::FileReader, leaf::LeafType,
    page_header::PageHeader, values::DecodedValues,
};

/// The compressed bytes are read in pieces of this size, which stay in the cache. A smaller
/// dictionary is read whole.
const PIECE_BYTES: u64 = 64 << 10;

/// The output grows by this much at a time.
const STEP_BYTES: usize = 128 << 10;

/// The part of a dictionary page that has not been decompressed.
pub struct PartialDictionary {
    reader: FileReader,
    /// Where the rest of the compressed bytes are in the file.
    unread: Range<u64>,
    /// The bytes that have been decompressed.
    written: usize,
    /// The number of values in the whole dictionary.
    pub count: usize,
}

impl PartialDictionary {
    /// Takes the dictionary page that has this header from `pages`, if it can be read in parts.
    pub fn take(pages: &mut ChunkPages, header: &PageHeader, leaf: &LeafType) -> Option<Self> {
        let count = header.value_count as usize;
        let is_suitable = pages.codec == Compression::SNAPPY
            && header.checksum.is_none()
            && header.stored_bytes as u64 > PIECE_BYTES
            && leaf.is_stored_as_words()
            && count.checked_mul(size_of::<u64>()) == Some(header.decompressed_bytes);
        if !is_suitable {
            return None;
        }
        Some(Self {
            reader: pages.reader.clone(),
            unread: pages.skip(),
            written: 0,
            count,
        })
    }

    /// Decompresses until `values` has at least `count` values, or all of them.
    pub fn extend(&mut self, values: &mut DecodedValues, count: usize) -> Result<()> {
        let total_bytes = self.count * size_of::<u64>();
        let mut piece_bytes = PIECE_BYTES;
        while values.count < count.min(self.count) {
            let unread_bytes = self.unread.end - self.unread.start;
            let piece = self
                .reader
                .read(self.unread.start, piece_bytes.min(unread_bytes))?;
            let mut rest = &piece[..];
            if self.written == 0 {
                rest = snappy::elements_of(rest, total_bytes).ok_or(Damage::InvalidCompression)?;
            }
            // An element that is whole in the piece then always fits, unless the stream is too long.
            let out_bytes = total_bytes.min(self.written + piece.len() + STEP_BYTES);
            let out = values.word_bytes_mut(out_bytes, total_bytes)?;
            let written =
                snappy::decode(&mut rest, out, self.written).ok_or(Damage::InvalidCompression)?;
            if written == self.written {
                if piece.len() as u64 == unread_bytes {
                    return Err(Damage::InvalidCompression.error());
                }
                // The next element is a literal that is longer than a piece.
                piece_bytes *= 2;
                continue;
            }
            self.unread.start += (piece.len() - rest.len()) as u64;
            self.written = written;
            values.count = written / size_of::<u64>();
        }
        if self.written == total_bytes && !self.unread.is_empty() {
            return Err(Damage::InvalidCompression.error());
        }
        Ok(())
    }
}

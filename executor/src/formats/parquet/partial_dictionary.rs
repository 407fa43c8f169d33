//! A large dictionary that is read and decompressed only as far as it is needed.
//!
//! Writers list the values of a dictionary in the order in which they first appear, so a lookup of
//! a few rows needs half of it on average. This works for 64-bit numbers in Snappy, which need no
//! decoding.

use tamis_core::Result;

use super::{
    chunk::ChunkPages, error::Damage, leaf::LeafType, page_header::PageHeader,
    snappy_stream::SnappyStream, values::DecodedValues,
};

/// So much more is decompressed than is needed.
const STEP_BYTES: usize = 32 << 10;

/// The part of a dictionary page that has not been decompressed.
pub struct PartialDictionary {
    stream: SnappyStream,
    /// The number of values in the whole dictionary.
    pub count: usize,
}

impl PartialDictionary {
    /// Takes the dictionary page that has this header from `pages`, if it can be read in parts.
    pub fn take(
        pages: &mut ChunkPages,
        header: &PageHeader,
        leaf: &LeafType,
    ) -> Result<Option<Self>> {
        let count = header.value_count as usize;
        let is_suitable = SnappyStream::suits(pages.codec, header)
            && leaf.is_stored_as_words()
            && count.checked_mul(size_of::<u64>()) == Some(header.decompressed_bytes);
        if !is_suitable {
            return Ok(None);
        }
        let stored = pages.skip();
        let stream = SnappyStream::new(&pages.reader, stored, header.decompressed_bytes)?;
        Ok(Some(Self { stream, count }))
    }

    /// Decompresses until `values` has at least `count` values, or all of them.
    pub fn extend(&mut self, values: &mut DecodedValues, count: usize) -> Result<()> {
        let count = count.min(self.count);
        if values.count >= count {
            return Ok(());
        }
        let total_bytes = self.count * size_of::<u64>();
        let out_bytes = total_bytes.min(count * size_of::<u64>() + STEP_BYTES);
        let out = values.word_bytes_mut(out_bytes, total_bytes)?;
        values.count = self.stream.fill(out)? / size_of::<u64>();
        if values.count < count {
            return Err(Damage::InvalidCompression.error());
        }
        Ok(())
    }
}

//! Encodes one leaf of one row group as a column chunk.
//!
//! All its values are known beforehand, so the smaller of a dictionary and plain values is chosen
//! once for the whole chunk. No other encoding is written, because not every common reader gets
//! those right. **A page must start with a row**, since the page index
//! finds pages by their rows.

use std::ops::Range;

use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
    dispatch,
    simd::{Level, append_looked_up},
};

use super::{
    dictionary::{Dictionary, MAX_ENTRIES},
    encodings::{bit_width, max_hybrid_bytes, put_hybrid},
    error::Unwritable,
    leaf::{Order, Storage},
    statistics::{PageStatistics, chunk_statistics, column_index},
    thrift::{Fields, put_struct},
    value::{LENGTH_BYTES, Value, float_of},
    values::LeafValues,
};

/// A reader skips whole pages, so they stay this short however well they compress.
const MAX_PAGE_ENTRIES: usize = 20_000;

/// The table of Snappy's encoder, rounded up.
const SNAPPY_BYTES: usize = 40 << 10;

/// What is kept about a page until its chunk is in the footer: its place, counts and bounds.
const PAGE_FACTS_BYTES: usize = 256;

/// A dictionary is the quickest to read and to test, so it may be larger than plain values
/// by one part in this many.
const DICTIONARY_ALLOWANCE: usize = 16;

/// Values that have come as codes may have a dictionary larger than a page, if they take so many times
/// as much without it.
const LARGE_DICTIONARY_SAVING: usize = 8;

/// An encoding, with its number in the metadata.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// Values as they are.
    Plain = 0,
    /// The hybrid of runs and bit-packing, for levels.
    Rle = 3,
    /// `RLE_DICTIONARY`
    Dictionary = 8,
}

/// A kind of page, with its number in the metadata.
#[derive(Clone, Copy)]
pub enum PageType {
    /// `DATA_PAGE`
    Data = 0,
    /// `DICTIONARY_PAGE`
    Dictionary = 2,
}

/// What the footer says about a chunk.
pub struct ChunkFacts {
    /// That of its data pages.
    pub encoding: Encoding,
    /// Its entries.
    pub entry_count: u64,
    /// The stored length of its dictionary page, or 0.
    pub dictionary_bytes: u64,
    /// Its data pages.
    pub pages: Vec<PageFacts>,
    /// Its length before compression, with the headers.
    pub uncompressed_bytes: u64,
    /// For a `BYTE_ARRAY`, the length of all its values.
    pub unencoded_bytes: Option<u64>,
    /// Its `Statistics` in Thrift.
    pub statistics: Vec<u8>,
    /// Its `ColumnIndex` in Thrift, or nothing.
    pub column_index: Vec<u8>,
}

/// What the offset index says about a data page.
pub struct PageFacts {
    /// Its stored length, with its header.
    pub bytes: u64,
    /// The rows of the group before it.
    pub first_row: u64,
}

/// Some neighbouring chunks of a row group.
pub struct Chunks {
    /// Their pages.
    pub bytes: Buffer<u8>,
    /// What the footer says about each.
    pub facts: Vec<ChunkFacts>,
    facts_charge: Charge,
}

/// Encodes one chunk after another.
pub struct ChunkEncoder {
    chunks: Chunks,
    /// The limit of a dictionary, and the usual size of a page of plain values.
    page_bytes: usize,
    level: Level,
    /// The page that is being made, before and after compression.
    page: Buffer<u8>,
    compressed: Buffer<u8>,
    /// The length that the pages of the current chunk had before compression.
    uncompressed_bytes: u64,
    snappy: snap::raw::Encoder,
    _snappy_charge: Charge,
}

/// The parts of a leaf that one page holds.
#[derive(Default)]
struct PageRange {
    entries: Range<usize>,
    values: Range<usize>,
    rows: Range<usize>,
}

impl PageRange {
    /// The page after this one. It has `len` entries, and any more that its last row needs.
    fn next(&self, len: usize, leaf: &LeafValues<'_>) -> Self {
        let start = self.entries.end;
        let mut end = leaf.definitions.len().min(start + len);
        while leaf.repetitions.get(end).is_some_and(|&level| level > 0) {
            end += 1;
        }
        let value_count = count_of(leaf.leaf.max_definition, &leaf.definitions[start..end]);
        let row_count = match leaf.repetitions.get(start..end) {
            Some(levels) => count_of(0, levels),
            None => end - start,
        };
        Self {
            entries: start..end,
            values: self.values.end..self.values.end + value_count,
            rows: self.rows.end..self.rows.end + row_count,
        }
    }
}

fn count_of(level: u8, levels: &[u8]) -> usize {
    memchr::memchr_iter(level, levels).count()
}

impl ChunkEncoder {
    /// An encoder whose pages and dictionaries have up to about `page_bytes`.
    pub fn new(page_bytes: usize, level: Level, budget: &Budget) -> Result<Self> {
        Ok(Self {
            chunks: Chunks {
                bytes: Buffer::new(budget),
                facts: Vec::new(),
                facts_charge: budget.open(),
            },
            page_bytes,
            level,
            page: Buffer::new(budget),
            compressed: Buffer::new(budget),
            uncompressed_bytes: 0,
            snappy: snap::raw::Encoder::new(),
            _snappy_charge: budget.charge(SNAPPY_BYTES)?,
        })
    }

    /// Adds the chunk of a leaf.
    pub fn add(&mut self, leaf: &LeafValues<'_>) -> Result<()> {
        if leaf.leaf.stored.storage.is_bytes() {
            self.add_values(leaf, &leaf.bytes)
        } else {
            self.add_values(leaf, &leaf.words)
        }
    }

    /// The chunks that were added.
    pub fn finish(self) -> Chunks {
        self.chunks
    }

    /// `listed` are the leaf's values, or the entries that its places refer to.
    fn add_values<T: Value>(&mut self, leaf: &LeafValues<'_>, listed: &[T]) -> Result<()> {
        let stored = &leaf.leaf.stored;
        let places = leaf.places.as_deref();
        let value_count = places.map_or(listed.len(), <[u32]>::len);
        let plain_bytes = match places {
            Some(places) => T::plain_bytes_at(listed, places, stored.storage),
            None => T::plain_bytes(listed, stored.storage),
        };
        let dictionary = self.dictionary_of(listed, places, stored.storage, plain_bytes)?;
        let mut expanded = Buffer::new(self.page.budget());
        let (encoding, values) = match (&dictionary, places) {
            (Some(_), _) => (Encoding::Dictionary, &[][..]),
            (None, None) => (Encoding::Plain, listed),
            (None, Some(places)) => {
                append_looked_up(listed, places, expanded.room(value_count)?);
                (Encoding::Plain, &expanded[..])
            }
        };
        self.uncompressed_bytes = 0;
        let dictionary_bytes = match &dictionary {
            Some(dictionary) => self.add_dictionary_page(&dictionary.entries, stored.storage)?,
            None => 0,
        };

        let entry_count = leaf.definitions.len();
        let page_len = entry_count.div_ceil(plain_bytes.div_ceil(self.page_bytes).max(1));
        let page_len = page_len.clamp(1, MAX_PAGE_ENTRIES);
        let charge = &mut self.chunks.facts_charge;
        charge.resize(charge.bytes() + PAGE_FACTS_BYTES * entry_count.div_ceil(page_len))?;
        let order = stored.order();
        let entries = dictionary.as_ref().map_or(&[][..], |own| &own.entries);
        let entry_bounds = T::bounds(entries, order);
        let has_nan_entry = count_nans(entries, order) > 0;
        let mut pages = Vec::new();
        let mut statistics = Vec::new();
        let mut range = PageRange::default();
        while range.entries.end < entry_count {
            range = range.next(page_len, leaf);
            self.put_levels(&leaf.repetitions, leaf.leaf.max_repetition, &range)?;
            self.put_levels(&leaf.definitions, leaf.leaf.max_definition, &range)?;
            let (bounds, nan_count) = if let Some(dictionary) = &dictionary {
                let indices = &dictionary.indices[range.values.clone()];
                self.put_indices(indices, dictionary.index_width())?;
                let mut nan_count = 0;
                if has_nan_entry {
                    let entries = indices
                        .iter()
                        .map(|&index| dictionary.entries[usize::from(index)]);
                    nan_count = entries.map(|entry| count_nans(&[entry], order)).sum();
                }
                match entry_bounds {
                    Some(bounds) if dictionary.reaches(indices, bounds) => {
                        (Some(bounds), nan_count)
                    }
                    _ => (T::bounds(&dictionary.distinct(indices)?, order), nan_count),
                }
            } else {
                let page_values = &values[range.values.clone()];
                self.put_plain(page_values, stored.storage)?;
                dispatch!(self.level, |_| (
                    T::bounds(page_values, order),
                    count_nans(page_values, order)
                ))
            };
            pages.push(PageFacts {
                bytes: self.end_data_page(range.entries.len(), encoding)?,
                first_row: range.rows.start as u64,
            });
            statistics.push(PageStatistics {
                bounds,
                has_values: !range.values.is_empty(),
                null_count: (range.entries.len() - range.values.len()) as u64,
                nan_count,
            });
        }

        let has_lengths = stored.storage == Storage::Bytes;
        self.chunks.facts.push(ChunkFacts {
            encoding,
            entry_count: entry_count as u64,
            dictionary_bytes,
            pages,
            uncompressed_bytes: self.uncompressed_bytes,
            unencoded_bytes: has_lengths.then(|| (plain_bytes - LENGTH_BYTES * value_count) as u64),
            statistics: chunk_statistics(&statistics, stored),
            column_index: column_index(&statistics, stored),
        });
        Ok(())
    }

    /// A dictionary of the values, if that is not much larger than they are. With `places`, only the
    /// listed entries are hashed.
    fn dictionary_of<T: Value>(
        &self,
        listed: &[T],
        places: Option<&[u32]>,
        storage: Storage,
        plain_bytes: usize,
    ) -> Result<Option<Dictionary<T>>> {
        if storage == Storage::Bool || plain_bytes == 0 {
            return Ok(None);
        }
        let count = places.map_or(listed.len(), <[u32]>::len);
        // With more entries, the indices alone would be larger, or the dictionary would be too long.
        let bits_per_value = (8 * plain_bytes)
            .div_ceil(count)
            .min(MAX_ENTRIES.ilog2() as usize);
        let listed_bytes = places.map(|_| T::plain_bytes(listed, storage));
        let max_bytes = match listed_bytes {
            Some(bytes) if bytes <= plain_bytes / LARGE_DICTIONARY_SAVING => usize::MAX,
            _ => self.page_bytes,
        };
        let max_entries = (1 << bits_per_value)
            .min(count.div_ceil(2))
            .min(listed.len())
            .min(max_bytes / plain_bytes.div_ceil(count));
        let Some(mut dictionary) = Dictionary::build(listed, max_entries, self.page.budget())?
        else {
            return Ok(None);
        };
        let index_bytes = count * dictionary.index_width() / 8;
        let entry_bytes = T::plain_bytes(&dictionary.entries, storage);
        if index_bytes + entry_bytes > plain_bytes + plain_bytes / DICTIONARY_ALLOWANCE {
            return Ok(None);
        }
        if let Some(places) = places {
            dictionary.spread(places)?;
        }
        Ok(Some(dictionary))
    }

    /// Levels are stored after their length, and not at all if they can only be zero.
    fn put_levels(&mut self, levels: &[u8], max_level: u8, range: &PageRange) -> Result<()> {
        if max_level == 0 {
            return Ok(());
        }
        let levels = &levels[range.entries.clone()];
        let width = bit_width(max_level.into());
        let page = self.page.room(max_hybrid_bytes(levels.len(), width))?;
        let start = page.len() + LENGTH_BYTES;
        page.resize(start, 0);
        put_hybrid(levels, width, page);
        let len = (page.len() - start) as u32;
        page[start - LENGTH_BYTES..start].copy_from_slice(&len.to_le_bytes());
        Ok(())
    }

    fn put_indices(&mut self, indices: &[u16], width: usize) -> Result<()> {
        let page = self.page.room(max_hybrid_bytes(indices.len(), width))?;
        page.push(width as u8);
        put_hybrid(indices, width, page);
        Ok(())
    }

    fn put_plain<T: Value>(&mut self, values: &[T], storage: Storage) -> Result<()> {
        let page = self.page.room(T::plain_bytes(values, storage))?;
        T::put_plain(values, storage, page);
        Ok(())
    }

    fn add_dictionary_page<T: Value>(&mut self, entries: &[T], storage: Storage) -> Result<u64> {
        self.put_plain(entries, storage)?;
        self.end_page(PageType::Dictionary, |header| {
            header.nested(7, |dictionary_header| {
                dictionary_header.i32(1, entries.len() as i32); // num_values
                dictionary_header.i32(2, Encoding::Plain as i32);
            });
        })
    }

    fn end_data_page(&mut self, entry_count: usize, encoding: Encoding) -> Result<u64> {
        let entry_count = stored_len(entry_count)?;
        self.end_page(PageType::Data, |header| {
            header.nested(5, |data_header| {
                data_header.i32(1, entry_count); // num_values
                data_header.i32(2, encoding as i32);
                data_header.i32(3, Encoding::Rle as i32); // definition_level_encoding
                data_header.i32(4, Encoding::Rle as i32); // repetition_level_encoding
            });
        })
    }

    /// Compresses the page and appends it after its header. Returns the length of both.
    fn end_page(
        &mut self,
        page_type: PageType,
        end_header: impl FnOnce(&mut Fields<'_>),
    ) -> Result<u64> {
        let uncompressed_len = stored_len(self.page.len())?;
        self.compressed
            .grow_to(snap::raw::max_compress_len(self.page.len()), 0)?;
        let len = self.snappy.compress(&self.page, &mut self.compressed);
        let compressed = &self.compressed[..len.map_err(|_| Unwritable::TooLong)?];
        let compressed_len = stored_len(compressed.len())?;
        let mut header = Vec::new();
        put_struct(&mut header, |header| {
            header.i32(1, page_type as i32);
            header.i32(2, uncompressed_len);
            header.i32(3, compressed_len);
            end_header(header);
        });
        self.chunks.bytes.extend(&header)?;
        self.chunks.bytes.extend(compressed)?;
        self.uncompressed_bytes += (header.len() + self.page.len()) as u64;
        self.page.clear();
        Ok((header.len() + compressed.len()) as u64)
    }
}

/// A length as the metadata holds it.
pub fn stored_len(len: usize) -> Result<i32> {
    Ok(len.try_into().map_err(|_| Unwritable::TooLong)?)
}

#[inline(always)]
fn count_nans<T: Value>(values: &[T], order: Order) -> u64 {
    match (order, T::as_words(values)) {
        (Order::Float, Some(words)) => words
            .iter()
            .filter(|&&word| float_of(word).is_nan())
            .count() as u64,
        _ => 0,
    }
}

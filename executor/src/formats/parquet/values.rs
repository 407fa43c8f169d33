//! The values of a data page or a dictionary page, decoded and checked against their type.
//!
//! Each value takes one 64-bit word, or 128 bits for the widest types. A Boolean takes a whole
//! word, and a byte array is a start and an end in the page's own bytes. **Missing values take no
//! room**, so the index of a value is not its row.

use bytemuck::{cast_slice, cast_slice_mut};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as ParquetType};
use tamis_core::{
    Result,
    bits::Bits,
    budget::{Budget, Buffer, Charge},
    column::{self, Values},
    error::excerpt,
    types::{DataType, PhysicalType},
    value::Cell,
};

use super::{
    encodings::{
        LENGTH_PREFIX_BYTES, byte_stream_split_to_plain, decode_rle_levels,
        delta_binary_packed_to_plain, delta_byte_array_to_plain, delta_length_to_plain, take,
        take_length_prefixed,
    },
    error::{Damage, MAX_QUOTED_CHARS, Mismatch, truncated_page},
    leaf::LeafType,
};

/// The start and the end of a byte array are 32-bit offsets into its page.
const MAX_PAGE_BYTES: usize = u32::MAX as usize;

/// A list of values, none of which is missing.
pub struct DecodedValues {
    physical_type: PhysicalType,
    /// The number of values.
    pub count: usize,
    /// The values, aligned for the widest type. It is empty only if `bytes` holds the words.
    storage: Buffer<i128>,
    /// What byte arrays point into. For 64-bit values that need no decoding, the values themselves.
    pub bytes: Bytes,
    _bytes_charge: Option<Charge>,
}

impl DecodedValues {
    /// A list of `count` byte arrays, each given as its start and its end in `bytes`.
    pub fn from_spans(
        spans: impl Iterator<Item = [i32; 2]>,
        count: usize,
        bytes: Bytes,
        budget: &Budget,
    ) -> Result<Self> {
        let mut values = Self::zeroed(PhysicalType::Bytes, count, budget)?;
        let slots: &mut [[i32; 2]] = cast_slice_mut(&mut values.storage);
        for (slot, span) in slots.iter_mut().zip(spans) {
            *slot = span;
        }
        Ok(Self {
            _bytes_charge: Some(budget.charge(bytes.len())?),
            bytes,
            ..values
        })
    }

    /// Decodes `count` values in any encoding but the dictionary's.
    pub fn decode(
        leaf: &LeafType,
        encoding: Encoding,
        data: Bytes,
        count: usize,
        budget: &Budget,
    ) -> Result<Self> {
        if count == 0 {
            return Self::zeroed(leaf.type_info.physical_type, 0, budget);
        }
        match (encoding, leaf.parquet_type) {
            (Encoding::PLAIN, ParquetType::BOOLEAN) => {
                let bitmap = take(&mut &data[..], count.div_ceil(8))?;
                Self::from_bits(leaf, Bits::new(bitmap, 0), count, budget)
            }
            (Encoding::RLE, ParquetType::BOOLEAN) => {
                let runs = take_length_prefixed(&mut &data[..])?;
                let bitmap = decode_rle_levels(runs, 1, count, budget)?;
                Self::from_bits(leaf, Bits::from_words(&bitmap), count, budget)
            }
            (Encoding::PLAIN, _) => Self::decode_plain(leaf, data, count, budget),
            _ => {
                let plain = rewrite_as_plain(leaf, encoding, &data, count, budget)?;
                Self::decode_plain(leaf, Bytes::from_owner(plain), count, budget)
            }
        }
    }

    /// A list of no values.
    pub fn empty(physical_type: PhysicalType, budget: &Budget) -> Result<Self> {
        Self::zeroed(physical_type, 0, budget)
    }

    /// The first `len` bytes of the words, to be filled in place. Room for `max_len` is reserved at
    /// once, so that the words never move, but only `len` bytes are touched.
    pub fn word_bytes_mut(&mut self, len: usize, max_len: usize) -> Result<&mut [u8]> {
        let capacity = max_len.div_ceil(size_of::<i128>());
        self.storage
            .room(capacity.saturating_sub(self.storage.len()))?;
        self.storage.grow_to(len.div_ceil(size_of::<i128>()), 0)?;
        Ok(&mut cast_slice_mut(&mut self.storage)[..len])
    }

    /// The values as words, for every physical type but `I128`. There may be more than `count`.
    /// Those of a data page may start at any byte.
    pub fn words(&self) -> &[[u8; 8]] {
        if self.storage.is_empty() {
            cast_slice(&self.bytes)
        } else {
            cast_slice(&self.storage)
        }
    }

    /// The values, for the physical type `I128`. There may be more than `count`.
    pub fn i128s(&self) -> &[i128] {
        &self.storage
    }

    /// The values as a kernel takes them, if they are [aligned](Self::aligned). Booleans come as integers.
    pub fn as_values(&self) -> Values<'_> {
        match self.physical_type {
            PhysicalType::I128 => Values::I128(&self.storage[..self.count]),
            _ => self.view(cast_slice(&self.words()[..self.count])),
        }
    }

    /// The same for some of its [words](Self::words), or for copies of those.
    pub fn view<'a>(&'a self, words: &'a [u64]) -> Values<'a> {
        match self.physical_type {
            PhysicalType::U64 => Values::U64(words),
            PhysicalType::F64 => Values::F64(cast_slice(words)),
            PhysicalType::Bytes => {
                Values::Bytes(column::Bytes::Spans(cast_slice(words), &self.bytes))
            }
            _ => Values::I64(cast_slice(words)),
        }
    }

    /// A list of `count` values that are zero or empty.
    pub fn zeroed(physical_type: PhysicalType, count: usize, budget: &Budget) -> Result<Self> {
        // Never empty, because that would mean that `bytes` holds the words.
        let len = if physical_type == PhysicalType::I128 {
            count + 1
        } else {
            count / 2 + 1
        };
        Ok(Self {
            physical_type,
            count,
            storage: Buffer::filled(budget, len, 0)?,
            bytes: Bytes::new(),
            _bytes_charge: None,
        })
    }

    #[inline(always)]
    fn from_bits(leaf: &LeafType, bits: Bits<'_>, count: usize, budget: &Budget) -> Result<Self> {
        Self::from_words(leaf, (0..count).map(|index| bits.get(index).into()), budget)
    }

    #[inline(always)]
    fn from_words(
        leaf: &LeafType,
        words: impl ExactSizeIterator<Item = u64>,
        budget: &Budget,
    ) -> Result<Self> {
        let mut values = Self::zeroed(leaf.type_info.physical_type, words.len(), budget)?;
        let slots: &mut [u64] = cast_slice_mut(&mut values.storage);
        for (slot, word) in slots.iter_mut().zip(words) {
            *slot = word;
        }
        Ok(values)
    }

    fn decode_plain(leaf: &LeafType, data: Bytes, count: usize, budget: &Budget) -> Result<Self> {
        let min_bytes = count.checked_mul(leaf.width.unwrap_or(LENGTH_PREFIX_BYTES));
        if min_bytes.is_none_or(|min_bytes| min_bytes > data.len()) || data.len() > MAX_PAGE_BYTES {
            return Err(truncated_page());
        }
        // In the first two cases any bits are a valid value, so no value needs a check.
        match leaf.data_type {
            _ if leaf.is_stored_as_words() => {
                Ok(Self::decode_plain_words(leaf, data, count, budget))
            }
            DataType::Int32 | DataType::Date => {
                let (values, _) = data.as_chunks();
                let words = values[..count]
                    .iter()
                    .map(|bytes| i64::from(i32::from_le_bytes(*bytes)) as u64);
                Self::from_words(leaf, words, budget)
            }
            DataType::String | DataType::Binary if leaf.width.is_none() => {
                Self::decode_plain_texts(leaf, data, count, budget)
            }
            _ => Self::decode_plain_checked(leaf, data, count, budget),
        }
    }

    /// Values that are stored as 64-bit words are used in place.
    fn decode_plain_words(leaf: &LeafType, data: Bytes, count: usize, budget: &Budget) -> Self {
        Self {
            physical_type: leaf.type_info.physical_type,
            count,
            storage: Buffer::new(budget),
            bytes: data.slice(..size_of::<u64>() * count),
            _bytes_charge: None,
        }
    }

    /// The same values, in a form that [`as_values`](Self::as_values) can lend.
    pub fn aligned(self, leaf: &LeafType) -> Result<Self> {
        if !self.storage.is_empty() || self.bytes.as_ptr().addr().is_multiple_of(size_of::<u64>()) {
            return Ok(self);
        }
        let words = self.words().iter().map(|&bytes| u64::from_le_bytes(bytes));
        Self::from_words(leaf, words, self.storage.budget())
    }

    /// Finds the byte arrays, and checks text many values at a time. That works across a length whose
    /// bytes are ASCII, because no character can then reach from one value into the next.
    fn decode_plain_texts(
        leaf: &LeafType,
        data: Bytes,
        count: usize,
        budget: &Budget,
    ) -> Result<Self> {
        const HIGH_BITS: usize = 0x8080_8080;
        let is_valid =
            |bytes| leaf.data_type != DataType::String || simdutf8::basic::from_utf8(bytes).is_ok();
        let mut values = Self::zeroed(PhysicalType::Bytes, count, budget)?;
        let spans: &mut [[u32; 2]] = cast_slice_mut(&mut values.storage);
        let page = &data[..];
        let mut are_valid = true;
        let mut checked = 0;
        let mut end = 0;
        for span in &mut spans[..count] {
            let Some(&length) = page.get(end..).and_then(<[u8]>::first_chunk) else {
                return Err(truncated_page());
            };
            let len = u32::from_le_bytes(length) as usize;
            let start = end + LENGTH_PREFIX_BYTES;
            if len & HIGH_BITS != 0 {
                are_valid &= is_valid(&page[checked..end]);
                checked = start;
            }
            end = start.saturating_add(len);
            *span = [start as u32, end as u32];
        }
        if !(are_valid && page.get(checked..end).is_some_and(is_valid)) {
            // This finds the first fault.
            return Self::decode_plain_checked(leaf, data, count, budget);
        }
        Ok(Self {
            bytes: data,
            ..values
        })
    }

    /// Decodes and checks one value at a time.
    #[inline(always)]
    fn decode_plain_checked(
        leaf: &LeafType,
        data: Bytes,
        count: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let mut values = Self::zeroed(leaf.type_info.physical_type, count, budget)?;
        let needs_utf8_check = leaf.data_type == DataType::String && !data.is_ascii();
        let mut rest = &data[..];
        for index in 0..count {
            let bytes = match leaf.width {
                Some(width) => take(&mut rest, width)?,
                None => take_length_prefixed(&mut rest)?,
            };
            if needs_utf8_check && simdutf8::basic::from_utf8(bytes).is_err() {
                let excerpt = excerpt(bytes, MAX_QUOTED_CHARS);
                return Err(Mismatch::Text { excerpt }.error());
            }
            let cell = leaf
                .decode(bytes)
                .ok_or_else(|| leaf.invalid_value(bytes))?;
            values.set(index, cell, data.len() - rest.len() - bytes.len());
        }
        if leaf.type_info.physical_type != PhysicalType::Bytes {
            return Ok(values);
        }
        Ok(Self {
            bytes: data,
            ..values
        })
    }

    /// Stores a value. If it is a byte array, `start` is its offset in `self.bytes`.
    #[inline(always)]
    fn set(&mut self, index: usize, cell: Cell<'_>, start: usize) {
        let word = match cell {
            Cell::Int(int) if self.physical_type == PhysicalType::I128 => {
                self.storage[index] = int;
                return;
            }
            Cell::Int(int) => int as u64,
            Cell::Float(float) => float.to_bits(),
            Cell::Bytes(bytes) => bytemuck::cast([start as u32, (start + bytes.len()) as u32]),
            Cell::Missing => 0,
        };
        cast_slice_mut(&mut self.storage)[index] = word;
    }
}

fn rewrite_as_plain(
    leaf: &LeafType,
    encoding: Encoding,
    data: &[u8],
    count: usize,
    budget: &Budget,
) -> Result<Buffer<u8>> {
    use ParquetType::{BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY, INT32, INT64};
    match (encoding, leaf.parquet_type, leaf.width) {
        (Encoding::DELTA_BINARY_PACKED, INT32 | INT64, Some(width)) => {
            delta_binary_packed_to_plain(data, width, count, budget)
        }
        (Encoding::DELTA_LENGTH_BYTE_ARRAY, BYTE_ARRAY, _) => {
            delta_length_to_plain(data, count, budget)
        }
        (Encoding::DELTA_BYTE_ARRAY, BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, fixed_len) => {
            delta_byte_array_to_plain(data, fixed_len, count, budget)
        }
        (Encoding::BYTE_STREAM_SPLIT, _, Some(width)) => {
            byte_stream_split_to_plain(data, width, count, budget)
        }
        (encoding, parquet_type, _) => {
            let damage = Damage::UnsupportedEncoding {
                parquet_type,
                encoding,
            };
            Err(damage.into())
        }
    }
}

//! Parses the header that comes before each page, a struct in Thrift's compact protocol.
//!
//! **Fields that are not needed are skipped by their type**, so newer writers may add any.

use parquet::basic::Encoding;

use super::{
    error::Damage,
    thrift::{FALSE, I32, MAX_DEPTH, STRUCT, TRUE, read_field_header, read_zigzag, skip_value},
};

/// [`Damage::TruncatedPage`] means that more bytes may complete the header.
type Result<T> = std::result::Result<T, Damage>;

/// No field that is needed has a higher id.
const MAX_FIELD_ID: usize = 8;

/// What a page holds.
#[derive(Clone, Copy)]
pub enum PageKind {
    /// The values to which the data pages refer.
    Dictionary,
    /// Levels and values, compressed together.
    DataV1 {
        /// The encoding of the definition levels.
        definition: Encoding,
        /// The encoding of the repetition levels.
        repetition: Encoding,
    },
    /// Levels, which are never compressed, and then values.
    DataV2 {
        /// The number of missing values.
        null_count: u32,
        /// The number of rows.
        row_count: u32,
        /// The length of the definition levels.
        definition_bytes: u32,
        /// The length of the repetition levels.
        repetition_bytes: u32,
        /// Whether the values are compressed.
        is_compressed: bool,
    },
    /// An index page, or a kind that is not known. It holds no rows.
    Other,
}

/// The header of one page.
#[derive(Clone, Copy)]
pub struct PageHeader {
    /// What the page holds.
    pub kind: PageKind,
    /// The length of its body in the file.
    pub stored_bytes: usize,
    /// The length of its body once it is decompressed.
    pub decompressed_bytes: usize,
    /// The CRC-32 of the stored body.
    pub checksum: Option<u32>,
    /// The number of its values, with the missing ones.
    pub value_count: u32,
    /// The encoding of its values.
    pub encoding: Encoding,
}

impl PageHeader {
    /// Parses a header, and moves `data` past it.
    pub fn parse(data: &mut &[u8]) -> Result<Self> {
        let mut structs = [Integers::default(); MAX_FIELD_ID + 1];
        let outer = read_struct(data, &mut structs)?;
        let mut header = Self {
            kind: PageKind::Other,
            decompressed_bytes: outer.count(2)? as usize,
            stored_bytes: outer.count(3)? as usize,
            checksum: outer.0[4].map(|checksum| checksum as u32),
            value_count: 0,
            encoding: Encoding::PLAIN,
        };
        // The ids are those of `PageHeader` and its three inner structs in `parquet.thrift`.
        match outer.count(1)? {
            0 => {
                let inner = structs[5];
                header.value_count = inner.count(1)?;
                header.encoding = inner.encoding(2)?;
                header.kind = PageKind::DataV1 {
                    definition: inner.encoding(3)?,
                    repetition: inner.encoding(4)?,
                };
            }
            2 => {
                let inner = structs[7];
                header.value_count = inner.count(1)?;
                header.encoding = inner.encoding(2)?;
                header.kind = PageKind::Dictionary;
            }
            3 => {
                let inner = structs[8];
                header.value_count = inner.count(1)?;
                header.encoding = inner.encoding(4)?;
                header.kind = PageKind::DataV2 {
                    null_count: inner.count(2)?,
                    row_count: inner.count(3)?,
                    definition_bytes: inner.count(5)?,
                    repetition_bytes: inner.count(6)?,
                    is_compressed: inner.0[7] != Some(0),
                };
            }
            _ => {}
        }
        Ok(header)
    }

    /// Whether this is the header of a dictionary page.
    pub fn is_dictionary(&self) -> bool {
        matches!(self.kind, PageKind::Dictionary)
    }
}

/// The 32-bit and Boolean fields of one struct, by id.
#[derive(Clone, Copy, Default)]
struct Integers([Option<i32>; MAX_FIELD_ID + 1]);

impl Integers {
    /// A field that must be there, and cannot be negative.
    fn count(&self, id: usize) -> Result<u32> {
        let count = self.0[id].and_then(|value| u32::try_from(value).ok());
        count.ok_or(Damage::NoPageHeader)
    }

    #[allow(deprecated, reason = "old files use BIT_PACKED")]
    fn encoding(&self, id: usize) -> Result<Encoding> {
        Ok(match self.count(id)? {
            0 => Encoding::PLAIN,
            2 => Encoding::PLAIN_DICTIONARY,
            3 => Encoding::RLE,
            4 => Encoding::BIT_PACKED,
            5 => Encoding::DELTA_BINARY_PACKED,
            6 => Encoding::DELTA_LENGTH_BYTE_ARRAY,
            7 => Encoding::DELTA_BYTE_ARRAY,
            8 => Encoding::RLE_DICTIONARY,
            9 => Encoding::BYTE_STREAM_SPLIT,
            10 => Encoding::ALP,
            other => return Err(Damage::UnknownEncoding(other)),
        })
    }
}

/// Reads a struct. Each struct inside it goes to the place of its id in `inner`, if there is one.
fn read_struct(data: &mut &[u8], inner: &mut [Integers]) -> Result<Integers> {
    let mut integers = Integers::default();
    let mut id = 0;
    while let Some(field_type) = read_field_header(data, &mut id)? {
        let value = match field_type {
            TRUE => 1,
            FALSE => 0,
            I32 => read_zigzag(data)? as i32,
            STRUCT if id < inner.len() => {
                inner[id] = read_struct(data, &mut [])?;
                continue;
            }
            _ => {
                skip_value(data, field_type, MAX_DEPTH)?;
                continue;
            }
        };
        if let Some(slot) = integers.0.get_mut(id) {
            *slot = Some(value);
        }
    }
    Ok(integers)
}

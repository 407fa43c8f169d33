//! Feeds the bytes of one column chunk to the crate's page reader.
//!
//! For each page the crate reads a header through [`ChunkReader::get_read`], and then the body
//! through [`ChunkReader::get_bytes`]. To decompress the body it allocates whatever size the header
//! claims. **So that size is parsed here first, checked, and charged to the budget.**

use std::{
    io::{self, Read},
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use parquet::{
    basic::Compression,
    file::{
        metadata::ColumnChunkMetaData,
        reader::{ChunkReader, Length},
        serialized_reader::SerializedPageReader,
    },
};
use tamis_core::{
    Result,
    budget::{Buffer, Charge},
    sync::lock,
};

use super::{
    encodings::read_varint,
    error::{Damage, guarded, to_parquet_error},
    file::FileReader,
};

/// The length of a page header is not known beforehand. The first read of one has this size, which
/// is usually enough, and each further read is twice as long up to the maximum.
const MIN_HEADER_READ: u64 = 128;
const MAX_HEADER_READ: u64 = 64 << 10;

/// A page up to this size is allowed even if the metadata gives less for its whole column chunk.
const ALWAYS_ALLOWED_PAGE_BYTES: u64 = 1 << 20;

/// The number of pages that may be alive at once. The Arrow reader keeps a dictionary page and a
/// data page while it reads the next.
const LIVE_PAGES: usize = 3;

/// In Thrift's compact protocol, the byte before an `i32` field whose id follows the previous one.
const NEXT_I32_FIELD: u8 = 0x15;

/// The raw pages of one column chunk.
pub struct ChunkPages {
    /// Gives the pages in order, decompressed.
    pub pages: SerializedPageReader<ChunkBytes>,
    /// The bytes that `pages` reads.
    pub bytes: Arc<ChunkBytes>,
}

impl ChunkPages {
    /// Opens a column chunk of a row group that has `rows` rows. It reads nothing yet.
    pub fn open(reader: &FileReader, metadata: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let state = State {
            decompressed_page_bytes: 0,
            page_charges: Default::default(),
            read_ahead: Buffer::new(&reader.budget),
            read_ahead_offset: 0,
        };
        let is_compressed = metadata.compression() != Compression::UNCOMPRESSED;
        let bytes = Arc::new(ChunkBytes {
            reader: reader.clone(),
            decompressed_bytes: is_compressed.then_some(metadata.uncompressed_size().max(0) as u64),
            state: Arc::new(Mutex::new(state)),
        });
        let pages = guarded(|| SerializedPageReader::new(bytes.clone(), metadata, rows, None))?;
        Ok(Self { pages, bytes })
    }
}

/// The file, as the page reader of one column chunk sees it. Its clones share their state.
#[derive(Clone)]
pub struct ChunkBytes {
    /// The reader of the file.
    pub reader: FileReader,
    /// The size of the whole chunk once it is decompressed, or `None` if it is not compressed.
    decompressed_bytes: Option<u64>,
    state: Arc<Mutex<State>>,
}

struct State {
    /// What the crate will allocate for the page whose header was read last.
    decompressed_page_bytes: usize,
    /// The charges for the latest pages, the newest first.
    page_charges: [Option<Charge>; LIVE_PAGES],
    /// The bytes of the latest read for a header.
    read_ahead: Buffer<u8>,
    /// Where those bytes are in the file.
    read_ahead_offset: u64,
}

impl ChunkBytes {
    /// Takes over the charge for the page that was read last.
    pub fn take_page_charge(&self) -> Option<Charge> {
        lock(&self.state).page_charges[0].take()
    }

    fn read_page_body(&self, offset: u64, len: usize) -> Result<Bytes> {
        let mut state = lock(&self.state);
        // The oldest charge is released before the next page needs room.
        state.page_charges.rotate_right(1);
        state.page_charges[0] = None;
        let body = self.reader.read(offset, len as u64)?;
        state.page_charges[0] = Some(self.reader.budget.charge(state.decompressed_page_bytes)?);
        Ok(Bytes::from_owner(body))
    }

    /// The bytes that the crate will allocate to decompress the page that has this header.
    fn decompressed_page_bytes(&self, header: &[u8]) -> Result<usize> {
        let Some(page_bytes) = uncompressed_page_size(header) else {
            return Err(Damage::NoPageHeader.error());
        };
        let Some(chunk_bytes) = self.decompressed_bytes else {
            return Ok(0);
        };
        if page_bytes > chunk_bytes.max(ALWAYS_ALLOWED_PAGE_BYTES) {
            return Err(Damage::PageTooLarge.error());
        }
        Ok(page_bytes as usize)
    }
}

impl Length for ChunkBytes {
    fn len(&self) -> u64 {
        self.reader.file_size()
    }
}

impl ChunkReader for ChunkBytes {
    type T = PageHeaderReader;

    fn get_read(&self, offset: u64) -> parquet::errors::Result<PageHeaderReader> {
        Ok(PageHeaderReader {
            chunk: self.clone(),
            offset,
            last_read_len: 0,
        })
    }

    fn get_bytes(&self, offset: u64, len: usize) -> parquet::errors::Result<Bytes> {
        self.read_page_body(offset, len).map_err(to_parquet_error)
    }
}

/// Reads the header of one page. The crate asks for a few bytes at a time, so this reads ahead.
pub struct PageHeaderReader {
    chunk: ChunkBytes,
    /// The place in the file of the next byte.
    offset: u64,
    /// Zero until the start of the header has been read.
    last_read_len: u64,
}

impl PageHeaderReader {
    fn read_into(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut state = lock(&self.chunk.state);
        let is_first_read = self.last_read_len == 0;
        if is_first_read || self.offset - state.read_ahead_offset >= state.read_ahead.len() as u64 {
            let reader = &self.chunk.reader;
            let len = (2 * self.last_read_len)
                .clamp(MIN_HEADER_READ, MAX_HEADER_READ)
                .min(reader.file_size().saturating_sub(self.offset));
            state.read_ahead = reader.read(self.offset, len)?;
            state.read_ahead_offset = self.offset;
            if is_first_read {
                state.decompressed_page_bytes =
                    self.chunk.decompressed_page_bytes(&state.read_ahead)?;
            }
            self.last_read_len = len.max(1);
        }
        let mut unread = &state.read_ahead[(self.offset - state.read_ahead_offset) as usize..];
        let len = unread.read(out)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Read for PageHeaderReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.read_into(out).map_err(io::Error::other)
    }
}

/// A `PageHeader` starts with the fields `type` and `uncompressed_page_size`. For example,
/// `15 00 15 c8 01` is a data page of 100 bytes.
fn uncompressed_page_size(mut header: &[u8]) -> Option<u64> {
    let _page_type = read_i32_field(&mut header)?;
    read_i32_field(&mut header)
}

/// Reads the next field, if it is an `i32` that is not negative. The zigzag form of such a number
/// is its double.
fn read_i32_field(header: &mut &[u8]) -> Option<u64> {
    *header = header.strip_prefix(&[NEXT_I32_FIELD])?;
    let zigzag = read_varint(header).ok()?;
    (zigzag % 2 == 0 && zigzag <= u32::MAX.into()).then_some(zigzag / 2)
}

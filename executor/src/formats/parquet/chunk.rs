//! Reads the pages of one column chunk in order: their headers, and the bodies that are wanted.
//!
//! A body is verified against its checksum and decompressed. **The sizes in a header are only
//! claims**, so each is checked against the chunk and charged to the budget before it is allocated.

use std::ops::Range;

use bytes::Bytes;
use parquet::{
    basic::Compression, column::page::Page as RawPage, file::metadata::ColumnChunkMetaData,
};
use tamis_core::{Result, sync::lock};

use super::{
    codecs::{decompress, snappy},
    error::Damage,
    file::{FileReader, first_page_offset},
    page_header::{PageHeader, PageKind},
    snappy_stream::SnappyStream,
};

/// The length of a header is not known beforehand. The first read of one has this size, which is
/// usually enough.
const HEADER_READ_BYTES: u64 = 256;

/// A header holds its page's bounds, which some writers do not truncate.
const MAX_HEADER_BYTES: u64 = 16 << 20;

/// A page up to this size is allowed even if the metadata gives less for its whole column chunk.
const ALWAYS_ALLOWED_PAGE_BYTES: u64 = 1 << 20;

/// The raw pages of one column chunk.
pub struct ChunkPages {
    /// The reader of the file.
    pub reader: FileReader,
    /// How the pages are compressed.
    pub codec: Compression,
    /// The part of the file that holds the rest of the chunk.
    unread: Range<u64>,
    /// The first bytes of `unread`, as far as they have been read already.
    read_ahead: Bytes,
    /// The header that has been parsed. Its body is at the start of `unread`.
    header: Option<PageHeader>,
    max_page_bytes: u64,
}

impl ChunkPages {
    /// Opens a column chunk. It reads nothing yet.
    pub fn open(reader: &FileReader, metadata: &ColumnChunkMetaData) -> Self {
        let start = first_page_offset(metadata);
        let chunk_bytes = metadata.uncompressed_size().max(0) as u64;
        Self {
            reader: reader.clone(),
            codec: metadata.compression(),
            unread: start..start + metadata.compressed_size() as u64,
            read_ahead: Bytes::new(),
            header: None,
            max_page_bytes: chunk_bytes.max(ALWAYS_ALLOWED_PAGE_BYTES),
        }
    }

    /// The header of the next dictionary page or data page, or `None` at the end of the chunk.
    pub fn peek(&mut self) -> Result<Option<PageHeader>> {
        while self.header.is_none() && !self.unread.is_empty() {
            let header = self.read_header()?;
            if header.stored_bytes as u64 > self.unread_bytes()
                || header.decompressed_bytes as u64 > self.max_page_bytes
            {
                return Err(Damage::PageTooLarge.error());
            }
            self.header = Some(header);
            if matches!(header.kind, PageKind::Other) {
                self.skip();
            }
        }
        Ok(self.header)
    }

    /// Passes over the page that [`peek`](Self::peek) has found, and gives the place of its body.
    pub fn skip(&mut self) -> Range<u64> {
        let start = self.unread.start;
        if let Some(header) = self.header.take() {
            self.advance(header.stored_bytes);
        }
        start..self.unread.start
    }

    /// Passes over the next page without a look at its header, if it is known to be unwanted and has
    /// at most `max_rows`. Gives the number of its rows.
    pub fn skip_unwanted(&mut self, max_rows: usize) -> Option<usize> {
        let fetched = self.reader.fetched.as_ref()?;
        let page = *lock(fetched).unwanted_pages.get(&self.unread.start)?;
        if self.header.is_some() || page.rows > max_rows || page.bytes > self.unread_bytes() {
            return None;
        }
        self.advance(page.bytes as usize);
        Some(page.rows)
    }

    /// Reads and decompresses the next page.
    pub fn read(&mut self) -> Result<Option<RawPage>> {
        let Some(header) = self.peek()? else {
            return Ok(None);
        };
        let buf = self.read_decompressed(&header)?;
        let num_values = header.value_count;
        let encoding = header.encoding;
        Ok(Some(match header.kind {
            PageKind::DataV1 {
                definition,
                repetition,
            } => RawPage::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: definition,
                rep_level_encoding: repetition,
                statistics: None,
            },
            PageKind::DataV2 {
                null_count,
                row_count,
                definition_bytes,
                repetition_bytes,
                is_compressed,
            } => RawPage::DataPageV2 {
                buf,
                num_values,
                encoding,
                num_nulls: null_count,
                num_rows: row_count,
                def_levels_byte_len: definition_bytes,
                rep_levels_byte_len: repetition_bytes,
                is_compressed,
                statistics: None,
            },
            PageKind::Dictionary | PageKind::Other => RawPage::DictionaryPage {
                buf,
                num_values,
                encoding,
                is_sorted: false,
            },
        }))
    }

    fn unread_bytes(&self) -> u64 {
        self.unread.end - self.unread.start
    }

    fn advance(&mut self, len: usize) {
        self.unread.start += len as u64;
        self.read_ahead = self.read_ahead.slice(len.min(self.read_ahead.len())..);
    }

    /// Makes `read_ahead` hold the next `len` bytes, or the rest of the chunk if that is less.
    fn read_ahead(&mut self, len: u64) -> Result<()> {
        let len = len.min(self.unread_bytes());
        self.read_ahead = Bytes::from_owner(self.reader.read(self.unread.start, len)?);
        Ok(())
    }

    fn read_header(&mut self) -> Result<PageHeader> {
        if self.read_ahead.is_empty() {
            self.read_ahead(HEADER_READ_BYTES)?;
        }
        loop {
            let mut rest = &self.read_ahead[..];
            let held = rest.len() as u64;
            match PageHeader::parse(&mut rest) {
                Ok(header) => {
                    self.advance(held as usize - rest.len());
                    return Ok(header);
                }
                Err(Damage::TruncatedPage) if held < self.unread_bytes().min(MAX_HEADER_BYTES) => {
                    self.read_ahead(HEADER_READ_BYTES + 4 * held)?;
                }
                Err(Damage::TruncatedPage) => return Err(Damage::NoPageHeader.error()),
                Err(damage) => return Err(damage.error()),
            }
        }
    }

    /// The same read fetches the next header.
    fn read_body(&mut self, len: usize) -> Result<Bytes> {
        if self.read_ahead.len() < len {
            self.read_ahead(len as u64 + HEADER_READ_BYTES)?;
        }
        let body = self.read_ahead.slice(..len);
        self.skip();
        // A slice would keep the whole body in memory.
        self.read_ahead = Bytes::copy_from_slice(&self.read_ahead);
        Ok(body)
    }

    fn read_checked(&mut self, header: &PageHeader) -> Result<Bytes> {
        let stored = self.read_body(header.stored_bytes)?;
        match header.checksum {
            Some(checksum) if checksum != crc32fast::hash(&stored) => {
                Err(Damage::WrongChecksum.error())
            }
            _ => Ok(stored),
        }
    }

    fn read_decompressed(&mut self, header: &PageHeader) -> Result<Bytes> {
        let level_bytes = match header.kind {
            _ if self.codec == Compression::UNCOMPRESSED => return self.read_checked(header),
            PageKind::DataV2 {
                is_compressed: false,
                ..
            } => return self.read_checked(header),
            PageKind::DataV2 {
                definition_bytes,
                repetition_bytes,
                ..
            } => definition_bytes as usize + repetition_bytes as usize,
            _ => 0,
        };
        if level_bytes > header.stored_bytes.min(header.decompressed_bytes) {
            return Err(Damage::TruncatedPage.error());
        }
        // Each piece of a remote file might be a request of its own.
        if level_bytes == 0
            && self.reader.file.end.is_none()
            && SnappyStream::suits(self.codec, header)
        {
            let stored = self.skip();
            let mut body = self.reader.buffers.take(header.decompressed_bytes)?;
            SnappyStream::new(&self.reader, stored, body.len())?.fill(&mut body)?;
            return Ok(Bytes::from_owner(body));
        }
        let stored = self.read_checked(header)?;
        if self.codec == Compression::SNAPPY
            && level_bytes == 0
            && let Some(literal) = snappy::as_one_literal(&stored, header.decompressed_bytes)
        {
            return Ok(stored.slice_ref(literal));
        }
        let mut body = self.reader.buffers.take(header.decompressed_bytes)?;
        let (levels, values) = body.split_at_mut(level_bytes);
        levels.copy_from_slice(&stored[..level_bytes]);
        decompress(self.codec, &stored[level_bytes..], values)?;
        Ok(Bytes::from_owner(body))
    }
}

//! Decompresses a large page of Snappy straight from its file, a piece at a time.
//!
//! The pieces stay in the cache, and the compressed page needs no memory of its own. **A page that has a
//! checksum is not read so**, since it must be verified first.

use std::ops::Range;

use parquet::basic::Compression;
use tamis_core::Result;

use super::{
    codecs::snappy, error::Damage, file::FileReader, page_buffers::PageBuffer,
    page_header::PageHeader,
};

/// The compressed bytes are read in pieces of this size. A smaller page is read whole.
const PIECE_BYTES: usize = 64 << 10;

/// The part of a page that has not been decompressed.
pub struct SnappyStream {
    reader: FileReader,
    /// Where the rest of the compressed bytes are in the file.
    unread: Range<u64>,
    piece: PageBuffer,
    /// The bytes of the piece that are still to be decoded.
    held: Range<usize>,
    /// What is left of a literal that has been begun.
    literal_bytes: usize,
    /// The decompressed bytes so far, and in all.
    written: usize,
    len: usize,
}

impl SnappyStream {
    /// Whether the page that has this header can be read so.
    pub fn suits(codec: Compression, header: &PageHeader) -> bool {
        codec == Compression::SNAPPY
            && header.checksum.is_none()
            && header.stored_bytes > PIECE_BYTES
    }

    /// The stream that is `stored` in a file, and must decompress to `len` bytes. It reads nothing yet.
    pub fn new(reader: &FileReader, stored: Range<u64>, len: usize) -> Result<Self> {
        Ok(Self {
            reader: reader.clone(),
            unread: stored,
            piece: reader.buffers.take(0)?,
            held: 0..0,
            literal_bytes: 0,
            written: 0,
            len,
        })
    }

    /// Goes on until `out` is full, or too nearly so for the next copy, and gives the bytes that it then
    /// has. `out` must hold what earlier calls wrote. If it has room for the whole stream, it is filled.
    pub fn fill(&mut self, out: &mut [u8]) -> Result<usize> {
        if self.piece.is_empty() {
            self.begin()?;
        }
        while self.written < out.len() {
            if self.literal_bytes > 0 {
                self.continue_literal(out)?;
                continue;
            }
            let mut rest = &self.piece[self.held.clone()];
            self.written =
                snappy::decode(&mut rest, out, self.written).ok_or(Damage::InvalidCompression)?;
            self.literal_bytes = snappy::begin_literal(&mut rest).unwrap_or(0);
            self.held.start = self.held.end - rest.len();
            if self.literal_bytes > 0 {
                continue;
            }
            if self.held.len() >= snappy::MAX_HEAD_BYTES || self.unread.is_empty() {
                break;
            }
            self.read_piece()?;
        }
        let has_more = self.literal_bytes > 0 || !self.held.is_empty() || !self.unread.is_empty();
        let is_whole = self.written == self.len;
        if has_more == is_whole || (out.len() == self.len && !is_whole) {
            return Err(Damage::InvalidCompression.error());
        }
        Ok(self.written)
    }

    /// Reads the first piece, which starts with the length.
    fn begin(&mut self) -> Result<()> {
        self.piece = self.reader.buffers.take(PIECE_BYTES)?;
        self.read_piece()?;
        let elements = snappy::elements_of(&self.piece[self.held.clone()], self.len)
            .ok_or(Damage::InvalidCompression)?;
        self.held.start = self.held.end - elements.len();
        Ok(())
    }

    /// Moves what is held to the start of the piece, and reads more behind it.
    fn read_piece(&mut self) -> Result<()> {
        self.piece.copy_within(self.held.clone(), 0);
        let kept = self.held.len();
        let unread_bytes = self.unread.end - self.unread.start;
        let more = unread_bytes.min((PIECE_BYTES - kept) as u64);
        self.held = 0..kept + more as usize;
        let room = &mut self.piece[kept..self.held.end];
        self.reader.read_into(room, self.unread.start)?;
        self.unread.start += more;
        Ok(())
    }

    /// Copies as much of a literal as fits: first from the piece, and then from the file.
    fn continue_literal(&mut self, out: &mut [u8]) -> Result<()> {
        let len = self.literal_bytes.min(out.len() - self.written);
        let room = &mut out[self.written..][..len];
        let (from_piece, from_file) = room.split_at_mut(len.min(self.held.len()));
        from_piece.copy_from_slice(&self.piece[self.held.start..][..from_piece.len()]);
        self.held.start += from_piece.len();
        if from_file.len() as u64 > self.unread.end - self.unread.start {
            return Err(Damage::InvalidCompression.error());
        }
        if !from_file.is_empty() {
            self.reader.read_into(from_file, self.unread.start)?;
            self.unread.start += from_file.len() as u64;
        }
        self.literal_bytes -= len;
        self.written += len;
        Ok(())
    }
}

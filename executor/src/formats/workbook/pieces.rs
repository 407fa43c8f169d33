//! Cuts the XML of a large sheet between its rows, so that several threads can parse it.
//!
//! The parser reads only whole workbooks. So each thread opens the workbook for itself, as a
//! [`PatchedFile`] in which a piece stands in for the packed bytes of the sheet.
//!
//! **A wrong cut cannot be misread.** One inside a comment or a CDATA section leaves that open, and
//! the piece fails. After any failure, the sheet is parsed whole.

use std::{
    io::{Read, Write},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use flate2::{Compression, write::DeflateEncoder};
use memchr::{memmem, memrchr};
use tamis_core::{Error, Result, sync::lock};

use super::error::WorkbookError;
use crate::{
    io::bytes::{ByteSource, Stream},
    plan::Identity,
};

/// The XML that is read for one piece, unless a row is longer.
pub const PIECE_BYTES: usize = 256 << 10;

/// The most XML that one row may have, and the most that may precede the rows.
pub const MAX_PIECE_BYTES: usize = 4 * PIECE_BYTES;

/// Some rows of a sheet, as a sheet of their own.
pub struct Piece {
    /// How many pieces precede it.
    pub number: usize,
    /// Its XML.
    xml: Vec<u8>,
}

/// The pieces of a sheet, in order.
pub struct Pieces {
    stream: Stream,
    /// The XML up to the first row, with which each piece begins.
    head: Vec<u8>,
    /// The start of a row that states its number, and so does not depend on the rows above it.
    row_start: Vec<u8>,
    /// The tag that follows the last row.
    end_tag: Vec<u8>,
    /// What has been read and is in no piece yet. It is `None` after the last piece.
    rest: Option<Vec<u8>>,
    count: usize,
}

impl Pieces {
    /// Reads the XML of a sheet up to its first row.
    pub fn new(mut stream: Stream) -> Result<Self> {
        const NAME: &[u8] = b"sheetData>";
        let mut head = Vec::new();
        let name_start = loop {
            read_more(&mut stream, &mut head)?;
            if let Some(start) = memmem::find(&head, NAME) {
                break start;
            }
        };
        let rest = head.split_off(name_start + NAME.len());
        let tag_start = memrchr(b'<', &head).ok_or_else(cannot_cut)?;
        let namespace = &head[tag_start + 1..name_start];
        Ok(Self {
            stream,
            row_start: [b"<", namespace, b"row r=\""].concat(),
            end_tag: [b"</", namespace, NAME].concat(),
            head,
            rest: Some(rest),
            count: 0,
        })
    }

    /// Gives no more pieces.
    pub fn abandon(&mut self) {
        self.rest = None;
    }

    /// The next piece. There is none after an error.
    pub fn next(&mut self) -> Result<Option<Piece>> {
        let Some(mut rows) = self.rest.take() else {
            return Ok(None);
        };
        let end = loop {
            if let Some(end) = memmem::find(&rows, &self.end_tag) {
                break end;
            }
            if let Some(end @ 1..) = memmem::rfind(&rows, &self.row_start) {
                self.rest = Some(rows[end..].to_vec());
                break end;
            }
            read_more(&mut self.stream, &mut rows)?;
        };
        let number = self.count;
        self.count += 1;
        let xml = [&self.head, &rows[..end], &self.end_tag].concat();
        Ok(Some(Piece { number, xml }))
    }
}

fn read_more(stream: &mut Stream, xml: &mut Vec<u8>) -> Result<()> {
    if xml.len() + PIECE_BYTES > MAX_PIECE_BYTES {
        return Err(cannot_cut());
    }
    xml.reserve_exact(PIECE_BYTES);
    match stream.take(PIECE_BYTES as u64).read_to_end(xml)? {
        0 => Err(cannot_cut()),
        _ => Ok(()),
    }
}

fn cannot_cut() -> Error {
    WorkbookError::Damaged("a sheet cannot be cut between its rows".into()).into()
}

/// The file of a workbook, some of whose bytes may be replaced.
pub struct PatchedFile {
    file: Arc<dyn ByteSource>,
    /// Where the other bytes begin, and what they are.
    patch: Mutex<(u64, Vec<u8>)>,
    last_read: AtomicU64,
}

impl PatchedFile {
    /// `file` as it is.
    pub fn new(file: Arc<dyn ByteSource>) -> Self {
        Self {
            file,
            patch: Mutex::default(),
            last_read: AtomicU64::new(0),
        }
    }

    /// Where the last read began. It tells which part of the workbook the parser is in.
    pub fn last_read(&self) -> u64 {
        self.last_read.load(Relaxed)
    }

    /// Puts `piece` in the place of the deflated bytes of its sheet, which lie at `packed`.
    pub fn patch(&self, packed: &Range<u64>, piece: Piece) -> Result<()> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(&piece.xml)?;
        let bytes = encoder.finish()?;
        if bytes.len() as u64 > packed.end - packed.start {
            return Err(cannot_cut());
        }
        *lock(&self.patch) = (packed.start, bytes);
        Ok(())
    }

    /// Makes it the file again.
    pub fn restore(&self) {
        *lock(&self.patch) = Default::default();
    }
}

impl ByteSource for PatchedFile {
    fn identity(&self) -> Identity {
        self.file.identity()
    }

    fn current_identity(&self) -> Result<Identity> {
        self.file.current_identity()
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        self.last_read.store(at, Relaxed);
        let (start, bytes) = &*lock(&self.patch);
        let from = at.max(*start);
        let to = (at + out.len() as u64).min(start + bytes.len() as u64);
        let len = to.saturating_sub(from) as usize;
        if len < out.len() {
            self.file.read_at(out, at)?;
        }
        if len > 0 {
            let patched = &bytes[(from - start) as usize..][..len];
            out[(from - at) as usize..][..len].copy_from_slice(patched);
        }
        Ok(())
    }

    fn stream(&self) -> Result<Stream> {
        self.file.stream()
    }
}

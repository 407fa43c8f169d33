//! The pages of one column chunk. The crate allocates whatever size a page's header claims, so the
//! claim is read here first and charged to the budget.

use std::{
    io::{self, Read},
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use parquet::{
    basic::Compression,
    errors::ParquetError,
    file::{
        metadata::ColumnChunkMetaData,
        reader::{ChunkReader, Length},
        serialized_reader::SerializedPageReader,
    },
};
use tamis_core::{
    Result,
    budget::{Buffer, Charge},
};

use super::{damaged, encodings::varint, file::Reads, guarded};
use tamis_core::sync::lock;

/// A header is read in steps that start at this and double.
const HEADER_BYTES: u64 = 128;

/// A claim above this must also be within what the metadata gives for the whole chunk.
const PLAUSIBLE_BYTES: u64 = 1 << 20;

pub struct Chunk {
    pub reads: Reads,
    /// What the whole chunk decompresses to, if it is compressed.
    most_bytes: Option<u64>,
    state: Arc<Mutex<State>>,
}

struct State {
    claim: usize,
    /// For the last pages. The Arrow reader keeps a dictionary and a data page while it reads the
    /// next.
    charges: [Option<Charge>; 3],
    /// The last bytes read that no page holds, and where.
    ahead: (u64, Buffer<u8>),
}

pub fn open(
    reads: &Reads,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> Result<(Arc<Chunk>, SerializedPageReader<Chunk>)> {
    let state = State {
        claim: 0,
        charges: Default::default(),
        ahead: (0, Buffer::new(&reads.budget)),
    };
    let most_bytes = (chunk.compression() != Compression::UNCOMPRESSED)
        .then_some(chunk.uncompressed_size().max(0) as u64);
    let own = Arc::new(Chunk {
        reads: reads.clone(),
        most_bytes,
        state: Arc::new(Mutex::new(state)),
    });
    Ok((
        own.clone(),
        guarded(|| SerializedPageReader::new(own, chunk, rows, None))?,
    ))
}

impl Chunk {
    /// The charge for the page that was read last.
    pub fn take_charge(&self) -> Option<Charge> {
        lock(&self.state).charges[0].take()
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.reads.file.file.size()
    }
}

fn external(error: tamis_core::Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl ChunkReader for Chunk {
    type T = Header;

    fn get_read(&self, at: u64) -> parquet::errors::Result<Header> {
        Ok(Header {
            reads: self.reads.clone(),
            most_bytes: self.most_bytes,
            state: self.state.clone(),
            at,
            step: 0,
        })
    }

    fn get_bytes(&self, at: u64, len: usize) -> parquet::errors::Result<Bytes> {
        let mut state = lock(&self.state);
        state.charges.rotate_right(1);
        state.charges[0] = None;
        let bytes = self.reads.read(at, len as u64).map_err(external)?;
        state.charges[0] = Some(self.reads.budget.charge(state.claim).map_err(external)?);
        Ok(Bytes::from_owner(bytes))
    }
}

/// Reads one page's header.
pub struct Header {
    reads: Reads,
    most_bytes: Option<u64>,
    state: Arc<Mutex<State>>,
    at: u64,
    step: u64,
}

impl Header {
    fn read_into(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut state = lock(&self.state);
        if self.step == 0 || self.at - state.ahead.0 >= state.ahead.1.len() as u64 {
            let len = (2 * self.step)
                .clamp(HEADER_BYTES, 64 << 10)
                .min(self.reads.file.file.size().saturating_sub(self.at));
            state.ahead = (self.at, self.reads.read(self.at, len)?);
            if self.step == 0 {
                let claim = claim(&state.ahead.1)
                    .ok_or_else(|| damaged("a page has no header, or the file is encrypted"))?;
                if self
                    .most_bytes
                    .is_some_and(|most| claim > most.max(PLAUSIBLE_BYTES))
                {
                    return Err(damaged("a page claims to be larger than its column"));
                }
                state.claim = self.most_bytes.map_or(0, |_| claim as usize);
            }
            self.step = len.max(1);
        }
        let len = (&state.ahead.1[(self.at - state.ahead.0) as usize..]).read(out)?;
        self.at += len as u64;
        Ok(len)
    }
}

impl Read for Header {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.read_into(out).map_err(io::Error::other)
    }
}

/// In Thrift's compact form a header starts with its type and then its uncompressed size: each is
/// the byte 0x15 and a zigzag varint.
fn claim(mut header: &[u8]) -> Option<u64> {
    let mut field = || {
        header = header.strip_prefix(&[0x15])?;
        varint(&mut header)
            .ok()
            .filter(|zigzag| zigzag % 2 == 0 && *zigzag <= u32::MAX.into())
    };
    field().and_then(|_| field()).map(|zigzag| zigzag / 2)
}

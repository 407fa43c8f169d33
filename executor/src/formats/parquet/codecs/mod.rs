//! Decompresses the body of a page.
//!
//! The header of a page gives its decompressed size, and the output is allocated and charged
//! beforehand. **A body must fill that output exactly**, and no codec may write beyond it.
//!
//! - `snappy`: a Snappy decoder that can stop early and go on later.

pub mod snappy;

use std::{
    cell::RefCell,
    io::{self, Read},
};

use flate2::bufread::MultiGzDecoder;
use parquet::basic::Compression;
use tamis_core::Result;
use zstd::zstd_safe::DCtx;

use super::error::Damage;

/// The input buffer of the Brotli decoder.
const BROTLI_BUFFER_BYTES: usize = 4096;

thread_local! {
    /// Making a context takes longer than decompressing a small page.
    static ZSTD_CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Fills `out` with the decompressed `input`.
pub fn decompress(codec: Compression, input: &[u8], out: &mut [u8]) -> Result<()> {
    // Some writers store nothing at all for an empty body.
    if out.is_empty() {
        return Ok(());
    }
    let is_whole = match codec {
        Compression::SNAPPY => snappy::decompress(input, out).is_some(),
        Compression::ZSTD(_) => {
            ZSTD_CONTEXT.with_borrow_mut(|context| context.decompress(out, input)) == Ok(out.len())
        }
        Compression::GZIP(_) => read_exactly(MultiGzDecoder::new(input), out),
        Compression::BROTLI(_) => {
            let decoder = brotli_decompressor::Decompressor::new(input, BROTLI_BUFFER_BYTES);
            read_exactly(decoder, out)
        }
        Compression::LZ4_RAW => lz4_block(input, out),
        // Writers have used three layouts under this one name.
        Compression::LZ4 => {
            lz4_hadoop(input, out).is_some()
                || read_exactly(lz4_flex::frame::FrameDecoder::new(input), out)
                || lz4_block(input, out)
        }
        Compression::LZO | Compression::UNCOMPRESSED => {
            return Err(Damage::UnsupportedCodec(codec).error());
        }
    };
    if !is_whole {
        return Err(Damage::InvalidCompression.error());
    }
    Ok(())
}

/// Whether a decoder fills `out` and then ends. Reading the end verifies its checksum.
fn read_exactly(mut decoder: impl Read, out: &mut [u8]) -> bool {
    let rest: io::Result<usize> = decoder
        .read_exact(out)
        .and_then(|()| decoder.read(&mut [0]));
    matches!(rest, Ok(0))
}

fn lz4_block(input: &[u8], out: &mut [u8]) -> bool {
    lz4_flex::block::decompress_into(input, out).is_ok_and(|len| len == out.len())
}

/// Hadoop puts two big-endian lengths before each block: the decompressed and the compressed one.
fn lz4_hadoop(mut input: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !input.is_empty() {
        let (out_len, rest) = input.split_first_chunk()?;
        let (block_len, rest) = rest.split_first_chunk()?;
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*block_len) as usize)?;
        let block_out = out.split_off_mut(..u32::from_be_bytes(*out_len) as usize)?;
        if !lz4_block(block, block_out) {
            return None;
        }
        input = rest;
    }
    out.is_empty().then_some(())
}

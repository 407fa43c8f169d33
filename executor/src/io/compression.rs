//! Gzip and zstd. Input is recognised by its first bytes, and output by its name.
//!
//! The codecs allocate on their own, so what each needs is charged to the budget beforehand.

use std::io::Write;

use tamis_core::{
    Result,
    budget::{Budget, Charge},
};

use super::bytes::Stream;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Enough for any magic number, and for the header of a zstd frame.
pub const START_BYTES: usize = 18;

/// What each codec allocates, rounded up. A zstd decoder needs its window besides.
const GZIP_DECODER_BYTES: usize = 96 << 10;
const GZIP_ENCODER_BYTES: usize = 448 << 10;
const ZSTD_DECODER_BYTES: usize = 640 << 10;
const ZSTD_ENCODER_BYTES: usize = 4 << 20;

/// The logarithms of the window that zstd's usual levels need, and of the largest that it allows.
const USUAL_WINDOW_LOG: u32 = 21;
const MAX_WINDOW_LOG: u32 = 31;

/// A way to compress a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

impl Compression {
    /// The compression of a file that starts with these bytes.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        if start.starts_with(GZIP_MAGIC) {
            Some(Self::Gzip)
        } else if start.starts_with(ZSTD_MAGIC) {
            Some(Self::Zstd)
        } else {
            None
        }
    }

    /// The compression that an extension in lower case calls for.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Decompresses `raw`, whose first [`START_BYTES`] are also given. The decoder's memory is
    /// added to `charge`.
    pub fn decompress(self, raw: Stream, start: &[u8], charge: &mut Charge) -> Result<Stream> {
        match self {
            Self::Gzip => {
                charge.resize(charge.bytes() + GZIP_DECODER_BYTES)?;
                Ok(Box::new(flate2::read::MultiGzDecoder::new(raw)))
            }
            Self::Zstd => {
                let window_log = zstd_window_log(start);
                charge.resize(
                    (charge.bytes() + ZSTD_DECODER_BYTES).saturating_add(1 << window_log),
                )?;
                let mut decoder = zstd::Decoder::new(raw)?;
                decoder.window_log_max(window_log)?;
                Ok(Box::new(decoder))
            }
        }
    }

    /// Compresses what `write` writes.
    pub fn compress(
        self,
        out: &mut dyn Write,
        budget: &Budget,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Gzip => {
                let _charge = budget.charge(GZIP_ENCODER_BYTES)?;
                let mut encoder =
                    flate2::write::GzEncoder::new(out, flate2::Compression::default());
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Zstd => {
                let _charge = budget.charge(ZSTD_ENCODER_BYTES)?;
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }
}

/// The window that the first frame needs, and at least what the usual levels need for a later one.
fn zstd_window_log(start: &[u8]) -> u32 {
    /// A frame with this flag states no window, and needs one as large as its content.
    const SINGLE_SEGMENT: u8 = 0x20;
    let log = match (start.get(4), start.get(5)) {
        // The descriptor holds an exponent over 10 in five bits, and eighths of that power in
        // three.
        (Some(flags), Some(window)) if flags & SINGLE_SEGMENT == 0 => {
            10 + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        _ => match zstd::zstd_safe::get_frame_content_size(start) {
            Ok(Some(size)) => size.max(1).ilog2() + 1,
            _ => 0,
        },
    };
    log.clamp(USUAL_WINDOW_LOG, MAX_WINDOW_LOG)
}

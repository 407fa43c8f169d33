//! Recognises a compression: that of an input by its first bytes, and that of an output by its name.

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// The first bytes of a zstd frame.
pub const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// Enough for any magic number, and for the header of a zstd frame or of a BGZF block.
pub const START_BYTES: usize = 18;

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
        } else if start.starts_with(ZSTD_MAGIC) || skippable_len(start).is_some() {
            Some(Self::Zstd)
        } else {
            None
        }
    }

    /// The compression that an extension in lower case calls for.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The whole length of a skippable zstd frame, which holds no text. `pzstd` writes one before each
/// other frame.
pub fn skippable_len(start: &[u8]) -> Option<u64> {
    const HEADER_BYTES: u64 = 8;
    match *start {
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ..] => {
            Some(HEADER_BYTES + u64::from(u32::from_le_bytes([a, b, c, d])))
        }
        _ => None,
    }
}

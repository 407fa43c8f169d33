//! A file's bytes as UTF-8 text: decompressed, decoded, and without the lines below its table.

use crate::{
    io::{
        bytes::ByteSource,
        compression::{Compression, START_BYTES},
        encoding::transcode,
        interrupt::InterruptibleReader,
    },
    runtime::memory::Share,
};
use std::{
    io::{self, Cursor, Read},
    sync::{Arc, Mutex},
};

use encoding_rs::Encoding;
use tamis_core::{
    ErrorKind, Result,
    budget::{Budget, Buffer, Charge},
    error::{Fault, Report},
};
use tamis_parser::dialect::{Dialect, on};

use crate::runtime::context::Context;
use tamis_core::sync::lock;

use crate::io::{input::InputFile, interrupt::DETACHED_BYTES};

use crate::io::bytes::Stream;

/// The magic numbers of what is often mistaken for CSV, its name, and what to do.
const OTHERS: [(&[u8], &str, &str); 5] = [
    (
        b"PK\x03\x04",
        "a spreadsheet or a ZIP archive",
        "save it as CSV, or unpack it",
    ),
    (b"\xd0\xcf\x11\xe0", "a spreadsheet", "save it as CSV"),
    (
        b"BZh91AY&SY",
        "a bzip2 file",
        "unpack it, as in `bzcat FILE | tamis count -`",
    ),
    (
        b"\xfd7zXZ\0",
        "an xz file",
        "unpack it, as in `xzcat FILE | tamis count -`",
    ),
    (
        b"PAR1\x15",
        "Parquet",
        "read Parquet files on their own, and not compressed as a whole",
    ),
];

pub enum Body {
    /// Text that lies in a file as it is, so that each worker can read its own share. With the next
    /// byte to read.
    File(Arc<dyn ByteSource>, u64),
    Stream(Stream),
}

pub struct Text {
    pub body: Body,
    pub file: Option<Arc<dyn ByteSource>>,
    /// The raw bytes that have come from a stream, and their digest.
    pub meter: Arc<Mutex<(u64, Option<blake3::Hasher>)>>,
    pub _charge: Charge,
}

/// Whether a file that starts like this can be read as it lies.
fn is_plain(start: &[u8], dialect: &Dialect) -> bool {
    let is_packed = Compression::of_start(start).is_some()
        || OTHERS.iter().any(|(magic, ..)| start.starts_with(magic));
    !start.is_empty()
        && !is_packed
        && dialect.encoding.is_none()
        && dialect.skip_footer.unwrap_or(0) == 0
}

impl Text {
    pub fn open(
        entry: &InputFile,
        dialect: &Dialect,
        digests: bool,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let (meter, mut charge) = (Arc::new(Mutex::new((0, None))), context.budget.open());
        let (raw, file): (Stream, _) = match &entry.stream {
            Some(stream) => {
                charge.resize(if context.is_interruptible() {
                    DETACHED_BYTES
                } else {
                    0
                })?;
                lock(&meter).1 = digests.then(blake3::Hasher::new);
                (
                    Box::new(Metered(entry.open_stream(stream, context)?, meter.clone())),
                    None,
                )
            }
            None => {
                let file = entry.open_file()?;
                let start = &mut [0; START_BYTES][..file.size().min(START_BYTES as u64) as usize];
                file.read_at(start, 0)?;
                if is_plain(start, dialect) {
                    return Ok(Self {
                        body: Body::File(file.clone(), 0),
                        file: Some(file),
                        meter,
                        _charge: charge,
                    });
                }
                (
                    Box::new(InterruptibleReader::of_file(file.stream()?, context)),
                    Some(file),
                )
            }
        };
        Ok(Self {
            body: Body::Stream(decoded(raw, dialect, &mut charge)?),
            file,
            meter,
            _charge: charge,
        })
    }
}

impl Body {
    /// Reads at least a quarter of `out`, unless the text ends first.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        match self {
            Self::File(file, at) => {
                let len = (file.size() - *at).min(out.len() as u64) as usize;
                file.read_at(&mut out[..len], *at)?;
                *at += len as u64;
                Ok(len)
            }
            Self::Stream(stream) => {
                let mut len = 0;
                while len < out.len().div_ceil(4) {
                    match stream.read(&mut out[len..])? {
                        0 => {
                            // A terminal would wait for a second end.
                            *stream = Box::new(io::empty());
                            break;
                        }
                        got => len += got,
                    }
                }
                Ok(len)
            }
        }
    }

    /// Puts back the end of what was read.
    pub fn unread(self, buffer: Buffer<u8>, from: usize) -> Self {
        match self {
            Self::File(file, at) => Self::File(file, at - (buffer.len() - from) as u64),
            Self::Stream(stream) => {
                let mut rest = Cursor::new(buffer);
                rest.set_position(from as u64);
                Self::Stream(Box::new(rest.chain(stream)))
            }
        }
    }
}

/// The start of the text, at least `least` bytes and a few lines long, and whether that is all of
/// it. With `sniff`, a UTF-16 BOM sets the dialect's encoding.
pub fn sample(
    entry: &InputFile,
    dialect: &mut Dialect,
    sniff: bool,
    mut least: usize,
    context: &Arc<Context>,
) -> Result<(Vec<u8>, bool)> {
    loop {
        let raw = entry.peek(least, context)?;
        let (is_all, mut text) = (raw.len() < least, Vec::new());
        let reader = decoded(
            Box::new(Cursor::new(raw)),
            dialect,
            &mut Budget::new(context.budget.limit().max(4 << 20)).open(),
        )?;
        // The run reports damage, at its place. Here it may only be where the sample was cut.
        let result = reader.take(least as u64).read_to_end(&mut text);
        refuse_others(&text)?;
        if let Some((encoding, 2)) =
            Encoding::for_bom(&text).filter(|_| sniff && dialect.encoding.is_none())
        {
            dialect.encoding = Some(encoding.name().to_lowercase());
            continue;
        }
        let is_whole = is_all && text.len() < least;
        let lines = memchr::memchr2_iter(b'\n', b'\r', &text).count() as u64;
        if is_whole
            || lines >= dialect.skip_lines.unwrap_or(0).saturating_add(8)
            || least > Share::SAMPLE.of(&context.budget).min(16 << 20)
        {
            if text.is_empty() && is_all {
                result?;
            }
            text.drain(
                ..if text.starts_with("\u{feff}".as_bytes()) {
                    3
                } else {
                    0
                },
            );
            return Ok((text, is_whole));
        }
        least *= 4;
    }
}

fn refuse_others(start: &[u8]) -> Result<()> {
    let Some((_, name, help)) = OTHERS.iter().find(|(magic, ..)| start.starts_with(magic)) else {
        return Ok(());
    };
    Err(Report::new(
        ErrorKind::Data(Fault::Encoding),
        format_args!("this is {name}, not CSV"),
    )
    .help(help)
    .error())
}

fn decoded(mut raw: Stream, dialect: &Dialect, charge: &mut Charge) -> Result<Stream> {
    let mut start = Vec::new();
    raw.by_ref()
        .take(START_BYTES as u64)
        .read_to_end(&mut start)?;
    refuse_others(&start)?;
    let rest = if start.len() < START_BYTES {
        Box::new(io::empty())
    } else {
        raw
    };
    let raw = Cursor::new(start.clone()).chain(rest);
    let mut bytes: Stream = Box::new(raw);
    if let Some(compression) = Compression::of_start(&start) {
        bytes = compression.decompress(bytes, &start, charge)?;
    }
    let text = transcode(bytes, dialect.encoding.as_deref(), charge)?;
    Ok(match dialect.skip_footer {
        None | Some(0) => text,
        Some(lines) => {
            let (held, cr_line_ends) = (Buffer::new(charge.budget()), on(dialect.cr_line_ends));
            Box::new(WithoutFooter {
                inner: text,
                lines,
                cr_line_ends,
                held,
                free: 0..0,
                ended: false,
            })
        }
    })
}

struct Metered(
    InterruptibleReader,
    Arc<Mutex<(u64, Option<blake3::Hasher>)>>,
);

impl Read for Metered {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(out)?;
        let (bytes, hasher) = &mut *lock(&self.1);
        *bytes += len as u64;
        hasher.as_mut().map(|hasher| hasher.update(&out[..len]));
        Ok(len)
    }
}

/// Holds back the last `lines` lines that are not empty.
struct WithoutFooter<R> {
    inner: R,
    lines: u64,
    cr_line_ends: bool,
    held: Buffer<u8>,
    /// The part of `held` that is known to lie above the footer.
    free: std::ops::Range<usize>,
    ended: bool,
}

impl<R: Read> Read for WithoutFooter<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.free.is_empty() && !self.ended {
            let kept = self.held.len() - self.free.end;
            self.held.copy_within(self.free.end.., 0);
            let more = out.len().max(kept).max(1);
            self.held.resize(kept + more, 0).map_err(io::Error::other)?;
            let got = io::copy(
                &mut self.inner.by_ref().take(more as u64),
                &mut &mut self.held[kept..],
            )? as usize;
            self.held.truncate(kept + got);
            let is_end = |byte: &u8| *byte == b'\n' || (self.cr_line_ends && *byte == b'\r');
            let mut filled = self
                .held
                .rsplit(is_end)
                .filter(|line| !line.trim_ascii().is_empty());
            let first = usize::try_from(self.lines - 1)
                .ok()
                .and_then(|last| filled.nth(last));
            (self.free, self.ended) = (
                0..first.map_or(0, |line| line.as_ptr().addr() - self.held.as_ptr().addr()),
                got < more,
            );
        }
        let len = (&self.held[self.free.clone()]).read(out)?;
        self.free.start += len;
        Ok(len)
    }
}

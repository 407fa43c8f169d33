//! Opens an input as UTF-8 text: decompressed, transcoded, and without its footer.
//!
//! A file that needs none of these steps is read in place, by all workers at once. Anything else
//! becomes a stream. **The size and the digest in a receipt are those of the raw bytes**, so they
//! are measured before any of the steps.

use std::{
    io::{self, Cursor, Read},
    sync::{Arc, Mutex},
};

use tamis_core::{Result, budget::Charge, sync::lock};
use tamis_parser::dialect::{Dialect, on};

use super::{
    body::Body,
    error::TextError,
    footer::{WithoutFooter, start_of_last_lines},
};
use crate::{
    io::{
        archive::ZIP_MAGIC,
        bytes::{ByteSource, Stream},
        compression::{Compression, START_BYTES, decompress},
        encoding::transcode,
        input::InputFile,
        interrupt::{DETACHED_BYTES, InterruptibleReader},
    },
    runtime::{context::Context, memory::Share, receipt::InputFacts},
};

/// A format that is often mistaken for CSV.
struct OtherFormat {
    magic: &'static [u8],
    title: &'static str,
    advice: &'static str,
}

const OTHER_FORMATS: [OtherFormat; 5] = [
    OtherFormat {
        magic: ZIP_MAGIC,
        title: "a spreadsheet or a ZIP archive",
        advice: "read it from a file whose name ends in .xlsx, .ods or .zip, as fits",
    },
    OtherFormat {
        magic: b"\xd0\xcf\x11\xe0",
        title: "a spreadsheet",
        advice: "read it from a file whose name ends in .xls",
    },
    OtherFormat {
        magic: b"BZh91AY&SY",
        title: "a bzip2 file",
        advice: "unpack it, as in `bzcat FILE | tamis count -`",
    },
    OtherFormat {
        magic: b"\xfd7zXZ\0",
        title: "an xz file",
        advice: "unpack it, as in `xzcat FILE | tamis count -`",
    },
    OtherFormat {
        magic: b"PAR1\x15",
        title: "Parquet",
        advice: "read Parquet files on their own, and not compressed as a whole",
    },
];

/// An input that has been opened as text.
pub struct OpenInput {
    /// Its text.
    pub body: Body,
    /// The bytes that the text comes from. They must outlive the body.
    pub raw: RawInput,
}

/// The bytes of an input before they are decompressed or transcoded.
pub struct RawInput {
    origin: Origin,
    wants_digest: bool,
    /// The memory of the decoders.
    _charge: Charge,
}

enum Origin {
    File(Arc<dyn ByteSource>),
    Stream(Arc<Mutex<Meter>>),
}

/// The count and the digest of the bytes that have come from a stream.
struct Meter {
    bytes: u64,
    hasher: Option<blake3::Hasher>,
}

impl OpenInput {
    /// Opens `input`. With `wants_digest`, [`RawInput::facts`] will include a digest.
    pub fn open(
        input: &InputFile,
        dialect: &Dialect,
        wants_digest: bool,
        context: &Arc<Context>,
    ) -> Result<Self> {
        Self::open_live(input, dialect, wants_digest, false, context)
    }

    /// The same, but if the run `is_live`, a pipe is watched for the times when it goes quiet.
    pub fn open_live(
        input: &InputFile,
        dialect: &Dialect,
        wants_digest: bool,
        is_live: bool,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let mut charge = context.budget.open();
        let body;
        let origin;
        if let Some(stream) = &input.stream {
            let (inner, watch) = if is_live {
                let (reader, watch) =
                    InterruptibleReader::of_live_pipe(stream.take()?, context, &mut charge)?;
                (reader, Some(watch))
            } else {
                charge.resize(usize::from(context.is_interruptible()) * DETACHED_BYTES)?;
                (input.open_stream(stream, context)?, None)
            };
            let meter = Arc::new(Mutex::new(Meter {
                bytes: 0,
                hasher: wants_digest.then(blake3::Hasher::new),
            }));
            let reader = MeteredReader {
                inner,
                meter: meter.clone(),
            };
            let text = decode(Box::new(reader), dialect, &mut charge)?;
            body = match watch {
                Some(watch) => Body::Pipe(text, watch),
                None => Body::Stream(text),
            };
            origin = Origin::Stream(meter);
        } else {
            let file = input.open_file()?;
            body = open_file_body(&file, dialect, context, &mut charge)?;
            origin = Origin::File(file);
        }
        let raw = RawInput {
            origin,
            wants_digest,
            _charge: charge,
        };
        Ok(Self { body, raw })
    }
}

impl RawInput {
    /// The file, unless the input is a stream.
    pub fn file(&self) -> Option<&Arc<dyn ByteSource>> {
        match &self.origin {
            Origin::File(file) => Some(file),
            Origin::Stream(_) => None,
        }
    }

    /// What a receipt says about `input`, once it has been read. Fails if a file has changed. A
    /// stream has a digest only if it `was_read_to_end`.
    pub fn facts(
        &self,
        input: &InputFile,
        was_read_to_end: bool,
        context: &Arc<Context>,
    ) -> Result<InputFacts> {
        let mut facts = InputFacts {
            path: input.path.clone(),
            ..InputFacts::default()
        };
        match &self.origin {
            Origin::File(file) => {
                if self.wants_digest {
                    facts.blake3 = Some(file.digest(context)?);
                }
                file.check_unchanged()?;
                facts.bytes = file.size();
            }
            Origin::Stream(meter) => {
                let meter = lock(meter);
                if was_read_to_end && let Some(hasher) = &meter.hasher {
                    facts.blake3 = Some(hasher.finalize().to_string());
                }
                facts.bytes = meter.bytes;
            }
        }
        Ok(facts)
    }
}

fn open_file_body(
    file: &Arc<dyn ByteSource>,
    dialect: &Dialect,
    context: &Arc<Context>,
    charge: &mut Charge,
) -> Result<Body> {
    let start_len = file.size().min(START_BYTES as u64) as usize;
    let start = &mut [0; START_BYTES][..start_len];
    file.read_at(start, 0)?;
    if can_read_in_place(start, dialect) && !file.is_packed() {
        return Ok(Body::File {
            file: file.clone(),
            offset: 0,
        });
    }
    let reader = InterruptibleReader::of_file(file.stream()?, context);
    let threads = context.memory_plan(Share::STREAMING_SCAN).threads;
    let text = decode_with_threads(Box::new(reader), dialect, threads, charge)?;
    Ok(Body::Stream(text))
}

/// Whether the bytes of a file that starts with `start` are its text.
fn can_read_in_place(start: &[u8], dialect: &Dialect) -> bool {
    !start.is_empty()
        && Compression::of_start(start).is_none()
        && other_format(start).is_none()
        && dialect.encoding.is_none()
        && dialect.skip_footer.unwrap_or(0) == 0
}

fn other_format(start: &[u8]) -> Option<&'static OtherFormat> {
    OTHER_FORMATS
        .iter()
        .find(|format| start.starts_with(format.magic))
}

/// Fails if `start` is the start of a format that is often mistaken for CSV.
pub fn refuse_other_formats(start: &[u8]) -> Result<()> {
    match other_format(start) {
        Some(&OtherFormat { title, advice, .. }) => {
            Err(TextError::OtherFormat { title, advice }.into())
        }
        None => Ok(()),
    }
}

/// Turns raw bytes into text. The memory of the decoders is added to `charge`.
pub fn decode(raw: Stream, dialect: &Dialect, charge: &mut Charge) -> Result<Stream> {
    decode_with_threads(raw, dialect, 1, charge)
}

/// With several `threads`, compressed bytes are read ahead, which only a file allows.
fn decode_with_threads(
    mut raw: Stream,
    dialect: &Dialect,
    threads: usize,
    charge: &mut Charge,
) -> Result<Stream> {
    let mut start = vec![0; START_BYTES];
    let mut len = 0;
    // No magic number holds a line end, and a pipe may send nothing after its first line.
    while len < START_BYTES && !start[..len].contains(&b'\n') {
        let read = raw.read(&mut start[len..])?;
        if read == 0 {
            // If a terminal were read again, it would wait for a second end of input.
            raw = Box::new(io::empty());
            break;
        }
        len += read;
    }
    start.truncate(len);
    refuse_other_formats(&start)?;
    let mut bytes: Stream = Box::new(Cursor::new(start.clone()).chain(raw));
    if let Some(compression) = Compression::of_start(&start) {
        bytes = decompress(compression, bytes, threads, charge.budget());
    }
    let text = transcode(bytes, dialect.encoding.as_deref(), charge)?;
    match dialect.skip_footer {
        None | Some(0) => Ok(text),
        Some(lines) => {
            let cr_line_ends = on(dialect.cr_line_ends);
            let find = move |text: &[u8], _| start_of_last_lines(text, lines, cr_line_ends);
            let text = WithoutFooter::new(text, find, charge.budget());
            Ok(Box::new(text))
        }
    }
}

/// Adds all that it reads to a [`Meter`].
struct MeteredReader {
    inner: InterruptibleReader,
    meter: Arc<Mutex<Meter>>,
}

impl Read for MeteredReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(out)?;
        let mut meter = lock(&self.meter);
        meter.bytes += len as u64;
        if let Some(hasher) = &mut meter.hasher {
            hasher.update(&out[..len]);
        }
        Ok(len)
    }
}

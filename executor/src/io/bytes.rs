//! Stored bytes that can be read at any place, by several threads at once.
//!
//! A source keeps the identity that it had when it was opened. **A reader must compare that at the
//! end**, or it could mix two versions of a file.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    error::in_file,
};

use super::error::InputError;
use crate::{
    plan::{Identity, Slice},
    runtime::{context::Context, memory::Share},
};

/// Bytes that can only be read in order.
pub type Stream = Box<dyn Read + Send>;

/// A remote file up to this size is fetched whole, with the small files that follow it.
pub const SMALL_FILE_BYTES: u64 = 256 << 10;

/// The bytes that are fetched ahead are one part in this many of the budget, up to a size that keeps
/// the fastest network busy.
const READ_AHEAD_DIVISOR: usize = 8;
const MAX_READ_AHEAD_BYTES: u64 = 256 << 20;

/// The fingerprint of a file up to this size covers all of it.
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// That of a larger file covers this many samples, from its start to its end.
const SAMPLES: u64 = 32;
const SAMPLE_BYTES: u64 = 4 << 10;

/// How many bytes of remote files a run may hold before it reads them.
pub fn read_ahead_bytes(budget: &Budget) -> u64 {
    MAX_READ_AHEAD_BYTES.min((budget.limit() / READ_AHEAD_DIVISOR) as u64)
}

/// A file in any kind of storage.
pub trait ByteSource: Send + Sync {
    /// What it was when it was opened.
    fn identity(&self) -> Identity;

    /// What it is now.
    fn current_identity(&self) -> Result<Identity>;

    /// Fills `out` with bytes that lay inside it when it was opened.
    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()>;

    /// All its bytes in order, however many there turn out to be. It is asked at most once.
    fn stream(&self) -> Result<Stream>;

    /// Its length when it was opened.
    fn size(&self) -> u64 {
        self.identity().bytes
    }

    /// Fails if it has changed since it was opened.
    fn check_unchanged(&self) -> Result<()> {
        if self.current_identity()? != self.identity() {
            return Err(InputError::Changed.into());
        }
        Ok(())
    }

    /// Whether each read may take a request, so that it pays to [`prefetch`](Self::prefetch).
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether a read must unpack all the bytes before it, so that it pays to read in order.
    fn is_packed(&self) -> bool {
        false
    }

    /// Begins to fetch a range of a remote file, and gives a source for the reads inside that range.
    /// If the range is longer than `max_bytes`, it should be read in order.
    fn prefetch(
        &self,
        _range: Range<u64>,
        _max_bytes: u64,
        _context: &Arc<Context>,
    ) -> Option<Arc<dyn ByteSource>> {
        None
    }

    /// If the last bytes of a remote file are here already: their offset, and a source for them.
    fn fetched_end(&self) -> Option<(u64, Arc<dyn ByteSource>)> {
        None
    }

    /// Says that nothing after this offset is worth fetching ahead.
    fn stop_at(&self, _offset: u64) {}

    /// Its identity, in a form that the copies of the file on other machines have too.
    fn portable_identity(&self) -> Result<Identity> {
        let identity = self.identity();
        if self.is_remote() {
            return Ok(identity);
        }
        Ok(identity.with_fingerprint(sample_hash(self)?))
    }

    /// Fails unless it is the file that had this [`portable_identity`](Self::portable_identity), or
    /// a copy of that.
    fn check_identity(&self, expected: &Identity) -> Result<()> {
        let own = self.identity();
        if own.bytes != expected.bytes || own.version != expected.version {
            return Err(InputError::Changed.into());
        }
        if own.modified == expected.modified {
            return Ok(());
        }
        // Samples could miss a change, so a large copy must also have kept the time of its file.
        // Some tools keep only the whole seconds.
        let whole_seconds = expected
            .modified
            .map(|time| Duration::from_secs(time.as_secs()));
        let may_be_copy = own.bytes <= MAX_HASHED_BYTES || own.modified == whole_seconds;
        if may_be_copy && expected.has_fingerprint(sample_hash(self)?) {
            return Ok(());
        }
        Err(InputError::ChangedOrCopied.into())
    }

    /// Fails unless it is as it was when a scan was split, and the slice is ready to be run.
    fn check_slice(&self, slice: &Slice) -> Result<()> {
        self.check_identity(&slice.identity)?;
        // Where the range is not in bytes, the format fetches what it needs by itself.
        if let Some(range) = &slice.range {
            self.stop_at(range.end);
        }
        if slice.rows_start.is_some() {
            return Err(InputError::UnalignedPart.into());
        }
        Ok(())
    }

    /// The BLAKE3 hash of its bytes, in hex.
    fn digest(&self, context: &Context) -> Result<String> {
        let buffer_bytes = context
            .memory_plan(Share::STREAMING_SCAN)
            .chunk_bytes
            .max(blake3::CHUNK_LEN);
        let mut buffer = Buffer::filled(&context.budget, buffer_bytes, 0)?;
        let mut hasher = blake3::Hasher::new();
        while hasher.count() < self.size() {
            let len = (self.size() - hasher.count()).min(buffer.len() as u64) as usize;
            self.read_at(&mut buffer[..len], hasher.count())?;
            hasher.update(&buffer[..len]);
            context.check()?;
        }
        Ok(hasher.finalize().to_string())
    }
}

/// The hash for a fingerprint.
fn sample_hash(file: &(impl ByteSource + ?Sized)) -> Result<blake3::Hash> {
    let size = file.size();
    let starts: Vec<u64> = if size <= MAX_HASHED_BYTES {
        (0..size).step_by(SAMPLE_BYTES as usize).collect()
    } else {
        let step = (size - SAMPLE_BYTES).div_ceil(SAMPLES - 1);
        let start = |sample: u64| (sample * step).min(size - SAMPLE_BYTES);
        (0..SAMPLES).map(start).collect()
    };
    let mut hasher = blake3::Hasher::new();
    let mut buffer = [0; SAMPLE_BYTES as usize];
    for start in starts {
        let sample = &mut buffer[..SAMPLE_BYTES.min(size - start) as usize];
        file.read_at(sample, start)?;
        hasher.update(sample);
    }
    Ok(hasher.finalize())
}

/// A source as a reader that can seek.
pub struct SourceReader {
    source: Arc<dyn ByteSource>,
    offset: u64,
}

impl SourceReader {
    /// A reader at the start of `source`.
    pub fn new(source: Arc<dyn ByteSource>) -> Self {
        Self { source, offset: 0 }
    }
}

impl Read for SourceReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let left = self.source.size().saturating_sub(self.offset);
        let len = left.min(out.len() as u64) as usize;
        if len > 0 {
            let result = self.source.read_at(&mut out[..len], self.offset);
            result.map_err(io::Error::other)?;
        }
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.source.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.offset.checked_add_signed(by),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

/// A file that a URL stands for.
pub struct RemoteFile {
    /// Its own URL, which may hold a secret.
    pub url: PathBuf,
    /// Its bytes.
    pub source: Arc<dyn ByteSource>,
    /// How many of the last names of its URL were not spelt out by the user.
    pub depth: usize,
}

/// A regular file of this machine.
pub struct LocalFile {
    file: File,
    identity: Identity,
}

impl LocalFile {
    /// Opens a file by its path.
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::new).map_err(in_file(path))
    }

    /// Takes a file that is open.
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            identity: identity_of(&file)?,
            file,
        })
    }
}

impl ByteSource for LocalFile {
    fn identity(&self) -> Identity {
        self.identity
    }

    fn current_identity(&self) -> Result<Identity> {
        Ok(identity_of(&self.file)?)
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        match read_at(&self.file, out, at) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(InputError::Changed.into())
            }
            result => Ok(result?),
        }
    }

    fn stream(&self) -> Result<Stream> {
        Ok(Box::new(FileReader {
            file: self.file.try_clone()?,
            offset: 0,
        }))
    }
}

/// Reads a file in order. It keeps its own place, because all handles of a file share one cursor,
/// and on Windows a read at a place moves that.
struct FileReader {
    file: File,
    offset: u64,
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&self.file, out, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(&self.file, out, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

fn identity_of(file: &File) -> io::Result<Identity> {
    let metadata = file.metadata()?;
    let modified = metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    Ok(Identity::of_file(metadata.len(), modified))
}

/// Fills `out` with the bytes of a file from `at`.
#[cfg(unix)]
pub fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, at)
}

/// Fills `out` with the bytes of a file from `at`.
#[cfg(windows)]
pub fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<()> {
    let mut done = 0;
    while done < out.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut out[done..], at + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            got => done += got,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, SeekFrom, Write};

    use super::*;

    #[test]
    fn a_stream_keeps_its_place_when_the_cursor_moves() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"abcdef").unwrap();
        let source = LocalFile::new(file.try_clone().unwrap()).unwrap();
        let mut stream = source.stream().unwrap();
        stream.read_exact(&mut [0; 2]).unwrap();
        file.seek(SeekFrom::Start(5)).unwrap();
        assert_eq!(io::read_to_string(stream).unwrap(), "cdef");
    }
}

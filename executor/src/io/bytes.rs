//! Stored bytes that can be read at any place, by several threads at once.
//!
//! A source keeps the identity that it had when it was opened. **A reader must compare that at the
//! end**, or it could mix two versions of a file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    time::SystemTime,
};

use tamis_core::{Result, budget::Buffer, error::in_file};

use super::error::InputError;
use crate::{
    plan::{Identity, Slice},
    runtime::{context::Context, memory::Share},
};

/// Bytes that can only be read in order.
pub type Stream = Box<dyn Read + Send>;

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

    /// Fails unless it is as it was when a scan was split, and the slice is ready to be run.
    fn check_slice(&self, slice: &Slice) -> Result<()> {
        if self.identity() != slice.identity {
            return Err(InputError::Changed.into());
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
    Ok(Identity {
        bytes: metadata.len(),
        modified,
    })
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

//! The files and streams behind a scan, as raw bytes.

use std::{
    fs::{self, File},
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use tamis_vm::{
    ErrorKind, Result,
    error::{Fault, Report, in_file, usage},
};

use crate::{
    context::Context,
    plan::{FileFormat, Input, Once},
};

pub type Stream = Box<dyn Read + Send>;

/// One file or stream.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: Option<PathBuf>,
    /// Set for all that is not a regular file.
    pub stream: Option<Once<Stream>>,
    /// How many of the last parts of its path lie inside a folder that was given.
    pub depth: usize,
}

/// Every file, with each folder replaced by the files below it in name order.
pub fn entries(inputs: &[Input]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for input in inputs {
        match input {
            Input::Stream(stream) => entries.push(Entry { path: None, stream: Some(stream.clone()), depth: 0 }),
            Input::Path(path) => {
                let before = entries.len();
                add(path, 0, &mut entries)?;
                if entries.len() == before {
                    return Err(Report::new(ErrorKind::Io, "the folder holds no file").in_file(Some(path)).error());
                }
            }
        }
    }
    if entries.is_empty() { Err(usage("a scan needs at least one file")) } else { Ok(entries) }
}

fn add(path: &Path, depth: usize, entries: &mut Vec<Entry>) -> Result<()> {
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(usage("a path cannot hold a NUL"));
    }
    let metadata = fs::metadata(path).map_err(in_file(path))?;
    if !metadata.is_dir() {
        let stream = (!metadata.is_file()).then(|| Once::new(Box::new(Unopened(Err(path.into()))) as Stream));
        entries.push(Entry { path: Some(path.into()), stream, depth });
        return Ok(());
    }
    let mut names = fs::read_dir(path)
        .and_then(|names| names.map(|name| Ok(name?.file_name())).collect::<io::Result<Vec<_>>>())
        .map_err(in_file(path))?;
    names.sort();
    // Writers leave `_SUCCESS`, `_metadata` and the like beside their data, and editors leave copies of it.
    let is_marker = |name: &str| {
        name.starts_with('.')
            || (name.starts_with('_') && !name.contains(['.', '=']))
            || name.ends_with('~')
            || name.ends_with(".bak")
    };
    names
        .iter()
        .filter(|name| !is_marker(&name.to_string_lossy()))
        .try_for_each(|name| add(&path.join(name), depth + 1, entries))
}

/// A named pipe. Opening one waits for its writer, so that is left to the first read.
struct Unopened(Result<File, PathBuf>);

impl Read for Unopened {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.0 {
                Ok(file) => return file.read(out),
                Err(path) => self.0 = Ok(File::open(path)?),
            }
        }
    }
}

pub fn format(inputs: &[Input], context: &Arc<Context>) -> Result<FileFormat> {
    let first = entries(&inputs[..inputs.len().min(1)])?.swap_remove(0);
    let is_named =
        first.path.as_ref().and_then(|path| path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("parquet"));
    // What is read from a named pipe could not be put back for the run.
    let start = if first.stream.is_some() && first.path.is_some() { Vec::new() } else { first.peek(8, context)? };
    let has_magic = matches!(&start[..], [b'P', b'A', b'R', b'1' | b'E', rest @ ..] if !rest.iter().all(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~')));
    Ok(if is_named || has_magic { FileFormat::Parquet } else { FileFormat::Csv })
}

impl Entry {
    pub fn name(&self, error: impl Into<tamis_vm::Error>) -> tamis_vm::Error {
        Report::of(error.into()).in_file(self.path.as_deref()).error()
    }

    pub fn open_file(&self) -> Result<RegularFile> {
        RegularFile::open(self.path.as_deref().unwrap_or(Path::new("")))
    }

    /// A stream's bytes, for a run that may be interrupted while it waits for them.
    pub fn open_stream(&self, stream: &Once<Stream>, context: &Arc<Context>) -> Result<Checked> {
        let inner = stream.take()?;
        Ok(Checked {
            inner: if context.is_interruptible() { Box::new(Detached::new(inner)?) } else { inner },
            context: context.clone(),
        })
    }

    /// Up to `most` of the first bytes, which a run will read again.
    pub fn peek(&self, most: usize, context: &Arc<Context>) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        match &self.stream {
            None => drop(
                self.open_file()?.file.take(most as u64).read_to_end(&mut start).map_err(|error| self.name(error))?,
            ),
            Some(stream) => {
                let mut reader = self.open_stream(stream, context)?;
                reader.by_ref().take(most as u64).read_to_end(&mut start).map_err(|error| self.name(error))?;
                let rest = if start.len() < most { Box::new(io::empty()) } else { reader.inner };
                stream.put_back(Box::new(Cursor::new(start.clone()).chain(rest)));
            }
        }
        Ok(start)
    }
}

/// What tells that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    modified: Option<Duration>,
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Ok(Self { bytes: metadata.len(), modified })
    }
}

pub struct RegularFile {
    pub file: File,
    pub stamp: Stamp,
}

impl RegularFile {
    pub fn open(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::new).map_err(in_file(path))
    }

    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { stamp: Stamp::of(&file)?, file })
    }

    /// Reads bytes that lay inside the file when it was opened.
    pub fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        read_at(&self.file, out, at)
            .map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { changed() } else { error.into() })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        if Stamp::of(&self.file)? == self.stamp { Ok(()) } else { Err(changed()) }
    }

    pub fn digest(&self, context: &Context) -> Result<String> {
        let mut buffer = tamis_vm::budget::Buffer::filled(&context.budget, context.pace(1).chunk_bytes.max(1024), 0)?;
        let mut hasher = blake3::Hasher::new();
        while hasher.count() < self.stamp.bytes {
            let len = (self.stamp.bytes - hasher.count()).min(buffer.len() as u64) as usize;
            self.read_at(&mut buffer[..len], hasher.count())?;
            hasher.update(&buffer[..len]);
            context.check()?;
        }
        Ok(hasher.finalize().to_string())
    }
}

pub fn changed() -> tamis_vm::Error {
    Report::new(ErrorKind::Data(Fault::Changed), "the file changed while it was read")
        .help("run again once it is whole")
        .error()
}

#[cfg(unix)]
pub fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, at)
}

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

/// A reader that looks at the run's clock between reads.
pub struct Checked {
    inner: Stream,
    context: Arc<Context>,
}

impl Checked {
    pub fn new(inner: Stream, context: &Arc<Context>) -> Self {
        Self { inner, context: context.clone() }
    }
}

impl Read for Checked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            self.context.check().map_err(io::Error::other)?;
            match self.inner.read(out) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

/// Reads on a thread of its own, and is `Interrupted` whenever nothing has come for a moment.
struct Detached {
    pieces: mpsc::Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

/// One piece is being read while another is being used.
pub const DETACHED_BYTES: usize = 2 * (8 << 10);

impl Detached {
    fn new(mut inner: Stream) -> io::Result<Self> {
        let (sender, pieces) = mpsc::sync_channel(0);
        std::thread::Builder::new().spawn(move || {
            loop {
                let mut piece = vec![0; DETACHED_BYTES / 2];
                let result = inner.read(&mut piece).map(|len| piece.truncate(len)).map(|()| piece);
                if sender.send(result).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { pieces, piece: Cursor::default() })
    }
}

impl Read for Detached {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece = Cursor::default();
            self.piece =
                Cursor::new(self.pieces.recv_timeout(Duration::from_millis(10)).map_err(|error| match error {
                    mpsc::RecvTimeoutError::Timeout => io::ErrorKind::Interrupted.into(),
                    mpsc::RecvTimeoutError::Disconnected => io::Error::other("the reader panicked"),
                })??);
        }
        self.piece.read(out)
    }
}

/// A small text file, which may start with any BOM.
pub fn read_text(path: &Path) -> Result<String> {
    match encoding_rs::UTF_8.decode(&fs::read(path).map_err(in_file(path))?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Report::new(ErrorKind::Usage, "this file is not UTF-8")
            .in_file(Some(path))
            .help("save it as UTF-8")
            .error()),
    }
}

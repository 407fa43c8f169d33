//! The files and streams behind a scan.
//!
//! A stream can be read only once, so **whatever looks at its start must put those bytes back**;
//! see [`InputFile::peek`].

use std::{
    fs::{self, File, Metadata},
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use tamis_core::{
    Error, Result,
    error::{Report, in_file},
};

use super::{
    bytes::{ByteSource, LocalFile, Stream},
    error::InputError,
    interrupt::InterruptibleReader,
};
use crate::{
    plan::{Files, Input, Once},
    runtime::context::Context,
};

/// A file that starts with `_` and has one of these extensions describes the data beside it, unless
/// that data has the same extension.
const NOTE_EXTENSIONS: [&str; 9] = [
    "crc", "html", "json", "log", "md", "txt", "xml", "yaml", "yml",
];

/// One file or stream.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// `None` for a stream that has no name.
    pub path: Option<PathBuf>,
    /// Set for all that is not a regular file.
    pub stream: Option<Once<Stream>>,
    /// How many of the last parts of its path lie inside a folder that was given.
    pub depth: usize,
}

/// Every file, with each folder replaced by the files below it in name order. There is at least
/// one.
pub fn list_files(inputs: &[Input]) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::Stream(stream) => files.push(InputFile {
                path: None,
                stream: Some(stream.clone()),
                depth: 0,
            }),
            Input::Pipe(path, stream) => files.push(InputFile {
                path: Some(path.clone()),
                stream: Some(stream.clone()),
                depth: 0,
            }),
            Input::Path(path) => {
                let before = files.len();
                add_path(path, 0, &mut files)?;
                if files.len() == before {
                    return Err(in_file(path)(InputError::EmptyFolder));
                }
            }
        }
    }
    if files.is_empty() {
        return Err(InputError::NoInput.into());
    }
    Ok(files)
}

/// The same files, but if the first is a named pipe, all who list them share one reader of it. So
/// what one of them peeks at is still there for the next.
pub fn with_open_pipe(files: &Arc<Files>) -> Arc<Files> {
    let Some(Input::Path(path)) = files.inputs.first() else {
        return files.clone();
    };
    let Some(pipe) = fs::metadata(path)
        .ok()
        .and_then(|metadata| pipe_at(path, &metadata))
    else {
        return files.clone();
    };
    let mut files = Files::clone(files);
    files.inputs[0] = Input::Pipe(path.clone(), pipe);
    Arc::new(files)
}

/// All that is neither a regular file nor a folder is read as a pipe.
fn pipe_at(path: &Path, metadata: &Metadata) -> Option<Once<Stream>> {
    if metadata.is_file() || metadata.is_dir() {
        return None;
    }
    Some(Once::new(Box::new(NamedPipe::Unopened(path.into()))))
}

fn add_path(path: &Path, depth: usize, files: &mut Vec<InputFile>) -> Result<()> {
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(InputError::NulInPath.into());
    }
    let metadata = fs::metadata(path).map_err(in_file(path))?;
    if !metadata.is_dir() {
        let stream = pipe_at(path, &metadata);
        files.push(InputFile {
            path: Some(path.into()),
            stream,
            depth,
        });
        return Ok(());
    }
    let mut entries = Vec::new();
    for entry in fs::read_dir(path).map_err(in_file(path))? {
        entries.push(PathBuf::from(entry.map_err(in_file(path))?.file_name()));
    }
    entries.sort();
    for name in &entries {
        if is_data(path, name, &entries) {
            add_path(&path.join(name), depth + 1, files)?;
        }
    }
    Ok(())
}

/// Whether the entry `name` of a folder is data. Editors leave copies beside the data, and writers
/// leave things such as `_SUCCESS`, `_manifest.json` and `_temporary/`.
fn is_data(folder: &Path, name: &Path, entries: &[PathBuf]) -> bool {
    let text = name.to_string_lossy();
    if text.starts_with('.') {
        return false;
    }
    let is_copy = text.ends_with('~') || text.ends_with(".bak");
    if !is_copy && !text.starts_with('_') {
        return true;
    }
    // The value in a folder named `key=value` may be any text.
    if folder.join(name).is_dir() {
        return text.contains('=');
    }
    let Some(extension) = name.extension().filter(|_| !is_copy) else {
        return !is_copy && text.contains('=');
    };
    let is_like_data = |other: &PathBuf| {
        other.extension() == Some(extension) && !other.to_string_lossy().starts_with(['_', '.'])
    };
    !NOTE_EXTENSIONS.iter().any(|note| extension == *note) || entries.iter().any(is_like_data)
}

/// Opening a named pipe waits for its writer, so that is left to the first read.
enum NamedPipe {
    Unopened(PathBuf),
    Open(File),
}

impl Read for NamedPipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self {
                Self::Open(file) => return file.read(out),
                Self::Unopened(path) => *self = Self::Open(File::open(path)?),
            }
        }
    }
}

impl InputFile {
    /// Names this file in an error.
    pub fn name(&self, error: impl Into<Error>) -> Error {
        Report::of(error.into())
            .in_file(self.path.as_deref())
            .error()
    }

    /// Opens a file that is not a stream.
    pub fn open_file(&self) -> Result<Arc<dyn ByteSource>> {
        let path = self.path.as_deref().unwrap_or(Path::new(""));
        Ok(Arc::new(LocalFile::open(path)?))
    }

    /// A stream's bytes, for a run that may be interrupted while it waits for them.
    pub fn open_stream(
        &self,
        stream: &Once<Stream>,
        context: &Arc<Context>,
    ) -> Result<InterruptibleReader> {
        Ok(InterruptibleReader::of_pipe(stream.take()?, context)?)
    }

    /// Up to `max_bytes` of its first bytes, which a run will read again.
    pub fn peek(&self, max_bytes: usize, context: &Arc<Context>) -> Result<Vec<u8>> {
        let read_start = |reader: &mut dyn Read| {
            let mut start = Vec::new();
            match reader.take(max_bytes as u64).read_to_end(&mut start) {
                Ok(_) => Ok(start),
                Err(error) => Err(self.name(error)),
            }
        };
        let Some(stream) = &self.stream else {
            return read_start(&mut self.open_file()?.stream()?);
        };
        let mut reader = self.open_stream(stream, context)?;
        let start = read_start(&mut reader)?;
        // A terminal would wait for a second end.
        let rest = if start.len() < max_bytes {
            Box::new(io::empty())
        } else {
            reader.into_rest()
        };
        stream.put_back(Box::new(Cursor::new(start.clone()).chain(rest)));
        Ok(start)
    }
}

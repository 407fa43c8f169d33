//! Python's file objects as readers and writers. `tamis/_files.py` deals with their kinds.
//!
//! An exception that one of them raises travels through the run inside an `io::Error`, and
//! `crate::errors` raises it again.

use std::{
    io::{self, Cursor, Read, Write},
    path::PathBuf,
    sync::Arc,
};

use pyo3::{
    exceptions::PyTypeError,
    prelude::*,
    types::{PyBytes, PyString},
};
use tamis::Input;

use crate::exit::ExitGuard;

fn module(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("tamis._files")
}

/// One input, as the user gave it.
pub enum Source {
    /// A path, or a file object that only one run can read.
    Fixed(Input),
    /// A `tamis._files.Source` of a file object that each run reads from the same position.
    Seekable(Py<PyAny>),
}

impl Source {
    /// The inputs that an argument stands for: a path, a file object, or an iterable of them.
    pub fn all(value: &Bound<'_, PyAny>) -> PyResult<Vec<Self>> {
        if let Some(source) = Self::one(value)? {
            return Ok(vec![source]);
        }
        let refuse = |value: &Bound<'_, PyAny>| -> PyResult<Vec<Self>> {
            Err(PyTypeError::new_err(format!(
                "expected a path, a file object, a list of them, or a table that offers an Arrow stream, not {}",
                value.get_type().name()?
            )))
        };
        if value.is_instance_of::<PyBytes>() || value.hasattr("keys")? {
            return refuse(value);
        }
        let Ok(items) = value.try_iter() else {
            return refuse(value);
        };
        let mut sources = Vec::new();
        for item in items {
            let item = item?;
            match Self::one(&item)? {
                Some(source) => sources.push(source),
                None => return refuse(&item),
            }
        }
        Ok(sources)
    }

    fn one(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        if is_path(value)? {
            return Ok(Some(Self::Fixed(value.extract::<PathBuf>()?.into())));
        }
        if !value.hasattr("read")? {
            return Ok(None);
        }
        let source = module(value.py())?.call_method1("Source", (value,))?;
        if source.getattr("is_seekable")?.is_truthy()? {
            return Ok(Some(Self::Seekable(source.unbind())));
        }
        Ok(Some(Self::Fixed(reader_of(&source)?)))
    }

    /// Some sources as the input of one run.
    pub fn input(py: Python<'_>, sources: &[Self]) -> PyResult<Input> {
        let mut inputs = Vec::new();
        for source in sources {
            inputs.push(match source {
                Self::Fixed(input) => input.clone(),
                Self::Seekable(source) => reader_of(source.bind(py))?,
            });
        }
        Ok(Input::all(inputs))
    }
}

/// Whether an argument is a `str` or an `os.PathLike`.
pub fn is_path(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(value.is_instance_of::<PyString>() || value.hasattr("__fspath__")?)
}

/// Fails if a source is a text file object, or a list that has one. Python has decoded such a file
/// already, and decoding it again would garble it.
pub fn refuse_text_files(source: &Bound<'_, PyAny>) -> PyResult<()> {
    module(source.py())?.call_method1("refuse_text_files", (source,))?;
    Ok(())
}

fn reader_of(source: &Bound<'_, PyAny>) -> PyResult<Input> {
    Ok(Input::reader(FileReader {
        chunks: source.call_method0("chunks")?.unbind(),
        chunk: Cursor::default(),
        guard: ExitGuard::new(source.py()),
    }))
}

/// Reads from a generator of bytes, which gives empty ones at the end.
struct FileReader {
    chunks: Py<PyAny>,
    chunk: Cursor<Vec<u8>>,
    guard: Arc<ExitGuard>,
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let _call = self.guard.begin_call()?;
            self.chunk = Cursor::new(call_python(|py| {
                let chunk = self.chunks.bind(py).call_method0("__next__")?;
                Ok(chunk.cast::<PyBytes>()?.as_bytes().to_vec())
            })?);
        }
        self.chunk.read(out)
    }
}

/// Writes to a file object.
pub struct FileWriter(Py<PyAny>);

impl FileWriter {
    /// A writer of a format that may be text. Only such a format can go to a text file.
    pub fn new(file: &Bound<'_, PyAny>, is_text: bool) -> PyResult<Self> {
        let write = module(file.py())?.call_method1("writer", (file, is_text))?;
        Ok(Self(write.unbind()))
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        call_python(|py| self.0.call1(py, (PyBytes::new(py, bytes),))?.extract(py))
    }

    /// The file object is the caller's to flush.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A thread that reads ahead may outlive its run, and even the interpreter.
fn call_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> io::Result<T> {
    match Python::try_attach(call) {
        Some(result) => result.map_err(io::Error::other),
        None => Err(io::Error::other("Python is shutting down")),
    }
}

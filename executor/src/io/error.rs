//! What can go wrong with files and streams, beyond the errors of the system.

use tamis_core::{
    ErrorKind,
    error::{Cause, Fault},
    hint::Hint,
};

/// Why an input cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The list of inputs is empty.
    #[error("a scan needs at least one file")]
    NoInput,
    /// No system allows this path.
    #[error("a path cannot hold a NUL")]
    NulInPath,
    /// A folder was given, and nothing in it is data.
    #[error("the folder holds no file")]
    EmptyFolder,
    /// A path has a `*`, and stands for no file.
    #[error("no file matches this pattern")]
    NoMatch,
    /// A file's length or time is not what it was.
    #[error("the file changed while it was read")]
    Changed,
    /// The zeros after a gzip member do not last to the end of the file.
    #[error("the gzip file is damaged: it has more data after zeros that end it")]
    DataAfterPadding,
    /// A part of a split scan was run before its probes were applied.
    #[error("this part has not been aligned with the records of its file")]
    UnalignedPart,
    /// The name of an encoding is not known.
    #[error("{0:?} is not an encoding; try windows-1252, latin1, utf-16le or shift_jis")]
    UnknownEncoding(String),
    /// A schema, a condition or a recipe is in a file that is not text.
    #[error("this file is not UTF-8")]
    NotUtf8,
}

impl Cause for InputError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::EmptyFolder | Self::NoMatch | Self::DataAfterPadding => ErrorKind::Io,
            Self::Changed => ErrorKind::Data(Fault::Changed),
            Self::NoInput
            | Self::NulInPath
            | Self::UnalignedPart
            | Self::UnknownEncoding(_)
            | Self::NotUtf8 => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::Changed => Some("run again once it is whole".into()),
            Self::NoMatch => {
                Some("`*` is any part of one name, and `**/` is any number of folders".into())
            }
            Self::NotUtf8 => Some("save it as UTF-8".into()),
            _ => None,
        }
    }
}

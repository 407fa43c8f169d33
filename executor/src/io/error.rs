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
    /// A path starts like a URL of a kind that is not served.
    #[error("tamis cannot use a path that starts with {0}")]
    UnknownScheme(String),
    /// A run that was writing a new folder has not ended well.
    #[error("this folder is still being written, or its writer was stopped")]
    UnfinishedFolder,
    /// A compressed file ends where its last frame says that more follows.
    #[error("the file is cut short: its last compressed block is missing")]
    LastFrameMissing,
    /// A folder was given, and nothing in it is data.
    #[error("the folder holds no file")]
    EmptyFolder,
    /// A path has a `*`, and stands for no file.
    #[error("no file matches this pattern")]
    NoMatch,
    /// A path leads into an archive, and to nothing in it. The archive has these members.
    #[error("the archive has no such file of data; it holds: {0}")]
    NoMember(String),
    /// A folder or a pattern stands for archives, and for other files too.
    #[error(
        "there are zip archives here beside other files, which may have been unpacked from them"
    )]
    ArchiveAmongFiles,
    /// A file's length or time is not what it was.
    #[error("the file changed while it was read")]
    Changed,
    /// A file has the length that it had when a scan was split, and another time.
    #[error("the file has changed since the scan was split, or is a copy with another time")]
    ChangedOrCopied,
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
            Self::EmptyFolder | Self::NoMatch | Self::DataAfterPadding | Self::LastFrameMissing => {
                ErrorKind::Io
            }
            Self::Changed | Self::ChangedOrCopied => ErrorKind::Data(Fault::Changed),
            Self::NoInput
            | Self::NoMember(_)
            | Self::ArchiveAmongFiles
            | Self::NulInPath
            | Self::UnknownScheme(_)
            | Self::UnfinishedFolder
            | Self::UnalignedPart
            | Self::UnknownEncoding(_)
            | Self::NotUtf8 => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::Changed => Some("run again once it is whole".into()),
            Self::ChangedOrCopied => Some("run again; a copy on another machine must keep the time of its file, as `rsync -a` does".into()),
            Self::NoMatch => {
                Some("`*` is any part of one name, and `**/` is any number of folders".into())
            }
            Self::UnknownScheme(_) => Some(
                "a URL starts with s3://, gs://, az://, https:// or http://; put ./ before a local path that has such a name".into(),
            ),
            Self::UnfinishedFolder => {
                Some("wait for the writer, or remove the folder and write it again".into())
            }
            Self::LastFrameMissing => Some(
                "copy or write it again; to read what is there, decompress it with gzip -d or zstd -d".into(),
            ),
            Self::ArchiveAmongFiles => {
                Some("choose by a pattern such as FOLDER/*.zip, or give one pattern for each kind".into())
            }
            Self::NotUtf8 => Some("save it as UTF-8".into()),
            _ => None,
        }
    }
}

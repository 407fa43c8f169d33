//! Mistakes in the choice of a format or of an output.

use std::path::PathBuf;

use tamis_core::{
    ErrorKind,
    error::Cause,
    hint,
    hint::{Hint, Setting},
};

/// Why a format or an output cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// A recipe names a format that does not exist.
    #[error("this is not what tamis stores: there is no format {0:?}")]
    Unknown(String),
    /// The format is only written.
    #[error("tamis writes the format {0:?}, but does not read it")]
    NotRead(String),
    /// The format was left out of this build.
    #[error("reading {title} needs the `{feature}` feature of tamis")]
    NotBuilt {
        /// The format's name for people.
        title: &'static str,
        /// The feature of the crate that brings it.
        feature: &'static str,
    },
    /// A name ends in `.gz` or `.zst`, for a format that has its own compression.
    #[error("{title} is compressed inside already; end its name in .{extension}")]
    CompressedTwice {
        /// The format's name for people.
        title: &'static str,
        /// Its usual extension.
        extension: &'static str,
    },
    /// A name promises a format that is not written.
    #[error("tamis does not write .{0}; name a .csv, .tsv, .jsonl or .parquet file")]
    UnsupportedExtension(String),
    /// A setting of delimited text was given for this other format.
    #[error("a delimiter and a token for missing values are for CSV and TSV, and this is {0}")]
    NotDelimited(&'static str),
    /// The character cannot separate fields.
    #[error(
        "{0:?} cannot separate the output's fields; choose an ASCII character that is no quote or line end"
    )]
    BadDelimiter(char),
    /// The token for missing values could not be read back as one field.
    #[error(
        "the output's token for missing values, {0:?}, holds its delimiter, a quote or a line end; \
         choose another token or delimiter"
    )]
    BadMissingToken(String),
    /// A side file is TSV, and the output is meant for a spreadsheet.
    #[error("safety for spreadsheets is for CSV only; name a .csv file")]
    UnsafeTsv,
    /// The path for the rejects came from a recipe.
    #[error("the recipe names {} for its rejects, and a stored file may not choose what is written", .0.display())]
    UntrustedRejects(PathBuf),
}

impl Cause for FormatError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        match self {
            Self::UntrustedRejects(_) => {
                Some(hint!["name that file, or another, with ", Setting::Rejects])
            }
            _ => None,
        }
    }
}

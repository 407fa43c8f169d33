//! Parquet as an input format. It is recognised in every build, so that one without the `parquet`
//! feature can say what is missing and does not read the file as text.

use std::path::Path;

use tamis_core::Result;

#[cfg(not(feature = "parquet"))]
use super::error::FormatError;
use super::format::{InputFormat, OpenRequest, Split};
#[cfg(feature = "parquet")]
use super::parquet::ParquetSource;
use crate::{exec::source::Source, io::input::InputFile};

#[cfg(not(feature = "parquet"))]
const NOT_BUILT: FormatError = FormatError::NotBuilt {
    title: "Parquet",
    feature: "parquet",
};

/// Parquet, in the list of formats.
pub struct ParquetFormat;

impl InputFormat for ParquetFormat {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn recognises(&self, path: Option<&Path>, start: &[u8]) -> bool {
        let is_named = path
            .and_then(Path::extension)
            .is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"));
        // A text file may start with a column named `PAR1`. An encrypted file starts with `PARE`.
        let is_text = |byte: &u8| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~');
        is_named
            || matches!(start, [b'P', b'A', b'R', b'1' | b'E', rest @ ..] if !rest.iter().all(is_text))
    }

    #[cfg(feature = "parquet")]
    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(ParquetSource::open(request)?))
    }

    #[cfg(feature = "parquet")]
    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], bytes: u64) -> Result<Split> {
        let source = ParquetSource::open(request)?;
        let declared = source.declared(request.plan)?;
        let slices = inputs
            .iter()
            .map(|input| source.slices(input, bytes))
            .collect::<Result<_>>()?;
        Ok(Split { declared, slices })
    }

    #[cfg(not(feature = "parquet"))]
    fn open(&self, _: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        Err(NOT_BUILT.into())
    }

    #[cfg(not(feature = "parquet"))]
    fn split(&self, _: OpenRequest<'_>, _: &[InputFile], _: u64) -> Result<Split> {
        Err(NOT_BUILT.into())
    }
}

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

/// Parquet, in the list of input formats.
pub struct ParquetFormat;

impl InputFormat for ParquetFormat {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn recognises(&self, path: Option<&Path>, start: &[u8]) -> bool {
        path.is_some_and(has_parquet_extension) || starts_like_parquet(start)
    }

    fn infers_types(&self) -> bool {
        false
    }

    #[cfg(feature = "parquet")]
    fn stores_alike(
        &self,
        first: &tamis_core::schema::Field,
        second: &tamis_core::schema::Field,
    ) -> bool {
        super::parquet::stores_alike(first, second)
    }

    #[cfg(feature = "parquet")]
    fn contradicts(
        &self,
        first: &tamis_core::schema::Field,
        second: &tamis_core::schema::Field,
    ) -> bool {
        super::parquet::contradicts(first, second)
    }

    #[cfg(feature = "parquet")]
    fn recorded_keys(
        &self,
        file: &InputFile,
        context: &std::sync::Arc<crate::runtime::context::Context>,
    ) -> Result<Vec<tamis_core::schema::Field>> {
        super::parquet::recorded_keys(file, context)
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

fn has_parquet_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"))
}

/// A file starts with the magic number `PAR1`, or with `PARE` if its footer is encrypted. A text
/// file may also start with a column of such a name, so some of the bytes that follow must not be
/// text.
fn starts_like_parquet(start: &[u8]) -> bool {
    match start.split_first_chunk() {
        Some((b"PAR1" | b"PARE", rest)) => !rest.iter().all(is_ascii_text),
        _ => false,
    }
}

fn is_ascii_text(byte: &u8) -> bool {
    matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~')
}

//! CSV as an entry in the list of input formats.

use std::path::Path;

use tamis_core::Result;

use super::{source::CsvSource, split};
use crate::{
    exec::source::Source,
    formats::format::{InputFormat, OpenRequest, Probe, Split},
    io::input::InputFile,
    plan::Files,
    runtime::context::Context,
};

/// CSV and other delimited text.
pub struct CsvFormat;

impl InputFormat for CsvFormat {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn title(&self) -> &'static str {
        "CSV"
    }

    /// CSV has no magic number. It is the format of any file that no other format recognises.
    fn recognises(&self, _: Option<&Path>, _: &[u8]) -> bool {
        false
    }

    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(CsvSource::open(request)?))
    }

    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], bytes: u64) -> Result<Split> {
        let declared = CsvSource::open(request)?.into_declared(request.plan)?;
        let slices = inputs
            .iter()
            .map(|input| split::slices(input, &declared.dialect, bytes, request.context))
            .collect::<Result<_>>()?;
        Ok(Split { declared, slices })
    }

    fn probe(&self, part: &Files, context: &Context) -> Result<Probe> {
        split::probe(part, context)
    }
}

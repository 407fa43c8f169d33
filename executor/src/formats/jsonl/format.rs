//! JSON Lines as an entry in the list of input formats.

use std::path::Path;

use tamis_core::Result;

use super::source::JsonlSource;
use crate::{
    exec::source::Source,
    formats::format::{InputFormat, OpenRequest, Split, whole_files},
    io::{compression::Compression, input::InputFile, output::extension_of},
};

/// One JSON object on each line.
pub struct JsonlFormat;

impl InputFormat for JsonlFormat {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn title(&self) -> &'static str {
        "JSON Lines"
    }

    fn recognises(&self, path: Option<&Path>, _: &[u8]) -> bool {
        path.is_some_and(has_jsonl_extension)
    }

    fn needs_every_column(&self) -> bool {
        false
    }

    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(JsonlSource::open(request)?))
    }

    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], _: u64) -> Result<Split> {
        let mut source = JsonlSource::open(request)?;
        source.finish_inference()?;
        source.bind(request.plan)?;
        Ok(Split {
            declared: source.declared(),
            slices: whole_files(inputs)?,
        })
    }
}

fn has_jsonl_extension(path: &Path) -> bool {
    let extension = extension_of(path);
    if Compression::of_extension(&extension).is_some() {
        return has_jsonl_extension(&path.with_extension(""));
    }
    matches!(extension.as_str(), "jsonl" | "ndjson" | "json")
}

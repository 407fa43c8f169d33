//! The types of the keys of a partition, which the name of a folder cannot tell.
//!
//! Each file of a partitioned folder has them in its key-value metadata, as the text of a schema file.

use std::sync::Arc;

use tamis_core::{ErrorKind, Result, schema::Field};
use tamis_parser::syntax::parse_schema;

use super::{columns::metadata_value, file::ParquetFile};
use crate::{io::input::InputFile, runtime::context::Context};

/// The name of the entry.
pub const PARTITION_KEY: &str = "tamis:partition_keys";

/// The keys that a file records. A file of another writer has none.
pub fn recorded_keys(input: &InputFile, context: &Arc<Context>) -> Result<Vec<Field>> {
    // A stream could not be read again.
    if input.stream.is_some() {
        return Ok(Vec::new());
    }
    match ParquetFile::open_first(input, context, &Default::default()) {
        Ok(file) => Ok(keys_of(&file)),
        // Damage is reported if the file is read, and its folder may rule it out.
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// The same for a file that is open.
pub fn keys_of(file: &ParquetFile) -> Vec<Field> {
    let text = metadata_value(file.metadata.file_metadata(), PARTITION_KEY);
    let schema = text.and_then(|text| parse_schema(text).ok());
    schema.map_or(Vec::new(), |schema| schema.fields().to_vec())
}

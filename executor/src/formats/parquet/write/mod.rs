//! Writes Parquet, with statistics, a page index and units.
//!
//! The workers gather the kept rows into blocks. When there are enough for a row group, its columns
//! are encoded from those blocks by several jobs at once, while the workers fill the next group.
//! **A column holds memory only while it is encoded**, so a wide table costs no more than a long one.
//!
//! From the top down:
//!
//! - `file`: cuts the blocks into row groups, starts the jobs, and writes their bytes in order.
//! - `schema` and `leaf`: the schema of the file, and how each of its leaves is stored.
//! - `values` and `shred`: list the values and levels of a leaf, from a flat or a nested column.
//! - `chunk`: chooses an encoding for one leaf of one row group, and makes its pages.
//! - `dictionary`, `encodings` and `value`: the encodings, and the bounds of values.
//! - `statistics`: the statistics and the column index of a chunk.
//! - `footer`: the page index and the footer.
//! - `thrift`: the serialisation of all metadata.
//! - `error`: rows that Parquet cannot hold.

mod chunk;
mod dictionary;
mod encodings;
mod error;
mod file;
mod footer;
mod leaf;
mod schema;
mod shred;
mod statistics;
mod thrift;
mod value;
mod values;

use std::{io::Write, sync::Arc};

use tamis_core::{Result, schema::Schema};

use self::file::FileWriter;
use crate::{
    exec::{gather::GatherSpec, run::Run},
    formats::format::{BlockWriter, OutputFormat},
    runtime::context::Context,
};

/// Parquet, in the list of output formats.
pub struct ParquetOutput;

impl OutputFormat for ParquetOutput {
    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn write(&self, run: &mut Run<'_>, out: &mut dyn Write) -> Result<()> {
        let schema = &run.binding.output;
        let mut writer = self.block_writer(schema, run.context)?;
        run.memory = run.memory.for_rows_of(schema.fields().len());
        run.gather(&GatherSpec::values(run.binding), |block| {
            writer.write(block, out)?;
            Ok(true)
        })?;
        writer.finish(out)
    }

    fn block_writer(
        &self,
        schema: &Schema,
        context: &Arc<Context>,
    ) -> Result<Box<dyn BlockWriter>> {
        Ok(Box::new(FileWriter::new(schema, context)?))
    }
}

//! Parquet as an entry in the list of output formats.

use std::{io::Write, sync::Arc};

use tamis_core::{Result, schema::Schema, types::DataType};

use super::file::FileWriter;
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
        run.memory = run.memory.for_row_groups_of(schema.fields().len());
        let is_flat = |position: usize| schema.fields()[position].data_type() != DataType::Nested;
        let spec = GatherSpec::values(run.binding).with_codes(is_flat);
        run.gather(&spec, |block| {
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

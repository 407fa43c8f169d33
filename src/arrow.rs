//! Arrow in and out.

use arrow_array::{BooleanArray, RecordBatch, RecordBatchReader};
use tamis_executor::formats::arrow::{
    ArrowSource, Reader, from_arrow, schema_from_arrow, schema_to_arrow, with_columns,
};

use tamis_core::{error::usage, schema::type_text};
use tamis_vm::machine::EvalMode;

use crate::{Program, Result, Scan, Schema};

impl Schema {
    /// The columns of an Arrow schema. A field's metadata `tamis:unit` gives its unit.
    pub fn from_arrow(schema: &arrow_schema::Schema) -> Result<Self> {
        schema_from_arrow(schema).map(Self)
    }

    /// The schema of the record batches that a scan with these columns gives.
    pub fn to_arrow(&self) -> arrow_schema::Schema {
        schema_to_arrow(&self.0)
    }
}

impl Program {
    /// True, false, or null for unknown, for each row. Columns are found by name, and those of
    /// numbers, times, Bools and strings are not copied.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use tamis::{Schema, arrow_array::*, col};
    ///
    /// let batch = RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![Some(5), None, Some(1)])) as _)]).unwrap();
    /// let program = col("n").gt(2).bind(&Schema::from_arrow(&batch.schema())?)?;
    /// assert_eq!(program.evaluate_arrow(&batch)?, BooleanArray::from(vec![Some(true), None, Some(false)]));
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn evaluate_arrow(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let mut arrays = vec![None; self.0.schema().fields().len()];
        for (column, wanted) in self.0.schema().fields().iter().enumerate() {
            // A test that holds for every value has been folded away, on the word of the schema
            // that none is missing.
            let (is_tested, found) = (
                self.0.columns().binary_search(&column).is_ok(),
                batch.schema_ref().column_with_name(wanted.name()),
            );
            match found {
                Some((place, _))
                    if !wanted.is_nullable() && batch.column(place).logical_null_count() > 0 =>
                {
                    return Err(usage(format_args!(
                        "the column for `{wanted}` has a missing value"
                    )));
                }
                _ if !is_tested => {}
                None => {
                    return Err(usage(format_args!(
                        "the record batch has no column for `{wanted}`"
                    )));
                }
                Some((place, field)) => {
                    let own = from_arrow(field)?;
                    if own.data_type() != wanted.data_type()
                        || own.unit().is_some_and(|unit| Some(unit) != wanted.unit())
                    {
                        return Err(usage(format_args!(
                            "the column for `{wanted}` is {}",
                            type_text(&own)
                        )));
                    }
                    arrays[column] = Some(batch.column(place));
                }
            }
        }
        let (mut evaluator, rows) = (self.evaluator(), batch.num_rows());
        with_columns(arrays.into_iter(), |columns, _| {
            let [is_true, is_false] = evaluator
                .run(columns, rows, EvalMode::Truth)?
                .each_ref()
                .map(|mask| mask.words());
            let known: Vec<u64> = is_true.iter().zip(is_false).map(|(a, b)| a | b).collect();
            let [values, known] = [is_true.to_vec(), known]
                .map(|words| BooleanArray::new_from_packed(words, 0, rows).into_parts().0);
            Ok(BooleanArray::new(
                values,
                (known.count_set_bits() < rows).then(|| known.into()),
            ))
        })?
    }
}

impl Scan {
    /// Scans record batches, once.
    pub fn from_arrow(reader: impl RecordBatchReader + Send + 'static) -> Result<Self> {
        Ok(Self::of(ArrowSource::plan(Box::new(reader))?))
    }

    /// The kept rows as record batches. The scan runs on a thread of its own, as fast as they are
    /// taken, and ends when the reader is dropped. A failure is an `ArrowError::ExternalError` that
    /// holds an [`Error`](crate::Error).
    pub fn to_arrow(&self) -> Result<impl RecordBatchReader + Send + use<>> {
        Reader::new(self.plan()?.clone())
    }
}

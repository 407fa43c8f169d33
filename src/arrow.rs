//! Arrow in and out: schemas, conditions on record batches, and scans from and to streams of them.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tamis_executor::formats::arrow::{
    ArrowSource, TextLayout, from_arrow, schema_from_arrow, schema_to_arrow, with_columns,
};
use tamis_executor::{
    jobs::arrow::{Reader, collect},
    planner::Query,
};
use tamis_vm::machine::EvalMode;

use crate::{Field, Mask, Program, Receipt, Result, Scan, Schema, error::BatchError};

impl Schema {
    /// The columns of an Arrow schema. A field's metadata `tamis:unit` gives its unit.
    ///
    /// # Errors
    ///
    /// Fails if there is no column, if a name is empty or repeated, or if a unit is invalid.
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
    /// let numbers = Int32Array::from(vec![Some(5), None, Some(1)]);
    /// let batch = RecordBatch::try_from_iter([("n", Arc::new(numbers) as _)]).unwrap();
    /// let program = col("n").gt(2).bind(&Schema::from_arrow(&batch.schema())?)?;
    /// let expected = BooleanArray::from(vec![Some(true), None, Some(false)]);
    /// assert_eq!(program.evaluate_arrow(&batch)?, expected);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a tested column is absent or has another type or unit, or if a value is missing
    /// where the schema does not allow that.
    pub fn evaluate_arrow(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let fields = self.0.schema().fields();
        let mut arrays = Vec::with_capacity(fields.len());
        for (column, field) in fields.iter().enumerate() {
            check_missing(batch, field)?;
            let is_tested = self.0.columns().binary_search(&column).is_ok();
            if is_tested {
                arrays.push(Some(array_for(batch, field)?));
            } else {
                arrays.push(None);
            }
        }
        let mut evaluator = self.evaluator();
        with_columns(arrays.into_iter(), |columns, _| {
            let [is_true, is_false] = evaluator.run(columns, batch.num_rows(), EvalMode::Truth)?;
            Ok(to_boolean_array(is_true, is_false))
        })?
    }
}

/// Fails if a value is missing where `field` does not allow that.
///
/// This matters even for a column that the program does not read. The compiler trusts the schema,
/// and may have removed a test because it holds for every value.
fn check_missing(batch: &RecordBatch, field: &Field) -> Result<()> {
    if !field.is_nullable()
        && let Some(array) = batch.column_by_name(field.name())
        && array.logical_null_count() > 0
    {
        return Err(BatchError::MissingValue(field.clone()).into());
    }
    Ok(())
}

/// The array that has the name of `expected`. It must have its type, and its unit or none.
fn array_for<'a>(batch: &'a RecordBatch, expected: &Field) -> Result<&'a ArrayRef> {
    let Some((position, arrow_field)) = batch.schema_ref().column_with_name(expected.name()) else {
        return Err(BatchError::NoArrowColumn(expected.clone()).into());
    };
    let found = from_arrow(arrow_field)?;
    let has_other_unit = found.unit().is_some() && found.unit() != expected.unit();
    if found.data_type() != expected.data_type() || has_other_unit {
        let expected = expected.clone();
        return Err(BatchError::ArrowType { expected, found }.into());
    }
    Ok(batch.column(position))
}

/// An array in which the rows that are neither true nor false are null.
fn to_boolean_array(is_true: &Mask, is_false: &Mask) -> BooleanArray {
    let rows = is_true.rows();
    let pairs = is_true.words().iter().zip(is_false.words());
    let is_known: Vec<u64> = pairs
        .map(|(true_word, false_word)| true_word | false_word)
        .collect();
    let (values, _) = BooleanArray::new_from_packed(is_true.words().to_vec(), 0, rows).into_parts();
    let (validity, _) = BooleanArray::new_from_packed(is_known, 0, rows).into_parts();
    let has_unknown = validity.count_set_bits() < rows;
    BooleanArray::new(values, has_unknown.then(|| validity.into()))
}

impl Scan {
    /// Scans record batches, once. A member of a struct is named by its path, such as
    /// `address.city`. A column that the scan does not use is never looked at.
    ///
    /// # Errors
    ///
    /// Fails if the schema has no column, or more than 100,000.
    pub fn from_arrow(reader: impl RecordBatchReader + Send + 'static) -> Result<Self> {
        ArrowSource::of_reader(Box::new(reader)).map(Self::of_arrow)
    }

    /// The kept rows as record batches. The scan runs on a thread of its own, as fast as they are
    /// taken, and ends when the reader is dropped. A failure is an `ArrowError::ExternalError` that
    /// holds an [`Error`](crate::Error).
    ///
    /// Durations, time zones and extension types that came from Arrow are kept.
    ///
    /// # Errors
    ///
    /// Fails if the source cannot be opened or a step does not fit its columns. A later failure of
    /// [the run](crate::Scan#errors-of-a-run) is the last item of the reader.
    pub fn to_arrow(&self) -> Result<impl RecordBatchReader + Send + use<>> {
        self.to_arrow_then(TextLayout::Offsets, |_| {})
    }

    /// For Python: scans record batches that are in memory, any number of times.
    #[doc(hidden)]
    pub fn from_record_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        ArrowSource::of_batches(schema, batches).map(Self::of_arrow)
    }

    fn of_arrow(source: ArrowSource) -> Self {
        Self::of(Query::of_rows("Arrow record batches".into(), source))
    }

    /// For Python: all the kept rows, held outside the budget.
    #[doc(hidden)]
    pub fn to_record_batches(
        &self,
        layout: &TextLayout,
    ) -> Result<(SchemaRef, Vec<RecordBatch>, Receipt)> {
        let ((schema, batches), receipt) = collect(self.plan()?, layout)?;
        Ok((schema, batches, Receipt::of(receipt)))
    }

    /// For Python: [`to_arrow`](Self::to_arrow), which calls `at_end` after the last batch.
    #[doc(hidden)]
    pub fn to_arrow_then<F: FnMut(Receipt) + Send>(
        &self,
        layout: TextLayout,
        at_end: F,
    ) -> Result<impl RecordBatchReader + Send + use<F>> {
        let reader = Reader::new(self.plan()?.clone(), layout)?;
        Ok(ReaderThen { reader, at_end })
    }
}

/// A reader that hands over the receipt of its run.
struct ReaderThen<F> {
    reader: Reader,
    at_end: F,
}

impl<F: FnMut(Receipt)> Iterator for ReaderThen<F> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.reader.next();
        if let Some(receipt) = self.reader.take_receipt() {
            (self.at_end)(Receipt::of(receipt));
        }
        batch
    }
}

impl<F: FnMut(Receipt)> RecordBatchReader for ReaderThen<F> {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }
}

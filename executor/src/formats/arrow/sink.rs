//! Turns the kept rows of a worker into large record batches, on that worker's thread.
//!
//! Rows of a file are gathered into vectors, whose buffers then become the arrays. Rows of a record
//! batch are taken from its own arrays, so that views share their text, and a batch that is kept
//! whole is not copied at all.

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{DataType as ArrowType, SchemaRef};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    types::{DataType, type_info},
    vector::{Selection, Vector},
};

use super::{error::failure, export::ColumnExporter};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        commit::Delivery,
        gather::{Gather, GatherSpec},
        run::Run,
        sink::{Outlet, Piece, Reads, Rows, Sink},
    },
    runtime::pool::Flow,
    storage::Block,
};

/// A record batch has no more rows, so that its buffers are still in a cache when they are finished.
const MAX_BATCH_ROWS: usize = 1 << 17;

/// Whether the record batches that wait for their turn count against the budget.
#[derive(Clone, Copy, PartialEq)]
pub enum Accounting {
    /// They do, since the consumer takes one at a time.
    Charged,
    /// They do not, since the consumer holds all of them outside it.
    Uncharged,
}

/// Drives a run, and gives its rows to `consume` in order, for as long as that wants more. `schema`
/// is the result of [`TextLayout::apply`](super::TextLayout::apply).
pub fn drive(
    run: &mut Run<'_>,
    schema: &SchemaRef,
    accounting: Accounting,
    mut consume: impl FnMut(RecordBatch) -> bool,
) -> Result<()> {
    let Run {
        context, binding, ..
    } = *run;
    run.memory = run.memory.for_record_batches();
    let batch_bytes = run.memory.record_batch_bytes();
    let max_rows = context.limits.batch_rows.unwrap_or(MAX_BATCH_ROWS);
    let memory = run.memory;
    // Views into one copy of a dictionary are quicker to make than the text of each row.
    let spec = GatherSpec::values(binding).with_codes(|position| {
        let is_text = matches!(
            binding.output.fields()[position].data_type(),
            DataType::String | DataType::Binary
        );
        let arrow_type = schema.field(position).data_type();
        is_text && matches!(arrow_type, ArrowType::Utf8View | ArrowType::BinaryView)
    });
    let new_sink = || {
        let gather = Gather::with_limits(&spec, batch_bytes, max_rows, context, memory)?;
        Ok(ArrowSink {
            gather,
            taken: None,
            binding,
            output: Output::new(binding, schema, accounting, &context.budget),
        })
    };
    run.drive(new_sink, |delivery| match delivery {
        Delivery::Arrow(batch) => Ok(consume(batch)),
        _ => Ok(true),
    })?;
    Ok(())
}

struct ArrowSink<'a> {
    binding: &'a Binding,
    /// Takes the rows of a source that has no arrays.
    gather: Gather<'a>,
    /// The rows of one that has.
    taken: Option<TakenRows>,
    output: Output,
}

/// Makes the record batches of one worker.
struct Output {
    schema: SchemaRef,
    exporters: Vec<ColumnExporter>,
    accounting: Accounting,
    budget: Budget,
}

impl Output {
    fn new(binding: &Binding, schema: &SchemaRef, accounting: Accounting, budget: &Budget) -> Self {
        let fields = binding.output.fields().iter().zip(schema.fields());
        let exporters = fields.map(|(field, arrow)| ColumnExporter::new(field, arrow.data_type()));
        Self {
            schema: schema.clone(),
            exporters: exporters.collect(),
            accounting,
            budget: budget.clone(),
        }
    }

    fn emit_block(&mut self, block: Block, outlet: &mut dyn Outlet) -> Flow {
        let bytes = block.bytes();
        let mut arrays = Vec::with_capacity(self.exporters.len());
        for (exporter, vector) in self.exporters.iter_mut().zip(block.into_vectors()) {
            arrays.push(exporter.export(vector, &self.budget)?);
        }
        self.emit(arrays, bytes, outlet)
    }

    /// Emits arrays that have about `bytes` of their own.
    fn emit(&self, arrays: Vec<ArrayRef>, bytes: usize, outlet: &mut dyn Outlet) -> Flow {
        let charge = match self.accounting {
            Accounting::Charged => self.budget.charge(bytes)?,
            Accounting::Uncharged => self.budget.open(),
        };
        let batch = RecordBatch::try_new(self.schema.clone(), arrays).map_err(failure)?;
        outlet.emit(Piece::Arrow(batch, charge))
    }
}

/// The kept rows of one slice of a record batch.
struct TakenRows {
    /// Their numbers in that slice.
    rows: Buffer<u32>,
    /// The same for the current batch, from its start.
    batch_rows: Buffer<u32>,
    columns: Vec<TakenColumn>,
}

enum TakenColumn {
    /// The source's array, with all the rows of the slice.
    Untouched(ArrayRef),
    /// The kept rows of a column that a step has made, or that needs another type.
    Copied(Vector),
}

impl TakenRows {
    /// `None` unless the batch is part of a record batch.
    fn new(batch: &dyn Batch, binding: &Binding, output: &Output) -> Result<Option<Self>> {
        if batch.first_array_row().is_none() {
            return Ok(None);
        }
        let mut columns = Vec::with_capacity(binding.select.len());
        for (&column, exporter) in binding.select.iter().zip(&output.exporters) {
            let data_type = binding.schema.fields()[column].data_type();
            columns.push(match batch.array(column)? {
                Some(array) if *array.data_type() == exporter.target_type => {
                    TakenColumn::Untouched(array)
                }
                _ => {
                    let physical_type = type_info(data_type).physical_type;
                    TakenColumn::Copied(Vector::new(physical_type, &output.budget)?)
                }
            });
        }
        Ok(Some(Self {
            rows: Buffer::new(&output.budget),
            batch_rows: Buffer::new(&output.budget),
            columns,
        }))
    }

    /// Adds the kept rows of a batch, and gives the bytes that have been copied so far.
    fn add(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, select: &[usize]) -> Result<usize> {
        self.batch_rows.clear();
        rows.list(&mut self.batch_rows)?;
        let first = batch.first_array_row().unwrap_or(0) as u32;
        let in_slice = self.batch_rows.iter().map(|row| first + row);
        self.rows.room(rows.kept)?.extend(in_slice);
        let selection = Selection::of_mask(&self.batch_rows, rows.keep);
        let mut bytes = 0;
        for (own, &column) in self.columns.iter_mut().zip(select) {
            if let TakenColumn::Copied(vector) = own {
                batch.load(column, rows.keep)?;
                vector.append(batch.column(column), &selection)?;
                bytes += vector.charged_bytes();
            }
        }
        Ok(bytes)
    }

    fn emit(self, output: &mut Output, outlet: &mut dyn Outlet) -> Flow {
        let run = Selection::of_list(&self.rows).run;
        let rows = UInt32Array::from(self.rows.into_vec());
        let mut arrays = Vec::with_capacity(self.columns.len());
        let mut bytes = 0;
        for (column, exporter) in self.columns.into_iter().zip(&mut output.exporters) {
            arrays.push(match (column, &run) {
                (TakenColumn::Untouched(array), Some(run)) => array.slice(run.start, run.len()),
                (TakenColumn::Untouched(array), None) => {
                    bytes += size_of::<u64>() * rows.len();
                    arrow_select::take::take(&array, &rows, None).map_err(failure)?
                }
                (TakenColumn::Copied(vector), _) => {
                    bytes += vector.charged_bytes();
                    exporter.export(vector, &output.budget)?
                }
            });
        }
        output.emit(arrays, bytes, outlet)
    }
}

impl Sink for ArrowSink<'_> {
    fn reads(&self) -> Reads<'_> {
        self.gather.reads()
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        if self.taken.is_none() {
            self.taken = TakenRows::new(batch, self.binding, &self.output)?;
        }
        let Some(taken) = &mut self.taken else {
            let emit = &mut |block, _| self.output.emit_block(block, outlet);
            return self.gather.gather(batch, rows, emit);
        };
        if taken.add(batch, rows, &self.binding.select)? >= self.gather.max_bytes() {
            self.flush(outlet)?;
        }
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        match self.taken.take() {
            Some(taken) => taken.emit(&mut self.output, outlet),
            None => self
                .gather
                .seal(&mut |block, _| self.output.emit_block(block, outlet)),
        }
    }
}

//! Collects the kept rows of one column, in the form from which its array is made most quickly.

use std::{mem, sync::Arc};

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use arrow_schema::DataType as ArrowType;
use tamis_core::{
    Result,
    bits::{Bits, WORD_ROWS},
    budget::Budget,
    column::{Column, Values},
    dictionary::PerEntry,
    schema::Field,
    types::{DataType, PhysicalType, type_info},
    vector::{Selection, Storage, Vector},
};
use tamis_vm::machine::BATCH_ROWS;

use super::{
    export::{ColumnExporter, bitmap_of},
    simd::{EntryViews, ViewBuilder},
    take::TakenRows,
};
use crate::exec::{
    batch::Batch,
    sink::{Rows, affordable_codes},
};

/// Builds the arrays of one column, one after another.
pub struct ColumnBuilder {
    /// Its column in the batches.
    column: usize,
    exporter: ColumnExporter,
    physical_type: PhysicalType,
    /// Where the current batch has its values.
    loaded: Loaded,
    /// The source's own array, if the rows are to be taken from that.
    array: Option<ArrayRef>,
    /// The values, or beside `views`, a Bool for each row that says whether it is present.
    vector: Vector,
    views: Option<ViewBuilder>,
    entry_views: PerEntry<Arc<EntryViews>>,
}

/// The form in which a batch has a column.
enum Loaded {
    /// Nothing is copied.
    Array(ArrayRef),
    Flat,
    /// As codes of numbers.
    Numbers,
    /// As codes of texts, which have these views.
    Entries(Arc<EntryViews>),
}

impl ColumnBuilder {
    /// A builder for a `column` of the batches, whose values are those of `field`.
    pub fn new(column: usize, field: &Field, target: &ArrowType, budget: &Budget) -> Result<Self> {
        let views = match (field.data_type(), target) {
            (DataType::String, ArrowType::Utf8View) => Some(ViewBuilder::new(true, budget)),
            (DataType::Binary, ArrowType::BinaryView) => Some(ViewBuilder::new(false, budget)),
            _ => None,
        };
        let physical_type = match views {
            Some(_) => PhysicalType::Bit,
            None => type_info(field.data_type()).physical_type,
        };
        Ok(Self {
            column,
            exporter: ColumnExporter::new(field, target),
            physical_type,
            loaded: Loaded::Flat,
            array: None,
            vector: Vector::new(physical_type, budget)?,
            views,
            entry_views: PerEntry::default(),
        })
    }

    /// Loads the kept rows of a batch, and says whether they can join those that it holds. A
    /// dictionary of text is used only if it fits the `allowance`, from which it is then taken.
    pub fn load(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        allowance: &mut usize,
        budget: &Budget,
    ) -> Result<bool> {
        self.loaded = self.load_as_suits(batch, rows, allowance, budget)?;
        let entries = match &self.loaded {
            Loaded::Entries(entries) => Some(entries),
            _ => None,
        };
        Ok(self.views.as_ref().is_none_or(|own| own.accepts(entries)))
    }

    fn load_as_suits(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        allowance: &mut usize,
        budget: &Budget,
    ) -> Result<Loaded> {
        let column = self.column;
        let target = &self.exporter.target_type;
        if let Some(array) = &self.array {
            return Ok(Loaded::Array(array.clone()));
        }
        if batch.first_array_row().is_some()
            && let Some(array) = batch.array(column)?.filter(|own| own.data_type() == target)
        {
            return Ok(Loaded::Array(array));
        }
        if self.views.is_some() {
            let is_text = *target == ArrowType::Utf8View;
            if let Some(coded) =
                affordable_codes(batch, column, rows, allowance, |own| own.bytes())?
            {
                let copy = || EntryViews::new(coded.dictionary, is_text, budget).map(Arc::new);
                if let Some(entries) = self.entry_views.get(coded.dictionary, rows.kept, copy)? {
                    return Ok(Loaded::Entries(entries.clone()));
                }
            }
        } else if self.physical_type != PhysicalType::Bytes
            && batch.load_codes(column, rows.keep)?
            && let Some(coded) = batch.codes(column)
            && coded.dictionary.values.lanes().is_some()
        {
            return Ok(Loaded::Numbers);
        }
        batch.load(column, rows.keep)?;
        Ok(Loaded::Flat)
    }

    /// The bytes of text that some of the loaded rows would add.
    pub fn text_bytes(&self, batch: &dyn Batch, rows: &Selection<'_>) -> usize {
        match self.loaded {
            Loaded::Flat => rows.text_bytes(batch.column(self.column).values),
            _ => 0,
        }
    }

    /// The bytes of the rows that it has copied.
    pub fn bytes(&self) -> usize {
        self.vector.used_bytes() + self.views.as_ref().map_or(0, ViewBuilder::bytes)
    }

    /// Adds some of the loaded rows. If they are the first, it makes room for `expected_rows`.
    pub fn append(
        &mut self,
        batch: &dyn Batch,
        rows: &Selection<'_>,
        expected_rows: usize,
    ) -> Result<()> {
        if let Loaded::Array(array) = &self.loaded {
            self.array = Some(array.clone());
            return Ok(());
        }
        if self.vector.rows() == 0 {
            self.vector.reserve(expected_rows)?;
            if let Some(views) = &mut self.views {
                views.reserve(expected_rows)?;
            }
        }
        let present = match (&self.loaded, batch.codes(self.column), &mut self.views) {
            (Loaded::Numbers, Some(coded), _) => return self.vector.append_decoded(coded, rows),
            (_, _, None) => return self.vector.append(batch.column(self.column), rows),
            (Loaded::Entries(entries), Some(coded), Some(views)) => {
                views.append_codes(coded, entries, rows)?;
                coded.present
            }
            (_, _, Some(views)) => {
                let column = batch.column(self.column);
                views.append(column, rows)?;
                column.present
            }
        };
        let all = [!0; BATCH_ROWS / WORD_ROWS];
        let present = Column {
            values: Values::Bits(present.unwrap_or(Bits::from_words(&all))),
            present: None,
        };
        self.vector.append(present, rows)
    }

    /// Moves its rows to an array. If they are taken from the source's own, `taken` lists them.
    pub fn finish(&mut self, taken: &TakenRows, budget: &Budget) -> Result<ArrayRef> {
        if let Some(array) = self.array.take() {
            return taken.of(&array);
        }
        let empty = Vector::new(self.physical_type, budget)?;
        let vector = mem::replace(&mut self.vector, empty);
        let Some(views) = &mut self.views else {
            return self.exporter.export(vector);
        };
        let rows = vector.rows();
        let mut nulls = None;
        if let (_, Storage::Bits(words)) = vector.into_parts() {
            nulls = Some(NullBuffer::new(bitmap_of(words, rows)));
        }
        views.finish(nulls.filter(|own| own.null_count() > 0))
    }
}

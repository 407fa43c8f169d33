//! Loads the columns of a batch, and chooses the writer of each.

use tamis_core::{
    Result,
    arena::Arena,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::{Dictionary, PerEntry},
    types::DataType,
};

use super::{
    format::{ColumnWriter, Printer, TextFormat},
    printed::Printed,
};
use crate::{
    exec::{
        batch::Batch,
        sink::{Rows, affordable_codes},
    },
    runtime::memory::{MemoryPlan, Share},
};

/// What one worker keeps from batch to batch, to write rows in one format.
pub(super) struct BatchWriters {
    /// `None` until a row is written.
    printer: Option<Printer>,
    /// The printed dictionary of each column, once any column has had one.
    dictionaries: Buffer<PrintedDictionary>,
    /// What those may take together.
    max_dictionary_bytes: usize,
    /// Holds the writers of one batch.
    arena: Arena,
}

/// The text of the entries of a column's dictionary.
#[derive(Default)]
struct PrintedDictionary {
    latest: PerEntry<Printed>,
    /// Whether the current batch uses it.
    is_in_use: bool,
}

impl BatchWriters {
    pub fn new(budget: &Budget, memory: MemoryPlan) -> Self {
        Self {
            printer: None,
            dictionaries: Buffer::new(budget),
            max_dictionary_bytes: memory.dictionary_bytes(),
            arena: Arena::new(budget),
        }
    }

    /// The writers for the kept rows of a batch, and the printer that they need.
    pub fn of<'a>(
        &'a mut self,
        format: &TextFormat,
        batch: &'a mut dyn Batch,
        rows: Rows<'_>,
    ) -> Result<(&'a [ColumnWriter<'a>], &'a mut Printer)> {
        let budget = self.dictionaries.budget();
        let mut printer = match self.printer.take() {
            Some(printer) => printer,
            None => format.printer(budget)?,
        };
        printer.scratch.recycle(Share::SCRATCH.of(budget));
        self.load(format, batch, rows, &mut printer)?;
        self.arena.reset(usize::MAX);
        let writers = column_writers(format, batch, &self.dictionaries, &self.arena)?;
        Ok((writers, self.printer.insert(printer)))
    }

    /// Loads each column that is not copied as it was written, as codes where that pays.
    fn load(
        &mut self,
        format: &TextFormat,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        printer: &mut Printer,
    ) -> Result<()> {
        let mut allowance = self.max_dictionary_bytes;
        for dictionary in self.dictionaries.iter_mut() {
            dictionary.is_in_use = false;
        }
        for (position, (column, data_type)) in format.columns().enumerate() {
            if format
                .raw_writer(batch.raw_text(column), data_type)
                .is_some()
            {
                continue;
            }
            let cost = |dictionary: Dictionary<'_>| format.printed_bytes(dictionary, position);
            if let Some(coded) = affordable_codes(batch, column, rows, &mut allowance, cost)? {
                while self.dictionaries.len() <= position {
                    self.dictionaries.push(PrintedDictionary::default())?;
                }
                let own = &mut self.dictionaries[position];
                let print = || format.print_entries(coded.dictionary, position, printer);
                own.is_in_use = own
                    .latest
                    .get(coded.dictionary, rows.kept, print)?
                    .is_some();
                if own.is_in_use {
                    continue;
                }
            }
            batch.load(column, rows.keep)?;
        }
        Ok(())
    }
}

/// Chooses a writer for each column of a batch. Copied columns that are neighbours in the input
/// share one. The columns that must be decoded have to be loaded already.
fn column_writers<'a>(
    format: &TextFormat,
    batch: &'a dyn Batch,
    dictionaries: &'a [PrintedDictionary],
    arena: &'a Arena,
) -> Result<&'a [ColumnWriter<'a>]> {
    let placeholder = ColumnWriter::Print {
        column: Column::EMPTY,
        data_type: DataType::Bool,
        position: 0,
    };
    let writers = arena.slice(format.select().len(), placeholder)?;
    let mut len = 0;
    for (position, (column, data_type)) in format.columns().enumerate() {
        let in_use = dictionaries.get(position).filter(|own| own.is_in_use);
        let writer = if let Some(printed) = in_use.and_then(|own| own.latest.computed())
            && let Some(coded) = batch.codes(column)
        {
            ColumnWriter::Entries(coded, printed)
        } else if let Some(writer) = format.raw_writer(batch.raw_text(column), data_type) {
            writer
        } else {
            format.value_writer(batch.column(column), position)
        };
        if let Some(ColumnWriter::Copy { run, next_place }) = writers[..len].last_mut()
            && let ColumnWriter::Copy {
                next_place: new_next_place,
                ..
            } = writer
            && new_next_place == *next_place + 1
        {
            run.count += 1;
            *next_place = new_next_place;
        } else {
            writers[len] = writer;
            len += 1;
        }
    }
    Ok(&writers[..len])
}

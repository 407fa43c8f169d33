//! Finds the columns that were inferred as text, though nearly all their values are numbers or
//! dates. One stray value has then hidden the column from every check of its type.

use tamis_core::{
    bits, hint,
    hint::{Hint, Setting},
    iso8601,
    name::Name,
    schema::{Field, Schema},
    types::DataType,
    value::Cell,
};
use tamis_parser::field::strict::Digits;

use crate::{
    exec::{
        batch::Batch,
        sink::{Outlet, Reads, Rows, Sink},
    },
    runtime::pool::Flow,
};

/// The least share of a column's values, in percent, that counts as nearly all.
const MIN_PERCENT: u64 = 90;

/// A column is no longer looked at once this many of its values, and most of them, are plain text.
const ENOUGH_TEXTS: u64 = 256;

/// The values of one column, by what they look like.
#[derive(Clone, Copy, Default)]
struct Shapes {
    numbers: u64,
    dates: u64,
    texts: u64,
}

impl Shapes {
    fn add(&mut self, text: &[u8]) {
        if Digits::of(text).is_some() {
            self.numbers += 1;
        } else if iso8601::date(text).is_some() {
            self.dates += 1;
        } else {
            self.texts += 1;
        }
    }

    fn is_plain_text(&self) -> bool {
        self.texts >= ENOUGH_TEXTS && self.texts > self.numbers + self.dates
    }

    fn remark(&self, name: &str) -> Option<Hint> {
        let total = self.numbers + self.dates + self.texts;
        let (count, noun, data_type) = if self.numbers >= self.dates {
            (self.numbers, "numbers", DataType::Float64)
        } else {
            (self.dates, "dates", DataType::Date)
        };
        if count == total || 100 * count < MIN_PERCENT * total {
            return None;
        }
        let field = Field::new(name, data_type).with_nullable(true);
        let name = Name(name);
        Some(hint![
            format!("{name} was read as text, but {count} of its {total} values are {noun}; "),
            "to list the others, use ",
            Setting::declare(field)
        ])
    }
}

/// Counts the shapes of the values that one worker sees in some columns of text.
pub struct ShapeCounter<'a> {
    columns: &'a [usize],
    shapes: Vec<Shapes>,
}

impl<'a> ShapeCounter<'a> {
    /// A counter that has seen nothing.
    pub fn new(columns: &'a [usize]) -> Self {
        Self {
            columns,
            shapes: vec![Shapes::default(); columns.len()],
        }
    }
}

impl Sink for ShapeCounter<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads::values(self.columns)
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        for (&column, shapes) in self.columns.iter().zip(&mut self.shapes) {
            if shapes.is_plain_text() {
                continue;
            }
            batch.load(column, rows.keep)?;
            let values = batch.column(column);
            for row in bits::rows(rows.keep) {
                if let Cell::Bytes(text) = values.cell(row) {
                    shapes.add(text);
                }
            }
        }
        Ok(())
    }
}

/// A remark for each column that the counters of all workers have found nearly typed.
pub fn remarks(counters: &[ShapeCounter<'_>], schema: &Schema) -> Vec<Hint> {
    let columns = counters.first().map_or(&[][..], |first| first.columns);
    let mut remarks = Vec::new();
    for (position, &column) in columns.iter().enumerate() {
        let parts = || counters.iter().map(|counter| counter.shapes[position]);
        if parts().any(|part| part.is_plain_text()) {
            continue;
        }
        let total = Shapes {
            numbers: parts().map(|part| part.numbers).sum(),
            dates: parts().map(|part| part.dates).sum(),
            texts: parts().map(|part| part.texts).sum(),
        };
        remarks.extend(total.remark(schema.fields()[column].name()));
    }
    remarks
}

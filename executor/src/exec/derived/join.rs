//! The other table of a join: its rows, and which of them has each key.
//!
//! The first rows are held in memory, and the number of such a key is that of its row. The others go
//! to a file, where each is the value of its key.

use std::{fmt, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    budget::Buffer,
    column::Column,
    dictionary::{Dictionary, DictionaryId},
    error::{Cause, Fault, excerpt},
    hint::Hint,
    name::Name,
    schema::{Field, Schema},
    text,
    value::Cell,
};
use tamis_vm::{bind::TableKeys, condition::TableColumns, formula::KeySet};

use crate::{
    plan::Join,
    runtime::{context::Context, memory::Share},
    storage::{
        Block, Layout,
        keys::{KeyFile, KeyFileWriter},
    },
};

/// The most characters of a value that a message shows.
const MAX_VALUE_CHARS: usize = 40;

/// The rows in memory have numbers of 32 bits, and so have the places of their texts.
const MAX_HELD_BYTES: usize = 1 << 30;

/// Two rows of the table have the same key.
#[derive(Debug, thiserror::Error)]
#[error("{} repeats a key, so a row would have two matches: {}; {}", Name(.table), .rows[0], .rows[1])]
struct RepeatedKey {
    table: String,
    rows: [String; 2],
}

impl Cause for RepeatedKey {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Key)
    }

    fn hint(&self) -> Option<Hint> {
        Some("join on more columns, or keep one row for each key first".into())
    }
}

/// A table in which rows are looked up.
pub struct JoinedTable {
    /// The join that it is for.
    pub join: Join,
    /// The columns that have been read.
    pub schema: Schema,
    /// Those of them that a step or a rule names.
    pub(super) named: Vec<usize>,
    /// Its keys, which match as they do for `in`.
    pub keys: TableKeys,
    held: Block,
    /// What tells each column of those rows from other dictionaries.
    ids: Vec<DictionaryId>,
    stored: Option<Arc<KeyFile>>,
}

/// Takes the rows of a table, and makes a [`JoinedTable`] of them.
pub struct JoinBuilder<'a> {
    context: &'a Arc<Context>,
    join: &'a Join,
    schema: Schema,
    /// The positions of the key's columns, and their types.
    key: Vec<usize>,
    key_fields: Vec<Field>,
    held: Block,
    max_bytes: usize,
    /// Once the rows in memory are all there, their keys, and the file for the others.
    overflow: Option<(KeySet, KeyFileWriter<'a>)>,
}

impl<'a> JoinBuilder<'a> {
    /// A builder for rows with the columns of `schema`, which is one of so many `tables`.
    pub fn new(
        join: &'a Join,
        schema: Schema,
        layout: &Arc<Layout>,
        tables: usize,
        context: &'a Arc<Context>,
    ) -> Result<Self> {
        let names = join.key.iter().map(|(_, other)| other);
        let key = names.map(|name| Ok(schema.find(name, ErrorKind::Usage)?));
        let key: Vec<usize> = key.collect::<Result<_>>()?;
        let share = Share::OTHER_TABLES.among(tables).of(&context.budget);
        Ok(Self {
            context,
            join,
            key_fields: Vec::from_iter(key.iter().map(|&at| schema.fields()[at].clone())),
            key,
            schema,
            held: Block::unlimited(layout, &context.budget)?,
            max_bytes: share.min(MAX_HELD_BYTES),
            overflow: None,
        })
    }

    fn key_of<'b>(&self, block: &'b Block) -> Vec<Column<'b>> {
        self.key.iter().map(|&at| block.column(at)).collect()
    }

    /// Adds the next rows. It may fail if they repeat a key.
    pub fn push(&mut self, block: &Block) -> Result<()> {
        let budget = &self.context.budget;
        let rows = self.held.rows() + block.rows();
        let bytes = self.held.used_bytes() + block.used_bytes();
        let key_bytes = KeySet::numbered_bytes(&self.key_fields, rows, bytes);
        if self.overflow.is_none() && bytes + key_bytes <= self.max_bytes {
            let mut list = Buffer::new(budget);
            let all_rows = block.all_rows(&mut list)?;
            for column in 0..=block.layout().origin() {
                self.held.copy(column, block.column(column), all_rows)?;
            }
            return self.held.advance(block.rows());
        }
        let (keys, mut file) = match self.overflow.take() {
            Some(overflow) => overflow,
            None => (self.number_held_rows()?, KeyFileWriter::new(self.context)),
        };
        let mut value = Buffer::new(budget);
        let columns = self.key_of(block);
        let rows = 0..block.rows();
        keys.encode_rows(&self.key_fields, &columns, rows, |row, key, earlier| {
            if let Some(earlier) = earlier {
                return Err(self.repeated([cells_of(&self.held, earlier), cells_of(block, row)]));
            }
            value.clear();
            for cell in cells_of(block, row) {
                put_cell(cell, &mut value)?;
            }
            file.push(key, &value)
        })?;
        self.overflow = Some((keys, file));
        Ok(())
    }

    fn number_held_rows(&self) -> Result<KeySet> {
        let columns = self.key_of(&self.held);
        let on_repeat = |rows: [usize; 2]| self.repeated(rows.map(|row| cells_of(&self.held, row)));
        let rows = self.held.rows();
        KeySet::numbered(
            &self.key_fields,
            &columns,
            rows,
            &self.context.budget,
            &on_repeat,
        )
    }

    /// The table, of whose columns the steps and the rules name some, perhaps by a pattern. It
    /// fails if a key is repeated.
    pub fn finish(mut self, named: &[&str]) -> Result<JoinedTable> {
        let mut stored = None;
        let keys = match self.overflow.take() {
            None => self.number_held_rows()?,
            Some((keys, file)) => {
                let repeated = |values: [&[u8]; 2]| self.repeated(values.map(stored_cells));
                let file = Arc::new(file.finish(&mut |values| Err(repeated(values)))?);
                keys.with_stored(stored.insert(file).clone())
            }
        };
        let name = TableColumns {
            table: self.join.table.clone(),
            columns: Vec::from_iter(self.join.key.iter().map(|(_, other)| other.clone())),
        };
        let columns = 0..self.schema.fields().len();
        let is_named = |&at: &usize| {
            named
                .iter()
                .any(|name| name.contains('*') || self.schema.lookup(name) == Some(at))
        };
        Ok(JoinedTable {
            join: self.join.clone(),
            named: columns.clone().filter(is_named).collect(),
            ids: columns.map(|_| DictionaryId::unused()).collect(),
            schema: self.schema,
            keys: TableKeys {
                name,
                fields: self.key_fields,
                keys: Arc::new(keys),
            },
            held: self.held,
            stored,
        })
    }

    /// The error for two rows, each of which is its values and then its origin.
    fn repeated<'c>(&self, rows: [impl Iterator<Item = Cell<'c>>; 2]) -> Error {
        let rows = rows.map(|mut cells| {
            let mut values = Vec::new();
            for (field, cell) in self.schema.fields().iter().zip(&mut cells) {
                let text = text::to_string(cell, field.data_type());
                let value = match cell {
                    Cell::Missing => "missing".into(),
                    _ => excerpt(text.as_bytes(), MAX_VALUE_CHARS),
                };
                values.push(format!("{} is {value}", Name(field.name())));
            }
            match cells.next() {
                Some(Cell::Int(origin)) => format!("in row {}, {}", origin + 1, values.join(", ")),
                _ => values.join(", "),
            }
        });
        let table = self.join.table.clone();
        RepeatedKey { table, rows }.into()
    }
}

impl JoinedTable {
    /// A column and its present rows, if all rows are in memory. The code of each is its key's number.
    pub(super) fn dictionary(&self, column: usize) -> Option<(Dictionary<'_>, Column<'_>)> {
        let whole = self.held.column(column);
        let dictionary = Dictionary {
            id: self.ids[column],
            values: whole.values,
            len: self.held.rows(),
        };
        (self.stored.is_none() && dictionary.len > 0).then_some((dictionary, whole))
    }

    /// The value of a column in the row whose key has a number. It may be read into `scratch`.
    pub(super) fn cell<'a>(
        &'a self,
        column: usize,
        number: Cell<'_>,
        scratch: &'a mut Buffer<u8>,
    ) -> Result<Cell<'a>> {
        let Cell::Int(number @ 0..) = number else {
            return Ok(Cell::Missing);
        };
        let in_file = (number as u64).checked_sub(self.held.rows() as u64);
        let (Some(number), Some(file)) = (in_file, &self.stored) else {
            return Ok(self.held.column(column).cell(number as usize));
        };
        file.read_value(number, scratch)?;
        Ok(stored_cells(scratch).nth(column).unwrap_or(Cell::Missing))
    }
}

impl fmt::Debug for JoinedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinedTable({})", self.join.table)
    }
}

/// The values of a row, and then its origin.
fn cells_of(block: &Block, row: usize) -> impl Iterator<Item = Cell<'_>> {
    (0..=block.layout().origin()).map(move |column| block.column(column).cell(row))
}

// The byte before each stored cell.
const MISSING: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const BYTES: u8 = 3;

/// Appends a cell to a stored row: its kind, its length, and its bytes.
fn put_cell(cell: Cell<'_>, out: &mut Buffer<u8>) -> Result<()> {
    let (kind, bytes): (u8, &[u8]) = match cell {
        Cell::Missing => (MISSING, &[]),
        Cell::Int(int) => (INT, &int.to_le_bytes()),
        Cell::Float(float) => (FLOAT, &float.to_le_bytes()),
        Cell::Bytes(bytes) => (BYTES, bytes),
    };
    out.push(kind)?;
    out.extend(&(bytes.len() as u32).to_le_bytes())?;
    out.extend(bytes)
}

/// The cells of a stored row.
fn stored_cells(mut row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let (&kind, rest) = row.split_first()?;
        let (&len, rest) = rest.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(len) as usize)?;
        row = rest;
        Some(match kind {
            INT => Cell::Int(i128::from_le_bytes(bytes.try_into().ok()?)),
            FLOAT => Cell::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            BYTES => Cell::Bytes(bytes),
            _ => Cell::Missing,
        })
    })
}

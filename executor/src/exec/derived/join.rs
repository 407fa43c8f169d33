//! The other table of a join, in memory: its rows, and which of them has each key.

use std::sync::Arc;

use tamis_core::{
    Error, ErrorKind, Result, bits,
    budget::{Budget, Buffer},
    error::{Cause, Fault, excerpt},
    hint::Hint,
    name::Name,
    schema::Schema,
    text,
    value::Cell,
};
use tamis_vm::{bind::TableKeys, condition::TableColumns, formula::KeySet};

use crate::{plan::Join, storage::Block};

/// The most characters of a value that a message shows.
const MAX_VALUE_CHARS: usize = 40;

/// The place of a key that no row has.
const NOWHERE: [u32; 2] = [u32::MAX; 2];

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
#[derive(Debug)]
pub struct JoinedTable {
    /// The join that it is for.
    pub join: Join,
    /// The columns that have been read.
    pub schema: Schema,
    /// Its keys, which match as they do for `in`.
    pub(super) keys: TableKeys,
    blocks: Buffer<Block>,
    /// The block and the row of each key, by its number.
    places: Buffer<[u32; 2]>,
}

impl JoinedTable {
    /// Indexes some rows, which have the columns of `schema`. It fails if they repeat a key.
    pub fn new(
        join: &Join,
        schema: &Schema,
        blocks: Buffer<Block>,
        budget: &Budget,
    ) -> Result<Self> {
        let names: Vec<String> = join.key.iter().map(|(_, other)| other.clone()).collect();
        let mut key = Vec::new();
        for name in &names {
            key.push(schema.find(name, ErrorKind::Usage)?);
        }
        let fields: Vec<_> = key
            .iter()
            .map(|&column| schema.fields()[column].clone())
            .collect();
        let mut keys = KeySet::new(budget)?;
        for block in blocks.iter() {
            let columns: Vec<_> = key.iter().map(|&column| block.column(column)).collect();
            let mut rows = Buffer::filled(budget, bits::words_for(block.rows()), 0)?;
            bits::fill(&mut rows, block.rows());
            keys.add_rows(&fields, &columns, &rows)?;
        }
        let mut places = Buffer::filled(budget, keys.number_limit(), NOWHERE)?;
        for (index, block) in blocks.iter().enumerate() {
            let columns: Vec<_> = key.iter().map(|&column| block.column(column)).collect();
            keys.visit_numbers(&fields, &columns, block.rows(), |row, number| {
                let place = [index as u32, row as u32];
                match std::mem::replace(&mut places[number], place) {
                    NOWHERE => Ok(()),
                    earlier => Err(repeated_key(join, schema, &blocks, [earlier, place])),
                }
            })?;
        }
        let name = TableColumns {
            table: join.table.clone(),
            columns: names,
        };
        Ok(Self {
            join: join.clone(),
            schema: schema.clone(),
            keys: TableKeys {
                name,
                fields,
                keys: Arc::new(keys),
            },
            blocks,
            places,
        })
    }

    /// The value of a column in the row whose key has a number.
    #[inline]
    pub(super) fn cell(&self, column: usize, number: Cell<'_>) -> Cell<'_> {
        let Cell::Int(number @ 0..) = number else {
            return Cell::Missing;
        };
        let [block, row] = self.places[number as usize];
        self.blocks[block as usize]
            .column(column)
            .cell(row as usize)
    }
}

fn repeated_key(join: &Join, schema: &Schema, blocks: &[Block], places: [[u32; 2]; 2]) -> Error {
    let rows = places.map(|[block, row]| {
        let block = &blocks[block as usize];
        let mut values = Vec::new();
        for (column, field) in schema.fields().iter().enumerate() {
            let value = match block.column(column).cell(row as usize) {
                Cell::Missing => "missing".into(),
                cell => excerpt(
                    text::to_string(cell, field.data_type()).as_bytes(),
                    MAX_VALUE_CHARS,
                ),
            };
            values.push(format!("{} is {value}", Name(field.name())));
        }
        format!(
            "in row {}, {}",
            block.origins()[row as usize] + 1,
            values.join(", ")
        )
    });
    let table = join.table.clone();
    RepeatedKey { table, rows }.into()
}

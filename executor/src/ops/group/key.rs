//! Reads the key of stored rows, in a form in which equal values are the same key.

use std::sync::Arc;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Column,
    schema::Field,
    types::{FloatOrder, PhysicalType, float_key},
    value::Cell,
    vector::Vector,
};
use tamis_vm::kernel::Affine;

use crate::{
    runtime::context::Context,
    storage::{
        Block, Layout,
        keys::{CanonicalKey, KeyIndex, Seen, are_equal},
    },
};

/// Says where the blocks of one store have their key.
pub struct KeyFormat {
    parts: Vec<KeyPart>,
    order: FloatOrder,
}

/// One column of a key.
struct KeyPart {
    column: usize,
    /// Present if the column must be compared with one of another type or unit.
    common_scale: Option<CommonScale>,
}

/// Maps the values of two columns to exact fractions that can be compared.
struct CommonScale {
    map: Affine,
    /// Which of the map's two columns this is.
    side: usize,
}

impl CommonScale {
    /// The fraction of each row, as bytes. A float that no fraction stands for has a length of 0 in
    /// place of that of the numerator.
    fn fractions(
        &self,
        column: Column<'_>,
        rows: usize,
        order: FloatOrder,
        budget: &Budget,
    ) -> Result<Vector> {
        let mut fractions = Vector::new(PhysicalType::Bytes, budget)?;
        for row in 0..rows {
            let [numerator, rest] = match column.cell(row) {
                Cell::Missing => {
                    fractions.push(Cell::Missing)?;
                    continue;
                }
                Cell::Float(float) if has_no_fraction(float, order) => {
                    [Vec::new(), float_key(float).to_le_bytes().into()]
                }
                cell => {
                    let fraction = self.map.rational(self.side, cell);
                    [fraction.numer(), fraction.denom()].map(|side| side.to_signed_bytes_le())
                }
            };
            let length = (numerator.len() as u32).to_le_bytes();
            fractions.push(Cell::Bytes(&[&length[..], &numerator, &rest].concat()))?;
        }
        Ok(fractions)
    }
}

/// Whether no fraction stands for `float`. In the total order, -0 differs from the fraction 0.
fn has_no_fraction(float: f64, order: FloatOrder) -> bool {
    !float.is_finite() || (float == 0.0 && float.is_sign_negative() && order == FloatOrder::Total)
}

impl KeyFormat {
    /// The format of a key made of these columns of a store.
    pub fn new(columns: &[usize], order: FloatOrder) -> Self {
        let parts = columns.iter().map(|&column| KeyPart {
            column,
            common_scale: None,
        });
        Self {
            parts: parts.collect(),
            order,
        }
    }

    /// Two formats under which the keys of two stores can be compared.
    pub fn pair(
        columns: [&[usize]; 2],
        fields: [&[Field]; 2],
        order: FloatOrder,
    ) -> Result<[Self; 2]> {
        let mut formats = columns.map(|columns| Self::new(columns, order));
        for (part, (left, right)) in fields[0].iter().zip(fields[1]).enumerate() {
            let Some(map) = Affine::between([left, right])? else {
                continue;
            };
            for (side, format) in formats.iter_mut().enumerate() {
                let map = map.clone();
                format.parts[part].common_scale = Some(CommonScale { map, side });
            }
        }
        Ok(formats)
    }

    /// An empty index for the keys of blocks that have this layout.
    pub fn index<'a>(&self, blocks: &Layout, context: &'a Context) -> Result<KeyIndex<'a>> {
        let kinds = self.parts.iter().map(|part| match part.common_scale {
            Some(_) => Layout::BYTES,
            None => blocks.kind(part.column),
        });
        let layout: Arc<Layout> = Layout::new(kinds);
        KeyIndex::new(layout, self.order, context)
    }

    /// Does [`KeyIndex::insert_rows`] for every row of a block.
    #[inline(always)]
    pub fn insert_block(
        &self,
        block: &Block,
        index: &mut KeyIndex<'_>,
        budget: &Budget,
        on_row: impl FnMut(usize, Seen) -> Result<u64>,
    ) -> Result<()> {
        let mut fractions = Vec::new();
        for part in &self.parts {
            let column = block.column(part.column);
            let scale = part.common_scale.as_ref();
            let own = scale.map(|scale| scale.fractions(column, block.rows(), self.order, budget));
            fractions.push(own.transpose()?);
        }
        let mut columns = Vec::new();
        for (part, fractions) in self.parts.iter().zip(&fractions) {
            columns.push(match fractions {
                Some(fractions) => fractions.column(),
                None => block.column(part.column),
            });
        }
        let mut rows = Buffer::new(budget);
        index.insert_rows(&columns, block.all_rows(&mut rows)?, on_row)
    }
}

/// Finds where runs start: at the rows whose key differs from that of the row before.
pub struct RunFinder {
    format: KeyFormat,
    budget: Budget,
    /// The key of the last row of the last block, as a vector of one row for each column.
    last_key: Option<Vec<Vector>>,
}

impl RunFinder {
    /// Makes a finder that has seen no rows.
    pub fn new(format: KeyFormat, budget: &Budget) -> Self {
        Self {
            format,
            budget: budget.clone(),
            last_key: None,
        }
    }

    /// Calls `on_start` with each row of the next block that starts a run.
    pub fn find_starts(
        &mut self,
        block: &Block,
        mut on_start: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let Some(last_row) = block.rows().checked_sub(1) else {
            return Ok(());
        };
        let KeyFormat { parts, order } = &self.format;
        let columns: Vec<_> = parts.iter().map(|part| block.column(part.column)).collect();
        let types = parts.iter().map(|part| block.layout().kind(part.column).0);
        let canonical = CanonicalKey::of_flat(&columns, types, 0..block.rows(), &self.budget)?;
        let columns = canonical.in_place_of(&columns);
        let continues = |last_key: &Vec<Vector>| {
            let mut pairs = last_key.iter().zip(&columns);
            pairs.all(|(last, own)| are_equal(last.column().cell(0), own.cell(0), *order))
        };
        if !self.last_key.as_ref().is_some_and(continues) {
            on_start(0)?;
        }
        for row in 1..=last_row {
            let is_same = |own: &Column<'_>| are_equal(own.cell(row - 1), own.cell(row), *order);
            if !columns.iter().all(is_same) {
                on_start(row as u64)?;
            }
        }
        let mut last_key = Vec::new();
        for (part, column) in parts.iter().zip(&columns) {
            let mut value = Vector::new(block.layout().physical_type(part.column), &self.budget)?;
            value.push(column.cell(last_row))?;
            last_key.push(value);
        }
        self.last_key = Some(last_key);
        Ok(())
    }
}

//! Turns nested values into the entries of their leaves.
//!
//! It goes down the type with a list of entries, at first one for each row. An optional element
//! raises the definition level of the entries in which it is present, and a list replaces an entry
//! by one for each item. For an optional list of optional numbers:
//!
//! ```text
//! rows        [7, null]   []   null
//! definition   3  2       1    0
//! repetition   0  1       0    0
//! ```

use std::{ops::Range, slice::IterMut};

use arrow_array::{Array, ArrayRef, cast::AsArray, types::Decimal256Type};
use arrow_schema::{DataType as ArrowType, Field as ArrowField};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    types::MAX_PRECISION,
    value::Cell,
};

use super::{
    schema::{decoded, is_optional},
    values::LeafValues,
};
use crate::formats::arrow::{failure, with_columns};

#[derive(Clone, Copy)]
struct Entry {
    /// Its place in the array at hand. `None` once something above it is missing or empty.
    index: Option<usize>,
    definition: u8,
    repetition: u8,
}

/// Adds the rows of `array`, which has the type of `field`, to each of its leaves.
pub fn shred(
    field: &ArrowField,
    array: &ArrayRef,
    leaves: &mut [LeafValues<'_>],
    budget: &Budget,
) -> Result<()> {
    let rows = (0..array.len()).map(|row| {
        Ok(Entry {
            index: Some(row),
            definition: 0,
            repetition: 0,
        })
    });
    let entries = Buffer::collect(budget, rows)?;
    let mut shredder = Shredder {
        leaves: leaves.iter_mut(),
        budget,
    };
    shredder.add_field(field, array, &entries, 0)
}

struct Shredder<'s, 'a> {
    /// The leaves that have not been reached yet.
    leaves: IterMut<'s, LeafValues<'a>>,
    budget: &'s Budget,
}

impl Shredder<'_, '_> {
    /// `depth` is the number of lists above the field.
    fn add_field(
        &mut self,
        field: &ArrowField,
        array: &ArrayRef,
        parents: &[Entry],
        depth: u8,
    ) -> Result<()> {
        let array = arrow_cast::cast(array, decoded(array.data_type())).map_err(failure)?;
        let mut entries = Buffer::new(self.budget);
        entries.extend(parents)?;
        if is_optional(field)? {
            let nulls = array.logical_nulls();
            for entry in entries.iter_mut() {
                let is_present =
                    |&index: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
                entry.index = entry.index.filter(is_present);
                entry.definition += u8::from(entry.index.is_some());
            }
        }
        match decoded(field.data_type()) {
            ArrowType::Struct(_) => self.add_members(&array, &entries, depth),
            ArrowType::Map(..) => {
                let map = array.as_map();
                let offsets = map.value_offsets();
                let items = self.items(&entries, depth, |at| {
                    offsets[at] as usize..offsets[at + 1] as usize
                })?;
                self.add_members(map.entries(), &items, depth + 1)
            }
            ArrowType::List(item)
            | ArrowType::LargeList(item)
            | ArrowType::ListView(item)
            | ArrowType::LargeListView(item)
            | ArrowType::FixedSizeList(item, _) => {
                let large = ArrowType::LargeList(item.clone());
                let array = arrow_cast::cast(&array, &large).map_err(failure)?;
                let list = array.as_list::<i64>();
                let offsets = list.value_offsets();
                let items = self.items(&entries, depth, |at| {
                    offsets[at] as usize..offsets[at + 1] as usize
                })?;
                self.add_field(item, list.values(), &items, depth + 1)
            }
            _ => self.add_leaf(&array, &entries),
        }
    }

    fn add_members(&mut self, array: &dyn Array, entries: &[Entry], depth: u8) -> Result<()> {
        let array = array.as_struct();
        for (member, values) in array.fields().iter().zip(array.columns()) {
            self.add_field(member, values, entries, depth)?;
        }
        Ok(())
    }

    /// The entries of the items of some lists. `range_of` gives the items of one.
    fn items(
        &self,
        lists: &[Entry],
        depth: u8,
        range_of: impl Fn(usize) -> Range<usize>,
    ) -> Result<Buffer<Entry>> {
        let mut items = Buffer::new(self.budget);
        for &list in lists {
            let range = list.index.map_or(0..0, &range_of);
            if range.is_empty() {
                items.push(Entry {
                    index: None,
                    ..list
                })?;
            }
            let mut repetition = list.repetition;
            for index in range {
                items.push(Entry {
                    index: Some(index),
                    definition: list.definition + 1,
                    repetition,
                })?;
                repetition = depth + 1;
            }
        }
        Ok(items)
    }

    fn add_leaf(&mut self, array: &ArrayRef, entries: &[Entry]) -> Result<()> {
        let leaf = self.leaves.next().expect("the schema has each leaf");
        for entry in entries {
            leaf.definitions.push(entry.definition)?;
            if leaf.leaf.max_repetition > 0 {
                leaf.repetitions.push(entry.repetition)?;
            }
        }
        let mut indices = entries.iter().filter_map(|entry| entry.index);
        if let ArrowType::Decimal256(precision, _) = array.data_type()
            && *precision > MAX_PRECISION
        {
            let decimals = array.as_primitive::<Decimal256Type>();
            return indices.try_for_each(|index| {
                leaf.add_copy(Cell::Bytes(&decimals.value(index).to_be_bytes()))
            });
        }
        with_columns([Some(array)].into_iter(), |columns, _| {
            indices.try_for_each(|index| leaf.add_copy(columns[0].cell(index)))
        })?
    }
}

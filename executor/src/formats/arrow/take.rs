//! Takes the kept rows of an array in its own layout.
//!
//! Numbers, Bools and views go by the words of the mask, which is quicker than Arrow's kernels are.

use std::{ops::Range, sync::Arc};

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, cast::AsArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer as ArrowBuffer, NullBuffer};
use arrow_schema::DataType as ArrowType;
use bytemuck::Pod;
use tamis_core::{
    Result,
    bits::Bits,
    budget::{Budget, Buffer},
    column::{Column, Values},
    types::PhysicalType,
    vector::{Selection, Storage, Vector, list_rows},
};

use super::{error::failure, export::bitmap_of, simd::take_views};

/// Some rows of the source's own arrays.
pub struct TakenRows {
    mask: Buffer<u64>,
    list: UInt32Array,
}

impl TakenRows {
    /// The rows that have a bit in `mask`.
    pub fn new(mask: Buffer<u64>) -> Result<Self> {
        let mut list = Buffer::new(mask.budget());
        list_rows(&mask, &mut list)?;
        let list = list.into_vec().into();
        Ok(Self { mask, list })
    }

    fn selection(&self) -> Selection<'_> {
        Selection::of_mask(self.list.values(), &self.mask)
    }

    /// The rows, if each follows the one before it, so that nothing is copied.
    pub fn run(&self) -> Option<Range<usize>> {
        self.selection().run
    }

    /// These rows of an array.
    pub fn of(&self, array: &ArrayRef) -> Result<ArrayRef> {
        if let Some(run) = self.run() {
            return Ok(array.slice(run.start, run.len()));
        }
        let rows = &self.selection();
        let budget = self.mask.budget();
        let nulls = || -> Result<Option<NullBuffer>> {
            let Some(nulls) = array.nulls().filter(|own| own.null_count() > 0) else {
                return Ok(None);
            };
            Ok(Some(take_bits(nulls.inner(), rows, budget)?.into()))
        };
        match (array.data_type(), array.data_type().primitive_width()) {
            (ArrowType::Utf8View, _) => {
                Ok(Arc::new(take_views(array.as_string_view(), rows, nulls()?)))
            }
            (ArrowType::Boolean, _) => {
                let values = take_bits(array.as_boolean().values(), rows, budget)?;
                Ok(Arc::new(BooleanArray::new(values, nulls()?)))
            }
            (own, Some(4)) if own.is_primitive() => take_numbers::<u32>(array, rows, nulls()?),
            (own, Some(8)) if own.is_primitive() && !matches!(own, ArrowType::Interval(_)) => {
                take_numbers::<u64>(array, rows, nulls()?)
            }
            _ => arrow_select::take::take(array, &self.list, None).map_err(failure),
        }
    }
}

/// The values of `array` must have the size and the alignment of `T`.
fn take_numbers<T: ArrowNativeType + Pod>(
    array: &ArrayRef,
    rows: &Selection<'_>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let data = array.to_data();
    let mut values: Vec<T> = Vec::with_capacity(rows.rows.len());
    rows.copy(data.buffer(0), &mut values);
    let builder = data.into_builder().offset(0).len(values.len()).nulls(nulls);
    let builder = builder.buffers(vec![ArrowBuffer::from_vec(values)]);
    Ok(make_array(builder.build().map_err(failure)?))
}

/// The bits of some rows.
fn take_bits(bits: &BooleanBuffer, rows: &Selection<'_>, budget: &Budget) -> Result<BooleanBuffer> {
    let column = Column {
        values: Values::Bits(Bits::new(bits.values(), bits.offset())),
        present: None,
    };
    let mut vector = Vector::new(PhysicalType::Bit, budget)?;
    vector.append(column, rows)?;
    let (_, Storage::Bits(words)) = vector.into_parts() else {
        unreachable!("a vector keeps its type");
    };
    Ok(bitmap_of(words, rows.rows.len()))
}

//! One row, as a serde deserializer. A struct or a map takes the columns by name, and a tuple takes
//! them in order.

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor, value::BorrowedStrDeserializer,
    },
    forward_to_deserialize_any,
};
use tamis_core::value::Cell;

use super::{cell::TypedCell, error::Misfit};
use crate::Field;

/// The cells of one row, which `cell_of` gives by the position of their column.
pub(super) struct Row<'de, F> {
    fields: &'de [Field],
    cell_of: F,
    /// The column that is read next.
    next: usize,
}

impl<'de, F: Fn(usize) -> Cell<'de>> Row<'de, F> {
    /// A row of which nothing has been read.
    pub fn new(fields: &'de [Field], cell_of: F) -> Self {
        Self {
            fields,
            cell_of,
            next: 0,
        }
    }

    /// Reads the next cell, if there is one.
    fn read_cell<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        let Some(field) = self.fields.get(self.next) else {
            return Ok(None);
        };
        let cell = TypedCell {
            cell: (self.cell_of)(self.next),
            data_type: field.data_type(),
        };
        self.next += 1;
        match seed.deserialize(cell) {
            Ok(value) => Ok(Some(value)),
            Err(misfit) => Err(Misfit {
                column: Some(field.name().into()),
                ..misfit
            }),
        }
    }
}

impl<'de, F: Fn(usize) -> Cell<'de>> Deserializer<'de> for Row<'de, F> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        if len != self.fields.len() {
            return Err(Misfit::invalid_length(self.fields.len(), &visitor));
        }
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct map struct enum identifier ignored_any
    }
}

impl<'de, F: Fn(usize) -> Cell<'de>> MapAccess<'de> for Row<'de, F> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Misfit> {
        match self.fields.get(self.next) {
            Some(field) => seed
                .deserialize(BorrowedStrDeserializer::new(field.name()))
                .map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        self.read_cell(seed)?
            .ok_or_else(|| Misfit::custom("the row has no more columns"))
    }
}

impl<'de, F: Fn(usize) -> Cell<'de>> SeqAccess<'de> for Row<'de, F> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Misfit> {
        self.read_cell(seed)
    }
}

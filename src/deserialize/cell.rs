//! One value, as a serde deserializer.
//!
//! **An integer is never changed to fit.** Serde checks the range of each integer type, but would
//! round an integer to a float, so that is checked here.

use serde::{
    Deserializer,
    de::{Error as _, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};
use tamis_core::{
    text,
    types::{Family, type_info},
    value::{Cell, nested_parts},
};

use super::error::{Misfit, Problem};
use crate::DataType;

/// A cell with the type of its column.
#[derive(Clone, Copy)]
pub(super) struct TypedCell<'de> {
    pub cell: Cell<'de>,
    pub data_type: DataType,
}

impl<'de> TypedCell<'de> {
    fn text(self) -> String {
        text::to_string(self.cell, self.data_type)
    }

    fn is_decimal(self) -> bool {
        matches!(self.data_type, DataType::Decimal(..))
    }

    /// The value, if it is a whole number by its type. A sum of integers is such a decimal.
    fn integer(self) -> Option<i128> {
        let info = type_info(self.data_type);
        match self.cell {
            Cell::Int(integer) if info.family == Family::Number && info.exponent == 0 => {
                Some(integer)
            }
            _ => None,
        }
    }

    /// A reader of its JSON text, if it is a nested value.
    fn json(self) -> Option<serde_json::Deserializer<serde_json::de::SliceRead<'de>>> {
        match (self.cell, self.data_type) {
            (Cell::Bytes(bytes), DataType::Nested) => {
                Some(serde_json::Deserializer::from_slice(nested_parts(bytes).0))
            }
            _ => None,
        }
    }

    fn inexact(self, rust_type: &'static str) -> Misfit {
        let number = self.text();
        Problem::Inexact { number, rust_type }.into()
    }
}

/// Makes the method for a float type, which holds every integer of up to `MANTISSA_DIGITS` bits.
macro_rules! deserialize_float {
    ($method:ident, $visit:ident, $type:ty) => {
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            let misfit = || self.inexact(stringify!($type));
            match (self.integer(), self.cell) {
                (Some(integer), _) if integer.unsigned_abs() > 1 << <$type>::MANTISSA_DIGITS => {
                    Err(misfit())
                }
                (Some(integer), _) => visitor.$visit(integer as $type),
                (_, Cell::Float(float)) if float.is_finite() && (float as $type).is_infinite() => {
                    Err(misfit())
                }
                (_, Cell::Float(float)) => visitor.$visit(float as $type),
                // A decimal goes through its text, so that it is rounded only once.
                (_, Cell::Int(_)) if self.is_decimal() => {
                    visitor.$visit(self.text().parse().map_err(|_| misfit())?)
                }
                _ => self.deserialize_any(visitor),
            }
        }
    };
}

impl<'de> Deserializer<'de> for TypedCell<'de> {
    type Error = Misfit;

    /// Gives a missing value as serde's `None`, which only a type that can hold one takes.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if let Some(integer) = self.integer() {
            return match (i64::try_from(integer), u64::try_from(integer)) {
                (Ok(signed), _) => visitor.visit_i64(signed),
                (_, Ok(unsigned)) => visitor.visit_u64(unsigned),
                _ => visitor.visit_i128(integer),
            };
        }
        if let Some(mut json) = self.json() {
            return json.deserialize_any(visitor).map_err(Misfit::custom);
        }
        match (self.cell, self.data_type) {
            (Cell::Missing, _) => visitor
                .visit_none::<Misfit>()
                .map_err(|_| Problem::Missing.into()),
            (Cell::Int(bit), DataType::Bool) => visitor.visit_bool(bit != 0),
            (Cell::Float(float), _) => visitor.visit_f64(float),
            (Cell::Bytes(bytes), DataType::Binary) => visitor.visit_borrowed_bytes(bytes),
            _ => self.deserialize_str(visitor),
        }
    }

    /// Gives any value as the text that CSV output has for it.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match (self.cell, self.data_type) {
            (Cell::Missing, _) => Err(Problem::Missing.into()),
            (Cell::Bytes(bytes), DataType::String) => {
                visitor.visit_borrowed_str(str::from_utf8(bytes).map_err(Misfit::custom)?)
            }
            _ => visitor.visit_string(self.text()),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.deserialize_str(visitor)
    }

    deserialize_float!(deserialize_f32, visit_f32, f32);
    deserialize_float!(deserialize_f64, visit_f64, f64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.cell {
            Cell::Missing => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    /// A `Vec<u8>` asks for a sequence, and not for bytes.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match (self.cell, self.data_type) {
            (Cell::Bytes(bytes), DataType::Binary) => {
                serde::de::value::SeqDeserializer::new(bytes.iter().copied())
                    .deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    /// The text of the value names a variant without fields.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.cell {
            Cell::Missing => Err(Problem::Missing.into()),
            _ => visitor.visit_enum(self.text().into_deserializer()),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char bytes byte_buf unit unit_struct tuple
        tuple_struct map struct identifier
    }
}

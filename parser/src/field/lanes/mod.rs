//! Reads 64 fields at once, one in each 64-bit lane.
//!
//! The bytes of each field are gathered into words, the first byte lowest: `-12` is `0x32_31_2d`.
//! The same arithmetic is then done on every word, in loops without a branch, which the compiler
//! turns into vector instructions. A reader says which lanes it could read; the values of the other
//! lanes mean nothing.
//!
//! - `rows`: which rows go into the lanes.
//! - `fields`: their text, without quotes.
//! - `words`: the arithmetic.
//! - `read`: the choice between the two readers that follow.
//! - `marks`: numbers without their symbols, plus signs and thousands marks.
//! - `number`: integers, floats and decimals.
//! - `exponent`: the exponents of floats.
//! - `calendar`: dates and times.
//!
//! A field holds no NUL. So a word with zeros after the field's last byte also tells its length, up
//! to seven bytes.

mod calendar;
mod exponent;
mod fields;
mod marks;
mod number;
mod read;
mod rows;
mod words;

pub use fields::FieldLanes;
pub use read::LaneValues;
pub use rows::{RowGroup, for_each_group};
pub use words::{Words, head_of};

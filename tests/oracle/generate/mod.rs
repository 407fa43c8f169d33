//! The parts that random cases are made of.
//!
//! Each part is plain data with a `proptest` strategy. Those that the fuzz targets need also
//! implement `Arbitrary`.
//!
//! No field of a part depends on another field. A condition says "a column" by an [`Index`], and
//! finds its type only when it is built for a table. So `proptest` can shrink any field, and a
//! fuzzer can change any byte, and the case stays valid. Avoid `prop_flat_map`, which loses that.

mod condition;
mod damage;
mod encoding;
mod index;
mod layout;
mod sample;
mod saved;
mod table;
mod tuning;

pub use condition::{ExprSpec, FLOAT_ORDERS, float_order};
pub use damage::{Damage, damaged};
pub use encoding::encoded;
pub use index::{Index, remaining_bytes};
pub use layout::ParquetLayout;
pub use sample::EDGES;
pub use saved::SavedTable;
pub use table::{RowsSpec, TableSpec, csv_style};
pub use tuning::Tuning;

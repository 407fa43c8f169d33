//! Uses the metadata of a row group to find the rows that need not be read.
//!
//! **Pruning must never change a result.** Metadata that is absent, ambiguous or written in an
//! order that cannot be trusted proves nothing, and its rows are read.
//!
//! - `pruner`: consults each kind of metadata in turn, and gives the ranges of rows that are left.
//! - `statistics`: the minimum, the maximum and the counts of a column chunk or a page.
//! - `page_index`: the column index and the offset index, which have statistics for each page.
//! - `column_bounds`: the same statistics for a sink, such as that of a sort with a limit.
//! - `bloom_filter`: shows that a column chunk has none of a short list of values.
//! - `geospatial`: the bounding box of a column chunk of geometries.
//! - `prefetch`: fetches from a remote file what pruning leaves, before it is read.

mod bloom_filter;
mod column_bounds;
mod geospatial;
mod page_index;
mod prefetch;
mod pruner;
mod statistics;

pub use column_bounds::{ColumnBounds, chunk_bounds};
pub use geospatial::may_intersect;
pub use prefetch::{Lookahead, Prefetcher};
pub use pruner::{RowRange, is_fully_dictionary_encoded, prune};

//! Reads and writes Parquet files.
//!
//! A file is a list of row groups. A row group has one column chunk for each leaf of the schema,
//! and a column chunk is an optional dictionary page followed by data pages. The `parquet` crate
//! parses the metadata. The pages are read and decoded here, so that a condition can be tested on a
//! dictionary and unwanted pages are never read.
//!
//! **Nothing in a file is trusted.** Each size is checked and charged to the budget before it is
//! allocated, and each call of the crate that reads goes through `error::guarded`.
//!
//! From the top down:
//!
//! - `source`: opens the files, and runs one task for each row group that `queue` hands out.
//! - `source_schema`: the columns of the source, and where each file stores them.
//! - `scan`: one task. It cuts the rows that `pruning` leaves into batches.
//! - `pruning`: uses metadata to find the rows that need not be read.
//! - `batch` and `row_group`: give columns to the program, with a `cursor` for each.
//! - `codes`: the dictionary indices of a batch, for whatever works once for each entry.
//! - `gather`: copies the values of a page to the rows of a batch.
//! - `flat`, `page`, `values`, `leaf` and `encodings`: decode the pages of a flat column.
//! - `sentinels`: refuses numbers that the dialect calls missing.
//! - `snappy_stream`: decompresses a large page while it is read.
//! - `partial_dictionary`: decompresses only as much of a large dictionary as is needed.
//! - `nested`, `nested_pages` and `nested_types`: read lists, maps and structs through the crate's
//!   Arrow reader.
//! - `chunk`, `page_header` and `codecs`: read the raw pages of a column chunk within the budget.
//! - `page_buffers`: reuses the memory of those pages.
//! - `thrift`: the serialisation of headers and footers.
//! - `file`, `columns` and `logical_types`: the footer, and the columns that it describes.
//! - `writers`: the programs whose statistics cannot be trusted.
//! - `stored_as`: what a file says about a column beyond its type, for the writer.
//! - `geo`: the part of GeoParquet's metadata that stays true in a copy.
//! - `partition_keys`: the types of the keys of the folders that a file was written into.
//! - `append`: checks that new partitions fit their folder.
//! - `foreign_fields`: mends a footer whose writer has added fields of its own.
//! - `write`: Parquet as an output format.

mod append;
mod batch;
mod chunk;
mod codecs;
mod codes;
mod columns;
mod cursor;
mod encodings;
mod error;
mod file;
mod flat;
mod foreign_fields;
mod gather;
mod geo;
mod leaf;
mod logical_types;
mod nested;
mod nested_pages;
mod nested_types;
mod page;
mod page_buffers;
mod page_header;
mod partial_dictionary;
mod partition_keys;
mod pruning;
mod queue;
mod row_group;
mod scan;
mod sentinels;
mod snappy_stream;
mod source;
mod source_schema;
mod stored_as;
mod thrift;
mod values;
mod write;
mod writers;

pub use append::Addition;
pub use file::FooterCache;
pub use partition_keys::recorded_keys;
pub use source::ParquetSource;
pub use source_schema::{contradicts, stores_alike};
pub use write::ParquetOutput;

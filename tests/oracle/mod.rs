//! Independent oracles, and the properties that compare tamis with them. The test suite and the
//! fuzz targets share this module.
//!
//! The oracles are slow and obvious, and use none of the engine's code:
//!
//! - `data`: a table as plain rows.
//! - `expr`: conditions, evaluated one row at a time.
//! - `compare`: the order of two values, in exact arithmetic.
//! - `arithmetic`: expressions, in big rationals.
//! - `reader`: a CSV reader that takes one byte at a time.
//! - `steps`: chains of steps, run one by one.
//!
//! The properties are in `vm`, `expressions`, `csv`, `sniffer`, `pruning` and `text`. Each has a case type, which
//! is plain data made of the parts in `generate`. The suite draws cases from its `strategy`, a fuzz
//! target decodes them with `Arbitrary`, and both call its `check`. `parquet_bytes` and `jsonl` take the bytes
//! of a file as they are.
#![allow(dead_code, reason = "the suite and the fuzz targets each use a part")]

pub mod arithmetic;
pub mod compare;
pub mod csv;
pub mod data;
pub mod expr;
pub mod expressions;
pub mod generate;
pub mod jsonl;
pub mod parquet_bytes;
pub mod pruning;
pub mod reader;
mod results;
pub mod sniffer;
pub mod text;
pub mod vm;

pub use results::{assert_same, rows_of, source_rows, stream};
pub mod steps;

//! Every test that needs no allocator of its own, in one program so that it links once.
//!
//! `fixtures` and `properties` support the tests, and `oracle` gives their expected values. Each
//! other module tests one area.

#[path = "../oracle/mod.rs"]
mod oracle;

mod fixtures;
mod properties;

mod across;
mod advice;
mod aggregates;
mod archives;
mod arrow;
mod cases;
mod conditions;
mod contracts;
mod corpus;
mod csv;
mod dictionaries;
mod evidence;
mod expressions;
mod faults;
mod fields;
mod files;
mod frames;
mod grouping;
mod inference;
#[cfg(unix)]
mod interruption;
mod intervals;
mod lanes;
mod layouts;
mod manual;
mod many_rows;
mod order;
mod output;
mod parquet;
mod parquet_writers;
mod partitions;
mod parts;
#[cfg(target_os = "linux")]
mod publishing;
mod references;
mod seeds;
mod sources;
mod steps;
mod stored;
mod tables;
mod widening;
mod workbooks;

use fixtures::{Folder, csv_of, readings};
use properties::{property, property_of_each};

//! Detects the dialect of a CSV file, and infers the types of its columns.
//!
//! This takes three steps. [`layout`] looks at the start of the file for its delimiter, quotes and
//! header. [`TypeObservations`] then collects, for each column, the readings that all its fields
//! allow. [`resolve`] picks one reading for each column, and the settings that they share.
//! **A setting that the user gave is never replaced**, though a list of words may be added to.
//!
//! - `sample`: the first records of a file, split in a candidate dialect.
//! - `layout`: the line ends, the delimiter and the quoting.
//! - `rare`: spaces and `#` as delimiters, and single quotes.
//! - `amend`: a feature of the layout that first shows far down the file.
//! - `foreign`: text that is not a table at all.
//! - `header`: where the table starts, and whether it has a header, row labels or a row of units.
//! - `totals`: a row of totals at the end of a file.
//! - `units`: the unit that a header offers for a column.
//! - `spellings`: the missing tokens, number styles and date formats that are tried.
//! - `numbers` and `observations`: what the fields of one column have shown.
//! - `guess`: the type of one column.
//! - `resolve`: the settings that all columns share.
//! - `switch`: turns on a setting that the user left open.

mod amend;
mod foreign;
mod guess;
mod header;
mod layout;
mod numbers;
mod observations;
mod rare;
mod resolve;
mod sample;
mod spellings;
mod switch;
mod totals;
mod units;

pub use amend::amendment;
pub use foreign::foreign_text;
pub use guess::Guess;
pub use layout::layout;
pub use numbers::NumberObservations;
pub use observations::{Choice, TypeObservations};
pub use resolve::{Resolved, resolve};
pub use spellings::{ADVISED_DATE_FORMATS, MISSING_TOKENS};
pub use totals::totals_row;
pub use units::offered_unit;

//! Detects the dialect of a CSV file, and infers the types of its columns.
//!
//! **A guess must never cost a row or a value, and never replaces a setting that the user gave.**
//! Where two readings remain, the sniffer stops and names the setting that chooses one.
//!
//! [`layout`] finds the table in the start of a file. It runs these phases in turn:
//!
//! 1. `candidates`: reads a `sample` in each likely dialect, and takes the one that scores best.
//!    `rare` has the evidence that spaces, `#` and single quotes need.
//! 2. `extent`: finds the kind of each column, from the kinds of its `cells`, and the first row.
//! 3. `header`: says which of the records above that row are titles, names and units. `likeness`
//!    helps where all is text, and `units` reads a unit.
//! 4. `safeguards`: refuses the result if it would lose a row, whatever the phases before chose.
//!
//! The last phase finds the types, and goes on while the file is read:
//!
//! - `observations`: what the fields of one column have shown, as `tokens`, `numbers` and `moments`.
//! - `guess`: the type of one column.
//! - `resolve`: the settings that all columns share, and `missing` the tokens of each `column`.
//! - `ordering`: what a column of text stands for, if a query sorts it.
//! - `spellings`: the missing tokens, number styles and date formats that are tried.
//!
//! The rest looks at other parts of a file:
//!
//! - `foreign`: text that is not a table at all.
//! - `ending`: totals and notes below the table.
//! - `amend`: a feature of the layout that first shows far down the file.
//! - `switch`: turns on a setting that the user left open.

mod amend;
mod candidates;
mod cells;
mod column;
mod ending;
mod extent;
mod foreign;
mod guess;
mod header;
mod layout;
mod likeness;
mod missing;
mod moments;
mod numbers;
mod observations;
mod ordering;
mod rare;
mod resolve;
mod safeguards;
mod sample;
mod spellings;
mod switch;
mod tokens;
mod units;

pub use amend::amendment;
pub use column::{Column, ResolvedColumn};
pub use ending::{Notes, notes_below, totals_rows};
pub use foreign::foreign_text;
pub use guess::Guess;
pub use layout::layout;
pub use missing::token_choices;
pub use numbers::{MAX_DECIMAL_DIGITS, NumberObservations};
pub use observations::{Choice, TypeObservations};
pub use ordering::{
    MIN_SURE_CODE_LENGTH, Meaning, are_aligned, breaks_codes, code_length, meaning_of,
    sorts_as_time,
};
pub use resolve::{Resolved, resolve};
pub use safeguards::{LayoutError, quotes_swallow_rows};
pub use sample::end_of_comments;
pub use spellings::{ADVISED_DATE_FORMATS, MISSING_TOKENS};
pub use tokens::{NULL_MARKER, TokenSet};
pub use units::offered_unit;

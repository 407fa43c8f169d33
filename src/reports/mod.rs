//! What checking, sniffing and analysing a scan find.
//!
//! - `check`: the faults of a source, and what each rule found. `check_page` shows it as HTML.
//! - `sniffed`: the dialect and the schema that the sniffer proposes.
//! - `analysis`: how many rows each test kept, and what was skipped.

mod analysis;
mod check;
pub(crate) mod check_page;
mod sniffed;

pub use analysis::Analysis;
pub use check::Check;
pub use sniffed::Sniffed;

//! What checking, sniffing and analysing a scan find.

mod analysis;
mod check;
mod check_page;
mod sniffed;

pub use analysis::Analysis;
pub use check::Check;
pub use sniffed::Sniffed;

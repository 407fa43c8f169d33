//! A dialect and a schema, from the text itself.
//!
//! - `layout`: the delimiter, the quotes and the header, from the start of a file.
//! - `evidence`: every reading that all the fields of a column allow. It can be gathered in any
//!   order.
//! - `resolve`: from the evidence, the missing tokens, the marks, the date format and the types.

mod evidence;
mod layout;
mod resolve;

pub use evidence::{TOKENS, TypeObservations};
pub use layout::{layout, totals_row};
pub use resolve::{Guess, Resolved, offered_unit, resolve};

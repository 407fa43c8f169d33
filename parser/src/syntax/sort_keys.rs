//! Parses the keys of a sort:
//!
//! ```text
//! keys = disjunction ["asc" | "desc"] { "," disjunction ["asc" | "desc"] }
//! ```

use tamis_core::Result;
use tamis_vm::condition::Expr;

use super::{condition::Parser, cursor::Cursor, error::Expected};

/// Parses text such as `abs(delay) desc, carrier`. Each key comes with whether it is descending.
pub fn parse_sort_keys(text: &str) -> Result<Vec<(Expr, bool)>> {
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        depth: 0,
    };
    let mut keys = Vec::new();
    loop {
        let expr = parser.disjunction()?;
        let is_descending = !parser.cursor.accept("asc")? && parser.cursor.accept("desc")?;
        keys.push((expr, is_descending));
        if !parser.cursor.accept(",")? {
            parser.cursor.expect_end(Expected::AfterSortKey)?;
            return Ok(keys);
        }
    }
}

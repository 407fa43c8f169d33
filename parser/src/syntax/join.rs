//! Parses a join:
//!
//! ```text
//! join = name "on" pair { ("," | "and") pair }
//! pair = name [ "=" name ]
//! ```

use tamis_core::Result;
use tamis_vm::condition::Operator;

use super::{condition::Parser, cursor::Cursor, lexer::Token};

/// Parses `items on code = id, day`. Gives the table, and each column of the key with the table's name
/// for it.
pub fn parse_join(text: &str) -> Result<(String, Vec<(String, String)>)> {
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        depth: 0,
    };
    let table = parser.name()?.0.to_string();
    parser.cursor.expect("on")?;
    let mut key = Vec::new();
    loop {
        let own = parser.name()?.0.to_string();
        let mut other = own.clone();
        if *parser.cursor.token() == Token::Operator(Operator::Eq) {
            parser.cursor.advance()?;
            other = parser.name()?.0.to_string();
        }
        key.push((own, other));
        if *parser.cursor.token() == Token::End {
            return Ok((table, key));
        }
        if !parser.cursor.accept("and")? {
            parser.cursor.expect(",")?;
        }
    }
}

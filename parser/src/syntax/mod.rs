//! Conditions, literals and schemas as people write them.
//!
//! - `lexer`: text to tokens.
//! - `condition`: tokens to a tree.
//! - `schema`: one column on each line.

mod condition;
mod lexer;
mod schema;

pub use condition::{parse_condition, parse_literal};
pub use schema::{parse_field, parse_schema};

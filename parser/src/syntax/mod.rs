//! Parses conditions, expressions, literals and schemas from the text that people write.
//!
//! - `lexer`: splits the text of a condition into tokens.
//! - `cursor`: steps through the tokens, and reports an unexpected one.
//! - `literal`: parses a literal from tokens.
//! - `condition`: parses a condition from tokens.
//! - `expression`: parses the arithmetic and the calls in it.
//! - `aggregate`: parses the aggregates and the keys of an aggregation.
//! - `join`: parses a join.
//! - `sort_keys`: parses the keys of a sort.
//! - `schema`: parses a schema, which has one column on each line.
//! - `error`: what can be wrong with any of these.

mod aggregate;
mod condition;
mod cursor;
mod error;
mod expression;
mod join;
mod lexer;
mod literal;
mod schema;
mod sort_keys;

pub use aggregate::{parse_aggregate, parse_aggregates, parse_group_keys};
pub use condition::{parse_condition, parse_expression};
pub use join::parse_join;
pub use literal::parse_literal;
pub use schema::{parse_field, parse_schema};
pub use sort_keys::parse_sort_keys;

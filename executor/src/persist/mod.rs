//! Plans, conditions and receipts as versioned JSON.
//!
//! - `json`: what every stored document shares: its header and its limit on nesting.
//! - `literal`: a literal, as a type and exact text.
//! - `condition`: a condition, as a tree.
//! - `aggregation`: keys and aggregates.
//! - `migrate`: what older recipes and receipts meant.
//! - `plan`: a plan, which is called a recipe once it is stored.
//! - `receipt`: what a run did.
//!
//! The types here mirror those of the engine, so that the engine can change while the format does
//! not. **The names and the order of their fields are the format**, and a recipe's digest depends
//! on every byte of it.

mod aggregation;
mod condition;

mod error;
mod json;
mod literal;
mod migrate;
mod plan;
mod receipt;

pub use condition::{condition_from_json, condition_to_json};
pub use json::{check_header, kind, parse, pretty};
pub use plan::{plan_from_json, plan_to_json};
pub use receipt::{receipt_from_json, receipt_to_json, recipe_digest};

//! Plans, conditions and receipts as versioned JSON.
//!
//! - `json`: what every stored document shares: its header, its limits and its errors.
//! - `condition`: conditions and their literals.
//! - `plan`: sources and steps.
//! - `receipt`: what a run did.

mod condition;
mod json;
mod plan;
mod receipt;

pub use condition::{condition_from_json, condition_to_json};
pub use json::{check_header, kind, parse, pretty};
pub use plan::{plan_from_json, plan_to_json};
pub use receipt::{receipt_from_json, receipt_to_json, recipe_digest};

const VERSION: u64 = 1;

/// Only true rows are kept, and `and`, `or` and `not` follow Kleene's logic. There is no other
/// policy.
#[derive(serde::Serialize, serde::Deserialize)]
enum MissingPolicy {
    #[serde(rename = "kleene-keep-true")]
    KleeneKeepTrue,
}

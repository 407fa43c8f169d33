//! Plans and conditions as versioned JSON.
//!
//! - `json`: what every stored document shares: its header, its limits and its errors.
//! - `condition`: conditions and their literals.
//! - `plan`: sources and steps.

mod condition;
mod json;
mod plan;

pub use condition::{condition_from_json, condition_to_json};
pub use json::{as_text, check_header, kind, lossy_path, parse, pretty};
pub use plan::{Absent, plan_from_json, plan_to_json};

const VERSION: u64 = 1;

/// Only true rows are kept, and `and`, `or` and `not` follow Kleene's logic. There is no other policy.
#[derive(serde::Serialize, serde::Deserialize)]
enum MissingPolicy {
    #[serde(rename = "kleene-keep-true")]
    KleeneKeepTrue,
}

//! A receipt as JSON. It holds its recipe as that would be stored on its own, so that the recipe's
//! digest can be checked.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tamis_core::Result;

use super::{
    json::{check_header, parse, pretty},
    migrate::guesses_of_flags,
    plan::{plan_from_json, plan_to_json},
};
use crate::runtime::receipt::{Facts, Receipt};

const KIND: &str = "receipt";
const VERSION: u64 = 2;

/// The document, without its recipe and its parent.
#[derive(Serialize, Deserialize)]
struct Stored {
    tamis: String,
    version: u64,
    #[serde(flatten)]
    facts: Facts,
    recipe_blake3: String,
}

/// The parts that are read as they stand, which `flatten` would not allow.
#[derive(Deserialize)]
struct Nested<'a> {
    #[serde(borrow)]
    recipe: &'a RawValue,
    #[serde(borrow, default)]
    parent: Option<&'a RawValue>,
}

/// The digest of a receipt's recipe, in hex.
pub fn recipe_digest(receipt: &Receipt) -> Result<String> {
    Ok(blake3::hash(plan_to_json(&receipt.plan)?.as_bytes()).to_string())
}

/// A receipt, with those of the tables that it came from.
pub fn receipt_to_json(receipt: &Receipt) -> Result<String> {
    let stored = Stored {
        tamis: KIND.into(),
        version: VERSION,
        facts: receipt.facts.clone(),
        recipe_blake3: recipe_digest(receipt)?,
    };
    // Reopen the object, so that the nested documents can be added as they were written.
    let closed = pretty(&stored)?;
    let mut json = closed
        .trim_end()
        .trim_end_matches('}')
        .trim_end()
        .to_string();
    append_member(&mut json, "recipe", &plan_to_json(&receipt.plan)?);
    if let Some(parent) = &receipt.parent {
        append_member(&mut json, "parent", &receipt_to_json(parent)?);
    }
    Ok(json + "\n}\n")
}

/// Adds a document to an object that has not been closed, indented by one level.
fn append_member(object: &mut String, name: &str, document: &str) {
    let indented = document.trim_end().replace('\n', "\n  ");
    *object += &format!(",\n  \"{name}\": {indented}");
}

/// The receipt that [`receipt_to_json`] wrote.
pub fn receipt_from_json(json: &str) -> Result<Receipt> {
    check_header(json, KIND, VERSION)?;
    let mut stored: Stored = parse(json)?;
    if stored.version == 1 {
        stored.facts.guessed = guesses_of_flags(&stored.facts.assumed)?;
    }
    let nested: Nested<'_> = parse(json)?;
    let parent = match nested.parent {
        Some(parent) => Some(Arc::new(receipt_from_json(parent.get())?)),
        None => None,
    };
    Ok(Receipt {
        plan: plan_from_json(nested.recipe.get())?,
        facts: stored.facts,
        parent,
    })
}

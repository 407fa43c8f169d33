//! What is printed or stored reads back as the same. A case of these properties is any text.

use tamis::{Condition, Receipt, Scan, Schema, Unit};

/// Columns of several types, for the conditions that happen to name them.
const SCHEMA: &str = "
    a: Int64?
    b: Float64@m
    c: String?
    d: DateTime
    e: Decimal(9,2)
    f: Bool?
    g: Float16";

/// If `text` is a condition, a schema or a unit, then its printed form parses to an equal one.
pub fn prints_what_it_parses(text: &str) {
    if let Ok(condition) = text.parse::<Condition>() {
        check_condition(&condition, text);
    }
    if let Ok(schema) = text.parse::<Schema>() {
        assert_eq!(schema.to_string().parse::<Schema>().expect(text), schema);
    }
    if let Ok(unit) = text.parse::<Unit>() {
        assert_eq!(unit.to_string().parse::<Unit>().expect(text), unit);
    }
}

fn check_condition(condition: &Condition, text: &str) {
    let reparsed = condition.to_string().parse::<Condition>().ok();
    assert_eq!(
        reparsed.as_ref(),
        Some(condition),
        "{text:?} prints as {condition}"
    );
    let json = condition.to_json().expect(text);
    assert_eq!(&Condition::from_json(&json).expect(text), condition);
    match condition.bind(&SCHEMA.parse().unwrap()) {
        Ok(program) => assert!(program.to_string().starts_with("   0  set")),
        Err(error) => assert_eq!(error.code(), "condition"),
    }
}

/// If `json` is a recipe, a receipt or a condition, then its stored form loads without change.
pub fn stores_what_it_loads(json: &str) {
    if let Ok(stored) = reload_recipe(json) {
        assert_eq!(reload_recipe(&stored).expect(&stored), stored);
    }
    if let Ok(stored) = reload_receipt(json) {
        assert_eq!(reload_receipt(&stored).expect(&stored), stored);
    }
    if let Ok(condition) = Condition::from_json(json)
        && let Ok(stored) = condition.to_json()
    {
        assert_eq!(Condition::from_json(&stored).expect(&stored), condition);
    }
}

fn reload_recipe(json: &str) -> tamis::Result<String> {
    Scan::from_json(json)?.to_json()
}

fn reload_receipt(json: &str) -> tamis::Result<String> {
    Receipt::from_json(json)?.to_json()
}

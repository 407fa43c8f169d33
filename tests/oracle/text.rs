//! What is printed or stored reads back as the same.

use tamis::{Condition, Receipt, Scan, Schema, Unit};

pub fn prints_what_it_parses(text: &str) {
    if let Ok(condition) = text.parse::<Condition>() {
        assert_eq!(
            condition.to_string().parse::<Condition>().as_ref().ok(),
            Some(&condition),
            "{text:?} prints as {condition}"
        );
        assert_eq!(
            Condition::from_json(&condition.to_json().expect(text)).expect(text),
            condition
        );
        let schema =
            "a: Int64? \n b: Float64@m \n c: String? \n d: DateTime \n e: Decimal(9,2) \n f: Bool? \n g: Float16"
                .parse()
                .unwrap();
        match condition.bind(&schema) {
            Ok(program) => assert!(program.to_string().starts_with("   0  set")),
            Err(error) => assert_eq!(error.code(), "condition"),
        }
    }
    if let Ok(schema) = text.parse::<Schema>() {
        assert_eq!(schema.to_string().parse::<Schema>().expect(text), schema);
    }
    if let Ok(unit) = text.parse::<Unit>() {
        assert_eq!(unit.to_string().parse::<Unit>().expect(text), unit);
    }
}

/// Whatever loads is stored again without change.
pub fn stores_what_it_loads(json: &str) {
    if let Ok(stored) = Scan::from_json(json).and_then(|scan| scan.to_json()) {
        assert_eq!(
            Scan::from_json(&stored)
                .and_then(|scan| scan.to_json())
                .expect(&stored),
            stored
        );
    }
    if let Ok(stored) = Receipt::from_json(json).and_then(|receipt| receipt.to_json()) {
        assert_eq!(
            Receipt::from_json(&stored)
                .and_then(|receipt| receipt.to_json())
                .expect(&stored),
            stored
        );
    }
    if let Ok((condition, stored)) = Condition::from_json(json)
        .and_then(|condition| Ok((condition.clone(), condition.to_json()?)))
    {
        assert_eq!(Condition::from_json(&stored).expect(&stored), condition);
    }
}

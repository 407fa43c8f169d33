//! Gives JSON that holds the same values the same text, so that lists and objects can be keys.
//!
//! Spaces, escapes, the order of members and the spelling of numbers do not count, and neither does the
//! type in which Arrow has stored a value. **A canonical text is its own canonical text**, so a key that has
//! spilled is the same key when it is read again.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::AnyColumn,
    types::{DataType, PhysicalType},
    value::{Cell, nested_parts},
    vector::Vector,
};

/// Each level is parsed again for the next, so values below this one count as they are written.
const MAX_DEPTH: usize = 32;

/// The columns of a key that hold lists or objects, in canonical form.
pub struct CanonicalKey(Vec<Option<Vector>>);

impl CanonicalKey {
    /// Converts some ascending rows of those among the columns whose type calls for it.
    pub fn new<'c>(
        columns: impl IntoIterator<Item = (AnyColumn<'c>, DataType)>,
        rows: impl Iterator<Item = usize> + Clone,
        budget: &Budget,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        for (part, (column, data_type)) in columns.into_iter().enumerate() {
            if data_type == DataType::Nested {
                parts.resize_with(part, || None);
                parts.push(Some(canonical_column(column, rows.clone(), budget)?));
            }
        }
        Ok(Self(parts))
    }

    /// The same for flat columns.
    pub fn of_flat(
        columns: &[Column<'_>],
        types: impl IntoIterator<Item = DataType>,
        rows: impl Iterator<Item = usize> + Clone,
        budget: &Budget,
    ) -> Result<Self> {
        let columns = columns.iter().copied().map(AnyColumn::Flat);
        Self::new(columns.zip(types), rows, budget)
    }

    /// The column to compare in place of one of the key, if there is one.
    pub fn part(&self, part: usize) -> Option<Column<'_>> {
        self.0.get(part)?.as_ref().map(Vector::column)
    }

    /// The columns to compare in place of all those that it was made from.
    pub fn in_place_of<'a>(&'a self, written: &[Column<'a>]) -> Vec<Column<'a>> {
        let parts = written.iter().enumerate();
        Vec::from_iter(parts.map(|(part, &own)| self.part(part).unwrap_or(own)))
    }
}

fn canonical_column(
    column: AnyColumn<'_>,
    rows: impl Iterator<Item = usize>,
    budget: &Budget,
) -> Result<Vector> {
    let mut canonical = Vector::new(PhysicalType::Bytes, budget)?;
    // Keys repeat, so each text is converted only in the first row that has it.
    let mut first_rows: HashMap<&[u8], usize, RandomState> = HashMap::default();
    let mut copy = Buffer::new(budget);
    for row in rows {
        canonical.pad_to(row)?;
        let Cell::Bytes(cell) = column.cell(row) else {
            canonical.push(Cell::Missing)?;
            continue;
        };
        let first = *first_rows.entry(cell).or_insert(row);
        if first == row {
            canonical.push(Cell::Bytes(canonical_json(cell).as_bytes()))?;
        } else {
            copy.clear();
            copy.extend(canonical.text(first))?;
            canonical.push(Cell::Bytes(&copy))?;
        }
    }
    Ok(canonical)
}

/// The canonical text of a nested cell.
pub fn canonical_json(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(nested_parts(cell).0);
    let mut canonical = String::with_capacity(text.len());
    match write_value(text.trim(), 0, &mut canonical) {
        Some(()) => canonical,
        None => text.into(),
    }
}

/// It fails on what is not JSON.
fn write_value(text: &str, depth: usize, out: &mut String) -> Option<()> {
    match text.as_bytes().first()? {
        _ if depth == MAX_DEPTH => out.push_str(text),
        b'{' => {
            let Members(members) = serde_json::from_str(text).ok()?;
            out.push('{');
            for (index, (name, value)) in members.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                out.push_str(&serde_json::to_string(name).ok()?);
                out.push(':');
                write_value(value.get(), depth + 1, out)?;
            }
            out.push('}');
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_value(item.get(), depth + 1, out)?;
            }
            out.push(']');
        }
        b'"' if text.contains('\\') => {
            let content: String = serde_json::from_str(text).ok()?;
            out.push_str(&serde_json::to_string(&content).ok()?);
        }
        _ => out.push_str(exact_number(text).as_deref().unwrap_or(text)),
    }
    Some(())
}

/// A number as its significant digits and their exponent, as `-12e2` for `-1200.0`. A float would round it.
fn exact_number(text: &str) -> Option<String> {
    let unsigned = text.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let exponent: i64 = exponent.parse().ok()?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let zeros = whole.len() as i64 - digits.trim_end_matches('0').len() as i64;
    let sign = &text[..text.len() - unsigned.len()];
    Some(format!(
        "{sign}{significant}e{}",
        exponent.checked_add(zeros)?
    ))
}

/// The members of an object, by name. A map would drop one of two that have the same.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        self.0.sort_by(|own, other| own.0.cmp(&other.0));
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::canonical_json;

    #[test]
    fn only_values_count() {
        for (left, right, expected) in [
            (
                r#"{"a": [1, 2], "b": "é"}"#,
                r#"{"b":"\u00e9","a":[1,2]}"#,
                true,
            ),
            ("[1.0, 0, 1200, 0.05]", "[1, -0.0, 1.2e3, 5E-2]", true),
            ("[1,2]\0stored", "[1, 2]", true),
            (r#"["a\/\u0022"]"#, r#"["a/\""]"#, true),
            (r#"["1.0"]"#, r#"["1"]"#, false),
            ("[1,2]", "[2,1]", false),
            ("[1]", "[1,1]", false),
            ("[1]", "[-1]", false),
            ("[10]", "[1]", false),
            ("[1]", r#"["1"]"#, false),
            ("[0]", "[null]", false),
            ("[true]", "[false]", false),
            ("[]", "{}", false),
            ("[0.10000000000000000001]", "[0.1]", false),
            (r#"{"a":1,"a":2}"#, r#"{"a":2}"#, false),
            (r#"{"a":1}"#, r#"{"b":1}"#, false),
        ] {
            let [own, other] = [left, right].map(|text| canonical_json(text.as_bytes()));
            assert_eq!(own == other, expected, "{left} {right}");
            assert_eq!(canonical_json(own.as_bytes()), own);
        }
    }
}

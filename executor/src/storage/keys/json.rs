//! Whether two lists, maps or structs hold the same values, however their JSON is written.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tamis_core::value::nested_parts;

/// Each level is parsed again for the next, so values below this one are compared as they are written.
const MAX_DEPTH: usize = 32;

/// Whether two nested cells are equal. Spaces, escapes, the order of members and the spelling of numbers do not count.
pub fn are_equal(left: &[u8], right: &[u8]) -> bool {
    let [left, right] = [left, right].map(|cell| String::from_utf8_lossy(nested_parts(cell).0));
    is_same_json(left.trim(), right.trim(), 0).unwrap_or(false)
}

fn is_same_json(left: &str, right: &str, depth: usize) -> Option<bool> {
    if left == right || depth == MAX_DEPTH {
        return Some(left == right);
    }
    let are_same = |own: &RawValue, other: &RawValue| {
        is_same_json(own.get(), other.get(), depth + 1) == Some(true)
    };
    Some(match left.as_bytes().first()? {
        b'{' => {
            let [Members(own), Members(other)] = parse_both(left, right)?;
            let mut pairs = own.iter().zip(&other);
            own.len() == other.len() && pairs.all(|(a, b)| a.0 == b.0 && are_same(a.1, b.1))
        }
        b'[' => {
            let [own, other]: [Vec<&RawValue>; 2] = parse_both(left, right)?;
            own.len() == other.len() && own.iter().zip(other).all(|(a, b)| are_same(a, b))
        }
        b'"' => {
            let [own, other]: [String; 2] = parse_both(left, right)?;
            own == other
        }
        _ => exact_number(left)? == exact_number(right)?,
    })
}

fn parse_both<'a, T: Deserialize<'a>>(left: &'a str, right: &'a str) -> Option<[T; 2]> {
    let [left, right] = [left, right].map(serde_json::from_str);
    Some([left.ok()?, right.ok()?])
}

/// The sign, the significant digits and the exponent of a number. A float would round it.
fn exact_number(text: &str) -> Option<(bool, String, i64)> {
    let unsigned = text.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some(Default::default());
    }
    let places = whole.len() as i64 - digits.trim_end_matches('0').len() as i64;
    let exponent = exponent.parse::<i64>().ok()?.checked_add(places)?;
    Some((text.starts_with('-'), significant.into(), exponent))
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
    use super::are_equal;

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
            for [a, b] in [[left, right], [right, left]] {
                assert_eq!(are_equal(a.as_bytes(), b.as_bytes()), expected, "{a} {b}");
            }
        }
    }
}

//! JSON Lines, with `serde_json` as the oracle: the same lines are sound, and have the same values.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use proptest::{collection::vec, prelude::*, sample::select};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use tamis::{Format, Scan, Value};
use tamis_core::simd::Level;

/// The deepest nesting that is read.
const MAX_DEPTH: usize = 256;

/// The first line of every file, so that it has a column and is not taken for a compressed one.
const FIRST_LINE: &[u8] = b"{\"first\": 1}\n";

/// The members of an object in order, with any that are repeated.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// The members of an object, if it and all that is in it are sound.
fn members_of(text: &str) -> Option<Vec<(String, &RawValue)>> {
    let Members(members) = serde_json::from_str(text).ok()?;
    let keys: BTreeSet<&String> = members.iter().map(|(key, _)| key).collect();
    let are_sound = members.iter().all(|(_, value)| is_sound(value));
    (are_sound && keys.len() == members.len()).then_some(members)
}

/// A raw value has the grammar of JSON, but its escapes and its keys have not been looked at.
fn is_sound(value: &RawValue) -> bool {
    let text = value.get();
    match text.as_bytes()[0] {
        b'{' => members_of(text).is_some(),
        b'[' => serde_json::from_str::<Vec<&RawValue>>(text)
            .is_ok_and(|items| items.into_iter().all(is_sound)),
        b'"' => serde_json::from_str::<String>(text).is_ok(),
        _ => true,
    }
}

/// Whether a value of a column is the one that was written.
fn is_same(found: &Value, written: Option<&RawValue>) -> bool {
    let text = written.map_or("null", RawValue::get);
    match found {
        Value::Missing => text == "null",
        _ if text == "null" => false,
        Value::String(found) => {
            found == text
                || serde_json::from_str::<String>(text).is_ok_and(|string| string == *found)
        }
        Value::Bool(found) => text.parse() == Ok(*found),
        Value::Int(found) => text.parse() == Ok(*found),
        Value::Float(found) => text.parse() == Ok(*found),
        decimal => {
            let exact = |text: &str| {
                let text = if text.contains('.') {
                    text.trim_end_matches('0').trim_end_matches('.')
                } else {
                    text
                };
                if text == "-0" {
                    "0".to_owned()
                } else {
                    text.to_owned()
                }
            };
            exact(&decimal.to_string()) == exact(text)
        }
    }
}

/// Reads any bytes as the lines of a file, and compares the outcome with the oracle's.
pub fn check(body: &[u8]) {
    let bytes = [FIRST_LINE, body].concat();
    let mut faulty_lines = Vec::new();
    let mut sound_text = Vec::new();
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
        if line.iter().filter(|byte| b"[{".contains(byte)).count() > MAX_DEPTH {
            return;
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.iter().all(|byte| b" \t\r".contains(byte)) {
            continue;
        }
        match str::from_utf8(line).ok().and_then(members_of) {
            Some(members) => {
                rows.push(BTreeMap::from_iter(members));
                sound_text.extend([line, b"\n"].concat());
            }
            None => faulty_lines.push(number),
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lines.jsonl");
    std::fs::write(&path, &bytes).unwrap();
    let level = Level::available()
        .into_iter()
        .cycle()
        .nth(body.len())
        .unwrap();
    let scan = Scan::open(&path)
        .tuned(level, Some(16 + body.len() % 97))
        .threads(1 + body.len() % 3);
    let report = scan.check(usize::MAX).unwrap();
    let lines: Vec<u64> = report
        .errors()
        .iter()
        .filter_map(tamis::Error::line)
        .collect();
    assert_eq!(lines, faulty_lines);
    assert_eq!(
        scan.count().err().and_then(|error| error.line()),
        faulty_lines.first().copied()
    );

    let tolerant = scan.rejects(folder.path().join("rejects.csv"));
    let mut written = Vec::new();
    tolerant.write_to(&mut written, Format::Jsonl).unwrap();
    assert_eq!(written, sound_text);
    let table = tolerant.collect().unwrap();
    let keys: BTreeSet<&String> = rows.iter().flat_map(BTreeMap::keys).collect();
    // The other keys have a name of their own, or may share one with a path.
    for key in keys
        .into_iter()
        .filter(|key| !key.is_empty() && !key.contains(['.', '\0', '\\', '(']))
    {
        for (found, row) in table.column::<Value>(key).unwrap().zip(&rows) {
            let found = found.unwrap().unwrap_or(Value::Missing);
            let written = row.get(key).copied();
            assert!(is_same(&found, written), "{key}: {found:?} for {written:?}");
        }
    }
}

/// Files whose lines are mostly sound, with some bytes then replaced.
pub fn strategy() -> impl Strategy<Value = Vec<u8>> {
    let space = || select(vec!["", "", "", " ", "\t ", "\r"]);
    let key = || {
        select(vec![
            "a",
            "b",
            "n",
            "é",
            r"\u0061",
            "",
            "a key that is longer than any guess at it",
        ])
    };
    let scalar = prop_oneof![
        "-?(0|[1-9][0-9]{0,21})(\\.[0-9]{1,4})?([eE][+-]?[0-9]{1,3})?",
        "-?[1-9][0-9]{0,3}",
        "true|false|null",
        r#""([a-z ,:{é]{1,30}|\\[nt"\\/]|\\u00e9|\\ud83d\\ude00){0,4}""#,
    ];
    let object = move |value: BoxedStrategy<String>| {
        let member = (key(), space(), value, space());
        vec(member, 0..4).prop_map(|members| {
            let members = members
                .iter()
                .map(|(key, before, value, after)| format!("\"{key}\":{before}{value}{after}"));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        })
    };
    let value = scalar.prop_recursive(3, 6, 2, move |inner| {
        let array = vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", ")));
        prop_oneof![array, object(inner)]
    });
    let damage = (
        any::<prop::sample::Index>(),
        select(b"\"\\{}[],:.-+0eEud \n\t\0\xff\xc3".to_vec()),
    );
    (vec(object(value.boxed()), 1..12), vec(damage, 0..5)).prop_map(|(lines, damages)| {
        let mut bytes = lines.join("\n").into_bytes();
        for (index, byte) in damages {
            *index.get_mut(&mut bytes) = byte;
        }
        bytes
    })
}

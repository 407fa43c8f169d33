//! What every stored document shares: `"tamis"` names its kind, and `"version"` the version of that
//! format.

use serde::{Deserialize, Serialize};
use tamis_core::{Result, error::usage};
use tamis_vm::condition::MAX_DEPTH;

/// A level of a condition is an object and a list.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 64;

#[derive(Deserialize)]
struct Header {
    tamis: String,
    version: u64,
}

/// The kind of a document.
pub fn kind(json: &str) -> Result<String> {
    Ok(parse::<Header>(json)?.tamis)
}

pub fn check_header(json: &str, kind: &str, newest: u64) -> Result<()> {
    match parse(json)? {
        Header { tamis, .. } if tamis != kind => {
            Err(usage(format_args!("expected a {kind}, found a {tamis:?}")))
        }
        Header { version, .. } if version == 0 || version > newest => Err(usage(format_args!(
            "this {kind} has format version {version}, and this tamis reads up to version {newest}; use a newer tamis"
        ))),
        _ => Ok(()),
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    let json = json.trim_start_matches('\u{feff}');
    if nesting(json) > MAX_NESTING {
        return Err(usage(tamis_vm::condition::TOO_DEEP));
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
        .and_then(|read| reader.end().map(|()| read))
        .map_err(|error| usage(format_args!("this is not what tamis stores: {error}")))
}

fn nesting(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_text, mut escaped) = (0usize, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_text = !in_text,
            b'[' | b'{' if !in_text => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_text => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

pub fn pretty(document: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(document)
        .map(|json| json + "\n")
        .map_err(|error| usage(format_args!("this cannot be stored: {error}")))
}

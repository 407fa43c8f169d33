//! What every stored document shares: `"tamis"` names its kind, and `"version"` gives the version
//! of that format.
//!
//! A condition may be nested more deeply than `serde_json` allows, so its limit is turned off.
//! **Every document must be read through [`parse`]**, whose own limit protects the stack.

use serde::{Deserialize, Serialize};
use tamis_core::Result;
use tamis_vm::condition::MAX_DEPTH;

use super::error::PersistError;

/// The levels allowed around a condition, for the recipe and the receipts that hold it.
const MAX_OUTER_NESTING: usize = 64;

/// Each level of a condition is two levels of JSON: an object and a list.
const MAX_NESTING: usize = 2 * MAX_DEPTH + MAX_OUTER_NESTING;

/// Some editors put this at the start of a file.
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Deserialize)]
struct Header {
    tamis: String,
    version: u64,
}

/// The kind of a document, such as `recipe`.
pub fn kind(json: &str) -> Result<String> {
    Ok(parse::<Header>(json)?.tamis)
}

/// Fails unless the document is of this kind, and its version is from 1 to `newest`.
pub fn check_header(json: &str, kind: &str, newest: u64) -> Result<()> {
    let header: Header = parse(json)?;
    if header.tamis != kind {
        let error = PersistError::WrongKind {
            expected: kind.into(),
            found: header.tamis,
        };
        return Err(error.into());
    }
    if !(1..=newest).contains(&header.version) {
        let error = PersistError::UnknownVersion {
            kind: kind.into(),
            version: header.version,
            newest,
        };
        return Err(error.into());
    }
    Ok(())
}

/// Reads a document. Only white space may follow it.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    let json = json.trim_start_matches(BYTE_ORDER_MARK);
    if max_nesting(json) > MAX_NESTING {
        return Err(PersistError::TooDeep.into());
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    let document = T::deserialize(&mut reader).map_err(PersistError::Malformed)?;
    reader.end().map_err(PersistError::Malformed)?;
    Ok(document)
}

/// The greatest depth of brackets and braces outside strings.
fn max_nesting(json: &str) -> usize {
    let mut depth = 0usize;
    let mut max_depth = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in json.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                depth += 1;
                max_depth = max_depth.max(depth);
            }
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    max_depth
}

/// Writes a document with indentation and a final newline.
pub fn pretty(document: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(document).map_err(PersistError::Unstorable)?;
    Ok(json + "\n")
}

//! The path of a member, such as `user.token`, and the removal of members by their paths.

use super::string::unescape;

/// What stands for the key `""` in a path.
const EMPTY_KEY: &str = "(empty)";

/// Appends a key to the path of its object. A path is the name of a column, so it cannot be empty
/// or hold a NUL.
pub fn push_key(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    if key.is_empty() {
        path.push_str(EMPTY_KEY);
    } else {
        path.push_str(&key.replace('\0', "\\u0000"));
    }
}

/// What becomes of one member of an object.
#[derive(Clone, Copy, PartialEq)]
pub enum MemberAction {
    /// It stays as it is.
    Keep,
    /// It is left out.
    Remove,
    /// It stays, and the same question is asked about its own members.
    Descend,
}

/// Appends a JSON value without some of its members. The rest keeps its text.
///
/// `path` is that of the value. `action` is given the path and the text of each member. A value
/// that is no object is copied whole, and nothing is appended that `json` does not have.
pub fn remove_members(
    json: &[u8],
    path: &str,
    action: &dyn Fn(&str, &[u8]) -> MemberAction,
    out: &mut Vec<u8>,
) {
    let Some(inside) = json.trim_ascii_start().strip_prefix(b"{") else {
        return out.extend_from_slice(json);
    };
    let mut rest = inside.trim_ascii_start();
    out.extend_from_slice(&json[..json.len() - rest.len()]);
    let mut is_first = true;
    while let Some(member) = WrittenMember::first_of(rest) {
        rest = member.after;
        let mut key = Vec::new();
        unescape(member.key, &mut key);
        let mut member_path = path.to_owned();
        push_key(&mut member_path, &String::from_utf8_lossy(&key));
        let chosen = action(&member_path, member.value);
        if chosen == MemberAction::Remove {
            continue;
        }
        if !is_first {
            out.extend_from_slice(member.separator);
        }
        is_first = false;
        out.extend_from_slice(member.label);
        if chosen == MemberAction::Descend {
            remove_members(member.value, &member_path, action, out);
        } else {
            out.extend_from_slice(member.value);
        }
    }
    out.extend_from_slice(rest);
}

/// The parts of a text such as `, "id": 7}`.
struct WrittenMember<'a> {
    /// `, `
    separator: &'a [u8],
    /// `"id": `
    label: &'a [u8],
    /// `id`
    key: &'a [u8],
    /// `7`
    value: &'a [u8],
    /// `}`
    after: &'a [u8],
}

impl<'a> WrittenMember<'a> {
    /// `None` at the end of the object.
    fn first_of(text: &'a [u8]) -> Option<Self> {
        let key_start = text.iter().position(|byte| b"\"}".contains(byte))?;
        if text[key_start] == b'}' {
            return None;
        }
        let key_end = closing_quote(text, key_start)?;
        let colon = key_end + memchr::memchr(b':', &text[key_end..])?;
        let value_start = text.len() - text[colon + 1..].trim_ascii_start().len();
        let value = text[value_start..end_of_member(text, value_start)?].trim_ascii_end();
        Some(Self {
            separator: &text[..key_start],
            label: &text[key_start..value_start],
            key: &text[key_start + 1..key_end],
            value,
            after: &text[value_start + value.len()..],
        })
    }
}

fn closing_quote(text: &[u8], opening: usize) -> Option<usize> {
    let mut offset = opening + 1;
    loop {
        offset += memchr::memchr2(b'"', b'\\', text.get(offset..)?)?;
        if text[offset] == b'"' {
            return Some(offset);
        }
        offset += 2;
    }
}

/// The offset of the comma or the brace that follows the value at `offset`.
fn end_of_member(text: &[u8], mut offset: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        match text.get(offset)? {
            b',' | b'}' if depth == 0 => return Some(offset),
            b'"' => offset = closing_quote(text, offset)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        offset += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_members_are_removed() {
        let action = |path: &str, _: &[u8]| match path {
            "u.x" | "u.in.x" => MemberAction::Remove,
            _ => MemberAction::Descend,
        };
        for (json, expected) in [
            (r#"{"x": 1, "a": 2.50}"#, r#"{"a": 2.50}"#),
            (r#"{ "a":"},\"x\\" , "x":[{}] }"#, r#"{ "a":"},\"x\\" }"#),
            (r#"{"a":1,"\u0078":{"b":2},"c":3}"#, r#"{"a":1,"c":3}"#),
            (r#"{"in":{"x":1},"in.x":2}"#, r#"{"in":{}}"#),
            (r#"{"out":{"x":1}}"#, r#"{"out":{"x":1}}"#),
            ("null", "null"),
            (r#"{"a\"#, r#"{"a\"#),
        ] {
            let mut out = Vec::new();
            remove_members(json.as_bytes(), "u", &action, &mut out);
            assert_eq!(str::from_utf8(&out), Ok(expected));
        }
    }
}

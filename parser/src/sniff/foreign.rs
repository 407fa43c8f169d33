//! Recognises text that is plainly not a table of delimited fields, such as JSON or HTML.
//!
//! Nearly any text can be read as one column, so such a file would pass every check. **Only clear
//! signs count**: a header may well be `[id],[name]` or `<DATE>,<OPEN>`.

/// The ways in which a kind of text starts, in lower case.
const OPENINGS: [(&str, &str); 8] = [
    ("<!doctype html", "HTML"),
    ("<html", "HTML"),
    ("<table", "HTML"),
    ("<?xml", "XML"),
    ("%pdf-", "a PDF document"),
    ("{\\rtf", "an RTF document"),
    ("sqlite format 3\0", "an SQLite database"),
    (
        "version https://git-lfs",
        "a Git LFS pointer to a file that has not been fetched",
    ),
];

/// What `text`, the start of a file, seems to be, in words, if it is not CSV.
pub fn foreign_text(text: &[u8]) -> Option<&'static str> {
    let text = text.trim_ascii_start();
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.next()?;
    let second = lines.next().unwrap_or_default();
    let opening = OPENINGS.iter().find(|(opening, _)| {
        let start = text.get(..opening.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(opening.as_bytes()))
    });
    let title = if let Some((_, title)) = opening {
        title
    } else if is_json(text, first) {
        let is_one_value_a_line = first.ends_with(b"}") && second.starts_with(b"{");
        if is_one_value_a_line {
            "JSON Lines"
        } else {
            "JSON"
        }
    } else if is_markup(text, first) {
        "HTML or XML"
    } else if is_markdown_rule(second) {
        "a Markdown table"
    } else {
        return None;
    };
    Some(title)
}

fn is_json(text: &[u8], first_line: &[u8]) -> bool {
    let Some((opening, rest)) = text.split_first() else {
        return false;
    };
    let opens_value = match (opening, rest.trim_ascii_start().first()) {
        (b'{', Some(b'"' | b'}')) | (b'[', Some(b'{' | b'[' | b'"' | b']')) => true,
        (b'[', Some(b'0'..=b'9' | b'-')) => first_line
            .iter()
            .all(|byte| b"[]0123456789+-.eE, ".contains(byte)),
        _ => false,
    };
    // A field of JSON may start a record of other fields.
    let is_cut_short = first_line.len() == text.len();
    let ends_like_json = first_line
        .last()
        .is_some_and(|last| b"{}[],".contains(last));
    opens_value && (is_cut_short || ends_like_json)
}

fn is_markup(text: &[u8], first_line: &[u8]) -> bool {
    first_line.starts_with(b"<")
        && first_line.ends_with(b">")
        && !first_line
            .windows(2)
            .any(|pair| matches!(pair, [b'>', b',' | b';' | b'\t' | b'|']))
        && memchr::memmem::find(text, b"</").is_some()
}

/// Whether a line is like `|---|:--:|`.
fn is_markdown_rule(line: &[u8]) -> bool {
    line.contains(&b'|')
        && line.windows(3).any(|run| run == b"---")
        && line.iter().all(|byte| b"|-: ".contains(byte))
}

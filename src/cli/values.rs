//! Parses the values of flags: sizes, durations, characters and column names.
//!
//! An error here is only advice, because clap adds the flag and the value that was typed.

use std::time::Duration;

/// The marks in which a column name can be quoted.
const QUOTES: [char; 2] = ['"', '`'];

/// The prefixes of sizes. Each stands for the next power of 1000 or 1024.
const SIZE_PREFIXES: [char; 4] = ['k', 'm', 'g', 't'];

/// A number that is not negative, and its unit in lower case.
struct Quantity {
    number: f64,
    unit: String,
}

fn parse_quantity(text: &str) -> Option<Quantity> {
    let text = text.trim();
    let unit_start = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (digits, unit) = text.split_at(unit_start);
    let number: f64 = digits.trim().replace('_', "").parse().ok()?;
    if number < 0.0 {
        return None;
    }
    Some(Quantity {
        number,
        unit: unit.to_lowercase(),
    })
}

/// A number of bytes. `1kB` is 1000, and `1k`, `1Ki` and `1KiB` are 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    if let Some(quantity) = parse_quantity(text)
        && let Some(bytes) = bytes_per(&quantity.unit)
    {
        return Ok((quantity.number * bytes) as u64);
    }
    Err("write a size like 64KiB, 1MiB, 2GB, or plain bytes".into())
}

fn bytes_per(unit: &str) -> Option<f64> {
    let power = match SIZE_PREFIXES.iter().position(|&c| unit.starts_with(c)) {
        Some(position) => position as i32 + 1,
        None => 0,
    };
    let base: f64 = match unit.strip_prefix(SIZE_PREFIXES).unwrap_or(unit) {
        "b" => 1000.0,
        "" | "i" | "ib" => 1024.0,
        _ => return None,
    };
    Some(base.powi(power))
}

/// A duration. A number alone is in seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if let Some(quantity) = parse_quantity(text)
        && let Some(seconds) = seconds_per(&quantity.unit)
        && let Ok(duration) = Duration::try_from_secs_f64(quantity.number * seconds)
    {
        return Ok(duration);
    }
    Err("write a duration like 500ms, 30s, 5min or 2h".into())
}

fn seconds_per(unit: &str) -> Option<f64> {
    match unit {
        "ms" => Some(0.001),
        "s" | "" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    }
}

/// One character, or the name of one that is hard to type.
pub fn parse_character(text: &str) -> Result<char, String> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" | "whitespace" => Ok(' '),
        _ => text
            .parse()
            .map_err(|_| "write one character, or `tab` or `space`".into()),
    }
}

/// The column names in lists like `a, b, "c, d"`.
pub fn parse_names(lists: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for list in lists {
        let mut rest = list.as_str();
        while let Some((name, after)) = split_after_name(rest, ',') {
            names.push(unquote(name));
            rest = after;
        }
        names.push(unquote(rest));
    }
    names
}

/// A column and a value, typed as `COL=VALUE`.
#[derive(Clone)]
pub struct Assignment {
    /// The name of the column, without any quotes.
    pub column: String,
    /// All that follows the `=`.
    pub value: String,
}

/// Parses `COL=VALUE`.
pub fn parse_assignment(text: &str) -> Result<Assignment, String> {
    match split_after_name(text, '=') {
        Some((column, value)) => Ok(Assignment {
            column: unquote(column),
            value: value.into(),
        }),
        None => Err("write a column, `=`, and a value".into()),
    }
}

/// Pairs of an old name and a new one.
#[derive(Clone)]
pub struct Renames(pub Vec<(String, String)>);

/// Parses `OLD=NEW`, or a list of such pairs. In a single pair, a comma belongs to its name.
pub fn parse_renames(text: &str) -> Result<Renames, String> {
    let Assignment { column, value } = parse_assignment(text)?;
    if split_after_name(&value, ',').is_some_and(|(_, rest)| rest.contains('=')) {
        let list = text.trim_end_matches(',').to_owned();
        return Ok(Renames(parse_name_pairs(&[list])));
    }
    Ok(Renames(vec![(column, parse_names(&[value]).join(","))]))
}

/// The text before and after the first `separator` that is outside quotes.
///
/// A quote opens only at the start of the name, so that `5" disk` needs no quoting. It also opens
/// just after a closing quote, so that a doubled quote stays inside the name.
fn split_after_name(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut open_quote = None;
    let mut may_open = true;
    for (position, c) in text.char_indices() {
        if open_quote == Some(c) {
            open_quote = None;
            may_open = true;
            continue;
        }
        if open_quote.is_some() {
            continue;
        }
        if c == separator {
            return Some((&text[..position], &text[position + c.len_utf8()..]));
        }
        if may_open && QUOTES.contains(&c) {
            open_quote = Some(c);
        }
        may_open = may_open && c == ' ';
    }
    None
}

/// A name without the spaces and quotes around it. Inside quotes, a doubled quote stands for one.
fn unquote(text: &str) -> String {
    let text = text.trim();
    for quote in QUOTES {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some(name) = rest.strip_suffix(quote)
        {
            let quote = quote.to_string();
            return name.replace(&quote.repeat(2), &quote);
        }
    }
    text.into()
}

/// Reads lists such as `day,id=No`, in which a name alone stands for itself twice. In quotes, `=` is a
/// part of its name.
pub fn parse_name_pairs(lists: &[String]) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for list in lists {
        let mut rest = Some(list.as_str());
        while let Some(text) = rest {
            let first_of = |text| {
                split_after_name(text, ',')
                    .map_or((text, None), |(first, after)| (first, Some(after)))
            };
            let (first, after) = first_of(text);
            let (left, (right, after)) = match split_after_name(text, '=') {
                Some((left, right)) if left.len() < first.len() => (left, first_of(right)),
                _ => (first, (first, after)),
            };
            pairs.push((unquote(left), unquote(right)));
            rest = after;
        }
    }
    pairs
}

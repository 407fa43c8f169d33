//! Sizes, durations, characters and names as they are typed.

use std::time::Duration;

/// A number, and the word after it in lower case.
fn amount(text: &str) -> Option<(f64, String)> {
    let (number, word) = text.trim().split_at(
        text.trim()
            .find(|c: char| c.is_alphabetic())
            .unwrap_or(text.trim().len()),
    );
    Some((
        number
            .trim()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|number: &f64| *number >= 0.0)?,
        word.to_lowercase(),
    ))
}

pub fn size(text: &str) -> Result<u64, String> {
    let bytes = amount(text).and_then(|(number, word)| {
        let (prefix, rest) =
            word.split_at_checked(usize::from(word.starts_with(['k', 'm', 'g', 't'])))?;
        let base: f64 = match rest {
            "b" => 1000.0,
            "" | "i" | "ib" => 1024.0,
            _ => return None,
        };
        Some(
            (number
                * base.powi(
                    ["", "k", "m", "g", "t"]
                        .iter()
                        .position(|own| *own == prefix)? as i32,
                )) as u64,
        )
    });
    bytes.ok_or_else(|| "write a size like 64KiB, 1MiB, 2GB, or plain bytes".into())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let units = [
        ("ms", 0.001),
        ("s", 1.0),
        ("", 1.0),
        ("m", 60.0),
        ("min", 60.0),
        ("h", 3600.0),
    ];
    let seconds = amount(text)
        .and_then(|(number, word)| Some(number * units.iter().find(|unit| unit.0 == word)?.1));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "write a duration like 500ms, 30s, 5min or 2h".into())
}

pub fn character(text: &str) -> Result<char, String> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text
            .parse()
            .map_err(|_| "write one character, or `tab` or `space`".into()),
    }
}

/// `text` cut at each `separator` that stands outside double quotes and backticks.
fn split_outside_quotes(text: &str, separator: char, most: usize) -> Vec<&str> {
    let (mut quote, mut at_start) = (None, true);
    let is_cut = |c: char| {
        let is_cut = quote.is_none() && c == separator;
        let closes = quote == Some(c);
        quote = if closes {
            None
        } else {
            quote.or(Some(c).filter(|c| at_start && "\"`".contains(*c)))
        };
        at_start = is_cut || closes || (at_start && c == ' ');
        is_cut
    };
    text.splitn(most, is_cut).collect()
}

/// A name without its outer spaces, or what stands in its quotes.
fn name(text: &str) -> String {
    let quoted = ["\"", "`"].into_iter().find_map(|quote| {
        Some(
            text.trim()
                .strip_prefix(quote)?
                .strip_suffix(quote)?
                .replace(&quote.repeat(2), quote),
        )
    });
    quoted.unwrap_or_else(|| text.trim().into())
}

/// The names in lists like `a, b, "c, d"`.
pub fn names(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|list| split_outside_quotes(list, ',', usize::MAX))
        .map(name)
        .collect()
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    match split_outside_quotes(text, '=', 2)[..] {
        [column, value] => Ok((name(column), value.into())),
        _ => Err("write a column, `=`, and a value".into()),
    }
}

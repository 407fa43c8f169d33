//! From the evidence of every column to the settings that they share, and to their types.

use tamis_core::{
    hint,
    hint::{Hint, Setting},
    types::{DataType, Family, Resolution, traits},
};
use tamis_units::Unit;

use super::evidence::{BOOL_WORDS, DATE_FORMATS, STYLES, TOKENS, TypeObservations};
use crate::dialect::Dialect;

/// What a column is taken to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Guess {
    Typed(DataType),
    /// Text, and why, if it looked like something else.
    Text(Option<Hint>),
    /// It has no value.
    Empty,
    /// It has two readings: the cause, and the settings that choose.
    Ambiguous(String, Hint),
}

#[derive(Clone, Debug)]
pub struct Resolved {
    /// What was given, and what the evidence adds.
    pub dialect: Dialect,
    /// For each column, the guess and whether it has gaps.
    pub columns: Vec<(Guess, bool)>,
}

/// Each column comes with its declared type, if it has one.
pub fn resolve(given: &Dialect, columns: &[(&TypeObservations, Option<DataType>)]) -> Resolved {
    let may_be = |family: fn(Family) -> bool| -> Vec<_> {
        let allowed = |declared: &Option<DataType>| {
            declared.is_none_or(|declared| family(traits(declared).family))
        };
        columns
            .iter()
            .filter(|(evidence, declared)| evidence.has_values && allowed(declared))
            .copied()
            .collect()
    };
    let styles = best_styles(given, &may_be(|family| family == Family::Number));
    let format = best_format(&may_be(|family| {
        matches!(family, Family::Date | Family::Instant | Family::WallClock)
    }));
    let mut guesses: Vec<Guess> = columns
        .iter()
        .map(|&(evidence, declared)| guess(evidence, declared, given, &styles, format))
        .collect();
    let typed = |guesses: &[Guess], wanted: fn(Family) -> bool| -> Vec<&TypeObservations> {
        let is_wanted = |guess: &Guess| matches!(guess, Guess::Typed(data_type) if wanted(traits(*data_type).family));
        columns
            .iter()
            .zip(guesses)
            .filter(|(_, guess)| is_wanted(guess))
            .map(|(column, _)| column.0)
            .collect()
    };

    let not_text = typed(&guesses, |family| family != Family::String);
    let (tokens, quoted) = not_text.iter().fold((0, 0), |(bare, quoted), column| {
        (bare | column.tokens, quoted | column.quoted_tokens)
    });
    let in_use = |bits: u16| {
        TOKENS
            .iter()
            .enumerate()
            .filter(move |(index, _)| bits >> index & 1 == 1)
            .map(|(_, token)| token.to_string())
    };
    let has_empty = columns
        .iter()
        .any(|(column, _)| (column.tokens | column.quoted_tokens) & 1 == 1);
    let mut dialect = given.clone();
    match &mut dialect.missing {
        Some(words) if (tokens | quoted) & 1 == 1 && !words.contains(&String::new()) => {
            words.push(String::new())
        }
        None if (tokens | quoted) > 1 => {
            // A file that leaves any gap empty is written with empty gaps too.
            let others = in_use((tokens | quoted) & !1);
            dialect.missing = Some(if has_empty && (tokens | quoted) & 1 == 1 {
                in_use(1).chain(others).collect()
            } else {
                others.chain(in_use(1)).collect()
            });
        }
        _ => {}
    }
    let when = |holds: bool| holds.then_some(true);
    dialect.quoted_missing = given.quoted_missing.or(when(
        quoted != 0 || not_text.iter().any(|column| column.given_token[1]),
    ));
    let padded = columns.iter().any(|(column, _)| column.padded)
        || not_text.iter().any(|column| column.padded_in_quotes);
    dialect.trim = given.trim.or(when(padded));
    if given.thousands.is_none()
        && typed(&guesses, |family| family == Family::Number)
            .iter()
            .any(|column| column.marked)
    {
        let (decimal, thousands) = STYLES[styles[0]];
        (dialect.decimal, dialect.thousands) = (
            given.decimal.or((decimal != b'.').then_some(',')),
            thousands,
        );
    }
    if typed(&guesses, |family| {
        matches!(family, Family::Date | Family::Instant | Family::WallClock)
    })
    .iter()
    .any(|column| column.needs_format)
    {
        dialect.date_format = given
            .date_format
            .clone()
            .or(Some(DATE_FORMATS[format].into()));
    }
    let spellings = typed(&guesses, |family| family == Family::Bool)
        .iter()
        .fold(0, |seen, column| seen | column.bool_words);
    for (truth, setting) in [&mut dialect.false_words, &mut dialect.true_words]
        .into_iter()
        .enumerate()
    {
        // Both words are taken to be spelled in the same ways.
        let ways = (spellings | spellings >> 3) & 7;
        let words = BOOL_WORDS[truth]
            .iter()
            .enumerate()
            .filter(|(way, _)| ways >> way & 1 == 1)
            .map(|(_, word)| word.to_string());
        if ways > 1 || (ways == 1 && setting.is_some()) {
            let known = setting.get_or_insert_default();
            known.extend(
                words
                    .filter(|word| !known.contains(word))
                    .collect::<Vec<_>>(),
            );
        }
    }

    let is_token = |word: &String| {
        dialect
            .missing
            .as_ref()
            .map_or(word.is_empty(), |tokens| tokens.contains(word))
    };
    let quoted_missing = dialect.quoted_missing == Some(true);
    let mut gaps = Vec::new();
    for (&(column, declared), guess) in columns.iter().zip(&mut guesses) {
        let seen = || {
            in_use(column.tokens)
                .map(|word| (word, true))
                .chain(in_use(column.quoted_tokens).map(|word| (word, quoted_missing)))
        };
        gaps.push(
            seen().any(|(word, counts)| counts && is_token(&word))
                || column.given_token[0]
                || (column.given_token[1] && quoted_missing),
        );
        let left_over = seen()
            .find(|(word, counts)| !counts || !is_token(word))
            .map(|(word, _)| word);
        if declared.is_none()
            && matches!(guess, Guess::Typed(_) | Guess::Empty)
            && (left_over.is_some() || (column.given_token[1] && !quoted_missing))
        {
            *guess = Guess::Text(
                left_over
                    .filter(|_| column.has_values)
                    .map(|word| format!("it holds \"{word}\"").into()),
            );
        }
    }
    Resolved {
        dialect,
        columns: guesses.into_iter().zip(gaps).collect(),
    }
}

/// The styles that read the most columns as numbers. If the plain one is among them it stands
/// alone, except between semicolons, where `1.234` is as often a thousand.
fn best_styles(given: &Dialect, columns: &[(&TypeObservations, Option<DataType>)]) -> Vec<usize> {
    let reads = |style: usize| {
        let fits = move |(column, declared): &&(&TypeObservations, Option<DataType>)| {
            let numbers = &column.numbers[style];
            !numbers.refuted && (declared.is_some() || numbers.data_type().is_some())
        };
        columns.iter().filter(fits)
    };
    // Addresses and telephone numbers have points and spaces between threes too, so those marks
    // need more support.
    let supported = |&style: &usize| match STYLES[style] {
        (decimal, _) if given.decimal.is_some_and(|given| given != decimal.into()) => false,
        (_, None | Some(',')) => true,
        _ => {
            given.delimiter == Some(';')
                || given.decimal.is_some()
                || reads(style).any(|(column, declared)| {
                    let is_plain = STYLES[style] == (b'.', Some(' ')) && !column.numbers[0].refuted;
                    !is_plain && (declared.is_some() || column.numbers[style].real)
                })
        }
    };
    let scored: Vec<(usize, usize)> = (0..STYLES.len())
        .filter(supported)
        .map(|style| (reads(style).count(), style))
        .collect();
    let most = scored.iter().map(|(count, _)| *count).max().unwrap_or(0);
    let best: Vec<usize> = scored
        .iter()
        .filter(|(count, _)| *count == most)
        .map(|(_, style)| *style)
        .collect();
    if best
        .first()
        .is_none_or(|&style| style == 0 && given.delimiter != Some(';'))
    {
        vec![0]
    } else {
        best
    }
}

/// The date format that reads the most columns.
fn best_format(columns: &[(&TypeObservations, Option<DataType>)]) -> usize {
    let reads = |format: &usize| {
        columns
            .iter()
            .filter(|(column, _)| column.needs_format && column.refuted_formats >> format & 1 == 0)
            .count()
    };
    (0..DATE_FORMATS.len()).rev().max_by_key(reads).unwrap_or(0)
}

fn guess(
    column: &TypeObservations,
    declared: Option<DataType>,
    given: &Dialect,
    styles: &[usize],
    format: usize,
) -> Guess {
    let example = column.example.as_deref().unwrap_or_default();
    let declared_family = declared.map(|declared| traits(declared).family);
    let reads = |decimal: u8| {
        styles
            .iter()
            .any(|&style| STYLES[style].0 == decimal && !column.numbers[style].refuted)
    };
    if column.marked
        && reads(b'.')
        && reads(b',')
        && declared_family.is_none_or(|family| family == Family::Number)
    {
        let cause =
            format!("in numbers like {example} the mark may be for decimals or for thousands");
        return Guess::Ambiguous(
            cause,
            hint![
                "say which is the decimal mark: ",
                Setting::text("decimal", ','),
                " or ",
                Setting::text("decimal", '.')
            ],
        );
    }
    let allows = |format: usize| column.needs_format && column.refuted_formats >> format & 1 == 0;
    let day_or_month = [[3, 4], [6, 7]]
        .into_iter()
        .find(|pair| pair.iter().all(|&format| allows(format)));
    if let Some([day, month]) =
        day_or_month.filter(|_| declared_family.is_none_or(|family| family != Family::String))
    {
        let flags = hint![
            "pass ",
            Setting::text("date_format", DATE_FORMATS[day]),
            " or ",
            Setting::text("date_format", DATE_FORMATS[month])
        ];
        return Guess::Ambiguous(
            format!("in dates like {example} the day may come first or second"),
            flags,
        );
    }
    if let Some(declared) = declared {
        return Guess::Typed(declared);
    }
    let numbers = &column.numbers[styles[0]];
    let tick = if column.beyond_nanos {
        Resolution::Micros
    } else {
        Resolution::Nanos
    };
    let is_moment = (allows(format) || !column.needs_format)
        && column.may_be_moment()
        && !(column.beyond_nanos && column.finer_than_micros);
    Guess::Typed(match (numbers.data_type(), column.moments) {
        _ if !column.has_values => return Guess::Empty,
        _ if !column.not_bool => DataType::Bool,
        (_, [true, false, false]) if is_moment => DataType::Date,
        (Some(number), _) => number,
        (_, [false, true, false]) if is_moment && given.utc_offset.is_none() => {
            DataType::LocalDateTime(tick)
        }
        (_, [false, local, _]) if is_moment && (!local || given.utc_offset.is_some()) => {
            DataType::DateTime(tick)
        }
        _ if !column.not_time => DataType::Time(Resolution::Nanos),
        _ if !column.not_uuid => DataType::Uuid,
        _ if !numbers.refuted && numbers.leading_zero => {
            return Guess::Text(Some("some of its numbers have leading zeros".into()));
        }
        _ if !numbers.refuted => {
            return Guess::Text(Some("no number type holds all its digits".into()));
        }
        _ if is_moment => {
            return Guess::Text(Some("it mixes dates, wall-clock times and instants".into()));
        }
        _ => {
            let misfit = column.misfit.as_deref().unwrap_or(example);
            let mut reason = Hint::from(format!("it holds \"{misfit}\""));
            if misfit.starts_with('+') {
                reason = hint![
                    reason,
                    ", which needs ",
                    Setting::switch("plus_signs", true),
                    " to be a number"
                ];
            }
            return Guess::Text(Some(reason));
        }
    })
}

/// The unit in a name such as `temp [degC]` or `mass (g)`, or in a cell of a units row.
pub fn offered_unit(text: &str, is_units_row: bool) -> Option<Unit> {
    let bracketed = [('[', ']'), ('(', ')')]
        .into_iter()
        .find_map(|(open, close)| Some(text.trim().strip_suffix(close)?.split_once(open)?.1));
    bracketed
        .or(is_units_row.then_some(text))?
        .parse()
        .ok()
        .filter(|unit: &Unit| unit.to_string() != "1")
}

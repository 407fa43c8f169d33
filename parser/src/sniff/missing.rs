//! Decides which tokens are missing values in which columns.
//!
//! A token is missing in the columns of numbers, Bools and times that hold it. **In a column of text
//! it may be a value**, so there the first of these rules that applies decides:
//!
//! 1. It is missing if it is `\N`, or has no quotes in a file that quotes its text.
//! 2. It is text if the query names it as text.
//! 3. It is text if it is like the column's other values, but that is in doubt.
//! 4. It is missing if it is missing among the numbers too.

use tamis_core::{
    hint,
    hint::{Hint, Setting},
};

use super::{
    column::{Column, ResolvedColumn},
    guess::Guess,
    switch::enable_if,
    tokens::{TokenObservations, TokenSet},
};
use crate::dialect::{Dialect, on, takes_quoted_missing, unscoped};

/// Adds the missing tokens of `columns` to `dialect`, and says what that makes of each column.
pub fn resolve_missing(
    dialect: &mut Dialect,
    columns: &[Column<'_>],
    guesses: Vec<Guess>,
) -> Vec<ResolvedColumn> {
    let are_guessed = !has_shared_tokens(dialect);
    add_shared_tokens(dialect, columns, &guesses);
    let shared = match &dialect.missing {
        Some(entries) if has_shared_tokens(dialect) => {
            TokenSet::of_all(unscoped(entries).map(String::as_bytes))
        }
        _ => TokenSet::EMPTY_TEXT,
    };
    let has_empty_fields = columns.iter().any(|column| {
        let tokens = &column.observations.tokens;
        (tokens.bare | tokens.quoted).contains(b"")
    });

    let mut resolved = Vec::with_capacity(columns.len());
    for (column, guess) in columns.iter().zip(guesses) {
        let tokens = &column.observations.tokens;
        let mut kept = TokenSet::default();
        let mut doubtful = TokenSet::default();
        let mut unseen = TokenSet::default();
        let mut resembled = TokenSet::default();
        let mut lone = TokenSet::default();
        if are_guessed && guess.is_text() {
            let given = TokenSet::of_all(column.given.missing.iter().map(Vec::as_slice));
            let alike = tokens.alike() - given;
            kept = ((alike | tokens.named) & shared) - given - TokenSet::NEVER_TEXT;
            // A file that leaves its missing values empty has no use for a token.
            let undecided = if has_empty_fields { kept } else { alike } - tokens.named;
            let has_two_readings = !on(dialect.quoted_text) || takes_quoted_missing(dialect);
            if has_two_readings {
                doubtful = undecided & held_as_text(tokens, dialect);
                unseen = undecided;
                resembled = alike;
            }
            unseen |= TokenSet::NEVER_TEXT - shared - tokens.named;
            unseen = unseen - tokens.bare - tokens.quoted;
        }
        if are_guessed && guess == Guess::Empty {
            let held = held_as_text(tokens, dialect);
            kept = (held & tokens.named & shared) - TokenSet::NEVER_TEXT - TokenSet::EMPTY_TEXT;
            lone = (held & shared) - kept;
            if !has_empty_fields {
                // Nothing tells a column of `NA` from one that has no values.
                doubtful = held - shared - tokens.named;
            }
        }
        for token in kept.texts() {
            let entry = format!("{}={token}", column.name);
            let entries = dialect.not_missing.get_or_insert_default();
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        let missing = shared - kept;
        let may_become_text = column.declared.is_none() && !column.observations.is_asked();
        resolved.push(ResolvedColumn {
            has_missing: has_missing_values(tokens, missing, dialect),
            guess: match remaining_token(tokens, missing, dialect) {
                Some(token) if may_become_text => as_text(guess, column, token),
                _ => guess,
            },
            doubtful,
            unseen,
            resembled,
            lone,
        });
    }
    resolved
}

/// The advice for a token that may be text in a column, or a missing value.
pub fn token_choices(column: &str, token: &str) -> Hint {
    let entry = format!("{column}={token}");
    hint![
        "say which: ",
        Setting::text("missing", &entry),
        " or ",
        Setting::text("not_missing", &entry)
    ]
}

fn has_shared_tokens(dialect: &Dialect) -> bool {
    let entries = dialect.missing.as_deref().unwrap_or_default();
    unscoped(entries).next().is_some()
}

/// Adds the tokens that are missing unless a column says otherwise. A list that the user gave for
/// the whole file can only gain the empty token.
fn add_shared_tokens(dialect: &mut Dialect, columns: &[Column<'_>], guesses: &[Guess]) {
    let mut seen = TokenSet::default();
    let mut has_quoted = false;
    for (column, guess) in columns.iter().zip(guesses) {
        let tokens = &column.observations.tokens;
        if guess.family().is_some() && !guess.is_text() {
            seen |= tokens.bare | tokens.quoted;
            has_quoted |= !tokens.quoted.is_empty() || tokens.has_quoted_given;
            continue;
        }
        seen |= tokens.bare & TokenSet::NEVER_TEXT;
        // `quoted_text` reads these anyway. As tokens, they are also written as they were read.
        if on(dialect.quoted_text) && *guess == Guess::Empty {
            seen |= tokens.bare - TokenSet::EMPTY_TEXT;
        } else if on(dialect.quoted_text) {
            seen |= tokens.bare_in_sample - TokenSet::EMPTY_TEXT;
        }
    }
    enable_if(&mut dialect.quoted_missing, has_quoted);

    let has_empty = seen.contains(b"");
    let words = seen - TokenSet::EMPTY_TEXT;
    if has_shared_tokens(dialect) {
        let given = dialect.missing.get_or_insert_default();
        if has_empty && !given.iter().any(String::is_empty) {
            given.push(String::new());
        }
    } else if !words.is_empty() {
        // Output uses the first token, so a file that leaves some missing values empty is written
        // with empty ones too.
        let mut tokens: Vec<String> = words.texts().map(String::from).collect();
        let empty_position = if has_empty { 0 } else { tokens.len() };
        tokens.insert(empty_position, String::new());
        tokens.extend(dialect.missing.take().into_iter().flatten());
        dialect.missing = Some(tokens);
    }
}

/// The tokens of a column of text that are values, unless the dialect lists them as missing.
fn held_as_text(tokens: &TokenObservations, dialect: &Dialect) -> TokenSet {
    let mut held = TokenSet::default();
    if !on(dialect.quoted_text) {
        held |= tokens.bare;
    }
    if takes_quoted_missing(dialect) {
        held |= tokens.quoted;
    }
    held
}

fn has_missing_values(tokens: &TokenObservations, missing: TokenSet, dialect: &Dialect) -> bool {
    let has_bare = tokens.has_given
        || !(tokens.bare & missing).is_empty()
        || (on(dialect.quoted_text) && !tokens.bare.is_empty());
    let has_quoted = tokens.has_quoted_given || !(tokens.quoted & missing).is_empty();
    has_bare || (has_quoted && takes_quoted_missing(dialect))
}

/// A token that a column holds, and that is not `missing` there after all. It is empty if it is one
/// of the user's, in quotes.
fn remaining_token(
    tokens: &TokenObservations,
    missing: TokenSet,
    dialect: &Dialect,
) -> Option<&'static str> {
    if takes_quoted_missing(dialect) {
        return ((tokens.bare | tokens.quoted) - missing).texts().next();
    }
    let remaining = ((tokens.bare - missing) | tokens.quoted).texts().next();
    remaining.or(tokens.has_quoted_given.then_some(""))
}

/// A guess ignores the tokens. If one of them is a value, the column is text after all.
fn as_text(guess: Guess, column: &Column<'_>, token: &str) -> Guess {
    match guess {
        Guess::Text(_) | Guess::Ambiguous(..) => guess,
        _ if column.observations.has_values() => {
            Guess::Text(Some(format!("it holds \"{token}\"").into()))
        }
        _ => Guess::Text(None),
    }
}

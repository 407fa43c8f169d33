//! Gives what older versions stored the meaning that it had.
//!
//! In recipes of versions 1 and 2, a filter saw the columns as they were at the next stage or at the end,
//! wherever it stood. `invert` held for the filters after it too. And a column that a step had added
//! or renamed was filled only from the place of its fill on.

use serde::Deserialize;
use serde_json::{Value, json};
use tamis_core::Result;
use tamis_parser::dialect::Flag;

use super::error::PersistError;
use crate::plan::{Grouping, Guesses, Stage, Step, filled, fits, tally};

/// A grouping as version 2 stores it.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum OldGrouping {
    Tally { key: Vec<String> },
    Unique { key: Vec<String> },
    First { key: Vec<String>, rows: u64 },
    Groups { key: Vec<String>, summary: bool },
    Runs { key: Vec<String>, summary: bool },
    Windows { size: u64, summary: bool },
}

impl OldGrouping {
    pub fn into_stage(self) -> Stage {
        let (grouping, is_summary) = match self {
            Self::Tally { key } => return Stage::Aggregate(tally(&key)),
            Self::Unique { key } => return Stage::Distinct(key),
            Self::First { key, rows } => return Stage::LimitPer(rows, key),
            Self::Groups { key, summary } => (Grouping::Key(key), summary),
            Self::Runs { key, summary } => (Grouping::Runs(key), summary),
            Self::Windows { size, summary } => (Grouping::Windows(size), summary),
        };
        grouping.into_stage(is_summary)
    }
}

/// Puts each step where it acted.
pub(super) fn in_old_order(steps: &[Step]) -> Vec<Step> {
    let mut ordered = Vec::new();
    for stretch in steps.split_inclusive(|step| matches!(step, Step::Stage(_))) {
        let mut steps = with_late_fills(stretch);
        let defines = |step: &Step| matches!(step, Step::Add(..) | Step::Rename(_));
        if let Some(last) = steps.iter().rposition(defines) {
            steps[..=last].sort_by_key(|step| matches!(step, Step::Filter(_)));
        }
        steps.sort_by_key(|step| match step {
            Step::Invert => 1,
            Step::Stage(_) => 2,
            _ => 0,
        });
        ordered.append(&mut steps);
    }
    ordered
}

/// The steps, with an expression in the place of each fill of a column that a step has created.
fn with_late_fills(steps: &[Step]) -> Vec<Step> {
    let mut changed: Vec<Step> = Vec::new();
    for step in steps {
        match step {
            Step::Fill(name, value) if changed.iter().any(|earlier| earlier.creates(name)) => {
                let was_selected = is_selected(name, &changed);
                changed.push(Step::Add(name.clone(), filled(name, value)));
                if !was_selected {
                    changed.push(Step::Drop(vec![name.clone()]));
                }
            }
            _ => changed.push(step.clone()),
        }
    }
    changed
}

/// Whether the column with a name is in the output after some steps.
fn is_selected<'a>(mut name: &'a str, steps: &'a [Step]) -> bool {
    for step in steps.iter().rev() {
        let is_listed = |list: &[String]| {
            let means_it = |own: &String| fits(own, name) || own.eq_ignore_ascii_case(name);
            list.iter().any(means_it)
        };
        match step {
            Step::Add(own, _) if own == name => break,
            Step::Select(list) => return is_listed(list),
            Step::Drop(list) if is_listed(list) => return false,
            Step::Rename(pairs) => {
                let pair = pairs.iter().find(|(_, new)| new == name);
                name = pair.map_or(name, |(old, _)| old);
            }
            _ => {}
        }
    }
    true
}

/// The name of each flag of a dialect, with the name and the kind of its setting.
macro_rules! list_settings {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        fn settings() -> Vec<(String, &'static str, &'static str)> {
            vec![$(($flag.typed(), stringify!($name), stringify!($kind))),*]
        }
    };
}
tamis_parser::dialect_settings!(list_settings);

/// What a receipt of version 1 says was guessed. It has that only as flags for a shell.
pub(super) fn guesses_of_flags(flags: &str) -> Result<Guesses> {
    let settings = settings();
    let mut guessed = json!({"dialect": {}});
    let mut words = shell_words(flags).into_iter();
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value.to_string())),
            None => (&*word, None),
        };
        let (slot, kind) = match settings.iter().find(|(own, ..)| own == flag) {
            Some(&(_, name, kind)) => (&mut guessed["dialect"][name], kind),
            None => (&mut guessed["types"], "Words"),
        };
        if kind == "Switch" {
            *slot = json!(attached.is_none());
            continue;
        }
        let value = attached.or_else(|| words.next()).unwrap_or_default();
        match (kind, slot) {
            (_, Value::Array(list)) => list.push(json!(value)),
            ("Words" | "Formats", slot) => *slot = json!([value]),
            ("Count", slot) => *slot = json!(value.parse::<u64>().ok()),
            ("Character", slot) if value == "tab" => *slot = json!("\t"),
            (_, slot) => *slot = json!(value),
        }
    }
    Ok(serde_json::from_value(guessed).map_err(PersistError::Malformed)?)
}

/// The words of a text, which has single quotes, and backslashes outside of those.
fn shell_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut is_quoted = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            ' ' if !is_quoted => words.extend(word.take()),
            '\\' if !is_quoted => word.get_or_insert_default().extend(chars.next()),
            '\'' => {
                is_quoted = !is_quoted;
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

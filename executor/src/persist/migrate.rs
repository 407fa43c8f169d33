//! Turns the steps of a recipe of version 1 or 2 into steps that give the same rows today.
//!
//! In those versions, a filter saw the columns as they were at the next stage or at the end,
//! wherever it stood. `invert` held for the filters after it too. And a column that a step had added
//! or renamed was filled only from the place of its fill on.

use serde::Deserialize;

use crate::plan::{Grouping, Stage, Step, filled, fits, tally};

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

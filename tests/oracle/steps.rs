//! A plain reference for chains of steps. It runs them one by one, on rows of integers.

use std::collections::BTreeMap;

/// The values of a row by name, including those that are no longer selected.
pub type Row = BTreeMap<String, Option<i64>>;

/// A step that is valid at its place.
#[derive(Clone, Debug)]
pub enum Step {
    /// Keeps the rows in which a column is above a number.
    Filter(String, i64),
    /// Sets the first column to the second less the third.
    Add(String, String, String),
    Rename(Vec<(String, String)>),
    Select(Vec<String>),
    Drop(String),
    Fill(String, i64),
    DropMissing,
    Invert,
    /// By a column, and whether it is descending.
    Sort(String, bool),
    Limit(usize),
    LimitPer(usize, String),
    Distinct(Vec<String>),
    /// Gives each `key`, its count of `rows`, and the `top` of a column.
    Aggregate(String, String),
    /// Gives each `key` and its count of `rows`.
    Summary(Grouping),
    /// Gives the rows of each group, and the number of the group as `no`.
    Group(Grouping),
}

#[derive(Clone, Debug)]
pub enum Grouping {
    Key(String),
    Runs(String),
    Windows(usize),
}

impl Step {
    pub fn is_stage(&self) -> bool {
        use Step::*;
        matches!(
            self,
            Sort(..)
                | Limit(_)
                | LimitPer(..)
                | Distinct(_)
                | Aggregate(..)
                | Summary(_)
                | Group(_)
        )
    }
}

/// A row, where it was in the source, and whether the filters since the last stage keep it.
#[derive(Clone, Debug)]
struct Record {
    values: Row,
    origin: usize,
    is_kept: bool,
}

/// The rows after some steps.
#[derive(Clone, Debug)]
pub struct State {
    /// The columns of the output.
    pub selected: Vec<String>,
    /// Every name that a step may use.
    pub known: Vec<String>,
    records: Vec<Record>,
}

impl State {
    pub fn new(names: &[&str], rows: &[Vec<Option<i64>>]) -> Self {
        let selected: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let record = |(origin, row): (usize, &Vec<Option<i64>>)| Record {
            values: selected.iter().cloned().zip(row.iter().copied()).collect(),
            origin,
            is_kept: true,
        };
        Self {
            records: rows.iter().enumerate().map(record).collect(),
            known: selected.clone(),
            selected,
        }
    }

    /// The kept rows.
    pub fn csv(&self) -> String {
        self.csv_of(|record| record.is_kept)
    }

    fn csv_of(&self, is_wanted: impl Fn(&Record) -> bool) -> String {
        let mut csv = self.selected.join(",") + "\n";
        for record in self.records.iter().filter(|record| is_wanted(record)) {
            let text =
                |name| record.values[name].map_or("NA".into(), |value: i64| value.to_string());
            csv += &(self.selected.iter().map(text).collect::<Vec<_>>().join(",") + "\n");
        }
        csv
    }

    /// Runs a chain. It also gives the rows that the chain drops before any aggregate.
    pub fn run(mut self, steps: &[Step]) -> (Self, String) {
        let mut first_pass = None;
        let mut last_rows = None;
        self.fill(&self.known.clone(), steps);
        for (position, step) in steps.iter().enumerate() {
            if step.is_stage() {
                first_pass.get_or_insert_with(|| self.clone());
            }
            if matches!(step, Step::Aggregate(..) | Step::Summary(_)) {
                last_rows.get_or_insert_with(|| self.records.clone());
            }
            self.apply(step);
            match step {
                Step::Add(name, ..) => {
                    self.fill(std::slice::from_ref(name), &steps[position + 1..])
                }
                _ if step.is_stage() => self.fill(&self.known.clone(), &steps[position + 1..]),
                _ => {}
            }
        }
        let mut kept = last_rows.unwrap_or_else(|| self.records.clone());
        kept.retain(|record| record.is_kept);
        let is_dropped = |record: &Record| kept.iter().all(|own| own.origin != record.origin);
        let dropped = first_pass.as_ref().unwrap_or(&self).csv_of(is_dropped);
        (self, dropped)
    }

    /// Gives each of some columns, which begin here, the first fill that the `later` steps have for it.
    fn fill(&mut self, columns: &[String], later: &[Step]) {
        for column in columns {
            let mut names = vec![column];
            for step in later.iter().take_while(|step| !step.is_stage()) {
                match step {
                    Step::Add(name, ..) => names.retain(|own| *own != name),
                    Step::Rename(pairs) => {
                        let own = pairs.iter().filter(|(old, _)| names.contains(&old));
                        let gained: Vec<_> = own.map(|(_, new)| new).collect();
                        names.retain(|name| pairs.iter().all(|(_, new)| new != *name));
                        names.extend(gained);
                    }
                    Step::Fill(name, value) if names.contains(&name) => {
                        for record in &mut self.records {
                            record.values.get_mut(column).unwrap().get_or_insert(*value);
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    /// Runs one step, except that a fill does nothing.
    pub fn apply(&mut self, step: &Step) {
        if step.is_stage() {
            self.records.retain(|record| record.is_kept);
        }
        let selected = self.selected.clone();
        for Record {
            values, is_kept, ..
        } in &mut self.records
        {
            match step {
                Step::Filter(name, low) => {
                    *is_kept &= values[name].is_some_and(|value| value > *low)
                }
                Step::DropMissing => *is_kept &= selected.iter().all(|name| values[name].is_some()),
                Step::Invert => *is_kept = !*is_kept,
                Step::Add(name, left, right) => {
                    let value = values[left]
                        .zip(values[right])
                        .map(|(left, right)| left - right);
                    values.insert(name.clone(), value);
                }
                Step::Rename(pairs) => {
                    let moved: Row = pairs
                        .iter()
                        .map(|(old, new)| (new.clone(), values[old]))
                        .collect();
                    values.extend(moved);
                }
                _ => {}
            }
        }
        match step {
            Step::Add(name, ..) if !selected.contains(name) => self.selected.push(name.clone()),
            Step::Rename(pairs) => {
                for name in &mut self.selected {
                    if let Some((_, new)) = pairs.iter().find(|(old, _)| old == name) {
                        name.clone_from(new);
                    }
                }
            }
            Step::Select(names) => self.selected.clone_from(names),
            Step::Drop(name) => self.selected.retain(|own| own != name),
            _ if step.is_stage() => {
                self.apply_stage(step);
                self.known.clear();
            }
            _ => {}
        }
        for name in &self.selected {
            if !self.known.contains(name) {
                self.known.push(name.clone());
            }
        }
    }

    fn apply_stage(&mut self, step: &Step) {
        match step {
            Step::Sort(name, is_descending) => self.records.sort_by_key(|record| {
                let value = record.values[name];
                (
                    value.is_none(),
                    value.map(|value| if *is_descending { -value } else { value }),
                )
            }),
            Step::Limit(rows) => self.records.truncate(*rows),
            Step::LimitPer(rows, key) => {
                let groups = self.by_key(std::slice::from_ref(key)).into_iter();
                self.records = groups
                    .flat_map(|group| group.into_iter().take(*rows))
                    .collect();
            }
            Step::Distinct(key) => {
                let groups = self.by_key(if key.is_empty() { &self.selected } else { key });
                self.records = groups.into_iter().map(|group| group[0].clone()).collect();
            }
            Step::Aggregate(key, column) => {
                self.summarize(&Grouping::Key(key.clone()), Some(column))
            }
            Step::Summary(grouping) => self.summarize(grouping, None),
            Step::Group(grouping) => {
                let mut groups = self.groups(grouping);
                for (number, group) in (1..).zip(&mut groups) {
                    for record in group {
                        record.values.insert("no".into(), Some(number));
                    }
                }
                self.records = groups.concat();
                self.selected.retain(|name| name != "no");
                self.selected.insert(0, "no".into());
            }
            _ => unreachable!(),
        }
    }

    fn summarize(&mut self, grouping: &Grouping, top_of: Option<&String>) {
        let mut records = Vec::new();
        for (number, group) in (1..).zip(self.groups(grouping)) {
            let key = match grouping {
                Grouping::Key(key) | Grouping::Runs(key) => group[0].values[key],
                Grouping::Windows(_) => Some(number),
            };
            let top = top_of.and_then(|name| group.iter().filter_map(|own| own.values[name]).max());
            let values = [
                ("key", key),
                ("rows", Some(group.len() as i64)),
                ("top", top),
            ];
            records.push(Record {
                values: values.map(|(name, value)| (name.into(), value)).into(),
                ..group[0]
            });
        }
        self.records = records;
        self.selected = vec!["key".into(), "rows".into()];
        self.selected.extend(top_of.map(|_| "top".into()));
    }

    fn groups(&self, grouping: &Grouping) -> Vec<Vec<Record>> {
        match grouping {
            Grouping::Key(key) => self.by_key(std::slice::from_ref(key)),
            Grouping::Runs(key) => {
                let runs = self
                    .records
                    .chunk_by(|one, next| one.values[key] == next.values[key]);
                runs.map(<[Record]>::to_vec).collect()
            }
            Grouping::Windows(size) => self
                .records
                .windows(*size)
                .map(<[Record]>::to_vec)
                .collect(),
        }
    }

    fn by_key(&self, key: &[String]) -> Vec<Vec<Record>> {
        let mut numbers = BTreeMap::new();
        let mut groups: Vec<Vec<Record>> = Vec::new();
        for record in &self.records {
            let values: Vec<_> = key.iter().map(|name| record.values[name]).collect();
            let number = *numbers.entry(values).or_insert(groups.len());
            groups.resize(groups.len().max(number + 1), Vec::new());
            groups[number].push(record.clone());
        }
        groups
    }
}

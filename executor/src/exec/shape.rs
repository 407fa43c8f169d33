//! Follows the steps of a pass, and says which column each name means at each place.
//!
//! **A column never loses its position.** One that is added or renamed takes the next position, and
//! one whose name is taken gets another name, so that earlier steps can still read it.
//!
//! A step sees the columns as they are at its place. A name that does not exist there means the
//! next column that gets it, and the step waits for that column.

use std::{collections::BTreeMap, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    schema::{Field, Schema, renamed},
    types::{DataType, FloatOrder},
};
use tamis_vm::{
    bind::Scope,
    condition::{Condition, Connective, Expr, ExprNode, Mention, Predicate},
    program::Program,
};

use super::{change::Change, columns::SourceColumns, error::StepError};
use crate::plan::{Join, Step, WILDCARD, filled, fits};

/// The columns and the filters of a pass after some of its steps.
pub struct Shape {
    /// The name of every column, and the expression of each added one.
    pub scope: Scope,
    /// The columns of the output, in order.
    pub selected: Vec<usize>,
    /// The source's columns after filling and converting.
    pub fields: Vec<Field>,
    /// The change to each of those that has one.
    pub changes: BTreeMap<usize, Change>,
    /// What the output would be if nothing were selected or dropped. Patterns choose from these.
    offered: Vec<usize>,
    joins: Vec<Join>,
    order: FloatOrder,
    /// The names of all columns at each place. A place is a number of columns that were defined.
    names_at: Vec<Schema>,
    /// For an added column that is filled, the column that has its values after that.
    filled: BTreeMap<usize, usize>,
    filters: Vec<Filter>,
    /// For each step, its place and the number of filters before it.
    starts: Vec<(usize, usize)>,
    /// The steps that name a column which does not exist yet, each with its place.
    waiting: Vec<(Step, usize)>,
}

enum Filter {
    /// A condition, and its place.
    Condition(Condition, usize),
    /// These columns have values.
    Present(Vec<usize>),
    /// The filters before it are not all true.
    Invert,
}

impl Shape {
    /// The shape after some steps, of which none is a stage. The first `visible` columns of the
    /// source are selected at the start. The scope may have derived columns too.
    pub fn new(
        scope: Scope,
        source: &SourceColumns,
        order: FloatOrder,
        steps: &[Step],
    ) -> Result<Self> {
        let visible = source.visible;
        let mut shape = Self {
            selected: (0..visible).collect(),
            offered: (0..visible).collect(),
            fields: source.schema.fields().to_vec(),
            starts: Vec::new(),
            joins: Vec::new(),
            changes: BTreeMap::new(),
            order,
            names_at: vec![scope.source.clone()],
            filled: BTreeMap::new(),
            filters: Vec::new(),
            waiting: Vec::new(),
            scope,
        };
        for step in steps {
            shape.starts.push((shape.place(), shape.filters.len()));
            shape.follow(step)?;
        }
        // These name a column that never came, and so report it.
        for (step, place) in std::mem::take(&mut shape.waiting) {
            shape.apply(&step, place)?;
        }
        Ok(shape)
    }

    /// The `and` of the filters, in the names that the columns have in the end.
    pub fn condition(&self) -> Condition {
        Condition::chain(Connective::And, self.terms(&self.filters))
    }

    /// The selected columns that are made from one of the first `visible`, which a step has replaced.
    pub fn replacing(&self, visible: usize) -> Vec<usize> {
        let mut is_replaced = vec![true; visible];
        for &column in &self.offered {
            if let Some(own) = is_replaced.get_mut(self.scope.origin(column)) {
                *own = false;
            }
        }
        if !is_replaced.contains(&true) {
            return Vec::new();
        }
        let replaces = |&column: &usize| {
            let mut inputs = self.scope.source_columns([column]).into_iter();
            inputs.any(|input| is_replaced.get(input) == Some(&true))
        };
        self.selected.iter().copied().filter(replaces).collect()
    }

    /// The filters before the step at a position, in those names.
    pub fn filters_before(&self, step: usize) -> Vec<Condition> {
        self.terms(&self.filters[..self.starts[step].1])
    }

    /// An expression of the step at a position, in those names.
    pub fn in_final_names(&self, expr: &Expr, step: usize) -> Expr {
        expr.renamed(&|name| self.present_name(name, self.starts[step].0))
    }

    /// The same for a condition.
    pub fn test_in_final_names(&self, test: &Condition, step: usize) -> Condition {
        test.renamed(&|name| self.present_name(name, self.starts[step].0))
    }

    fn terms(&self, filters: &[Filter]) -> Vec<Condition> {
        let mut terms = Vec::new();
        for filter in filters {
            match filter {
                Filter::Condition(condition, place) if self.has_other_names(condition, *place) => {
                    terms.push(condition.renamed(&|name| self.present_name(name, *place)));
                }
                Filter::Condition(condition, _) => terms.push(condition.clone()),
                Filter::Present(columns) => terms.extend(columns.iter().map(|&column| {
                    let name = Arc::<str>::from(self.name_of(column));
                    !Condition::test(name.into(), Predicate::IsMissing)
                })),
                Filter::Invert => {
                    let kept = Condition::chain(Connective::And, terms.drain(..));
                    terms.push(!Expr::from(kept).is(Some(true)));
                }
            }
        }
        terms
    }

    /// Why a filter does not compile, in the names that it was written with. It is `None` unless
    /// some column has had to give up its name since.
    pub fn error_as_written(&self) -> Option<Error> {
        self.filters.iter().find_map(|filter| {
            let Filter::Condition(condition, place) = filter else {
                return None;
            };
            let mut sees_all = self.has_other_names(condition, *place);
            condition.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    sees_all &= self.names_at[*place].lookup(name).is_some();
                }
            });
            if !sees_all {
                return None;
            }
            Program::compile_in(condition, &self.scope.with_first_definitions(*place)).err()
        })
    }

    fn place(&self) -> usize {
        self.names_at.len() - 1
    }

    /// Whether a column that a condition named at a place is called something else now.
    fn has_other_names(&self, condition: &Condition, place: usize) -> bool {
        let mut has_any = false;
        if place < self.place() {
            condition.visit_names(&mut |mention| {
                if let Mention::Column(name, _) = mention {
                    has_any |= self.present_name(name, place).is_some();
                }
            });
        }
        has_any
    }

    /// What the column that `name` meant at a place is called now, if `name` no longer means it.
    fn present_name(&self, name: &str, place: usize) -> Option<Arc<str>> {
        let mut later_names = self.names_at[place..].iter();
        let mut column = later_names.find_map(|names| names.lookup(name))?;
        while let Some(&filled) = self.filled.get(&column) {
            column = filled;
        }
        (self.scope.names().lookup(name) != Some(column)).then(|| self.name_of(column).into())
    }

    /// Applies a step, or lets it wait. Then it applies the steps that have waited for this one.
    fn follow(&mut self, step: &Step) -> Result<()> {
        let place = self.place();
        // A column that is defined twice must get its definitions in order.
        let is_redefined = |own: &Step| matches!(own, Step::Add(name, _) if step.creates(name));
        if let Some(position) = self.waiting.iter().position(|(own, _)| is_redefined(own)) {
            let (earlier, place) = self.waiting.remove(position);
            self.apply(&earlier, place)?;
        }
        match step {
            Step::Rename(pairs) => {
                let must_wait = |(old, new): &(String, String)| !self.has(old) && !self.has(new);
                let (later, now): (Vec<_>, Vec<_>) = pairs.iter().cloned().partition(must_wait);
                self.rename(&now)?;
                let later = later.into_iter().map(|pair| Step::Rename(vec![pair]));
                self.waiting.extend(later.map(|step| (step, place)));
            }
            // The steps that follow must see a replaced column as it is then.
            Step::Add(name, _) if self.has(name) => self.apply(step, place)?,
            _ if self.is_ready(step) => self.apply(step, place)?,
            _ => self.waiting.push((step.clone(), place)),
        }
        while let Some(position) = self.waiting.iter().position(|(own, _)| self.is_ready(own)) {
            let (step, place) = self.waiting.remove(position);
            self.apply(&step, place)?;
        }
        Ok(())
    }

    /// Whether each column that a step needs now exists. A filter is bound only in the end.
    fn is_ready(&self, step: &Step) -> bool {
        match step {
            Step::Fill(name, _) | Step::Convert(name, _) => self.has(name),
            Step::Rename(pairs) => pairs.iter().all(|(old, _)| self.has(old)),
            Step::Select(names) | Step::Drop(names) => {
                let is_known = |name: &String| self.has(name) || !self.fitting(name).is_empty();
                names.iter().all(is_known)
            }
            Step::Add(_, expr) => {
                let mut has_all = true;
                expr.visit_names(&mut |mention| {
                    if let Mention::Column(name, _) = mention {
                        has_all &= self.has(name);
                    }
                });
                has_all
            }
            _ => true,
        }
    }

    fn apply(&mut self, step: &Step, place: usize) -> Result<()> {
        match step {
            Step::Filter(condition) => {
                self.filters
                    .push(Filter::Condition(condition.clone(), place));
            }
            Step::DropMissing => self.filters.push(Filter::Present(self.selected.clone())),
            Step::Join(join) => self.joins.push(join.clone()),
            Step::Invert => self.filters.push(Filter::Invert),
            Step::Select(names) => self.selected = self.expand(names)?,
            Step::Drop(names) => self.drop(names)?,
            Step::Rename(pairs) => self.rename(pairs)?,
            Step::Add(name, expr) if place < self.place() => {
                self.add(name, &expr.renamed(&|name| self.present_name(name, place)))?;
            }
            Step::Add(name, expr) => self.add(name, expr)?,
            Step::Fill(name, literal) => {
                let column = self.find(name)?;
                if let Some(field) = self.fields.get_mut(column) {
                    let change = self.changes.entry(column).or_default();
                    return change.fill(field, literal, self.order);
                }
                let name = self.name_of(column).to_owned();
                let new = self.define(&name, &filled(&name, literal))?;
                self.replace(column, new);
                self.filled.insert(column, new);
            }
            Step::Convert(name, unit) => {
                let column = self.find(name)?;
                let Some(field) = self.fields.get_mut(column) else {
                    return Err(StepError::ConvertsAdded(name.clone()).into());
                };
                self.changes
                    .entry(column)
                    .or_default()
                    .convert(field, unit)?;
            }
            Step::Stage(_) => unreachable!("a pass has no stage"),
        }
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.scope.names().lookup(name).is_some()
    }

    fn find(&self, name: &str) -> Result<usize> {
        Ok(self.scope.names().find(name, ErrorKind::Usage)?)
    }

    fn name_of(&self, column: usize) -> &str {
        self.scope.names().fields()[column].name()
    }

    /// Takes columns out of the output.
    fn drop(&mut self, names: &[String]) -> Result<()> {
        let mut dropped = self.expand(names)?;
        dropped.sort_unstable();
        self.selected
            .retain(|column| dropped.binary_search(column).is_err());
        if self.selected.is_empty() {
            return Err(StepError::AllDropped.into());
        }
        Ok(())
    }

    /// The columns that fit a name, if it has a wildcard.
    fn fitting(&self, pattern: &str) -> Vec<usize> {
        let mut columns = self.offered.clone();
        // Only a pattern that names a joined table chooses among its columns.
        if self
            .joins
            .iter()
            .any(|join| join.column_in(pattern).is_some())
        {
            columns.extend(self.fields.len()..self.scope.source.fields().len());
        }
        columns.retain(|&column| pattern.contains(WILDCARD) && fits(pattern, self.name_of(column)));
        columns
    }

    /// The columns that some names and patterns stand for, each once. A pattern leaves out those
    /// that are listed elsewhere.
    fn expand(&self, names: &[String]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Err(StepError::NoColumns.into());
        }
        let is_pattern = |name: &str| name.contains(WILDCARD) && !self.has(name);
        let mut is_listed = vec![false; self.scope.names().fields().len()];
        for name in names.iter().filter(|name| !is_pattern(name)) {
            if std::mem::replace(&mut is_listed[self.find(name)?], true) {
                return Err(StepError::RepeatedColumn(name.clone()).into());
            }
        }
        let mut columns = Vec::new();
        for name in names {
            if !is_pattern(name) {
                columns.push(self.find(name)?);
                continue;
            }
            let fitting = self.fitting(name);
            if fitting.is_empty() {
                return Err(StepError::UnmatchedPattern(name.clone()).into());
            }
            for column in fitting {
                if !std::mem::replace(&mut is_listed[column], true) {
                    columns.push(column);
                }
            }
        }
        Ok(columns)
    }

    /// Adds a column to the output: in the place of the one of this name, or else at the end.
    fn add(&mut self, name: &str, expr: &Expr) -> Result<()> {
        let replaced = self.scope.names().position(name);
        let column = self.define(name, expr)?;
        for list in [&mut self.selected, &mut self.offered] {
            match list.iter_mut().find(|own| Some(**own) == replaced) {
                Some(place) => *place = column,
                None => list.push(column),
            }
        }
        Ok(())
    }

    /// Gives columns new names, all at once, so that two can exchange theirs.
    fn rename(&mut self, pairs: &[(String, String)]) -> Result<()> {
        let mut columns = Vec::new();
        for (old_name, _) in pairs {
            let column = self.find(old_name)?;
            if columns.contains(&column) {
                return Err(StepError::RepeatedColumn(old_name.clone()).into());
            }
            columns.push(column);
        }
        for (step, _) in &mut self.waiting {
            if let Step::Select(names) | Step::Drop(names) = step {
                for name in names {
                    let column = self.scope.names().lookup(name);
                    if let Some(pair) = columns.iter().position(|&own| Some(own) == column) {
                        name.clone_from(&pairs[pair].1);
                    }
                }
            }
        }
        for (&old, (_, name)) in columns.iter().zip(pairs) {
            if let Some(holder) = self.scope.names().position(name)
                && self.selected.contains(&holder)
                && !columns.contains(&holder)
            {
                return Err(StepError::NameTaken(name.clone()).into());
            }
            let value = Expr::new(ExprNode::Column(Arc::from(self.name_of(old))));
            let new = self.define(name, &value)?;
            self.replace(old, new);
        }
        Ok(())
    }

    fn replace(&mut self, old: usize, new: usize) {
        for column in self.selected.iter_mut().chain(&mut self.offered) {
            if *column == old {
                *column = new;
            }
        }
    }

    /// Gives the next position to a column, and returns it.
    fn define(&mut self, name: &str, expr: &Expr) -> Result<usize> {
        let names = self.scope.names();
        let mut fields = names.fields().to_vec();
        if let Some(holder) = names.position(name) {
            let mut other_name = format!("{name} (replaced)");
            while names.position(&other_name).is_some() {
                other_name.push('\'');
            }
            fields[holder] = renamed(&fields[holder], &other_name);
        }
        let column = fields.len();
        // Only the names of a scope's columns count, so any type will do.
        fields.push(Field::new(name, DataType::Bool));
        let names = Schema::new(fields)?;
        self.scope.define(expr, names.clone())?;
        self.names_at.push(names);
        Ok(column)
    }
}

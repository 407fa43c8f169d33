//! A table prepared for modelling, and the rules that keep test rows out of what is fitted.

use crate::runtime::memory::Share;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tamis_core::{
    ErrorKind, Result,
    budget::Buffer,
    error::{Report, usage},
    name::Name,
    schema::{Field, Schema, renamed},
    types::{DataType, Family, traits},
    value::Cell,
};
use tamis_vm::condition::{Condition, Connective, Node};

use super::jobs;
use crate::{
    exec::{binding::columns, table::Table},
    plan::Step,
    runtime::context::Context,
    storage::{Block, Cursor, Layout, StoreWriter},
};

/// What a field of a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Names an observation.
    Identifier,
    /// An input of the model.
    Feature,
    /// What the model predicts.
    Target,
    /// Carried along.
    Metadata,
}

/// What the observations of a frame are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Population {
    /// Fitting.
    Train,
    /// Choosing between models.
    Validation,
    /// The last word. Nothing may be fitted on it.
    Test,
}

/// A kind of preprocessing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preprocessing {
    /// Subtracts the mean and divides by the standard deviation of the sample.
    Standardize,
    /// Puts the mean where a value is missing.
    FillWithMean,
}

/// The identity of an experiment: equal only for frames that come from the same root. It cannot be
/// made by hand.
#[derive(Clone, Debug)]
pub struct Experiment(Arc<AtomicU64>);

impl PartialEq for Experiment {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Experiment {}

#[derive(Debug)]
pub struct Fitted {
    pub kind: Preprocessing,
    /// The field as it was when the step was fitted.
    pub field: Field,
    lineage: Lineage,
    pub mean: f64,
    pub deviation: Option<f64>,
    experiment: Experiment,
    /// The observations that it was fitted on.
    pub rows: Table,
}

/// A field's first name, and the steps that it has been through.
#[derive(Clone, Debug)]
struct Lineage(Arc<str>, Vec<Arc<Fitted>>);

#[derive(Clone, Debug)]
pub struct Frame {
    /// Its origins are the observations' IDs.
    pub table: Table,
    pub roles: Vec<Role>,
    lineages: Vec<Lineage>,
    pub population: Population,
    pub experiment: Experiment,
    pub steps: Vec<Arc<Fitted>>,
}

impl Frame {
    /// The root of a new experiment.
    pub fn new(table: Table) -> Result<Self> {
        let experiment = Experiment(Arc::new(AtomicU64::new(end_of_ids(&table)?)));
        Ok(Self::root(table, Population::Train, experiment))
    }

    fn root(table: Table, population: Population, experiment: Experiment) -> Self {
        let fields = table.schema.fields().iter();
        let role = |field: &Field| {
            if traits(field.data_type()).family == Family::Number {
                Role::Feature
            } else {
                Role::Metadata
            }
        };
        let (roles, lineages) = fields
            .map(|field| (role(field), Lineage(field.name().into(), Vec::new())))
            .unzip();
        Self {
            table,
            roles,
            lineages,
            population,
            experiment,
            steps: Vec::new(),
        }
    }

    /// More observations for this experiment, with IDs of their own and this frame's roles.
    pub fn attach(&self, table: &Table, population: Population) -> Result<Self> {
        let first = self.experiment.0.fetch_add(end_of_ids(table)?, Relaxed);
        let layout = &table.store.layout;
        let store = rewritten(table, layout, layout.origin(), |block, row| {
            Ok(Cell::Int((first + block.origins()[row]).into()))
        })?;
        let mut frame = Self::root(store, population, self.experiment.clone());
        for (role, lineage) in frame.roles.iter_mut().zip(&frame.lineages) {
            *role = self
                .find_lineage(&lineage.0)
                .map_or(Role::Metadata, |column| self.roles[column]);
        }
        Ok(frame)
    }

    fn find_lineage(&self, first_name: &str) -> Option<usize> {
        self.lineages
            .iter()
            .position(|lineage| *lineage.0 == *first_name)
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        Ok(self.table.schema.find(name, ErrorKind::Usage)?)
    }

    pub fn filter(&self, condition: Condition) -> Result<Self> {
        Ok(Self {
            table: jobs::collect(&self.table.plan().with(Step::Filter(condition)))?,
            ..self.clone()
        })
    }

    /// The observations for which a condition is not true, and those for which it is, which move to
    /// `population`.
    pub fn hold_out(&self, condition: Condition, population: Population) -> Result<[Self; 2]> {
        if population == Population::Train
            || (self.population == Population::Test && population != Population::Test)
        {
            return Err(usage(
                "observations can be held out for validation or test, and those of a test population stay there",
            ));
        }
        if !self.steps.is_empty() && self.population != Population::Test {
            return Err(usage(
                "steps have already been applied to these observations; hold some out before fitting",
            ));
        }
        let held = Self {
            population,
            ..self.filter(condition.clone())?
        };
        Ok([self.filter(is_not_true(&condition, false))?, held])
    }

    pub fn select(&self, names: &[String]) -> Result<Self> {
        let picked = columns(&self.table.schema, names)?;
        let (roles, lineages) = picked
            .iter()
            .map(|&column| (self.roles[column], self.lineages[column].clone()))
            .unzip();
        Ok(Self {
            table: jobs::collect(&self.table.plan().with(Step::Select(names.to_vec())))?,
            roles,
            lineages,
            ..self.clone()
        })
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<Self> {
        let column = self.find(from)?;
        Ok(Self {
            table: self.table.with_schema(
                self.schema_with(column, renamed(&self.table.schema.fields()[column], to))?,
            ),
            ..self.clone()
        })
    }

    fn schema_with(&self, column: usize, field: Field) -> Result<Schema> {
        let mut fields = self.table.schema.fields().to_vec();
        fields[column] = field;
        Schema::new(fields)
    }

    pub fn fit(&self, kind: Preprocessing, name: &str) -> Result<Arc<Fitted>> {
        let column = self.find(name)?;
        let (field, shown) = (&self.table.schema.fields()[column], Name(name));
        if self.population == Population::Test {
            return Err(usage(
                "nothing can be fitted on a test population; fit on the training frame, and apply the step here",
            ));
        }
        if traits(field.data_type()).family != Family::Number
            || self.roles[column] == Role::Identifier
        {
            return Err(usage(format_args!(
                "{shown} is an identifier or no number, so nothing can be fitted on it"
            )));
        }
        let stats = jobs::summarize(
            &self.table.plan().with(Step::Select(vec![name.into()])),
            false,
        )?
        .columns
        .swap_remove(0);
        let (mean, deviation) = (
            stats
                .mean(field.data_type())
                .filter(|mean| mean.is_finite()),
            stats.deviation(field.data_type()),
        );
        let no_value = |reason: &str| {
            Report::new(
                ErrorKind::NoValue,
                format_args!("nothing can be fitted on {shown}: {reason}"),
            )
            .error()
        };
        let mean = mean
            .ok_or_else(|| no_value("it has no values in this frame, or one that is not finite"))?;
        if kind == Preprocessing::Standardize && !deviation.is_some_and(f64::is_normal) {
            return Err(no_value("its values do not vary"));
        }
        let (field, lineage, experiment) = (
            field.clone(),
            self.lineages[column].clone(),
            self.experiment.clone(),
        );
        Ok(Arc::new(Fitted {
            kind,
            field,
            lineage,
            mean,
            deviation,
            experiment,
            rows: self.table.clone(),
        }))
    }

    pub fn apply(&self, step: &Arc<Fitted>) -> Result<Self> {
        let name = Name(step.field.name());
        if step.experiment != self.experiment {
            return Err(usage("this step was fitted in another experiment"));
        }
        let column = self.find_lineage(&step.lineage.0).ok_or_else(|| {
            usage(format_args!(
                "this step was fitted on {name}, which this frame lacks"
            ))
        })?;
        let (field, steps) = (
            &self.table.schema.fields()[column],
            &self.lineages[column].1,
        );
        let kind = traits(field.data_type());
        if !steps
            .iter()
            .map(Arc::as_ptr)
            .eq(step.lineage.1.iter().map(Arc::as_ptr))
            || field.unit() != step.field.unit()
            || kind.family != Family::Number
        {
            return Err(usage(format_args!(
                "{name} has another unit here, or has been through other steps, than when this step was fitted"
            )));
        }
        let standardizes = step.kind == Preprocessing::Standardize;
        let unit = if standardizes {
            Some("1".parse()?)
        } else {
            field.unit().cloned()
        };
        let changed = Field::new(field.name(), DataType::Float64)
            .with_unit(unit)
            .with_nullable(standardizes && field.is_nullable());
        let layout = &self.table.store.layout;
        let layout = Layout::new((0..layout.origin()).map(|own| {
            if own == column {
                (DataType::Float64, false)
            } else {
                layout.kind(own)
            }
        }));
        let table = rewritten(&self.table, &layout, column, |block, row| {
            Ok(
                match (
                    float_of(block.value(column, row), field)?,
                    step.deviation.filter(|_| standardizes),
                ) {
                    (float, Some(deviation)) => float.map_or(Cell::Missing, |float| {
                        Cell::Float((float - step.mean) / deviation)
                    }),
                    (float, None) => Cell::Float(float.unwrap_or(step.mean)),
                },
            )
        })?;
        let mut frame = Self {
            table: table.with_schema(self.schema_with(column, changed)?),
            ..self.clone()
        };
        frame.lineages[column].1.push(step.clone());
        frame.steps.push(step.clone());
        Ok(frame)
    }
}

/// A number as the nearest `Float64`. An integer must be exact.
pub fn float_of(cell: Cell<'_>, field: &Field) -> Result<Option<f64>> {
    match (cell, traits(field.data_type()).exponent) {
        (Cell::Float(float), _) => Ok(Some(float)),
        (Cell::Int(int), 0) if int.unsigned_abs() <= 1 << 53 => Ok(Some(int as f64)),
        (Cell::Int(int), 0) => Err(usage(format_args!(
            "{} holds {int}, which is beyond ±2^53, where a Float64 rounds integers",
            Name(field.name())
        ))),
        (Cell::Int(_), _) => Ok(tamis_core::text::to_string(cell, field.data_type())
            .parse()
            .ok()),
        _ => Ok(None),
    }
}

/// True exactly where `condition`, or with `negated` its negation, is false or unknown.
fn is_not_true(condition: &Condition, negated: bool) -> Condition {
    use tamis_vm::condition::Predicate;
    match condition.node() {
        Node::Not(inner) => is_not_true(inner, !negated),
        Node::Chain(connective, terms) => {
            let opposite = if (*connective == Connective::And) != negated {
                Connective::Or
            } else {
                Connective::And
            };
            Condition::chain(
                opposite,
                terms.iter().map(|term| is_not_true(term, negated)),
            )
        }
        Node::Test(column, predicate) => {
            let other = if let Predicate::CompareColumn(_, other) = predicate {
                Some(other)
            } else {
                None
            };
            let gaps = [column]
                .into_iter()
                .chain(other)
                .filter(|_| *predicate != Predicate::IsMissing);
            let opposite = if negated {
                condition.clone()
            } else {
                !condition.clone()
            };
            Condition::chain(
                Connective::Or,
                gaps.map(|name| Condition::test(name.clone(), Predicate::IsMissing))
                    .chain([opposite]),
            )
        }
        Node::Refused(_) => condition.clone(),
    }
}

fn end_of_ids(table: &Table) -> Result<u64> {
    let mut cursor = Cursor::new(&table.store, &tamis_core::budget::Budget::unlimited());
    table
        .rows
        .clone()
        .try_fold(0, |end, row| Ok(end.max(cursor.number(row)? + 1)))
}

/// A copy of a table in which one column of its store is what `cell` says.
fn rewritten(
    table: &Table,
    layout: &Arc<Layout>,
    column: usize,
    cell: impl Fn(&Block, usize) -> Result<Cell<'static>>,
) -> Result<Table> {
    let context = Context::new(&table.plan())?;
    let (mut writer, mut cursor) = (
        StoreWriter::new(layout, Share::TABLE, &context),
        Cursor::new(&table.store, &context.budget),
    );
    let (mut next, mut rows) = (table.rows.start, Buffer::new(&context.budget));
    while next < table.rows.end {
        context.check()?;
        let ((from, first), open) = (cursor.seek(next)?, writer.open()?);
        let count =
            (table.rows.end - next).min((from.rows() - first).min(open.room()) as u64) as usize;
        rows.clear();
        rows.room(count)?
            .extend(first as u32..(first + count) as u32);
        (0..=layout.origin())
            .filter(|&own| own != column)
            .try_for_each(|own| open.copy(own, from.column(own), &rows))?;
        (0..count).try_for_each(|offset| open.set(column, offset, cell(from, first + offset)?))?;
        open.advance(count);
        next += count as u64;
    }
    Ok(table.over(writer.finish()?))
}

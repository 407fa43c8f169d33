//! A plan as JSON, which is called a recipe.
//!
//! A recipe holds the source, the steps and the limits. It holds neither hooks nor rows that were
//! in memory. **Unknown fields are errors**, so that a recipe never runs with a setting ignored.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_core::{
    Result,
    schema::{Field, Schema},
    types::FloatOrder,
};
use tamis_parser::{dialect::Dialect, syntax::parse_field};
use tamis_units::Unit;

use super::{
    aggregation::StoredAggregation,
    condition::{MissingPolicy, Tree},
    json::{check_header, parse, pretty},
    literal::{StoredExpr, StoredLiteral},
    migrate::{OldGrouping, in_old_order},
};
use crate::{
    formats::input_format,
    io::{input::standard_input, url::public},
    plan::{
        Bounds, Files, Gate, Grouping, Input, Join, Limits, Once, Origin, PartPaths, Plan, Rows,
        Rule, Slice, SortKey, Stage, Step, serde_with::as_text,
    },
};

const KIND: &str = "recipe";

/// The version that is written. Older ones are [migrated](super::migrate) when they are read.
const VERSION: u64 = 3;

/// Writes a plan as a recipe.
pub fn plan_to_json(plan: &Plan) -> Result<String> {
    pretty(&to_stored(plan)?)
}

fn to_stored(plan: &Plan) -> Result<Stored> {
    let steps = plan.steps.iter().map(StoredStep::new);
    let mut references = BTreeMap::new();
    for (name, table) in &plan.references {
        references.insert(name.clone(), to_stored(table)?);
    }
    Ok(Stored {
        tamis: KIND.into(),
        version: VERSION,
        missing_policy: MissingPolicy::KleeneKeepTrue,
        source: StoredSource::new(&plan.origin),
        contract: StoredGate::new(&plan.gate)?,
        steps: steps.collect::<Result<_>>()?,
        time_zone: plan.time_zone.clone(),
        references,
        float_order: match plan.float_order {
            FloatOrder::Total => StoredOrder::Total,
            _ => StoredOrder::Numeric,
        },
        skipping: plan.skipping,
        digests: plan.digests,
        rejects: plan.rejects.as_deref().map(public),
        limits: plan.limits.clone(),
    })
}

/// Reads what [`plan_to_json`] wrote.
pub fn plan_from_json(json: &str) -> Result<Plan> {
    check_header(json, KIND, VERSION)?;
    from_stored(parse(json)?)
}

fn from_stored(stored: Stored) -> Result<Plan> {
    let mut plan = Plan::new(stored.source.into_origin()?);
    plan.time_zone = stored.time_zone;
    for (name, table) in stored.references {
        plan.references.insert(name, from_stored(table)?.into());
    }
    for step in stored.steps {
        step.add_to(&mut plan)?;
    }
    if stored.version < VERSION {
        plan.steps = in_old_order(&plan.steps);
    }
    Ok(Plan {
        gate: stored.contract.unwrap_or_default().into_gate()?,
        float_order: match stored.float_order {
            StoredOrder::Numeric => FloatOrder::Numeric,
            StoredOrder::Total => FloatOrder::Total,
        },
        skipping: stored.skipping,
        digests: stored.digests,
        has_untrusted_rejects: stored.rejects.is_some(),
        rejects: stored.rejects,
        limits: stored.limits,
        ..plan
    })
}

/// The document.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    tamis: String,
    version: u64,
    missing_policy: MissingPolicy,
    source: StoredSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contract: Option<StoredGate>,
    steps: Vec<StoredStep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    references: BTreeMap<String, Stored>,
    float_order: StoredOrder,
    skipping: bool,
    digests: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejects: Option<PathBuf>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOrder {
    Numeric,
    Total,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredSource {
    Files(Box<StoredFiles>),
    /// A description of rows that were in memory.
    Rows(String),
}

impl StoredSource {
    fn new(origin: &Origin) -> Self {
        match origin {
            Origin::Files(files) => Self::Files(Box::new(StoredFiles::new(files))),
            Origin::Rows(rows) => Self::Rows(rows.description.clone()),
        }
    }

    fn into_origin(self) -> Result<Origin> {
        Ok(match self {
            Self::Files(files) => Origin::Files(Arc::new(files.into_files()?)),
            Self::Rows(description) => Origin::Rows(Arc::new(Rows { description })),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFiles {
    /// `null` is a stream, which loads as standard input.
    paths: Vec<Option<PathBuf>>,
    format: Option<String>,
    sniff: bool,
    dialect: Dialect,
    /// The lines of a schema file.
    schema: Option<Vec<String>>,
    /// The declared types of single columns, each as such a line.
    types: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slice: Option<Slice>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    union: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file_column: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part: Option<PartPaths>,
}

impl StoredFiles {
    fn new(files: &Files) -> Self {
        Self {
            paths: files
                .inputs
                .iter()
                .map(|input| path_of(input, files))
                .collect(),
            format: files.format.map(String::from),
            sniff: files.sniff,
            dialect: files.dialect.clone(),
            schema: files
                .schema
                .as_ref()
                .map(|schema| to_lines(schema.fields())),
            types: to_lines(&files.types),
            slice: files.slice.clone(),
            union: files.union,
            file_column: files.file_column.clone(),
            part: files.part.clone(),
        }
    }

    fn into_files(self) -> Result<Files> {
        let format = match &self.format {
            Some(name) => Some(input_format(name)?.name()),
            None => None,
        };
        let schema = match &self.schema {
            Some(lines) => Some(Schema::new(parse_lines(lines)?)?),
            None => None,
        };
        Ok(Files {
            inputs: self.paths.into_iter().map(input_of).collect(),
            format,
            schema,
            types: parse_lines(&self.types)?,
            dialect: self.dialect,
            sniff: self.sniff,
            slice: self.slice,
            union: self.union,
            file_column: self.file_column,
            part: self.part,
        })
    }
}

/// A URL is stored without its secrets. A part is only sent to a worker, which needs them.
fn path_of(input: &Input, files: &Files) -> Option<PathBuf> {
    match input {
        Input::Path(path) if files.slice.is_some() => Some(path.clone()),
        Input::Path(path) => Some(public(path)),
        _ => None,
    }
}

fn input_of(path: Option<PathBuf>) -> Input {
    match path {
        Some(path) => Input::Path(path),
        None => Input::Stream(Once::new(Box::new(standard_input()))),
    }
}

fn to_lines(fields: &[Field]) -> Vec<String> {
    fields.iter().map(Field::to_string).collect()
}

fn parse_lines(lines: &[String]) -> Result<Vec<Field>> {
    lines.iter().map(|line| parse_field(line)).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredStep {
    Filter(Tree),
    Select(Vec<String>),
    Fill {
        column: String,
        value: StoredLiteral,
    },
    Convert {
        column: String,
        #[serde(with = "as_text")]
        unit: Unit,
    },
    DropMissing,
    Invert,
    Add {
        column: String,
        expression: StoredExpr,
    },
    /// Each pair is an old name and a new one.
    Rename(Vec<(String, String)>),
    Drop(Vec<String>),
    Sort(Vec<StoredSortKey>),
    Limit(u64),
    LimitPer {
        rows: u64,
        key: Vec<String>,
    },
    Distinct(Vec<String>),
    DistinctLast(Vec<String>),
    Join(Join),
    Aggregate(StoredAggregation),
    Groups(Grouping),
    Summary(Grouping),
    // Only version 2 has the rest.
    #[serde(skip_serializing)]
    TimeZone(String),
    #[serde(skip_serializing)]
    Reference {
        name: String,
        recipe: Box<Stored>,
    },
    #[serde(skip_serializing)]
    Group(OldGrouping),
    #[serde(skip_serializing)]
    Order {
        keys: Vec<StoredSortKey>,
        limit: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSortKey {
    expression: StoredExpr,
    descending: bool,
}

impl StoredSortKey {
    fn new(key: &SortKey) -> Result<Self> {
        Ok(Self {
            expression: StoredExpr::new(&key.expr)?,
            descending: key.is_descending,
        })
    }

    fn to_key(&self) -> Result<SortKey> {
        Ok(SortKey {
            expr: self.expression.to_expr()?,
            is_descending: self.descending,
        })
    }
}

impl StoredStep {
    fn new(step: &Step) -> Result<Self> {
        Ok(match step {
            Step::Filter(condition) => Self::Filter(Tree::new(condition)?),
            Step::Select(names) => Self::Select(names.clone()),
            Step::Fill(column, literal) => Self::Fill {
                column: column.clone(),
                value: StoredLiteral::new(literal)?,
            },
            Step::Convert(column, unit) => Self::Convert {
                column: column.clone(),
                unit: unit.clone(),
            },
            Step::DropMissing => Self::DropMissing,
            Step::Invert => Self::Invert,
            Step::Join(join) => Self::Join(join.clone()),
            Step::Stage(Stage::DistinctLast(key)) => Self::DistinctLast(key.clone()),
            Step::Add(column, expr) => Self::Add {
                column: column.clone(),
                expression: StoredExpr::new(expr)?,
            },
            Step::Rename(pairs) => Self::Rename(pairs.clone()),
            Step::Drop(names) => Self::Drop(names.clone()),
            Step::Stage(Stage::Sort(keys)) => {
                Self::Sort(keys.iter().map(StoredSortKey::new).collect::<Result<_>>()?)
            }
            Step::Stage(Stage::Limit(rows)) => Self::Limit(*rows),
            Step::Stage(Stage::LimitPer(rows, key)) => Self::LimitPer {
                rows: *rows,
                key: key.clone(),
            },
            Step::Stage(Stage::Distinct(key)) => Self::Distinct(key.clone()),
            Step::Stage(Stage::Aggregate(aggregation)) => {
                Self::Aggregate(StoredAggregation::new(aggregation)?)
            }
            Step::Stage(Stage::Group(grouping)) => Self::Groups(grouping.clone()),
            Step::Stage(Stage::Summary(grouping)) => Self::Summary(grouping.clone()),
        })
    }

    fn add_to(self, plan: &mut Plan) -> Result<()> {
        let step = match self {
            Self::Filter(tree) => Step::Filter(tree.to_condition()?),
            Self::Select(names) => Step::Select(names),
            Self::Fill { column, value } => Step::Fill(column, value.to_literal()?),
            Self::Convert { column, unit } => Step::Convert(column, unit),
            Self::DropMissing => Step::DropMissing,
            Self::Invert => Step::Invert,
            Self::Join(join) => Step::Join(join),
            Self::DistinctLast(key) => Step::Stage(Stage::DistinctLast(key)),
            Self::Add { column, expression } => Step::Add(column, expression.to_expr()?),
            Self::Rename(pairs) => Step::Rename(pairs),
            Self::Drop(names) => Step::Drop(names),
            Self::Sort(keys) => {
                let keys = keys.iter().map(StoredSortKey::to_key);
                Step::Stage(Stage::Sort(keys.collect::<Result<_>>()?))
            }
            Self::Limit(rows) => Step::Stage(Stage::Limit(rows)),
            Self::LimitPer { rows, key } => Step::Stage(Stage::LimitPer(rows, key)),
            Self::Distinct(key) => Step::Stage(Stage::Distinct(key)),
            Self::Aggregate(stored) => Step::Stage(Stage::Aggregate(stored.to_aggregation()?)),
            Self::Groups(grouping) => Step::Stage(Stage::Group(grouping)),
            Self::Summary(grouping) => Step::Stage(Stage::Summary(grouping)),
            Self::Group(grouping) => Step::Stage(grouping.into_stage()),
            Self::TimeZone(name) => {
                plan.time_zone = Some(name);
                return Ok(());
            }
            Self::Reference { name, recipe } => {
                plan.references.insert(name, from_stored(*recipe)?.into());
                return Ok(());
            }
            Self::Order { keys, limit } => {
                if !keys.is_empty() {
                    Self::Sort(keys).add_to(plan)?;
                }
                return limit.map_or(Ok(()), |rows| Self::Limit(rows).add_to(plan));
            }
        };
        plan.steps.push(step);
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredGate {
    rules: Vec<StoredRule>,
    unique: Vec<Vec<String>>,
    bounds: Bounds,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRule {
    name: String,
    condition: Tree,
    line: Option<u64>,
}

impl StoredGate {
    fn new(gate: &Gate) -> Result<Option<Self>> {
        if gate.is_open() {
            return Ok(None);
        }
        let mut rules = Vec::new();
        for rule in &gate.rules {
            rules.push(StoredRule {
                name: rule.name.clone(),
                condition: Tree::new(&rule.condition)?,
                line: rule.line,
            });
        }
        Ok(Some(Self {
            rules,
            unique: gate.unique.clone(),
            bounds: gate.bounds.clone(),
        }))
    }

    fn into_gate(self) -> Result<Gate> {
        let mut rules = Vec::new();
        for rule in self.rules {
            rules.push(Rule {
                name: rule.name,
                condition: rule.condition.to_condition()?,
                line: rule.line,
            });
        }
        Ok(Gate {
            rules,
            unique: self.unique,
            bounds: self.bounds,
        })
    }
}

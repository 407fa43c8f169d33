//! A plan as JSON.

use crate::{formats::input_format, plan::Rows};
use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_core::Result;
use tamis_parser::{dialect::Dialect, syntax::parse_field};
use tamis_units::Unit;

use tamis_core::schema::{Field, Schema};

use tamis_core::types::FloatOrder;

use super::{
    MissingPolicy, VERSION, check_header,
    condition::{Tree, Typed},
    parse, pretty,
};
use crate::plan::serde_with::as_text;

use crate::plan::Slice;

use crate::plan::{Files, Input, Limits, Once, Origin, Plan, Step};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    tamis: String,
    version: u64,
    missing_policy: MissingPolicy,
    source: StoredSource,
    steps: Vec<StoredStep>,
    float_order: StoredOrder,
    skipping: bool,
    digests: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejects: Option<PathBuf>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredSource {
    Files(Box<StoredFiles>),
    /// A description of rows that were in memory.
    Rows(String),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFiles {
    /// `null` is a stream, which loads as standard input.
    paths: Vec<Option<PathBuf>>,
    format: Option<String>,
    sniff: bool,
    dialect: Dialect,
    /// Lines of a schema file.
    schema: Option<Vec<String>>,
    types: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slice: Option<Slice>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredStep {
    Filter(Tree),
    Select(Vec<String>),
    Fill {
        column: String,
        value: Typed,
    },
    Convert {
        column: String,
        #[serde(with = "as_text")]
        unit: Unit,
    },
    DropMissing,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum StoredOrder {
    Numeric,
    Total,
}

pub fn plan_to_json(plan: &Plan) -> Result<String> {
    let lines = |fields: &[Field]| fields.iter().map(Field::to_string).collect();
    let source = match &plan.origin {
        Origin::Rows(rows) => StoredSource::Rows(rows.description.clone()),
        Origin::Files(files) => StoredSource::Files(Box::new(StoredFiles {
            paths: files
                .inputs
                .iter()
                .map(|input| {
                    if let Input::Path(path) = input {
                        Some(path.clone())
                    } else {
                        None
                    }
                })
                .collect(),
            format: files.format.map(String::from),
            sniff: files.sniff,
            dialect: files.dialect.clone(),
            schema: files.schema.as_ref().map(|schema| lines(schema.fields())),
            types: lines(&files.types),
            slice: files.slice.clone(),
        })),
    };
    let step = |step: &Step| {
        Ok(match step {
            Step::Filter(condition) => StoredStep::Filter(Tree::of(condition)?),
            Step::Select(names) => StoredStep::Select(names.clone()),
            Step::Fill(column, literal) => StoredStep::Fill {
                column: column.clone(),
                value: Typed::of(literal)?,
            },
            Step::Convert(column, unit) => StoredStep::Convert {
                column: column.clone(),
                unit: unit.clone(),
            },
            Step::DropMissing => StoredStep::DropMissing,
        })
    };
    pretty(&Stored {
        tamis: "recipe".into(),
        version: VERSION,
        missing_policy: MissingPolicy::KleeneKeepTrue,
        source,
        steps: plan.steps.iter().map(step).collect::<Result<_>>()?,
        float_order: if plan.float_order == FloatOrder::Total {
            StoredOrder::Total
        } else {
            StoredOrder::Numeric
        },
        skipping: plan.skipping,
        digests: plan.digests,
        rejects: plan.rejects.clone(),
        limits: plan.limits.clone(),
    })
}

pub fn plan_from_json(json: &str) -> Result<Plan> {
    check_header(json, "recipe", VERSION)?;
    let Stored {
        source,
        steps,
        float_order,
        skipping,
        digests,
        rejects,
        limits,
        ..
    } = parse(json)?;
    let fields = |lines: &[String]| {
        lines
            .iter()
            .map(|line| parse_field(line))
            .collect::<Result<Vec<_>>>()
    };
    let origin = match source {
        StoredSource::Rows(description) => Origin::Rows(Arc::new(Rows {
            description,
            handle: None,
        })),
        StoredSource::Files(files) => {
            let StoredFiles {
                paths,
                format,
                sniff,
                dialect,
                schema,
                types,
                slice,
            } = *files;
            let format = format
                .as_deref()
                .map(input_format)
                .transpose()?
                .map(|format| format.name());
            let input = |path: Option<PathBuf>| {
                path.map_or_else(
                    || Input::Stream(Once::new(Box::new(std::io::stdin()))),
                    Input::Path,
                )
            };
            let (inputs, schema) = (
                paths.into_iter().map(input).collect(),
                schema
                    .map(|lines| Schema::new(fields(&lines)?))
                    .transpose()?,
            );
            Origin::Files(Arc::new(Files {
                inputs,
                format,
                schema,
                types: fields(&types)?,
                dialect,
                sniff,
                slice,
            }))
        }
    };
    let step = |step: StoredStep| {
        Ok(match step {
            StoredStep::Filter(tree) => Step::Filter(tree.condition()?),
            StoredStep::Select(names) => Step::Select(names),
            StoredStep::Fill { column, value } => Step::Fill(column, value.literal()?),
            StoredStep::Convert { column, unit } => Step::Convert(column, unit),
            StoredStep::DropMissing => Step::DropMissing,
        })
    };
    let steps = steps.into_iter().map(step).collect::<Result<_>>()?;
    let float_order = if float_order == StoredOrder::Total {
        FloatOrder::Total
    } else {
        FloatOrder::Numeric
    };
    Ok(Plan {
        steps,
        float_order,
        skipping,
        digests,
        rejects,
        limits,
        ..Plan::new(origin)
    })
}

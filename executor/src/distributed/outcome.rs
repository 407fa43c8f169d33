//! What one part found, and the whole from all of them. Nothing is rounded before the merge, so the
//! result has the same bits as that of one process.

use crate::{
    exec::commit::{check_kept_rows, check_scanned},
    plan::serde_with::lossy_path,
    runtime::memory::Share,
};
use std::{path::PathBuf, sync::Arc};
use tamis_core::hint::Hint;

use serde::{Deserialize, Serialize};
use tamis_core::{
    Error, ErrorKind, Result,
    error::{KINDS, Report, usage},
    schema::Schema,
    value::Cell,
};
use tamis_parser::syntax::parse_schema;

use crate::{
    ops::{group, jobs, jobs::Summary},
    runtime::{context::Context, counts::Counts},
};

use crate::{
    plan::Plan,
    runtime::receipt::{Facts, Receipt},
};

use crate::{
    exec::table::Table,
    formats::{Format, write},
    ops::summary::Stats,
    storage::{Layout, StoreWriter},
};

pub enum Job<'a> {
    Count,
    Summarize,
    Tally(&'a [String]),
    Write(Format, &'a std::path::Path),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Whether the part before reads the same file.
    continues: bool,
    result: Result<(Facts, Found), Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Found {
    Count,
    Summary {
        schema: String,
        columns: Vec<Stats>,
    },
    /// Each row ends in its count and its origin.
    Tally {
        schema: String,
        spelled: Vec<bool>,
        missing: Vec<u8>,
        rows: Vec<Vec<Owned>>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Owned {
    Missing,
    Int(i128),
    Float(u64),
    Bytes(Vec<u8>),
}

/// An error that belongs to the data or the limits, whose place is only known once the parts before
/// it are.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Failure {
    code: String,
    message: String,
    #[serde(with = "lossy_path")]
    path: Option<PathBuf>,
    record: Option<u64>,
    line: Option<u64>,
    column: Option<(usize, String)>,
    /// The help, what was found, what was expected, and the record's text.
    texts: [Option<String>; 4],
    #[serde(default)]
    hint: Option<Hint>,
}

pub fn run(part: &Plan, job: Job<'_>) -> Result<Outcome> {
    let slice = part
        .files()
        .and_then(|files| files.slice.as_ref())
        .ok_or_else(|| usage("this scan is not a part"))?;
    let result = match job {
        Job::Count => jobs::count(part).map(|receipt| (receipt.facts.clone(), Found::Count)),
        Job::Write(format, path) => {
            write::to_file(part, format, path).map(|receipt| (receipt.facts.clone(), Found::Count))
        }
        Job::Summarize => jobs::summarize(part, false).map(
            |Summary {
                 schema,
                 columns,
                 receipt,
             }| {
                (
                    receipt.facts.clone(),
                    Found::Summary {
                        schema: schema.to_string(),
                        columns,
                    },
                )
            },
        ),
        Job::Tally(key) => group::tally(part, key, None)
            .and_then(|table| Ok((table.receipt.facts.clone(), tally_rows(&table)?))),
    };
    let result = match result {
        Ok(found) => Ok(found),
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => {
            let code = error.code().into();
            let Report {
                message,
                hint,
                help,
                path,
                record,
                line,
                column,
                found,
                expected,
                record_text,
                ..
            } = *Report::of(error);
            Err(Failure {
                code,
                message,
                path,
                record,
                line,
                column,
                texts: [help, found, expected, record_text],
                hint,
            })
        }
        Err(error) => return Err(error),
    };
    Ok(Outcome {
        continues: slice.continues(),
        result,
    })
}

fn tally_rows(table: &Table) -> Result<Found> {
    let layout = &table.store.layout;
    let owned = |cell: Cell<'_>| match cell {
        Cell::Missing => Owned::Missing,
        Cell::Int(int) => Owned::Int(int),
        Cell::Float(float) => Owned::Float(float.to_bits()),
        Cell::Bytes(bytes) => Owned::Bytes(bytes.into()),
    };
    let row = |row| {
        table.with_row(row, |block, row| {
            (0..=layout.origin())
                .map(|column| owned(block.column(column).cell(row)))
                .collect()
        })
    };
    let (rows, spelled) = (
        (0..table.row_count()).map(row).collect::<Result<_>>()?,
        (0..layout.origin())
            .map(|column| layout.has_raw_text(column))
            .collect(),
    );
    Ok(Found::Tally {
        schema: table.schema.to_string(),
        spelled,
        missing: table.missing.to_vec(),
        rows,
    })
}

impl Outcome {
    pub fn is_failure(&self) -> bool {
        self.result.is_err()
    }
}

impl Failure {
    fn error(&self, before: &Counts) -> Error {
        let kind = KINDS
            .into_iter()
            .find(|&kind| Report::new(kind, "").error().code() == self.code)
            .unwrap_or(ErrorKind::Io);
        let mut report = Report::new(kind, &self.message);
        [
            report.help,
            report.found,
            report.expected,
            report.record_text,
        ] = self.texts.clone();
        report.hint = self.hint.clone();
        (report.record, report.line) = (
            self.record.map(|record| record + before.records),
            self.line.map(|line| line + before.lines),
        );
        (report.path, report.column) = (self.path.clone(), self.column.clone());
        report.error()
    }
}

pub struct Merged {
    pub receipt: Receipt,
    pub summary: Option<(Schema, Vec<Stats>)>,
    pub tally: Option<Table>,
}

/// `outcomes` are those of all the parts of `plan`, in order. The first failure is the error.
pub fn merge(plan: &Plan, outcomes: &[Outcome]) -> Result<Merged> {
    let (context, mismatch) = (Context::new(plan)?, || {
        usage("the outcomes must be those of one job on all the parts of a scan, in order")
    });
    let (mut receipt, mut in_file) = (
        Receipt::new(plan, &context).closed(&context),
        Counts::default(),
    );
    let (mut summary, mut tally) = (None::<(Schema, Vec<Stats>)>, None);
    let whole = &mut receipt.facts;
    (whole.complete, whole.seconds) = (true, 0.0);
    for Outcome { continues, result } in outcomes {
        in_file = if *continues {
            in_file
        } else {
            Counts::default()
        };
        let (facts, found) = result.as_ref().map_err(|failure| failure.error(&in_file))?;
        match found {
            _ if !matches!(&outcomes[0].result, Ok((_, first)) if std::mem::discriminant(first) == std::mem::discriminant(found)) =>
            {
                return Err(mismatch());
            }
            Found::Count => {}
            Found::Summary { schema, columns } => {
                let (_, all) = summary
                    .get_or_insert((parse_schema(schema)?, vec![Stats::default(); columns.len()]));
                all.iter_mut()
                    .zip(columns)
                    .for_each(|(all, stats)| all.merge(stats.clone()));
            }
            Found::Tally {
                schema,
                spelled,
                missing,
                rows,
            } => {
                let schema = parse_schema(schema)?;
                let key = schema
                    .fields()
                    .iter()
                    .map(|field| field.data_type())
                    .zip(spelled.iter().copied())
                    .take(schema.fields().len() - 1);
                let layout = Layout::new(key.chain([Layout::NUMBER]));
                let (writer, first_layout, ..) = tally.get_or_insert_with(|| {
                    (
                        StoreWriter::new(&layout, Share::RESULT, &context),
                        layout.clone(),
                        schema,
                        missing.clone(),
                    )
                });
                if layout != *first_layout
                    || rows.iter().any(|row| row.len() != layout.origin() + 1)
                {
                    return Err(mismatch());
                }
                rows.iter()
                    .try_for_each(|row| push_row(writer, row, whole.counts.scanned_rows))?;
            }
        }
        in_file += facts.counts;
        whole.counts += facts.counts;
        check_kept_rows(&plan.limits, &whole.counts)?;
        check_scanned(&plan.limits, &whole.counts)?;
        whole
            .sources
            .extend(facts.sources.iter().filter(|_| !continues).cloned());
        (whole.peak_bytes, whole.threads) = (
            whole.peak_bytes.max(facts.peak_bytes),
            whole.threads.max(facts.threads),
        );
        (whole.spilled_bytes, whole.seconds) = (
            whole.spilled_bytes + facts.spilled_bytes,
            whole.seconds + facts.seconds,
        );
        whole.simd.clone_from(&facts.simd);
    }
    let tally = tally.map(|(writer, _, schema, missing)| {
        let (mut fields, shared) = (schema.fields().to_vec(), Arc::new(receipt.clone()));
        let count = fields
            .pop()
            .map(|count| tamis_core::schema::Field::new(count.name(), Layout::NUMBER.0));
        let key: Vec<String> = fields.iter().map(|field| field.name().into()).collect();
        let parts = Table::new(
            writer.finish()?,
            Schema::new(fields.into_iter().chain(count).collect())?,
            missing.into(),
            shared.clone(),
        );
        let mut table = group::tally(&parts.plan(), &key, Some(key.len()))?;
        table.receipt = shared;
        Ok::<_, Error>(table)
    });
    Ok(Merged {
        tally: tally.transpose()?,
        receipt,
        summary,
    })
}

fn push_row(writer: &mut StoreWriter<'_>, row: &[Owned], rows_before: u64) -> Result<()> {
    writer.push_with(|block| {
        row.iter().enumerate().try_for_each(|(column, owned)| {
            let cell = match owned {
                Owned::Missing => Cell::Missing,
                Owned::Int(origin) if column + 1 == row.len() => {
                    Cell::Int(origin.saturating_add(rows_before.into()))
                }
                Owned::Int(int) => Cell::Int(*int),
                Owned::Float(bits) => Cell::Float(f64::from_bits(*bits)),
                Owned::Bytes(bytes) => Cell::Bytes(bytes),
            };
            block.set(column, 0, cell)
        })
    })
}

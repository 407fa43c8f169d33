//! Combines the outcomes of all the parts into the result of the whole scan.
//!
//! **Outcomes must be merged in the order of their parts.** The position of a fault, the origin of
//! a row and the point at which a limit is exceeded all depend on the parts before.

use std::{mem, sync::Arc};

use tamis_core::{
    Result,
    schema::{Field, Schema},
    types::DataType,
    value::Cell,
};
use tamis_parser::syntax::parse_schema;

use super::{
    error::PartError,
    outcome::{Found, Outcome, OwnedCell},
};
use crate::{
    exec::{
        commit::{check_kept_rows, check_scanned},
        table::Table,
    },
    ops::{group, summary::Stats},
    plan::Plan,
    runtime::{
        context::Context,
        counts::Counts,
        memory::Share,
        receipt::{Facts, Receipt},
    },
    storage::{Layout, StoreWriter},
};

/// The result of a whole scan that was run in parts.
pub struct Merged {
    /// What the parts read and kept, together.
    pub receipt: Receipt,
    /// The selected columns and their statistics, if the job was to summarize.
    pub summary: Option<(Schema, Vec<Stats>)>,
    /// The keys and their counts, if the job was to tally.
    pub tally: Option<Table>,
}

/// Merges the outcomes of all the parts of `plan`, in order. The first failure is the error.
pub fn merge(plan: &Plan, outcomes: &[Outcome]) -> Result<Merged> {
    let context = Context::new(plan)?;
    let mut receipt = Receipt::new(plan, &context).closed(&context);
    receipt.facts.complete = true;
    receipt.facts.seconds = 0.0;
    let mut read_in_file = Counts::default();
    let mut first_job = None;
    let mut summary = None;
    let mut tallies = None;
    for outcome in outcomes {
        if !outcome.continues {
            read_in_file = Counts::default();
        }
        let (facts, found) = match &outcome.result {
            Ok(success) => success,
            Err(failure) => return Err(failure.to_error(&read_in_file)),
        };
        let job = mem::discriminant(found);
        if *first_job.get_or_insert(job) != job {
            return Err(PartError::MismatchedOutcomes.into());
        }
        match found {
            Found::Count => {}
            Found::Summary { schema, columns } => {
                let empty = (parse_schema(schema)?, vec![Stats::default(); columns.len()]);
                let (_, totals) = summary.get_or_insert(empty);
                for (total, stats) in totals.iter_mut().zip(columns) {
                    total.merge(stats.clone());
                }
            }
            Found::Tally {
                schema,
                has_raw_text,
                missing,
                rows,
            } => {
                let schema = parse_schema(schema)?;
                let layout = tally_layout(&schema, has_raw_text);
                let tallies = tallies.get_or_insert_with(|| PartTallies {
                    writer: StoreWriter::new(&layout, Share::RESULT, &context),
                    layout: layout.clone(),
                    schema,
                    missing: missing.clone(),
                });
                tallies.append(&layout, rows, receipt.facts.counts.scanned_rows)?;
            }
        }
        read_in_file += facts.counts;
        add_facts(&mut receipt.facts, facts, outcome.continues);
        check_kept_rows(&plan.limits, &receipt.facts.counts)?;
        check_scanned(&plan.limits, &receipt.facts.counts)?;
    }
    let tally = match tallies {
        Some(tallies) => Some(tallies.finish(Arc::new(receipt.clone()))?),
        None => None,
    };
    Ok(Merged {
        receipt,
        summary,
        tally,
    })
}

/// Adds the facts of one part to those of the whole. A file is listed only by its first part.
fn add_facts(whole: &mut Facts, part: &Facts, continues_file: bool) {
    whole.counts += part.counts;
    if !continues_file {
        whole.sources.extend_from_slice(&part.sources);
    }
    whole.peak_bytes = whole.peak_bytes.max(part.peak_bytes);
    whole.threads = whole.threads.max(part.threads);
    whole.spilled_bytes += part.spilled_bytes;
    whole.seconds += part.seconds;
    whole.simd.clone_from(&part.simd);
}

/// The layout of a tally: its key, and then its count as a plain number.
fn tally_layout(schema: &Schema, has_raw_text: &[bool]) -> Arc<Layout> {
    let key_len = schema.fields().len() - 1;
    let types = schema.fields().iter().map(|field| field.data_type());
    let key = types.zip(has_raw_text.iter().copied()).take(key_len);
    Layout::new(key.chain([Layout::NUMBER]))
}

/// The rows of the tallies of all the parts, one after another.
struct PartTallies<'a> {
    writer: StoreWriter<'a>,
    layout: Arc<Layout>,
    schema: Schema,
    missing: Vec<u8>,
}

impl PartTallies<'_> {
    /// Adds the tally of a part that starts after `rows_before` rows of the scan.
    fn append(&mut self, layout: &Layout, rows: &[Vec<OwnedCell>], rows_before: u64) -> Result<()> {
        let origin_column = layout.origin();
        if *layout != *self.layout || rows.iter().any(|row| row.len() != origin_column + 1) {
            return Err(PartError::MismatchedOutcomes.into());
        }
        for row in rows {
            self.writer.push_with(|block| {
                for (column, cell) in row.iter().enumerate() {
                    let cell = match cell.as_cell() {
                        Cell::Int(origin) if column == origin_column => {
                            Cell::Int(origin.saturating_add(rows_before.into()))
                        }
                        cell => cell,
                    };
                    block.set(column, 0, cell)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Tallies the rows again, each weighted by its count.
    fn finish(self, receipt: Arc<Receipt>) -> Result<Table> {
        let mut fields = self.schema.fields().to_vec();
        let count = fields.pop();
        let key: Vec<String> = fields.iter().map(|field| field.name().into()).collect();
        if let Some(count) = count {
            fields.push(Field::new(count.name(), DataType::UInt64));
        }
        let store = self.writer.finish()?;
        let parts = Table::new(
            store,
            Schema::new(fields)?,
            self.missing.into(),
            receipt.clone(),
        );
        let mut table = group::tally(&parts.plan(), &key, Some(key.len()))?;
        table.receipt = receipt;
        Ok(table)
    }
}

//! Kept rows as the blocks of a table.

use std::sync::Arc;

use tamis_core::{
    ErrorKind, Result, bits,
    budget::Buffer,
    column::Values,
    error::{Fault, Report},
    name::Name,
    schema::Schema,
    value::Cell,
};

use super::{
    batch::Batch,
    binding::Binding,
    collapse::Collapser,
    sink::{Outlet, Piece, Reads, Rows, Sink},
};
use crate::{
    runtime::{context::Context, memory::MemoryPlan, pool::Flow},
    storage::{Block, Layout},
};

/// What is gathered: the columns to show, the values of any key columns, a weight if it collapses,
/// and the origin.
pub struct Gathering {
    /// The source's column for each column of a block.
    columns: Vec<usize>,
    pub layout: Arc<Layout>,
    /// The columns of a block that hold the key.
    pub keys: Vec<usize>,
    rule: KeyRule,
    schema: Schema,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRule {
    Any,
    /// A missing key is an error.
    Present,
    /// Rows of one batch with the same key may come as the first of them, weighted by their number.
    Collapse,
}

impl Gathering {
    /// The selected columns, as values.
    pub fn values(binding: &Binding) -> Self {
        Self::with(
            binding,
            binding
                .select
                .iter()
                .map(|&column| (column, false))
                .collect(),
            &[],
            KeyRule::Any,
        )
    }

    /// The `shown` columns, with their spelling if they have one.
    pub fn spelled(binding: &Binding, shown: &[usize], keys: &[usize], rule: KeyRule) -> Self {
        Self::with(
            binding,
            shown
                .iter()
                .map(|&column| (column, binding.has_raw_text(column)))
                .collect(),
            keys,
            rule,
        )
    }

    fn with(
        binding: &Binding,
        mut held: Vec<(usize, bool)>,
        keys: &[usize],
        rule: KeyRule,
    ) -> Self {
        let mut places = vec![None; binding.schema.fields().len()];
        held.iter()
            .enumerate()
            .filter(|(_, (_, spelled))| !spelled)
            .for_each(|(place, (column, _))| places[*column] = Some(place));
        let place = |&column: &usize| {
            places[column].unwrap_or_else(|| {
                held.push((column, false));
                held.len() - 1
            })
        };
        let keys = keys.iter().map(place).collect();
        let kinds = held
            .iter()
            .map(|&(column, spelled)| (binding.schema.fields()[column].data_type(), spelled));
        let layout =
            Layout::new(kinds.chain((rule == KeyRule::Collapse).then_some(Layout::NUMBER)));
        Self {
            columns: held.iter().map(|held| held.0).collect(),
            layout,
            keys,
            rule,
            schema: binding.schema.clone(),
        }
    }

    fn check_keys(&self, batch: &dyn Batch, keep: &[u64]) -> Result<()> {
        let first_gap = |column: usize| {
            let values = batch.column(column);
            keep.iter().enumerate().find_map(|(index, kept)| {
                Some((
                    64 * index + bits::ones(kept & !values.present_word(index)).next()?,
                    column,
                ))
            })
        };
        let Some((row, column)) = self
            .keys
            .iter()
            .filter_map(|&key| first_gap(self.columns[key]))
            .min()
        else {
            return Ok(());
        };
        let name = self.schema.fields()[column].name();
        let mut report = Report::new(ErrorKind::Data(Fault::Key), "the key is missing");
        (report.record, report.column) = (Some(batch.record(row)), Some((column + 1, name.into())));
        let help = format_args!(
            "give it a value with --fill, or leave such rows out with --where '{} is present' (or --drop-missing, if it is selected)",
            Name(name)
        );
        Err(report.help(help).error())
    }
}

pub struct Gather<'a> {
    gathering: &'a Gathering,
    block: Block,
    most_bytes: usize,
    rows: Buffer<u32>,
    collapser: Option<Collapser>,
    scratch: Buffer<u8>,
    is_placed: bool,
}

impl<'a> Gather<'a> {
    pub fn new(gathering: &'a Gathering, context: &Context, memory: MemoryPlan) -> Result<Self> {
        let budget = &context.budget;
        let (block, rows) = (
            Block::open(&gathering.layout, memory, budget)?,
            Buffer::with_capacity(budget, memory.batch_rows)?,
        );
        let collapser = (gathering.rule == KeyRule::Collapse)
            .then(|| Collapser::new(memory.batch_rows, budget))
            .transpose()?;
        Ok(Self {
            gathering,
            block,
            most_bytes: memory.block_bytes(),
            rows,
            collapser,
            scratch: Buffer::new(budget),
            is_placed: false,
        })
    }
}

impl Sink for Gather<'_> {
    fn reads(&self) -> Reads<'_> {
        Reads {
            columns: &self.gathering.columns,
            values: true,
            text: true,
        }
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        if rows.kept == 0 {
            return Ok(());
        }
        let Gathering {
            columns,
            layout,
            keys,
            rule,
            ..
        } = self.gathering;
        let loaded = || {
            columns
                .iter()
                .enumerate()
                .filter(|(at, _)| !layout.has_raw_text(*at))
                .map(|(_, &column)| column)
        };
        loaded().try_for_each(|column| batch.load(column, rows.keep))?;
        if *rule == KeyRule::Present {
            self.gathering.check_keys(batch, rows.keep)?;
        }
        self.rows.clear();
        let numbers = self.rows.room(rows.kept)?;
        bits::rows(rows.keep).for_each(|row| numbers.push(row as u32));
        if let Some(collapser) = &mut self.collapser {
            collapser.collapse(
                keys.iter().map(|&key| batch.column(columns[key])),
                &mut self.rows,
            );
        }
        let (origins, has_gaps) = (batch.origins(), bits::count(rows.live) < batch.rows());
        self.is_placed = origins.is_some();
        let mut done = 0;
        while done < self.rows.len() {
            let mut next = &self.rows[done..self.rows.len().min(done + self.block.room())];
            // A dictionary may stand for far more bytes than a block should hold.
            let bytes = |rows: &[u32]| -> usize {
                let of = |column| {
                    if let Values::Bytes(bytes) = batch.column(column).values {
                        rows.iter().map(|&row| bytes.get(row as usize).len()).sum()
                    } else {
                        0
                    }
                };
                loaded().map(of).sum()
            };
            while next.len() > 1 && bytes(next) > self.most_bytes {
                next = &next[..next.len() / 2];
            }
            for (at, &column) in columns.iter().enumerate() {
                match batch.raw_text(column).filter(|_| layout.has_raw_text(at)) {
                    Some(spelling) => {
                        self.block
                            .copy_spelling(at, &spelling, next, &mut self.scratch)?
                    }
                    None => self.block.copy(at, batch.column(column), next)?,
                }
            }
            if let Some(collapser) = &self.collapser {
                next.iter().enumerate().try_for_each(|(offset, &row)| {
                    self.block.set(
                        columns.len(),
                        offset,
                        Cell::Int(collapser.weight(row).into()),
                    )
                })?;
            }
            let live_before = |row: usize| {
                bits::count(&rows.live[..row / 64])
                    + (rows.live[row / 64] & bits::low_bits(row % 64)).count_ones() as usize
            };
            let origin = |row: usize| {
                origins.map_or_else(
                    || rows.before + if has_gaps { live_before(row) } else { row } as u64,
                    |origins| origins[row],
                )
            };
            self.block.set_numbers(
                layout.origin(),
                next.iter().map(|&row| origin(row as usize)),
            );
            self.block.advance(next.len());
            done += next.len();
            if self.block.is_full() {
                self.flush(outlet)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.block.seal()?.map_or(Ok(()), |block| {
            outlet.emit(Piece::Block {
                block,
                is_placed: self.is_placed,
            })
        })
    }
}

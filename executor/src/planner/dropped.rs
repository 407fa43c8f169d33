//! Writes the rows that a run reads, and that are in neither its result nor its rejects. The source
//! is read once, and the rows keep its order.
//!
//! If only the first pass drops rows, they go straight to the file. Otherwise that pass stores
//! every row, the last pass marks the origins of those that it keeps, and the others are written at
//! the end. So **no operator needs to say which rows it has left out**. A row that goes into an
//! aggregate counts as kept.

use std::{
    cell::RefCell,
    path::Path,
    rc::Rc,
    sync::{Arc, Mutex},
};

use tamis_core::{Result, bits, bits::WORD_ROWS, budget::Buffer, schema::Schema, sync::lock};

use super::{lower::Phase, query::Query};
use crate::{
    exec::{
        batch::Batch,
        binding::Binding,
        commit::Delivery,
        gather::{Gather, GatherSpec},
        pass::Pass,
        run::{Request, Run, Sides},
        side::{SideOutput, Takes},
        sink::{Outlet, Reads, Rows, Sink},
        source::{Reading, RunOptions},
        table::Table,
    },
    formats::{DroppedFile, Format, output_format},
    io::{guard::reserve, output::is_stream},
    plan::{Gate, Role, Step},
    runtime::{
        context::Context,
        memory::{MemoryPlan, Share},
        pool::Flow,
        receipt::Receipt,
    },
    storage::StoreWriter,
};

/// The dropped rows of one run.
pub(super) struct DroppedRows<'a> {
    query: &'a Query,
    path: &'a Path,
    context: &'a Arc<Context>,
    /// The last phase whose rows are records of the source, or 0 if none after the first drops any.
    last_phase: usize,
    file: Option<Rc<DroppedFile>>,
    stored: Option<Rc<StoredRows<'a>>>,
    kept: Rc<KeptOrigins>,
}

impl<'a> DroppedRows<'a> {
    /// There are none unless the query names a file. It adds what they need to the `options` of the
    /// phases.
    pub fn plan(
        query: &'a Query,
        phases: &[Phase],
        options: &mut [RunOptions],
        context: &'a Arc<Context>,
    ) -> Result<Option<Self>> {
        let reads_rows = options[0].reading == Reading::Rows;
        let Some(path) = query.hooks.dropped.as_deref().filter(|_| reads_rows) else {
            return Ok(None);
        };
        reserve(&context.transaction, path, Role::Dropped)?;
        let passing = phases.iter().map_while(|phase| phase.operator.as_ref());
        let passing: Vec<_> = passing.take_while(|own| own.passes_rows()).collect();
        let mut later_steps = phases[1..=passing.len()].iter().flat_map(|own| &own.steps);
        let drops_later =
            passing.iter().any(|own| own.drops_rows()) || later_steps.any(Step::is_filter);
        let last_phase = if drops_later { passing.len() } else { 0 };

        let is_columnar = output_format(Format::of_path(path)?).is_columnar();
        options[0].needs_values |= is_columnar;
        options[0].holds_rows |= is_columnar;
        options[0].irrevocable |= is_stream(path) && !drops_later;
        for options in &mut options[..last_phase] {
            options.ignores_row_numbers = false;
        }
        Ok(Some(Self {
            query,
            path,
            context,
            last_phase,
            file: None,
            stored: None,
            kept: Rc::new(KeptOrigins(Mutex::new(Buffer::new(&context.budget)))),
        }))
    }

    /// The side output that a phase must feed. Each attempt gets a new one.
    pub fn side_output(
        &mut self,
        phase: usize,
        binding: &Binding,
    ) -> Result<Option<Rc<dyn SideOutput + 'a>>> {
        Ok(Some(match phase {
            0 if self.last_phase == 0 => {
                self.file = None;
                let file = DroppedFile::create(self.path, self.query, binding, self.context)?;
                self.file.insert(Rc::new(file)).clone()
            }
            0 => self
                .stored
                .insert(Rc::new(StoredRows::new(binding, self.context)))
                .clone(),
            _ if phase == self.last_phase => self.kept.clone(),
            _ => return Ok(None),
        }))
    }

    /// Ends the file, and hands it to the transaction.
    pub fn finish(mut self) -> Result<()> {
        if let Some(stored) = self.stored.take().and_then(Rc::into_inner) {
            let store = stored.writer.into_inner().finish()?;
            let receipt = Arc::new(Receipt::new(self.query, self.context));
            self.write_unmarked(&mut Table::new(
                store,
                stored.schema,
                stored.missing,
                receipt,
            ))?;
        }
        match &self.file {
            Some(file) => self.context.transaction.add(Role::Dropped, file.finish()?),
            None => Ok(()),
        }
    }

    fn write_unmarked(&mut self, table: &mut Table) -> Result<()> {
        let mut plan = self.query.with_steps(Vec::new());
        plan.gate = Gate::default();
        plan.limits = plan.limits.resources();
        let request = Request {
            context: self.context,
            pass: &Pass::new(plan),
            options: &RunOptions {
                holds_rows: true,
                ..RunOptions::default()
            },
        };
        let kept = lock(&self.kept.0);
        request.execute(table, &mut |_| Ok(Sides::default()), &mut |run| {
            let Run {
                context, memory, ..
            } = *run;
            let file = Rc::new(DroppedFile::create(
                self.path,
                self.query,
                run.binding,
                context,
            )?);
            let new_sink = || {
                Ok(Unmarked {
                    inner: file.sink(context, memory)?,
                    marks: &kept,
                    mask: Buffer::new(&context.budget),
                })
            };
            run.drive(new_sink, |delivery| file.write(delivery).map(|()| true))?;
            self.file = Some(file);
            Ok(())
        })?;
        Ok(())
    }
}

/// Every row of the first pass, as it was written.
struct StoredRows<'a> {
    spec: GatherSpec,
    writer: RefCell<StoreWriter<'a>>,
    schema: Schema,
    /// The source's token for a missing value.
    missing: Arc<[u8]>,
}

impl<'a> StoredRows<'a> {
    fn new(binding: &Binding, context: &'a Context) -> Self {
        let spec = GatherSpec::as_written(binding);
        Self {
            writer: StoreWriter::new(&spec.layout, Share::ROW_NUMBERS, context).into(),
            spec,
            schema: binding.output.clone(),
            missing: binding.source.missing.clone(),
        }
    }
}

impl SideOutput for StoredRows<'_> {
    fn takes(&self) -> Takes {
        Takes::All
    }

    fn sink(&self, context: &Context, memory: MemoryPlan) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(Gather::new(&self.spec, context, memory)?))
    }

    fn write(&self, delivery: Delivery<'_>) -> Result<()> {
        match delivery {
            Delivery::Block(block) => self.writer.borrow_mut().push(block),
            _ => Ok(()),
        }
    }
}

/// A bit for each row of the source, which is set if the row is kept.
struct KeptOrigins(Mutex<Buffer<u64>>);

impl SideOutput for KeptOrigins {
    fn takes(&self) -> Takes {
        Takes::Kept
    }

    fn sink(&self, _: &Context, _: MemoryPlan) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(self))
    }

    fn write(&self, _: Delivery<'_>) -> Result<()> {
        Ok(())
    }
}

impl Sink for &KeptOrigins {
    fn reads(&self) -> Reads<'_> {
        Reads::values(&[])
    }

    fn add_batch(&mut self, batch: &mut dyn Batch, rows: Rows<'_>, _: &mut dyn Outlet) -> Flow {
        let origins = stored_origins(batch);
        let mut marks = lock(&self.0);
        for row in bits::rows(rows.keep) {
            let origin = origins[row] as usize;
            if marks.len() <= origin / WORD_ROWS {
                marks.resize(origin / WORD_ROWS + 1, 0)?;
            }
            marks[origin / WORD_ROWS] |= 1 << (origin % WORD_ROWS);
        }
        Ok(())
    }
}

fn stored_origins(batch: &dyn Batch) -> &[u64] {
    batch.origins().expect("stored rows have their origins")
}

/// Passes on the rows whose origins have no mark.
struct Unmarked<'a> {
    inner: Box<dyn Sink + 'a>,
    marks: &'a [u64],
    mask: Buffer<u64>,
}

impl Sink for Unmarked<'_> {
    fn reads(&self) -> Reads<'_> {
        self.inner.reads()
    }

    fn add_batch(
        &mut self,
        batch: &mut dyn Batch,
        rows: Rows<'_>,
        outlet: &mut dyn Outlet,
    ) -> Flow {
        self.mask.clear();
        self.mask.extend(rows.keep)?;
        for (row, &origin) in stored_origins(batch).iter().enumerate() {
            let origin = origin as usize;
            let word = self.marks.get(origin / WORD_ROWS).unwrap_or(&0);
            let is_marked = word >> (origin % WORD_ROWS) & 1;
            self.mask[row / WORD_ROWS] &= !(is_marked << (row % WORD_ROWS));
        }
        let unmarked = Rows {
            keep: &self.mask,
            kept: bits::count(&self.mask),
            ..rows
        };
        self.inner.add_batch(batch, unmarked, outlet)
    }

    fn flush(&mut self, outlet: &mut dyn Outlet) -> Flow {
        self.inner.flush(outlet)
    }
}

//! Parquet files as one source. Each row group is a task.

use crate::{formats::format::OpenRequest, plan::Slice};
use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use parquet::basic::{LogicalType, Type as Physical};
use tamis_core::{
    ErrorKind, Result,
    arena::Arena,
    bits,
    budget::Buffer,
    decoded::Slots,
    error::{Fault, Report},
    name::Name,
    schema::{Field, Schema, carried, type_text},
    types::{DataType, PhysicalType, traits},
};
use tamis_vm::{bounds::PruneDecision, machine::ColumnProvider};

use super::{
    batch::{Group, GroupBatch, Home},
    columns::{Access, Columns},
    cursor::Cursor,
    file::{ParquetFile, Reads},
    folders,
    skipping::Skipper,
};
use crate::{
    exec::{
        binding::Binding,
        worker::{Worker, WorkerPool},
    },
    io::input::{InputFile, list_files},
    runtime::{context::Context, pool::Flow},
};
use tamis_core::sync::lock;

use crate::exec::position::FilePosition;

use crate::{
    plan::{Files, Plan},
    runtime::receipt::InputFacts,
};

use crate::exec::{columns::SourceColumns, source::Source};

pub struct ParquetSource {
    files: Arc<Files>,
    context: Arc<Context>,
    entries: Vec<InputFile>,
    first: Arc<ParquetFile>,
    shape: SourceColumns,
    skipping: bool,
    reads_all: bool,
    digests: bool,
    facts: Vec<InputFacts>,
}

/// A file, and where the source's columns lie in it.
struct Opened {
    file: Arc<ParquetFile>,
    homes: Vec<Home>,
}

/// Hands out row groups in order.
#[derive(Default)]
struct Walk {
    next_entry: usize,
    opened: Option<Arc<Opened>>,
    groups: Range<usize>,
    first_row: u64,
    facts: Vec<InputFacts>,
}

fn is_stamp(data_type: DataType) -> bool {
    matches!(
        data_type,
        DataType::DateTime(_) | DataType::LocalDateTime(_)
    )
}

/// Whether a column has the type that holds nothing but gaps.
fn is_void(file: &ParquetFile, access: &Access) -> bool {
    let leaves = file.metadata.file_metadata().schema_descr().columns();
    matches!(access, Access::Leaf(leaf) if leaves[*leaf].logical_type_ref() == Some(&LogicalType::Unknown) && leaves[*leaf].max_def_level() > 0)
}

/// Whether a column of the file can be read as `wanted`. Only INT96 and a column of gaps leave a
/// choice.
fn suits(file: &ParquetFile, (own, access): &(Field, Access), wanted: DataType) -> bool {
    let is_int96 = |leaf: usize| {
        file.metadata
            .file_metadata()
            .schema_descr()
            .column(leaf)
            .physical_type()
            == Physical::INT96
    };
    own.data_type() == wanted
        || is_void(file, access)
        || matches!(access, Access::Leaf(leaf) if is_int96(*leaf) && is_stamp(wanted))
}

impl ParquetSource {
    pub fn open(request: OpenRequest<'_>) -> Result<Self> {
        let OpenRequest {
            plan,
            files,
            context,
            options,
        } = request;
        let mut entries = list_files(&files.inputs)?;
        files
            .slice
            .iter()
            .for_each(|slice| entries[0].depth = slice.depth);
        let first = Arc::new(ParquetFile::open(&entries[0], context)?);
        let (all, visible) = (&first.columns.all, first.columns.visible);
        let keys = folders::fields(&entries)
            .into_iter()
            .filter(|key| all.iter().all(|(field, _)| field.name() != key.name()));
        // A later file may allow gaps where the first does not.
        let own = |(field, _): &(Field, _)| {
            field
                .clone()
                .with_nullable(field.is_nullable() || entries.len() > 1)
        };
        let mut fields: Vec<Field> = all[..visible].iter().map(own).chain(keys).collect();
        let (visible, inner) = (fields.len(), all[visible..].iter().map(own));
        if let Some(declared) = &files.schema {
            fields.sort_by_key(|field| declared.position(field.name()).unwrap_or(usize::MAX));
        }
        fields.extend(inner);
        let found =
            Schema::new(fields.clone()).map_err(|error| entries[0].name(super::damaged(error)))?;
        let in_file: HashMap<&str, _> =
            all.iter().map(|column| (column.0.name(), column)).collect();
        for declared in files
            .schema
            .iter()
            .flat_map(Schema::fields)
            .chain(&files.types)
        {
            let field = &mut fields[found
                .find(declared.name(), ErrorKind::Schema)
                .map_err(|report| report.in_file(first.path.as_deref()))?];
            if in_file
                .get(field.name())
                .is_some_and(|column| !suits(&first, column, declared.data_type()))
            {
                let message = format!(
                    "{} is {} in the file, and only its unit can be declared",
                    Name(field.name()),
                    field.data_type()
                );
                return Err(Report::new(ErrorKind::Schema, message)
                    .in_file(first.path.as_deref())
                    .error());
            }
            let nullable = declared.is_nullable() || field.is_nullable();
            *field = if declared.data_type() == DataType::Nested {
                field.clone()
            } else {
                declared.clone()
            }
            .with_nullable(nullable);
        }
        let missing = files
            .dialect
            .missing
            .as_ref()
            .and_then(|tokens| tokens.first())
            .map_or(&[][..], |token| token.as_bytes());
        tamis_parser::dialect::Rules::new(&files.dialect)?;
        let shape = SourceColumns {
            visible,
            missing: missing.into(),
            ..SourceColumns::of(Schema::new(fields)?)
        };
        let (files, context, facts) = (files.clone(), context.clone(), Vec::new());
        Ok(Self {
            files,
            context,
            entries,
            first,
            shape,
            skipping: plan.skipping,
            reads_all: options.is_tolerant(plan),
            digests: plan.digests,
            facts,
        })
    }

    /// The columns as they were found, declared, so that parts of the source can be read on their
    /// own.
    pub fn declared(&self, plan: &Plan) -> Result<Files> {
        Binding::new(plan, self.shape.clone())?;
        let schema = Some(self.shape.schema.clone());
        Ok(Files {
            schema,
            dialect: self.files.dialect.clone(),
            ..Files::default()
        })
    }

    /// The row groups of a file, in shares of about `bytes`.
    pub fn slices(&self, entry: &InputFile, bytes: u64) -> Result<Vec<Slice>> {
        let file = Arc::new(ParquetFile::open(entry, &self.context)?);
        self.homes(entry, &file)
            .map_err(|error| entry.name(error))?;
        let (mut shares, mut start, mut held) = (Vec::new(), 0, 0u64);
        for (end, group) in (1..).zip(file.metadata.row_groups()) {
            held = group.columns().iter().fold(held, |held, chunk| {
                held.saturating_add(chunk.compressed_size() as u64)
            });
            if held >= bytes && end < file.metadata.num_row_groups() as u64 {
                shares.push(start..end);
                (start, held) = (end, 0);
            }
        }
        shares.push(start..file.metadata.num_row_groups() as u64);
        let slice = |range| Slice {
            identity: file.file.identity(),
            range: Some(range),
            rows_start: None,
            depth: entry.depth,
        };
        Ok(shares.into_iter().map(slice).collect())
    }

    fn homes(&self, entry: &InputFile, file: &ParquetFile) -> Result<Vec<Home>> {
        let (Columns { all, visible }, keys) = (&file.columns, folders::pairs(entry));
        let mismatch = |name: &str, expected: String, found: String| {
            Report::mismatch(
                Fault::Header,
                format_args!("{expected} for the column {}, as in the first file", Name(name)),
                found,
            )
            .help(
                "files are read together only if their columns agree; --type declares one that the first file leaves \
                 empty",
            )
            .error()
        };
        if let Some((extra, _)) = all[..*visible]
            .iter()
            .find(|(field, _)| self.shape.schema.position(field.name()).is_none())
        {
            return Err(mismatch(extra.name(), "nothing".into(), type_text(extra)));
        }
        let by_name: HashMap<&str, _> =
            all.iter().map(|column| (column.0.name(), column)).collect();
        let is_declared = |name: &str| {
            self.files.types.iter().any(|field| field.name() == name)
                || self
                    .files
                    .schema
                    .as_ref()
                    .is_some_and(|schema| schema.position(name).is_some())
        };
        let home = |wanted: &Field| match (
            by_name.get(wanted.name()),
            keys.iter().rfind(|(key, _)| key == wanted.name()),
        ) {
            (Some((_, access)), _) if is_void(file, access) => {
                folders::cell(None, wanted).map(|_| Home::Folder(None))
            }
            (Some(column @ (own, access)), _) => {
                let same_shape = carried::<arrow_schema::DataType>(own) == carried(wanted);
                // A declaration may add a unit or drop one, but not put one in the place of
                // another.
                let same_unit = own.unit() == wanted.unit()
                    || (own.unit().and(wanted.unit()).is_none() && is_declared(wanted.name()));
                let is_alike = suits(file, column, wanted.data_type()) && same_shape && same_unit;
                let found = if same_shape {
                    type_text(own)
                } else {
                    format!("{} of another shape", type_text(own))
                };
                if is_alike {
                    Ok(Home::File(access.clone()))
                } else {
                    Err(mismatch(wanted.name(), type_text(wanted), found))
                }
            }
            (None, Some((_, text))) => {
                folders::cell(text.as_deref(), wanted).map(|_| Home::Folder(text.clone()))
            }
            (None, None) => Err(mismatch(
                wanted.name(),
                type_text(wanted),
                "no such column".into(),
            )),
        };
        self.shape.schema.fields().iter().map(home).collect()
    }

    /// The next row group: its file, its number and the rows of the file before it.
    fn next_group(
        &self,
        walk: &mut Walk,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Result<Option<(Arc<Opened>, usize, u64)>> {
        loop {
            if let (Some(opened), Some(number)) = (&walk.opened, walk.groups.next()) {
                let first_row = walk.first_row;
                walk.first_row += opened.file.metadata.row_group(number).num_rows() as u64;
                return Ok(Some((opened.clone(), number, first_row)));
            }
            let Some(entry) = self.entries.get(walk.next_entry) else {
                return Ok(None);
            };
            walk.opened = None;
            self.context.check()?;
            let file = if walk.next_entry == 0 {
                self.first.clone()
            } else {
                Arc::new(ParquetFile::open(entry, &self.context)?)
            };
            let (groups, slice) = (file.metadata.num_row_groups(), self.files.slice.as_ref());
            slice
                .map(|slice| file.file.check_slice(slice))
                .transpose()
                .map_err(|error| entry.name(error))?;
            let share = slice
                .and_then(|slice| slice.range.clone())
                .unwrap_or(0..u64::MAX);
            walk.groups =
                share.start.min(groups as u64) as usize..share.end.min(groups as u64) as usize;
            walk.first_row = file.metadata.row_groups()[..walk.groups.start]
                .iter()
                .map(|group| group.num_rows() as u64)
                .sum();
            let blake3 = self
                .digests
                .then(|| file.file.digest(&self.context))
                .transpose()
                .map_err(|error| entry.name(error))?;
            walk.facts.push(InputFacts {
                path: entry.path.clone(),
                bytes: file.file.size(),
                blake3,
            });
            worker.counts().bytes_read += file.footer_bytes;
            walk.opened = Some(Arc::new(Opened {
                homes: self
                    .homes(entry, &file)
                    .map_err(|error| entry.name(error))?,
                file,
            }));
            walk.next_entry += 1;
        }
    }

    /// The columns that a run may read.
    fn used(&self, binding: &Binding) -> Vec<usize> {
        let mut used: Vec<usize> = binding
            .program
            .columns()
            .iter()
            .chain(&binding.select)
            .chain(binding.changes.keys())
            .copied()
            .collect();
        used.sort_unstable();
        used.dedup();
        used
    }

    fn read_group(
        &self,
        opened: &Opened,
        (number, first_row): (usize, u64),
        binding: &Binding,
        arena: &mut Arena,
        worker: &mut Worker<'_, '_, '_>,
    ) -> Flow {
        let (budget, schema, memory, used) = (
            &worker.context.budget,
            &self.shape.schema,
            worker.memory,
            self.used(binding),
        );
        let mut group = Group {
            reads: Reads::new(&opened.file, worker.context),
            number,
            first_row,
            schema,
            homes: &opened.homes,
            share: memory.cursor_bytes() / used.len(),
            cursors: Buffer::collect(budget, schema.fields().iter().map(|_| Ok(None)))?,
            verdicts: Buffer::filled(budget, binding.program.kernels().len(), PruneDecision::OPEN)?,
        };
        let _cursors = budget.charge(used.len() * (size_of::<Cursor>() + 512))?;
        // A conversion that overflows is an error even in a row that the filter rejects, and only a
        // float can overflow.
        let may_overflow = binding.changes.iter().any(|(&column, change)| {
            change.converts()
                && traits(schema.fields()[column].data_type()).physical_type == PhysicalType::F64
        });
        let stretches = if self.skipping && !may_overflow && !self.reads_all && group.rows() > 0 {
            Skipper {
                group: &mut group,
                binding,
                counts: worker.counts(),
            }
            .stretches()?
        } else {
            Buffer::filled(budget, 1, (0..group.rows(), false))?
        };
        // The footer alone cannot mix two versions of a file.
        let has_read = !stretches.is_empty() || group.reads.bytes.load(Relaxed) > 0;
        worker.counts().row_groups += 1;
        worker.counts().row_groups_skipped += u64::from(stretches.is_empty());
        let bytes: u64 = used
            .iter()
            .filter_map(|&column| group.leaf(column))
            .map(|(_, chunk, _)| {
                chunk.uncompressed_size().max(0) as u64 / group.rows().max(1) as u64
            })
            .fold(0, u64::saturating_add);
        let batch_rows = (memory.decoded_batch_bytes() as u64
            / bytes.saturating_add(8 * used.len() as u64))
        .clamp(1, memory.batch_rows as u64) as usize;
        let (mut done, mut everything) =
            (0, Buffer::filled(budget, bits::words_for(batch_rows), 0)?);
        for (stretch, is_proved) in stretches.iter() {
            worker.skip_rows((stretch.start - done) as u64);
            for (count, first) in stretch.clone().step_by(batch_rows).enumerate() {
                let rows = first..stretch.end.min(first + batch_rows);
                arena.reset(memory.arena_bytes());
                let slots = Slots::new(arena, schema.fields().len(), rows.len())?;
                let mut batch = GroupBatch {
                    group: &mut group,
                    rows,
                    is_proved: *is_proved,
                    slots,
                };
                if self.reads_all {
                    bits::fill(&mut everything, batch.rows());
                    (0..self.shape.visible)
                        .try_for_each(|column| batch.load(column, &everything))?;
                }
                let flow = worker.add_batch(&mut batch, None);
                worker.counts().bytes_read += group.reads.bytes.swap(0, Relaxed);
                flow?;
                if count % 64 == 63 {
                    worker.checkpoint()
                } else {
                    worker.check()
                }?;
            }
            done = stretch.end;
        }
        worker.skip_rows((group.rows() - done) as u64);
        worker.counts().bytes_read += group.reads.bytes.swap(0, Relaxed);
        worker.counts().pages_read += group
            .cursors
            .iter()
            .flatten()
            .map(|cursor| cursor.pages_read)
            .sum::<u64>();
        if has_read {
            Ok(opened.file.file.check_unchanged()?)
        } else {
            Ok(())
        }
    }

    /// What a thread may hold at once: for each column a dictionary and a page, each raw and
    /// decoded.
    fn thread_bytes(&self, binding: &Binding) -> u64 {
        const USUAL_PAGE: i64 = 1 << 20;
        let Ok(homes) = self.homes(&self.entries[0], &self.first) else {
            return 0;
        };
        let leaves = self
            .used(binding)
            .into_iter()
            .flat_map(|column| match &homes[column] {
                Home::File(Access::Leaf(leaf)) => *leaf..leaf + 1,
                Home::File(Access::Nested(leaves, _)) => leaves.clone(),
                Home::Folder(_) => 0..0,
            });
        let largest = |leaf: usize| {
            self.first
                .metadata
                .row_groups()
                .iter()
                .map(|group| {
                    group
                        .column(leaf)
                        .uncompressed_size()
                        .clamp(0, 2 * USUAL_PAGE) as u64
                })
                .max()
        };
        leaves
            .filter_map(largest)
            .map(|bytes| 3 * bytes + (256 << 10))
            .sum()
    }
}

impl Source for ParquetSource {
    fn columns(&self) -> SourceColumns {
        self.shape.clone()
    }

    fn run(&mut self, binding: &Binding, pool: &mut WorkerPool<'_>) -> Result<()> {
        let walk = Mutex::new(Walk::default());
        let memory = pool.memory;
        let groups = if self.entries.len() > 1 {
            u64::MAX
        } else {
            self.first.metadata.num_row_groups() as u64
        };
        // Each page is allocated anew, and glibc gives memory back to the system as soon as twice
        // its largest freed block lies unused. One large block, never touched, keeps it from
        // faulting the same memory in for every page.
        let large = memory.allocator_reserve_bytes();
        drop((
            self.context.budget.charge(large),
            std::hint::black_box(Vec::<u8>::with_capacity(large)),
        ));
        let threads = groups.min(memory.page_bytes() as u64 / self.thread_bytes(binding).max(1));
        self.context.note_progress(|progress| {
            progress.total_bytes = self
                .entries
                .iter()
                .map(|entry| Some(entry.path.as_ref()?.metadata().ok()?.len()))
                .sum()
        });
        pool.work(
            threads,
            FilePosition::default(),
            memory.columnar_backlog_bytes(),
            &|worker| {
                let mut arena = Arena::new(&worker.context.budget);
                loop {
                    worker.next_task()?;
                    worker.wait_for_turn()?;
                    let next = self.next_group(&mut lock(&walk), worker)?;
                    worker.pass_turn();
                    let Some((opened, number, first_row)) = next else {
                        return Ok(());
                    };
                    self.read_group(&opened, (number, first_row), binding, &mut arena, worker)
                        .map_err(|halt| match halt {
                            crate::runtime::pool::Halt::Fail(error) => FilePosition {
                                path: opened.file.path.clone(),
                                ..FilePosition::default()
                            }
                            .name(error)
                            .into(),
                            stop => stop,
                        })?;
                }
            },
        )?;
        self.facts = std::mem::take(&mut lock(&walk).facts);
        Ok(())
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.facts.clone()
    }
}

//! Parquet files as one source. Each row group is a task.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

use parquet::basic::{LogicalType, Type as Physical};
use tamis_vm::{
    ErrorKind, Result,
    arena::Arena,
    bits,
    bounds::Verdict,
    budget::Buffer,
    condition::Name,
    decoded::Slots,
    error::{Fault, Report},
    machine::Supply,
    schema::{Field, Schema, carried, type_text},
    types::{DataType, Lane, traits},
};

use super::{
    batch::{Group, GroupBatch, Home},
    columns::{Access, Columns},
    cursor::Cursor,
    file::{ParquetFile, Reads},
    folders,
    skipping::Skipper,
};
use crate::{
    binding::Binding,
    context::Context,
    crew::{Crew, Flow, Shift, lock},
    input::{self, Entry, Stamp},
    ledger::Place,
    plan::{FileFormat, Files, Plan},
    source::{InputFacts, Reading, Shape, Source},
};

pub struct ParquetSource {
    files: Arc<Files>,
    context: Arc<Context>,
    entries: Vec<Entry>,
    first: Arc<ParquetFile>,
    shape: Shape,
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
    matches!(data_type, DataType::DateTime(_) | DataType::LocalDateTime(_))
}

/// Whether a column has the type that holds nothing but gaps.
fn is_void(file: &ParquetFile, access: &Access) -> bool {
    let leaves = file.metadata.file_metadata().schema_descr().columns();
    matches!(access, Access::Leaf(leaf) if leaves[*leaf].logical_type_ref() == Some(&LogicalType::Unknown) && leaves[*leaf].max_def_level() > 0)
}

/// Whether a column of the file can be read as `wanted`. Only INT96 and a column of gaps leave a choice.
fn suits(file: &ParquetFile, (own, access): &(Field, Access), wanted: DataType) -> bool {
    let is_int96 =
        |leaf: usize| file.metadata.file_metadata().schema_descr().column(leaf).physical_type() == Physical::INT96;
    own.data_type() == wanted
        || is_void(file, access)
        || matches!(access, Access::Leaf(leaf) if is_int96(*leaf) && is_stamp(wanted))
}

impl ParquetSource {
    pub fn open(plan: &Plan, files: &Arc<Files>, context: &Arc<Context>, reading: Reading) -> Result<Self> {
        let mut entries = input::entries(&files.inputs)?;
        files.slice.iter().for_each(|slice| entries[0].depth = slice.depth);
        let first = Arc::new(ParquetFile::open(&entries[0], context)?);
        let (all, visible) = (&first.columns.all, first.columns.visible);
        let keys =
            folders::fields(&entries).into_iter().filter(|key| all.iter().all(|(field, _)| field.name() != key.name()));
        // A later file may allow gaps where the first does not.
        let own = |(field, _): &(Field, _)| field.clone().with_nullable(field.is_nullable() || entries.len() > 1);
        let mut fields: Vec<Field> = all[..visible].iter().map(own).chain(keys).collect();
        let (visible, inner) = (fields.len(), all[visible..].iter().map(own));
        if let Some(declared) = &files.schema {
            fields.sort_by_key(|field| declared.position(field.name()).unwrap_or(usize::MAX));
        }
        fields.extend(inner);
        let found = Schema::new(fields.clone()).map_err(|error| entries[0].name(super::damaged(error)))?;
        let in_file: HashMap<&str, _> = all.iter().map(|column| (column.0.name(), column)).collect();
        for declared in files.schema.iter().flat_map(Schema::fields).chain(&files.types) {
            let field = &mut fields[found
                .find(declared.name(), ErrorKind::Schema)
                .map_err(|report| report.in_file(first.path.as_deref()))?];
            if in_file.get(field.name()).is_some_and(|column| !suits(&first, column, declared.data_type())) {
                let message = format!(
                    "{} is {} in the file, and only its unit can be declared",
                    Name(field.name()),
                    field.data_type()
                );
                return Err(Report::new(ErrorKind::Schema, message).in_file(first.path.as_deref()).error());
            }
            let nullable = declared.is_nullable() || field.is_nullable();
            *field = if declared.data_type() == DataType::Nested { field.clone() } else { declared.clone() }
                .with_nullable(nullable);
        }
        let missing =
            files.dialect.missing.as_ref().and_then(|tokens| tokens.first()).map_or(&[][..], |token| token.as_bytes());
        tamis_parser::dialect::Rules::new(&files.dialect)?;
        let shape = Shape { visible, missing: missing.into(), ..Shape::of(Schema::new(fields)?) };
        let (files, context, facts) = (files.clone(), context.clone(), Vec::new());
        Ok(Self {
            files,
            context,
            entries,
            first,
            shape,
            skipping: plan.skipping,
            reads_all: reading.tolerant,
            digests: plan.digests,
            facts,
        })
    }

    /// The columns as they were found, declared, so that parts of the source can be read on their own.
    pub fn declared(&self, plan: &Plan) -> Result<Files> {
        Binding::new(plan, self.shape.clone())?;
        let schema = Some(self.shape.schema.clone());
        Ok(Files { format: Some(FileFormat::Parquet), schema, dialect: self.files.dialect.clone(), ..Files::default() })
    }

    /// The row groups of a file, in shares of about `bytes`.
    pub fn shares(&self, entry: &Entry, bytes: u64) -> Result<(Stamp, Vec<Range<u64>>)> {
        let file = Arc::new(ParquetFile::open(entry, &self.context)?);
        self.homes(entry, &file).map_err(|error| entry.name(error))?;
        let (mut shares, mut start, mut held) = (Vec::new(), 0, 0u64);
        for (end, group) in (1..).zip(file.metadata.row_groups()) {
            held = group.columns().iter().fold(held, |held, chunk| held.saturating_add(chunk.compressed_size() as u64));
            if held >= bytes && end < file.metadata.num_row_groups() as u64 {
                shares.push(start..end);
                (start, held) = (end, 0);
            }
        }
        shares.push(start..file.metadata.num_row_groups() as u64);
        Ok((file.file.stamp, shares))
    }

    fn homes(&self, entry: &Entry, file: &ParquetFile) -> Result<Vec<Home>> {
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
        if let Some((extra, _)) =
            all[..*visible].iter().find(|(field, _)| self.shape.schema.position(field.name()).is_none())
        {
            return Err(mismatch(extra.name(), "nothing".into(), type_text(extra)));
        }
        let by_name: HashMap<&str, _> = all.iter().map(|column| (column.0.name(), column)).collect();
        let is_declared = |name: &str| {
            self.files.types.iter().any(|field| field.name() == name)
                || self.files.schema.as_ref().is_some_and(|schema| schema.position(name).is_some())
        };
        let home =
            |wanted: &Field| match (by_name.get(wanted.name()), keys.iter().rfind(|(key, _)| key == wanted.name())) {
                (Some((_, access)), _) if is_void(file, access) => {
                    folders::cell(None, wanted).map(|_| Home::Folder(None))
                }
                (Some(column @ (own, access)), _) => {
                    let same_shape = carried::<arrow_schema::DataType>(own) == carried(wanted);
                    // A declaration may add a unit or drop one, but not put one in the place of another.
                    let same_unit = own.unit() == wanted.unit()
                        || (own.unit().and(wanted.unit()).is_none() && is_declared(wanted.name()));
                    let is_alike = suits(file, column, wanted.data_type()) && same_shape && same_unit;
                    let found =
                        if same_shape { type_text(own) } else { format!("{} of another shape", type_text(own)) };
                    if is_alike {
                        Ok(Home::File(access.clone()))
                    } else {
                        Err(mismatch(wanted.name(), type_text(wanted), found))
                    }
                }
                (None, Some((_, text))) => folders::cell(text.as_deref(), wanted).map(|_| Home::Folder(text.clone())),
                (None, None) => Err(mismatch(wanted.name(), type_text(wanted), "no such column".into())),
            };
        self.shape.schema.fields().iter().map(home).collect()
    }

    /// The next row group: its file, its number and the rows of the file before it.
    fn next_group(&self, walk: &mut Walk, shift: &mut Shift<'_, '_>) -> Result<Option<(Arc<Opened>, usize, u64)>> {
        loop {
            if let (Some(opened), Some(number)) = (&walk.opened, walk.groups.next()) {
                let first_row = walk.first_row;
                walk.first_row += opened.file.metadata.row_group(number).num_rows() as u64;
                return Ok(Some((opened.clone(), number, first_row)));
            }
            let Some(entry) = self.entries.get(walk.next_entry) else { return Ok(None) };
            walk.opened = None;
            self.context.check()?;
            let file = if walk.next_entry == 0 {
                self.first.clone()
            } else {
                Arc::new(ParquetFile::open(entry, &self.context)?)
            };
            let (groups, slice) = (file.metadata.num_row_groups(), self.files.slice.as_ref());
            slice.map(|slice| slice.check(&file.file)).transpose().map_err(|error| entry.name(error))?;
            let share = slice.and_then(|slice| slice.range.clone()).unwrap_or(0..u64::MAX);
            walk.groups = share.start.min(groups as u64) as usize..share.end.min(groups as u64) as usize;
            walk.first_row =
                file.metadata.row_groups()[..walk.groups.start].iter().map(|group| group.num_rows() as u64).sum();
            let blake3 =
                self.digests.then(|| file.file.digest(&self.context)).transpose().map_err(|error| entry.name(error))?;
            walk.facts.push(InputFacts { path: entry.path.clone(), bytes: file.file.stamp.bytes, blake3 });
            shift.counts().bytes_read += file.footer_bytes;
            walk.opened =
                Some(Arc::new(Opened { homes: self.homes(entry, &file).map_err(|error| entry.name(error))?, file }));
            walk.next_entry += 1;
        }
    }

    /// The columns that a run may read.
    fn used(&self, binding: &Binding) -> Vec<usize> {
        let mut used: Vec<usize> =
            binding.program.columns().iter().chain(&binding.select).chain(binding.changes.keys()).copied().collect();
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
        shift: &mut Shift<'_, '_>,
    ) -> Flow {
        let (budget, schema, pace, used) = (&shift.context.budget, &self.shape.schema, shift.pace, self.used(binding));
        let mut group = Group {
            reads: Reads::new(&opened.file, shift.context),
            number,
            first_row,
            schema,
            homes: &opened.homes,
            share: pace.thread_bytes / 8 / used.len(),
            cursors: Buffer::collect(budget, schema.fields().iter().map(|_| Ok(None)))?,
            verdicts: Buffer::filled(budget, binding.program.kernels().len(), Verdict::OPEN)?,
        };
        let _cursors = budget.charge(used.len() * (size_of::<Cursor>() + 512))?;
        // A conversion that overflows is an error even in a row that the filter rejects, and only a float can overflow.
        let may_overflow = binding.changes.iter().any(|(&column, change)| {
            change.converts() && traits(schema.fields()[column].data_type()).lane == Lane::F64
        });
        let stretches = if self.skipping && !may_overflow && !self.reads_all && group.rows() > 0 {
            Skipper { group: &mut group, binding, counts: shift.counts() }.stretches()?
        } else {
            Buffer::filled(budget, 1, (0..group.rows(), false))?
        };
        // The footer alone cannot mix two versions of a file.
        let has_read = !stretches.is_empty() || group.reads.bytes.load(Relaxed) > 0;
        shift.counts().row_groups += 1;
        shift.counts().row_groups_skipped += u64::from(stretches.is_empty());
        let bytes: u64 = used
            .iter()
            .filter_map(|&column| group.leaf(column))
            .map(|(_, chunk, _)| chunk.uncompressed_size().max(0) as u64 / group.rows().max(1) as u64)
            .fold(0, u64::saturating_add);
        let batch_rows = ((pace.thread_bytes / 16) as u64 / bytes.saturating_add(8 * used.len() as u64))
            .clamp(1, pace.batch_rows as u64) as usize;
        let (mut done, mut everything) = (0, Buffer::filled(budget, bits::words_for(batch_rows), 0)?);
        for (stretch, is_proved) in stretches.iter() {
            shift.skip_rows((stretch.start - done) as u64);
            for (count, first) in stretch.clone().step_by(batch_rows).enumerate() {
                let rows = first..stretch.end.min(first + batch_rows);
                arena.reset(pace.thread_bytes / 4);
                let slots = Slots::new(arena, schema.fields().len(), rows.len())?;
                let mut batch = GroupBatch { group: &mut group, rows, is_proved: *is_proved, slots };
                if self.reads_all {
                    bits::fill(&mut everything, batch.rows());
                    (0..self.shape.visible).try_for_each(|column| batch.load(column, &everything))?;
                }
                let flow = shift.batch(&mut batch, None);
                shift.counts().bytes_read += group.reads.bytes.swap(0, Relaxed);
                flow?;
                if count % 64 == 63 { shift.checkpoint() } else { shift.wait(|| true) }?;
            }
            done = stretch.end;
        }
        shift.skip_rows((group.rows() - done) as u64);
        shift.counts().bytes_read += group.reads.bytes.swap(0, Relaxed);
        shift.counts().pages_read += group.cursors.iter().flatten().map(|cursor| cursor.pages_read).sum::<u64>();
        if has_read { Ok(opened.file.file.check_unchanged()?) } else { Ok(()) }
    }

    /// What a thread may hold at once: for each column a dictionary and a page, each raw and decoded.
    fn thread_bytes(&self, binding: &Binding) -> u64 {
        const USUAL_PAGE: i64 = 1 << 20;
        let Ok(homes) = self.homes(&self.entries[0], &self.first) else { return 0 };
        let leaves = self.used(binding).into_iter().flat_map(|column| match &homes[column] {
            Home::File(Access::Leaf(leaf)) => *leaf..leaf + 1,
            Home::File(Access::Nested(leaves, _)) => leaves.clone(),
            Home::Folder(_) => 0..0,
        });
        let largest = |leaf: usize| {
            self.first
                .metadata
                .row_groups()
                .iter()
                .map(|group| group.column(leaf).uncompressed_size().clamp(0, 2 * USUAL_PAGE) as u64)
                .max()
        };
        leaves.filter_map(largest).map(|bytes| 3 * bytes + (256 << 10)).sum()
    }
}

impl Source for ParquetSource {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn run(&mut self, binding: &Binding, crew: &mut Crew<'_>) -> Result<()> {
        let (walk, turn, pace) = (Mutex::new(Walk::default()), AtomicU64::new(0), crew.pace);
        let groups = if self.entries.len() > 1 { u64::MAX } else { self.first.metadata.num_row_groups() as u64 };
        let share = pace.thread_bytes * pace.threads;
        // Each page is allocated anew, and glibc gives memory back to the system as soon as twice its largest freed block
        // lies unused. One large block, never touched, keeps it from faulting the same memory in for every page.
        let large = (share / 16).min(16 << 20);
        drop((self.context.budget.charge(large), std::hint::black_box(Vec::<u8>::with_capacity(large))));
        let threads = groups.min(share as u64 / 2 / self.thread_bytes(binding).max(1));
        self.context.note(|progress| {
            progress.total_bytes =
                self.entries.iter().map(|entry| Some(entry.path.as_ref()?.metadata().ok()?.len())).sum()
        });
        crew.work(threads, Place::default(), (share / 8).min(32 << 20), &|shift| {
            let mut arena = Arena::new(&shift.context.budget);
            loop {
                let task = shift.next_task()?;
                shift.wait(|| turn.load(Acquire) == task)?;
                let next = self.next_group(&mut lock(&walk), shift)?;
                turn.store(task + 1, Release);
                let Some((opened, number, first_row)) = next else { return Ok(()) };
                self.read_group(&opened, (number, first_row), binding, &mut arena, shift).map_err(
                    |halt| match halt {
                        crate::crew::Halt::Fail(error) => {
                            Place { path: opened.file.path.clone(), ..Place::default() }.name(error).into()
                        }
                        stop => stop,
                    },
                )?;
            }
        })?;
        self.facts = std::mem::take(&mut lock(&walk).facts);
        Ok(())
    }

    fn inputs(&self) -> Vec<InputFacts> {
        self.facts.clone()
    }
}

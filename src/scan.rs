//! Building a scan: its source, its steps and its limits. The methods that run one are in `runs`,
//! `groups`, `alignment` and `part`, and those that store one are in `recipe`.
//!
//! **A builder method never fails and opens nothing.** A mistake is remembered, and is reported by
//! `Scan::plan`, through which every run must go.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tamis_executor::{
    formats,
    plan::{Cancellation, Files, Origin, Plan, Stage, Step, Transaction},
    planner::Query,
};

use crate::{
    Condition, Dialect, Expr, Field, FloatOrder, Format, Input, Literal, Progress, Result, Schema,
    Unit, error::Mistake, names::owned_names,
};

/// The name by which the rules of a contract refer to the table that they check.
pub(crate) const OWN_TABLE: &str = "self";

/// A plan: a source, some steps and some limits. It is immutable, cheap to clone, and opens nothing
/// until it is run. Each run opens the source anew.
///
/// Every field that a run passes over is checked, and its result has the same bits for any number
/// of threads, any budget and any instruction set.
///
/// ```
/// use tamis::{Scan, col};
///
/// let mut csv = Vec::new();
/// Scan::open("examples/visits.csv")
///     .filter(col("age").gt(60))
///     .select(["id", "site"])
///     .write_to(&mut csv, tamis::Format::Csv)?;
/// assert_eq!(csv, b"id,site\n0005,\"east, upper\"\n");
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    plan: Arc<Query>,
    /// The first call that could not be carried out. Every run fails with it.
    mistake: Option<Mistake>,
}

/// Makes a builder method for each field of the plan's limits.
macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $type) -> Self {
            self.change(|plan| plan.limits.$name = Some($name.into()))
        }
    )*};
}

/// Sources.
impl Scan {
    pub(crate) fn of(plan: impl Into<Query>) -> Self {
        Self {
            plan: Arc::new(plan.into()),
            mistake: None,
        }
    }

    /// The plan to run, unless the scan was built wrongly.
    pub(crate) fn plan(&self) -> Result<&Query> {
        match self.mistake {
            Some(mistake) => Err(mistake.into()),
            None => Ok(&self.plan),
        }
    }

    pub(crate) fn change(mut self, change: impl FnOnce(&mut Query)) -> Self {
        change(Arc::make_mut(&mut self.plan));
        self
    }

    pub(crate) fn change_files(mut self, change: impl FnOnce(&mut Files)) -> Self {
        match &mut Arc::make_mut(&mut self.plan).origin {
            Origin::Files(files) => change(Arc::make_mut(files)),
            Origin::Rows(_) => self.mistake = self.mistake.or(Some(Mistake::NotFiles)),
        }
        self
    }

    /// Scans CSV, a workbook, JSON or Parquet, whichever the first file is. The dialect of CSV is guessed,
    /// and the types of text are inferred from all the rows. Folders named `key=value` become columns.
    pub fn open(input: impl Into<Input>) -> Self {
        Self::of(Plan::of_files(Files {
            inputs: input.into().0,
            sniff: true,
            ..Files::default()
        }))
    }

    /// Scans strict CSV under a schema.
    pub fn csv(input: impl Into<Input>, schema: Schema) -> Self {
        Self::open(input)
            .strict()
            .with_schema(schema)
            .change_files(|files| files.format = Some(formats::CSV.name()))
    }

    /// Scans Parquet. In a folder, subfolders named `key=value` become columns.
    #[cfg(feature = "parquet")]
    pub fn parquet(input: impl Into<Input>) -> Self {
        Self::open(input).change_files(|files| files.format = Some(formats::PARQUET.name()))
    }

    /// Reads the files in this format, whatever their names and their first bytes say. Each kind of
    /// CSV is read as CSV, and [`Format::Table`] cannot be read.
    pub fn input_format(self, format: Format) -> Self {
        self.change_files(|files| files.format = Some(formats::reader_name(format)))
    }

    /// Whether the files may differ in their columns and their formats. The columns are then those of
    /// all the files, and a file that lacks one has missing values. Types widen only where nothing is
    /// lost, and units are converted to those of the first file.
    pub fn union(self, union: bool) -> Self {
        self.change_files(|files| files.union = union)
    }

    /// Adds a column that holds the path of each row's file. It is missing for a stream.
    pub fn file_column(self, name: impl Into<String>) -> Self {
        self.change_files(|files| files.file_column = Some(name.into()))
    }

    /// Reads other files in the same way, as for a recipe that is run every night. A contract's
    /// reference to its own table moves to them too.
    pub fn with_input(self, input: impl Into<Input>) -> Self {
        let input = input.into();
        let old_inputs = self.plan.files().map(|files| files.inputs.clone());
        self.change(|plan| {
            if let Some(table) = plan.references.get_mut(OWN_TABLE)
                && table.files().map(|files| &files.inputs) == old_inputs.as_ref()
            {
                let moved = Self::of(Plan::clone(table)).with_input(input.clone());
                *table = Arc::new(moved.plan.plan.clone());
            }
        })
        .change_files(|files| {
            files.inputs = input.0;
            files.slice = None;
            files.part = None;
        })
    }

    /// Guesses nothing about the dialect: it is strict CSV, except for the settings given to
    /// [`dialect`](Self::dialect).
    pub fn strict(self) -> Self {
        self.change_files(|files| files.sniff = false)
    }

    /// Declares every column, so that none is inferred.
    pub fn with_schema(self, schema: Schema) -> Self {
        self.change_files(|files| files.schema = Some(schema.0))
    }

    /// Declares one column. In Parquet, this can only give it a unit, choose the resolution of an
    /// INT96, or give a type to a column of nulls.
    pub fn declare(self, field: Field) -> Self {
        self.change_files(|files| files.types.push(field))
    }

    /// Says how the files depart from strict CSV. It overrides any guess, and adds to any earlier
    /// dialect.
    pub fn dialect(self, dialect: Dialect) -> Self {
        self.change_files(|files| files.dialect = dialect.0.or(&files.dialect))
    }
}

/// Steps. Each sees the rows and the columns as they are at its place. A name that does not exist
/// there means the column that a later step gives that name.
impl Scan {
    pub(crate) fn step(self, step: Step) -> Self {
        self.change(|plan| plan.steps.push(step))
    }

    /// Keeps the rows that match a condition. It may test columns that are not selected.
    pub fn filter(self, condition: Condition) -> Self {
        self.step(Step::Filter(condition.0))
    }

    /// Adds a column to the output, or replaces the one of this name. Later steps see it. It
    /// is an error if its value in a kept row does not fit its type.
    ///
    /// ```
    /// use tamis::{Scan, col};
    ///
    /// let visits = Scan::open("examples/visits.csv").add_column("months", col("age") * 12);
    /// assert_eq!(visits.filter(col("months").gt(720)).count()?, 1);
    /// # Ok::<(), tamis::Error>(())
    /// ```
    pub fn add_column(self, name: impl Into<String>, value: impl Into<Expr>) -> Self {
        self.step(Step::Add(name.into(), value.into().0))
    }

    /// Gives columns new names, all at once. Each pair is an old name and a new one. Later filters
    /// may use either, unless another column has taken the old one.
    pub fn rename(
        self,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let pairs = pairs.into_iter().map(|(old, new)| (old.into(), new.into()));
        self.step(Step::Rename(pairs.collect()))
    }

    /// Takes columns out of the output. A name with `*` that no column has is a pattern.
    pub fn drop_columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step(Step::Drop(owned_names(columns)))
    }

    /// Names the zone in which instants meet the calendar: `UTC`, or an IANA name such as
    /// `Europe/Paris`.
    pub fn time_zone(self, name: impl Into<String>) -> Self {
        self.change(|plan| plan.time_zone = Some(name.into()))
    }

    /// Supplies the table that a condition such as `tail in planes(id)` calls `name`. Each run
    /// reads it first, and holds its distinct keys within this scan's memory budget.
    pub fn reference(mut self, name: impl Into<String>, table: Self) -> Self {
        self.mistake = self.mistake.or(table.mistake);
        self.change(|plan| plan.add_reference(name.into(), Arc::unwrap_or_clone(table.plan)))
    }

    /// Keeps each row with the chance `fraction`. The same seed keeps the same rows of the same
    /// input, at any number of threads.
    pub fn sample(self, fraction: f64, seed: i64) -> Self {
        self.filter(crate::expr::known_call("random", [seed.into()]).lt(fraction))
    }

    /// Replaces the output columns with these, in this order. A name with `*` that no column has is
    /// a pattern.
    pub fn select(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.step(Step::Select(owned_names(columns)))
    }

    /// Puts a value wherever one is missing, as the column is read, and so before every filter on it.
    /// It must fit the column's type and unit exactly.
    pub fn fill_missing(self, column: impl Into<String>, value: impl Into<Literal>) -> Self {
        self.step(Step::Fill(column.into(), value.into().0))
    }

    /// Makes each value the `Float64` nearest to its exact amount in another unit, as the column is
    /// read, and so before every filter on it.
    pub fn convert(self, column: impl Into<String>, unit: Unit) -> Self {
        self.step(Step::Convert(column.into(), unit))
    }

    /// Keeps the rows that have a value in each column that is selected at this point.
    pub fn drop_missing(self) -> Self {
        self.step(Step::DropMissing)
    }

    /// Keeps the rows that the filters so far do not, whether those are false or unknown. Rejected
    /// records are in neither scan. A sort is left out. So is a limit or an aggregation, with the steps
    /// after it; a run fails if one of those is a filter.
    pub fn dropped(mut self) -> Self {
        let steps = &self.plan.steps;
        let start = self
            .plan
            .first_stage()
            .map_or(steps.len(), |(position, _)| position);
        let is_sort = |step: &Step| matches!(step, Step::Stage(Stage::Sort(_)));
        let ignores_order = |step: &&Step| match step {
            Step::Stage(_) => is_sort(step),
            Step::Fill(..) | Step::Convert(..) => false,
            _ => !step.derives_columns(),
        };
        let end = start + steps[start..].iter().take_while(ignores_order).count();
        if steps[end..].iter().any(Step::is_filter) {
            self.mistake = self.mistake.or(Some(Mistake::DroppedAfterStage));
        }
        self.change(|plan| {
            plan.steps.truncate(end);
            plan.steps.retain(|step| !is_sort(step));
            plan.steps.push(Step::Invert);
        })
    }

    /// Sets how floats are ordered in comparisons and keys.
    pub fn float_order(self, order: FloatOrder) -> Self {
        self.change(|plan| plan.float_order = order)
    }

    /// Whether Parquet's metadata may rule rows out, as it does by default. This changes nothing
    /// but the time.
    pub fn skipping(self, skipping: bool) -> Self {
        self.change(|plan| plan.skipping = skipping)
    }

    /// Sets faulty records of text aside in a file, instead of stopping at the first.
    pub fn rejects(self, path: impl Into<PathBuf>) -> Self {
        self.change(|plan| {
            plan.rejects = Some(path.into());
            plan.has_untrusted_rejects = false;
        })
    }

    /// The file that [`rejects`](Self::rejects) named. If it came from a recipe, the scan does
    /// not run until that method names this file or another.
    pub fn rejects_path(&self) -> Option<&Path> {
        self.plan.rejects.as_deref()
    }

    /// For the bindings: whether that path came from a recipe.
    #[doc(hidden)]
    pub fn has_untrusted_rejects(&self) -> bool {
        self.plan.has_untrusted_rejects
    }

    /// Whether receipts hold BLAKE3 digests of the input and of the result. It costs a second pass.
    pub fn digests(self, digests: bool) -> Self {
        self.change(|plan| plan.digests = digests)
    }
}

/// Limits. Exceeding one is an error that names it, and never a shortened result.
impl Scan {
    limits! {
        /// The bytes that a run may allocate; 256 MiB by default. With less, it uses fewer threads
        /// and spills sooner.
        memory_bytes: usize,
        /// The most rows in a batch.
        batch_rows: usize,
        /// The most rows that may be kept.
        max_rows: u64,
        /// The most rows that may be scanned.
        max_scanned_rows: u64,
        /// The most bytes that may be read, after decompression for CSV.
        max_scanned_bytes: u64,
        /// The most bytes that may be spilled at once. Zero forbids spilling.
        disk_bytes: u64,
        /// Where to spill; by default the system's temporary folder.
        spill_dir: impl Into<PathBuf>,
        /// The longest that a run may take.
        timeout: Duration,
        /// The most threads; by default one for each core.
        threads: usize,
    }

    /// Lets another thread end a run.
    pub fn cancel_token(self, token: &CancelToken) -> Self {
        self.change(|plan| plan.hooks.cancel = Some(token.0.clone()))
    }

    /// Calls `watch` on the thread that runs the scan: when the source has been opened, about every
    /// 40 ms, and at the end.
    pub fn on_progress(self, watch: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.change(|plan| plan.hooks.watcher = Some(Arc::new(watch)))
    }

    /// For the bindings: names the file that its schema came from, so that no output replaces it.
    #[doc(hidden)]
    pub fn with_schema_path(self, path: std::path::PathBuf) -> Self {
        self.change(|plan| plan.hooks.schema_path = Some(path))
    }

    /// For the command line: makes its outputs wait for a transaction.
    #[doc(hidden)]
    pub fn within(self, transaction: &Arc<Transaction>, is_for_spreadsheet: bool) -> Self {
        self.change(|plan| {
            plan.hooks.transaction = Arc::downgrade(transaction);
            plan.hooks.is_for_spreadsheet = is_for_spreadsheet;
        })
    }

    /// For the command line: writes the rows that are in neither its result nor its rejects to a file.
    #[doc(hidden)]
    pub fn dropping_to(self, path: &Path) -> Self {
        self.change(|plan| plan.hooks.dropped = Some(path.into()))
    }

    /// For tests and benchmarks, and no part of the API.
    #[doc(hidden)]
    pub fn tuned(self, level: tamis_core::simd::Level, chunk_bytes: Option<usize>) -> Self {
        self.change(|plan| {
            plan.hooks.level = Some(level);
            plan.hooks.chunk_bytes = chunk_bytes;
        })
    }
}

/// Ends the runs of each scan that was given it, within 100 ms. Its clones are the same token.
///
/// ```
/// let token = tamis::CancelToken::new();
/// let scan = tamis::Scan::open("examples/visits.csv").cancel_token(&token);
/// token.cancel();
/// assert!(scan.count().is_err());
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<Cancellation>);

impl CancelToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels the runs. A token cannot be reset.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

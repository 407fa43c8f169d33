//! The signature of each function and method that a released manual has shown.
//!
//! Each is coerced to a function pointer, which checks its arguments and its result.
#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes)]

use std::{
    io::{Read, Write},
    marker::PhantomData,
    ops::ControlFlow,
    path::{Path, PathBuf},
    time::Duration,
};

use tamis::{
    arrow_array::{BooleanArray, RecordBatch, RecordBatchReader},
    ndarray::Array2,
    *,
};

// Each of these types implements one trait and no more. They stand for generic arguments, so that a
// stricter bound fails to compile.

type Reader = Box<dyn Read + Send>;
type List<T> = Box<dyn Iterator<Item = T>>;
struct AsStr;
struct AsPath;
struct Becomes<T>(PhantomData<T>);

impl AsRef<str> for AsStr {
    fn as_ref(&self) -> &str {
        ""
    }
}

impl AsRef<Path> for AsPath {
    fn as_ref(&self) -> &Path {
        Path::new("")
    }
}

macro_rules! conversions {
    ($($target:ty),*) => {$(
        impl From<Becomes<$target>> for $target {
            fn from(_: Becomes<$target>) -> Self {
                unreachable!("this is compiled, and never run")
            }
        }
    )*};
}
conversions!(String, PathBuf, Input, Literal, Operand, Option<Unit>);

fn alignment_methods() {
    let _: fn(&Alignment) -> u64 = Alignment::count;
}

fn analysis_methods() {
    let _: fn(&Analysis) -> &[TestCounts] = Analysis::tests;
    let _: fn(&Analysis) -> &Receipt = Analysis::receipt;
}

fn batch_methods<'a>() {
    let _: fn(&Schema, List<Column<'a>>) -> Result<Batch<'a>> = Batch::new;
    let _: for<'b> fn(&'b Batch<'a>) -> &'b Schema = Batch::schema;
    let _: fn(&Batch<'a>) -> usize = Batch::rows;
    let _: fn(&Batch<'a>, &str) -> Result<Column<'a>> = Batch::column;
    let _: fn(&Batch<'a>, usize, &str) -> Result<Value> = Batch::value;
}

fn cancel_token_methods() {
    let _: fn() -> CancelToken = CancelToken::new;
}

fn check_methods() {
    let _: fn(&Check) -> &Receipt = Check::receipt;
}

fn col_methods() {
    let _: fn(&Col, Becomes<Literal>, Becomes<Literal>) -> Condition = Col::between;
    let _: fn(&Col, List<Becomes<Literal>>) -> Condition = Col::is_in;
    let _: fn(&Col) -> Condition = Col::is_missing;
    let _: fn(&Col) -> Condition = Col::is_present;
    let _: fn(&Col) -> Condition = Col::is_true;
    let _: fn(&Col) -> Condition = Col::is_nan;
    let _: fn(&Col, Becomes<String>) -> Condition = Col::like;
    let _: fn(&Col, Becomes<String>) -> Condition = Col::ilike;
    let _: fn(&Col, Becomes<String>) -> Condition = Col::matches;
    let _: fn(&Col, f64, f64, f64, f64) -> Condition = Col::intersects;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::eq;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::ne;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::lt;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::le;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::gt;
    let _: fn(&Col, Becomes<Operand>) -> Condition = Col::ge;
}

fn column_methods<'a>() {
    let _: fn(&'a [u32], &'a [u8]) -> Column<'a> = Column::from_offsets;
    let _: fn(Column<'a>, &'a [u8]) -> Column<'a> = Column::with_present;
    let _: fn(&Column<'a>) -> usize = Column::rows;
    let _: fn(&Column<'a>, usize) -> bool = Column::is_present;
    let _: fn(&Column<'a>, usize) -> Option<&'a [u8]> = Column::bytes;
}

fn column_summary_methods<'a>() {
    let _: fn(&ColumnSummary<'a>) -> &'a Field = ColumnSummary::field;
    let _: fn(&ColumnSummary<'a>) -> u64 = ColumnSummary::present;
    let _: fn(&ColumnSummary<'a>) -> u64 = ColumnSummary::missing;
    let _: fn(&ColumnSummary<'a>) -> Result<Value> = ColumnSummary::min;
    let _: fn(&ColumnSummary<'a>) -> Result<Value> = ColumnSummary::max;
    let _: fn(&ColumnSummary<'a>) -> Result<Value> = ColumnSummary::sum;
    let _: fn(&ColumnSummary<'a>) -> Result<f64> = ColumnSummary::mean;
}

fn condition_methods() {
    let _: fn(List<Condition>) -> Condition = Condition::all;
    let _: fn(List<Condition>) -> Condition = Condition::any;
    let _: fn(AsPath) -> Result<Condition> = Condition::from_path;
    let _: fn(&Condition) -> Result<String> = Condition::to_json;
    let _: fn(&Condition, &Schema) -> Result<Program> = Condition::bind;
}

fn dialect_methods() {
    let _: fn() -> Dialect = Dialect::new;
    let _: fn(Dialect, Becomes<String>) -> Dialect = Dialect::encoding;
    let _: fn(Dialect, char) -> Dialect = Dialect::delimiter;
    let _: fn(Dialect, char) -> Dialect = Dialect::quote;
    let _: fn(Dialect, char) -> Dialect = Dialect::escape;
    let _: fn(Dialect, bool) -> Dialect = Dialect::trim;
    let _: fn(Dialect, List<AsStr>) -> Dialect = Dialect::missing;
    let _: fn(Dialect, Becomes<String>) -> Dialect = Dialect::date_format;
}

fn entry_methods() {
    let _: fn(&Entry) -> &[Value] = Entry::key;
    let _: fn(&Entry) -> Option<&Table> = Entry::after;
}

fn error_methods() {
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: fn(&Error) -> &'static str = Error::code;
    let _: fn(&Error) -> Option<&Path> = Error::path;
    let _: fn(&Error) -> Option<u64> = Error::line;
    let _: fn(&Error) -> Option<usize> = Error::column;
    let _: fn(&Error) -> Option<&str> = Error::expected;
    let _: fn(&Error) -> Option<&str> = Error::help;
}

fn evaluator_methods() {
    let _: for<'e> fn(&'e mut Evaluator, &Batch<'_>) -> Result<&'e Mask> = Evaluator::keep;
}

fn fault_methods() {
    let _: fn(Fault) -> &'static str = Fault::code;
}

fn field_methods() {
    let _: fn(AsStr, DataType) -> Field = Field::new;
    let _: fn(&Field) -> &str = Field::name;
}

fn fitted_step_methods() {
    let _: fn(&FittedStep) -> Preprocessing = FittedStep::kind;
    let _: fn(&FittedStep) -> &Field = FittedStep::field;
    let _: fn(&FittedStep) -> f64 = FittedStep::mean;
}

fn frame_methods() {
    let _: fn(Table) -> Result<Frame> = Frame::new;
    let _: fn(&Frame, &Table, Population) -> Result<Frame> = Frame::attach;
    let _: fn(&Frame, Condition, Population) -> Result<(Frame, Frame)> = Frame::hold_out;
    let _: fn(&Frame, Condition) -> Result<Frame> = Frame::filter;
    let _: fn(&Frame, List<AsStr>) -> Result<Frame> = Frame::select;
    let _: fn(&Frame, &str, &str) -> Result<Frame> = Frame::rename;
    let _: fn(&Frame, &str, Role) -> Result<Frame> = Frame::with_role;
    let _: fn(&Frame, Preprocessing, &str) -> Result<FittedStep> = Frame::fit;
    let _: fn(&Frame, &FittedStep) -> Result<Frame> = Frame::apply;
    let _: fn(&Frame, Role, usize) -> Result<Array2<f64>> = Frame::to_matrix;
    let _: fn(&Frame) -> Schema = Frame::schema;
    let _: fn(&Frame) -> u64 = Frame::rows;
    let _: fn(&Frame, &str) -> Result<Role> = Frame::role;
    let _: fn(&Frame) -> Population = Frame::population;
    let _: fn(&Frame) -> &Experiment = Frame::experiment;
    let _: fn(&Frame) -> Vec<FittedStep> = Frame::steps;
    let _: fn(&Frame) -> Table = Frame::table;
    let _: fn(&Frame) -> Scan = Frame::scan;
    let _: fn(&Frame, List<AsStr>) -> Result<Groups> = Frame::group_by;
    let _: fn(&Frame, List<AsStr>) -> Result<Groups> = Frame::runs_by;
    let _: fn(&Frame, u64) -> Result<Groups> = Frame::windows;
    let _: fn(&Frame, List<AsStr>) -> Result<Table> = Frame::unique;
    let _: fn(&Frame, List<AsStr>) -> Result<Table> = Frame::tally;
    let _: fn(&Frame, &Frame, List<AsStr>) -> Result<Alignment> = Frame::align;
}

fn group_methods() {
    let _: fn(&Group) -> &[Value] = Group::key;
    let _: fn(&Group) -> &Table = Group::items;
}

fn groups_methods() {
    let _: fn(&Groups) -> u64 = Groups::count;
    let _: fn(&Groups, u64) -> Result<Group> = Groups::get;
    let _: fn(&Groups) -> Table = Groups::table;
    let _: fn(&Groups) -> Result<Scan> = Groups::summaries;
    let _: fn(&Groups, AsPath, Format) -> Result<()> = Groups::split;
}

fn input_methods() {
    let _: fn(List<Becomes<Input>>) -> Input = Input::all;
}

fn limit_methods() {
    let _: fn(Limit) -> &'static str = Limit::code;
}

fn mask_methods() {
    let _: fn(&Mask) -> usize = Mask::rows;
    let _: fn(&Mask, usize) -> bool = Mask::contains;
    let _: fn(&Mask) -> usize = Mask::count;
}

fn merged_methods() {
    let _: fn(&Merged) -> &Receipt = Merged::receipt;
    let _: fn(&Merged) -> Option<&Summary> = Merged::summary;
    let _: fn(&Merged) -> Option<&Table> = Merged::tally;
}

fn outcome_methods() {
    let _: fn(&Outcome) -> Result<String> = Outcome::to_json;
}

fn part_methods() {
    let _: fn(Vec<Part>, &[Probe]) -> Result<Vec<Part>> = Part::align;
    let _: fn(Part, usize) -> Part = Part::threads;
    let _: fn(Part, &CancelToken) -> Part = Part::cancel_token;
    let _: fn(&Part) -> Result<Outcome> = Part::count;
    let _: fn(&Part) -> Result<Outcome> = Part::summarize;
    let _: fn(&Part, List<AsStr>) -> Result<Outcome> = Part::tally;
    let _: fn(&Part, AsPath, Format) -> Result<Outcome> = Part::write;
    let _: fn(&Part) -> Result<String> = Part::to_json;
}

fn probe_methods() {
    let _: fn(&Probe) -> Result<String> = Probe::to_json;
}

fn program_methods() {
    let _: fn(&Program, &RecordBatch) -> Result<BooleanArray> = Program::evaluate_arrow;
    let _: fn(&Program) -> Schema = Program::schema;
    let _: fn(&Program) -> Evaluator = Program::evaluator;
}

fn receipt_methods() {
    let _: fn(&Receipt) -> Stop = Receipt::stop;
    let _: fn(&Receipt) -> u64 = Receipt::peak_bytes;
    let _: fn(&Receipt) -> u64 = Receipt::spilled_bytes;
    let _: fn(&Receipt) -> usize = Receipt::threads;
    let _: fn(&Receipt) -> &str = Receipt::simd;
    let _: fn(&Receipt) -> &str = Receipt::assumed;
    let _: fn(&Receipt) -> Scan = Receipt::scan;
    let _: fn(&Receipt) -> Result<String> = Receipt::to_json;
    let _: fn(&Receipt, AsPath) -> Result<()> = Receipt::save;
    let _: fn(AsPath) -> Result<Receipt> = Receipt::load;
    let _: fn(&Receipt) -> u64 = Receipt::scanned_rows;
    let _: fn(&Receipt) -> u64 = Receipt::rows;
    let _: fn(&Receipt) -> u64 = Receipt::rejected_records;
    let _: fn(&Receipt) -> u64 = Receipt::skipped_records;
    let _: fn(&Receipt) -> u64 = Receipt::bytes_read;
    let _: fn(&Receipt) -> u64 = Receipt::row_groups;
    let _: fn(&Receipt) -> u64 = Receipt::row_groups_skipped;
    let _: fn(&Receipt) -> u64 = Receipt::pages_read;
    let _: fn(&Receipt) -> u64 = Receipt::pages_skipped;
}

fn scan_methods() {
    let _: fn(Box<dyn RecordBatchReader + Send>) -> Result<Scan> = Scan::from_arrow;
    let _: fn(&Scan, List<AsStr>) -> Result<Groups> = Scan::group_by;
    let _: fn(&Scan, List<AsStr>) -> Result<Groups> = Scan::runs_by;
    let _: fn(&Scan, u64) -> Result<Groups> = Scan::windows;
    let _: fn(&Scan, List<AsStr>) -> Result<Table> = Scan::unique;
    let _: fn(&Scan, List<AsStr>) -> Result<Table> = Scan::tally;
    let _: fn(&Scan, &Scan, List<AsStr>) -> Result<Alignment> = Scan::align;
    let _: fn(&Scan, u64) -> Result<Vec<Part>> = Scan::split;
    let _: fn(&Scan) -> Result<u64> = Scan::count;
    let _: fn(&Scan) -> Result<Receipt> = Scan::run;
    let _: fn(&Scan) -> Result<Summary> = Scan::summarize;
    let _: fn(&Scan) -> Result<Table> = Scan::collect;
    let _: fn(&Scan, u64) -> Result<Table> = Scan::preview;
    let _: fn(&Scan, AsPath, Format) -> Result<Receipt> = Scan::write;
    let _: fn(&Scan, &'static mut dyn Write, Format) -> Result<Receipt> = Scan::write_to;
    let _: fn(&Scan, usize) -> Result<Check> = Scan::check;
    let _: fn(&Scan) -> Result<Schema> = Scan::schema;
    let _: fn(&Scan) -> Result<String> = Scan::explain;
    let _: fn(&Scan) -> Result<Analysis> = Scan::analyze;
    let _: fn(Becomes<Input>) -> Scan = Scan::open;
    let _: fn(Becomes<Input>, Schema) -> Scan = Scan::csv;
    let _: fn(Becomes<Input>) -> Scan = Scan::parquet;
    let _: fn(Scan) -> Scan = Scan::strict;
    let _: fn(Scan, Dialect) -> Scan = Scan::dialect;
    let _: fn(Scan, Condition) -> Scan = Scan::filter;
    let _: fn(Scan, List<AsStr>) -> Scan = Scan::select;
    let _: fn(Scan, Becomes<String>, Becomes<Literal>) -> Scan = Scan::fill_missing;
    let _: fn(Scan, Becomes<String>, Unit) -> Scan = Scan::convert;
    let _: fn(Scan) -> Scan = Scan::drop_missing;
    let _: fn(Scan, Becomes<PathBuf>) -> Scan = Scan::rejects;
    let _: fn(Scan, bool) -> Scan = Scan::digests;
    let _: fn(Scan, &CancelToken) -> Scan = Scan::cancel_token;
    let _: fn(&Scan) -> Result<String> = Scan::to_json;
    let _: fn(&Scan, AsPath) -> Result<()> = Scan::save;
    let _: fn(AsPath) -> Result<Scan> = Scan::load;
    let _: fn(Scan, usize) -> Scan = Scan::memory_bytes;
    let _: fn(Scan, usize) -> Scan = Scan::batch_rows;
    let _: fn(Scan, u64) -> Scan = Scan::max_rows;
    let _: fn(Scan, u64) -> Scan = Scan::max_scanned_rows;
    let _: fn(Scan, u64) -> Scan = Scan::max_scanned_bytes;
    let _: fn(Scan, u64) -> Scan = Scan::disk_bytes;
    let _: fn(Scan, Becomes<PathBuf>) -> Scan = Scan::spill_dir;
    let _: fn(Scan, Duration) -> Scan = Scan::timeout;
    let _: fn(Scan, usize) -> Scan = Scan::threads;
}

fn schema_methods() {
    let _: fn(&arrow_schema::Schema) -> Result<Schema> = Schema::from_arrow;
    let _: fn(&Schema) -> arrow_schema::Schema = Schema::to_arrow;
    let _: fn(List<Field>) -> Result<Schema> = Schema::new;
    let _: fn(AsPath) -> Result<Schema> = Schema::from_path;
    let _: for<'s> fn(&'s Schema, &str) -> Option<&'s Field> = Schema::field;
}

fn sniffed_methods() {
    let _: fn(&Sniffed) -> &Dialect = Sniffed::dialect;
    let _: fn(&Sniffed) -> &Schema = Sniffed::schema;
}

fn source_file_methods<'a>() {
    let _: fn(&SourceFile<'a>) -> Option<&'a Path> = SourceFile::path;
    let _: fn(&SourceFile<'a>) -> u64 = SourceFile::bytes;
}

fn summary_methods() {
    let _: fn(&Summary) -> u64 = Summary::rows;
    let _: fn(&Summary) -> u64 = Summary::scanned_rows;
    let _: for<'s> fn(&'s Summary, &str) -> Result<ColumnSummary<'s>> = Summary::column;
    let _: fn(&Summary, &str) -> Result<f64> = Summary::mean;
    let _: fn(&Summary) -> &Receipt = Summary::receipt;
    let _: fn(&Summary) -> String = Summary::to_json;
}

fn table_methods() {
    let _: fn(&Table, List<AsStr>) -> Result<Groups> = Table::group_by;
    let _: fn(&Table, List<AsStr>) -> Result<Groups> = Table::runs_by;
    let _: fn(&Table, u64) -> Result<Groups> = Table::windows;
    let _: fn(&Table, List<AsStr>) -> Result<Table> = Table::unique;
    let _: fn(&Table, List<AsStr>) -> Result<Table> = Table::tally;
    let _: fn(&Table, &Table, List<AsStr>) -> Result<Alignment> = Table::align;
    let _: fn(&Table) -> Schema = Table::schema;
    let _: fn(&Table) -> u64 = Table::rows;
    let _: fn(&Table) -> Receipt = Table::receipt;
    let _: fn(&Table) -> Scan = Table::scan;
    let _: fn(&Table, Condition) -> Scan = Table::filter;
    let _: fn(&Table, List<AsStr>) -> Scan = Table::select;
    let _: fn(&Table, u64, &str) -> Result<Value> = Table::value;
    let _: fn(&Table, u64, &str) -> Result<bool> = Table::is_missing;
    let _: fn(&Table, usize) -> Result<Array2<f64>> = Table::to_matrix;
}

fn free_functions() {
    let _: fn(AsStr) -> Col = col;
}

/// An error type of the caller's own.
struct OwnError;

impl From<Error> for OwnError {
    fn from(_: Error) -> Self {
        Self
    }
}

type Flow = Result<ControlFlow<()>, OwnError>;

fn callbacks(
    scan: Scan,
    visit_batch: impl FnMut(&Batch<'_>) -> Flow,
    visit_run: impl FnMut(Group) -> Flow,
    visit_window: impl FnMut(Table) -> Flow,
    watch: impl Fn(&Progress) + Send + Sync + 'static,
    key: List<AsStr>,
) {
    let _: Result<Receipt, OwnError> = scan.for_each_batch::<OwnError>(visit_batch);
    let _: Result<Receipt, OwnError> = scan.for_each_run::<OwnError>(key, visit_run);
    let _: Result<Receipt, OwnError> = scan.for_each_window::<OwnError>(1u64, visit_window);
    let _: Scan = scan.on_progress(watch);
}

fn typed_values<T: FromValue + 'static>(table: &Table) -> Result<()> {
    let _: fn(&Table, u64, &str) -> Result<T> = Table::get::<T>;
    owned::<Result<Option<T>>>(table.column::<T>("")?);
    Ok(())
}

/// Compiles only for an iterator that borrows nothing and can be sent to another thread.
fn owned<T>(_: impl Iterator<Item = T> + Send + 'static) {}

fn borrowed<T>(_: impl Iterator<Item = T>) {}

fn owned_iterators(
    table: &Table,
    frame: &Frame,
    step: &FittedStep,
    groups: &Groups,
    alignment: &Alignment,
    scan: &Scan,
) -> Result<()> {
    owned::<Result<u64>>(table.source_rows());
    owned::<Result<u64>>(frame.ids());
    owned::<Result<u64>>(step.fitted_on());
    owned::<Result<Group>>(groups.iter());
    owned::<Result<Entry>>(alignment.iter());
    let _: Box<dyn RecordBatchReader + Send> = Box::new(scan.to_arrow()?);
    Ok(())
}

fn borrowed_iterators<'a>(
    mask: &'a Mask,
    receipt: &'a Receipt,
    check: &'a Check,
    summary: &'a Summary,
) {
    borrowed::<usize>(mask.ones());
    borrowed::<SourceFile<'a>>(receipt.sources());
    borrowed::<(&'a str, u64)>(check.columns());
    borrowed::<ColumnSummary<'a>>(summary.columns());
}

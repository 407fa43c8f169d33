//! The traits, variants and fields of the types that a released manual has shown.

use std::{
    fmt::{Debug, Display},
    ops::{BitAnd, BitOr, Not},
    path::Path,
    str::FromStr,
};

use tamis::*;

/// Compiles only if the type implements each of the traits.
macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: fn() = || {
            fn check<T>() where $(T: $bound),+ {}
            check::<$type>();
        };
    };
}

/// Compiles only if the target can be made from each of the sources.
macro_rules! converts {
    ($target:ty: $($source:ty),+) => {
        $(implements!($target: From<$source>);)+
    };
}

/// Compiles only if a column can borrow a slice, a vector and an array of each type.
macro_rules! columns_of {
    ($($item:ty),+) => {$(
        converts!(Column<'static>: &'static [$item], &'static Vec<$item>, &'static [$item; 3]);
    )+};
}

trait Shareable: Send + Sync + Unpin {}

impl<T: Send + Sync + Unpin> Shareable for T {}

implements!(Batch<'static>: Clone, Debug, Shareable);
implements!(Column<'static>: Clone, Copy, Debug, Shareable);
implements!(Condition: Clone, Debug, PartialEq, FromStr<Err = Error>, Display, Shareable);
implements!(Dialect: Clone, Debug, Default, PartialEq, Display, Shareable);
implements!(Error: Clone, Display, Debug, std::error::Error, Shareable);
implements!(Evaluator: Debug, Shareable);
implements!(FittedStep: Clone, Debug, PartialEq, Shareable);
implements!(Format: Clone, Copy, Debug, PartialEq, Eq, Shareable);
implements!(Frame: Clone, Debug, Display, Shareable);
implements!(Population: Clone, Copy, Debug, PartialEq, Eq, Shareable);
implements!(Preprocessing: Clone, Copy, Debug, PartialEq, Eq, Shareable);
implements!(Program: Clone, Debug, Display, Shareable);
implements!(Role: Clone, Copy, Debug, PartialEq, Eq, Shareable);
implements!(Scan: Clone, Debug, PartialEq, Shareable);
implements!(Schema: Clone, Debug, PartialEq, FromStr<Err = Error>, Display, Shareable);
implements!(Table: Clone, Debug, Display, Shareable);

implements!(Condition: BitAnd<Output = Condition>, BitOr<Output = Condition>);
implements!(Condition: Not<Output = Condition>);

implements!(bool: FromValue);
implements!(i64: FromValue);
implements!(u64: FromValue);
implements!(f64: FromValue);
implements!(String: FromValue);
implements!(Vec<u8>: FromValue);
implements!(Value: FromValue);

converts!(Error: std::io::Error, UnitError);
converts!(Literal: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize, f32, f64);
converts!(Literal: Value, bool, String, &'static str, &'static String, Vec<u8>, &'static [u8]);
converts!(Operand: Col);
columns_of!(bool, i8, i16, i32, i64, i128, u8, u16, u32, u64, f32, f64);
columns_of!(&'static str, &'static [u8]);

fn blanket_conversions(path: impl AsRef<Path>, literal: impl Into<Literal>) {
    let _ = Input::from(path);
    let _ = Operand::from(literal);
}

fn result_alias(result: Result<u8>) -> std::result::Result<u8, Error> {
    result
}

fn variants() {
    let _: &[DataType] = &[
        DataType::Bool,
        DataType::Int8,
        DataType::Int16,
        DataType::Int32,
        DataType::Int64,
        DataType::UInt8,
        DataType::UInt16,
        DataType::UInt32,
        DataType::UInt64,
        DataType::Float16,
        DataType::Float32,
        DataType::Float64,
        DataType::String,
        DataType::Binary,
        DataType::Uuid,
        DataType::Date,
        DataType::Interval,
        DataType::Nested,
    ];
    let _: fn(u8, u8) -> DataType = DataType::Decimal;
    let _: fn(Resolution) -> DataType = DataType::Time;
    let _: fn(Resolution) -> DataType = DataType::DateTime;
    let _: fn(Resolution) -> DataType = DataType::LocalDateTime;

    let _: &[ErrorKind] = &[
        ErrorKind::Condition,
        ErrorKind::Schema,
        ErrorKind::Usage,
        ErrorKind::Io,
        ErrorKind::NoValue,
    ];
    let _: fn(Fault) -> ErrorKind = ErrorKind::Data;
    let _: fn(Limit) -> ErrorKind = ErrorKind::Limit;

    let _: &[Evidence] = &[
        Evidence::Folder,
        Evidence::Statistics,
        Evidence::PageIndex,
        Evidence::BloomFilter,
        Evidence::Dictionary,
    ];

    let _: &[Fault] = &[
        Fault::Header,
        Fault::FieldCount,
        Fault::StrayQuote,
        Fault::TextAfterQuote,
        Fault::UnclosedQuote,
        Fault::LineEnd,
        Fault::Nul,
        Fault::Encoding,
        Fault::Type,
        Fault::Missing,
        Fault::Ambiguous,
        Fault::Overflow,
        Fault::Changed,
        Fault::Key,
        Fault::Damaged,
    ];

    let _: &[FloatOrder] = &[FloatOrder::Numeric, FloatOrder::Total];

    let _: &[Format] = &[
        Format::Csv,
        Format::SpreadsheetCsv,
        Format::Jsonl,
        Format::Table,
        Format::Parquet,
    ];

    let _: &[Limit] = &[
        Limit::Memory,
        Limit::Disk,
        Limit::Rows,
        Limit::ScannedRows,
        Limit::ScannedBytes,
        Limit::Timeout,
        Limit::Cancelled,
    ];

    let _: &[Population] = &[Population::Train, Population::Validation, Population::Test];

    let _: &[Preprocessing] = &[Preprocessing::Standardize, Preprocessing::FillWithMean];

    let _: &[Resolution] = &[
        Resolution::Seconds,
        Resolution::Millis,
        Resolution::Micros,
        Resolution::Nanos,
    ];

    let _: &[Role] = &[
        Role::Identifier,
        Role::Feature,
        Role::Target,
        Role::Metadata,
    ];

    let _: &[Status] = &[
        Status::Same,
        Status::Changed,
        Status::LeftOnly,
        Status::RightOnly,
    ];

    let _: &[Stop] = &[
        Stop::EndOfSource,
        Stop::RowLimit,
        Stop::WorkLimit,
        Stop::Consumer,
    ];

    let _: &[Value] = &[Value::Missing];
    let _: fn(bool) -> Value = Value::Bool;
    let _: fn(i128) -> Value = Value::Int;
    let _: fn(f64) -> Value = Value::Float;
    let _: fn(i128, u8) -> Value = Value::Decimal;
    let _: fn(String) -> Value = Value::String;
    let _: fn(Vec<u8>) -> Value = Value::Binary;
    let _: fn([u8; 16]) -> Value = Value::Uuid;
    let _: fn(i32) -> Value = Value::Date;
    let _: fn(i64) -> Value = Value::Time;
    let _: fn(i128) -> Value = Value::DateTime;
    let _: fn(i128) -> Value = Value::LocalDateTime;
    let _: fn(u32, u32, u32) -> Value = Value::Interval;
}

fn fields(progress: Progress, test: TestCounts, term: TermCounts) {
    let _: [u64; 2] = [progress.bytes, progress.scanned_rows];
    let _: Option<u64> = progress.total_bytes;
    let _: [u64; 3] = [test.true_rows, test.false_rows, test.unknown_rows];
    let _: [u64; 2] = [term.removed, term.remaining];
    let _: [String; 3] = [progress.assumed, test.test, term.term];
}

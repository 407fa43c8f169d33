//! Expressions agree with exact arithmetic: at every SIMD level, as added columns, and with
//! Parquet's skipping.
//!
//! Values are drawn near ties, overflow and the ends of the float range, and the constants of a
//! test are mostly values that its expression has in some row.

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use arrow_array::{
    ArrayRef, Decimal128Array, Float32Array, Float64Array, Int64Array, RecordBatch, UInt64Array,
};
use parquet::file::properties::WriterProperties;
use proptest::{
    collection::vec,
    prelude::{Strategy, any},
};
use tamis::{Condition, DataType, Expr, Scan, Value};
use tamis_core::simd::Level;

use super::{
    arithmetic::{Check, Number, Row, Term},
    generate::encoded,
    pruning::{scan_of, write},
    rows_of, source_rows,
};

const COLUMNS: usize = 3;

const TYPES: [DataType; 8] = {
    use DataType::*;
    [
        Int64,
        Int64,
        Float64,
        Float64,
        Float64,
        Float32,
        UInt64,
        Decimal(38, 2),
    ]
};

const EDGE_INTEGERS: [i64; 8] = [
    i64::MAX,
    i64::MIN,
    1 << 62,
    1 << 53,
    -(1 << 53),
    3_037_000_500,
    999_999_999_999_999,
    1 << 31,
];

const EDGE_FLOATS: [f64; 14] = [
    f64::MAX,
    f64::MIN,
    f64::MIN_POSITIVE,
    5e-324,
    1e154,
    1e-154,
    1e15,
    9_007_199_254_740_992.0,
    0.3,
    1.0 / 3.0,
    -0.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

const LITERALS: [&str; 12] = [
    "0",
    "1",
    "2",
    "3",
    "-7",
    "10",
    "0.1",
    "0.5",
    "-2.25",
    "1e-20",
    "1e300",
    "9223372036854775807",
];

/// A condition or an added column, and a table. Both are drawn from its bytes.
#[derive(Arbitrary, Clone, Debug)]
pub struct ExpressionCase(Vec<u8>);

impl ExpressionCase {
    /// Enough bytes for a table of three words of a mask.
    pub fn strategy() -> impl Strategy<Value = Self> {
        vec(any::<u8>(), 2000).prop_map(Self)
    }

    /// Panics unless tamis agrees with the oracle in every row.
    pub fn check(&self) {
        let mut draw = Draw {
            input: Unstructured::new(&self.0),
            rows: Vec::new(),
        };
        let part = draw.below(4);
        let mut plain = draw.table();
        let mut batch = plain.clone();
        if draw.below(2) == 0 {
            // The entries of the first rows are then unused, and must cause no error.
            let skipped = draw.below(4);
            draw.rows.drain(..skipped);
            batch = encoded(&plain, draw.below(256) as u8).slice(skipped, draw.rows.len());
            plain = plain.slice(skipped, draw.rows.len());
        }
        if part == 0 {
            return check_column(&draw.term(2), &draw.rows, &batch);
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let layout = WriterProperties::builder()
            .set_max_row_group_row_count(Some(16))
            .set_write_batch_size(2)
            .set_data_page_row_count_limit(2);
        write(file.path(), &plain, layout);
        let depth = usize::from(part == 1);
        check_condition(&draw.check(depth), &draw.rows, &batch, file.path());
    }
}

type Rows = [Vec<Option<Number>>];

fn check_condition(check: &Check, rows: &Rows, batch: &RecordBatch, file: &std::path::Path) {
    let condition: Condition = check.to_string().parse().expect("the oracle's text parses");
    assert_eq!(
        condition.to_string().parse::<Condition>().unwrap(),
        condition
    );
    let truths: Vec<_> = rows.iter().map(|row| check.truth(row)).collect();
    for (truth, condition) in [(true, condition.clone()), (false, !condition)] {
        let wanted: Vec<usize> = (0..rows.len())
            .filter(|&row| truths[row] == Some(truth))
            .collect();
        let in_memory = Level::available()
            .into_iter()
            .map(|level| scan_of(batch).tuned(level, None));
        for scan in in_memory.chain([Scan::parquet(file)]) {
            let table = scan.threads(1).filter(condition.clone()).collect();
            let table = table.unwrap_or_else(|error| panic!("{condition}: {error}"));
            assert_eq!(source_rows(&table), wanted, "{condition} on {batch:?}");
        }
    }
}

fn check_column(term: &Term, rows: &Rows, batch: &RecordBatch) {
    let expr: Expr = term.to_string().parse().unwrap();
    assert_eq!(expr.to_string().parse::<Expr>().unwrap(), expr);
    let values: Vec<_> = rows.iter().map(|row| term.value(row)).collect();
    for level in Level::available() {
        let scan = scan_of(batch).tuned(level, None).threads(1);
        let scan = scan.add_column("x", expr.clone()).select(["x"]);
        let data_type = scan.schema().unwrap().fields()[0].data_type();
        let stored: Vec<_> = values
            .iter()
            .map(|value| value.as_ref().map(|v| stored(v, data_type)))
            .collect();
        let context = format!("{expr} as {data_type} on {batch:?}");
        if let Some(misfit) = stored.iter().position(|value| *value == Some(None)) {
            let error = scan.collect().expect_err(&context);
            assert_eq!(error.record(), Some(misfit as u64 + 1), "{context}");
            continue;
        }
        for (row, wanted) in rows_of(&scan.collect().expect(&context)).iter().zip(stored) {
            let found = Number::of(&row[0], data_type);
            assert_eq!(
                format!("{found:?}"),
                format!("{:?}", wanted.flatten()),
                "{context}"
            );
        }
    }
}

/// What a column of this type holds for a number, unless it does not fit.
fn stored(number: &Number, data_type: DataType) -> Option<Number> {
    let limits = match data_type {
        DataType::Float64 => {
            let overflows = matches!(number, Number::Exact(_)) && number.nearest().is_infinite();
            return (!overflows).then(|| Number::of_float(number.nearest()));
        }
        DataType::Int64 => [i64::MIN.to_string(), i64::MAX.to_string()],
        DataType::Decimal(_, scale) => {
            ["-", ""].map(|sign| format!("{sign}{}e-{scale}", "9".repeat(38)))
        }
        // A column that is only copied keeps its type.
        _ => return Some(number.clone()),
    };
    let [min, max] = limits.map(|limit| Number::parse(&limit));
    (number.order(&min).is_ge() && number.order(&max).is_le()).then(|| number.clone())
}

/// Draws a table and expressions from bytes.
struct Draw<'a> {
    input: Unstructured<'a>,
    rows: Vec<Vec<Option<Number>>>,
}

impl Draw<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.input.int_in_range(0..=count - 1).unwrap_or(0)
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn table(&mut self) -> RecordBatch {
        self.rows = vec![Vec::new(); self.one_of(&[5, 20, 20, 64, 130])];
        let columns = (0..COLUMNS).map(|column| (format!("c{column}"), self.column(), true));
        RecordBatch::try_from_iter_with_nullable(columns.collect::<Vec<_>>()).unwrap()
    }

    /// One huge value sends a whole block past the integer lanes, so most columns have none.
    fn column(&mut self) -> ArrayRef {
        let data_type = self.one_of(&TYPES);
        let edges_in_sixteen = self.one_of(&[0, 0, 0, 1, 8]);
        let mut values = Vec::new();
        for row in 0..self.rows.len() {
            let value = match self.below(16) {
                15 => Value::Missing,
                draw => self.value(data_type, draw < edges_in_sixteen),
            };
            self.rows[row].push(Number::of(&value, data_type));
            values.push(value);
        }
        array_of(&values, data_type)
    }

    fn value(&mut self, data_type: DataType, is_edge: bool) -> Value {
        let mut integer = self.below(41) as i64 - 10;
        let mut float = integer as f64 / self.one_of(&[1.0, 10.0, 10.0, 4.0, 1000.0]);
        if is_edge {
            integer = self.one_of(&EDGE_INTEGERS).saturating_add(integer % 2);
            let edge = self.one_of(&EDGE_FLOATS);
            float = self.one_of(&[
                edge,
                edge,
                edge.next_up(),
                float.next_up(),
                float.next_down(),
            ]);
        }
        match data_type {
            DataType::Float64 => Value::Float(float),
            DataType::Float32 => Value::Float((float as f32).into()),
            DataType::UInt64 if is_edge => Value::Int((integer as u64).into()),
            DataType::UInt64 => Value::Int(integer.unsigned_abs().into()),
            DataType::Decimal(_, scale) => Value::Decimal(i128::from(integer) * 5, scale),
            _ => Value::Int(integer.into()),
        }
    }

    fn pair(&mut self, depth: usize) -> Box<[Term; 2]> {
        Box::new([self.term(depth), self.term(depth)])
    }

    fn term(&mut self, depth: usize) -> Term {
        match self.below(if depth == 0 { 4 } else { 8 }) {
            0..=2 => Term::Column(self.below(COLUMNS)),
            3 => Term::Literal(self.one_of(&LITERALS).into()),
            _ => self.operation(depth - 1),
        }
    }

    /// A term that is more than a column, so that a test of it is not a plain one.
    fn operation(&mut self, depth: usize) -> Term {
        match self.below(12) {
            0..=6 => Term::Binary(
                self.one_of(&['+', '-', '*', '*', '/', '/', '%']),
                self.pair(depth),
            ),
            7 | 8 => {
                let name = self.one_of(&["-", "abs", "floor", "ceil", "sqrt"]);
                Term::Unary(name, Box::new(self.term(depth)))
            }
            9 => Term::Round(Box::new(self.term(depth)), self.one_of(&[0, 1, 2, -1])),
            10 => Term::Choice(
                self.one_of(&["least", "greatest", "coalesce"]),
                self.pair(depth),
            ),
            _ => {
                let check = match depth.checked_sub(1) {
                    Some(depth) => self.test(depth),
                    None => Check::Compare("<", [Term::Column(self.below(COLUMNS)), self.term(0)]),
                };
                Term::If(Box::new(check), self.pair(depth))
            }
        }
    }

    /// The nearest float to the value of a term in some row, or one beside that.
    fn literal_near(&mut self, term: &Term) -> String {
        let row = self.below(self.rows.len());
        let row: &Row = &self.rows[row];
        let float = term.value(row).map_or(0.0, |value| value.nearest());
        let float = self.one_of(&[float, float, float, float.next_up(), float.next_down()]);
        format!("{:?}", if float.is_finite() { float } else { 1.0 })
    }

    fn side_for(&mut self, term: &Term, depth: usize) -> Term {
        match self.below(5) {
            0..=2 => Term::Literal(self.literal_near(term)),
            // `(term + x) - x` is a tie in every finite row.
            3 => {
                let other = self.term(0);
                let [there, back] = self.one_of(&[['+', '-'], ['*', '/'], ['/', '*']]);
                let moved = Term::Binary(there, Box::new([term.clone(), other.clone()]));
                Term::Binary(back, Box::new([moved, other]))
            }
            _ => self.term(depth),
        }
    }

    fn test(&mut self, depth: usize) -> Check {
        let term = self.operation(depth);
        match self.below(12) {
            0..=7 => {
                let symbol = self.one_of(&["=", "!=", "<", "<=", ">", ">="]);
                let other = self.side_for(&term, depth);
                Check::Compare(symbol, [term, other])
            }
            8 => Check::Between([
                term.clone(),
                self.side_for(&term, 0),
                self.side_for(&term, 0),
            ]),
            9 => {
                let count = self.one_of(&[0, 2, 12]);
                let members = (0..count).map(|_| self.literal_near(&term)).collect();
                Check::In(term, members)
            }
            10 => Check::IsMissing(term),
            _ => Check::IsNan(term),
        }
    }

    fn check(&mut self, depth: usize) -> Check {
        if depth == 0 {
            let depth = self.below(3);
            return self.test(depth);
        }
        let first = self.check(depth - 1);
        match self.below(4) {
            0 => Check::Not(Box::new(first)),
            1 => Check::Is(
                Box::new(first),
                self.one_of(&[None, Some(true), Some(false)]),
            ),
            _ => Check::Join(
                self.one_of(&["and", "or"]),
                Box::new([first, self.check(depth - 1)]),
            ),
        }
    }
}

fn array_of(values: &[Value], data_type: DataType) -> ArrayRef {
    let integers = values.iter().map(|value| match *value {
        Value::Int(int) | Value::Decimal(int, _) => Some(int),
        _ => None,
    });
    let floats = values.iter().map(|value| match *value {
        Value::Float(float) => Some(float),
        _ => None,
    });
    match data_type {
        DataType::Float64 => Arc::new(Float64Array::from_iter(floats)),
        DataType::Float32 => Arc::new(Float32Array::from_iter(
            floats.map(|float| Some(float? as f32)),
        )),
        DataType::UInt64 => Arc::new(UInt64Array::from_iter(
            integers.map(|int| Some(int? as u64)),
        )),
        DataType::Decimal(precision, scale) => {
            let array = Decimal128Array::from_iter(integers);
            Arc::new(
                array
                    .with_precision_and_scale(precision, scale as i8)
                    .unwrap(),
            )
        }
        _ => Arc::new(Int64Array::from_iter(integers.map(|int| Some(int? as i64)))),
    }
}

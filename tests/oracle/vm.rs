//! The VM agrees with the reference evaluator, at every SIMD level.

use arbitrary::{Arbitrary, Unstructured};
use proptest::{
    prelude::{Strategy, any},
    strategy::Union,
};
use tamis::{Batch, Column, DataType, FloatOrder, Value};
use tamis_core::simd::Level;

use super::{
    data::{Data, nanos_in},
    expr::Expr,
    generate::{ExprSpec, FLOAT_ORDERS, TableSpec, float_order},
};

/// A condition on a batch.
#[derive(Arbitrary, Clone, Debug)]
pub struct VmCase {
    #[arbitrary(with = |input: &mut Unstructured| input.choose(FLOAT_ORDERS).copied())]
    order: FloatOrder,
    narrow: [bool; 4],
    expr: ExprSpec,
    table: TableSpec,
}

impl VmCase {
    /// Batches of up to one, two or three words of a mask, and conditions of any depth.
    pub fn strategy() -> impl Strategy<Value = Self> {
        let table = Union::new([10, 70, 140].map(TableSpec::strategy));
        let expr = Union::new([0, 1, 2, 3].map(ExprSpec::strategy));
        (table, expr, float_order(), any::<[bool; 4]>()).prop_map(|(table, expr, order, narrow)| {
            Self {
                order,
                narrow,
                expr,
                table,
            }
        })
    }

    /// Panics unless the VM and the reference evaluator agree on every row.
    pub fn check(&self) {
        let data = self.table.build();
        let expr = self.expr.build(&data, self.order);
        assert_agrees(&data, &expr, self.order, &self.narrow);
    }
}

/// Asserts that the VM finds each row true, false or unknown as the reference evaluator does.
/// `narrow` says which columns are given in their own width, rather than in 64 bits.
pub fn assert_agrees(data: &Data, expr: &Expr, order: FloatOrder, narrow: &[bool]) {
    let fields = data.schema.fields();
    let buffers: Vec<ColumnBuffers> = (0..fields.len())
        .map(|column| ColumnBuffers::new(data, column))
        .collect();
    let columns = (0..fields.len()).map(|column| buffers[column].column(narrow[column]));
    let batch = Batch::new(&data.schema, columns).unwrap();

    let context = format!("{expr} in {order:?} on\n{}", data.schema);
    let program = expr
        .condition()
        .bind_with(&data.schema, order)
        .expect(&context);
    let truths: Vec<Option<bool>> = data
        .rows
        .iter()
        .map(|row| expr.truth(fields, row, order))
        .collect();
    let true_rows = truths.iter().filter(|truth| **truth == Some(true)).count();

    for level in Level::available() {
        let mut evaluator = program.evaluator_at(level);
        let kept = evaluator.keep(&batch).unwrap().clone();
        let (is_true, is_false) = evaluator.truth(&batch).unwrap();
        for (row, &truth) in truths.iter().enumerate() {
            assert_eq!(
                [is_true.contains(row), is_false.contains(row)],
                [truth == Some(true), truth == Some(false)],
                "{:?} at {level:?}: {context}{program}",
                data.rows[row]
            );
        }
        assert_eq!(&kept, is_true, "{context}");
        assert_eq!(kept.count(), true_rows, "{context}");
    }
}

/// One column in every layout that may hold it. Missing rows hold junk, which the VM must ignore.
struct ColumnBuffers {
    data_type: DataType,
    i128s: Vec<i128>,
    i64s: Vec<i64>,
    u64s: Vec<u64>,
    i32s: Vec<i32>,
    u8s: Vec<u8>,
    bools: Vec<bool>,
    f64s: Vec<f64>,
    f32s: Vec<f32>,
    offsets: Vec<u32>,
    bytes: Vec<u8>,
    present: Vec<u8>,
}

impl ColumnBuffers {
    fn new(data: &Data, column: usize) -> Self {
        let data_type = data.schema.fields()[column].data_type();
        let mut i128s = Vec::new();
        let mut f64s = Vec::new();
        let mut offsets = vec![0];
        let mut bytes = Vec::new();
        let mut present = vec![0; data.rows.len().div_ceil(8)];
        for (row, values) in data.rows.iter().enumerate() {
            let value = &values[column];
            i128s.push(as_integer(value, data_type).unwrap_or(row as i128 % 2));
            f64s.push(match *value {
                Value::Float(float) => float,
                _ => f64::NAN,
            });
            bytes.extend(as_bytes(value));
            offsets.push(bytes.len() as u32);
            if *value != Value::Missing {
                present[row / 8] |= 1 << (row % 8);
            }
        }
        Self {
            data_type,
            i64s: i128s.iter().map(|&int| int as i64).collect(),
            u64s: i128s.iter().map(|&int| int as u64).collect(),
            i32s: i128s.iter().map(|&int| int as i32).collect(),
            u8s: i128s.iter().map(|&int| int as u8).collect(),
            bools: i128s.iter().map(|&int| int != 0).collect(),
            f32s: f64s.iter().map(|&float| float as f32).collect(),
            i128s,
            f64s,
            offsets,
            bytes,
            present,
        }
    }

    fn column(&self, narrow: bool) -> Column<'_> {
        let column = match self.data_type {
            DataType::Bool => Column::from(&self.bools),
            DataType::Int32 | DataType::Date if narrow => Column::from(&self.i32s),
            DataType::UInt8 if narrow => Column::from(&self.u8s),
            DataType::Float32 if narrow => Column::from(&self.f32s),
            DataType::Float16 | DataType::Float32 | DataType::Float64 => Column::from(&self.f64s),
            DataType::UInt64 => Column::from(&self.u64s),
            DataType::Decimal(..) => Column::from(&self.i128s),
            DataType::String | DataType::Binary | DataType::Uuid | DataType::Interval => {
                Column::from_offsets(&self.offsets, &self.bytes)
            }
            _ => Column::from(&self.i64s),
        };
        column.with_present(&self.present)
    }
}

/// The integer that stores a value, if one does. Times are counted in the ticks of their type.
fn as_integer(value: &Value, data_type: DataType) -> Option<i128> {
    let tick = match data_type {
        DataType::Time(tick) | DataType::DateTime(tick) | DataType::LocalDateTime(tick) => {
            nanos_in(tick)
        }
        _ => 1,
    };
    match *value {
        Value::Bool(bit) => Some(bit.into()),
        Value::Int(int) | Value::Decimal(int, _) => Some(int),
        Value::Date(days) => Some(days.into()),
        Value::Time(nanos) => Some(i128::from(nanos) / tick),
        Value::DateTime(nanos) | Value::LocalDateTime(nanos) => Some(nanos / tick),
        _ => None,
    }
}

fn as_bytes(value: &Value) -> Vec<u8> {
    match value.clone() {
        Value::String(text) => text.into(),
        Value::Binary(bytes) => bytes,
        Value::Uuid(bytes) => bytes.into(),
        Value::Interval(months, days, millis) => {
            [months, days, millis].map(u32::to_le_bytes).concat()
        }
        _ => b"junk".to_vec(),
    }
}

//! The VM equals the reference evaluator.

use tamis::{Batch, Column, Condition, DataType, FloatOrder, Value};
use tamis_core::simd::Level;

use super::{
    Dice,
    data::{Data, nanos_in},
    expr::Expr,
};

/// One column in every layout that may hold it. Missing rows hold junk.
#[derive(Default)]
struct Held {
    wide: Vec<i128>,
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

impl Held {
    fn new(data: &Data, column: usize) -> Self {
        let data_type = data.schema.fields()[column].data_type();
        let tick = if let DataType::Time(tick)
        | DataType::DateTime(tick)
        | DataType::LocalDateTime(tick) = data_type
        {
            nanos_in(tick)
        } else {
            1
        };
        let mut held = Self {
            offsets: vec![0],
            present: vec![0; data.rows.len().div_ceil(8)],
            ..Self::default()
        };
        for (row, value) in data.rows.iter().map(|row| &row[column]).enumerate() {
            let (int, float, bytes) = match value.clone() {
                Value::Bool(bit) => (bit.into(), 0.0, Vec::new()),
                Value::Int(int)
                | Value::Decimal(int, _)
                | Value::DateTime(int)
                | Value::LocalDateTime(int) => (int / tick, 0.0, Vec::new()),
                Value::Time(nanos) => (i128::from(nanos) / tick, 0.0, Vec::new()),
                Value::Date(days) => (days.into(), 0.0, Vec::new()),
                Value::Float(float) => (0, float, Vec::new()),
                Value::String(text) => (0, 0.0, text.into()),
                Value::Binary(bytes) => (0, 0.0, bytes),
                Value::Uuid(bytes) => (0, 0.0, bytes.into()),
                Value::Interval(a, b, c) => (0, 0.0, [a, b, c].map(u32::to_le_bytes).concat()),
                _ => (row as i128 % 2, f64::NAN, b"junk".to_vec()),
            };
            held.present[row / 8] |= u8::from(*value != Value::Missing) << (row % 8);
            held.wide.push(int);
            held.i64s.push(int as i64);
            held.u64s.push(int as u64);
            held.i32s.push(int as i32);
            held.u8s.push(int as u8);
            held.bools.push(int != 0);
            held.f64s.push(float);
            held.f32s.push(float as f32);
            held.bytes.extend(bytes);
            held.offsets.push(held.bytes.len() as u32);
        }
        held
    }

    fn column(&self, data_type: DataType, narrow: bool) -> Column<'_> {
        let column = match data_type {
            DataType::Bool => Column::from(&self.bools),
            DataType::Int32 | DataType::Date if narrow => Column::from(&self.i32s),
            DataType::UInt8 if narrow => Column::from(&self.u8s),
            DataType::Float32 if narrow => Column::from(&self.f32s),
            DataType::Float16 | DataType::Float32 | DataType::Float64 => Column::from(&self.f64s),
            DataType::UInt64 => Column::from(&self.u64s),
            DataType::Decimal(..) => Column::from(&self.wide),
            DataType::String | DataType::Binary | DataType::Uuid | DataType::Interval => {
                Column::from_offsets(&self.offsets, &self.bytes)
            }
            _ => Column::from(&self.i64s),
        };
        column.with_present(&self.present)
    }
}

pub fn assert_agrees(dice: &mut Dice, data: &Data, expr: &Expr, order: FloatOrder) {
    let fields = data.schema.fields();
    let held: Vec<Held> = (0..fields.len())
        .map(|column| Held::new(data, column))
        .collect();
    let batch = Batch::new(
        &data.schema,
        held.iter()
            .zip(fields)
            .map(|(held, field)| held.column(field.data_type(), dice.one_in(2))),
    )
    .unwrap();
    let context = format!("{expr} in {order:?} on\n{}", data.schema);
    let program = expr
        .to_string()
        .parse::<Condition>()
        .and_then(|condition| condition.bind_with(&data.schema, order))
        .expect(&context);
    let wanted: Vec<Option<bool>> = data
        .rows
        .iter()
        .map(|row| expr.truth(fields, row, order))
        .collect();
    for level in Level::available() {
        let mut evaluator = program.evaluator_at(level);
        let kept = evaluator.keep(&batch).unwrap().clone();
        let (is_true, is_false) = evaluator.truth(&batch).unwrap();
        for (row, wanted) in wanted.iter().enumerate() {
            let found = (is_true.contains(row), is_false.contains(row));
            assert_eq!(
                found,
                (*wanted == Some(true), *wanted == Some(false)),
                "{:?} at {level:?}: {context}{program}",
                data.rows[row]
            );
        }
        assert_eq!(
            (&kept, kept.count()),
            (
                is_true,
                wanted.iter().filter(|truth| **truth == Some(true)).count()
            ),
            "{context}"
        );
    }
}

pub fn order(dice: &mut Dice) -> FloatOrder {
    dice.pick(&[FloatOrder::Numeric, FloatOrder::Numeric, FloatOrder::Total])
}

pub fn equals_the_reference(dice: &mut Dice) {
    let (order, most_rows, depth) = (order(dice), dice.pick(&[10, 70, 140]), dice.below(4));
    let data = Data::random(dice, most_rows, false);
    let expr = Expr::random(dice, &data, order, depth);
    assert_agrees(dice, &data, &expr, order);
}

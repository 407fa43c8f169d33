//! Random typed rows, rich in edge values.

use tamis::{DataType, Field, Resolution, Schema, Value};

use super::Dice;

pub const NUMBERS: [DataType; 14] = {
    use DataType::*;
    [
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Decimal(5, 2),
        Decimal(38, 0),
        Decimal(38, 19),
    ]
};

pub const OTHERS: [DataType; 12] = {
    use DataType::*;
    use Resolution::*;
    [
        Bool,
        String,
        Binary,
        Uuid,
        Date,
        Time(Nanos),
        Time(Millis),
        DateTime(Nanos),
        DateTime(Millis),
        LocalDateTime(Nanos),
        LocalDateTime(Micros),
        Interval,
    ]
};

/// Families of units that convert into one another.
pub const UNITS: [&[&str]; 2] = [&["m", "cm", "ft", "km"], &["degC", "degF", "K"]];

/// Numbers at the edges of the types, and some that are equal across units.
pub const EDGES: &str = "0 0.0 -0.0 1 -1 2 3 0.1 0.5 1.1 110 30.48 0.3048 21 69.8 294.15 273.15 32 -40 127 128 -128 255 999.99 2049 65504 65535 \
    16777217 2147483647 -2147483648 4294967295 9007199254740992 9007199254740993 9007199254740992.0 9223372036854775807 9223372036854775808 \
    -9223372036854775808 18446744073709551615 1e19 99999999999999999999999999999999999999 1e-30 1e38 1e300 -1e300 5e-324 0.30000000000000004";

pub const PIECES: [&str; 12] = [
    "a", "b", "abcdefg", "abcdefgh", "Z", "é", "É", "%", ",", "\"", "\n", " ",
];

pub struct Data {
    pub schema: Schema,
    pub rows: Vec<Vec<Value>>,
}

impl Data {
    /// With `finite`, only what strict CSV can hold.
    pub fn random(dice: &mut Dice, most_rows: usize, finite: bool) -> Self {
        let (units, like) = (
            dice.one_in(3).then(|| dice.pick(&UNITS)),
            dice.pick(&OTHERS),
        );
        let field = |column: usize| {
            let common = [DataType::Int64, DataType::Float64];
            let data_type = [
                dice.pick(&NUMBERS),
                dice.pick(&common),
                dice.pick(&OTHERS),
                like,
                DataType::String,
            ][dice.below(5)];
            let unit = units
                .filter(|_| NUMBERS.contains(&data_type) && data_type != DataType::Float16)
                .map(|units| dice.pick(units).parse().unwrap());
            Field::new(format!("c{column}"), data_type)
                .with_unit(unit)
                .with_nullable(!dice.one_in(3))
        };
        let fields: Vec<Field> = (0..4).map(field).collect();
        let count = dice.below(most_rows + 1);
        Self::of(dice, fields, count, finite)
    }

    /// Values come in streaks, so that pages and runs have some that are all alike.
    pub fn of(dice: &mut Dice, fields: Vec<Field>, count: usize, finite: bool) -> Self {
        let mut rows: Vec<Vec<Value>> = vec![Vec::new(); count];
        for field in &fields {
            let (streak, gaps, mut last) = (
                dice.pick(&[1, 1, 4, 30]),
                dice.pick(&[2, 5, 1000]),
                Value::Missing,
            );
            for (number, row) in rows.iter_mut().enumerate() {
                if number == 0 || dice.one_in(streak) {
                    last = if field.is_nullable() && dice.one_in(gaps) {
                        Value::Missing
                    } else {
                        value(dice, field.data_type(), finite)
                    };
                }
                row.push(last.clone());
            }
        }
        Self {
            schema: Schema::new(fields).unwrap(),
            rows,
        }
    }

    /// Strict CSV, with quotes where they are needed and here and there besides.
    pub fn csv(&self, dice: &mut Dice) -> String {
        let (line_end, quoting) = (
            dice.pick(&["\n", "\n", "\r\n"]),
            dice.pick(&[1, 9, usize::MAX, usize::MAX]),
        );
        let mut csv = self
            .schema
            .fields()
            .iter()
            .map(Field::name)
            .collect::<Vec<_>>()
            .join(",")
            + line_end;
        for row in &self.rows {
            let field = |value: &Value| match value.to_string() {
                _ if *value == Value::Missing => String::new(),
                text if text.is_empty()
                    || text.contains([',', '"', '\n'])
                    || dice.one_in(quoting) =>
                {
                    format!("\"{}\"", text.replace('"', "\"\""))
                }
                text => text,
            };
            csv += &(row.iter().map(field).collect::<Vec<_>>().join(",") + line_end);
        }
        csv
    }
}

pub fn nanos_in(resolution: Resolution) -> i128 {
    [
        (Resolution::Seconds, 1_000_000_000),
        (Resolution::Millis, 1_000_000),
        (Resolution::Micros, 1000),
    ]
    .iter()
    .find(|own| own.0 == resolution)
    .map_or(1, |own| own.1)
}

pub fn int_range(data_type: DataType) -> Option<(i128, i128)> {
    let text = data_type.to_string();
    let bits: u32 = text
        .trim_start_matches('U')
        .strip_prefix("Int")?
        .parse()
        .ok()?;
    Some(if text.starts_with('U') {
        (0, (1 << bits) - 1)
    } else {
        (-1 << (bits - 1), (1 << (bits - 1)) - 1)
    })
}

pub fn value(dice: &mut Dice, data_type: DataType, finite: bool) -> Value {
    let (edge, step) = (dice.word(EDGES), dice.pick(&[0, 0, 0, 1, -1]));
    let whole = edge
        .parse::<i128>()
        .unwrap_or(edge.parse::<f64>().unwrap() as i128)
        .saturating_add(step.into());
    let mut moment = |tick: Resolution| {
        (dice.pick(&[0, -1, 86_400, 951_782_400, 1_709_290_800]) * 1_000_000_000)
            + i128::from(step) * nanos_in(tick)
    };
    match data_type {
        DataType::Time(tick) => Value::Time(moment(tick).rem_euclid(86_400_000_000_000) as i64),
        DataType::DateTime(tick) => Value::DateTime(moment(tick)),
        DataType::LocalDateTime(tick) => Value::LocalDateTime(moment(tick)),
        DataType::Bool => Value::Bool(dice.one_in(2)),
        DataType::String => Value::String(dice.text(&PIECES, 3)),
        DataType::Binary => Value::Binary(
            (0..dice.pick(&[0, 1, 2, 7, 8, 9]))
                .map(|_| dice.pick(&[0, 0, 1, 255]))
                .collect(),
        ),
        DataType::Uuid => Value::Uuid(std::array::from_fn(|at| {
            if at % 15 == 0 {
                dice.pick(&[0, 255])
            } else {
                7
            }
        })),
        DataType::Date => Value::Date(dice.pick(&[0, 1, 11_016, 19_782, -719_000]) + step),
        DataType::Interval => Value::Interval(
            dice.below(2) as u32,
            dice.pick(&[0, 30]),
            dice.pick(&[0, 1500]),
        ),
        DataType::Decimal(precision, scale) => {
            let (most, steps) = (10i128.pow(precision.into()) - 1, 10i128.pow(scale.into()));
            let digits = if edge.contains('.') {
                (edge.parse::<f64>().unwrap() * 100.0).round() as i128 * steps / 100
            } else {
                whole.saturating_mul(steps)
            };
            Value::Decimal(digits.clamp(-most, most), scale)
        }
        DataType::Float16 | DataType::Float32 | DataType::Float64 if !finite && dice.one_in(8) => {
            Value::Float(dice.pick(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY]))
        }
        DataType::Float16 => Value::Float(
            half::f16::from_f64(edge.parse::<f64>().unwrap().clamp(-65504.0, 65504.0)).to_f64(),
        ),
        DataType::Float32 => {
            let float = edge.parse::<f32>().unwrap().clamp(-3e38, 3e38);
            Value::Float([float.next_down(), float, float.next_up()][(step + 1) as usize].into())
        }
        DataType::Float64 => {
            let float: f64 = edge.parse().unwrap();
            Value::Float([float.next_down(), float, float.next_up()][(step + 1) as usize])
        }
        integer => int_range(integer)
            .map(|(least, most)| Value::Int(whole.clamp(least, most)))
            .unwrap(),
    }
}

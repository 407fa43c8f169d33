//! Values of any type, most of them at an edge of it.

use arbitrary::{Arbitrary, Unstructured};
use proptest::{
    option,
    prelude::{Strategy, any},
    sample::select,
};
use tamis::{DataType, Resolution, Value};

use super::{
    super::data::{NANOS_PER_DAY, int_range, nanos_in},
    Index,
};

/// Numbers at the edges of the types, and some that are equal across units.
pub const EDGES: &[&str] = &[
    "0",
    "0.0",
    "-0.0",
    "1",
    "-1",
    "2",
    "3",
    "0.1",
    "0.5",
    "1.1",
    "110",
    "30.48",
    "0.3048",
    "21",
    "69.8",
    "294.15",
    "273.15",
    "32",
    "-40",
    "127",
    "128",
    "-128",
    "255",
    "999.99",
    "2049",
    "65504",
    "65535",
    "16777217",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9007199254740992",
    "9007199254740993",
    "9007199254740992.0",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551615",
    "1e19",
    "99999999999999999999999999999999999999",
    "1e-30",
    "1e38",
    "1e300",
    "-1e300",
    "5e-324",
    "0.30000000000000004",
];

const STEPS: &[i32] = &[0, 0, 0, 1, -1];
const NON_FINITE: &[f64] = &[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const NON_FINITE_ODDS: u8 = 8;

/// Pieces of text: around the eight bytes of a word, beyond ASCII, and special in CSV or `like`.
const PIECES: &[&str] = &[
    "a", "b", "abcdefg", "abcdefgh", "Z", "é", "É", "%", ",", "\"", "\n", " ",
];
const BYTES: &[u8] = &[0, 0, 1, 255];
const BINARY_LENGTHS: &[usize] = &[0, 1, 2, 7, 8, 9];

/// Seconds since 1970: around the epoch, on a leap day, and at an ordinary time.
const SECONDS: &[i128] = &[0, -1, 86_400, 951_782_400, 1_709_290_800];
/// Days since 1970: around the epoch, two leap days, and a day in the year 1.
const DAYS: &[i32] = &[0, 1, 11_016, 19_782, -719_000];

/// The makings of one value. Each type uses the fields that suit it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The number to start from.
    pub edge: &'static str,
    /// The distance from the edge, in the smallest steps of the type.
    step: i32,
    /// What a float is instead, where it need not be finite.
    non_finite: Option<f64>,
    /// Chooses a moment, a truth value or a length.
    variant: Index,
    /// Choose the pieces of a text, or the bytes of a binary value.
    parts: [u8; 9],
}

impl Sample {
    /// Any sample. It shrinks towards zero and the empty text.
    pub fn strategy() -> impl Strategy<Value = Self> + Clone {
        let non_finite = option::weighted(1.0 / f64::from(NON_FINITE_ODDS), select(NON_FINITE));
        (
            select(EDGES),
            select(STEPS),
            non_finite,
            Index::strategy(),
            any::<[u8; 9]>(),
        )
            .prop_map(|(edge, step, non_finite, variant, parts)| Self {
                edge,
                step,
                non_finite,
                variant,
                parts,
            })
    }

    /// A value of the type. A float may be NaN or infinite.
    pub fn value(&self, data_type: DataType) -> Value {
        match (self.finite_value(data_type), self.non_finite) {
            (Value::Float(_), Some(float)) => Value::Float(float),
            (value, _) => value,
        }
    }

    /// A value of the type that strict CSV can hold.
    pub fn finite_value(&self, data_type: DataType) -> Value {
        match data_type {
            DataType::Bool => Value::Bool(self.variant.pick(&[false, true])),
            DataType::String => {
                let len = self.variant.pick(&[0, 1, 2, 3]);
                Value::String((0..len).map(|at| self.part(at, PIECES)).collect())
            }
            DataType::Binary => {
                let len = self.variant.pick(BINARY_LENGTHS);
                Value::Binary((0..len).map(|at| self.part(at, BYTES)).collect())
            }
            DataType::Uuid => {
                let mut bytes = [7; 16];
                bytes[0] = self.part(0, &[0, 255]);
                bytes[15] = self.part(1, &[0, 255]);
                Value::Uuid(bytes)
            }
            DataType::Interval => Value::Interval(
                self.part(0, &[0, 1]),
                self.part(1, &[0, 30]),
                self.part(2, &[0, 1500]),
            ),
            DataType::Date => Value::Date(self.variant.pick(DAYS) + self.step),
            DataType::Time(tick) => Value::Time(self.nanos(tick).rem_euclid(NANOS_PER_DAY) as i64),
            DataType::DateTime(tick) => Value::DateTime(self.nanos(tick)),
            DataType::LocalDateTime(tick) => Value::LocalDateTime(self.nanos(tick)),
            DataType::Decimal(precision, scale) => self.decimal(precision, scale),
            DataType::Float16 => {
                let max = half::f16::MAX.to_f64();
                Value::Float(half::f16::from_f64(self.float().clamp(-max, max)).to_f64())
            }
            DataType::Float32 => {
                // Below the largest float, so that its neighbours are finite too.
                let float = self.edge.parse::<f32>().unwrap().clamp(-3e38, 3e38);
                Value::Float(
                    self.stepped([float.next_down(), float, float.next_up()])
                        .into(),
                )
            }
            DataType::Float64 => {
                let float = self.float();
                Value::Float(self.stepped([float.next_down(), float, float.next_up()]))
            }
            integer => {
                let (min, max) = int_range(integer);
                Value::Int(self.integer().clamp(min, max))
            }
        }
    }

    fn part<T: Copy>(&self, at: usize, items: &[T]) -> T {
        items[usize::from(self.parts[at]) % items.len()]
    }

    fn stepped<T: Copy>(&self, neighbours: [T; 3]) -> T {
        neighbours[(self.step + 1) as usize]
    }

    fn float(&self) -> f64 {
        self.edge.parse().unwrap()
    }

    fn integer(&self) -> i128 {
        let edge = self.edge.parse().unwrap_or(self.float() as i128);
        edge.saturating_add(self.step.into())
    }

    fn nanos(&self, tick: Resolution) -> i128 {
        self.variant.pick(SECONDS) * nanos_in(Resolution::Seconds)
            + i128::from(self.step) * nanos_in(tick)
    }

    fn decimal(&self, precision: u8, scale: u8) -> Value {
        let max = 10i128.pow(precision.into()) - 1;
        let one = 10i128.pow(scale.into());
        let digits = if self.edge.contains('.') {
            let hundredths = (self.float() * 100.0).round() as i128;
            hundredths * one / 100
        } else {
            self.integer().saturating_mul(one)
        };
        Value::Decimal(digits.clamp(-max, max), scale)
    }
}

impl Arbitrary<'_> for Sample {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let non_finite = *input.choose(NON_FINITE)?;
        let is_finite = input.ratio(NON_FINITE_ODDS - 1, NON_FINITE_ODDS)?;
        Ok(Self {
            edge: input.choose(EDGES)?,
            step: *input.choose(STEPS)?,
            non_finite: (!is_finite).then_some(non_finite),
            variant: input.arbitrary()?,
            parts: input.arbitrary()?,
        })
    }
}

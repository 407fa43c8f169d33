//! Conditions that can be built for any table, and that always bind to it.

use arbitrary::{Arbitrary, Unstructured};
use proptest::{
    array::uniform,
    bool::weighted,
    collection::vec,
    option,
    prelude::{BoxedStrategy, Just, Strategy, any},
    prop_oneof,
    sample::select,
};
use tamis::{DataType, Field, FloatOrder, Resolution, Value};

use super::{
    super::{
        data::{Data, NUMBERS, UNITS},
        expr::{Connective, Constant, Expr, OPERATORS},
    },
    Index,
    sample::Sample,
};

/// The orders of floats, with the usual one twice.
pub const FLOAT_ORDERS: &[FloatOrder] =
    &[FloatOrder::Numeric, FloatOrder::Numeric, FloatOrder::Total];

const CONNECTIVES: &[Connective] = &[Connective::And, Connective::Or];
const PATTERN_PIECES: &[&str] = &["%", "%", "_", "a", "b", "abcdefg", "é", "\n"];
const MAX_PATTERN_PIECES: usize = 3;
const MAX_TERMS: usize = 5;
/// The length of a long `in` list, which is searched differently from a short one.
const MAX_MEMBERS: usize = 40;
const MAX_FUZZED_DEPTH: usize = 3;

/// Either order of floats.
pub fn float_order() -> impl Strategy<Value = FloatOrder> + Clone {
    select(FLOAT_ORDERS)
}

/// The shape of a condition.
#[derive(Clone, Debug)]
pub enum ExprSpec {
    /// A test of one column.
    Predicate(Box<PredicateSpec>),
    /// A negation.
    Not(Box<Self>),
    /// Terms joined by `and` or `or`. It can shrink to a single term.
    Chain(Connective, Vec<Self>),
}

/// A test of one column. If `kind` does not suit the column, it is a comparison with `constant`.
#[derive(Arbitrary, Clone, Debug)]
pub struct PredicateSpec {
    kind: Kind,
    column: Index,
    operator: Index,
    constant: ConstantSpec,
}

#[derive(Arbitrary, Clone, Debug)]
enum Kind {
    Compare,
    IsMissing,
    IsNan,
    Like {
        ignore_case: bool,
        pieces: [Index; MAX_PATTERN_PIECES],
        len: Index,
    },
    Between {
        max: ConstantSpec,
    },
    In(#[arbitrary(with = arbitrary_members)] Vec<ConstantSpec>),
    Pair {
        other: Index,
    },
}

#[derive(Arbitrary, Clone, Debug)]
struct ConstantSpec {
    /// The row whose value to take, so that tests of equality are often true.
    row: Option<Index>,
    unit: Index,
    /// Whether a local date and time is compared with a date.
    as_date: bool,
    sample: Sample,
}

impl ExprSpec {
    /// A condition with up to `depth` levels of `and`, `or` and `not`.
    pub fn strategy(depth: usize) -> BoxedStrategy<Self> {
        let predicate = PredicateSpec::strategy().prop_map(|spec| Self::Predicate(Box::new(spec)));
        if depth == 0 {
            return predicate.boxed();
        }
        let term = Self::strategy(depth - 1);
        prop_oneof![
            3 => predicate,
            2 => term.clone().prop_map(|inner| Self::Not(Box::new(inner))),
            4 => (select(CONNECTIVES), vec(term, 1..=MAX_TERMS))
                .prop_map(|(connective, terms)| Self::Chain(connective, terms)),
        ]
        .boxed()
    }

    /// The condition of this shape for a table.
    pub fn build(&self, data: &Data, order: FloatOrder) -> Expr {
        match self {
            Self::Predicate(predicate) => predicate.build(data, order),
            Self::Not(inner) => Expr::Not(Box::new(inner.build(data, order))),
            Self::Chain(connective, terms) => Expr::Chain(
                *connective,
                terms.iter().map(|term| term.build(data, order)).collect(),
            ),
        }
    }

    fn arbitrary_to_depth(input: &mut Unstructured<'_>, depth: usize) -> arbitrary::Result<Self> {
        if depth == 0 || input.ratio(1u8, 3)? {
            return Ok(Self::Predicate(input.arbitrary()?));
        }
        if input.ratio(1u8, 3)? {
            return Ok(Self::Not(Box::new(Self::arbitrary_to_depth(
                input,
                depth - 1,
            )?)));
        }
        let connective = *input.choose(CONNECTIVES)?;
        let mut terms = Vec::new();
        for _ in 0..input.int_in_range(1..=MAX_TERMS)? {
            terms.push(Self::arbitrary_to_depth(input, depth - 1)?);
        }
        Ok(Self::Chain(connective, terms))
    }
}

impl Arbitrary<'_> for ExprSpec {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let depth = input.int_in_range(0..=MAX_FUZZED_DEPTH)?;
        Self::arbitrary_to_depth(input, depth)
    }
}

impl PredicateSpec {
    fn strategy() -> impl Strategy<Value = Self> {
        let like = (
            weighted(1.0 / 3.0),
            uniform(Index::strategy()),
            Index::strategy(),
        )
            .prop_map(|(ignore_case, pieces, len)| Kind::Like {
                ignore_case,
                pieces,
                len,
            });
        let members = prop_oneof![
            5 => vec(ConstantSpec::strategy(), 0..=5),
            1 => vec(ConstantSpec::strategy(), MAX_MEMBERS),
        ];
        let kind = prop_oneof![
            1 => Just(Kind::Compare),
            1 => Just(Kind::IsMissing),
            1 => Just(Kind::IsNan),
            2 => like,
            1 => ConstantSpec::strategy().prop_map(|max| Kind::Between { max }),
            1 => members.prop_map(Kind::In),
            3 => Index::strategy().prop_map(|other| Kind::Pair { other }),
        ];
        (
            kind,
            Index::strategy(),
            Index::strategy(),
            ConstantSpec::strategy(),
        )
            .prop_map(|(kind, column, operator, constant)| Self {
                kind,
                column,
                operator,
                constant,
            })
    }

    fn build(&self, data: &Data, order: FloatOrder) -> Expr {
        let fields = data.schema.fields();
        let column = self.column.below(fields.len());
        let data_type = fields[column].data_type();
        let has_order = !matches!(data_type, DataType::Bool | DataType::Interval);
        let operator = self
            .operator
            .pick(if has_order { &OPERATORS } else { &["=", "!="] });
        let constant = self.constant.build(data, column, order);
        match &self.kind {
            Kind::IsMissing => Expr::IsMissing(column),
            Kind::IsNan if NUMBERS.contains(&data_type) => Expr::IsNan(column),
            Kind::Like {
                ignore_case,
                pieces,
                len,
            } if data_type == DataType::String => {
                let pieces = &pieces[..len.below(MAX_PATTERN_PIECES + 1)];
                Expr::Like {
                    column,
                    ignore_case: *ignore_case,
                    pattern: pieces
                        .iter()
                        .map(|piece| piece.pick(PATTERN_PIECES))
                        .collect(),
                }
            }
            Kind::Between { max } if has_order => {
                Expr::Between(column, constant, max.build(data, column, order))
            }
            Kind::In(members) => Expr::In(
                column,
                members
                    .iter()
                    .map(|member| member.build(data, column, order))
                    .collect(),
            ),
            Kind::Pair { other } if are_comparable(&fields[column], &other.pick(fields)) => {
                Expr::Pair(column, operator, other.below(fields.len()))
            }
            _ => Expr::Compare(column, operator, constant),
        }
    }
}

fn arbitrary_members(input: &mut Unstructured<'_>) -> arbitrary::Result<Vec<ConstantSpec>> {
    let count = *input.choose(&[0, 1, 2, 3, 5, MAX_MEMBERS])?;
    (0..count).map(|_| input.arbitrary()).collect()
}

fn are_comparable(left: &Field, right: &Field) -> bool {
    use DataType::*;
    match (left.data_type(), right.data_type()) {
        (a, b) if NUMBERS.contains(&a) && NUMBERS.contains(&b) => {
            left.unit().is_some() == right.unit().is_some()
        }
        (Time(_), Time(_))
        | (DateTime(_), DateTime(_))
        | (Date | LocalDateTime(_), Date | LocalDateTime(_)) => true,
        (a, b) => a == b,
    }
}

impl ConstantSpec {
    fn strategy() -> impl Strategy<Value = Self> {
        (
            option::of(Index::strategy()),
            Index::strategy(),
            any::<bool>(),
            Sample::strategy(),
        )
            .prop_map(|(row, unit, as_date, sample)| Self {
                row,
                unit,
                as_date,
                sample,
            })
    }

    fn build(&self, data: &Data, column: usize, order: FloatOrder) -> Constant {
        let field = &data.schema.fields()[column];
        let from_table = self
            .row
            .and_then(|row| data.rows.get(row.below(data.rows.len())))
            .map(|row| row[column].clone())
            .filter(|value| *value != Value::Missing);
        if NUMBERS.contains(&field.data_type()) {
            return Constant::Number(self.number(from_table, order), self.unit_for(field));
        }
        // A constant may be finer than the ticks of its column.
        let data_type = match field.data_type() {
            DataType::Time(_) => DataType::Time(Resolution::Nanos),
            DataType::DateTime(_) => DataType::DateTime(Resolution::Nanos),
            DataType::LocalDateTime(_) if self.as_date => DataType::Date,
            DataType::LocalDateTime(_) => DataType::LocalDateTime(Resolution::Nanos),
            other => other,
        };
        Constant::Other(from_table.unwrap_or_else(|| self.sample.finite_value(data_type)))
    }

    /// The text of a number. It is NaN or infinite only in the total order.
    fn number(&self, from_table: Option<Value>, order: FloatOrder) -> String {
        match from_table {
            Some(Value::Float(float)) if !float.is_finite() && order != FloatOrder::Total => {
                self.sample.edge.into()
            }
            Some(value) => value.to_string().to_lowercase(),
            None => self.sample.edge.into(),
        }
    }

    /// A unit of the same family as the column's, if it has one.
    fn unit_for(&self, field: &Field) -> Option<&'static str> {
        let own = field.unit()?.to_string();
        let family = UNITS
            .into_iter()
            .find(|family| family.contains(&own.as_str()));
        Some(self.unit.pick(family.unwrap()))
    }
}

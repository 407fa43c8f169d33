//! The common spellings of a column's values, in the terms that the vector stages use.

use tamis_core::types::{DataType, Family, Resolution, nanos_per_tick, type_info};
use tamis_units::exact::FloatWidth;

use crate::dialect::Rules;

/// A `Float64` holds every integer of this many digits. A longer one may change what type is
/// inferred.
pub const EXACT_DIGITS: u32 = 15;

/// More digits than any vector stage looks at.
const ANY_DIGITS: u32 = 31;

/// Where a column's type came from, which decides what fits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The user gave it.
    Declared,
    /// Whatever would have led to another guess does not fit: `007`, or a number so large that a
    /// float would round it.
    Inferred,
    /// Inference found text, but the query uses the column as this kind of value. `007` fits, and an
    /// integer that a float would round does not.
    Asked,
    /// No value has been seen, so none fits.
    Empty,
}

impl Role {
    /// Whether the user has said what the column holds, so that [`loose`](super::loose) spellings
    /// can be read in it.
    pub fn is_chosen(self) -> bool {
        matches!(self, Self::Declared | Self::Asked)
    }
}

/// What the vector stages know of a column.
#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    Integer(IntegerSyntax),
    Real(RealSyntax),
    Bool,
    Moment(MomentSyntax),
    /// A time of day, whose ticks have this many digits after the point.
    Time(u32),
    Uuid,
    Text,
    /// They know only its missing values.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct IntegerSyntax {
    /// The largest magnitude without a minus, and with one.
    pub max_positive: u64,
    pub max_negative: u64,
    pub allows_leading_zero: bool,
}

impl IntegerSyntax {
    /// Every number of this many digits is in range.
    pub fn safe_digits(self) -> u32 {
        self.max_positive.ilog10()
    }
}

/// A float or a decimal.
#[derive(Clone, Copy, Debug)]
pub struct RealSyntax {
    pub mark: u8,
    /// Every number with no more digits before and after its mark is valid.
    pub whole_digits: u32,
    pub fraction_digits: u32,
    /// `None` for a decimal, whose scale is `fraction_digits`.
    pub width: Option<FloatWidth>,
    pub allows_leading_zero: bool,
    /// Whether the lanes read exponents. They do not in decimals, nor beside symbols and separators.
    pub may_have_exponent: bool,
    /// Whether a number is valid only if a `Float64` keeps its digits.
    pub refuses_rounding: bool,
}

/// A date, or a date with a time of day.
#[derive(Clone, Copy, Debug)]
pub struct MomentSyntax {
    /// [`Family::Date`], [`Family::WallClock`] or [`Family::Instant`].
    pub family: Family,
    /// The digits after the point that a tick has.
    pub tick_digits: u32,
    /// The dialect's date format, if it is three numbers.
    pub format: Option<DateLayout>,
    pub reads_iso: bool,
    /// Seconds east of UTC, for an instant that has no offset of its own.
    pub utc_offset: Option<i64>,
}

/// Three numbers with one separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateLayout {
    pub order: DateOrder,
    pub separator: u8,
    /// Whether it comes from a date format, which also allows `1/2/2024 3:04 PM` and the offsets
    /// `+01` and `+0100`.
    pub is_lenient: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(
    clippy::enum_variant_names,
    reason = "`Day` alone would not say what it means"
)]
pub enum DateOrder {
    YearFirst,
    DayFirst,
    MonthFirst,
}

impl DateLayout {
    pub const ISO: Self = Self {
        order: DateOrder::YearFirst,
        separator: b'-',
        is_lenient: false,
    };

    fn of_format(format: &str) -> Option<Self> {
        let &[b'%', first, separator, b'%', second, again, b'%', third] = format.as_bytes() else {
            return None;
        };
        let order = match &[first, second, third] {
            b"Ymd" => DateOrder::YearFirst,
            b"dmY" => DateOrder::DayFirst,
            b"mdY" => DateOrder::MonthFirst,
            _ => return None,
        };
        (separator == again && b"-/.".contains(&separator)).then_some(Self {
            order,
            separator,
            is_lenient: true,
        })
    }
}

impl Syntax {
    pub fn new(data_type: DataType, role: Role, rules: &Rules) -> Self {
        if role == Role::Empty {
            return Self::Other;
        }
        let type_info = type_info(data_type);
        let allows_leading_zero = role != Role::Inferred;
        let real = |whole_digits, fraction_digits, width: Option<FloatWidth>| {
            Self::Real(RealSyntax {
                mark: rules.decimal,
                whole_digits,
                fraction_digits,
                width,
                allows_leading_zero,
                may_have_exponent: width.is_some()
                    && rules.symbol.is_none()
                    && rules.thousands.is_none(),
                refuses_rounding: false,
            })
        };
        let format = rules.date_format.as_deref().and_then(DateLayout::of_format);
        let moment = |tick_digits| {
            Self::Moment(MomentSyntax {
                family: type_info.family,
                tick_digits,
                format,
                reads_iso: reads_iso(rules),
                // A time without an offset is read by the date format first, which might read it in
                // another way.
                utc_offset: rules
                    .utc_offset
                    .filter(|_| format.is_some() || rules.date_format.is_none()),
            })
        };
        match data_type {
            DataType::String | DataType::Nested => Self::Text,
            DataType::Bool => Self::Bool,
            DataType::Uuid => Self::Uuid,
            DataType::Date => moment(0),
            DataType::DateTime(tick) | DataType::LocalDateTime(tick) => moment(tick_digits(tick)),
            DataType::Time(tick) => Self::Time(tick_digits(tick)),
            DataType::Decimal(precision, scale) => {
                real((precision - scale).into(), scale.into(), None)
            }
            DataType::Float16 => real(4, ANY_DIGITS, type_info.float),
            DataType::Float32 | DataType::Float64 if role != Role::Declared => {
                real(EXACT_DIGITS, ANY_DIGITS, type_info.float)
            }
            DataType::Float32 | DataType::Float64 => real(ANY_DIGITS, ANY_DIGITS, type_info.float),
            _ if type_info.family == Family::Number => Self::Integer(IntegerSyntax {
                max_positive: *type_info.range.end() as u64,
                max_negative: type_info.range.start().unsigned_abs() as u64,
                allows_leading_zero,
            }),
            _ => Self::Other,
        }
    }
}

fn tick_digits(tick: Resolution) -> u32 {
    9 - nanos_per_tick(tick).ilog10()
}

/// ISO 8601 is read beside the date format, unless that is turned off or the two could be confused.
pub(super) fn reads_iso(rules: &Rules) -> bool {
    rules.date_format.as_ref().is_none_or(|format| {
        rules.iso_dates && !format.starts_with("%Y-%d") && !format.starts_with("%Y-%e")
    })
}

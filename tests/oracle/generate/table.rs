//! Tables of up to four columns. They shrink by losing rows.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use proptest::{
    array::uniform,
    bool::weighted,
    collection::{SizeRange, vec},
    option,
    prelude::{Just, Strategy},
    prop_oneof,
    sample::select,
};
use tamis::{DataType, Field, Schema, Value};

use super::{
    super::data::{CsvStyle, Data, NUMBERS, OTHERS, UNITS},
    Index,
    sample::Sample,
};

/// The number of columns in a table.
pub const WIDTH: usize = 4;

/// The mean lengths of streaks of one value. They give some pages and runs that are all alike.
const STREAK_LENGTHS: &[usize] = &[1, 1, 4, 30];
/// One streak in so many is of missing values.
const MISSING_ODDS: &[usize] = &[1000, 5, 2];
/// The most rows that a fuzzer gets: more than two words of a mask.
const MAX_FUZZED_ROWS: usize = 160;

/// The values of a table whose types are given later.
#[derive(Clone)]
pub struct RowsSpec {
    patterns: [Pattern; WIDTH],
    rows: Vec<[Cell; WIDTH]>,
}

/// How often a column's value changes, and how often it is missing.
#[derive(Arbitrary, Clone, Debug)]
struct Pattern {
    streak_length: Index,
    missing_odds: Index,
}

#[derive(Arbitrary, Clone, Debug)]
struct Cell {
    /// A low index starts a new streak.
    streak: Index,
    /// A low index makes that streak one of missing values.
    presence: Index,
    sample: Sample,
}

impl RowsSpec {
    /// Values for a number of rows.
    pub fn strategy(count: impl Into<SizeRange>) -> impl Strategy<Value = Self> {
        let pattern =
            (Index::strategy(), Index::strategy()).prop_map(|(streak_length, missing_odds)| {
                Pattern {
                    streak_length,
                    missing_odds,
                }
            });
        let cell = (Index::strategy(), Index::strategy(), Sample::strategy()).prop_map(
            |(streak, presence, sample)| Cell {
                streak,
                presence,
                sample,
            },
        );
        (uniform(pattern), vec(uniform(cell), count))
            .prop_map(|(patterns, rows)| Self { patterns, rows })
    }

    /// The table, whose floats may be NaN or infinite.
    pub fn build(&self, fields: Vec<Field>) -> Data {
        self.build_with(fields, Sample::value)
    }

    /// The table, with only values that strict CSV can hold.
    pub fn build_finite(&self, fields: Vec<Field>) -> Data {
        self.build_with(fields, Sample::finite_value)
    }

    fn build_with(&self, fields: Vec<Field>, value_of: fn(&Sample, DataType) -> Value) -> Data {
        let mut rows = vec![Vec::new(); self.rows.len()];
        for (column, field) in fields.iter().enumerate() {
            let streak_length = self.patterns[column].streak_length.pick(STREAK_LENGTHS);
            let missing_odds = self.patterns[column].missing_odds.pick(MISSING_ODDS);
            let mut value = Value::Missing;
            for (row, cells) in self.rows.iter().enumerate() {
                let cell = &cells[column];
                if row == 0 || cell.streak.below(streak_length) == 0 {
                    let is_missing = field.is_nullable() && cell.presence.below(missing_odds) == 0;
                    value = if is_missing {
                        Value::Missing
                    } else {
                        value_of(&cell.sample, field.data_type())
                    };
                }
                rows[row].push(value.clone());
            }
        }
        Data {
            schema: Schema::new(fields).unwrap(),
            rows,
        }
    }
}

/// The rows mean little without their types, so a failing check shows the table itself.
impl fmt::Debug for RowsSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows.len())
    }
}

/// Reads rows until the input ends and then repeats them, so that a short input can give a long
/// table. It should therefore be the last field of a case.
impl Arbitrary<'_> for RowsSpec {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        let patterns = input.arbitrary()?;
        let count = input.int_in_range(0..=MAX_FUZZED_ROWS)?;
        let mut distinct: Vec<[Cell; WIDTH]> = vec![input.arbitrary()?];
        while distinct.len() < count && !input.is_empty() {
            distinct.push(input.arbitrary()?);
        }
        let rows = distinct.into_iter().cycle().take(count).collect();
        Ok(Self { patterns, rows })
    }
}

/// A table with columns of any types.
#[derive(Arbitrary, Clone)]
pub struct TableSpec {
    /// The family of units that the numeric columns have, if they have any.
    units: Option<Index>,
    /// A type that several columns are likely to have, so that they can be compared.
    shared_type: Index,
    columns: [ColumnSpec; WIDTH],
    rows: RowsSpec,
}

#[derive(Arbitrary, Clone, Debug)]
struct ColumnSpec {
    type_group: Index,
    data_type: Index,
    unit: Index,
    nullable: bool,
}

impl TableSpec {
    /// A table of up to `max_rows` rows.
    pub fn strategy(max_rows: usize) -> impl Strategy<Value = Self> {
        let column = (
            Index::strategy(),
            Index::strategy(),
            Index::strategy(),
            weighted(2.0 / 3.0),
        )
            .prop_map(|(type_group, data_type, unit, nullable)| ColumnSpec {
                type_group,
                data_type,
                unit,
                nullable,
            });
        let units = option::weighted(1.0 / 3.0, Index::strategy());
        (
            RowsSpec::strategy(0..=max_rows),
            units,
            Index::strategy(),
            uniform(column),
        )
            .prop_map(|(rows, units, shared_type, columns)| Self {
                units,
                shared_type,
                columns,
                rows,
            })
    }

    /// The table, whose floats may be NaN or infinite.
    pub fn build(&self) -> Data {
        self.rows.build(self.fields())
    }

    /// The table, with only values that strict CSV can hold.
    pub fn build_finite(&self) -> Data {
        self.rows.build_finite(self.fields())
    }

    fn fields(&self) -> Vec<Field> {
        let type_groups: [&[DataType]; 5] = [
            &[DataType::Int64, DataType::Float64],
            &[DataType::String],
            &NUMBERS,
            &OTHERS,
            &[self.shared_type.pick(&OTHERS)],
        ];
        let mut fields = Vec::new();
        for (number, column) in self.columns.iter().enumerate() {
            let data_type = column.data_type.pick(column.type_group.pick(&type_groups));
            let takes_unit = NUMBERS.contains(&data_type) && data_type != DataType::Float16;
            let unit = match self.units {
                Some(family) if takes_unit => {
                    Some(column.unit.pick(family.pick(&UNITS)).parse().unwrap())
                }
                _ => None,
            };
            fields.push(
                Field::new(format!("c{number}"), data_type)
                    .with_unit(unit)
                    .with_nullable(column.nullable),
            );
        }
        fields
    }
}

impl fmt::Debug for TableSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = self.build();
        write!(f, "{:?} with {:?}", data.schema.to_string(), data.rows)
    }
}

/// Either line end, with quotes where they are needed, here and there, or everywhere.
pub fn csv_style() -> impl Strategy<Value = CsvStyle> {
    let extra_quotes = prop_oneof![
        2 => Just(Vec::new()),
        1 => Just(vec![true]),
        1 => vec(weighted(1.0 / 9.0), 1..400),
    ];
    (select(&[false, false, true]), extra_quotes)
        .prop_map(|(crlf, extra_quotes)| CsvStyle { crlf, extra_quotes })
}

//! The names and types of a source's columns.
//!
//! A [`Schema`] is validated when it is made, so other code can rely on unique names and valid
//! types. The crate `tamis` re-exports [`Field`], so what only the crates of tamis may do with a
//! field is a free function and not a method.

use std::{any::Any, fmt, sync::Arc};

use foldhash::{HashMap, HashMapExt};
use tamis_units::Unit;

use crate::{
    ErrorKind, Result,
    error::{Cause, Report},
    name::Name,
    text::Quoted,
    types::{DataType, Family, MAX_PRECISION, type_info},
};

/// The largest number of columns in a schema.
pub const MAX_COLUMNS: usize = 100_000;

/// A hint lists at most this many names, so that it stays short.
const MAX_LISTED_NAMES: usize = 12;

/// Only this many characters of two names are compared, because the time is quadratic.
const MAX_COMPARED_CHARS: usize = 64;

/// A name is suggested if its Jaro-Winkler similarity, from 0 to 1, is above this.
const MIN_SIMILARITY: f64 = 0.8;

/// One column of a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: Arc<str>,
    data_type: DataType,
    unit: Option<Unit>,
    nullable: bool,
    carried: Carried,
}

/// What a source knows of a column beyond its type, such as the Arrow type of a list. It is ignored
/// when fields are compared.
#[derive(Clone, Debug, Default)]
struct Carried(Vec<Arc<dyn Any + Send + Sync>>);

impl PartialEq for Carried {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Carried {}

/// Attaches `extra` to a field, in place of any `T` that was attached before.
pub fn carrying<T: Any + Send + Sync>(mut field: Field, extra: T) -> Field {
    let Carried(extras) = &mut field.carried;
    extras.retain(|older| !older.is::<T>());
    extras.push(Arc::new(extra));
    field
}

/// The `T` that [`carrying`] attached to a field, if there is one.
pub fn carried<T: Any>(field: &Field) -> Option<&T> {
    field
        .carried
        .0
        .iter()
        .find_map(|extra| extra.downcast_ref())
}

/// Marks a field whose values are categories with an order of their own, as `low`, `medium` and `high`.
#[derive(Clone, Copy)]
struct Ranked;

/// The field, as one of categories that have an order of their own. That order is not known.
pub fn ranked(field: Field) -> Field {
    carrying(field, Ranked)
}

/// Whether a field is text whose source has [`ranked`] it.
pub fn is_ranked(field: &Field) -> bool {
    field.data_type == DataType::String && carried::<Ranked>(field).is_some()
}

/// A copy of a field under another name.
pub fn renamed(field: &Field, name: &str) -> Field {
    Field {
        name: name.into(),
        ..field.clone()
    }
}

/// A copy of a field with another type. What it carries is kept only if the type is the same.
pub fn with_type(field: &Field, data_type: DataType) -> Field {
    if data_type == field.data_type {
        return field.clone();
    }
    Field {
        data_type,
        carried: Carried::default(),
        ..field.clone()
    }
}

impl Field {
    /// A column without a unit, in which no value may be missing.
    pub fn new(name: impl AsRef<str>, data_type: DataType) -> Self {
        Self {
            name: name.as_ref().into(),
            data_type,
            unit: None,
            nullable: false,
            carried: Carried::default(),
        }
    }

    /// Says whether values may be missing.
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Gives a numeric column a unit, or takes it away.
    pub fn with_unit(self, unit: impl Into<Option<Unit>>) -> Self {
        Self {
            unit: unit.into(),
            ..self
        }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column's type.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The column's unit.
    pub fn unit(&self) -> Option<&Unit> {
        self.unit.as_ref()
    }

    /// Whether values may be missing.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }
}

/// A column's type and unit, such as `Float64@degC`.
pub fn type_text(field: &Field) -> String {
    match &field.unit {
        Some(unit) => format!("{}@{unit}", field.data_type),
        None => field.data_type.to_string(),
    }
}

/// A line of a schema file.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            f.write_str(&self.name)?;
        } else {
            Quoted('"', &self.name).fmt(f)?;
        }
        write!(
            f,
            ": {}{}",
            type_text(self),
            if self.nullable { "?" } else { "" }
        )
    }
}

/// The columns of a source, in order. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Schema {
    fields: Arc<[Field]>,
    by_name: Arc<HashMap<Arc<str>, usize>>,
}

impl Schema {
    /// Validates `fields` and makes a schema of them.
    pub fn new(fields: Vec<Field>) -> Result<Self> {
        if fields.is_empty() || fields.len() > MAX_COLUMNS {
            return Err(InvalidSchema::ColumnCount(fields.len()).into());
        }
        let mut by_name = HashMap::with_capacity(fields.len());
        for (index, field) in fields.iter().enumerate() {
            if field.name.is_empty() || field.name.contains('\0') {
                return Err(InvalidSchema::InvalidName { column: index + 1 }.into());
            }
            if by_name.insert(field.name.clone(), index).is_some() {
                return Err(InvalidSchema::DuplicateName(field.name.clone()).into());
            }
            check_type(field)?;
        }
        Ok(Self {
            fields: fields.into(),
            by_name: Arc::new(by_name),
        })
    }

    /// The columns, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The position of the column with exactly this name, from 0.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The position of the column that a user means by `name`. If no column has exactly that name,
    /// it is the only one that has it when letter case and outer spaces are ignored.
    pub fn lookup(&self, name: &str) -> Option<usize> {
        if let Some(position) = self.position(name) {
            return Some(position);
        }
        let mut alike = (0..self.fields.len())
            .filter(|&column| folded(self.fields[column].name()).eq(folded(name)));
        let first = alike.next()?;
        alike.next().is_none().then_some(first)
    }

    /// Like [`lookup`](Self::lookup), with an error of `kind` that suggests the nearest name.
    pub fn find(&self, name: &str, kind: ErrorKind) -> Result<usize, Box<Report>> {
        if let Some(position) = self.lookup(name) {
            return Ok(position);
        }
        let cause = UnknownColumn {
            name: name.into(),
            kind,
        };
        Err(cause.report().hint(self.suggestion(name)))
    }

    /// The hint for a name that no column has.
    fn suggestion(&self, name: &str) -> String {
        if let Some(nearest) = self.nearest(name) {
            return format!("did you mean {}?", Name(nearest));
        }
        let mut names: Vec<&str> = self
            .fields
            .iter()
            .take(MAX_LISTED_NAMES)
            .map(Field::name)
            .collect();
        if self.fields.len() > MAX_LISTED_NAMES {
            names.push("…");
        }
        format!("the columns are {}", names.join(", "))
    }

    /// The name most like `name`, if any is like it. The first column wins a tie.
    pub fn nearest(&self, name: &str) -> Option<&str> {
        nearest_name(name, self.fields().iter().map(Field::name))
    }

    /// A schema of the columns at these positions. It fails if there are none, or if one is
    /// repeated.
    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        Self::new(
            columns
                .iter()
                .map(|&column| self.fields[column].clone())
                .collect(),
        )
    }
}

/// The one of some names that is most like `name`, if any is like it. The first wins a tie.
pub fn nearest_name<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = comparable(name);
    let mut best_name = None;
    let mut best_score = MIN_SIMILARITY;
    for candidate in names {
        let score = strsim::jaro_winkler(&wanted, &comparable(candidate));
        if score > best_score {
            best_name = Some(candidate);
            best_score = score;
        }
    }
    best_name
}

/// Checks the parameters of a field's type, and that the type allows its unit.
fn check_type(field: &Field) -> Result<(), InvalidSchema> {
    let data_type = field.data_type;
    if let DataType::Decimal(precision, scale) = data_type
        && (precision == 0 || precision > MAX_PRECISION || scale > precision)
    {
        return Err(InvalidSchema::InvalidDecimal {
            name: field.name.clone(),
            data_type,
        });
    }
    if field.unit.is_some() && type_info(data_type).family != Family::Number {
        return Err(InvalidSchema::UnitWithoutNumber {
            name: field.name.clone(),
            data_type,
        });
    }
    Ok(())
}

/// A name, trimmed and in lower case.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase)
}

/// The start of a [`folded`] name.
fn comparable(name: &str) -> String {
    folded(name).take(MAX_COMPARED_CHARS).collect()
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

/// The text of a schema file.
impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for field in self.fields() {
            writeln!(f, "{field}")?;
        }
        Ok(())
    }
}

/// Why some fields do not make a schema.
#[derive(Debug, thiserror::Error)]
enum InvalidSchema {
    #[error("a schema has from 1 to {MAX_COLUMNS} columns, not {0}")]
    ColumnCount(usize),
    #[error("the name of column {column} is empty or holds a NUL")]
    InvalidName { column: usize },
    #[error("two columns are named {0:?}")]
    DuplicateName(Arc<str>),
    #[error("{name:?} is {data_type}, but Decimal(p,s) needs p from 1 to 38 and s up to p")]
    InvalidDecimal { name: Arc<str>, data_type: DataType },
    #[error("{name:?} is {data_type}, and only a number can have a unit")]
    UnitWithoutNumber { name: Arc<str>, data_type: DataType },
}

impl Cause for InvalidSchema {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Schema
    }
}

/// A name that no column of a schema has.
#[derive(Debug, thiserror::Error)]
#[error("there is no column {name:?}")]
pub struct UnknownColumn {
    name: String,
    /// The kind depends on whether a condition, a schema or a step holds the name.
    kind: ErrorKind,
}

impl Cause for UnknownColumn {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}

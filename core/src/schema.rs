//! The names and types of a source's columns.

use std::{any::Any, collections::HashMap, fmt, sync::Arc};

use tamis_units::Unit;

use crate::{
    ErrorKind, Result,
    error::{Cause, Report},
    text::Quoted,
    types::{DataType, Family, MAX_PRECISION, traits},
};

pub const MAX_COLUMNS: usize = 100_000;

/// One column of a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: Arc<str>,
    data_type: DataType,
    unit: Option<Unit>,
    nullable: bool,
    carried: Carried,
}

/// What a source knows of a column beyond its type, such as the Arrow type of a list. It is no part
/// of its value.
#[derive(Clone, Debug, Default)]
struct Carried(Option<Arc<dyn Any + Send + Sync>>);

impl PartialEq for Carried {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Carried {}

pub fn carrying(field: Field, extra: impl Any + Send + Sync) -> Field {
    Field {
        carried: Carried(Some(Arc::new(extra))),
        ..field
    }
}

pub fn carried<T: Any>(field: &Field) -> Option<&T> {
    field.carried.0.as_ref()?.downcast_ref()
}

pub fn renamed(field: &Field, name: &str) -> Field {
    Field {
        name: name.into(),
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
    field
        .unit
        .as_ref()
        .map_or(field.data_type.to_string(), |unit| {
            format!("{}@{unit}", field.data_type)
        })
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

#[derive(Clone, Debug)]
pub struct Schema {
    fields: Arc<[Field]>,
    by_name: Arc<HashMap<Arc<str>, usize>>,
}

impl Schema {
    pub fn new(fields: Vec<Field>) -> Result<Self> {
        let refuse = |message: String| Err(Report::new(ErrorKind::Schema, message).error());
        if fields.is_empty() || fields.len() > MAX_COLUMNS {
            return refuse(format!(
                "a schema has from 1 to {MAX_COLUMNS} columns, not {}",
                fields.len()
            ));
        }
        let mut by_name = HashMap::with_capacity(fields.len());
        for (
            index,
            Field {
                name,
                data_type,
                unit,
                ..
            },
        ) in fields.iter().enumerate()
        {
            if name.is_empty() || name.contains('\0') {
                return refuse(format!(
                    "the name of column {} is empty or holds a NUL",
                    index + 1
                ));
            }
            if by_name.insert(name.clone(), index).is_some() {
                return refuse(format!("two columns are named {name:?}"));
            }
            if matches!(*data_type, DataType::Decimal(p, s) if p == 0 || p > MAX_PRECISION || s > p)
            {
                return refuse(format!(
                    "{name:?} is {data_type}, but Decimal(p,s) needs p from 1 to 38 and s up to p"
                ));
            }
            if unit.is_some() && traits(*data_type).family != Family::Number {
                return refuse(format!(
                    "{name:?} is {data_type}, and only a number can have a unit"
                ));
            }
        }
        Ok(Self {
            fields: fields.into(),
            by_name: Arc::new(by_name),
        })
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The position of a column, or an error of `kind` that offers the nearest name.
    pub fn find(&self, name: &str, kind: ErrorKind) -> Result<usize, Box<Report>> {
        self.position(name).ok_or_else(|| {
            let report = UnknownColumn {
                name: name.into(),
                kind,
            }
            .report();
            match self.nearest(name) {
                Some(nearest) => {
                    report.help(format_args!("did you mean {}?", crate::name::Name(nearest)))
                }
                None => {
                    let names: Vec<&str> = self.fields.iter().take(12).map(Field::name).collect();
                    let more = if self.fields.len() > names.len() {
                        ", …"
                    } else {
                        ""
                    };
                    report.help(format_args!("the columns are {}{more}", names.join(", ")))
                }
            }
        })
    }

    /// The name most like `name`, if any is like it.
    pub fn nearest(&self, name: &str) -> Option<&str> {
        let fold = |name: &str| {
            name.trim()
                .chars()
                .take(64)
                .flat_map(char::to_lowercase)
                .collect::<String>()
        };
        let wanted = fold(name);
        let scored = self
            .fields
            .iter()
            .rev()
            .map(|field| (strsim::jaro_winkler(&wanted, &fold(field.name())), field));
        scored
            .filter(|(score, _)| *score > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, field)| field.name())
    }

    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        Self::new(
            columns
                .iter()
                .map(|&column| self.fields[column].clone())
                .collect(),
        )
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fields
            .iter()
            .try_for_each(|field| writeln!(f, "{field}"))
    }
}

/// A name that no column of a schema has.
#[derive(Debug, thiserror::Error)]
#[error("there is no column {name:?}")]
pub struct UnknownColumn {
    name: String,
    /// That of the condition, the schema or the step which holds the name.
    kind: ErrorKind,
}

impl Cause for UnknownColumn {
    fn kind(&self) -> ErrorKind {
        self.kind
    }
}

//! Why some files cannot be read as one table.

use tamis_core::{
    Error, ErrorKind,
    error::{Cause, Fault, excerpt},
    hint,
    hint::{Hint, Setting},
    name::Name,
    schema::Field,
    types::DataType,
};
use tamis_parser::sniff::token_choices;

/// The characters of a value that a message shows.
const MAX_SHOWN_CHARS: usize = 300;

/// Why some files cannot be read as one table.
#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    /// A column has types or units in two places that no one column can hold.
    #[error("{} is {found} here, but {expected} in {other}", Name(.name))]
    Clash {
        /// The name of the column.
        name: String,
        /// Its type in this file.
        found: String,
        /// Its type in the other place.
        expected: String,
        /// The other file, or the declaration.
        other: String,
        /// Whether both files are text, so that any value can be read as it is written.
        is_text: bool,
        /// The declaration that fits both, if they differ only in that one has no unit.
        with_unit: Option<Field>,
    },
    /// The rows of units of two files differ, and one holds no known unit.
    #[error("the unit of {} is \"{label}\" here, which cannot be converted to that in {other}", Name(.name))]
    UnknownUnit {
        /// The name of the column.
        name: String,
        /// What this file has in its row of units.
        label: String,
        /// The other file.
        other: String,
    },
    /// The values of a column mean one thing in this file and another in the other.
    #[error("{} has another coordinate system, scale or unit here than in {other}", Name(.name))]
    OtherMeaning {
        /// The name of the column.
        name: String,
        /// The other file.
        other: String,
    },
    /// The codes of a column cannot be ordered as text, because their length differs between two files.
    #[error("the codes in {} have another length or padding here than in {other}, so their order is in doubt", Name(.name))]
    OtherCodeLength {
        /// The name of the column.
        name: String,
        /// The other file.
        other: String,
    },
    /// A column holds only a missing token in this file, and values like that token in the other.
    #[error("{} holds only {token} here, which may be a missing value, or text like that in {other}", Name(.name))]
    DoubtfulToken {
        /// The name of the column.
        name: String,
        /// The token.
        token: &'static str,
        /// The other file.
        other: String,
    },
    /// A file lacks a column that is declared to have no missing values.
    #[error("this file has no column {}, which does not allow missing values", Name(.0.name()))]
    LacksRequired(Field),
    /// The value in the name of a folder does not fit its declared column.
    #[error("expected a folder for {field}, found \"{found}\"")]
    BadFolder {
        /// The column.
        field: Field,
        /// The start of the value, which is empty if the value is missing.
        found: String,
    },
    /// A plan orders a key whose folders hold values of this field's type, and which is read as text.
    #[error("the folders give {} as text, which has another order than its values", Name(.0.name()))]
    UnorderedKey(Field),
    /// Some files store a column that others have only from their folders.
    #[error("some files store {}, and others have it only from their folders", Name(.0))]
    PartlyStoredKey(String),
    /// No file has a column.
    #[error("every file is empty, so there are no columns")]
    AllEmpty,
    /// The column for the paths has the name of another.
    #[error("there is already a column {}; give the column of paths another name", Name(.0))]
    FileColumnTaken(String),
}

impl Cause for DatasetError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Clash { .. }
            | Self::UnknownUnit { .. }
            | Self::OtherMeaning { .. }
            | Self::OtherCodeLength { .. }
            | Self::DoubtfulToken { .. }
            | Self::LacksRequired(_)
            | Self::PartlyStoredKey(_)
            | Self::AllEmpty => ErrorKind::Data(Fault::Header),
            Self::BadFolder { .. } => ErrorKind::Data(Fault::Type),
            Self::UnorderedKey(_) => ErrorKind::Condition,
            Self::FileColumnTaken(_) => ErrorKind::Usage,
        }
    }

    fn hint(&self) -> Option<Hint> {
        let as_text =
            |name: &str| Setting::declare(Field::new(name, DataType::String).with_nullable(true));
        match self {
            Self::Clash {
                with_unit: Some(field),
                ..
            } => Some(hint!["if both are in that unit, say so with ", Setting::declare(field)]),
            Self::OtherMeaning { .. } => {
                Some("read these files apart, or convert them to one system first".into())
            }
            Self::OtherCodeLength { name, .. } => {
                let declare = |data_type| Setting::declare(Field::new(name, data_type).with_nullable(true));
                Some(hint![declare(DataType::Int64), " orders them as numbers, and ", declare(DataType::String), " as text"])
            }
            Self::DoubtfulToken { name, token, .. } => Some(token_choices(name, token)),
            Self::UnknownUnit { .. } => Some(
                "write the units as degC and degF, for example; or convert each file to Parquet with its unit declared, and read those".into(),
            ),
            Self::Clash {
                name,
                is_text: true,
                ..
            } => Some(hint!["read it as text with ", as_text(name)]),
            Self::BadFolder { field, .. } => Some(hint!["read it as text with ", as_text(field.name())]),
            Self::UnorderedKey(field) => {
                Some(hint![Setting::declare(field), " orders the values, and ", as_text(field.name()), " the text"])
            }
            Self::PartlyStoredKey(_) => Some(hint![Setting::union(), " reads them together"]),
            Self::LacksRequired(field) => {
                let nullable = field.clone().with_nullable(true);
                Some(hint!["allow them with ", Setting::declare(nullable)])
            }
            _ => None,
        }
    }
}

/// The error for a folder whose `value` does not fit `field`.
pub fn bad_folder(field: &Field, value: Option<&str>) -> Error {
    let found = excerpt(value.unwrap_or_default().as_bytes(), MAX_SHOWN_CHARS);
    let field = field.clone();
    DatasetError::BadFolder { field, found }.into()
}

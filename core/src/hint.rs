//! What to do about an error, as a value.
//!
//! A hint is a sentence that may name settings. The libraries do not know how their user gives a
//! setting, so each front end puts in its own words: a flag on the command line, a keyword in
//! Python, a method in Rust. **No text of a hint or of an error may name a flag; use a
//! [`Setting`].**

use std::fmt;

use serde::{Deserialize, Serialize};

/// Advice, as pieces of text with settings between them. [`hint!`](crate::hint!) makes one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hint(pub Vec<HintPart>);

/// A piece of a [`Hint`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HintPart {
    /// Words that are the same in every front end.
    Text(String),
    /// Something that the user can set.
    Setting(Setting),
}

/// Something that the user can set, perhaps with the value to give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    /// The memory budget.
    Memory,
    /// Reporting the repeated keys of an alignment.
    Duplicates,
    /// The limit on spilled bytes.
    Disk,
    /// The folder for spilled rows.
    SpillFolder,
    /// The file for faulty records.
    Rejects,
    /// The order of floats in which NaN and the infinities are values.
    TotalFloatOrder,
    /// The step that fills missing values.
    Fill,
    /// The step that drops rows with missing values.
    DropMissing,
    /// The zone in which instants meet the calendar.
    TimeZone,
    /// The other table that has this name.
    Reference(String),
    /// A filter with this condition.
    Filter(String),
    /// The declared type of a column, as a line of a schema file, if the hint knows which.
    Type(Option<String>),
    /// A setting of the dialect, or another of how files are read, by its key in a recipe.
    Dialect(String, SettingValue),
}

/// The value that a hint gives to a setting of the dialect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SettingValue {
    /// The user must choose it.
    Open,
    /// On or off.
    Switch(bool),
    /// A count.
    Number(u64),
    /// A text or a character. For a setting that is a list, it is the only member.
    Text(String),
}

impl Setting {
    /// The switch that reads files whose columns differ.
    pub fn union() -> Self {
        Self::switch("union", true)
    }

    /// The choice of JSON Lines as the format of the input.
    pub fn json_lines() -> Self {
        Self::text("input_format", "jsonl")
    }

    /// A setting of the dialect whose value the user must choose.
    pub fn named(key: &str) -> Self {
        Self::Dialect(key.into(), SettingValue::Open)
    }

    /// A switch of the dialect.
    pub fn switch(key: &str, is_on: bool) -> Self {
        Self::Dialect(key.into(), SettingValue::Switch(is_on))
    }

    /// A count of the dialect.
    pub fn number(key: &str, number: u64) -> Self {
        Self::Dialect(key.into(), SettingValue::Number(number))
    }

    /// A setting of the dialect that is a text, a character or a list of texts.
    pub fn text(key: &str, text: impl fmt::Display) -> Self {
        Self::Dialect(key.into(), SettingValue::Text(text.to_string()))
    }

    /// The declaration of a column, such as `age: Int64?`.
    pub fn declare(line: impl fmt::Display) -> Self {
        Self::Type(Some(line.to_string()))
    }
}

/// The words for a user of the Rust library.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => write!(f, "Scan::memory_bytes"),
            Self::Duplicates => write!(f, "Duplicates::Report"),
            Self::Disk => write!(f, "Scan::disk_bytes"),
            Self::SpillFolder => write!(f, "Scan::spill_dir"),
            Self::Rejects => write!(f, "Scan::rejects"),
            Self::TotalFloatOrder => write!(f, "Scan::float_order(FloatOrder::Total)"),
            Self::Fill => write!(f, "Scan::fill_missing"),
            Self::DropMissing => write!(f, "Scan::drop_missing"),
            Self::TimeZone => write!(f, "Scan::time_zone"),
            Self::Reference(name) => write!(f, "Scan::reference({name:?}, …)"),
            Self::Filter(condition) => write!(f, "the filter `{condition}`"),
            Self::Type(None) => write!(f, "Scan::declare"),
            Self::Type(Some(line)) => write!(f, "Scan::declare and the field `{line}`"),
            _ if *self == Self::union() => write!(f, "Scan::union(true)"),
            _ if *self == Self::json_lines() => write!(f, "Scan::input_format(Format::Jsonl)"),
            Self::Dialect(key, SettingValue::Open) => write!(f, "the dialect's `{key}`"),
            Self::Dialect(key, SettingValue::Switch(is_on)) => {
                write!(f, "the dialect's `{key}` as {is_on}")
            }
            Self::Dialect(key, SettingValue::Number(number)) => {
                write!(f, "the dialect's `{key}` as {number}")
            }
            Self::Dialect(key, SettingValue::Text(text)) => {
                write!(f, "the dialect's `{key}` as {text:?}")
            }
        }
    }
}

impl Hint {
    /// The sentence, with a front end's words for each setting.
    pub fn worded(&self, words: impl Fn(&Setting) -> String) -> String {
        let mut sentence = String::new();
        for part in &self.0 {
            match part {
                HintPart::Text(text) => sentence += text,
                HintPart::Setting(setting) => sentence += &words(setting),
            }
        }
        sentence
    }
}

/// The sentence for a user of the Rust library.
impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(Setting::to_string))
    }
}

impl From<Setting> for Hint {
    fn from(setting: Setting) -> Self {
        Self(vec![HintPart::Setting(setting)])
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self(vec![HintPart::Text(text)])
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        text.to_string().into()
    }
}

/// Joins texts, settings and other hints into a [`Hint`](crate::hint::Hint): `hint!["raise it with
/// ", Setting::Memory]`.
#[macro_export]
macro_rules! hint {
    ($($part:expr),+ $(,)?) => {
        $crate::hint::Hint([$($crate::hint::Hint::from($part).0),+].concat())
    };
}

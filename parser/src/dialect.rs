//! How a file departs from strict CSV.

use serde::{Deserialize, Serialize};
use tamis_core::{Result, error::usage};

/// Declares each setting once: its field, its flag, and how it is merged.
macro_rules! settings {
    ($($name:ident: $type:ty = $flag:literal,)*) => {
        /// A setting that is `None` is as in the strict dialect, or is left to the sniffer.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Dialect {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)*
        }

        impl Dialect {
            /// These settings, and `other`'s where these are silent.
            pub fn or(&self, other: &Self) -> Self {
                Self { $($name: self.$name.clone().or_else(|| other.$name.clone()),)* }
            }

            /// The settings on which `other` is silent.
            pub fn beyond(&self, other: &Self) -> Self {
                Self { $($name: self.$name.clone().filter(|_| other.$name.is_none()),)* }
            }

            /// The command-line flags that give these settings.
            pub fn flags(&self) -> String {
                let mut flags = Vec::new();
                $(flags.extend(self.$name.iter().flat_map(|value| value.flags($flag)));)*
                flags.join(" ")
            }
        }
    };
}

settings! {
    encoding: String = "encoding",
    delimiter: char = "delimiter",
    quote: char = "quote",
    no_quotes: bool = "no-quotes",
    escape: char = "escape",
    stray_quotes: bool = "stray-quotes",
    cr_line_ends: bool = "cr-line-ends",
    comment: String = "comment",
    skip_lines: u64 = "skip-lines",
    skip_footer: u64 = "skip-footer",
    skip_blank: bool = "skip-blank",
    no_header: bool = "no-header",
    loose_header: bool = "loose-header",
    row_labels: bool = "row-labels",
    units_row: bool = "units-row",
    trailing_delimiter: bool = "trailing-delimiter",
    trim: bool = "trim",
    missing: Vec<String> = "missing",
    quoted_missing: bool = "quoted-missing",
    decimal: char = "decimal",
    thousands: char = "thousands",
    plus_signs: bool = "plus-signs",
    true_words: Vec<String> = "true",
    false_words: Vec<String> = "false",
    date_format: String = "date-format",
    utc_offset: String = "utc-offset",
}

trait Setting {
    fn flags(&self, name: &str) -> Vec<String>;
}

impl Setting for bool {
    fn flags(&self, name: &str) -> Vec<String> {
        vec![format!("--{name}{}", if *self { "" } else { "=false" })]
    }
}

impl Setting for String {
    fn flags(&self, name: &str) -> Vec<String> {
        let bare = !self.is_empty()
            && self
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-+:/._".contains(c));
        let value = if bare {
            self.clone()
        } else {
            format!("'{}'", self.replace('\'', r"'\''"))
        };
        vec![format!(
            "--{name}{}{value}",
            if self.starts_with('-') { '=' } else { ' ' }
        )]
    }
}

impl Setting for char {
    fn flags(&self, name: &str) -> Vec<String> {
        if *self == '\t' {
            "tab".to_string()
        } else {
            self.to_string()
        }
        .flags(name)
    }
}

impl Setting for u64 {
    fn flags(&self, name: &str) -> Vec<String> {
        self.to_string().flags(name)
    }
}

impl Setting for Vec<String> {
    fn flags(&self, name: &str) -> Vec<String> {
        self.iter().flat_map(|word| word.flags(name)).collect()
    }
}

/// Whether a switch is set.
pub fn on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

/// A dialect that has been checked, in the form that the tokenizer and the decoders use.
#[derive(Clone, Debug)]
pub struct Rules {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub stray_quotes: bool,
    pub cr_line_ends: bool,
    pub comment: Option<Vec<u8>>,
    pub skip_blank: bool,
    pub trim: bool,
    /// Whether text with outer spaces does not fit, because it would have led the sniffer to
    /// trimming.
    pub watches_padding: bool,
    /// The first is the one that output uses.
    pub missing: Vec<Vec<u8>>,
    pub quoted_missing: bool,
    pub decimal: u8,
    pub thousands: Option<char>,
    pub plus_signs: bool,
    /// For false, and for true.
    pub bool_words: [Vec<Vec<u8>>; 2],
    pub date_format: Option<String>,
    /// Seconds east of UTC.
    pub utc_offset: Option<i64>,
}

impl Rules {
    pub fn new(dialect: &Dialect) -> Result<Self> {
        let mark = |what: &str, c: char| match u8::try_from(c) {
            Ok(byte) if c.is_ascii() && !c.is_alphanumeric() && !b"\0\r\n".contains(&byte) => {
                Ok(byte)
            }
            _ => Err(usage(format_args!(
                "the {what} must be one ASCII character and no letter, digit or line end, not {c:?}"
            ))),
        };
        let delimiter = mark("delimiter", dialect.delimiter.unwrap_or(','))?;
        let quote =
            Some(mark("quote", dialect.quote.unwrap_or('"'))?).filter(|_| !on(dialect.no_quotes));
        let escape = dialect
            .escape
            .map(|c| mark("escape", c))
            .transpose()?
            .filter(|&escape| Some(escape) != quote);
        let decimal = mark(
            "decimal mark",
            dialect
                .decimal
                .unwrap_or(if dialect.thousands == Some('.') {
                    ','
                } else {
                    '.'
                }),
        )?;
        if quote == Some(delimiter) || escape == Some(delimiter) || quote == Some(b' ') {
            return Err(usage(
                "the delimiter must differ from the quote and the escape, and the quote from a space",
            ));
        }
        if !b".,".contains(&decimal)
            || dialect
                .thousands
                .is_some_and(|c| c == decimal.into() || c.is_alphanumeric() || c == '-')
        {
            return Err(usage(
                "the decimal mark must be a point or a comma, and differ from the thousands mark",
            ));
        }
        let words = |words: &Option<Vec<String>>, default: &str| match words.as_deref() {
            None | Some([]) => vec![default.as_bytes().to_vec()],
            Some(words) => words
                .iter()
                .map(|word| word.as_bytes().to_vec())
                .collect::<Vec<_>>(),
        };
        let missing = words(&dialect.missing, "");
        let special =
            |byte: &u8| b",\"\r\n\0".contains(byte) || *byte == delimiter || Some(*byte) == quote;
        if missing.iter().flatten().any(special) {
            return Err(usage(
                "a missing token cannot hold a comma, the delimiter, a quote, a line end or a NUL",
            ));
        }
        let bool_words = [
            words(&dialect.false_words, "false"),
            words(&dialect.true_words, "true"),
        ];
        if bool_words[0]
            .iter()
            .any(|word| word.is_empty() || bool_words[1].contains(word))
            || bool_words[1].iter().any(Vec::is_empty)
        {
            return Err(usage(
                "a word for a Bool cannot be empty, or mean both true and false",
            ));
        }
        let offset = |text: &String| {
            crate::field::lenient::offset(text.as_bytes()).ok_or_else(|| {
                usage(format_args!(
                    "an offset is written like +01:00 or Z, not {text:?}"
                ))
            })
        };
        Ok(Self {
            delimiter,
            quote,
            escape,
            stray_quotes: on(dialect.stray_quotes),
            cr_line_ends: on(dialect.cr_line_ends),
            comment: dialect
                .comment
                .clone()
                .filter(|prefix| !prefix.is_empty())
                .map(String::into_bytes),
            skip_blank: on(dialect.skip_blank),
            trim: on(dialect.trim),
            watches_padding: false,
            missing,
            quoted_missing: on(dialect.quoted_missing),
            decimal,
            thousands: dialect.thousands,
            plus_signs: on(dialect.plus_signs),
            bool_words,
            date_format: dialect.date_format.clone(),
            utc_offset: dialect.utc_offset.as_ref().map(offset).transpose()?,
        })
    }

    /// Whether every quote opens or closes a field, so that their parity says what lies inside one.
    pub fn has_parity(&self) -> bool {
        !self.stray_quotes && self.escape.is_none() && self.comment.is_none() && !self.cr_line_ends
    }

    #[inline(always)]
    pub fn is_space(&self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && byte != self.delimiter
    }

    /// A number without the plus that it may start with.
    pub fn without_plus<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        text.strip_prefix(b"+")
            .filter(|rest| self.plus_signs && !rest.starts_with(b"-"))
            .unwrap_or(text)
    }

    #[inline(always)]
    pub fn is_missing(&self, text: &[u8], quoted: bool) -> bool {
        (!quoted || self.quoted_missing) && self.missing.iter().any(|token| token == text)
    }
}

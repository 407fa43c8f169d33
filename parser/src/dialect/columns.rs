//! Gives each column of a schema the rules that it is read by.

use std::sync::Arc;

use tamis_core::{ErrorKind, Result, schema::Schema};

use super::{
    rules::Rules,
    scoped::{ColumnSetting, DateFormats, renamed_entries},
    settings::Dialect,
};
use crate::sniff::TokenSet;

/// Whether a text is a number or a mark, such as `-999`, `?` or `NA`, as most missing tokens are.
fn is_usual_token(text: &str) -> bool {
    !text.chars().any(char::is_lowercase)
}

impl Dialect {
    /// The same, with the settings of each column under the name that `rename` gives it, if any.
    pub fn with_column_names(&self, mut rename: impl FnMut(&str) -> Option<String>) -> Self {
        let mut kept = |entries: Option<&[String]>| renamed_entries(entries?, &mut rename);
        Self {
            missing: kept(self.missing.as_deref()),
            not_missing: kept(self.not_missing.as_deref()),
            symbol: kept(self.symbol.as_deref()),
            date_format: kept(self.date_format.as_ref().map(DateFormats::entries)).map(DateFormats),
            ..self.clone()
        }
    }
}

impl Rules {
    /// The rules of each column of `schema`. Those without a setting of their own share these.
    pub fn for_columns(self: &Arc<Self>, schema: &Schema) -> Result<Vec<Arc<Self>>> {
        let mut columns = vec![self.clone(); schema.fields().len()];
        if self.column_settings.is_empty() {
            return Ok(columns);
        }
        // Without the list, a column's copy stays small however many columns have a setting.
        let mut shared = Self {
            column_settings: Vec::new(),
            ..Self::clone(self)
        };
        let mut scoped = Vec::new();
        for (name, setting) in &self.column_settings {
            // A token or a format may itself hold `=`. But a misspelled column must be an error.
            let is_name = schema.lookup(name).is_some() || schema.nearest(name).is_some();
            match setting {
                ColumnSetting::Missing(rest) if !is_name && !is_usual_token(rest) => {
                    shared.missing.push(format!("{name}={rest}").into_bytes());
                    shared.has_own_missing = true;
                }
                ColumnSetting::DateFormat(rest) if !is_name && name.contains('%') => {
                    shared.date_format = Some(format!("{name}={rest}"));
                }
                _ => scoped.push((name, setting)),
            }
        }
        columns.fill(Arc::new(shared));
        for (name, setting) in scoped {
            let rules = Arc::make_mut(&mut columns[schema.find(name, ErrorKind::Usage)?]);
            match setting {
                ColumnSetting::Missing(token) => {
                    rules.missing.push(token.clone().into_bytes());
                    rules.has_own_missing = true;
                }
                ColumnSetting::NotMissing(token) => {
                    rules.missing.retain(|own| own != token.as_bytes());
                    if rules.missing.is_empty() {
                        rules.missing.push(Vec::new());
                    }
                    rules.not_missing |= TokenSet::of(token.as_bytes());
                    rules.has_own_missing = true;
                }
                ColumnSetting::DateFormat(format) => rules.date_format = Some(format.clone()),
                ColumnSetting::Symbol(symbol) => rules.symbol = Some(*symbol),
            }
        }
        Ok(columns)
    }
}

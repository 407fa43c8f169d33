//! Drafts a contract from good data, as TOML. **The data must pass its own draft.**

use tamis_core::{
    name::Name,
    schema::type_text,
    types::{Family, type_info},
};
use toml::{Table, Value as Toml};

use super::{builder::Contract, error::ContractError};
use crate::{ColumnSummary, Condition, DataType, ErrorKind, Fault, Result, Scan, Value, col};

/// A text column with more values than this is not taken for a list of choices.
const MAX_CHOICES: u64 = 12;

/// Each choice must occur this often on average, or the list is likely to be incomplete.
const MIN_ROWS_PER_CHOICE: u64 = 3;

/// In fewer rows than this, a column is likely to be unique or sorted by chance.
const MIN_ROWS_FOR_KEY: u64 = 5;

/// Drafting a contract.
impl Scan {
    /// The text of a contract that the source passes: its types, ranges, small sets of values, and
    /// unique or sorted columns. It is a start, to be edited. The scan should have no steps.
    ///
    /// # Errors
    ///
    /// Fails as [any run](crate::Scan#errors-of-a-run) can.
    pub fn draft_contract(&self) -> Result<String> {
        let sniffed = self.sniff()?;
        let mut dialect = sniffed.dialect().clone();
        // Beside a semicolon, a point that is not stated would be in doubt again.
        if dialect.0.thousands.is_some() {
            dialect.0.decimal.get_or_insert('.');
        }
        let scan = self
            .clone()
            .with_schema(sniffed.schema().clone())
            .dialect(dialect.clone());
        let summary = scan.summarize()?;
        let mut columns = String::new();
        let mut rules = String::new();
        let mut keys = Vec::new();
        for (position, column) in summary.columns().enumerate() {
            let name = column.field().name();
            let mark = if column.field().is_nullable() {
                "?"
            } else {
                ""
            };
            columns += &entry(name, type_text(column.field()) + mark);
            let stem = if name.contains(char::is_whitespace) {
                format!("column_{}", position + 1)
            } else {
                name.into()
            };
            if column.present() >= MIN_ROWS_FOR_KEY
                && column.missing() == 0
                && is_key(&scan, column)?
            {
                keys.push(vec![name]);
            } else if let Some(range) = range_of(column) {
                rules += &entry(&format!("{stem}_range"), range.to_string());
            } else if let Some(choices) = choices_of(&scan, column)? {
                rules += &entry(&format!("{stem}_known"), choices.to_string());
            }
            if let Some(order) = order_of(&scan, column)? {
                rules += &entry(&format!("{stem}_order"), order.to_string());
            }
        }
        let settings = Table::try_from(&dialect.0)
            .map_err(|error| ContractError::Syntax(error.to_string()))?;
        let min_rows = summary.rows().min(1);
        let keys = Toml::from(keys);
        Ok(format!(
            "version = 1\nmin_rows = {min_rows}\nunique = {keys}\n\n[columns]\n{columns}\n[dialect]\n{settings}\n[rules]\n{rules}"
        ))
    }
}

/// One line of a table, with quotes wherever they are needed.
fn entry(key: &str, text: String) -> String {
    Table::from_iter([(key.to_string(), Toml::from(text))]).to_string()
}

fn is_key(scan: &Scan, column: ColumnSummary<'_>) -> Result<bool> {
    if !matches!(
        column.field().data_type(),
        DataType::Int64 | DataType::Int32 | DataType::String | DataType::Uuid
    ) {
        return Ok(false);
    }
    match scan
        .clone()
        .contract(Contract::new().unique([column.field().name()]))
        .run()
    {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::Data(Fault::Rule) => Ok(false),
        Err(error) => Err(error),
    }
}

/// The rule that a column of numbers or times rises, or that it falls, if it does.
fn order_of(scan: &Scan, column: ColumnSummary<'_>) -> Result<Option<Condition>> {
    let family = type_info(column.field().data_type()).family;
    let is_ordered = family == Family::Number || family.is_temporal();
    if !is_ordered || column.present() < MIN_ROWS_FOR_KEY || column.missing() > 0 {
        return Ok(None);
    }
    let value = col(column.field().name());
    let mut held = Vec::new();
    for rule in [value.ge(value.prev(&[])), value.le(value.prev(&[]))] {
        if scan.clone().filter(!rule.clone()).limit(1).count()? == 0 {
            held.push(rule);
        }
    }
    // Both hold for a constant.
    Ok(held.pop().filter(|_| held.is_empty()))
}

fn range_of(column: ColumnSummary<'_>) -> Option<Condition> {
    let [min, max] = [column.min().ok()?, column.max().ok()?].map(|end| match end {
        Value::Int(_) | Value::Decimal(..) => Some(end.to_string()),
        Value::Float(float) if float.is_finite() => Some(end.to_string()),
        _ => None,
    });
    let unit = column
        .field()
        .unit()
        .map_or(String::new(), |unit| format!("@{unit}"));
    let name = Name(column.field().name());
    format!("{name} between {}{unit} and {}{unit}", min?, max?)
        .parse()
        .ok()
}

fn choices_of(scan: &Scan, column: ColumnSummary<'_>) -> Result<Option<Condition>> {
    if column.field().data_type() != DataType::String {
        return Ok(None);
    }
    let name = column.field().name();
    let values = scan.clone().select([name]).drop_missing().unique([name])?;
    let max_choices = MAX_CHOICES.min(column.present() / MIN_ROWS_PER_CHOICE);
    if !(1..=max_choices).contains(&values.rows()) {
        return Ok(None);
    }
    let choices = (0..values.rows()).map(|row| values.get::<String>(row, name));
    let mut choices = choices.collect::<Result<Vec<_>>>()?;
    choices.sort();
    Ok(Some(col(name).is_in(choices)))
}

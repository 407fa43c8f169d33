//! Draws a bar beside each value of a result, for people to compare at a glance.

use tamis::{Expr, Result, Scan, Table, col, lit};
use tamis_core::types::{Family, type_info};

use crate::cli::report;

/// The characters in the bar of the largest value.
const MAX_BAR_CHARS: usize = 30;

const BAR_CHAR: &str = "█";

/// A scan of a table with one more column, which has a bar for each value in the last column. A
/// value that is missing, not finite or not above zero has none.
pub fn with_bars(table: &Table) -> Result<Scan> {
    let schema = table.schema();
    let Some(last) = schema.fields().last() else {
        return Ok(table.scan());
    };
    if type_info(last.data_type()).family != Family::Number {
        report::refuse("--bars draws the last aggregate, which must be a number");
    }
    let value = col(last.name());
    let drawn = value.clone().gt(0) & value.clone().le(f64::MAX);
    let summary = table
        .scan()
        .filter(drawn.clone())
        .select([last.name()])
        .summarize()?;
    let Ok(max) = summary.column(last.name())?.max() else {
        return Ok(table.scan());
    };
    let unit = last
        .unit()
        .map(|unit| format!("@{unit}"))
        .unwrap_or_default();
    let max: Expr = format!("{max}{unit}").parse()?;

    // The bar is chosen among all its lengths, from the shortest.
    let mut bar = lit("");
    for length in 1..=MAX_BAR_CHARS {
        let shorter = (length - 1) as i64;
        let is_long_enough = (value.clone() * MAX_BAR_CHARS as i64).gt(max.clone() * shorter);
        bar = Expr::if_else(
            drawn.clone() & is_long_enough,
            lit(BAR_CHAR.repeat(length)),
            bar,
        );
    }
    let mut name = String::from("bar");
    while schema.fields().iter().any(|field| field.name() == name) {
        name.push('_');
    }
    Ok(table.scan().add_column(name, bar))
}

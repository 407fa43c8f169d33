//! Finds the unit that a header offers for a column.

use tamis_units::{Unit, is_in_common_use};
use tamis_vm::condition::AggregateFunction;

/// In a header these are more often degrees, a count, or the first letter of a word, than
/// coulombs, farads and so on.
const MISLEADING: [&str; 6] = ["1", "C", "F", "S", "T", "H"];

/// Returns the unit in a name such as `temp [degC]` or `mass (g)`. In a cell of a row of units, the
/// brackets may be left out. Only a unit in common use counts.
pub fn offered_unit(text: &str, is_units_row: bool) -> Option<Unit> {
    let in_brackets = |open, close| Some(text.trim().strip_suffix(close)?.split_once(open)?.1);
    let whole = is_units_row.then_some(text);
    let mut readings = [whole, in_brackets('[', ']'), in_brackets('(', ')')]
        .into_iter()
        .flatten();
    let (unit_text, unit) = readings.find_map(|own| Some((own, own.parse::<Unit>().ok()?)))?;
    let is_misleading = MISLEADING.contains(&unit_text.trim());
    // `item(s)` is a plural.
    let is_plural = text
        .trim()
        .strip_suffix("(s)")
        .is_some_and(|word| word.ends_with(char::is_alphabetic));
    // `mean(t)` is the name of a result.
    let is_call = text.split_once('(').is_some_and(|(name, _)| {
        AggregateFunction::named(name).is_some() && name == name.to_lowercase()
    });
    (is_in_common_use(&unit) && !is_misleading && !is_plural && !is_call).then_some(unit)
}

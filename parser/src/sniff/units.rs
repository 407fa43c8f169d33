//! Finds the unit that a header offers for a column.

use tamis_units::Unit;

/// Returns the unit in a name such as `temp [degC]` or `mass (g)`. In a cell of a row of units, the
/// brackets may be left out. The unit `1` counts as none.
pub fn offered_unit(text: &str, is_units_row: bool) -> Option<Unit> {
    let in_brackets = |open, close| Some(text.trim().strip_suffix(close)?.split_once(open)?.1);
    let unit_text = match in_brackets('[', ']').or_else(|| in_brackets('(', ')')) {
        Some(inner) => inner,
        None if is_units_row => text,
        None => return None,
    };
    let unit: Unit = unit_text.parse().ok()?;
    (unit.to_string() != "1").then_some(unit)
}

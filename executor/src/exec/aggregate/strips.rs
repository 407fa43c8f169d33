//! Lays the values of some rows side by side, so that a loop over them can be vectorised.

use tamis_core::Result;

/// The most values in a strip. So many numbers of 15 digits have a sum that fits 64 bits.
pub const STRIP_ROWS: usize = 1024;

/// Calls `visit` with the values of some ascending rows, a strip at a time, after the index in `rows`
/// of the strip's first. Rows that follow one another are not copied.
#[inline(always)]
pub fn try_each_strip<T: Copy + Default>(
    values: &[T],
    rows: &[u32],
    mut visit: impl FnMut(usize, &[T]) -> Result<()>,
) -> Result<()> {
    let mut gathered = None;
    for (first, rows) in (0..).step_by(STRIP_ROWS).zip(rows.chunks(STRIP_ROWS)) {
        let mut strip = &values[rows[0] as usize..=rows[rows.len() - 1] as usize];
        if strip.len() != rows.len() {
            let gathered = gathered.get_or_insert([T::default(); STRIP_ROWS]);
            for (value, &row) in gathered.iter_mut().zip(rows) {
                *value = values[row as usize];
            }
            strip = &gathered[..rows.len()];
        }
        visit(first, strip)?;
    }
    Ok(())
}

/// The same for a `visit` that cannot fail.
#[inline(always)]
pub fn for_each_strip<T: Copy + Default>(
    values: &[T],
    rows: &[u32],
    mut visit: impl FnMut(usize, &[T]),
) {
    let visited = try_each_strip(values, rows, |first, strip| {
        visit(first, strip);
        Ok(())
    });
    debug_assert!(visited.is_ok());
}

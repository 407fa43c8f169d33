//! Detects the separators and quotes that are more often plain text: spaces, `#` and `'`.
//!
//! `Room 12`, `#ff0000` and `'90s` are ordinary values, so **each of these needs much more evidence
//! than a usual delimiter does**.

use tamis_core::schema::Schema;

use super::{
    header::{find_table, looks_like_comment},
    sample::{CellKind, Sample, SampleRecord, SampleText},
};
use crate::dialect::{Dialect, on};

/// Returns `dialect` with `#` or spaces between its fields, if that makes a table of a text that
/// its own delimiter does not.
pub fn rare_separator(
    text: &SampleText<'_>,
    schema: Option<&Schema>,
    dialect: &Dialect,
) -> Option<Dialect> {
    if schema.is_some_and(|schema| schema.fields().len() == 1) {
        return None;
    }
    let is_unsplit = dialect.delimiter.is_none();
    let usual = text.read(dialect).ok()?;
    let is_regular = usual.full_records().count() == usual.records.len();
    let has_typed_values = !usual.typed_columns().is_empty();
    // A column of timestamps has spaces too.
    if (is_unsplit && has_typed_values) || (!is_unsplit && is_regular) {
        return None;
    }
    // Names that the usual delimiter gives as well are no evidence for another.
    let schema = schema.filter(|schema| {
        let mut split = usual
            .records
            .iter()
            .filter(|record| record.fields.len() > 1);
        !split.any(|record| names_columns(&usual, record, record.fields.len(), schema))
    });
    let with_delimiter = |delimiter| Dialect {
        delimiter: Some(delimiter),
        ..dialect.clone()
    };
    let hashes = with_delimiter('#');
    if text.contains(b'#')
        && let Ok(sample) = text.read(&hashes)
        && is_table(&sample, schema, &hashes, Regularity::All)
        && !has_hashes_in_labels(&sample)
    {
        return Some(hashes);
    }
    if has_typed_values || dialect.whitespace.is_some() {
        return None;
    }

    let runs = Dialect {
        delimiter: None,
        whitespace: Some(true),
        ..dialect.clone()
    };
    let spaces = with_delimiter(' ');
    let by_runs = text.read(&runs).ok()?;
    let by_spaces = text.read(&spaces).ok()?;
    let widths = |sample: &Sample<'_>| -> Vec<usize> {
        sample
            .records
            .iter()
            .map(|record| record.fields.len())
            .collect()
    };
    // Single spaces are preferred where both read alike, because vector code can split at them.
    let is_aligned = widths(&by_runs) != widths(&by_spaces);
    if is_aligned && is_table(&by_runs, schema, &runs, Regularity::All) {
        Some(runs)
    } else if is_table(&by_spaces, schema, &spaces, Regularity::All) {
        Some(spaces)
    } else if is_unsplit && is_aligned && is_table(&by_runs, schema, &runs, Regularity::Most) {
        // The ragged records are faults, which one column of text would hide.
        Some(runs)
    } else {
        None
    }
}

/// How many records must be as wide as the table.
#[derive(Clone, Copy, PartialEq)]
enum Regularity {
    All,
    /// More than half, and then under a header.
    Most,
}

/// Whether `#` may just start the values of one column, or be part of labels such as `Room#12`.
fn has_hashes_in_labels(sample: &Sample<'_>) -> bool {
    let starts_each = sample
        .full_records()
        .all(|record| sample.cell(record, 0).is_empty());
    let has_header = sample
        .full_records()
        .next()
        .is_some_and(|first| sample.cell_kind(first, sample.width - 1) == CellKind::Text);
    starts_each || (sample.width == 2 && !has_header)
}

/// Whether a separator makes a table that has a column of numbers or times, or the names of the schema.
fn is_table(
    sample: &Sample<'_>,
    schema: Option<&Schema>,
    dialect: &Dialect,
    regularity: Regularity,
) -> bool {
    let mut found = dialect.clone();
    let start = find_table(sample, schema, &mut found);
    let (above, table) = sample.records.split_at(start);
    let [first, rows @ ..] = table else {
        return false;
    };
    if sample.width == 1 {
        return false;
    }
    let has_header = !on(found.no_header);
    // Without a header, a word above the records is the name of their one column.
    let is_start_clear = has_header || above.iter().all(looks_like_comment);
    // R leaves out the name over the row labels, and either quotes or aligns the others.
    let has_row_labels = on(found.row_labels) && matches!(first.fields[0], [b'"' | b' ', ..]);
    let spans_table = first.fields.len() == sample.width || has_row_labels;
    let full_rows = rows
        .iter()
        .filter(|row| row.fields.len() == sample.width)
        .count();
    let is_regular = match regularity {
        Regularity::All => full_rows == rows.len(),
        Regularity::Most => has_header && 2 * full_rows > rows.len(),
    };
    let names_schema =
        schema.is_some_and(|schema| names_columns(sample, first, sample.width, schema));
    is_start_clear
        && spans_table
        && is_regular
        && (names_schema || !sample.typed_columns().is_empty())
}

/// Whether each of the first `width` cells of a record is the name of a column.
fn names_columns<'a>(
    sample: &Sample<'a>,
    record: &SampleRecord<'a>,
    width: usize,
    schema: &Schema,
) -> bool {
    (0..width).all(|column| {
        let name = String::from_utf8_lossy(sample.cell(record, column));
        schema.position(&name).is_some()
    })
}

/// Whether `'` encloses fields. It must make the records more regular, or else enclose every value
/// of some column.
pub fn has_single_quotes(text: &SampleText<'_>, candidate: &Dialect) -> bool {
    let usual = Dialect {
        quote: None,
        ..candidate.clone()
    };
    let (Ok(double), Ok(single)) = (text.read(&usual), text.read(candidate)) else {
        return false;
    };
    // A title may hold an apostrophe.
    let is_sound = single.full_records().all(|record| record.fault.is_none());
    let is_quoted = |sample: &Sample<'_>, field: &[u8]| sample.rules.unquote(field).1;
    let has_quoted = |sample: &Sample<'_>| {
        let mut fields = sample.full_records().flat_map(|record| &record.fields);
        fields.any(|field| is_quoted(sample, field))
    };
    if !is_sound || !has_quoted(&single) || has_quoted(&double) {
        return false;
    }
    // Headers and rows of units have no typed cell, and often no quotes.
    let typed_columns = single.typed_columns();
    let is_data = |record: &&SampleRecord<'_>| {
        let is_typed = |&column: &usize| single.cell_kind(record, column) == CellKind::Typed;
        typed_columns.is_empty() || typed_columns.iter().any(is_typed)
    };
    let encloses_column = |column: usize| {
        let records = single.full_records().skip(1).filter(is_data);
        let fields = records.map(|record| record.fields[column]);
        let values: Vec<&[u8]> = fields.filter(|field| !field.is_empty()).collect();
        !values.is_empty() && values.iter().all(|field| is_quoted(&single, field))
    };
    let irregular = |sample: &Sample<'_>| sample.records.len() - sample.full_records().count();
    irregular(&single) < irregular(&double)
        || (irregular(&single) == irregular(&double) && (0..single.width).any(encloses_column))
}

//! The delimiter, the quotes and the header, from the start of a file.

use std::collections::{HashMap, HashSet};

use tamis_core::{Result, error::Fault, schema::Schema};

use super::{TypeObservations, evidence::TOKENS, offered_unit};
use crate::{
    csv::{count_lines, distinct_names, line_length},
    dialect::{Dialect, Rules, on},
    field::strict,
};

/// The records that are looked at, and how far down a header may lie.
const RECORDS: usize = 300;
const ABOVE: usize = 100;

/// Of two delimiters that fit equally, the earlier is the less likely to stand inside a field.
const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

struct Row<'a> {
    start: usize,
    fields: Vec<&'a [u8]>,
    flaw: Option<Fault>,
    after_blank: bool,
}

/// The records of a sample in one dialect, without the blank ones.
struct Sample<'a> {
    rules: Rules,
    rows: Vec<Row<'a>>,
    /// The most common number of fields.
    width: usize,
}

impl<'a> Sample<'a> {
    fn read(data: &'a [u8], mut at: usize, whole: bool, dialect: &Dialect) -> Result<Self> {
        let rules = Rules::new(&dialect.or(&Dialect {
            trim: Some(true),
            ..Dialect::default()
        }))?;
        let (mut rows, mut after_blank, mut widths) = (Vec::new(), false, HashMap::new());
        while at < data.len() && rows.len() < RECORDS {
            let (fields, record) = rules.split(data, at);
            if !record.complete && !whole {
                break;
            }
            let blank = fields.iter().all(|field| rules.unwrap(field).0.is_empty());
            if !blank {
                *widths.entry(fields.len()).or_insert(0) += 1;
                rows.push(Row {
                    start: at,
                    fields,
                    flaw: record.flaw.map(|flaw| flaw.0),
                    after_blank,
                });
            }
            (at, after_blank) = (record.next, blank);
        }
        // A table may be shorter than the notes above it, but it comes last.
        let tail = rows.last().map_or(1, |last: &Row<'_>| last.fields.len());
        let short_table = tail > 1
            && rows
                .iter()
                .rev()
                .take_while(|row| row.fields.len() == tail)
                .count()
                >= 2;
        let common = widths
            .into_iter()
            .max_by_key(|&(width, count)| (count, width))
            .map_or(1, |(width, _)| width);
        Ok(Self {
            rules,
            width: if common == 1 && short_table {
                tail
            } else {
                common
            },
            rows,
        })
    }

    fn flaws(&self, fault: Fault) -> usize {
        self.rows
            .iter()
            .filter(|row| row.flaw == Some(fault))
            .count()
    }

    /// How well the dialect fits: the records of the common width whose quotes make sense.
    fn fit(&self) -> usize {
        let sound = |row: &&Row<'_>| {
            row.fields.len() == self.width && matches!(row.flaw, None | Some(Fault::StrayQuote))
        };
        self.rows
            .iter()
            .filter(sound)
            .map(|row| 1 + usize::from(row.flaw.is_none()))
            .sum()
    }

    fn cell(&self, row: &Row<'a>, column: usize) -> &'a [u8] {
        row.fields
            .get(column)
            .map_or(&[], |field| self.rules.unwrap(field).0.trim_ascii())
    }

    fn filled(&self, row: &Row<'a>) -> usize {
        let cells: HashSet<&[u8]> = (0..row.fields.len())
            .map(|column| self.cell(row, column))
            .collect();
        cells.len() - usize::from(cells.contains(&[][..]))
    }

    /// Whether a cell is text, and not a number, a Bool or a time; `None` for a gap.
    fn is_text(&self, row: &Row<'a>, column: usize) -> Option<bool> {
        let mut evidence = TypeObservations::default();
        evidence.observe(row.fields.get(column)?, &self.rules, true);
        evidence.has_values.then(|| evidence.is_text())
    }

    /// The columns in which the last rows mostly hold something other than text.
    fn typed_columns(&self) -> Vec<usize> {
        let table: Vec<_> = self
            .rows
            .iter()
            .filter(|row| row.fields.len() == self.width)
            .collect();
        let body = &table[(table.len() / 2).max(table.len().saturating_sub(8))..];
        let lean = |column: usize| {
            body.iter()
                .filter_map(|row| self.is_text(row, column))
                .map(|text| if text { -1 } else { 1 })
                .sum::<i32>()
        };
        (0..self.width).filter(|&column| lean(column) > 0).collect()
    }
}

/// What was given, and what `data` adds to it: the start of a file, or the `whole` of it.
pub fn layout(
    data: &[u8],
    whole: bool,
    given: &Dialect,
    schema: Option<&Schema>,
) -> Result<Dialect> {
    let mut dialect = given.clone();
    let when = |holds: bool| holds.then_some(true);
    let lone_return = Sample::read(
        data,
        0,
        true,
        &Dialect {
            stray_quotes: Some(true),
            ..given.clone()
        },
    )?
    .flaws(Fault::LineEnd)
        > 0;
    let first_line_end = line_length(data, true).map(|(text, whole)| &data[text..whole]);
    let cut_in_crlf = !whole
        && memchr::memchr_iter(b'\r', data)
            .all(|at| data.get(at + 1).is_none_or(|&next| next == b'\n'));
    let unquoted_return = first_line_end == Some(b"\r")
        && !data
            .iter()
            .take_while(|&&byte| byte != b'\r')
            .any(|&byte| byte == b'"');
    dialect.cr_line_ends = given
        .cr_line_ends
        .or(when((lone_return || unquoted_return) && !cut_in_crlf));
    let after_lines = |count: u64| {
        (0..count).try_fold(0, |at, _| {
            Some(at + line_length(&data[at..], on(dialect.cr_line_ends))?.1)
        })
    };
    let mut start = after_lines(given.skip_lines.unwrap_or(0)).unwrap_or(data.len());
    let first_line = data.strip_prefix(b"\"").unwrap_or(data);
    if let [
        b's' | b'S',
        b'e' | b'E',
        b'p' | b'P',
        b'=',
        delimiter,
        b'\r' | b'\n' | b'"',
        ..,
    ] = first_line
    {
        dialect.delimiter = given.delimiter.or(Some(char::from(*delimiter)));
        start = start.max(
            after_lines(1)
                .filter(|_| given.skip_lines.is_none())
                .unwrap_or(0),
        );
    }
    let read = |dialect: &Dialect| Sample::read(data, start, whole, dialect);
    if dialect.delimiter.is_none() {
        let candidates = DELIMITERS.iter().rev().filter_map(|&c| {
            Some((
                read(&Dialect {
                    delimiter: Some(c),
                    ..dialect.clone()
                })
                .ok()?,
                c,
            ))
        });
        let best = candidates
            .filter(|(sample, _)| sample.width > 1)
            .max_by_key(|(sample, _)| sample.fit());
        dialect.delimiter = best.map(|(_, delimiter)| delimiter);
    }
    let mut sample = read(&dialect)?;
    if sample.flaws(Fault::TextAfterQuote) + sample.flaws(Fault::UnclosedQuote) > 0
        && given.escape.is_none()
    {
        // Only tab-separated files are commonly written without any quoting.
        let unquoted = Dialect {
            no_quotes: given.no_quotes.or(when(dialect.delimiter == Some('\t'))),
            ..dialect.clone()
        };
        for other in [
            Dialect {
                escape: Some('\\'),
                ..dialect.clone()
            },
            unquoted,
        ] {
            let candidate = read(&other)?;
            if candidate.fit() > sample.fit() && candidate.rows.iter().all(|row| row.flaw.is_none())
            {
                (sample, dialect) = (candidate, other);
            }
        }
    }
    let first = find_header(&sample, schema, &mut dialect);
    let table = sample.rows.get(first..).unwrap_or_default();
    let above = table.first().map_or(0, |row| {
        count_lines(&data[..row.start], on(dialect.cr_line_ends))
    });
    dialect.skip_lines = given.skip_lines.or((above > 0).then_some(above));
    dialect.stray_quotes = given.stray_quotes.or(when(
        table.iter().any(|row| row.flaw == Some(Fault::StrayQuote)),
    ));
    let is_quoted = |field: &&[u8]| sample.rules.unwrap(field).1;
    let fields = || table.iter().flat_map(|row| &row.fields);
    dialect.trim =
        given.trim.or(when(fields().any(|field| {
            is_quoted(field) && sample.rules.trimmed(field).len() < field.len()
        })));
    let all_quoted =
        table.len() > 1 && fields().all(is_quoted) && fields().any(|field| field.len() == 2);
    dialect.quoted_missing = given.quoted_missing.or(when(all_quoted));
    // In a file of one column, a blank line is a missing value.
    dialect.skip_blank = given.skip_blank.or(when(sample.width > 1));
    dialect.loose_header = given.loose_header.or(Some(true));
    dialect.delimiter = dialect
        .delimiter
        .filter(|&delimiter| delimiter != ',')
        .or(given.delimiter);
    Ok(dialect)
}

/// The first record of the table. Also sets what the dialect says of the header.
fn find_header(sample: &Sample<'_>, schema: Option<&Schema>, dialect: &mut Dialect) -> usize {
    let (rows, width, typed) = (&sample.rows, sample.width, sample.typed_columns());
    if rows.is_empty() {
        return 0;
    }
    let fixed = dialect.skip_lines.is_some() || on(dialect.no_header);
    let top = &rows[..rows.len().min(if fixed { 1 } else { ABOVE })];
    let open_ended = rows
        .iter()
        .filter(|row| row.fields.len() == width)
        .all(|row| sample.cell(row, width - 1).is_empty());
    // A header may lack the name over row labels, or the delimiter that ends every other line.
    let spans = |row: &Row<'_>| {
        row.fields.len() == width
            || (row.fields.len() + 1 == width
                && (width > 2 || open_ended || row.fields[0].starts_with(b"\"")))
    };
    let kinds = |row: &Row<'_>| -> [usize; 2] {
        let shift = usize::from(row.fields.len() < width && !open_ended);
        let kinds: Vec<bool> = typed
            .iter()
            .filter_map(|column| sample.is_text(row, column.checked_sub(shift)?))
            .collect();
        [false, true].map(|text| kinds.iter().filter(|&&kind| kind == text).count())
    };
    let is_data = |row: &Row<'_>| {
        row.fields.len() == width
            && kinds(row)[0] > kinds(row)[1]
            && 2 * sample.filled(row) > width.min(2 * typed.len())
    };
    let is_heading =
        |row: &Row<'_>| spans(row) && kinds(row)[1] > 0 && kinds(row)[1] >= kinds(row)[0];
    // Whether a row names every declared column, once empty and repeated names are made distinct;
    // and how many it names as it stands.
    let declared = |row: &Row<'_>| {
        let Some(schema) = schema else {
            return (false, 0);
        };
        let cells: Vec<String> = (0..row.fields.len())
            .map(|column| String::from_utf8_lossy(sample.cell(row, column)).into())
            .collect();
        let count = |names: &[String]| {
            let names: HashSet<String> = names.iter().map(|name| name.to_lowercase()).collect();
            schema
                .fields()
                .iter()
                .filter(|field| names.contains(&field.name().trim().to_lowercase()))
                .count()
        };
        let plain = count(&cells);
        (
            plain > 0 && count(&distinct_names(&cells)) == schema.fields().len(),
            plain,
        )
    };
    // Notes above a table may look like data, but a blank line follows them.
    let restart = top
        .iter()
        .take(20)
        .rposition(|row| row.after_blank && is_heading(row) && kinds(row) == [0, typed.len()]);
    let restart = restart
        .filter(|&at| {
            !top[..at]
                .iter()
                .any(|row| is_data(row) && sample.filled(row) > 2)
        })
        .unwrap_or(0);
    let headings = top
        .iter()
        .enumerate()
        .skip(restart)
        .take_while(|(_, row)| !is_data(row))
        .filter(|(_, row)| is_heading(row));
    let fullest = headings
        .max_by_key(|(at, row)| (sample.filled(row), std::cmp::Reverse(*at)))
        .map(|(at, _)| at);
    let named = top
        .iter()
        .enumerate()
        .map(|(at, row)| (declared(row), std::cmp::Reverse(at)))
        .max()
        .filter(|best| best.0.1 > 0);
    let is_sparse = |row: &Row<'_>| row.fields.len() == width && kinds(row) == [1, 0];
    // Where types cannot tell, only what has the form of a title or a comment is skipped.
    let is_title = |row: &Row<'_>| {
        row.fields[0].starts_with(b"#") && row.fields.len() != width
            || (width > 1
                && sample.filled(row) == 1
                && (row.fields.len() == 1 || width > 2)
                && !is_sparse(row))
    };
    let titles = top.iter().take_while(|row| is_title(row)).count();
    let under_titles = rows
        .get(titles)
        .filter(|row| !fixed && spans(row) && sample.filled(row) > 1);
    let under_titles = under_titles.filter(|row| {
        !is_data(row)
            || names_years(sample, row, &typed)
            || rows[0].fields[0].starts_with(b"#")
            || width > 2
    });
    let evident = named.map(|best| best.1.0).or(fullest);
    let first = evident.or(under_titles.map(|_| titles)).unwrap_or(0);

    let header = &rows[first];
    let recurs = |column: usize| {
        !sample.cell(header, column).is_empty()
            && rows[first + 1..]
                .iter()
                .any(|row| sample.cell(row, column) == sample.cell(header, column))
    };
    let tokens: Vec<&[u8]> = typed
        .iter()
        .map(|&column| sample.cell(header, column))
        .filter(|cell| !cell.is_empty())
        .collect();
    let is_first_data = match kinds(header) {
        _ if evident.is_some() || header.fields.len() != width => false,
        // Nothing but missing tokens stands over the typed columns. One `NA` alone may be a name.
        [0, 0]
            if tokens.len() > 1
                || tokens
                    .iter()
                    .any(|token| !token.eq_ignore_ascii_case(b"na")) =>
        {
            true
        }
        [0, _] => {
            (0..width).any(recurs)
                && !rows[first + 1..]
                    .iter()
                    .any(|row| row.fields == header.fields)
        }
        _ => !names_years(sample, header, &typed),
    };
    let when = |holds: bool| holds.then_some(true);
    dialect.no_header = dialect.no_header.or(when(
        is_first_data
            && schema.is_none_or(|schema| schema.fields().len() + usize::from(open_ended) >= width),
    ));
    let has_header = !on(dialect.no_header);
    let short = has_header
        && spans(header)
        && header.fields.len() < width
        && rows[first + 1..]
            .iter()
            .all(|row| row.fields.len() == width);
    let unnamed_last = sample.cell(header, width - 1).is_empty()
        && schema.is_none_or(|schema| has_header || schema.fields().len() < width);
    dialect.trailing_delimiter = dialect.trailing_delimiter.or(when(
        open_ended && width > 1 && unnamed_last && rows.len() > first + 1,
    ));
    let labels: HashSet<&[u8]> = rows[first + 1..].iter().map(|row| row.fields[0]).collect();
    dialect.row_labels = dialect.row_labels.or(when(
        short && !open_ended && labels.len() == rows.len() - first - 1,
    ));
    let is_unit = |row: &Row<'_>, column: usize| {
        let text = String::from_utf8_lossy(sample.cell(row, column));
        // A dash for "no unit", or a currency sign, is one only in a row that holds nothing longer.
        let is_sign = ["-", "$", "€", "£", "¥"].contains(&&*text)
            && (0..width).all(|other| {
                String::from_utf8_lossy(sample.cell(row, other))
                    .chars()
                    .count()
                    < 2
            })
            && rows[first + 2..]
                .iter()
                .all(|below| sample.cell(below, column) != text.as_bytes());
        is_sign || offered_unit(&text, true).is_some() || text.starts_with(['[', '('])
    };
    let is_units_row = |row: &Row<'_>| {
        let units = typed.iter().filter(|&&column| {
            is_unit(row, column)
                && !TOKENS
                    .iter()
                    .any(|token| token.as_bytes() == sample.cell(row, column))
        });
        kinds(row)[0] == 0 && 2 * units.count() >= kinds(row)[1].max(1)
    };
    dialect.units_row = dialect.units_row.or(when(
        has_header && rows.len() > first + 2 && is_units_row(&rows[first + 1]),
    ));
    first
}

/// Whether the numbers in a row are years in order, over columns that hold something else.
fn names_years(sample: &Sample<'_>, header: &Row<'_>, typed: &[usize]) -> bool {
    let year = |row: &Row<'_>, column: usize| {
        strict::integer(sample.cell(row, column)).filter(|year| (1800..=2200).contains(year))
    };
    let numbers: Vec<usize> = typed
        .iter()
        .copied()
        .filter(|&column| sample.is_text(header, column) == Some(false))
        .collect();
    let Some(years) = numbers
        .iter()
        .map(|&column| year(header, column))
        .collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let steps: HashSet<i128> = years.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let below = || sample.rows.iter().filter(|row| row.start > header.start);
    let holds_years = numbers
        .iter()
        .all(|&column| below().all(|row| year(row, column).is_some()));
    let holds_reals = numbers
        .iter()
        .all(|&column| below().all(|row| strict::integer(sample.cell(row, column)).is_none()));
    let in_order = steps.iter().all(|step| (1..=10).contains(step))
        || steps.iter().all(|step| (-10..0).contains(step));
    !holds_years && in_order && (years.len() > 1 || holds_reals)
}

/// The last line of `tail`, if it has the look of a row of totals: that word, and then only numbers
/// and gaps.
pub fn totals_row<'a>(tail: &'a [u8], rules: &Rules, typed: &[bool]) -> Option<&'a [u8]> {
    let line = tail
        .rsplit(|byte| b"\r\n".contains(byte))
        .find(|line| !rules.is_blank(line))?;
    let cells: Vec<&[u8]> = rules
        .split(line, 0)
        .0
        .iter()
        .map(|field| rules.unwrap(field).0.trim_ascii())
        .collect();
    let label = cells.iter().position(|cell| !cell.is_empty())?;
    let word = String::from_utf8_lossy(cells[label])
        .trim_end_matches(':')
        .to_lowercase();
    let is_label = [
        "total",
        "totals",
        "grand total",
        "sum",
        "summe",
        "gesamt",
        "totale",
        "totaal",
    ]
    .contains(&word.as_str());
    let rest_fits = cells
        .iter()
        .zip(typed)
        .skip(label + 1)
        .all(|(cell, typed)| *typed || cell.is_empty());
    let recurs = memchr::memmem::find_iter(tail, cells[label]).count() > 1;
    (is_label && rest_fits && !recurs && cells.len() > 1).then_some(line)
}

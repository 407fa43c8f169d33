//! A small table, saved as people and instruments save one: with or without a header, titles,
//! comments, units and totals, and with first rows that could be taken for titles.

use arbitrary::Arbitrary;

/// The names of the columns.
const NAMES: [&str; 5] = ["alpha", "Beta 2", "gamma_ray", "delta", "eps [m]"];

/// The words of a column of text. Some are missing tokens, which stay text among such words.
const WORDS: [&str; 6] = ["Oslo", "Lima", "None", "La Paz", "Graz", "Cork"];
const CODES: [&str; 4] = ["NO", "NA", "PE", "AT"];

/// The rows that are ordinary whatever the first rows are.
const ORDINARY_ROWS: usize = 3;

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Kind {
    Integer,
    Real,
    Date,
    Word,
    Code,
}

/// What makes a first row look like a title.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum OddRow {
    /// Every number is the same.
    Equal,
    Zero,
    /// All is missing but the first cell.
    Empty,
    /// Every number is missing.
    NoNumbers,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Title {
    None,
    Plain,
    /// With delimiters up to the table's width, as a spreadsheet saves it.
    Padded,
    /// Some keys and values, and a blank line.
    Notes,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Header {
    None,
    Names,
    Units,
    UnitsAndFormats,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Delimiter {
    Comma,
    Semicolon,
    Tab,
    Bar,
}

/// A table, and the way in which it is saved.
#[derive(Arbitrary, Clone, Debug)]
pub struct SavedTable {
    /// The second column always holds numbers, so that the rows can be told from a header.
    kinds: [Kind; 4],
    extra_columns: u8,
    odd_rows: [Option<OddRow>; 2],
    odd_row_repeats: u8,
    title: Title,
    comments: u8,
    header: Header,
    delimiter: Delimiter,
    quotes_text: bool,
    writes_na: bool,
    has_crlf: bool,
    /// Whether the file ends in a row of totals.
    pub has_totals: bool,
    extra_rows: u8,
    seeds: [u8; 16],
}

/// A row as strict CSV spells it. `None` is a missing value.
type Row = Vec<Option<String>>;

impl SavedTable {
    fn kinds(&self) -> Vec<Kind> {
        let mut kinds = self.kinds[..=usize::from(self.extra_columns % 4)].to_vec();
        kinds.insert(1, Kind::Real);
        kinds
    }

    fn row(&self, number: usize, odd: Option<OddRow>) -> Row {
        let cell = |(column, kind): (usize, Kind)| {
            let seed = usize::from(self.seeds[(5 * number + column) % self.seeds.len()]) + number;
            Some(match (kind, odd) {
                (_, Some(OddRow::Empty)) if column > 0 => return None,
                (Kind::Integer | Kind::Real, Some(OddRow::NoNumbers)) if column > 0 => return None,
                (Kind::Integer | Kind::Real, Some(OddRow::Equal)) => "7".into(),
                (Kind::Integer | Kind::Real, Some(OddRow::Zero)) => "0".into(),
                (Kind::Integer, _) => (seed * 13).to_string(),
                (Kind::Real, _) => format!("{}.{}", seed / 7, 1 + seed % 9),
                (Kind::Date, _) => format!("2030-{:02}-{:02}", 1 + seed % 12, 1 + seed % 28),
                // The last row has no token, so that the column has a value that is like them.
                (Kind::Word, _) => WORDS[if number == 0 { 0 } else { seed % WORDS.len() }].into(),
                (Kind::Code, _) => CODES[if number == 0 { 0 } else { seed % CODES.len() }].into(),
            })
        };
        self.kinds().into_iter().enumerate().map(cell).collect()
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for odd in self.odd_rows.into_iter().flatten() {
            let repeats = 1 + usize::from(self.odd_row_repeats % 40);
            rows.extend(vec![self.row(1, Some(odd)); repeats]);
        }
        let ordinary = ORDINARY_ROWS + usize::from(self.extra_rows % 30);
        rows.extend((0..ordinary).rev().map(|number| self.row(number, None)));
        rows
    }

    /// The names, and then each row, as strict CSV in which a missing value is empty.
    pub fn strict_csv(&self) -> String {
        let name = |column: usize| match self.header {
            Header::None => Some(format!("column_{}", column + 1)),
            _ => Some(NAMES[column].to_string()),
        };
        let names: Row = (0..self.kinds().len()).map(name).collect();
        let line = |row: Row| {
            let fields: Vec<String> = row.into_iter().map(Option::unwrap_or_default).collect();
            fields.join(",") + "\n"
        };
        [names].into_iter().chain(self.rows()).map(line).collect()
    }

    /// The file.
    pub fn text(&self) -> String {
        let kinds = self.kinds();
        let delimiter = [",", ";", "\t", "|"][self.delimiter as usize];
        let quoted = |text: &str| match self.quotes_text {
            true => format!("\"{text}\""),
            false => text.to_string(),
        };
        let line_of = |cell: &dyn Fn(usize, Kind) -> String| {
            let cells: Vec<String> = (0..kinds.len()).map(|at| cell(at, kinds[at])).collect();
            cells.join(delimiter)
        };
        let is_text = |kind| matches!(kind, Kind::Word | Kind::Code);

        // A few comments are common, and very many must not hide the table.
        let comments = [0, 0, 1, 3, 400][usize::from(self.comments % 5)];
        let mut lines = vec!["# read at noon, by the \"north gate".to_string(); comments];
        match self.title {
            Title::Plain => lines.push("Readings of the week".into()),
            // Without a header, such a title would be a row that lacks its numbers.
            Title::Padded if self.header != Header::None => {
                lines.push("Readings".to_string() + &delimiter.repeat(kinds.len() - 1));
            }
            Title::Notes if self.header != Header::None => lines.extend([
                format!("Station{delimiter}North gate"),
                format!("Serial{delimiter}4711"),
                String::new(),
            ]),
            _ => {}
        }
        if self.header != Header::None {
            lines.push(line_of(&|column, _| quoted(NAMES[column])));
        }
        if matches!(self.header, Header::Units | Header::UnitsAndFormats) {
            let unit = |kind| match kind {
                Kind::Integer | Kind::Real => "kg",
                _ => "",
            };
            lines.push(line_of(&|_, kind| quoted(unit(kind))));
        }
        if self.header == Header::UnitsAndFormats {
            lines.push(line_of(&|_, kind| {
                quoted(if is_text(kind) { "" } else { "Avg" })
            }));
        }
        for row in self.rows() {
            lines.push(line_of(&|column, kind| match &row[column] {
                Some(text) if is_text(kind) => quoted(text),
                Some(text) => text.clone(),
                // Without quotes, `NA` among codes would be a code.
                None if self.writes_na && (self.quotes_text || !is_text(kind)) => "NA".into(),
                None => String::new(),
            }));
        }
        if self.has_totals {
            lines.push(line_of(&|column, kind| match (column, kind) {
                (0, _) => quoted("Total"),
                (_, Kind::Integer | Kind::Real) => "123456".into(),
                _ => String::new(),
            }));
        }
        let line_end = if self.has_crlf { "\r\n" } else { "\n" };
        lines.join(line_end) + line_end
    }
}

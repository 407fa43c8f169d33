//! Estimates the memory that the sheets of an `.ods` will take.
//!
//! One element may stand for a million equal rows, cells or spaces, and the parser writes them all
//! out. So the size of the XML says nothing of it.

use std::io::BufRead;

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

/// The parser holds a value and a formula for each cell of the rectangle that a sheet spans.
const BYTES_PER_CELL: u64 = (size_of::<calamine::Data>() + size_of::<String>()) as u64;

/// What has been read of one sheet. Its counts are floats, which cannot overflow.
#[derive(Default)]
struct Sheet {
    /// The rows up to the end of the one in hand, and its cells up to the end of the one in hand.
    rows: f64,
    columns: f64,
    /// How many rows that row stands for, and how many cells that cell does.
    row_copies: f64,
    cell_copies: f64,
    /// The rows and the columns up to the last value.
    height: f64,
    width: f64,
    text_bytes: f64,
}

impl Sheet {
    fn start_row(&mut self, tag: &BytesStart<'_>) {
        self.row_copies = count(tag, "table:number-rows-repeated");
        self.rows += self.row_copies;
        self.columns = 0.0;
        self.cell_copies = 0.0;
    }

    fn start_cell(&mut self, tag: &BytesStart<'_>) {
        let copies = count(tag, "table:number-columns-repeated");
        self.columns += copies;
        self.cell_copies = 0.0;
        for attribute in tag.attributes().flatten() {
            let name = attribute.key.0;
            if name.starts_with("office:") || name == "table:formula" {
                self.cell_copies = copies * self.row_copies;
                self.height = self.rows;
                self.width = self.width.max(self.columns);
                self.add_text(attribute.value.len() as f64);
            }
        }
    }

    fn add_text(&mut self, bytes: f64) {
        self.text_bytes += bytes * self.cell_copies;
    }

    fn bytes(&self) -> f64 {
        self.height * self.width * BYTES_PER_CELL as f64 + self.text_bytes
    }
}

/// The number of times that an attribute gives. The parser refuses one that is no number.
fn count(tag: &BytesStart<'_>, name: &str) -> f64 {
    let attribute = tag.try_get_attribute(name).ok().flatten();
    let count = attribute.and_then(|attribute| attribute.value.parse::<u64>().ok());
    count.unwrap_or(1) as f64
}

/// The bytes for all the sheets of a `content.xml`, as far as that is XML.
pub fn expanded_bytes(content: impl BufRead) -> u64 {
    let mut reader = Reader::from_reader(content);
    reader.config_mut().check_end_names = false;
    let mut buffer = Vec::new();
    let mut sheet = Sheet::default();
    let mut bytes = 0.0;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).unwrap_or(Event::Eof) {
            Event::Start(tag) | Event::Empty(tag) => match tag.name().0 {
                "table:table" => bytes += std::mem::take(&mut sheet).bytes(),
                "table:table-row" => sheet.start_row(&tag),
                "table:table-cell" | "table:covered-table-cell" => sheet.start_cell(&tag),
                "text:s" => sheet.add_text(count(&tag, "text:c")),
                _ => {}
            },
            Event::Text(text) => sheet.add_text(text.len() as f64),
            Event::CData(text) => sheet.add_text(text.len() as f64),
            Event::GeneralRef(text) => sheet.add_text(text.len() as f64),
            Event::Eof => return (bytes + sheet.bytes()) as u64,
            _ => {}
        }
    }
}

//! A table for people to read. Its first rows set the widths, and the others are streamed.

use crate::runtime::memory::Share;
use std::io::{self, Write};

use tamis_core::{
    budget::{Budget, Buffer},
    error::excerpt,
    schema::{Schema, type_text},
    types::{Family, traits},
};
use unicode_width::UnicodeWidthStr;

pub(super) const MISSING: &str = "·";
pub(super) const MOST_CHARACTERS: usize = 80;

/// Takes lines of cells that are separated by tabs.
pub struct Aligner<W> {
    out: W,
    heading: Vec<Vec<String>>,
    is_number: Vec<bool>,
    /// Empty until the heading is written.
    widths: Vec<usize>,
    held: Buffer<u8>,
}

impl<W: Write> Aligner<W> {
    pub fn new(out: W, schema: &Schema, budget: &Budget) -> Self {
        let fields = schema.fields().iter();
        let shown = |text: &str| excerpt(text.as_bytes(), MOST_CHARACTERS);
        let heading = vec![
            fields.clone().map(|field| shown(field.name())).collect(),
            fields
                .clone()
                .map(|field| shown(&type_text(field)))
                .collect(),
        ];
        let is_number = fields
            .map(|field| traits(field.data_type()).family == Family::Number)
            .collect();
        Self::with_heading(out, heading, is_number, budget)
    }

    pub fn with_heading(
        out: W,
        heading: Vec<Vec<String>>,
        is_number: Vec<bool>,
        budget: &Budget,
    ) -> Self {
        Self {
            out,
            heading,
            is_number,
            widths: Vec::new(),
            held: Buffer::new(budget),
        }
    }

    fn line<'a>(
        out: &mut W,
        widths: &[usize],
        is_number: &[bool],
        cells: impl Iterator<Item = &'a str>,
    ) -> io::Result<()> {
        let mut gap = 0;
        for ((cell, width), is_number) in cells.zip(widths).zip(is_number) {
            let spare = width.saturating_sub(cell.width());
            gap += if *is_number { spare } else { 0 };
            if !cell.is_empty() {
                write!(out, "{}{cell}", " ".repeat(std::mem::take(&mut gap)))?;
            }
            gap += 2 + if *is_number { 0 } else { spare };
        }
        writeln!(out)
    }
}

impl<W: Write> Write for Aligner<W> {
    /// `bytes` are whole lines.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.write_all(bytes)?;
        if !self.widths.is_empty()
            || self.held.len() > Share::TABLE_WIDTHS.of(self.held.budget()).min(256 << 10)
        {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.held);
        let lines = || text.split_terminator('\n').map(|line| line.split('\t'));
        if self.widths.is_empty() {
            self.widths = (0..self.is_number.len())
                .map(|column| {
                    self.heading
                        .iter()
                        .fold(0, |width, cells| cells[column].width().max(width))
                })
                .collect();
            lines().for_each(|cells| {
                self.widths
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(width, cell)| *width = cell.width().max(*width))
            });
            let rule = self.widths.iter().map(|&width| "─".repeat(width)).collect();
            for cells in self.heading.iter().chain([&rule]) {
                Self::line(
                    &mut self.out,
                    &self.widths,
                    &self.is_number,
                    cells.iter().map(String::as_str),
                )?;
            }
        }
        lines().try_for_each(|cells| {
            Self::line(&mut self.out, &self.widths, &self.is_number, cells)
        })?;
        self.held.clear();
        self.out.flush()
    }
}

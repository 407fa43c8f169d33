//! Refuses a file whose last row looks like a row of totals.
//!
//! Such a row would pass for data, and its label would turn a column of numbers into text. The
//! check is made before a file is scanned, unless the user has said how many lines its footer has.

use tamis_core::{Result, error::Cause};
use tamis_parser::sniff::totals_row;

use super::{decoding::Decoding, error::CsvError};
use crate::formats::text_input::{body::Body, error::record_excerpt};

/// How much of the end of a file is searched for its last row. One page takes one read.
const TAIL_BYTES: usize = 4096;

/// Fails if `body` ends in a row of totals. The end of a stream cannot be read in advance, so
/// `sampled_text` stands for it: that is the whole text if the sample held it, and otherwise empty.
pub fn refuse_totals_row(body: &Body, sampled_text: &[u8], decoding: &Decoding) -> Result<()> {
    let mut buffer = [0; TAIL_BYTES];
    let tail = match body {
        Body::File { file, offset } => {
            let len = file.size().saturating_sub(*offset).min(TAIL_BYTES as u64);
            let tail = &mut buffer[..len as usize];
            file.read_at(tail, file.size() - len)?;
            tail
        }
        Body::Stream(_) | Body::Pipe(..) => sampled_text,
    };
    let is_typed: Vec<bool> = decoding
        .readers
        .iter()
        .map(|reader| !reader.is_text())
        .collect();
    if is_typed.contains(&true)
        && let Some(row) = totals_row(
            decoding.rules.without_ctrl_z(tail),
            &decoding.rules,
            &is_typed,
        )
    {
        let mut report = CsvError::TotalsRow.report();
        report.record_text = Some(record_excerpt(row));
        return Err(report.error());
    }
    Ok(())
}

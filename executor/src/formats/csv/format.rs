//! CSV as an input format.
//!
//! A large file is split at arbitrary bytes. Each slice is then probed, anywhere and in any order,
//! for the parity of its quotes and for its first line end inside and outside them. The parities
//! before a slice say which of the two ends a record.

use std::path::Path;

use tamis_core::{Result, budget::Buffer};
use tamis_parser::{csv::odd_quotes, dialect::Rules};

use super::source::CsvSource;
use crate::{
    exec::source::Source,
    formats::format::{InputFormat, OpenRequest, Probe, Split},
    io::{
        error::InputError,
        input::{InputFile, list_files},
    },
    plan::{Files, Slice},
    runtime::{context::Context, memory::Share},
};

/// CSV, in the list of formats.
pub struct CsvFormat;

impl InputFormat for CsvFormat {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn title(&self) -> &'static str {
        "CSV"
    }

    /// No start of a file shows that it is CSV.
    fn recognises(&self, _: Option<&Path>, _: &[u8]) -> bool {
        false
    }

    fn open(&self, request: OpenRequest<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(CsvSource::open(request)?))
    }

    fn split(&self, request: OpenRequest<'_>, inputs: &[InputFile], bytes: u64) -> Result<Split> {
        let mut source = CsvSource::open(request)?;
        let declared = source.declared(request.plan)?;
        let slices = inputs
            .iter()
            .map(|input| slices(&source, input, bytes))
            .collect::<Result<_>>()?;
        Ok(Split { declared, slices })
    }

    fn probe(&self, part: &Files, context: &Context) -> Result<Probe> {
        let mut probe = Probe::default();
        let Some(Slice {
            identity,
            range: Some(range),
            rows_start: Some(rows_start),
            ..
        }) = &part.slice
        else {
            return Ok(probe);
        };
        let input = list_files(&part.inputs)?.swap_remove(0);
        let rules = Rules::new(&part.dialect)?;
        let file = input.open_file()?;
        if file.identity() != *identity {
            return Err(input.name(InputError::Changed));
        }
        let mut buffer = Buffer::filled(
            &context.budget,
            context.memory_plan(Share::STREAMING_SCAN).chunk_bytes,
            0,
        )?;
        let mut at = range.start.max(*rows_start);
        while at < range.end {
            context.check()?;
            let len = (range.end - at).min(buffer.len() as u64) as usize;
            let bytes = &mut buffer[..len];
            file.read_at(bytes, at).map_err(|error| input.name(error))?;
            find_first_ends(&mut probe, &rules, bytes, at);
            probe.odd ^= odd_quotes(context.level, &rules, bytes);
            at += len as u64;
        }
        Ok(probe)
    }
}

/// A file that is small, or whose records cannot be found by the parity of its quotes, is one
/// slice.
fn slices(source: &CsvSource, input: &InputFile, bytes: u64) -> Result<Vec<Slice>> {
    let identity = input.open_file()?.identity();
    let whole = Slice {
        identity,
        range: None,
        rows_start: None,
        depth: input.depth,
    };
    let rows_start = source.first_row(input).map_err(|error| input.name(error))?;
    if rows_start.is_none() || identity.bytes <= bytes {
        return Ok(vec![whole]);
    }
    let count = identity.bytes.div_ceil(bytes);
    let cut =
        |index: u64| (u128::from(identity.bytes) * u128::from(index) / u128::from(count)) as u64;
    Ok((0..count)
        .map(|index| Slice {
            range: Some(cut(index)..cut(index + 1)),
            rows_start,
            ..whole
        })
        .collect())
}

/// Looks for the line ends that a probe still lacks, in `bytes` that lie at `at` in the file.
fn find_first_ends(probe: &mut Probe, rules: &Rules, bytes: &[u8], at: u64) {
    let mut is_odd = probe.odd;
    let lacks = |is_odd: bool| probe.first_ends[usize::from(is_odd)].is_none();
    let has_quote = || {
        rules
            .quote
            .is_some_and(|quote| memchr::memchr(quote, bytes).is_some())
    };
    if !(lacks(is_odd) || (lacks(!is_odd) && has_quote())) {
        return;
    }
    for mark in memchr::memchr2_iter(b'\n', rules.quote.unwrap_or(b'\n'), bytes) {
        if bytes[mark] == b'\n' {
            probe.first_ends[usize::from(is_odd)].get_or_insert(at + mark as u64 + 1);
        } else {
            is_odd = !is_odd;
        }
    }
}

//! Cuts a file into slices that can be read on their own, for a distributed scan.
//!
//! A large file is cut at arbitrary bytes, so **a slice does not know whether it starts inside
//! quotes**. Each slice is therefore probed, anywhere and in any order, for the parity of its
//! quotes and for its first line end after an even and after an odd number of them. The parities
//! of the earlier slices then say which of the two ends a record.

use std::sync::Arc;

use tamis_core::{ErrorKind, Result, budget::Buffer, error::Cause};
use tamis_parser::{
    csv::has_odd_quotes,
    dialect::{Dialect, Rules},
};

use super::header::read_header;
use crate::{
    formats::{
        format::Probe,
        text_input::{body::Body, open::OpenInput},
    },
    io::input::{InputFile, list_files},
    plan::{Files, Slice},
    runtime::{context::Context, memory::Share},
};

/// All the parts of a scan are read in one dialect.
#[derive(Debug, thiserror::Error)]
#[error("these files differ in their layout, so each needs a scan of its own to be cut into parts")]
pub struct MixedLayouts;

impl Cause for MixedLayouts {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// Cuts a file into slices of about `slice_bytes`. A file that is small, or whose records cannot be
/// found by the parity of its quotes, is one slice.
pub fn slices(
    input: &InputFile,
    dialect: &Dialect,
    slice_bytes: u64,
    context: &Arc<Context>,
) -> Result<Vec<Slice>> {
    let identity = input.open_file()?.identity();
    let whole = Slice {
        identity,
        range: None,
        rows_start: None,
        depth: input.depth,
    };
    if identity.bytes <= slice_bytes || input.sheet().is_some() {
        return Ok(vec![whole]);
    }
    let rows_start = match rows_start(input, dialect, context) {
        Ok(None) => return Ok(vec![whole]),
        // The part meets this fault again, and it then has its place among those of earlier files.
        Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => return Ok(vec![whole]),
        result => result.map_err(|error| input.name(error))?,
    };
    let count = identity.bytes.div_ceil(slice_bytes);
    let boundary =
        |index: u64| (u128::from(identity.bytes) * u128::from(index) / u128::from(count)) as u64;
    let slices = (0..count).map(|index| Slice {
        range: Some(boundary(index)..boundary(index + 1)),
        rows_start,
        ..whole
    });
    Ok(slices.collect())
}

/// Where the rows of a file start, if it can be cut by the parity of its quotes.
fn rows_start(input: &InputFile, dialect: &Dialect, context: &Arc<Context>) -> Result<Option<u64>> {
    let rules = Rules::new(dialect)?;
    let opened = OpenInput::open(input, dialect, false, context)?;
    if !matches!(opened.body, Body::File { .. }) || !rules.has_parity() {
        return Ok(None);
    }
    let (header, _) = read_header(opened.body, dialect, &rules, &context.budget)?;
    Ok(Some(header.bytes))
}

/// Reads the slice of a part, for the parity of its quotes and its first line ends.
pub fn probe(part: &Files, context: &Context) -> Result<Probe> {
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
    file.check_identity(identity)
        .map_err(|error| input.name(error))?;
    file.stop_at(range.end);
    let block_bytes = context.memory_plan(Share::STREAMING_SCAN).chunk_bytes;
    let mut buffer = Buffer::filled(&context.budget, block_bytes, 0)?;
    let mut offset = range.start.max(*rows_start);
    while offset < range.end {
        context.check()?;
        let len = (range.end - offset).min(buffer.len() as u64) as usize;
        let block = &mut buffer[..len];
        file.read_at(block, offset)
            .map_err(|error| input.name(error))?;
        find_first_ends(&mut probe, &rules, block, offset);
        probe.odd ^= has_odd_quotes(context.level, &rules, block);
        offset += len as u64;
    }
    Ok(probe)
}

/// Looks for the line ends that a probe still lacks, in a block that lies at `offset` in the file.
fn find_first_ends(probe: &mut Probe, rules: &Rules, block: &[u8], offset: u64) {
    let mut is_odd = probe.odd;
    let lacks_end = |is_odd: bool| probe.first_ends[usize::from(is_odd)].is_none();
    // Without a quote, the whole block has the parity that it starts with.
    let may_find_end = lacks_end(is_odd) || (lacks_end(!is_odd) && has_quote(rules, block));
    if !may_find_end {
        return;
    }
    for position in memchr::memchr2_iter(b'\n', rules.quote.unwrap_or(b'\n'), block) {
        if block[position] == b'\n' {
            probe.first_ends[usize::from(is_odd)].get_or_insert(offset + position as u64 + 1);
        } else {
            is_odd = !is_odd;
        }
    }
}

fn has_quote(rules: &Rules, block: &[u8]) -> bool {
    rules
        .quote
        .is_some_and(|quote| memchr::memchr(quote, block).is_some())
}

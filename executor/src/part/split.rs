//! Cutting a scan into parts.
//!
//! A large CSV file is first cut at arbitrary bytes. Each share is then probed, anywhere and in any order, for the
//! parity of its quotes and for its first line end inside and outside them. The parities before a share say which of the
//! two ends a record.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use tamis_parser::{csv::odd_quotes, dialect::Rules};
use tamis_vm::{Result, budget::Buffer, error::usage};

use crate::{
    context::Context,
    csv::CsvSource,
    input::{self, Entry, RegularFile, Stamp},
    plan::{FileFormat, Files, Input, Origin, Plan},
    source::Reading,
};

/// The share of one file that a part reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    stamp: Stamp,
    /// Bytes of CSV, or row groups of Parquet. `None` is the whole file.
    pub range: Option<Range<u64>>,
    /// Set until the bytes are aligned with records: where the file's rows start.
    rows_start: Option<u64>,
    /// How many of the last parts of the path lay inside a folder that was given.
    pub depth: usize,
}

impl Slice {
    /// Fails unless the file is as it was at the split, and this share can be run.
    pub fn check(&self, file: &RegularFile) -> Result<()> {
        match self.rows_start {
            _ if file.stamp != self.stamp => Err(input::changed()),
            Some(_) => Err(usage("this part has not been aligned with the records of its file")),
            None => Ok(()),
        }
    }

    /// Whether the part before it reads the same file.
    pub fn continues(&self) -> bool {
        self.range.as_ref().is_some_and(|range| range.start > 0)
    }
}

/// Parts of about `bytes` each. Those of a large CSV file must be probed and aligned before they are run.
pub fn split(plan: &Plan, bytes: u64) -> Result<Vec<Plan>> {
    let (Origin::Files(files), context) = (&plan.origin, &Context::new(plan)?) else {
        return Err(usage("only a scan of files can be split"));
    };
    let entries = input::entries(&files.inputs)?;
    if bytes == 0
        || plan.rejects.is_some()
        || plan.digests
        || files.slice.is_some()
        || entries.iter().any(|entry| entry.stream.is_some())
    {
        return Err(usage(
            "a scan can be split once, into parts of at least one byte, if it reads regular files and has no rejects and no digests",
        ));
    }
    let mut parts = Vec::new();
    let mut add = |declared: &Files, entry: &Entry, stamp, range, rows_start| -> Result<()> {
        let path = std::path::absolute(entry.path.clone().unwrap_or_default())?;
        let files = Files {
            inputs: vec![Input::Path(path)],
            slice: Some(Slice { stamp, range, rows_start, depth: entry.depth }),
            ..declared.clone()
        };
        parts.push(Plan { origin: Origin::Files(Arc::new(files)), ..plan.clone() });
        Ok(())
    };
    if files.format.map_or_else(|| input::format(&files.inputs, context), Ok)? == FileFormat::Csv {
        let mut source = CsvSource::open(plan, files, context, Reading::default())?;
        let declared = source.declared(plan)?;
        for entry in &entries {
            let stamp = entry.open_file()?.stamp;
            match source.first_row(entry).map_err(|error| entry.name(error))?.filter(|_| stamp.bytes > bytes) {
                None => add(&declared, entry, stamp, None, None)?,
                rows_start => {
                    let count = stamp.bytes.div_ceil(bytes);
                    let cut = |at: u64| (u128::from(stamp.bytes) * u128::from(at) / u128::from(count)) as u64;
                    (0..count)
                        .try_for_each(|at| add(&declared, entry, stamp, Some(cut(at)..cut(at + 1)), rows_start))?;
                }
            }
        }
    } else {
        #[cfg(feature = "parquet")]
        {
            let source = crate::parquet::ParquetSource::open(plan, files, context, Reading::default())?;
            let declared = source.declared(plan)?;
            for entry in &entries {
                let (stamp, ranges) = source.shares(entry, bytes)?;
                ranges.into_iter().try_for_each(|range| add(&declared, entry, stamp, Some(range), None))?;
            }
        }
        #[cfg(not(feature = "parquet"))]
        crate::source::open(plan, context, Reading::default())?;
    }
    Ok(parts)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    odd: bool,
    /// The byte after the first LF that has an even, and an odd, number of the share's quotes before it.
    first_ends: [Option<u64>; 2],
}

pub fn probe(part: &Plan) -> Result<Probe> {
    let mut probe = Probe::default();
    let Some(Files {
        inputs,
        dialect,
        slice: Some(Slice { stamp, range: Some(range), rows_start: Some(rows_start), .. }),
        ..
    }) = part.files()
    else {
        return Ok(probe);
    };
    let (context, entry, rules) = (Context::new(part)?, input::entries(inputs)?.swap_remove(0), Rules::new(dialect)?);
    let (file, mut at) = (entry.open_file()?, range.start.max(*rows_start));
    if file.stamp != *stamp {
        return Err(entry.name(input::changed()));
    }
    let mut buffer = Buffer::filled(&context.budget, context.pace(1).chunk_bytes, 0)?;
    while at < range.end {
        context.check()?;
        let len = (range.end - at).min(buffer.len() as u64) as usize;
        let bytes = &mut buffer[..len];
        file.read_at(bytes, at).map_err(|error| entry.name(error))?;
        let mut inside = probe.odd;
        let may_find = |inside: bool| probe.first_ends[usize::from(inside)].is_none();
        if may_find(inside)
            || (may_find(!inside) && rules.quote.is_some_and(|quote| memchr::memchr(quote, bytes).is_some()))
        {
            for mark in memchr::memchr2_iter(b'\n', rules.quote.unwrap_or(b'\n'), bytes) {
                match bytes[mark] {
                    b'\n' => drop(probe.first_ends[usize::from(inside)].get_or_insert(at + mark as u64 + 1)),
                    _ => inside = !inside,
                }
            }
        }
        probe.odd ^= odd_quotes(context.level, &rules, bytes);
        at += len as u64;
    }
    Ok(probe)
}

/// Moves the start of each share to that of a record. A share in which none starts joins the one before.
pub fn align(parts: Vec<Plan>, probes: &[Probe]) -> Result<Vec<Plan>> {
    if parts.len() != probes.len() {
        return Err(usage("each part needs its own probe"));
    }
    fn slice(part: &mut Plan) -> Option<&mut Slice> {
        let Origin::Files(files) = &mut part.origin else { return None };
        Arc::make_mut(files).slice.as_mut()
    }
    let (mut aligned, mut inside) = (Vec::<Plan>::new(), false);
    for (mut part, probe) in parts.into_iter().zip(probes) {
        if let Some(Slice { stamp, range: Some(range), rows_start: unaligned @ Some(_), .. }) = slice(&mut part) {
            inside &= range.start > 0;
            let start = if range.start == 0 { Some(0) } else { probe.first_ends[usize::from(inside)] };
            inside ^= probe.odd;
            let Some(start) = start else { continue };
            if let Some(before) =
                aligned.last_mut().and_then(slice).and_then(|before| before.range.as_mut()).filter(|_| start > 0)
            {
                before.end = start;
            }
            (*range, *unaligned) = (start..stamp.bytes, None);
        }
        aligned.push(part);
    }
    Ok(aligned)
}

//! Finds the rows that repeat a unique key, among all the parts of a scan.
//!
//! ```text
//! part 0 ─ deal ─┬─ bucket 0 ─ search ─┬─ part 0 runs
//! part 1 ─ deal ─┴─ bucket 1 ─ search ─┴─ part 1 runs
//! ```
//!
//! Each part deals its keys to buckets by their hash, so equal keys meet in one bucket, and no
//! process has them all. **A bucket must get its pieces in the order of the parts**, so that the
//! first row with a key is the first that it meets.

use std::sync::Arc;

use tamis_core::{ErrorKind, Result};

use super::{
    error::PartError,
    key_bytes::{KeySink, add_keys, split_key},
};
use crate::{
    exec::{
        commit::Delivery,
        rules::repeats::{ExchangedKeys, PartRepeats, RepeatFinder},
        run::Run,
        source::RunOptions,
    },
    plan::{Gate, Plan},
    planner::{Query, execute},
    runtime::context::Context,
    storage::Layout,
};

/// The name of a row has its number in this many low bits. Above them is one more than the number of
/// its part.
const ROW_BITS: u32 = 40;

/// The name of a row of a part.
pub(super) fn row_name(part: usize, row: u64) -> u64 {
    ((part as u64 + 1) << ROW_BITS) | row
}

/// The values of one unique key that go from one part to one bucket.
#[derive(Clone, Default)]
struct Keys {
    /// The number of each row in its part, in eight bytes.
    rows: Vec<u8>,
    /// The keys, as a [`KeySink`] emits them.
    keys: Vec<u8>,
}

/// Reads the unique keys of a part, and gives a piece for each bucket. With `takes_faults`, they are
/// for a check, which passes over faulty records.
///
/// A piece is a byte that says whether a fault ended the reading, and then the two lists of `Keys`
/// for each unique key, each after its length.
pub fn deal_keys(part: &Plan, buckets: usize, takes_faults: bool) -> Result<Vec<Vec<u8>>> {
    let plan = Plan {
        gate: Gate::default(),
        steps: Vec::new(),
        limits: part.limits.resources(),
        ..part.clone()
    };
    let mut pieces = vec![vec![0]; buckets.max(1)];
    for names in &part.gate.unique {
        let options = RunOptions {
            takes_faults,
            keys: names.clone(),
            ..RunOptions::default()
        };
        let mut dealt = vec![Keys::default(); pieces.len()];
        let result = execute(&plan.clone().into(), options, |run| {
            deal(run, names, &plan, &mut dealt)
        });
        let has_fault = match result {
            Ok(_) => false,
            // The keys before the fault count, and the part's own run reports it.
            Err(error) if matches!(error.kind(), ErrorKind::Data(_)) => true,
            Err(error) => return Err(error),
        };
        for (piece, Keys { rows, keys }) in pieces.iter_mut().zip(dealt) {
            piece[0] |= u8::from(has_fault);
            for list in [rows, keys] {
                piece.extend((list.len() as u64).to_le_bytes());
                piece.extend(list);
            }
        }
    }
    Ok(pieces)
}

fn deal(run: &mut Run<'_>, names: &[String], plan: &Plan, dealt: &mut [Keys]) -> Result<()> {
    dealt.fill(Keys::default());
    let mut columns = Vec::new();
    for name in names {
        columns.push(run.binding.schema.find(name, ErrorKind::Usage)?);
    }
    let schema = &run.binding.schema;
    let new_sink = || {
        Ok(KeySink {
            schema,
            columns: &columns,
            order: plan.float_order,
        })
    };
    let mut row = 0u64;
    run.drive(new_sink, |delivery| {
        let Delivery::Text(mut keys) = delivery else {
            return Ok(true);
        };
        while let Some((key, rest)) = split_key(keys) {
            if !key.is_empty() {
                let bucket = &mut dealt[bucket_of(key, dealt.len())];
                bucket.rows.extend(row.to_le_bytes());
                bucket.keys.extend(&keys[..keys.len() - rest.len()]);
            }
            row += 1;
            keys = rest;
        }
        Ok(true)
    })?;
    Ok(())
}

/// It must be the same on every machine, which the hashes of tables do not promise. This is FNV-1a,
/// with one more product so that the last byte reaches the high bits.
fn bucket_of(key: &[u8], buckets: usize) -> usize {
    let add = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = key.iter().fold(0xcbf2_9ce4_8422_2325, add);
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((u128::from(mixed) * buckets as u128) >> 64) as usize
}

/// Searches one bucket, given its piece from every part of a scan. `part` is any of those parts.
/// For each part it gives the rows that repeat a key, and it names the first row with the same key
/// for the earliest `max_firsts` of them all.
pub fn search_keys(part: &Plan, pieces: &[&[u8]], max_firsts: usize) -> Result<Vec<ExchangedKeys>> {
    let context = Context::new(part)?;
    let mut found = Vec::new();
    let mut unread = Vec::new();
    for piece in pieces {
        let (&has_fault, rest) = piece.split_first().ok_or(PartError::MismatchedOutcomes)?;
        found.push(ExchangedKeys {
            repeats: vec![PartRepeats::default(); part.gate.unique.len()],
            has_fault: has_fault != 0,
        });
        unread.push(rest);
    }
    for key in 0..part.gate.unique.len() {
        let layout = Layout::new([Layout::BYTES]);
        let mut finder = RepeatFinder::new(layout, part.float_order, max_firsts, &context)?;
        let mut rows = BucketRows::default();
        for rest in &mut unread {
            context.check()?;
            rows.push(take_list(rest)?);
            add_keys(take_list(rest)?, &mut finder)?;
        }
        let repeats = finder.finish()?;
        for position in repeats.rows() {
            let (part, row) = rows.get(position)?;
            found[part].repeats[key].rows.push(row);
        }
        for (&position, &first_position) in &repeats.firsts {
            let (part, row) = rows.get(position as usize)?;
            let (first_part, first_row) = rows.get(first_position as usize)?;
            let first = row_name(first_part, first_row);
            found[part].repeats[key].firsts.push((row, first));
            found[first_part].repeats[key].sought.push(first_row);
        }
    }
    Ok(found)
}

/// The rows of a bucket's keys, in the order in which it met them.
#[derive(Default)]
struct BucketRows<'a> {
    /// For each part, the keys before its own, and the numbers of its rows.
    parts: Vec<(usize, &'a [[u8; 8]])>,
}

impl<'a> BucketRows<'a> {
    fn push(&mut self, rows: &'a [u8]) {
        let before = self
            .parts
            .last()
            .map_or(0, |(before, rows)| before + rows.len());
        self.parts.push((before, rows.as_chunks().0));
    }

    /// The part and the row of the key at a position.
    fn get(&self, position: usize) -> Result<(usize, u64), PartError> {
        let part = self
            .parts
            .partition_point(|&(before, _)| before <= position)
            - 1;
        let (before, rows) = self.parts[part];
        let row = rows
            .get(position - before)
            .ok_or(PartError::MismatchedOutcomes)?;
        Ok((part, u64::from_le_bytes(*row)))
    }
}

fn take_list<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], PartError> {
    let (len, rest) = bytes
        .split_first_chunk()
        .ok_or(PartError::MismatchedOutcomes)?;
    let (list, rest) = rest
        .split_at_checked(u64::from_le_bytes(*len) as usize)
        .ok_or(PartError::MismatchedOutcomes)?;
    *bytes = rest;
    Ok(list)
}

/// A part that knows what all the buckets have found for it, and so can be run.
pub fn with_repeats(part: &Query, found: Vec<ExchangedKeys>) -> Query {
    let mut all = ExchangedKeys {
        repeats: vec![PartRepeats::default(); part.gate.unique.len()],
        has_fault: false,
    };
    for bucket in found {
        all.has_fault |= bucket.has_fault;
        for (total, own) in all.repeats.iter_mut().zip(bucket.repeats) {
            total.rows.extend(own.rows);
            total.firsts.extend(own.firsts);
            total.sought.extend(own.sought);
        }
    }
    let mut part = part.clone();
    part.exchanged_keys = Some(Arc::new(all));
    part
}

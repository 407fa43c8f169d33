//! One value as a column stores it, without its type.
//!
//! Code that works row by row passes cells, which borrow their bytes and cost nothing to copy.
//! Intervals and nested values are stored as bytes, in the encodings defined here.

use std::cmp::Ordering;

use crate::types::float_key;

/// A value in its physical form. What it means depends on the column's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// No value.
    Missing,
    /// A bool, an integer, the digits of a decimal, or the days or ticks of a date or a time.
    Int(i128),
    /// A float of any width.
    Float(f64),
    /// A string, a binary value, a UUID, an interval or a nested value.
    Bytes(&'a [u8]),
}

impl Cell<'_> {
    /// The order of two cells of one column, with `-0.0` below `0.0` and NaN last. A missing value
    /// is equal to everything, so a caller that sorts must handle it first.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => float_key(*a).cmp(&float_key(*b)),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            _ => Ordering::Equal,
        }
    }
}

/// Encodes an interval's months, days and milliseconds as three little-endian numbers, as Parquet
/// does.
pub fn interval_bytes(parts: [u32; 3]) -> [u8; 12] {
    bytemuck::cast(parts.map(u32::to_le))
}

/// Decodes an interval's months, days and milliseconds. Bytes of another length give zeros.
pub fn interval_parts(bytes: &[u8]) -> [u32; 3] {
    bytemuck::try_pod_read_unaligned::<[u32; 3]>(bytes)
        .unwrap_or_default()
        .map(u32::from_le)
}

/// Encodes an interval that [`interval_bytes`] cannot hold, because a part is negative or finer than
/// a millisecond. Only Arrow has these. **No other interval may be encoded so**, because intervals
/// are equal when their bytes are.
pub fn signed_interval_bytes(months: i32, days: i32, nanos: i64) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes[..4].copy_from_slice(&months.to_le_bytes());
    bytes[4..8].copy_from_slice(&days.to_le_bytes());
    bytes[8..].copy_from_slice(&nanos.to_le_bytes());
    bytes
}

/// The months, days and nanoseconds of an interval, if [`signed_interval_bytes`] encoded it.
pub fn signed_interval_parts(bytes: &[u8]) -> Option<(i32, i32, i64)> {
    let (months, rest) = bytes.split_first_chunk()?;
    let (days, nanos) = rest.split_first_chunk()?;
    Some((
        i32::from_le_bytes(*months),
        i32::from_le_bytes(*days),
        i64::from_le_bytes(nanos.try_into().ok()?),
    ))
}

/// Splits a nested value into its JSON text and the bytes from which Arrow can rebuild it. A NUL
/// separates them, since JSON cannot hold one.
pub fn nested_parts(bytes: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(0, bytes) {
        Some(nul) => (&bytes[..nul], &bytes[nul + 1..]),
        None => (bytes, &[]),
    }
}

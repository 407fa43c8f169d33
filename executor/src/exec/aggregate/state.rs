//! The state of one accumulator for one group, as bytes: some plain numbers, one after another.

use bytemuck::Pod;
use tamis_core::{Result, budget::Buffer};

/// Appends a number to a state.
#[inline]
pub fn put<T: Pod>(state: &mut Buffer<u8>, number: T) -> Result<()> {
    state.extend(bytemuck::bytes_of(&number))
}

/// Takes the first number from a state, unless that has ended.
#[inline]
pub fn take<T: Pod>(state: &mut &[u8]) -> Option<T> {
    let (bytes, rest) = state.split_at_checked(size_of::<T>())?;
    *state = rest;
    Some(bytemuck::pod_read_unaligned(bytes))
}

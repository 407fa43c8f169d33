//! Replaces codes by the entries that they stand for, with one bounds check for them all.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::{level::Level, prefetch::prefetch_room};
use crate::dispatch;

/// The loop copies this many entries for each of its tests.
const STEP: usize = 16;

/// Gives each place of `out` the entry of its code.
///
/// # Panics
///
/// Panics if a code has no entry, or if `out` is shorter than the codes.
pub fn look_up<T: Copy>(entries: &[T], codes: &[u32], out: &mut [T]) {
    copy_entries(entries, codes, out, |entry| entry);
}

/// Appends the entry of each code to `out`.
///
/// # Panics
///
/// Panics if a code has no entry, or if `out` has no room for them.
pub fn append_looked_up<T: Copy>(entries: &[T], codes: &[u32], out: &mut Vec<T>) {
    copy_entries(entries, codes, out.spare_capacity_mut(), MaybeUninit::new);
    // SAFETY: so many of the spare places have just been written.
    unsafe { out.set_len(out.len() + codes.len()) };
}

/// It is never compiled with wider instructions, because those would gather, which is slower than plain
/// loads on many processors.
#[inline(never)]
fn copy_entries<T: Copy, U>(entries: &[T], codes: &[u32], out: &mut [U], wrap: impl Fn(T) -> U) {
    let highest = dispatch!(Level::best(), |_| codes
        .iter()
        .fold(0, |highest, &code| code.max(highest)));
    assert!(codes.is_empty() || (highest as usize) < entries.len());
    // SAFETY: the highest code was found to have an entry.
    let entry_of = |code: u32| wrap(unsafe { *entries.get_unchecked(code as usize) });
    let (steps, rest) = out[..codes.len()].as_chunks_mut::<STEP>();
    let (code_steps, rest_codes) = codes.as_chunks::<STEP>();
    for (step, codes) in steps.iter_mut().zip(code_steps) {
        prefetch_room(&step[..0], STEP);
        for (place, &code) in step.iter_mut().zip(codes) {
            *place = entry_of(code);
        }
    }
    for (place, &code) in rest.iter_mut().zip(rest_codes) {
        *place = entry_of(code);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_gets_its_entry() {
        for count in [0, 1, STEP, 3 * STEP + 5] {
            let codes = Vec::from_iter((0..count as u32).map(|place| place % 3));
            let expected = Vec::from_iter(codes.iter().map(|code| 10 * code));
            let mut out = vec![7; count + 1];
            look_up(&[0, 10, 20], &codes, &mut out);
            assert_eq!(out, [&expected[..], &[7]].concat());
            out.truncate(0);
            out.push(7);
            append_looked_up(&[0, 10, 20], &codes, &mut out);
            assert_eq!(out, [&[7], &expected[..]].concat());
        }
    }

    #[test]
    #[should_panic]
    fn a_code_without_an_entry_is_never_read() {
        look_up(&[1, 2], &[0, 2], &mut [0; 2]);
    }
}

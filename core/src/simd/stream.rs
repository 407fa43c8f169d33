//! Writes long lists straight to memory.
//!
//! A plain store first reads its line into the cache. For a list that will have left the cache before it
//! is used, that read is a third of the traffic of a copy, and a non-temporal store does without it.
#![allow(unsafe_code)]

use bytemuck::Pod;

/// A list with more room than this is taken to be one of many, which no cache holds together.
const MAX_CACHED_BYTES: usize = 64 << 10;

/// Fewer bytes do not repay the wait for the last store.
const MIN_STREAMED_BYTES: usize = 4 << 10;

/// Whether so many items are best added to a list by [`append_streamed`].
#[inline]
pub fn should_stream<T>(list: &Vec<T>, count: usize) -> bool {
    cfg!(target_arch = "x86_64")
        && size_of::<T>() * list.capacity() > MAX_CACHED_BYTES
        && size_of::<T>() * count >= MIN_STREAMED_BYTES
}

/// Appends the item of each key, past the cache. An item takes 4, 8 or 16 bytes.
///
/// # Panics
///
/// Panics if `list` has no room for them.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn append_streamed<T: Pod>(list: &mut Vec<T>, keys: &[u32], item_of: impl Fn(u32) -> T) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    /// No other access to the memory may come before the fence, not even after a panic.
    struct Fence;
    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { _mm_sfence() };
        }
    }

    const LINE_BYTES: usize = 64;
    let line_items = LINE_BYTES / size_of::<T>();
    let room = &mut list.spare_capacity_mut()[..keys.len()];
    let lead = room.as_ptr().align_offset(LINE_BYTES).min(keys.len());
    let end = keys.len() - (keys.len() - lead) % line_items;
    for index in (0..lead).chain(end..keys.len()) {
        room[index].write(item_of(keys[index]));
    }
    let fence = Fence;
    let lines = room[lead..end].chunks_exact_mut(line_items);
    for (line, keys) in lines.zip(keys[lead..end].chunks_exact(line_items)) {
        let mut vectors: [__m128i; 4] = bytemuck::Zeroable::zeroed();
        let items: &mut [T] = bytemuck::cast_slice_mut(&mut vectors);
        for (item, &key) in items.iter_mut().zip(keys) {
            *item = item_of(key);
        }
        for (index, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the line is aligned, and is as long as the vectors, since those could be cast.
            unsafe { _mm_stream_si128(line.as_mut_ptr().cast::<__m128i>().add(index), vector) };
        }
    }
    drop(fence);
    // SAFETY: so many of the spare places have just been written.
    unsafe { list.set_len(list.len() + keys.len()) };
}

/// Appends the item of each key.
#[cfg(not(target_arch = "x86_64"))]
pub fn append_streamed<T: Pod>(list: &mut Vec<T>, keys: &[u32], item_of: impl Fn(u32) -> T) {
    list.extend(keys.iter().map(|&key| item_of(key)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + PartialEq + std::fmt::Debug + From<u32>>() {
        for (before, count) in (0..18).flat_map(|before| (0..50).map(move |count| (before, count)))
        {
            let keys = Vec::from_iter(0..count);
            let mut list = Vec::with_capacity(before + keys.len());
            list.resize(before, T::from(7));
            let mut expected = list.clone();
            expected.extend(keys.iter().map(|key| T::from(3 * key)));
            append_streamed(&mut list, &keys, |key| T::from(3 * key));
            assert_eq!(list, expected);
        }
    }

    #[test]
    fn a_list_gets_its_items_wherever_it_ends() {
        check::<u32>();
        check::<u64>();
        check::<u128>();
    }
}

//! Finds a fixed text in many short ones, with or without regard to case.
//!
//! A text of up to 64 bytes is loaded as one vector. The places where both the first and the last
//! byte of the needle fit are found at once, and only those are compared:
//!
//! ```text
//! text          a i r f i e l d       the needle is "field"
//! is 'f'        0 0 0 1 0 0 0 0
//! is 'd', >> 4  0 0 0 1 0 0 0 0
//! ```

use memchr::memmem::Finder;
use tamis_core::{bits, simd::Simd};

/// The bytes of a vector.
const WINDOW_BYTES: usize = 64;

/// The bit in which the two cases of an ASCII letter differ.
const CASE_BIT: u8 = 0x20;

/// A text to look for.
#[derive(Clone, Debug)]
pub struct Substring {
    finder: Finder<'static>,
    /// If so, the needle is ASCII.
    ignores_case: bool,
    /// Whether a letter outside ASCII is a case of one in the needle, as the Kelvin sign is of `k`.
    has_other_cases: bool,
}

impl Substring {
    /// A search for exactly these bytes.
    pub fn exact(needle: &str) -> Self {
        Self {
            finder: Finder::new(needle).into_owned(),
            ignores_case: false,
            has_other_cases: false,
        }
    }

    /// A search in any case, if the needle is ASCII.
    pub fn in_any_case(needle: &str) -> Option<Self> {
        needle.is_ascii().then(|| Self {
            ignores_case: true,
            has_other_cases: needle.contains(['k', 'K', 's', 'S']),
            ..Self::exact(needle)
        })
    }

    /// Whether a text holds the needle. It must be an [`exact`](Self::exact) search.
    #[inline(always)]
    pub fn is_in(&self, text: &[u8]) -> bool {
        self.finder.find(text).is_some()
    }

    /// Whether the first `len` bytes of `rest` hold the needle, if one vector can tell.
    #[inline(always)]
    pub fn is_in_short<S: Simd>(&self, simd: S, rest: &[u8], len: usize) -> Option<bool> {
        let needle = self.finder.needle();
        let (&first, &last) = (needle.first()?, needle.last()?);
        let window = rest.first_chunk::<WINDOW_BYTES>()?;
        if len.max(needle.len()) > WINDOW_BYTES {
            return None;
        }
        let mut block = simd.block(window);
        if self.has_other_cases && simd.block_nul_or_non_ascii(block) & bits::low_bits(len) != 0 {
            return None;
        }
        let case_bit = if self.ignores_case { CASE_BIT } else { 0 };
        block = simd.block_or(block, simd.block(&[case_bit; WINDOW_BYTES]));
        let ends = simd.block_eq(block, last | case_bit) & bits::low_bits(len);
        let starts = simd.block_eq(block, first | case_bit) & ends >> (needle.len() - 1);
        Some(bits::ones(starts).any(|start| {
            let part = &window[start..][..needle.len()];
            if self.ignores_case {
                part.eq_ignore_ascii_case(needle)
            } else {
                part == needle
            }
        }))
    }
}

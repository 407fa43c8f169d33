//! Checks several fields with each vector.
//!
//! The first 8, 16 or 32 bytes of each field go into a slot of a block. Compares give a mask for each class of byte, and
//! one cursor bit for each slot is walked over those masks in all slots at once. Adding a cursor to a mask of digits
//! carries it past them: `0001 + 0111 = 1000`. A field passes if its cursor lands on the byte that ends it.
//!
//! A sieve only says "fine" or "look closer".

use tamis_vm::simd::Simd;

use super::shape::{Bool, Date, Integer, Nothing, Real, Stamp};
use crate::csv::Fields;

/// Up to 64 rows of a column from `first`, and what their fields have in common.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub fields: Fields<'a>,
    pub first: usize,
    /// The byte after each field.
    pub end: u8,
    /// The quote around each field, if they have one.
    pub quote: Option<u8>,
    /// All ones if an empty field is fine.
    pub empty: u64,
}

pub trait Sieve: Copy {
    /// The ways to sieve, from the cheapest to the one that knows the most.
    const TIERS: u8;

    /// The rows to look closer at.
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64;
}

/// The lowest bit of each slot.
const fn lows(width: usize) -> u64 {
    u64::MAX / ((1 << width) - 1)
}

/// A block with the same bytes in each slot, and zeros after them.
const fn repeated(bytes: &[u8], width: usize) -> [u8; 64] {
    let (mut block, mut at) = ([0; 64], 0);
    while at < 64 {
        if at % width < bytes.len() {
            block[at] = bytes[at % width];
        }
        at += 1;
    }
    block
}

/// `faults` is given a block and the bytes in it that end a field, and gives a mask that is zero in each slot that
/// passes.
#[inline(always)]
fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize>(
    simd: S,
    word: Word<'_>,
    faults: impl Fn(S::Block, u64) -> u64,
) -> u64 {
    let (gather, rows) = word.fields.gather::<WIDTH>(word.first);
    let Some(last) = rows.checked_sub(SLOTS) else { return !0 };
    let (end, mut doubts) = (simd.block(&[word.end; 64]), 0);
    // Each block but the last starts where the one before ends.
    macro_rules! each_block {
        ($is_quoted:literal, |$block:ident| $ends:expr) => {{
            let mut next = 0;
            loop {
                let $block = simd.block_of(gather.heads::<SLOTS>(next, $is_quoted).0);
                let faults = faults($block, $ends);
                if faults != 0 {
                    doubts |= slots_of(faults, WIDTH) << next;
                }
                if next == last {
                    break;
                }
                next = last.min(next + SLOTS);
            }
        }};
    }
    match word.quote {
        None => each_block!(false, |block| simd.block_same(block, end)),
        Some(quote) => each_block!(true, |block| simd.block_eq(block, quote)
            & simd.block_same(block, end) >> 1
            & !(lows(WIDTH) << (WIDTH - 1))),
    }
    doubts
}

#[inline(always)]
fn slots_of(faults: u64, width: usize) -> u64 {
    tamis_vm::bits::ones(faults).fold(0, |slots, bit| slots | 1 << (bit / width))
}

#[inline(always)]
fn within<S: Simd>(simd: S, block: S::Block, least: u8, most: u8) -> u64 {
    simd.block_within(block, simd.block(&[least; 64]), simd.block(&[most - least; 64]))
}

/// Moves each cursor past a run of bytes, and at most to `stops`, of which each slot has one at or after its cursor.
#[inline(always)]
fn past(cursors: u64, run: u64, stops: u64) -> u64 {
    let run = run & !stops;
    cursors.wrapping_add(run) & !run
}

/// The cursors after a sign and up to `most` digits, the digits, and the slots that have no digit or a leading zero.
#[inline(always)]
fn whole<S: Simd, const WIDTH: usize, const INFERRED: bool>(
    simd: S,
    block: S::Block,
    sign: u8,
    most: usize,
    empty: u64,
) -> [u64; 3] {
    let (low, digits) = (lows(WIDTH), within(simd, block, b'0', b'9'));
    let first = low + (simd.block_eq(block, sign) & low);
    let leading_zero = if INFERRED { first & simd.block_eq(block, b'0') & digits >> 1 } else { 0 };
    [past(first, digits, low << most.clamp(1, WIDTH - 1)), digits, first & !(digits | empty & low) | leading_zero]
}

impl<const INFERRED: bool> Integer<INFERRED> {
    #[inline(always)]
    fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize>(self, simd: S, word: Word<'_>) -> u64 {
        // No field holds a NUL.
        let sign = if self.sign == b'-' { b'-' } else { 0 };
        sift::<S, WIDTH, SLOTS>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let [cursors, _, faults] =
                    whole::<S, WIDTH, INFERRED>(simd, block, sign, self.digits, ends & word.empty);
                faults | cursors & !ends
            },
        )
    }
}

impl<const INFERRED: bool> Sieve for Integer<INFERRED> {
    const TIERS: u8 = 3;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64 {
        match tier {
            0 => self.sift::<S, 8, 8>(simd, word),
            1 => self.sift::<S, 16, 4>(simd, word),
            _ => self.sift::<S, 32, 2>(simd, word),
        }
    }
}

impl<const INFERRED: bool> Real<INFERRED> {
    #[inline(always)]
    fn sift<S: Simd, const WIDTH: usize, const SLOTS: usize, const EXPONENT: bool>(
        self,
        simd: S,
        word: Word<'_>,
    ) -> u64 {
        let (top, is_decimal) = (lows(WIDTH) << (WIDTH - 1), self.fraction < 31);
        // At most eight whole digits and an exponent under 300 are finite.
        let most = if EXPONENT { 8 } else { self.whole as usize };
        sift::<S, WIDTH, SLOTS>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let [cursors, digits, mut faults] =
                    whole::<S, WIDTH, INFERRED>(simd, block, b'-', most, ends & word.empty);
                let marks = cursors & simd.block_eq(block, self.mark) & !top;
                let mut last = past(marks << 1, digits, top);
                if is_decimal {
                    // The cursor must lie within `fraction` digits of the mark.
                    let reach = (0..self.fraction).fold(marks << 1, |reach, _| reach | (reach & !top) << 1);
                    faults |= last & !reach;
                }
                last |= cursors ^ marks;
                if EXPONENT {
                    let markers = last
                        & (simd.block_eq(block, b'e') | simd.block_eq(block, b'E'))
                        & !(top | top >> 1 | top >> 2 | top >> 3 | top >> 4);
                    let first =
                        (markers << 1) + (markers << 1 & (simd.block_eq(block, b'-') | simd.block_eq(block, b'+')));
                    let after = past(first, digits, top);
                    faults |= after & !(first << 1 | first << 2 | (first & within(simd, block, b'0', b'2')) << 3);
                    last = last ^ markers | after;
                }
                faults | last & !ends
            },
        )
    }
}

impl<const INFERRED: bool> Sieve for Real<INFERRED> {
    const TIERS: u8 = 4;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, tier: u8, word: Word<'_>) -> u64 {
        match tier {
            _ if self.whole == 0 => !0,
            0 => self.sift::<S, 8, 8, false>(simd, word),
            1 => self.sift::<S, 16, 4, false>(simd, word),
            3 if self.double => self.sift::<S, 32, 2, true>(simd, word),
            _ => self.sift::<S, 32, 2, false>(simd, word),
        }
    }
}

impl Sieve for Bool {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        let (low, lengths) = (lows(8), self.0.map(|tag| (tag >> 56) as u32));
        let words = self.0.map(|tag| bytemuck::cast::<_, [u8; 64]>([(tag << 8 >> 8).to_le(); 8]));
        let words = [simd.block(&words[0]), simd.block(&words[1])];
        sift::<S, 8, 8>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let no = past(low, simd.block_same(block, words[0]), low << 7) & low << lengths[0] & ends;
                let yes = past(low, simd.block_same(block, words[1]), low << 7) & low << lengths[1] & ends;
                low & !(no >> lengths[0] | yes >> lengths[1] | ends & word.empty)
            },
        )
    }
}

/// The least byte at each place of a timestamp, and how far above it a byte may lie.
const LEAST: &[u8; 19] = b"0000-00-00 00:00:00";
const SPAN: &[u8; 19] = &[9, 9, 9, 9, 0, 1, 9, 0, 3, 9, b'T' - b' ', 2, 9, 0, 5, 9, 0, 5, 9];

/// The places at which the first `LEN` bytes of a slot are not those of a timestamp. The two digits at each place are
/// joined into one byte, and the month's looks up the limit for the day's. 29 February is left in doubt.
#[inline(always)]
fn calendar_faults<S: Simd, const WIDTH: usize, const LEN: usize>(simd: S, block: S::Block) -> u64 {
    const NONE: u8 = 0x80;
    let (least, span) = (simd.block(&const { repeated(LEAST, WIDTH) }), simd.block(&const { repeated(SPAN, WIDTH) }));
    let digits = simd.block_sub(block, least);
    let minus_tens = simd
        .block_lookup(simd.block(&const { repeated(&[0, 246, 236, 226, 216, 206, 196, 186, 176, 166], 16) }), digits);
    let units = simd.block_lookup(
        digits,
        simd.block(&const { repeated(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, NONE], 16) }),
    );
    let pairs = simd.block_sub(units, minus_tens);
    let month = simd.block_lookup(
        pairs,
        simd.block(&const { repeated(&[NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 5, NONE, NONE, NONE], 16) }),
    );
    let days_short =
        simd.block_lookup(simd.block(&const { repeated(&[0, 0, 3, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0], 16) }), month);
    // The century, the month, the day and the hour.
    let lowest = simd.block(&const { repeated(&[17, 0, 0, 0, 0, 1, 0, 0, 1], 16) });
    let spans =
        simd.block_sub(simd.block(&const { repeated(&[4, 0, 0, 0, 0, 11, 0, 0, 30, 0, 0, 23], 16) }), days_short);
    let checked = if LEN > 10 { 0b1001_0010_0001 } else { 0b1_0010_0000 };
    !simd.block_within(block, least, span) & (lows(WIDTH) * ((1 << LEN) - 1))
        | !simd.block_within(pairs, lowest, spans) & (lows(WIDTH) * checked)
}

/// `faults` without those in slots whose field is empty and may be.
#[inline(always)]
fn unless_empty(faults: u64, ends: u64, word: Word<'_>, width: usize) -> u64 {
    let empty = ends & word.empty & lows(width);
    faults & !(empty << width).wrapping_sub(empty)
}

impl Sieve for Date {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        sift::<S, 16, 4>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                unless_empty(calendar_faults::<S, 16, 10>(simd, block) | lows(16) << 10 & !ends, ends, word, 16)
            },
        )
    }
}

impl Sieve for Stamp {
    const TIERS: u8 = 1;

    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        let low = lows(32);
        sift::<S, 32, 2>(
            simd,
            word,
            #[inline(always)]
            |block, ends| {
                let (digits, points) = (within(simd, block, b'0', b'9'), simd.block_eq(block, b'.') & low << 19);
                let last = past((low << 19) + points, digits & !(low << 19), low << 29);
                let zone = if self.zoned { last & !(simd.block_eq(block, b'Z') & ends >> 1) } else { last & !ends };
                let joint = low << 10 & !(simd.block_eq(block, b'T') | simd.block_eq(block, b' '));
                unless_empty(
                    calendar_faults::<S, 32, 19>(simd, block) | joint | points << 1 & !digits | zone,
                    ends,
                    word,
                    32,
                )
            },
        )
    }
}

impl Sieve for Nothing {
    const TIERS: u8 = 1;

    /// It knows an empty field.
    #[inline(always)]
    fn doubts<S: Simd>(self, simd: S, _: u8, word: Word<'_>) -> u64 {
        sift::<S, 8, 8>(
            simd,
            word,
            #[inline(always)]
            |_, ends| lows(8) & !(ends & word.empty),
        )
    }
}

//! Fills the slots of blocks with fields, and turns the masks of those blocks into undecided rows.

use tamis_core::simd::Simd;

use crate::csv::Fields;

/// Some words of rows of a column, and what their fields are expected to have in common.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    /// The column.
    pub fields: Fields<'a>,
    /// The first word of rows.
    pub first_word: usize,
    /// The quote around each field, if they have one. The chunk must have no stray quote.
    pub quote: Option<u8>,
    /// Whether an empty field is valid.
    pub allows_empty: bool,
    /// Which width of slot to use, from 0 to below [`tiers`](super::tiers).
    pub tier: u8,
}

/// The lowest bit of each slot.
pub const fn firsts(width: usize) -> u64 {
    u64::MAX / (u64::MAX >> (64 - width))
}

/// The highest bit of each slot.
pub const fn lasts(width: usize) -> u64 {
    firsts(width) << (width - 1)
}

/// Where the fields in the slots of a block end.
#[derive(Clone, Copy)]
pub struct Ends {
    /// The bytes that could end a field.
    pub all: u64,
    /// The first bytes of the fields that are empty and may be.
    pub empty: u64,
}

impl Ends {
    /// All the bits of the slots whose fields are empty and may be.
    #[inline(always)]
    pub fn empty_slots(self, width: usize) -> u64 {
        (self.empty << width).wrapping_sub(self.empty)
    }
}

/// Fills `COUNT` slots of `WIDTH` bytes at a time with the fields of a tile. `classify` stores some
/// masks for a block, and `judge` turns those into a mask that is zero in each slot that passes.
/// The blocks of 64 rows are judged in a loop of their own, so that the compiler does several with
/// each vector.
#[inline(always)]
pub fn each_block<S: Simd, const WIDTH: usize, const COUNT: usize, const MASKS: usize>(
    simd: S,
    tile: Tile<'_>,
    undecided: &mut [u64],
    classify: impl Fn(S::Block, [&mut u64; MASKS]),
    judge: impl Fn([u64; MASKS], Ends) -> u64,
) {
    each_rewritten_block::<S, WIDTH, COUNT, MASKS>(
        simd,
        tile,
        undecided,
        #[inline(always)]
        |block| block,
        classify,
        judge,
    );
}

/// The same as [`each_block`], where `rewrite` moves the bytes within each slot before anything
/// looks at them.
#[inline(always)]
pub fn each_rewritten_block<S: Simd, const WIDTH: usize, const COUNT: usize, const MASKS: usize>(
    simd: S,
    tile: Tile<'_>,
    undecided: &mut [u64],
    rewrite: impl Fn(S::Block) -> S::Block,
    classify: impl Fn(S::Block, [&mut u64; MASKS]),
    judge: impl Fn([u64; MASKS], Ends) -> u64,
) {
    let fields = tile.fields;
    // The same byte ends each field of a column, unless lines end in two ways. Then some fields
    // stay undecided.
    let end = fields.data[fields.span(64 * tile.first_word).1];
    let allowed_empty = if tile.allows_empty && tile.quote.is_none() {
        firsts(WIDTH)
    } else {
        0
    };
    let mut masks = [[0; WIDTH]; MASKS];
    let mut ends = [0; WIDTH];
    let mut quotes = [0; WIDTH];
    for (word, undecided) in (tile.first_word..).zip(undecided) {
        let (gather, rows) = fields.gather::<WIDTH>(64 * word);
        let Some(last) = rows.checked_sub(COUNT) else {
            *undecided = !0;
            continue;
        };
        // The last block may start before the one before it ends.
        let blocks = rows.div_ceil(COUNT).min(WIDTH);
        let overlap = blocks * COUNT - rows;
        if let Some(quote) = tile.quote {
            for at in 0..blocks {
                let block =
                    rewrite(simd.block_of(gather.heads::<COUNT>(last.min(at * COUNT), true)));
                simd.store_eq(block, end, &mut ends[at]);
                simd.store_eq(block, quote, &mut quotes[at]);
                classify(block, masks.each_mut().map(|masks| &mut masks[at]));
            }
            // A quote that ends a field has also opened it.
            for (ends, quotes) in ends.iter_mut().zip(quotes) {
                *ends = quotes & *ends >> 1 & !lasts(WIDTH);
            }
        } else {
            for at in 0..blocks {
                let block =
                    rewrite(simd.block_of(gather.heads::<COUNT>(last.min(at * COUNT), false)));
                simd.store_eq(block, end, &mut ends[at]);
                classify(block, masks.each_mut().map(|masks| &mut masks[at]));
            }
        }
        let mut faults = [0; WIDTH];
        for (at, faults) in faults.iter_mut().enumerate() {
            *faults = judge(
                masks.each_ref().map(|masks| masks[at]),
                Ends {
                    all: ends[at],
                    empty: ends[at] & allowed_empty,
                },
            );
        }
        if rows < 64 {
            faults[blocks - 1] >>= overlap * WIDTH;
            faults[blocks..].fill(0);
        }
        let any_faults = faults.iter().fold(0, |any, faults| any | faults);
        *undecided = if any_faults == 0 {
            0
        } else {
            rows_with_faults(simd, &faults)
        };
    }
}

/// A bit for each of 64 slots that has any bit set.
#[inline(always)]
fn rows_with_faults<S: Simd, const WIDTH: usize>(simd: S, faults: &[u64; WIDTH]) -> u64 {
    let mut rows = [0; 64];
    for (row, faults) in rows
        .iter_mut()
        .zip(bytemuck::cast_slice::<_, u8>(faults).chunks_exact(WIDTH / 8))
    {
        let mut word = [0; 8];
        word[..WIDTH / 8].copy_from_slice(faults);
        *row = u8::from(u64::from_le_bytes(word) != 0);
    }
    !simd.block_eq(simd.block(&rows), 0)
}

/// Moves each cursor past a run of bytes, and at most to `stops`, of which each slot has one at or
/// after its cursor.
#[inline(always)]
pub fn past(cursors: u64, run: u64, stops: u64) -> u64 {
    let run = run & !stops;
    cursors.wrapping_add(run) & !run
}

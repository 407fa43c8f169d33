//! Validates all the short numbers of a chunk at once, at a cost that follows its bytes and not its
//! fields.
//!
//! Each class of byte becomes a mask over the text. A [`Pattern`] puts a cursor at the start of
//! each field of the number columns, and additions carry all cursors over the digits at once. A
//! field passes if its cursor lands on its end:
//!
//! ```text
//! text      -12,oslo,3.5,7x⏎      the first, third and fourth columns are numbers
//! starts    1........1...1..
//! signs     .1.......1...1..      starts + (starts & minus)
//! digits    ...1......1...1.      (cursors + digits) & !digits
//! fraction  ...1........1.1.
//! ends      ...1....1...1..1      the last cursor is not on an end, so its column is not proven
//! ```
//!
//! A carry cannot cross from one word to the next. So the masks are read as windows of 64 bytes
//! that start every 32, and each field is validated in the window in whose first half it starts.
//! The windows are independent, so the compiler works on several with each vector.
//!
//! The result holds only if the chunk turns out to be regular; see [`Pattern`].

use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, Simd},
};

use super::{Reader, Usage, syntax::Syntax};
use crate::{
    csv::{ChunkText, Ends, Pattern, Phases, STRIP_BLOCKS},
    dialect::Rules,
};

/// The blocks of 64 bytes whose fields are validated at a time. One more is classified, since a
/// field may reach into it.
const STRIP: usize = BLOCKS - 1;

/// A whole number of vectors of words, at every level.
const BLOCKS: usize = STRIP_BLOCKS;

/// A number with more digits before its mark is left to the other stages. Every type that is
/// validated here holds so many.
const MAX_WHOLE_DIGITS: u32 = 9;

/// Each byte of a missing token costs a compare for each block.
const MAX_TOKEN_BYTES: usize = 16;

/// With fewer fields to validate in each block, validating them in slots is quicker.
const MIN_FIELDS_PER_BLOCK: usize = 5;

/// The chunks for which a column is left out, after it had a field that could not be decided here.
const RESTING_CHUNKS: u8 = 32;

/// What the masks must prove of a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Demands {
    is_number: bool,
    may_have_fraction: bool,
    is_required: bool,
    /// No field has quotes, and each missing value is the dialect's first token.
    is_bare: bool,
}

impl Demands {
    const NONE: Self = Self {
        is_number: false,
        may_have_fraction: false,
        is_required: false,
        is_bare: false,
    };

    fn of(reader: &Reader, usage: Usage) -> Self {
        // The masks know only the spellings and the tokens that all columns share.
        if reader.rules.has_own_missing
            || reader.takes_bare_tokens
            || reader.is_watched()
            || reader.rules.symbol.is_some()
            || !reader.missing_numbers.is_empty() && !reader.nullable
        {
            return Self::NONE;
        }
        let is_required = !reader.nullable;
        let number = Self {
            is_number: true,
            may_have_fraction: false,
            is_required,
            is_bare: usage == Usage::Text,
        };
        match reader.syntax {
            Syntax::Integer(integer)
                if integer.max_negative > 0 && integer.safe_digits() >= MAX_WHOLE_DIGITS =>
            {
                number
            }
            Syntax::Real(real) if real.width.is_some() && real.whole_digits >= MAX_WHOLE_DIGITS => {
                Self {
                    may_have_fraction: true,
                    ..number
                }
            }
            Syntax::Text if !reader.rules.trim => Self {
                is_required,
                ..Self::NONE
            },
            _ => Self::NONE,
        }
    }

    fn all(self) -> [bool; 4] {
        [
            self.is_number,
            self.may_have_fraction,
            self.is_required,
            self.is_bare,
        ]
    }
}

#[derive(Clone, Copy, Default)]
struct ColumnState {
    /// As the patterns have them.
    demands: Demands,
    resting: u8,
}

/// One worker's validation in masks.
pub struct BitmaskValidator {
    columns: Buffer<ColumnState>,
    /// The ends in a record, as the patterns have them.
    period: usize,
    /// For each of [`Demands::all`], the columns that have it, if there are any.
    patterns: [Option<Pattern>; 4],
    has_run: bool,
}

impl BitmaskValidator {
    pub fn new(width: usize, budget: &Budget) -> Result<Self> {
        let columns = Buffer::filled(budget, width, ColumnState::default())?;
        Ok(Self {
            columns,
            period: 0,
            patterns: [const { None }; 4],
            has_run: false,
        })
    }

    /// Whether the last chunk, if it is regular, has only valid fields in a column. Of text, this
    /// says only that none is missing. A column whose [`Usage`] is text is then also bare.
    pub fn has_proven(&self, place: usize) -> bool {
        let column = self.columns[place];
        self.has_run && column.demands != Demands::NONE && column.resting == 0
    }

    /// Tries every column again with the next chunk.
    pub fn wake_all(&mut self) {
        self.has_run = false;
        for column in self.columns.iter_mut() {
            column.resting = 0;
        }
    }

    /// Validates the columns that it can, if they have enough fields to make that pay.
    pub fn validate(
        &mut self,
        text: ChunkText<'_>,
        ends: Option<Ends<'_>>,
        readers: &[Reader],
        usage: &[Usage],
        is_decoded: &[bool],
    ) -> Result<()> {
        self.has_run = false;
        let Some(ends) = ends.filter(|_| text.level.deposits_quickly() && suits(text.rules)) else {
            return Ok(());
        };
        let mut has_changed = self.period != ends.period;
        let mut validated_columns = 0;
        // The masks doubt the long numbers of all columns or of none. So where only a few refuse
        // rounding, those are left to the other stages.
        let reals = readers
            .iter()
            .filter(|own| matches!(own.syntax, Syntax::Real(_)));
        let refusing = reals.clone().filter(|own| own.refuses_rounding());
        let doubts_long_reals = 2 * refusing.count() > reals.count();
        for (place, (column, reader)) in self.columns.iter_mut().zip(readers).enumerate() {
            column.resting = column.resting.saturating_sub(1);
            let is_left_out = column.resting > 0
                || is_decoded[place]
                || !reader.needs_validation(ends.may_have)
                || (reader.refuses_rounding() && !doubts_long_reals);
            let demands = if is_left_out {
                Demands::NONE
            } else {
                Demands::of(reader, usage[place])
            };
            has_changed |= column.demands != demands;
            column.demands = demands;
            validated_columns += usize::from(demands != Demands::NONE);
        }
        if validated_columns * ends.records < MIN_FIELDS_PER_BLOCK * ends.words.len() {
            self.period = 0;
            return Ok(());
        }
        if has_changed {
            self.set_patterns(ends.period)?;
        }
        self.has_run = true;
        self.validate_strips(text, ends, doubts_long_reals);
        Ok(())
    }

    fn set_patterns(&mut self, period: usize) -> Result<()> {
        self.period = period;
        let columns = &self.columns;
        for (demand, slot) in self.patterns.iter_mut().enumerate() {
            let contains = |place: usize| {
                columns
                    .get(place)
                    .is_some_and(|column| column.demands.all()[demand])
            };
            if (0..period).any(contains) {
                slot.get_or_insert_with(|| Pattern::new(columns.budget()))
                    .set(period, contains)?;
            } else {
                *slot = None;
            }
        }
        Ok(())
    }

    fn validate_strips(&mut self, text: ChunkText<'_>, ends: Ends<'_>, doubts_long_reals: bool) {
        let mut masks = Masks::EMPTY;
        masks.doubts_long_reals = doubts_long_reals;
        let mut phases = Phases::new(ends.period);
        for first in (0..ends.words.len()).step_by(STRIP) {
            masks.find_starts(text, ends.words, first, &mut phases, &self.patterns);
            let strip = Strip {
                text: &text.data[64 * first..],
                blocks: (ends.words.len() - first).min(BLOCKS),
            };
            masks.classify(
                text.level,
                text.rules,
                strip,
                ends.may_have.quotes,
                self.patterns[1].is_some(),
            );
            masks.find_tokens(text.level, text.rules, strip);
            if masks.find_undecided(text.level, text.rules.quoted_missing) {
                for field in masks.undecided_fields() {
                    // In a chunk that is not regular, the field may be the LF of a CRLF.
                    if let Some(column) = self.columns.get_mut((phases.of(0) + field) % ends.period)
                    {
                        column.resting = RESTING_CHUNKS;
                    }
                }
            }
        }
    }
}

/// Whether the dialect's tokens are few, short and as they are written, and its quote cannot be
/// taken for a part of a number.
fn suits(rules: &Rules) -> bool {
    let token_bytes: usize = rules.missing.iter().map(Vec::len).sum();
    let is_trimmed = |token: &Vec<u8>| rules.trim && rules.trimmed(token).len() < token.len();
    token_bytes <= MAX_TOKEN_BYTES
        && !rules.missing.iter().any(is_trimmed)
        && rules
            .quote
            .is_none_or(|quote| quote != b'-' && quote != rules.decimal)
}

/// Some blocks of text: a strip and the block after it, where the chunk has one. Padding follows.
#[derive(Clone, Copy)]
struct Strip<'a> {
    text: &'a [u8],
    blocks: usize,
}

impl<'a> Strip<'a> {
    /// The blocks that start `offset` bytes later.
    #[inline(always)]
    fn blocks(self, offset: usize) -> &'a [[u8; 64]] {
        self.text[offset..][..64 * self.blocks].as_chunks().0
    }
}

/// A bit for each byte of a strip and of the block after it. The last word stays zero.
#[derive(Clone, Copy)]
struct Mask([u64; BLOCKS + 1]);

impl Mask {
    const EMPTY: Self = Self([0; BLOCKS + 1]);

    /// The 64 bits from the start of a block, or from its middle.
    #[inline(always)]
    fn window(&self, block: usize, half: usize) -> u64 {
        let bytes: &[u8; 8 * (BLOCKS + 1)] = bytemuck::cast_ref(&self.0);
        bytemuck::pod_read_unaligned(&bytes[8 * block + 4 * half..][..8])
    }

    /// The bytes of a block that come `distance` before one of these, for a distance below 64.
    #[inline(always)]
    fn before(&self, block: usize, distance: usize) -> u64 {
        self.0[block] >> distance | self.0[block + 1] << 1 << (63 - distance)
    }
}

/// The masks of one strip.
struct Masks {
    ends: Mask,
    /// The ends, and the closing quotes before them.
    stops: Mask,
    starts: Mask,
    /// The starts of the fields that have each of [`Demands::all`].
    demands: [Mask; 4],
    digits: Mask,
    zeros: Mask,
    minuses: Mask,
    marks: Mask,
    quotes: Mask,
    /// Where the dialect's first token starts with a stop after it, and where another of its tokens
    /// does.
    first_token: Mask,
    other_tokens: Mask,
    /// Room for the third token, and for each after it.
    later_token: Mask,
    /// Whether a number that a float might round is left to the other stages.
    doubts_long_reals: bool,
    /// For each half of each block, a bit in each field that starts there and is not decided.
    undecided: [[u64; BLOCKS]; 2],
}

impl Masks {
    const EMPTY: Self = Self {
        ends: Mask::EMPTY,
        stops: Mask::EMPTY,
        starts: Mask::EMPTY,
        demands: [Mask::EMPTY; 4],
        digits: Mask::EMPTY,
        zeros: Mask::EMPTY,
        minuses: Mask::EMPTY,
        marks: Mask::EMPTY,
        quotes: Mask::EMPTY,
        first_token: Mask::EMPTY,
        other_tokens: Mask::EMPTY,
        later_token: Mask::EMPTY,
        doubts_long_reals: false,
        undecided: [[0; BLOCKS]; 2],
    };

    /// Finds the fields that start in the strip at block `first`.
    fn find_starts(
        &mut self,
        text: ChunkText<'_>,
        ends: &[u64],
        first: usize,
        phases: &mut Phases,
        patterns: &[Option<Pattern>; 4],
    ) {
        let own_ends = &ends[first..ends.len().min(first + BLOCKS)];
        self.ends.0[..own_ends.len()].copy_from_slice(own_ends);
        self.ends.0[own_ends.len()..].fill(0);
        let starts_field = first == 0 || ends[first - 1] >> 63 != 0;
        dispatch!(text.level, |simd| {
            self.starts.0[0] = self.ends.0[0] << 1 | u64::from(starts_field);
            for block in 0..BLOCKS {
                self.starts.0[block + 1] = self.ends.0[block + 1] << 1 | self.ends.0[block] >> 63;
            }
            let starts = &mut self.starts.0[..STRIP];
            // No field starts after the last LF.
            bits::truncate(starts, text.len - 64 * first);
            phases.advance(starts);
            for (pattern, picked) in patterns.iter().zip(&mut self.demands) {
                if let Some(pattern) = pattern {
                    pattern.pick(simd, phases, starts, &mut picked.0);
                }
            }
        });
    }

    fn classify(
        &mut self,
        level: Level,
        rules: &Rules,
        strip: Strip<'_>,
        has_quotes: bool,
        has_reals: bool,
    ) {
        dispatch!(level, |simd| {
            let masks = self
                .digits
                .0
                .iter_mut()
                .zip(&mut self.zeros.0)
                .zip(&mut self.minuses.0);
            for (bytes, ((digits, zeros), minuses)) in strip.blocks(0).iter().zip(masks) {
                let block = simd.block(bytes);
                simd.store_between(block, b'0', b'9', digits);
                simd.store_eq(block, b'0', zeros);
                simd.store_eq(block, b'-', minuses);
            }
            if has_reals {
                simd.mark_equal(strip.blocks(0), rules.decimal, &mut self.marks.0);
            }
            if let Some(quote) = rules.quote.filter(|_| has_quotes) {
                simd.mark_equal(strip.blocks(0), quote, &mut self.quotes.0);
            }
            for block in 0..BLOCKS {
                self.stops.0[block] =
                    self.ends.0[block] | self.quotes.0[block] & self.ends.before(block, 1);
            }
        });
    }

    fn find_tokens(&mut self, level: Level, rules: &Rules, strip: Strip<'_>) {
        dispatch!(level, |simd| {
            for (index, token) in rules.missing.iter().enumerate() {
                let found = match index {
                    0 => &mut self.first_token,
                    1 => &mut self.other_tokens,
                    _ => &mut self.later_token,
                };
                for block in 0..BLOCKS {
                    found.0[block] = self.stops.before(block, token.len());
                }
                // Two bytes are compared in each round. An odd last byte is compared twice.
                for at in (0..token.len()).step_by(2) {
                    let next = (at + 1).min(token.len() - 1);
                    let pairs = strip.blocks(at).iter().zip(strip.blocks(next));
                    let expected = [simd.block(&[token[at]; 64]), simd.block(&[token[next]; 64])];
                    for (found, (first, second)) in found.0.iter_mut().zip(pairs) {
                        let first = simd.block_xor(simd.block(first), expected[0]);
                        let second = simd.block_xor(simd.block(second), expected[1]);
                        *found &= simd.block_eq(simd.block_or(first, second), 0);
                    }
                }
                if index > 1 {
                    for block in 0..BLOCKS {
                        self.other_tokens.0[block] |= self.later_token.0[block];
                    }
                }
            }
        });
    }

    /// Says whether any field is undecided.
    fn find_undecided(&mut self, level: Level, quoted_missing: bool) -> bool {
        dispatch!(level, |_| {
            let mut any = 0;
            for half in 0..2 {
                let mut undecided = [0; BLOCKS];
                for (block, undecided) in undecided.iter_mut().enumerate() {
                    *undecided = self.undecided_in_window(block, half, quoted_missing);
                    any |= *undecided;
                }
                self.undecided[half] = undecided;
            }
            any != 0
        })
    }

    /// Gives a bit in each undecided field that starts in the first half of a window. The bit may
    /// be on the field's end.
    #[inline(always)]
    fn undecided_in_window(&self, block: usize, half: usize, quoted_missing: bool) -> u64 {
        let window = |mask: &Mask| mask.window(block, half);
        let starts = |demand: usize| window(&self.demands[demand]) & u64::from(u32::MAX);
        let [numbers, reals, required, bare] = [starts(0), starts(1), starts(2), starts(3)];
        let ends = window(&self.ends);
        let quotes = window(&self.quotes);
        // Every run stops at the last bit, so that no cursor is lost.
        let in_field = !ends & u64::MAX >> 1;

        // Steps over opening quotes. A token after one counts only in some dialects.
        let inside = |starts: u64| starts + (starts & quotes);
        let quoted_tokens = if quoted_missing { !0 } else { !(quotes << 1) };
        let [first_token, other_tokens] = [&self.first_token, &self.other_tokens].map(window);
        let missing = (first_token | other_tokens) & quoted_tokens;
        let is_not_bare = quotes | other_tokens & !first_token;
        let mut undecided = inside(required) & missing | bare & is_not_bare;

        let values = inside(numbers) & !missing;
        let first = values + (values & window(&self.minuses) & in_field);
        let digits = window(&self.digits) & in_field;
        let after_whole = (first + digits) & !digits;
        // The addition clears the bytes of each field that may have a fraction.
        let marks = after_whole & window(&self.marks) & in_field & !(reals + in_field);
        let last = after_whole ^ marks | ((marks << 1) + digits) & !digits;
        undecided |= last & !window(&self.stops);

        let two_digits = digits & digits >> 1;
        let four_digits = two_digits & two_digits >> 2;
        let eight_digits = four_digits & four_digits >> 4;
        if self.doubts_long_reals {
            // A float keeps 15 digits, which take 16 bytes with their mark.
            let mut run = digits | marks;
            for length in [1, 2, 4, 8, 1] {
                run &= run >> length;
            }
            undecided |= first & run;
        }
        let ten_digits = eight_digits & two_digits >> 8;
        const { assert!(MAX_WHOLE_DIGITS == 9) };
        let has_digit = digits | marks & digits >> 1;
        undecided | first & (!has_digit | window(&self.zeros) & two_digits | ten_digits)
    }

    /// The undecided fields, counted from the first that starts in the strip.
    fn undecided_fields(&self) -> impl Iterator<Item = usize> {
        let mut fields_before = 0;
        (0..2 * STRIP).flat_map(move |window| {
            let starts = self.starts.window(window / 2, window % 2) & u64::from(u32::MAX);
            let earlier = fields_before;
            fields_before += starts.count_ones() as usize;
            let undecided = bits::ones(self.undecided[window % 2][window / 2]);
            undecided.map(move |bit| {
                earlier + (starts & bits::low_bits(bit + 1)).count_ones() as usize - 1
            })
        })
    }
}

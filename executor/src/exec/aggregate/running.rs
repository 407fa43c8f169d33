//! The running sum of each group in one radix, and the sum of its squares.
//!
//! A term is `digits × RADIX^exponent`. A group keeps its sum in 128 bits at an exponent of its
//! own, so that terms of a similar size need one multiplication and one addition. With the exponent
//! -2, for example, the term 3 × 2^1 adds 3 × 8. Only when a term does not fit is the sum so far
//! moved to a [`LongSum`].

use std::iter;

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    dispatch,
    simd::{Level, prefetch},
};

use super::{
    exact::{BINARY, Exact, LongSum},
    state::{put, take},
};

/// A binary sum starts this far below its first term, which puts that term in the middle of the
/// exponents that are quick to add.
const MARGIN_BITS: i32 = 30;

/// A square is summed in two halves, split at this bit, so that each half of a float's fits an
/// `i64`. Both halves have the square's exponent.
const SQUARE_SPLIT: i32 = f64::MANTISSA_DIGITS as i32;

/// The magnitudes of a strip of short values have no more bits. Fifteen digits fit them.
pub const SHORT_BITS: u32 = 50;

/// With more groups than this, each row's sum is prefetched so many rows before its turn.
const MAX_CACHED_GROUPS: usize = 8192;
const PREFETCH_ROWS: usize = 16;

/// With more groups than this, too few values of a strip share one to be summed apart.
const MAX_STRIP_GROUPS: usize = 256;
const TURNS: usize = 4;

// The values that are not finite, as flags.
const HAS_INFINITY: u8 = 1;
const HAS_NEGATIVE_INFINITY: u8 = 2;
const HAS_NAN: u8 = HAS_INFINITY | HAS_NEGATIVE_INFINITY;

const NO_LONG_PART: u32 = u32::MAX;

/// One running sum: `digits × RADIX^exponent`, plus its long part.
#[derive(Clone, Copy)]
struct Sum<const RADIX: u32> {
    digits: i128,
    /// The values that were added, finite or not.
    count: u64,
    /// The position of its long part, if it has one.
    long: u32,
    exponent: i16,
    non_finite: u8,
}

/// The short values of one group in one strip.
#[derive(Clone, Copy, Default)]
struct StripSum {
    squares: i128,
    sum: i64,
    count: u64,
}

impl StripSum {
    /// That of a whole strip. Each magnitude is cut in two, so that the products fit the lanes of a vector.
    #[inline(always)]
    fn of(digits: &[i64], with_squares: bool) -> Self {
        const HALF_BITS: u32 = SHORT_BITS / 2;
        let mut products = [0; 3];
        if with_squares {
            for magnitude in digits.iter().map(|own| own.unsigned_abs()) {
                let low = magnitude % (1 << HALF_BITS);
                let high = (magnitude >> HALF_BITS) % (1 << HALF_BITS);
                products[0] += low * low;
                products[1] += low * high;
                products[2] += high * high;
            }
        }
        let [lows, mixed, highs] = products.map(i128::from);
        Self {
            squares: lows + (mixed << (HALF_BITS + 1)) + (highs << (2 * HALF_BITS)),
            sum: digits.iter().sum(),
            count: digits.len() as u64,
        }
    }
}

/// The same for values of 63 bits, whose squares may add up to more than 128.
#[derive(Clone, Copy, Default)]
pub struct WideSum {
    sum: i128,
    squares: u128,
    /// How often `squares` has wrapped around.
    carries: u64,
    count: u64,
}

impl WideSum {
    /// Adds one value.
    #[inline(always)]
    pub fn add(&mut self, digits: i64, with_squares: bool) {
        self.sum += i128::from(digits);
        self.count += 1;
        if with_squares {
            self.add_squares(square(digits) as u128);
        }
    }

    #[inline(always)]
    fn add_squares(&mut self, squares: u128) {
        let (squares, has_wrapped) = self.squares.overflowing_add(squares);
        self.squares = squares;
        self.carries += u64::from(has_wrapped);
    }
}

impl<'a> iter::Sum<&'a WideSum> for WideSum {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.sum += part.sum;
            total.count += part.count;
            total.carries += part.carries;
            total.add_squares(part.squares);
        }
        total
    }
}

/// The long parts of the sums that have one.
struct LongParts<const RADIX: u32> {
    sums: Buffer<LongSum<RADIX>>,
    bytes: usize,
}

impl<const RADIX: u32> Sum<RADIX> {
    /// The exponent is above that of every term, so the first term takes the slow way and sets it.
    const EMPTY: Self = Self {
        digits: 0,
        count: 0,
        long: NO_LONG_PART,
        exponent: i16::MAX,
        non_finite: 0,
    };

    /// The powers that fit an `i64`. To multiply by one is quicker than to shift 128 bits.
    const POWERS: &[i64] = {
        let powers = &const {
            let mut powers = [1i64; i64::BITS as usize];
            let mut exponent = 1;
            while exponent < powers.len() {
                powers[exponent] = powers[exponent - 1].saturating_mul(RADIX as i64);
                exponent += 1;
            }
            powers
        };
        let count = i64::MAX.ilog(RADIX as i64) as usize + 1;
        powers.split_at(count).0
    };

    #[inline(always)]
    fn add(&mut self, digits: i64, exponent: i32, parts: &mut LongParts<RADIX>) -> Result<()> {
        // A zero fits at any exponent, and a negative shift wraps around to a large one.
        let shift = (exponent - i32::from(self.exponent)) as u32 * u32::from(digits != 0);
        if let Some(&power) = Self::POWERS.get(shift as usize) {
            let term = i128::from(digits) * i128::from(power);
            if let Some(sum) = self.digits.checked_add(term) {
                self.digits = sum;
                return Ok(());
            }
        }
        self.add_slowly(digits.into(), exponent, parts)
    }

    #[inline(always)]
    fn add_wide(
        &mut self,
        digits: i128,
        exponent: i32,
        parts: &mut LongParts<RADIX>,
    ) -> Result<()> {
        // The decimals of a column mostly have one exponent.
        if RADIX != BINARY
            && exponent == i32::from(self.exponent)
            && let Some(sum) = self.digits.checked_add(digits)
        {
            self.digits = sum;
            return Ok(());
        }
        match i64::try_from(digits) {
            Ok(digits) => self.add(digits, exponent, parts),
            Err(_) => self.add_slowly(digits, exponent, parts),
        }
    }

    #[inline(never)]
    fn add_slowly(
        &mut self,
        digits: i128,
        exponent: i32,
        parts: &mut LongParts<RADIX>,
    ) -> Result<()> {
        if digits == 0 {
            return Ok(());
        }
        if self.digits != 0 {
            let own_exponent = i32::from(self.exponent);
            let common = own_exponent.min(exponent);
            if let Some(own) = shifted::<RADIX>(self.digits, own_exponent - common)
                && let Some(term) = shifted::<RADIX>(digits, exponent - common)
                && let Some(sum) = own.checked_add(term)
            {
                self.digits = sum;
                self.exponent = common as i16;
                return Ok(());
            }
            self.move_to_long_part(parts)?;
        }
        let has_margin = RADIX == BINARY && i64::try_from(digits).is_ok();
        let margin = if has_margin { MARGIN_BITS } else { 0 };
        self.digits = digits << margin;
        self.exponent = (exponent - margin) as i16;
        Ok(())
    }

    fn move_to_long_part(&mut self, parts: &mut LongParts<RADIX>) -> Result<()> {
        if self.long == NO_LONG_PART {
            self.long = parts.sums.len() as u32;
            let empty = LongSum::new(parts.sums.budget());
            parts.bytes += empty.bytes();
            parts.sums.push(empty)?;
        }
        let long = &mut parts.sums[self.long as usize];
        parts.bytes -= long.bytes();
        long.add(self.digits, self.exponent.into())?;
        parts.bytes += long.bytes();
        Ok(())
    }

    /// The exponent of its digits. That of an empty sum is no exponent of a number.
    fn exponent(&self) -> i32 {
        if self.digits == 0 {
            0
        } else {
            self.exponent.into()
        }
    }

    fn total(&self, parts: &LongParts<RADIX>) -> Exact {
        let short = Exact::new::<RADIX>(self.digits, self.exponent());
        match parts.sums.get(self.long as usize) {
            Some(long) => short.plus(&long.total()),
            None => short,
        }
    }

    fn export(&self, parts: &LongParts<RADIX>, state: &mut Buffer<u8>) -> Result<()> {
        let long = parts.sums.get(self.long as usize);
        let long_terms = || long.into_iter().flat_map(LongSum::terms);
        put(state, 1 + long_terms().count() as u16)?;
        for (digits, exponent) in long_terms().chain([(self.digits, self.exponent())]) {
            put(state, digits)?;
            put(state, exponent as i16)?;
        }
        Ok(())
    }

    fn import(&mut self, state: &mut &[u8], parts: &mut LongParts<RADIX>) -> Result<()> {
        for _ in 0..take::<u16>(state).unwrap_or(0) {
            if let (Some(digits), Some(exponent)) = (take(state), take::<i16>(state)) {
                self.add_slowly(digits, exponent.into(), parts)?;
            }
        }
        Ok(())
    }
}

/// `digits × RADIX^shift`, if that fits.
pub fn shifted<const RADIX: u32>(digits: i128, shift: i32) -> Option<i128> {
    if RADIX != BINARY {
        return digits.checked_mul(i128::from(RADIX).checked_pow(shift as u32)?);
    }
    let result = digits.checked_shl(shift as u32)?;
    (result >> shift == digits).then_some(result)
}

/// The sums of each group.
pub struct RunningSums<const RADIX: u32> {
    sums: Buffer<Sum<RADIX>>,
    /// The low and the high half of each sum of squares, if those are wanted.
    squares: Option<Buffer<[Sum<RADIX>; 2]>>,
    long_parts: LongParts<RADIX>,
}

/// Adds to [`RunningSums`], with what it needs for each row at hand.
pub struct Adder<'a, const RADIX: u32> {
    sums: &'a mut [Sum<RADIX>],
    squares: Option<&'a mut [[Sum<RADIX>; 2]]>,
    long_parts: &'a mut LongParts<RADIX>,
}

impl<const RADIX: u32> RunningSums<RADIX> {
    /// Sums for no groups.
    pub fn new(with_squares: bool, budget: &Budget) -> Self {
        Self {
            sums: Buffer::new(budget),
            squares: with_squares.then(|| Buffer::new(budget)),
            long_parts: LongParts {
                sums: Buffer::new(budget),
                bytes: 0,
            },
        }
    }

    /// Adds empty groups until there are this many.
    pub fn grow_to(&mut self, groups: usize) -> Result<()> {
        if let Some(squares) = &mut self.squares {
            squares.grow_to(groups, [Sum::EMPTY; 2])?;
        }
        self.sums.grow_to(groups, Sum::EMPTY)
    }

    /// The memory that the groups take.
    pub fn bytes(&self) -> usize {
        let squares = self.squares.as_deref().map_or(0, size_of_val);
        size_of_val(&*self.sums) + squares + self.long_parts.bytes
    }

    /// A way to add to the groups that exist.
    #[inline(always)]
    pub fn adder(&mut self) -> Adder<'_, RADIX> {
        Adder {
            sums: &mut self.sums,
            squares: self.squares.as_deref_mut(),
            long_parts: &mut self.long_parts,
        }
    }

    /// Appends the state of a group. That of a group without values is only its count.
    pub fn export(&self, group: usize, state: &mut Buffer<u8>) -> Result<()> {
        let count = self.count(group);
        put(state, count)?;
        if count == 0 {
            return Ok(());
        }
        let sum = &self.sums[group];
        put(state, sum.non_finite)?;
        sum.export(&self.long_parts, state)?;
        for half in self.squares.iter().flat_map(|squares| &squares[group]) {
            half.export(&self.long_parts, state)?;
        }
        Ok(())
    }

    /// Takes what [`export`](Self::export) has appended, and merges it into a group.
    pub fn import(&mut self, group: usize, state: &mut &[u8]) -> Result<()> {
        let count = take(state).unwrap_or(0);
        let Some(sum) = self.sums.get_mut(group).filter(|_| count > 0) else {
            return Ok(());
        };
        sum.count = sum.count.saturating_add(count);
        sum.non_finite |= take::<u8>(state).unwrap_or(0);
        sum.import(state, &mut self.long_parts)?;
        if let Some(squares) = &mut self.squares {
            for half in &mut squares[group] {
                half.import(state, &mut self.long_parts)?;
            }
        }
        Ok(())
    }

    /// The sum of a group, which is empty if the group was never made.
    fn get(&self, group: usize) -> Sum<RADIX> {
        self.sums.get(group).copied().unwrap_or(Sum::EMPTY)
    }

    /// The number of values in a group.
    pub fn count(&self, group: usize) -> u64 {
        self.get(group).count
    }

    /// The digits and the exponent of a group's sum, unless that is long or is not finite.
    pub fn short_sum(&self, group: usize) -> Option<(i128, i32)> {
        let sum = self.get(group);
        let is_short = sum.long == NO_LONG_PART && sum.non_finite == 0;
        is_short.then(|| (sum.digits, sum.exponent()))
    }

    /// The sum of a group's finite values.
    pub fn sum(&self, group: usize) -> Exact {
        self.get(group).total(&self.long_parts)
    }

    /// The sum of their squares, which is zero unless it was asked for.
    pub fn squares(&self, group: usize) -> Exact {
        let Some(halves) = self.squares.as_ref().and_then(|all| all.get(group)) else {
            return Exact::default();
        };
        let [low, high] = halves.map(|half| half.total(&self.long_parts));
        low.plus(&high.times(&Exact::new::<BINARY>(1, SQUARE_SPLIT)))
    }

    /// The sum of a group, if an infinity or a NaN decides it.
    pub fn non_finite(&self, group: usize) -> Option<f64> {
        match self.get(group).non_finite {
            0 => None,
            HAS_INFINITY => Some(f64::INFINITY),
            HAS_NEGATIVE_INFINITY => Some(f64::NEG_INFINITY),
            _ => Some(f64::NAN),
        }
    }
}

impl<const RADIX: u32> Adder<'_, RADIX> {
    /// The number of groups.
    pub fn group_count(&self) -> usize {
        self.sums.len()
    }

    /// Whether squares are summed too.
    pub fn wants_squares(&self) -> bool {
        self.squares.is_some()
    }

    /// Starts to load the sum of a row that comes soon after the first of `groups`.
    #[inline(always)]
    pub fn look_ahead(&self, groups: &[u32]) {
        if self.sums.len() > MAX_CACHED_GROUPS
            && let Some(&later) = groups.get(PREFETCH_ROWS)
        {
            prefetch(self.sums, later as usize);
        }
    }

    /// Adds the value `digits × RADIX^exponent` to a group.
    #[inline(always)]
    pub fn add(&mut self, group: u32, digits: i64, exponent: i32) -> Result<()> {
        let sum = &mut self.sums[group as usize];
        sum.count += 1;
        sum.add_wide(digits.into(), exponent, self.long_parts)?;
        self.add_squares(group, exponent, || square(digits))
    }

    /// Adds a strip of values of at most 15 digits, which have one exponent, each to the group beside
    /// it. Such values can be summed without a check, so few groups are first summed apart.
    pub fn add_strip(&mut self, digits: &[i64], groups: &[u32], exponent: i32) -> Result<()> {
        let group_count = self.group_count();
        let with_squares = self.wants_squares();
        if group_count == 1 {
            let total = dispatch!(Level::best(), |_| StripSum::of(digits, with_squares));
            return self.add_strip_sum(0, total, exponent);
        }
        if group_count > MAX_STRIP_GROUPS.min(digits.len()) {
            for (index, (&digits, &group)) in digits.iter().zip(groups).enumerate() {
                self.look_ahead(&groups[index..]);
                self.add(group, digits, exponent)?;
            }
            return Ok(());
        }
        // Neighbouring rows often share a group, and one would wait for the other's sum. So a few groups
        // have several sums each, which the rows use in turn.
        let turns = if group_count * TURNS <= MAX_STRIP_GROUPS {
            TURNS
        } else {
            1
        };
        let mut totals = [StripSum::default(); MAX_STRIP_GROUPS];
        for (index, (&digits, &group)) in digits.iter().zip(groups).enumerate() {
            let place = group as usize * turns + (index & (turns - 1));
            let total = &mut totals[place % MAX_STRIP_GROUPS];
            total.sum += digits;
            total.count += 1;
            if with_squares {
                total.squares += square(digits);
            }
        }
        for (group, own) in (0..).zip(totals.chunks(turns).take(group_count)) {
            let total = StripSum {
                squares: own.iter().map(|turn| turn.squares).sum(),
                sum: own.iter().map(|turn| turn.sum).sum(),
                count: own.iter().map(|turn| turn.count).sum(),
            };
            if total.count > 0 {
                self.add_strip_sum(group, total, exponent)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_strip_sum(&mut self, group: u32, total: StripSum, exponent: i32) -> Result<()> {
        let sum = &mut self.sums[group as usize];
        sum.count += total.count;
        sum.add(total.sum, exponent, self.long_parts)?;
        self.add_squares(group, exponent, || total.squares)
    }

    /// Adds the sum of some values at `exponent` to a group.
    pub fn add_wide_sum(&mut self, group: u32, total: WideSum, exponent: i32) -> Result<()> {
        let sum = &mut self.sums[group as usize];
        sum.count += total.count;
        sum.add_wide(total.sum, exponent, self.long_parts)?;
        let Some(squares) = &mut self.squares else {
            return Ok(());
        };
        let [low, high] = &mut squares[group as usize];
        let low_half = total.squares % (1 << SQUARE_SPLIT);
        let carried = u128::from(total.carries) << (u128::BITS as i32 - SQUARE_SPLIT);
        let high_half = carried | total.squares >> SQUARE_SPLIT;
        low.add_wide(low_half as i128, 2 * exponent, self.long_parts)?;
        high.add_wide(high_half as i128, 2 * exponent, self.long_parts)
    }

    /// Adds the squares of values at `exponent`. They are computed only if they are wanted.
    #[inline(always)]
    fn add_squares(&mut self, group: u32, exponent: i32, of: impl Fn() -> i128) -> Result<()> {
        let Some(squares) = &mut self.squares else {
            return Ok(());
        };
        let [low, high] = &mut squares[group as usize];
        let digits = of();
        let low_half = digits as i64 & ((1 << SQUARE_SPLIT) - 1);
        low.add_wide(low_half.into(), 2 * exponent, self.long_parts)?;
        high.add_wide(digits >> SQUARE_SPLIT, 2 * exponent, self.long_parts)
    }

    /// Adds an infinity or NaN to a group.
    pub fn add_non_finite(&mut self, group: u32, float: f64) {
        let sum = &mut self.sums[group as usize];
        sum.count += 1;
        sum.non_finite |= match float {
            f64::INFINITY => HAS_INFINITY,
            f64::NEG_INFINITY => HAS_NEGATIVE_INFINITY,
            _ => HAS_NAN,
        };
    }
}

impl Adder<'_, BINARY> {
    /// Adds an integer of more than 64 bits to a group. Its square is added as the products of its
    /// three pieces.
    #[inline(always)]
    pub fn add_wide(&mut self, group: u32, integer: i128) -> Result<()> {
        const SHIFTS: [i32; 3] = [0, SQUARE_SPLIT, 2 * SQUARE_SPLIT];
        let sum = &mut self.sums[group as usize];
        sum.count += 1;
        sum.add_slowly(integer, 0, self.long_parts)?;
        let Some(squares) = &mut self.squares else {
            return Ok(());
        };
        let [low, _] = &mut squares[group as usize];
        let piece = |shift| (integer.unsigned_abs() >> shift) as i128 & ((1 << SQUARE_SPLIT) - 1);
        for left in SHIFTS {
            for right in SHIFTS {
                low.add_slowly(piece(left) * piece(right), left + right, self.long_parts)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn square(digits: i64) -> i128 {
    i128::from(digits) * i128::from(digits)
}

//! Validates one column of a batch: in slots, then what is left in lanes, and what is left of that
//! with the plain reader. A column whose values are all wanted skips the slots, and keeps what the lanes
//! have read.

use tamis_core::{bits, simd::Level, value::Cell};

use super::{
    Observations, Reader,
    lanes::{FieldLanes, LaneValues, for_each_group},
    reader::Read,
    slots::{self, Tile},
    syntax::{EXACT_DIGITS, Syntax},
};
use crate::csv::Fields;

/// A wider slot is tried once the present one has missed more than one value in so many.
const MISSES_TO_WIDEN: usize = 16;

/// The batches for which a column goes straight to the lanes, after the widest slot has missed most
/// of its rows.
const RESTING_BATCHES: u8 = 32;

/// The first tier of integers whose slots hold more than [`EXACT_DIGITS`].
const LONG_INTEGER_TIER: u8 = 2;

/// What one worker has learnt of a column. It decides only the speed of later batches, never their
/// result.
#[derive(Clone, Copy, Debug, Default)]
pub struct TierState {
    tier: u8,
    expects_quotes: bool,
    /// Counts batches. Each time it wraps, a narrower slot is tried again.
    clock: u8,
    resting: u8,
}

/// One column of a batch.
#[derive(Clone, Copy)]
pub struct ColumnBatch<'a> {
    pub level: Level,
    pub reader: &'a Reader,
    pub fields: Fields<'a>,
    /// Whether its text will be copied, so that it matters whether it [is bare](Outcome::is_bare).
    pub is_copied: bool,
    /// Whether its values are kept. Each must fill a word.
    pub is_decoded: bool,
}

/// Where the values of a batch are kept: a word for each row, in whole groups of 64, and a bit for each
/// that is present.
pub struct KeptValues<'a> {
    pub words: &'a mut [u64],
    pub present: &'a mut [u64],
}

impl KeptValues<'_> {
    fn set(&mut self, row: usize, cell: Cell<'_>) {
        self.words[row] = match cell {
            Cell::Int(int) => int as u64,
            Cell::Float(float) => float.to_bits(),
            Cell::Missing | Cell::Bytes(_) => return,
        };
        bits::set(self.present, row, true);
    }
}

/// What the validation of a column has found, apart from its faults.
pub struct Outcome {
    /// Whether no field has quotes or spaces around it, and each missing value is the dialect's
    /// first token.
    pub is_bare: bool,
    /// Whether it may have an integer that a float cannot hold.
    pub may_have_long_integer: bool,
    /// Its numbers that are too small for its type.
    pub underflows: Underflows,
}

/// The numbers of a batch that are not zero, but too small for their type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Underflows {
    /// How many there are.
    pub count: u64,
    /// The first row that has one.
    pub first_row: Option<usize>,
}

impl Underflows {
    /// Adds some others of the same batch.
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.first_row = self.first_row.into_iter().chain(other.first_row).min();
    }
}

/// The valid rows that the slots did not know.
#[derive(Default)]
struct Misses {
    /// Values that have quotes if the slots expected them.
    alike: usize,
    /// Values that the slots would have needed the other expectation for.
    unlike: usize,
    all: usize,
}

impl ColumnBatch<'_> {
    fn uses_slots(&self, state: TierState) -> bool {
        self.reader.slot_tiers > 0 && state.resting == 0 && !self.is_decoded
    }

    fn slot_quote(&self, state: TierState) -> Option<u8> {
        self.reader
            .rules
            .quote
            .filter(|_| state.expects_quotes && !self.fields.may_have.stray_quotes)
    }

    /// The first step, for some words of rows. It marks those that need the second.
    pub fn validate_in_slots(&self, state: TierState, first_word: usize, undecided: &mut [u64]) {
        let reader = self.reader;
        if !self.uses_slots(state) {
            undecided.fill(!0);
            return;
        }
        let tokens = &reader.rules.missing;
        let is_empty_missing = if self.is_copied {
            tokens[0].is_empty()
        } else {
            tokens.iter().any(Vec::is_empty)
        };
        let tile = Tile {
            fields: self.fields,
            first_word,
            quote: self.slot_quote(state),
            allows_empty: reader.nullable && is_empty_missing,
            tier: state.tier,
        };
        slots::validate(self.level, reader.syntax, &reader.rules, tile, undecided);
    }

    /// The second step, for the `undecided` rows of the whole batch. It sets the bit in `faulty` of
    /// each that is at fault; those bits must be clear, and so must those of `kept`.
    pub fn validate_rest(
        &self,
        state: &mut TierState,
        undecided: &[u64],
        faulty: &mut [u64],
        mut kept: Option<KeptValues<'_>>,
        observations: &mut Observations,
    ) -> Outcome {
        let Self {
            level,
            reader,
            fields,
            ..
        } = *self;
        let rules = &*reader.rules;
        let used_slots = self.uses_slots(*state);
        let slots_had_quotes = used_slots && self.slot_quote(*state).is_some();
        let is_integer = matches!(reader.syntax, Syntax::Integer(_));
        let mut outcome = Outcome {
            is_bare: self.is_copied
                && !slots_had_quotes
                && !(used_slots && reader.slots_pass_other_tokens),
            may_have_long_integer: is_integer && state.tier >= LONG_INTEGER_TIER,
            underflows: Underflows::default(),
        };
        let mut misses = Misses::default();
        if undecided.iter().any(|&word| word != 0) {
            let mut lanes = FieldLanes::new(level, rules, fields);
            let mut values = LaneValues::EMPTY;
            for_each_group(level, undecided, &mut |group| {
                lanes.load(group);
                let missing = lanes.missing_in(reader) & group.lanes();
                let present = group.lanes() & !missing;
                let other_tokens = if outcome.is_bare && missing != 0 {
                    missing & !lanes.holding(&rules.missing[0])
                } else {
                    0
                };
                let unknown = present & !lanes.read(reader, present, &mut values);
                let mut faults = if reader.nullable { 0 } else { missing };
                if let Some(kept) = &mut kept {
                    group.store(&values.values, kept.present, kept.words);
                    group.flip(present & !unknown, kept.present);
                }
                for lane in bits::ones(unknown) {
                    let field = fields.get(group.row(lane));
                    let read = reader.read(field);
                    if let (Some(kept), Ok(Some(Read::Value(cell)))) = (&mut kept, &read) {
                        kept.set(group.row(lane), *cell);
                    }
                    match read {
                        Err(_) => faults |= 1 << lane,
                        Ok(Some(Read::Value(Cell::Float(float))))
                            if float.abs() < f64::MIN_POSITIVE
                                && reader.underflows(rules.unquote(field).0) =>
                        {
                            outcome.underflows.add(Underflows {
                                count: 1,
                                first_row: Some(group.row(lane)),
                            });
                        }
                        Ok(_) => {}
                    }
                    outcome.is_bare &= rules.unquote(field).0.len() == field.len();
                }
                group.flip(faults, faulty);
                observations.scalar_fields += u64::from(unknown.count_ones());
                if outcome.is_bare {
                    outcome.is_bare =
                        (lanes.quoted | lanes.spaced) & group.lanes() | other_tokens == 0;
                }
                if is_integer && present != 0 {
                    outcome.may_have_long_integer |=
                        lanes.longer_than(EXACT_DIGITS.into()) & present & !faults != 0;
                }
                let missed = present & !faults & !lanes.spaced;
                let unlike = if slots_had_quotes {
                    !lanes.quoted
                } else {
                    lanes.quoted
                };
                misses.alike += (missed & !unlike).count_ones() as usize;
                misses.unlike += (missed & unlike).count_ones() as usize;
                misses.all += (group.lanes() & !faults).count_ones() as usize;
            });
        }
        if !self.is_decoded {
            state.learn(&misses, fields.rows, reader.slot_tiers);
        }
        outcome
    }
}

impl TierState {
    /// Tries the slots again with the next batch.
    pub fn wake(&mut self) {
        self.resting = 0;
    }

    fn learn(&mut self, misses: &Misses, rows: usize, tiers: u8) {
        self.clock = self.clock.wrapping_add(1);
        if self.resting > 0 {
            self.resting -= 1;
        } else if misses.unlike > rows - misses.all + misses.alike {
            self.expects_quotes = !self.expects_quotes;
        } else if misses.alike * MISSES_TO_WIDEN > rows && self.tier + 1 < tiers {
            self.tier += 1;
        } else if misses.all * 4 > rows * 3 {
            // A run of odd values, such as a day of 29 February, may have driven it to this tier.
            self.tier = 0;
            self.resting = RESTING_BATCHES;
        } else if self.clock == 0 {
            self.tier = self.tier.saturating_sub(1);
        }
    }
}

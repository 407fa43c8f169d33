//! Validates several fields of a column with each vector.
//!
//! The first 8, 16, 32 or 64 bytes of each field go into a slot of a block. Compares give a mask
//! for each class of byte, and one cursor bit for each slot is walked over those masks, in all
//! slots at once. Adding a cursor to a mask of digits carries it past them. A field passes if its
//! cursor lands on the byte that ends it. With the first byte on the left:
//!
//! ```text
//! slots     125,oslo  12x,rio,
//! digits    111.....  11......
//! cursors   1.......  1.......
//! sum       ...1....  ..1.....
//! ends      ...1....  ...1...1    the second slot is left undecided
//! ```
//!
//! No cursor may leave its slot, so every run stops at the slot's last bit.

mod block;
mod calendar;
mod fixed;
mod number;

pub use block::Tile;
use tamis_core::{simd::Level, types::Family};
use tamis_units::exact::FloatWidth;

use super::syntax::{DateLayout, MomentSyntax, Syntax};
use crate::dialect::Rules;

/// The ways to validate a column here, from the cheapest to the one that knows the most. It may
/// have none.
pub fn tiers(syntax: Syntax, rules: &Rules) -> u8 {
    // A field is taken to end at the first byte that could end it, so no value may hold such a
    // byte.
    let mut marks = [Some(rules.delimiter), rules.quote, rules.escape]
        .into_iter()
        .flatten();
    if marks.clone().any(|mark| b"+-./: ".contains(&mark)) {
        return 0;
    }
    let is_plain_word = |word: &[u8]| word.len() < 8 && word.iter().all(u8::is_ascii_alphanumeric);
    match syntax {
        Syntax::Integer(_) => 3,
        Syntax::Real(real) if real.whole_digits == 0 || marks.any(|mark| mark == real.mark) => 0,
        // A short number can be too small for a `Float16`, and only the plain reader counts those.
        Syntax::Real(real) if real.width == Some(FloatWidth::Half) => 0,
        Syntax::Real(real) => 3 + u8::from(real.width == Some(FloatWidth::Double)),
        Syntax::Bool => rules
            .bool_words
            .iter()
            .all(|words| is_plain_word(&words[0]))
            .into(),
        Syntax::Moment(moment) => {
            u8::from(date_layout(moment).is_some()) + u8::from(moment.reads_iso)
        }
        Syntax::Time(_) | Syntax::Uuid | Syntax::Other => 1,
        Syntax::Text => 0,
    }
}

/// Sets a bit in `undecided` for each row of the tile that is not known to be valid. The last word
/// may get more bits.
pub fn validate(
    level: Level,
    syntax: Syntax,
    rules: &Rules,
    tile: Tile<'_>,
    undecided: &mut [u64],
) {
    match syntax {
        Syntax::Integer(syntax) => number::validate_integers(level, syntax, tile, undecided),
        Syntax::Real(syntax) => number::validate_reals(level, syntax, tile, undecided),
        Syntax::Bool => fixed::validate_bools(level, rules, tile, undecided),
        Syntax::Moment(syntax) => match date_layout(syntax) {
            Some(layout) if tile.tier == 0 => {
                calendar::validate_dates(level, layout, tile, undecided)
            }
            _ if syntax.family == Family::Date => {
                calendar::validate_iso_dates(level, tile, undecided)
            }
            _ => calendar::validate_timestamps(level, syntax, tile, undecided),
        },
        Syntax::Time(tick_digits) => calendar::validate_times(level, tick_digits, tile, undecided),
        Syntax::Uuid => fixed::validate_uuids(level, tile, undecided),
        Syntax::Text | Syntax::Other => fixed::validate_empties(level, tile, undecided),
    }
}

/// The layout that the first tier tries, in a column of dates with a format. ISO 8601 comes next.
fn date_layout(syntax: MomentSyntax) -> Option<DateLayout> {
    syntax.format.filter(|_| syntax.family == Family::Date)
}

//! The marks that the numbers of a column may have, in the form in which the lanes compare them.

use super::{lanes::head_of, loose::PERCENT};
use crate::dialect::Rules;

/// A value that no byte has.
pub const NO_BYTE: u64 = 0x100;

/// What the numbers of a column may have beside their digits, their minus and their decimal mark.
#[derive(Clone, Copy, Debug)]
pub struct Marks {
    /// The bytes of the symbol, the first lowest.
    pub symbol: u64,
    pub symbol_length: u64,
    pub is_currency: bool,
    pub is_percent: bool,
    /// Each is a byte, or [`NO_BYTE`].
    pub plus: u64,
    pub thousands: u64,
}

impl Marks {
    /// The marks of a column, unless it can have none. For `is_loose`, see [`loose`](crate::field::loose).
    pub fn of(rules: &Rules, is_loose: bool) -> Option<Self> {
        let has_plus = rules.plus_signs || is_loose;
        if !has_plus && rules.thousands.is_none() && rules.symbol.is_none() {
            return None;
        }
        let symbol = rules.symbol.map(String::from).unwrap_or_default();
        Some(Self {
            symbol: head_of(symbol.as_bytes()),
            symbol_length: symbol.len() as u64,
            is_currency: rules.symbol.is_some_and(|symbol| symbol != PERCENT),
            is_percent: rules.symbol == Some(PERCENT),
            plus: if has_plus { b'+'.into() } else { NO_BYTE },
            thousands: rules
                .thousands
                .filter(char::is_ascii)
                .map_or(NO_BYTE, u64::from),
        })
    }

    /// Whether most values have a mark, so that it is no use to try them as plain numbers.
    pub fn are_usual(self) -> bool {
        self.symbol_length > 0
    }
}

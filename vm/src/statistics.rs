//! What a source knows about a set of rows without reading them, and what follows for a condition.

use tamis_core::value::Cell;

/// What a condition may be on a set of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PruneDecision {
    /// Whether some row may be true. If not, the rows can be skipped.
    pub may_be_true: bool,
    /// Whether some row may be false or unknown. If not, all the rows match.
    pub may_be_other: bool,
}

impl PruneDecision {
    /// Nothing is known, so the rows must be evaluated.
    pub const OPEN: Self = Self {
        may_be_true: true,
        may_be_other: true,
    };

    /// Every row is true, or none is.
    pub fn all(truth: bool) -> Self {
        Self {
            may_be_true: truth,
            may_be_other: !truth,
        }
    }

    /// Combines two decisions on the same predicate and the same rows, such as one from statistics
    /// and one from a Bloom filter. What either rules out is ruled out.
    pub fn and_also(self, other: Self) -> Self {
        Self {
            may_be_true: self.may_be_true && other.may_be_true,
            may_be_other: self.may_be_other && other.may_be_other,
        }
    }
}

/// The statistics of one column in a set of rows.
#[derive(Clone, Copy, Debug)]
pub struct ColumnStatistics<'a> {
    /// No value is below this one, which need not occur itself. `Missing` means no bound.
    pub min: Cell<'a>,
    /// No value but NaN is above this one, which need not occur itself. `Missing` means no bound.
    pub max: Cell<'a>,
    /// Whether a value may be missing.
    pub may_be_missing: bool,
    /// Whether a value may be NaN.
    pub may_be_nan: bool,
    /// Whether a row may hold a value other than NaN.
    pub may_be_ordinary: bool,
}

impl ColumnStatistics<'_> {
    /// The statistics that rule nothing out.
    pub const UNKNOWN: Self = Self {
        min: Cell::Missing,
        max: Cell::Missing,
        may_be_missing: true,
        may_be_nan: true,
        may_be_ordinary: true,
    };

    /// The same, with no bounds if they are bytes. A formula does not use those.
    pub fn without_bytes(self) -> ColumnStatistics<'static> {
        let number = |bound| match bound {
            Cell::Int(int) => Cell::Int(int),
            Cell::Float(float) => Cell::Float(float),
            Cell::Bytes(_) | Cell::Missing => Cell::Missing,
        };
        ColumnStatistics {
            min: number(self.min),
            max: number(self.max),
            may_be_missing: self.may_be_missing,
            may_be_nan: self.may_be_nan,
            may_be_ordinary: self.may_be_ordinary,
        }
    }
}

//! The name and the rough cost of each method of evaluating a predicate.
//!
//! The compiler runs the cheapest terms of a chain first. Only the order of the costs matters, and
//! no cost can change a result. The unit is about the work of combining two masks.

/// What a kernel costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// The name of the method, as a printed program shows it.
    pub method: &'static str,
    /// The rough cost of one row.
    pub per_row: u32,
}

impl Cost {
    /// `intersects` reads no values.
    pub const BOX: Self = Self::new("box", 0);
    /// `is missing` reads one bitmap.
    pub const PRESENCE: Self = Self::new("presence", 1);
    /// A `Bool` column is one bitmap.
    pub const BITS: Self = Self::new("bits", 1);
    /// One vector comparison with a constant.
    pub const COMPARE: Self = Self::new("compare", 3);
    /// One vector comparison of two columns.
    pub const VECTOR_PAIR: Self = Self::new("pair", 6);
    /// A search for each row's 128-bit key.
    pub const WIDE: Self = Self::new("wide", 12);
    /// Two columns are converted to floats, and the close rows are compared exactly.
    pub const EXACT_PAIR: Self = Self::new("exact pair", 16);
    /// The end of each text is compared.
    pub const SUFFIX: Self = Self::new("suffix", 40);
    /// Two columns are compared row by row.
    pub const SCALAR_PAIR: Self = Self::new("pair", 50);
    /// Each text is searched for a substring.
    pub const SUBSTRING: Self = Self::new("substring", 100);
    /// Each text is matched with a regular expression.
    pub const REGEX: Self = Self::new("regex", 300);

    const fn new(method: &'static str, per_row: u32) -> Self {
        Self { method, per_row }
    }

    /// A load, and two vector operations for each range.
    pub fn ranges(count: usize) -> Self {
        Self::new("range", 1 + 2 * count as u32)
    }

    /// A load, and one vector comparison for each key.
    pub fn points(count: usize) -> Self {
        Self::new("set", 1 + count as u32)
    }

    /// A binary search among some boundaries, of which there must be at least one.
    pub fn search(boundaries: usize) -> Self {
        const SETUP: u32 = 10;
        const STEP: u32 = 5;
        Self::new("search", SETUP + STEP * boundaries.ilog2())
    }

    /// A fingerprint of each text, and then key kernels of the given total cost.
    pub fn text(key_cost: u32) -> Self {
        const FINGERPRINT: u32 = 20;
        Self::new("text", FINGERPRINT + key_cost)
    }
}

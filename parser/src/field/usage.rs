//! How much of a column a query needs, which decides whether its fields get positions.

/// What a query does with a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// It is only validated.
    #[default]
    None,
    /// Its values may be decoded.
    Values,
    /// Its text may be copied, too.
    Text,
}

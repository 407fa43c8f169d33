//! Why text is not a unit, or why two units do not convert.

use crate::scale::Kind;

/// Why text is not a unit, or why two units do not convert.
// The crate `tamis` re-exports this type, so the enum of reasons is kept private inside it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnitError(pub(crate) Reason);

/// The contents of a [`UnitError`]. `from` and `to` are units as they were spelled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Reason {
    #[error("a unit is at most {max_bytes} bytes long")]
    TooLong { max_bytes: usize },
    #[error("{text:?} is not a unit: {error}")]
    Malformed { text: String, error: SyntaxError },
    #[error("{from} and {to} differ by a factor of π, so they have no exact conversion")]
    IrrationalFactor { from: String, to: String },
    #[error("{from} and {to} measure different things")]
    DifferentDimensions { from: String, to: String },
    #[error("{from} is {from_kind} and {to} is {to_kind}")]
    DifferentKinds {
        from: String,
        from_kind: Kind,
        to: String,
        to_kind: Kind,
    },
}

/// What is wrong with the text of a unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("unexpected {0:?}; write it like km/h or kg*m/s^2")]
    UnexpectedChar(char),
    #[error("a product after / has two readings; write a/(b*c) or a*c/b")]
    ProductAfterSolidus,
    #[error("it ends too soon")]
    UnexpectedEnd,
    #[error("{0:?} is not a known name")]
    UnknownName(String),
    #[error("a power is a whole number from -{max_power} to {max_power}")]
    InvalidPower { max_power: i32 },
    #[error("its powers are too large")]
    Overflow,
}

//! Why a line of JSON is refused.

use tamis_core::Error;

use super::key_id::KeyId;

/// The most objects and arrays that may lie inside one another.
pub const MAX_DEPTH: usize = 256;

/// The most distinct keys. The same name in two places is two keys.
pub const MAX_KEYS: usize = 100_000;

/// What is wrong with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineFault {
    /// The grammar needs something else here, which the text describes.
    Expected(&'static str),
    /// An object has this key twice.
    RepeatedKey(KeyId),
    /// It is nested beyond [`MAX_DEPTH`].
    TooDeep,
    /// With it, there are more than [`MAX_KEYS`].
    TooManyKeys,
}

/// Why a line could not be read.
#[derive(Debug)]
pub enum LineError {
    /// It has a fault at this offset of the text.
    Fault(LineFault, usize),
    /// There is no memory for its keys.
    Memory(Error),
}

/// The result of a step of the parser. The error is boxed, so that a result fits two registers.
pub type Parsed<T> = Result<T, Box<LineError>>;

/// The error for a fault at an offset.
#[cold]
pub fn fault(fault: LineFault, offset: usize) -> Box<LineError> {
    Box::new(LineError::Fault(fault, offset))
}

/// The error for a place at which the grammar needs something else.
#[cold]
pub fn expected(what: &'static str, offset: usize) -> Box<LineError> {
    fault(LineFault::Expected(what), offset)
}

//! Where a computed column is written.

use tamis_core::{budget::Buffer, decoded::DecodeTarget, types::DataType};

/// Where the values of a formula go.
pub struct Output<'a> {
    /// The type that they must fit.
    pub data_type: DataType,
    /// The rows to compute, and their slots.
    pub target: DecodeTarget<'a>,
    /// The buffer that values of bytes are appended to.
    pub bytes: &'a mut Buffer<u8>,
}

//! Decoders for the encodings of the Parquet format.
//!
//! **Every count that a page gives is checked against the bytes and the rows that the page has**,
//! so a damaged page is an error and never a panic.
//!
//! - `primitives`: lengths, varints and bit-packed integers, of which the encodings are built.
//! - `hybrid`: the RLE/bit-packing hybrid, which holds dictionary indices.
//! - `levels`: definition levels, as a bitmap of the rows that are present.
//! - `delta`: the three delta encodings.
//! - `byte_stream_split`: `BYTE_STREAM_SPLIT`.
//!
//! `PLAIN` needs the type of the column, and is decoded in `values`. The last two modules above
//! rewrite a page as `PLAIN`, so that values are checked in one place.

mod byte_stream_split;
mod delta;
mod hybrid;
mod levels;
mod primitives;

pub use byte_stream_split::byte_stream_split_to_plain;
pub use delta::{delta_binary_packed_to_plain, delta_byte_array_to_plain, delta_length_to_plain};
pub use hybrid::IndexDecoder;
pub use levels::{decode_bit_packed_levels, decode_rle_levels, for_each_level, is_one_full_run};
pub use primitives::{LENGTH_PREFIX_BYTES, read_varint, read_zigzag, take, take_length_prefixed};

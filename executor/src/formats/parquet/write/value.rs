//! The two forms in which a value is held, a word or a slice of bytes, and what differs between
//! them: the encoding `PLAIN`, and how bounds are found.

use std::hash::Hash;

use half::f16;

use super::leaf::{Order, Storage};

/// The bytes before each value of a `BYTE_ARRAY`, which hold its length.
pub const LENGTH_BYTES: usize = 4;

/// A value of a leaf.
pub trait Value: Copy + Eq + Hash {
    /// The bytes that some values take in the encoding `PLAIN`, or a few more for bools.
    fn plain_bytes(values: &[Self], storage: Storage) -> usize;

    /// The same for the values at some places of a list.
    fn plain_bytes_at(listed: &[Self], places: &[u32], storage: Storage) -> usize {
        let bytes_at = |&place: &u32| Self::plain_bytes(&[listed[place as usize]], storage);
        match (Self::as_words(listed), places.first()) {
            (Some(_), Some(first)) => places.len() * bytes_at(first),
            _ => places.iter().map(bytes_at).sum(),
        }
    }

    /// Appends them in that encoding.
    fn put_plain(values: &[Self], storage: Storage, out: &mut Vec<u8>);

    /// The least and the greatest. NaN is left out, and a zero is widened to cover both zeros.
    fn bounds(values: &[Self], order: Order) -> Option<[Self; 2]>;

    /// The values, if they are words.
    fn as_words(values: &[Self]) -> Option<&[i64]>;

    /// No more than its first `len` bytes. A word stays whole.
    fn prefix(self, _len: usize) -> Self {
        self
    }

    /// The same as `==`.
    #[inline(always)]
    fn is_same(self, other: Self) -> bool {
        self == other
    }
}

/// The float whose bits a word holds.
pub fn float_of(word: i64) -> f64 {
    f64::from_bits(word as u64)
}

impl Value for i64 {
    fn plain_bytes(values: &[Self], storage: Storage) -> usize {
        let width = match storage {
            Storage::Bool => 1,
            Storage::Float16 => 2,
            Storage::Int32 | Storage::Float32 => 4,
            _ => 8,
        };
        width * values.len()
    }

    fn put_plain(values: &[Self], storage: Storage, out: &mut Vec<u8>) {
        let words = values.iter().copied();
        match storage {
            Storage::Bool => {
                let byte_of =
                    |bits: &[i64]| bits.iter().rfold(0, |byte, &bit| byte << 1 | bit as u8);
                out.extend(values.chunks(8).map(byte_of));
            }
            Storage::Float16 => {
                out.extend(words.flat_map(|word| f16::from_f64(float_of(word)).to_le_bytes()))
            }
            Storage::Float32 => {
                out.extend(words.flat_map(|word| (float_of(word) as f32).to_le_bytes()))
            }
            Storage::Int32 => out.extend(words.flat_map(|word| (word as i32).to_le_bytes())),
            _ => out.extend(words.flat_map(i64::to_le_bytes)),
        }
    }

    #[inline(always)]
    fn bounds(values: &[Self], order: Order) -> Option<[Self; 2]> {
        match order {
            Order::Signed => integer_bounds(values, 0),
            Order::Unsigned => integer_bounds(values, i64::MIN),
            Order::Float => float_bounds(values),
            Order::None => None,
        }
    }

    fn as_words(values: &[Self]) -> Option<&[i64]> {
        Some(values)
    }
}

/// The bounds of words that are in signed order once the bits of `flip` are flipped.
#[inline(always)]
fn integer_bounds(words: &[i64], flip: i64) -> Option<[i64; 2]> {
    let mut min = i64::MAX;
    let mut max = i64::MIN;
    for word in words {
        min = min.min(word ^ flip);
        max = max.max(word ^ flip);
    }
    (min <= max).then_some([min ^ flip, max ^ flip])
}

fn float_bounds(words: &[i64]) -> Option<[i64; 2]> {
    let mut min = f64::INFINITY;
    let mut max = f64::NEG_INFINITY;
    for float in words.iter().copied().map(float_of) {
        // Both tests are false for NaN.
        min = if float < min { float } else { min };
        max = if float > max { float } else { max };
    }
    let min = if min == 0.0 { -0.0 } else { min };
    let max = if max == 0.0 { 0.0 } else { max };
    (min <= max).then_some([min.to_bits() as i64, max.to_bits() as i64])
}

impl Value for &[u8] {
    fn plain_bytes(values: &[Self], storage: Storage) -> usize {
        match storage {
            Storage::Fixed(len) => len as usize * values.len(),
            _ => values.iter().map(|value| LENGTH_BYTES + value.len()).sum(),
        }
    }

    fn put_plain(values: &[Self], storage: Storage, out: &mut Vec<u8>) {
        for value in values {
            if storage == Storage::Bytes {
                out.extend_from_slice(&(value.len() as u32).to_le_bytes());
            }
            out.extend_from_slice(value);
        }
    }

    fn bounds(values: &[Self], order: Order) -> Option<[Self; 2]> {
        let sign_bit = match order {
            Order::Signed => 0x80,
            Order::Unsigned => 0,
            Order::Float | Order::None => return None,
        };
        // The first byte decides most comparisons, without a call.
        let key = |value: Self| (value.first().map(|byte| byte ^ sign_bit), value);
        let mut min = key(*values.first()?);
        let mut max = min;
        for value in values.iter().copied().map(key) {
            if value < min {
                min = value;
            } else if value > max {
                max = value;
            }
        }
        Some([min.1, max.1])
    }

    fn as_words(_: &[Self]) -> Option<&[i64]> {
        None
    }

    fn prefix(self, len: usize) -> Self {
        &self[..self.len().min(len)]
    }

    /// Values in a dictionary are mostly short, and a call of `memcmp` would cost more than the
    /// comparison. The first and the last few bytes cover all of a short value.
    #[inline(always)]
    fn is_same(self, other: Self) -> bool {
        #[inline(always)]
        fn has_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
        }
        self.len() == other.len()
            && match self.len() {
                1 => self[0] == other[0],
                2..4 => has_same_ends::<2>(self, other),
                4..8 => has_same_ends::<4>(self, other),
                8..16 => has_same_ends::<8>(self, other),
                16..32 => has_same_ends::<16>(self, other),
                _ => self == other,
            }
    }
}

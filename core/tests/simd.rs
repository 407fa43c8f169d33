//! Each operation of each SIMD level against its definition, and the unchecked loads at the very
//! ends of their buffers. It is small enough for Miri.

use std::array::from_fn;

use bytemuck::cast;
use tamis_core::{
    budget::Budget,
    dispatch,
    simd::{Gather, Lanes, Level, Portable, Positions, Simd, load_words, prefetch},
};

fn word_of(test: impl Fn(usize) -> bool) -> u64 {
    (0..64).fold(0, |word, bit| word | u64::from(test(bit)) << bit)
}

#[inline(always)]
fn check_blocks<S: Simd>(simd: S, a: [u8; 64], b: [u8; 64]) {
    let x = simd.block(&a);
    let y = simd.block(&b);
    let same = |block: S::Block, byte: fn(u8, u8) -> u8| {
        assert_eq!(cast::<_, [u8; 64]>(block), from_fn(|at| byte(a[at], b[at])));
    };
    same(simd.block_or(x, y), |a, b| a | b);
    same(simd.block_and(x, y), |a, b| a & b);
    same(simd.block_xor(x, y), |a, b| a ^ b);
    same(simd.block_sub(x, y), u8::wrapping_sub);
    same(simd.block_saturating_sub(x, y), u8::saturating_sub);
    same(simd.block_min(x, y), |a, b| (a as i8).min(b as i8) as u8);
    same(simd.block_high_nibbles(x), |a, _| a >> 4);

    assert_eq!(simd.block_same(x, y), word_of(|at| a[at] == b[at]));
    let unusual = word_of(|at| a[at] == 0 || !a[at].is_ascii());
    assert_eq!(simd.block_nul_or_non_ascii(x), unusual);
    let within = word_of(|at| a[at].wrapping_sub(b[at]) <= 100);
    assert_eq!(simd.block_within(x, y, simd.block(&[100; 64])), within);

    let places = b.map(|byte| byte & 0x8f);
    let found: [u8; 64] = cast(simd.block_lookup(x, simd.block(&places)));
    let wanted = from_fn(|at| match places[at] {
        place @ ..16 => a[at / 16 * 16 + usize::from(place)],
        _ => 0,
    });
    assert_eq!(found, wanted);
}

#[test]
fn operations_on_bytes_meet_their_definitions() {
    for level in Level::available() {
        for first in [0, 64, 128, 192] {
            let a = from_fn(|at| first + at as u8);
            let b = a.map(|byte| byte.wrapping_mul(29));
            dispatch!(level, |simd| check_blocks(simd, a, b));
        }
    }
    let text = b"a,b\"cdefghijklmnopqrstuvwxyz012\n";
    assert_eq!(Portable.find_any(text, *b",\"\n\r"), 1 << 31 | 0b1010);
}

#[inline(always)]
fn check_lanes<S: Simd>(simd: S, a: &Lanes, b: &Lanes) {
    let floats = |row: usize| [a[row], b[row]].map(|bits| f64::from_bits(bits as u64));
    macro_rules! check {
        ($operation:ident, $definition:expr) => {
            let word = simd.word(|row| simd.$operation(simd.load(a, row), simd.load(b, row)));
            assert_eq!(word, word_of($definition), stringify!($operation));
        };
    }
    check!(gt, |row| a[row] > b[row]);
    check!(eq, |row| a[row] == b[row]);
    check!(float_lt, |row| matches!(floats(row), [a, b] if a < b));
    check!(float_le, |row| matches!(floats(row), [a, b] if a <= b));
    check!(float_eq, |row| matches!(floats(row), [a, b] if a == b));
}

#[test]
fn comparisons_of_lanes_meet_their_definitions() {
    let edges = [0.0, -0.0, 1.5, -1.5, 5e-324, f64::MAX, f64::NAN, -f64::NAN];
    let a = from_fn(|row| edges[row / 8].to_bits() as i64);
    let b = from_fn(|row| edges[row % 8].to_bits() as i64);
    for level in Level::available() {
        dispatch!(level, |simd| check_lanes(simd, &a, &b));
    }
}

#[test]
fn values_are_expanded_to_their_places() {
    let values = from_fn(|at| 100 + at as u32);
    for places in [
        0,
        1 << 63,
        u64::MAX,
        0x9e37_79b9_7f4a_7c15,
        0xffff_0000_00ff_8001,
    ] {
        let wanted = from_fn(|at| match places >> at & 1 {
            0 => 7,
            _ => 100 + (places & !(u64::MAX << at)).count_ones(),
        });
        for level in Level::available() {
            let mut out = [7; 64];
            dispatch!(level, |simd| simd.expand(&values, places, &mut out));
            assert_eq!(out, wanted, "{level:?}");

            let count = (places as u16).count_ones() as usize;
            let first = from_fn(|at| out[at]);
            let back = dispatch!(level, |simd| simd.compress(first, places as u16));
            assert_eq!(back, from_fn(|at| if at < count { values[at] } else { 0 }));
        }
    }
}

#[test]
fn extracting_bits_undoes_depositing_them() {
    let bits = 0xd1b5_4a32_d192_ed03;
    for places in [0, 1 << 63, u64::MAX, 0x9e37_79b9_7f4a_7c15] {
        for level in Level::available() {
            let back = dispatch!(level, |simd| simd
                .deposit(simd.extract(bits, places), places));
            assert_eq!(back, bits & places, "{level:?}");
        }
    }
}

/// 64 fields of one byte, each with a separator, and then some padding.
fn fields(padding: usize) -> (Vec<u8>, Positions) {
    let mut positions = Positions::new(&Budget::unlimited());
    positions.edit().push(u32::MAX).unwrap();
    for row in 0..64 {
        positions.edit().push(2 * row + 1).unwrap();
    }
    positions.seal(Level::best(), 65);
    ((0..128 + padding).map(|at| at as u8).collect(), positions)
}

#[test]
fn a_gather_reads_each_field_with_the_least_padding() {
    let (data, positions) = fields(9);
    let word_at = |start: usize| u64::from_le_bytes(from_fn(|at| data[start + at]));
    let gather = Gather::<8>::new(&data, positions.sealed(0), 1, 0, 64);
    let mut bounds = [0; 64];
    let mut heads = [0; 64];
    gather.first_bounds_and_heads(&mut bounds, &mut heads);
    assert_eq!(heads, from_fn(|row| word_at(2 * row)));
    assert_eq!(bounds[63], 127 << 32 | 125);
    gather.bounds_and_heads(&from_fn(|row| 63 - row as u32), &mut bounds, &mut heads);
    assert_eq!(heads, from_fn(|row| word_at(2 * (63 - row))));
    assert_eq!(gather.heads::<1>(63, true), [word_at(127).to_le_bytes()]);
}

#[test]
#[should_panic(expected = "assertion failed")]
fn a_gather_refuses_less_padding() {
    let (data, positions) = fields(8);
    Gather::<8>::new(&data, positions.sealed(0), 1, 0, 64);
}

#[test]
fn words_are_loaded_up_to_the_last_byte_and_no_further() {
    let data = Vec::from(*b"0123456789");
    let mut words = [0; 64];
    prefetch(&data, usize::MAX / 2);
    assert!(load_words(&data, &[2; 64], &mut words));
    assert_eq!(words, [u64::from_le_bytes(*b"23456789"); 64]);
    for start in [3, u64::MAX] {
        assert!(!load_words(&data, &[start; 64], &mut words));
    }
    assert!(!load_words(&data[..7], &[0; 64], &mut words));
}

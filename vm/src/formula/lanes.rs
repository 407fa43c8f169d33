//! Runs a tape on a block of rows, one instruction at a time, with SIMD.
//!
//! This file has the logic and the missing values. An [`Arithmetic`] has the numbers. Each row of a
//! register is `valid`, or `missing`, or neither, which means that the lanes do not know:
//!
//! ```text
//! a          3      3         missing    1e300
//! b          4      missing   1e300      2
//! a + b      valid  missing   missing    neither      (in integer lanes)
//! ```
//!
//! **The value in a row that is not valid is arbitrary**, so no arithmetic on it may panic.

use std::array::from_fn;

use tamis_core::{
    bits::WORD_ROWS,
    column::Values,
    simd::{Lanes, Simd},
    value::Cell,
};

use super::{
    operation::{Operation, Sort},
    real::Real,
    register::{BLOCK_ROWS, BLOCK_WORDS, Block, Inputs, Mask, Register, TOO_WIDE, keep},
    scalar::{Reading, Scalar, length},
    tape::{Step, Tape},
    text_lanes::TextRegisters,
};
use crate::kernel::all_or_none;

/// A way to compute with the numbers of a block. Each method finds `out.valid` and `out.missing`
/// as the operands imply, and must clear the valid rows of which it is not sure.
pub trait Arithmetic {
    /// Reads a column of integers, or of the bits of floats.
    fn load<S: Simd>(simd: S, lanes: &[i64], reading: Reading, block: &Block, out: &mut Register);

    /// Puts one number in `rows` rows.
    fn constant(number: &Real, rows: usize, out: &mut Register);

    /// Takes each row from `a` where it is `chosen`, and otherwise from `b`.
    fn select(chosen: &Mask, operands: [&Register; 2], rows: usize, out: &mut Register);

    /// Applies any other operation on numbers. A single operand is given twice.
    fn apply<S: Simd>(
        simd: S,
        operation: &Operation,
        operands: [&Register; 2],
        rows: usize,
        out: &mut Register,
    );
}

/// Runs a tape. `registers` must have one more than the tape uses, for widening columns.
#[inline(always)]
pub fn run<A: Arithmetic, S: Simd>(
    simd: S,
    tape: &Tape,
    inputs: &dyn Inputs,
    block: &Block,
    registers: &mut [Register],
    texts: &mut TextRegisters,
) {
    let (registers, spare) = registers.split_at_mut(tape.registers);
    let rows = block.rows();
    for step in &tape.steps {
        let (before, rest) = registers.split_at_mut(step.register);
        let (out, after) = rest.split_at_mut(1);
        let out = &mut out[0];
        let operand = |index: usize| match step.operands[index].checked_sub(step.register + 1) {
            Some(position) => &after[position],
            None => &before[step.operands[index]],
        };
        match &step.operation {
            Operation::Column(position, reading) => {
                let column = inputs.column(*position);
                out.valid = from_fn(|word| column.present_word(block.first_word + word));
                out.missing = from_fn(|word| !out.valid[word]);
                if *reading == Reading::Bool {
                    out.truth = read_bools(column.values, block);
                } else if *reading == Reading::Length {
                    let lanes = read_lengths(column.values, block, out.valid, &mut spare[0].values);
                    A::load(simd, lanes, Reading::Scaled(0), block, out);
                } else if *reading != Reading::Bytes {
                    let lanes = read_lanes(&column.values, block, &mut spare[0].values);
                    A::load(simd, lanes, *reading, block, out);
                }
            }
            Operation::Constant(value) => {
                out.missing = [all_or_none(matches!(value, Scalar::Missing)); BLOCK_WORDS];
                out.valid = from_fn(|word| !out.missing[word]);
                match value {
                    Scalar::Number(number) => A::constant(number, rows, out),
                    Scalar::Bool(truth) => out.truth = [all_or_none(*truth); BLOCK_WORDS],
                    Scalar::Bytes(_) => {}
                    Scalar::Missing => out.give_up(),
                }
            }
            Operation::Condition(number) => {
                let [is_true, is_false] = inputs.condition(*number);
                for word in 0..block.words {
                    let at = block.first_word + word;
                    out.truth[word] = is_true[at];
                    out.valid[word] = is_true[at] | is_false[at];
                    out.missing[word] = !out.valid[word];
                }
            }
            Operation::Select => select::<A>(step, [operand(0), operand(1), operand(2)], rows, out),
            operation => {
                let a = operand(0);
                let b = operand(step.operands.len() - 1);
                out.valid = from_fn(|word| a.valid[word] & b.valid[word]);
                out.missing = from_fn(|word| a.missing[word] | b.missing[word]);
                for between in (1..step.operands.len() - 1).map(operand) {
                    keep(&mut out.valid, between.valid);
                    out.missing = from_fn(|word| out.missing[word] | between.missing[word]);
                }
                match operation {
                    Operation::Not => out.truth = from_fn(|word| !a.truth[word]),
                    Operation::And => connect(false, [a, b], out),
                    Operation::Or => connect(true, [a, b], out),
                    Operation::IsMissing => {
                        out.truth = a.missing;
                        out.valid = from_fn(|word| a.known(word));
                        out.missing = [0; BLOCK_WORDS];
                    }
                    _ if step.has_text => {}
                    _ => A::apply(simd, operation, [a, b], rows, out),
                }
            }
        }
        if step.has_text && !matches!(step.operation, Operation::IsMissing) {
            texts.run(step, &operand, inputs, block, out);
        }
    }
}

/// `or` if `decisive` is true, and otherwise `and`. One operand with that value decides a row.
#[inline(always)]
fn connect(decisive: bool, [a, b]: [&Register; 2], out: &mut Register) {
    for word in 0..BLOCK_WORDS {
        let decided = a.surely(decisive, word) | b.surely(decisive, word);
        out.truth[word] = decided ^ all_or_none(!decisive);
        out.valid[word] |= decided;
        out.missing[word] &= !decided & a.known(word) & b.known(word);
    }
}

#[inline(always)]
fn select<A: Arithmetic>(
    step: &Step,
    [test, a, b]: [&Register; 3],
    rows: usize,
    out: &mut Register,
) {
    let takes_a: Mask = from_fn(|word| test.surely(true, word));
    let takes_b: Mask = from_fn(|word| test.known(word) & !takes_a[word]);
    let merge = |a: &Mask, b: &Mask| -> Mask {
        from_fn(|word| (a[word] & takes_a[word]) | (b[word] & takes_b[word]))
    };
    out.valid = merge(&a.valid, &b.valid);
    out.missing = merge(&a.missing, &b.missing);
    match step.sort {
        Sort::Bool => out.truth = merge(&a.truth, &b.truth),
        Sort::Bytes => out.truth = takes_a,
        Sort::Number => A::select(&takes_a, [a, b], rows, out),
    }
}

/// Fills `out` with the lanes of `a` where they are `chosen`, and otherwise with those of `b`.
#[inline(always)]
pub fn blend(chosen: &Mask, a: impl Fn(usize) -> i64, b: impl Fn(usize) -> i64, out: &mut [i64]) {
    let words = out.as_chunks_mut::<WORD_ROWS>().0;
    for (word, (lanes, bits)) in words.iter_mut().zip(chosen).enumerate() {
        for (bit, lane) in lanes.iter_mut().enumerate() {
            let row = (word * WORD_ROWS + bit) % BLOCK_ROWS;
            let (a, b) = (a(row), b(row));
            *lane = if bits >> bit & 1 == 1 { a } else { b };
        }
    }
}

/// A bit for each of the lanes that passes a test.
#[inline(always)]
pub fn mark<S: Simd>(simd: S, lanes: &[i64], test: impl Fn(S::Vector) -> S::Mask) -> Mask {
    let mut mask = [0; BLOCK_WORDS];
    for (word, lanes) in mask.iter_mut().zip(lanes.as_chunks().0) {
        *word = simd.word(
            #[inline(always)]
            |row| test(simd.load(lanes, row)),
        );
    }
    mask
}

/// The block's rows of a column as 64-bit lanes: in place if possible, and otherwise in `copy`.
#[inline(always)]
pub fn read_lanes<'a>(
    values: &Values<'a>,
    block: &Block,
    copy: &'a mut [i64; BLOCK_ROWS],
) -> &'a [i64] {
    let first = block.first_word * WORD_ROWS;
    if !matches!(values, Values::U64(_))
        && let Some(lanes) = values.lanes()
        && let Some(lanes) = lanes.get(first..first + block.rows())
    {
        return lanes;
    }
    let copy = &mut copy[..block.rows()];
    copy.fill(0);
    for (word, lanes) in copy.as_chunks_mut().0.iter_mut().enumerate() {
        widen(values, first + word * WORD_ROWS, lanes);
    }
    copy
}

#[inline(never)]
fn widen(values: &Values<'_>, first: usize, out: &mut Lanes) {
    match *values {
        Values::U64(values) => {
            for (lane, &value) in out.iter_mut().zip(&values[first..]) {
                *lane = value.try_into().unwrap_or(TOO_WIDE);
            }
        }
        Values::I128(values) => {
            for (lane, &value) in out.iter_mut().zip(&values[first..]) {
                *lane = value.try_into().unwrap_or(TOO_WIDE);
            }
        }
        _ => values.widen(first, out),
    }
}

/// The length of the text in each wanted row of a block that is `present`, and otherwise zero.
fn read_lengths<'a>(
    values: Values<'_>,
    block: &Block,
    mut present: Mask,
    lengths: &'a mut [i64; BLOCK_ROWS],
) -> &'a [i64] {
    lengths.fill(0);
    keep(&mut present, block.wanted);
    if let Values::Bytes(texts) = values {
        let first = block.first_word * WORD_ROWS;
        for row in tamis_core::bits::rows(&present) {
            lengths[row] = length(texts.get(first + row)) as i64;
        }
    }
    &lengths[..block.rows()]
}

fn read_bools(values: Values<'_>, block: &Block) -> Mask {
    from_fn(|word| {
        let at = block.first_word + word;
        match values {
            Values::Bits(bits) => bits.word(at),
            _ => tamis_core::bits::retain(block.wanted[word], |bit| {
                values.cell(at * WORD_ROWS + bit) != Cell::Int(0)
            }),
        }
    })
}

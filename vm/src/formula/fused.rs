//! One instruction for the commonest test on floats: `a <operation> b <operator> c`, where each is
//! a `Float64` column or a constant.
//!
//! Run as a tape, its five instructions would each store a value and an error for every row, which
//! takes longer than the arithmetic. Here those stay in the processor's registers. **The arithmetic
//! is that of `estimate`.**

use bytemuck::{cast_slice, cast_slice_mut};
use tamis_core::simd::Simd;
use tamis_units::exact::FloatWidth;

use super::{
    estimate::{Near, decide_by_gaps},
    graph::{Graph, Id},
    lanes::read_lanes,
    operation::Operation,
    register::{BLOCK_ROWS, BLOCK_WORDS, Block, Inputs, Register},
    scalar::Reading,
};
use crate::condition::Operator;

/// The registers that it uses: one for the result, and one in which each operand may be copied.
pub const REGISTERS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Operand {
    Column(usize),
    /// The float nearest to a constant.
    Constant(f64),
}

impl Operand {
    fn of(graph: &Graph, id: Id) -> Option<Self> {
        match graph.nodes()[id.0].operation {
            Operation::Column(column, Reading::Float(FloatWidth::Double)) => {
                Some(Self::Column(column))
            }
            _ => Some(Self::Constant(graph.number(id)?.nearest())),
        }
    }

    /// Its values in a block. The rows in which it is missing are marked in `out`.
    #[inline(always)]
    fn read<'a>(
        self,
        inputs: &'a dyn Inputs,
        block: &Block,
        copy: &'a mut [i64; BLOCK_ROWS],
        out: &mut Register,
    ) -> &'a [f64] {
        match self {
            Self::Column(position) => {
                let column = inputs.column(position);
                if let Some(present) = column.present {
                    for word in 0..block.words {
                        out.missing[word] |= !present.word(block.first_word + word);
                    }
                }
                cast_slice(read_lanes(&column.values, block, copy))
            }
            Self::Constant(value) => {
                let copy = cast_slice_mut(&mut copy[..block.rows()]);
                copy.fill(value);
                copy
            }
        }
    }
}

/// `a <operation> b <operator> c`.
#[derive(Clone, Debug)]
pub struct Fused {
    operands: [Operand; 3],
    operation: Operation,
    operator: Operator,
}

impl Fused {
    /// The instruction for a formula, if that has its shape.
    pub fn new(graph: &Graph, root: Id) -> Option<Self> {
        let node = &graph.nodes()[root.0];
        let (&Operation::Compare(operator), &[left, right]) = (&node.operation, &node.operands[..])
        else {
            return None;
        };
        Self::of_sides(graph, left, operator, right)
            .or_else(|| Self::of_sides(graph, right, operator.flipped(), left))
    }

    fn of_sides(graph: &Graph, computed: Id, operator: Operator, plain: Id) -> Option<Self> {
        let node = &graph.nodes()[computed.0];
        let (
            Operation::Add | Operation::Subtract | Operation::Multiply | Operation::Divide,
            &[a, b],
        ) = (&node.operation, &node.operands[..])
        else {
            return None;
        };
        let [a, b, c] = [a, b, plain].map(|id| Operand::of(graph, id));
        Some(Self {
            operands: [a?, b?, c?],
            operation: node.operation.clone(),
            operator,
        })
    }

    /// Tests a block, and leaves the result in the first register.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        inputs: &dyn Inputs,
        block: &Block,
        [out, copy_a, copy_b, copy_c]: &mut [Register; REGISTERS],
    ) {
        out.missing = [0; BLOCK_WORDS];
        let a = self.operands[0].read(inputs, block, &mut copy_a.values, out);
        let b = self.operands[1].read(inputs, block, &mut copy_b.values, out);
        let c = self.operands[2].read(inputs, block, &mut copy_c.values, out);
        out.valid = out.missing.map(|word| !word);
        let gaps = cast_slice_mut(&mut out.errors);
        match self.operation {
            Operation::Add => find_gaps([a, b, c], gap_after(Near::plus), gaps),
            Operation::Subtract => find_gaps([a, b, c], gap_after(Near::minus), gaps),
            Operation::Multiply => find_gaps([a, b, c], Near::product_gap, gaps),
            _ => find_gaps([a, b, c], gap_after(Near::divided_by), gaps),
        }
        decide_by_gaps(simd, self.operator, block.rows(), out);
    }
}

/// The gap from the result of an operation on two floats to a third.
#[inline(always)]
fn gap_after(apply: impl Fn(Near, Near) -> Near) -> impl Fn(f64, f64, f64) -> f64 {
    #[inline(always)]
    move |a, b, c| apply(Near::of_float(a), Near::of_float(b)).gap_to(Near::of_float(c))
}

#[inline(always)]
fn find_gaps([a, b, c]: [&[f64]; 3], gap_of: impl Fn(f64, f64, f64) -> f64, gaps: &mut [f64]) {
    for (((gap, &a), &b), &c) in gaps.iter_mut().zip(a).zip(b).zip(c) {
        *gap = gap_of(a, b, c);
    }
}

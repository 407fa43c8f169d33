//! The instructions that some results of a graph need, in order, with a register for each value.
//!
//! A register is used again as soon as its value has been read for the last time. **An instruction
//! never writes to one of its own operands.**

use super::{
    graph::{Graph, Id},
    operation::{Operation, Sort},
};

/// `register = operation(operands)`.
#[derive(Clone, Debug)]
pub struct Step {
    pub operation: Operation,
    /// The registers that it reads.
    pub operands: Vec<usize>,
    /// The register that it writes.
    pub register: usize,
    pub sort: Sort,
    /// Whether it reads or makes text.
    pub has_text: bool,
}

/// A list of instructions.
#[derive(Clone, Debug, Default)]
pub struct Tape {
    pub steps: Vec<Step>,
    /// The number of registers that they use.
    pub registers: usize,
    /// The registers that hold the results at the end.
    pub results: Vec<usize>,
}

impl Tape {
    /// The instructions that compute `roots`.
    pub fn new(graph: &Graph, roots: &[Id]) -> Self {
        let is_needed = graph.needed_by(roots);
        let needed = || {
            let nodes = graph.nodes().iter().enumerate();
            nodes.filter(|(index, _)| is_needed[*index])
        };
        let mut reads_left = vec![0usize; is_needed.len()];
        for id in needed().flat_map(|(_, node)| &node.operands).chain(roots) {
            reads_left[id.0] += 1;
        }

        let mut tape = Self::default();
        let mut register_of = vec![0; is_needed.len()];
        let mut free = Vec::new();
        for (index, node) in needed() {
            let register = free.pop().unwrap_or(tape.registers);
            tape.registers = tape.registers.max(register + 1);
            register_of[index] = register;
            tape.steps.push(Step {
                operation: node.operation.clone(),
                operands: node.operands.iter().map(|id| register_of[id.0]).collect(),
                register,
                sort: node.sort,
                has_text: node.sort == Sort::Bytes
                    || node
                        .operands
                        .iter()
                        .any(|&id| graph.sort(id) == Sort::Bytes),
            });
            for id in &node.operands {
                reads_left[id.0] -= 1;
                if reads_left[id.0] == 0 {
                    free.push(register_of[id.0]);
                }
            }
        }
        tape.results = roots.iter().map(|id| register_of[id.0]).collect();
        tape
    }

    /// Whether any instruction is of some kind.
    pub fn has(&self, is_wanted: impl Fn(&Operation) -> bool) -> bool {
        self.steps.iter().any(|step| is_wanted(&step.operation))
    }
}

//! Compiles a condition to register bytecode: the bound tree, ordered by cost and flattened.
//!
//! A register holds the running `and` or `or` of one chain. A chain inside it takes the next
//! register, and frees that when it is folded in. So a program needs as many registers as it is
//! deep, and its result is in register 0. For `a and (b or c)`:
//!
//! ```text
//! Open r0 and        r0 = true
//! Test r0 and a      r0 = r0 and a
//! Open r1 or         r1 = false
//! Test r1 or  b      r1 = r1 or b
//! Test r1 or  c      r1 = r1 or c
//! Fold r0 and        r0 = r0 and r1
//! ```
//!
//! **Every instruction works on the innermost open chain.** Both interpreters rely on that, and the
//! compiler verifies it.

use tamis_core::{
    Result,
    schema::Schema,
    types::{FloatOrder, PhysicalType, type_info},
};

use crate::{
    bind::bind,
    condition::{Condition, Connective},
    kernel::Kernel,
    predicate::{BoundPredicate, BoundTree},
};

/// The number of a register, which is also the depth of its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u16);

impl Register {
    /// The register of the outermost chain.
    const RESULT: Self = Self(0);

    /// Its number.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The register of a chain inside this one.
    fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// One step of a program. Each names the register that it writes, and that register's connective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Starts a chain: sets the register to true for `and`, and to false for `or`.
    Open(Register, Connective),
    /// Runs the kernel at this position in [`Program::kernels`], and folds its result in.
    Test(Register, Connective, u32),
    /// Ends the chain in the next register, and folds its result in.
    Fold(Register, Connective),
}

// Large operands belong in the kernels, so that instructions stay cheap to copy.
const _: () = assert!(size_of::<Instruction>() == 8);

/// A condition that is compiled for one schema. It prints as its bytecode.
#[derive(Clone, Debug)]
pub struct Program {
    schema: Schema,
    instructions: Vec<Instruction>,
    kernels: Vec<Kernel>,
    registers: usize,
    columns: Vec<usize>,
}

/// A bound tree in which each predicate has a kernel, and each chain has its cheapest terms first.
struct Term {
    /// The rough cost of evaluating one row.
    cost: u64,
    kind: TermKind,
}

enum TermKind {
    Leaf(Kernel),
    Chain(Connective, Vec<Term>),
}

impl Program {
    /// Binds a condition to a schema, and compiles it.
    pub fn compile(condition: &Condition, schema: &Schema, order: FloatOrder) -> Result<Self> {
        let mut program = Self {
            schema: schema.clone(),
            instructions: Vec::new(),
            kernels: Vec::new(),
            registers: 0,
            columns: Vec::new(),
        };
        let root = program.lower(bind(condition, schema, order)?);
        match root.kind {
            TermKind::Chain(connective, terms) => {
                program.emit_chain(Register::RESULT, connective, terms);
            }
            TermKind::Leaf(_) => program.emit_chain(Register::RESULT, Connective::And, vec![root]),
        }
        program.columns = distinct_columns(&program.kernels);
        assert!(
            program.is_well_formed(),
            "the compiler made a malformed program"
        );
        Ok(program)
    }

    /// The schema that it is bound to.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The bytecode.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// A kernel for each predicate, in the order in which they run.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The number of registers that it needs.
    pub fn registers(&self) -> usize {
        self.registers
    }

    /// The columns that it reads, in increasing order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The physical type of a predicate's first column.
    pub(crate) fn physical_type(&self, predicate: &BoundPredicate) -> PhysicalType {
        let field = &self.schema.fields()[predicate.columns()[0]];
        type_info(field.data_type()).physical_type
    }

    /// Chooses the kernels, and sorts each chain so that its costly terms see the fewest rows.
    fn lower(&self, tree: BoundTree) -> Term {
        match tree {
            BoundTree::Leaf(predicate) => {
                let physical_type = self.physical_type(&predicate);
                let kernel = Kernel::new(predicate, physical_type);
                Term {
                    cost: kernel.cost(physical_type).per_row.into(),
                    kind: TermKind::Leaf(kernel),
                }
            }
            BoundTree::Chain(connective, terms) => {
                let mut terms: Vec<Term> = terms.into_iter().map(|term| self.lower(term)).collect();
                terms.sort_by_key(|term| term.cost);
                Term {
                    cost: terms.iter().map(|term| term.cost).sum(),
                    kind: TermKind::Chain(connective, terms),
                }
            }
        }
    }

    /// Appends the instructions that leave the result of a chain in `register`.
    fn emit_chain(&mut self, register: Register, connective: Connective, terms: Vec<Term>) {
        self.registers = self.registers.max(register.index() + 1);
        self.instructions
            .push(Instruction::Open(register, connective));
        for term in terms {
            match term.kind {
                TermKind::Leaf(kernel) => {
                    let position = self.kernels.len() as u32;
                    self.instructions
                        .push(Instruction::Test(register, connective, position));
                    self.kernels.push(kernel);
                }
                TermKind::Chain(inner_connective, inner_terms) => {
                    self.emit_chain(register.next(), inner_connective, inner_terms);
                    self.instructions
                        .push(Instruction::Fold(register, connective));
                }
            }
        }
    }

    /// Whether every instruction works on the innermost open chain, with operands that exist.
    fn is_well_formed(&self) -> bool {
        let mut open_chains = Vec::new();
        for &instruction in &self.instructions {
            let operand_exists = match instruction {
                Instruction::Open(_, connective) => {
                    open_chains.push(connective);
                    open_chains.len() <= self.registers
                }
                Instruction::Test(_, _, kernel) => (kernel as usize) < self.kernels.len(),
                Instruction::Fold(..) => open_chains.pop().is_some(),
            };
            let (Instruction::Open(register, connective)
            | Instruction::Test(register, connective, _)
            | Instruction::Fold(register, connective)) = instruction;
            let is_innermost = open_chains.len() == register.index() + 1
                && open_chains.last() == Some(&connective);
            if !operand_exists || !is_innermost {
                return false;
            }
        }
        open_chains.len() == 1
    }
}

fn distinct_columns(kernels: &[Kernel]) -> Vec<usize> {
    let mut columns = Vec::new();
    for kernel in kernels {
        columns.extend_from_slice(kernel.test.columns());
    }
    columns.sort_unstable();
    columns.dedup();
    columns
}

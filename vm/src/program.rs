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
//! A chain may instead be stored, for a formula to read or as one of several outputs. For
//! `if(a, x, y) > 0`:
//!
//! ```text
//! Open  r0 and       r0 = true
//! Begin r1 and       r1 = true
//! Test  r1 and a     r1 = r1 and a
//! Store r1 s0        s0 = r1
//! Test  r0 and f     r0 = r0 and f, where the formula f reads s0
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
    bind::{Scope, bind},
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

/// One step of a program. Each names the register that it works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Starts a chain: sets the register to true for `and`, and to false for `or`.
    Open(Register, Connective),
    /// Runs the kernel at this position in [`Program::kernels`], and folds its result in.
    Test(Register, Connective, u32),
    /// Ends the chain in the next register, and folds its result in.
    Fold(Register, Connective),
    /// Like `Open`, for a chain that is to be stored. Its false rows are needed too.
    Begin(Register, Connective),
    /// Ends the chain that `Begin` started in this register, and copies its result to a slot.
    Store(Register, u32),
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
    slots: usize,
    columns: Vec<usize>,
}

/// A bound tree in which each predicate has a kernel, and each chain has its cheapest terms first.
struct Term {
    /// The rough cost of evaluating one row.
    cost: u64,
    kind: TermKind,
}

enum TermKind {
    /// A predicate, and the conditions that it reads.
    Leaf(Kernel, Vec<Term>),
    Chain(Connective, Vec<Term>),
}

impl Term {
    /// Its connective and its terms. A predicate is a chain of one term.
    fn into_chain(self) -> (Connective, Vec<Term>) {
        match self.kind {
            TermKind::Chain(connective, terms) => (connective, terms),
            TermKind::Leaf(..) => (Connective::And, vec![self]),
        }
    }
}

impl Program {
    /// Binds a condition to a schema, and compiles it.
    pub fn compile(condition: &Condition, schema: &Schema, order: FloatOrder) -> Result<Self> {
        Self::compile_in(condition, &Scope::new(schema, order))
    }

    /// Binds a condition in a scope, and compiles it.
    pub fn compile_in(condition: &Condition, scope: &Scope) -> Result<Self> {
        let mut program = Self::empty(&scope.source);
        let (connective, terms) = program.lower(bind(condition, scope)?).into_chain();
        program.emit(Instruction::Open(Register::RESULT, connective));
        program.emit_terms(Register::RESULT, connective, terms, 0);
        Ok(program.finished())
    }

    /// Compiles several conditions into one program, which has an output for each. It is run with
    /// [`Machine::run_each`](crate::machine::Machine::run_each).
    pub fn compile_each(conditions: &[Condition], scope: &Scope) -> Result<Self> {
        let trees = conditions.iter().map(|condition| bind(condition, scope));
        Ok(Self::with_outputs(
            trees.collect::<Result<_>>()?,
            &scope.source,
        ))
    }

    /// The program that stores the result of each tree, in order.
    pub(crate) fn with_outputs(trees: Vec<BoundTree>, schema: &Schema) -> Self {
        let mut program = Self::empty(schema);
        let outputs = trees.into_iter().map(|tree| program.lower(tree)).collect();
        program.emit(Instruction::Open(Register::RESULT, Connective::And));
        program.emit_stored(Register::RESULT.next(), outputs, 0);
        program.finished()
    }

    fn empty(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            instructions: Vec::new(),
            kernels: Vec::new(),
            registers: 0,
            slots: 0,
            columns: Vec::new(),
        }
    }

    fn finished(mut self) -> Self {
        self.columns = distinct_columns(&self.kernels);
        assert!(
            self.is_well_formed(),
            "the compiler made a malformed program"
        );
        self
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

    /// The number of results that it stores at once.
    pub(crate) fn slots(&self) -> usize {
        self.slots
    }

    /// The columns that it reads, in increasing order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The physical type of a predicate's first column. A formula may have none.
    pub(crate) fn physical_type(&self, predicate: &BoundPredicate) -> PhysicalType {
        match predicate.columns().first() {
            Some(&column) => type_info(self.schema.fields()[column].data_type()).physical_type,
            None => PhysicalType::Bit,
        }
    }

    /// Chooses the kernels, and sorts each chain so that its costly terms see the fewest rows.
    fn lower(&self, tree: BoundTree) -> Term {
        match tree {
            BoundTree::Leaf(predicate) => {
                let physical_type = self.physical_type(&predicate);
                let kernel = Kernel::new(predicate, physical_type);
                Term {
                    cost: kernel.cost(physical_type).per_row.into(),
                    kind: TermKind::Leaf(kernel, Vec::new()),
                }
            }
            BoundTree::Formula(formula, conditions) => {
                let inner: Vec<Term> = conditions
                    .into_iter()
                    .map(|tree| self.lower(tree))
                    .collect();
                let cost =
                    u64::from(formula.cost()) + inner.iter().map(|term| term.cost).sum::<u64>();
                let kernel = Kernel::new(BoundPredicate::Formula(formula), PhysicalType::Bit);
                Term {
                    cost,
                    kind: TermKind::Leaf(kernel, inner),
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

    fn emit(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Open(register, _) | Instruction::Begin(register, _) => {
                self.registers = self.registers.max(register.index() + 1);
            }
            Instruction::Store(_, slot) => self.slots = self.slots.max(slot as usize + 1),
            Instruction::Test(..) | Instruction::Fold(..) => {}
        }
        self.instructions.push(instruction);
    }

    /// Appends the instructions that fold some terms into the chain in `register`. They may use the
    /// slots from `free_slot` on.
    fn emit_terms(
        &mut self,
        register: Register,
        connective: Connective,
        terms: Vec<Term>,
        free_slot: u32,
    ) {
        for term in terms {
            match term.kind {
                TermKind::Leaf(mut kernel, conditions) => {
                    self.emit_stored(register.next(), conditions, free_slot);
                    if let BoundPredicate::Formula(formula) = &mut kernel.test {
                        formula.first_slot = free_slot as usize;
                    }
                    self.emit(Instruction::Test(
                        register,
                        connective,
                        self.kernels.len() as u32,
                    ));
                    self.kernels.push(kernel);
                }
                TermKind::Chain(inner_connective, inner_terms) => {
                    self.emit(Instruction::Open(register.next(), inner_connective));
                    self.emit_terms(register.next(), inner_connective, inner_terms, free_slot);
                    self.emit(Instruction::Fold(register, connective));
                }
            }
        }
    }

    /// Appends the instructions that store each of some conditions, in the slots from `first_slot`.
    fn emit_stored(&mut self, register: Register, conditions: Vec<Term>, first_slot: u32) {
        for (slot, condition) in (first_slot..).zip(conditions) {
            let (connective, terms) = condition.into_chain();
            self.emit(Instruction::Begin(register, connective));
            self.emit_terms(register, connective, terms, slot);
            self.emit(Instruction::Store(register, slot));
        }
    }

    /// Whether every instruction works on the innermost open chain, with operands that exist.
    fn is_well_formed(&self) -> bool {
        let mut open_chains = Vec::new();
        for &instruction in &self.instructions {
            let operand_exists = match instruction {
                Instruction::Open(_, connective) | Instruction::Begin(_, connective) => {
                    open_chains.push(connective);
                    open_chains.len() <= self.registers
                }
                Instruction::Test(_, _, kernel) => (kernel as usize) < self.kernels.len(),
                Instruction::Fold(..) => open_chains.pop().is_some(),
                Instruction::Store(register, slot) => {
                    open_chains.pop();
                    if open_chains.len() != register.index() || slot as usize >= self.slots {
                        return false;
                    }
                    continue;
                }
            };
            let (Instruction::Open(register, connective)
            | Instruction::Test(register, connective, _)
            | Instruction::Begin(register, connective)
            | Instruction::Fold(register, connective)) = instruction
            else {
                continue;
            };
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

//! Register bytecode: a bound tree, ordered by cost and flattened.
//!
//! A register holds the running `and` or `or` of one chain. A chain inside it takes the next
//! register and frees it when it is folded in, so a program needs as many registers as it is deep.

use std::fmt;

use crate::{
    bind::{Bound, Test, bind},
    condition::{Condition, Connective},
    kernel::Kernel,
    ranges::Ranges,
};
use tamis_core::{
    Result,
    error::excerpt,
    name::Name,
    schema::Schema,
    text,
    types::{DataType, FloatOrder, PhysicalType, key_float, key_range, traits},
    value::Cell,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u16);

impl Register {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// Starts a chain: true for `and`, false for `or`.
    Open(Register, Connective),
    /// Runs a kernel from the pool, and folds its answer in.
    Test(Register, Connective, u32),
    /// Folds in the next register.
    Fold(Register, Connective),
}

const _: () = assert!(size_of::<Instruction>() == 8);

#[derive(Clone, Debug)]
pub struct Program {
    schema: Schema,
    instructions: Vec<Instruction>,
    kernels: Vec<Kernel>,
    registers: usize,
    columns: Vec<usize>,
}

/// A bound tree with kernels, and its cost.
enum Lowered {
    Test(Kernel),
    Chain(Connective, Vec<(u64, Lowered)>),
}

impl Program {
    pub fn compile(condition: &Condition, schema: &Schema, order: FloatOrder) -> Result<Self> {
        let (instructions, kernels, columns) = Default::default();
        let mut program = Self {
            schema: schema.clone(),
            instructions,
            kernels,
            registers: 0,
            columns,
        };
        match program.lower(bind(condition, schema, order)?) {
            (_, Lowered::Chain(connective, terms)) => program.emit(Register(0), connective, terms),
            test => program.emit(Register(0), Connective::And, vec![test]),
        }
        program.columns = program
            .kernels
            .iter()
            .flat_map(|kernel| kernel.test.columns())
            .copied()
            .collect();
        program.columns.sort_unstable();
        program.columns.dedup();
        assert!(program.verify(), "the compiler made a malformed program");
        Ok(program)
    }

    fn physical_type(&self, test: &Test) -> PhysicalType {
        traits(self.schema.fields()[test.columns()[0]].data_type()).physical_type
    }

    fn lower(&self, bound: Bound) -> (u64, Lowered) {
        match bound {
            Bound::Test(test) => {
                let lane = self.physical_type(&test);
                let kernel = Kernel::new(test, lane);
                (kernel.name_and_cost(lane).1.into(), Lowered::Test(kernel))
            }
            Bound::Chain(connective, terms) => {
                let mut terms: Vec<_> = terms.into_iter().map(|term| self.lower(term)).collect();
                terms.sort_by_key(|(cost, _)| *cost);
                (
                    terms.iter().map(|(cost, _)| cost).sum(),
                    Lowered::Chain(connective, terms),
                )
            }
        }
    }

    fn emit(&mut self, register: Register, connective: Connective, terms: Vec<(u64, Lowered)>) {
        self.registers = self.registers.max(register.index() + 1);
        self.instructions
            .push(Instruction::Open(register, connective));
        for (_, term) in terms {
            match term {
                Lowered::Test(kernel) => {
                    self.instructions.push(Instruction::Test(
                        register,
                        connective,
                        self.kernels.len() as u32,
                    ));
                    self.kernels.push(kernel);
                }
                Lowered::Chain(inner, terms) => {
                    self.emit(Register(register.0 + 1), inner, terms);
                    self.instructions
                        .push(Instruction::Fold(register, connective));
                }
            }
        }
    }

    /// Whether every instruction works on the innermost open chain, with operands that exist.
    fn verify(&self) -> bool {
        let mut open = Vec::new();
        let each = self.instructions.iter().all(|&instruction| {
            let (register, connective, exists) = match instruction {
                Instruction::Open(register, connective) => {
                    open.push(connective);
                    (register, connective, open.len() <= self.registers)
                }
                Instruction::Test(register, connective, kernel) => {
                    (register, connective, (kernel as usize) < self.kernels.len())
                }
                Instruction::Fold(register, connective) => {
                    (register, connective, open.pop().is_some())
                }
            };
            exists && open.len() == register.index() + 1 && open.last() == Some(&connective)
        });
        each && open.len() == 1
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn registers(&self) -> usize {
        self.registers
    }

    /// The columns that it tests, in order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn describe(&self, test: &Test) -> String {
        let field = &self.schema.fields()[test.columns()[0]];
        let (name, data_type) = (Name(field.name()), field.data_type());
        let not = |negated: &bool| if *negated { "not " } else { "" };
        match test {
            Test::Keys(_, ranges) => format!("{name} in {}", describe_keys(ranges, data_type)),
            Test::Texts(_, ranges) => format!("{name} in {}", describe_texts(ranges)),
            Test::Pattern {
                pattern, negated, ..
            } => format!("{name} {}{pattern}", not(negated)),
            Test::Pair {
                columns,
                pair,
                negated,
            } => {
                let symbol =
                    [["=", "!="], ["<", ">="]][usize::from(pair.less)][usize::from(*negated)];
                format!(
                    "{name} {symbol} {}",
                    Name(self.schema.fields()[columns[1]].name())
                )
            }
            Test::Presence { present, .. } => format!("{name} is {}missing", not(present)),
            Test::Intersects(_, corners) => {
                format!("{name} may meet {corners:?} (coarse: decides whole row groups)")
            }
        }
    }
}

fn describe_set(mut parts: impl Iterator<Item = String>) -> String {
    let shown: Vec<String> = parts.by_ref().take(6).collect();
    let more = parts.next().map_or("", |_| ", …");
    format!("{{{}{more}}}", shown.join(", "))
}

fn describe_keys(ranges: &Ranges<i128>, data_type: DataType) -> String {
    let lane = traits(data_type).physical_type;
    let keys = key_range(lane);
    let show = |key: i128| match lane {
        PhysicalType::F64 => text::to_string(Cell::Float(key_float(key as i64)), DataType::Float64),
        _ => text::to_string(Cell::Int(key), data_type),
    };
    describe_set(ranges.spans().map(|(start, end)| {
        let (first, last) = (
            *start.unwrap_or(keys.start()),
            end.map_or(*keys.end(), |end| end - 1),
        );
        let [from, to] =
            [start.map(|_| first), end.map(|_| last)].map(|key| key.map(show).unwrap_or_default());
        if first == last {
            show(first)
        } else {
            format!("{from}..{}{to}", if end.is_some() { "=" } else { "" })
        }
    }))
}

fn describe_texts(ranges: &Ranges<Vec<u8>>) -> String {
    let show = |text: Option<&Vec<u8>>| {
        text.map(|text| format!("'{}'", excerpt(text, 40)))
            .unwrap_or_default()
    };
    describe_set(ranges.spans().map(|(start, end)| {
        match (start, end.and_then(|end| end.split_last())) {
            (Some(text), Some((0, before))) if text == before => show(start),
            _ => format!("{}..{}", show(start), show(end)),
        }
    }))
}

/// One instruction on each line.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, &instruction) in self.instructions.iter().enumerate() {
            write!(f, "{number:>4}  ")?;
            match instruction {
                Instruction::Open(Register(r), connective) => {
                    writeln!(f, "set  r{r}  {}", connective == Connective::And)
                }
                Instruction::Fold(Register(r), connective) => {
                    writeln!(f, "{:<3}  r{r}  r{}", connective.word(), r + 1)
                }
                Instruction::Test(Register(r), connective, kernel) => {
                    let kernel = &self.kernels[kernel as usize];
                    let (method, _) = kernel.name_and_cost(self.physical_type(&kernel.test));
                    let test = excerpt(self.describe(&kernel.test).as_bytes(), 400);
                    writeln!(f, "{:<3}  r{r}  {method:<10} {test}", connective.word())
                }
            }?;
        }
        Ok(())
    }
}

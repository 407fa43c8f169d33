//! Evaluates a formula on a batch. Each block of rows goes through the lanes that suit the formula,
//! and the rows that those leave undecided are computed exactly, one at a time.
//!
//! Integer lanes are the quickest and decide ties, so they come first. But to read a float as an
//! integer costs a division, so a test on floats starts with the estimate. A `Float64` that the
//! integers cannot give is tried in pairs of floats.

use std::{collections::HashMap, fmt};

use tamis_core::{
    Result, bits,
    bits::WORD_ROWS,
    budget::{Budget, Buffer},
    column::Column,
    dictionary::PerEntry,
    dispatch,
    name::Name,
    schema::Schema,
    simd::{Level, Simd},
    types::{DataType, type_info},
    value::Cell,
};
use tamis_units::exact::MAX_EXACT_INTEGER;

use super::{
    estimate::Estimate,
    exact,
    fixed::Fixed,
    fused::{self, Fused},
    graph::{Graph, Id},
    intervals, lanes,
    operation::{Operation, Sort},
    output::Output,
    precise::Precise,
    ratio::without_division,
    real::Real,
    register::{BLOCK_WORDS, Block, Inputs, Mask, Register, keep},
    scalar::{Reading, Scalar},
    tape::Tape,
    text_lanes::TextRegisters,
};
use crate::{
    checkpoint::Checkpoint,
    entries::EntryTruths,
    kernel::{KernelId, Search, Searchers},
    statistics::{ColumnStatistics, PruneDecision},
};

/// The rough cost of one instruction for one row, in lanes and one row at a time.
const LANE_COST: u32 = 4;
const ROW_COST: u32 = 60;

/// The work of one instruction for one row alone. A small result can come from large operands, so
/// this is well above the usual time.
const STEP_WORK: usize = 256;

/// The work of writing or searching one byte of text.
const TEXT_WORK: usize = 16;

/// Fewer rows than this are computed one at a time sooner than their block is in pairs of floats.
const MIN_PRECISE_ROWS: usize = 8;

/// The memory in which one thread evaluates formulas. It grows when a formula first needs it.
pub struct Workspace {
    registers: Buffer<Register>,
    /// For each stored condition, the mask of its true rows and then that of its false rows.
    pub(crate) stored: Buffer<u64>,
    /// The rows of tests that the lanes have left to exact arithmetic.
    pub(crate) exact_rows: u64,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) texts: TextRegisters,
    /// The results of each predicate for the latest dictionary of its column.
    pub(crate) entry_truths: HashMap<KernelId, PerEntry<Option<EntryTruths>>>,
}

impl Workspace {
    /// A workspace that holds no memory yet.
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            registers: Buffer::new(budget),
            stored: Buffer::new(budget),
            exact_rows: 0,
            checkpoint: Checkpoint::default(),
            texts: TextRegisters::new(budget),
            entry_truths: HashMap::new(),
        }
    }
}

struct BatchInputs<'a, 'c> {
    /// The formula's columns, each after its position, which ascend.
    columns: Vec<(usize, Column<'c>)>,
    /// The masks of the formula's conditions, of `words` each.
    stored: &'a [u64],
    words: usize,
}

impl Inputs for BatchInputs<'_, '_> {
    fn column(&self, column: usize) -> Column<'_> {
        let place = self.columns.partition_point(|&(own, _)| own < column);
        self.columns[place].1
    }

    fn condition(&self, number: usize) -> [&[u64]; 2] {
        [0, 1].map(|mask| &self.stored[(2 * number + mask) * self.words..][..self.words])
    }
}

/// A kind of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tier {
    Fixed,
    Estimate,
}

/// An expression that is ready to run.
#[derive(Clone, Debug)]
pub struct Formula {
    tape: Tape,
    /// The same without division, for integer lanes.
    fixed_tape: Tape,
    /// The same as one instruction of the estimate, if it has that shape.
    fused: Option<Fused>,
    /// The lanes to try, in order.
    tiers: Vec<Tier>,
    /// Whether pairs of floats can compute it.
    has_precise_lanes: bool,
    columns: Vec<usize>,
    has_conditions: bool,
    /// Where the machine stores the result of its first nested condition. The others follow.
    pub(crate) first_slot: usize,
}

impl Formula {
    /// The formula that computes `root`.
    pub(crate) fn new(graph: &Graph, root: Id) -> Self {
        let tape = Tape::new(graph, &[root]);
        let fixed_tape = without_division(graph, root);
        let mut tiers = Vec::from_iter(fixed_tape.is_some().then_some(Tier::Fixed));
        let mut steps = tape.steps.iter();
        if graph.sort(root) == Sort::Bool
            && steps.all(|step| !step.has_text && Estimate::supports(&step.operation))
        {
            let reads_floats = tape.has(|op| matches!(op, Operation::Column(_, Reading::Float(_))));
            tiers.insert(if reads_floats { 0 } else { tiers.len() }, Tier::Estimate);
        }
        let mut steps = tape.steps.iter();
        let has_precise_lanes = graph.sort(root) == Sort::Number
            && steps.all(|step| !step.has_text && Precise::supports(&step.operation));
        let mut columns = Vec::new();
        for step in &tape.steps {
            if let Operation::Column(column, _) = step.operation
                && !columns.contains(&column)
            {
                columns.push(column);
            }
        }
        Self {
            has_conditions: tape.has(|operation| matches!(operation, Operation::Condition(_))),
            tape,
            fixed_tape: fixed_tape.unwrap_or_default(),
            fused: Fused::new(graph, root),
            tiers,
            has_precise_lanes,
            columns,
            first_slot: 0,
        }
    }

    /// The columns that it reads, apart from those of its nested conditions.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Whether it reads the result of a nested condition.
    pub(crate) fn has_conditions(&self) -> bool {
        self.has_conditions
    }

    /// The rough cost of one row.
    pub(crate) fn cost(&self) -> u32 {
        let has_text = self.tape.steps.iter().any(|step| step.has_text);
        let per_step = if self.tiers.is_empty() || has_text {
            ROW_COST
        } else {
            LANE_COST
        };
        per_step.saturating_mul(self.tape.steps.len() as u32)
    }

    /// The name of the first evaluator that it tries.
    pub(crate) fn method(&self) -> &'static str {
        match self.tiers.first() {
            Some(Tier::Fixed) => "integers",
            Some(Tier::Estimate) => "floats",
            None => "each row",
        }
    }

    /// Decides a test from the statistics of its columns.
    pub fn judge(
        &self,
        mut statistics_of: impl FnMut(usize) -> ColumnStatistics<'static>,
    ) -> PruneDecision {
        intervals::judge(&self.tape, &mut statistics_of)
    }

    /// Evaluates a test for the rows in `care`, whose columns must be loaded. It marks the rows
    /// that are true in `hits`, and those that are true or false in `known`.
    pub(crate) fn test<'c>(
        &self,
        level: Level,
        columns: &dyn Fn(usize) -> Column<'c>,
        workspace: &mut Workspace,
        care: &[u64],
        [hits, known]: [&mut [u64]; 2],
    ) -> Result<()> {
        self.make_room(workspace)?;
        let inputs = self.inputs(columns, &workspace.stored, care.len());
        let registers = &mut workspace.registers[..];
        let checkpoint = &mut workspace.checkpoint;
        let texts = &mut workspace.texts;
        hits.fill(0);
        known.fill(0);
        let mut exact_rows = 0;
        for mut block in blocks(care) {
            checkpoint.count(self.block_work() + std::mem::take(&mut texts.work) * TEXT_WORK)?;
            let words = block.first_word..block.first_word + block.words;
            let hits = &mut hits[words.clone()];
            let known = &mut known[words];
            for &tier in &self.tiers {
                if !block.is_wanted() {
                    break;
                }
                let result = self.run_lanes(tier, level, &inputs, &block, registers, texts);
                for word in 0..block.words {
                    hits[word] |= block.wanted[word] & result.surely(true, word);
                    known[word] |= block.wanted[word] & result.valid[word];
                    block.wanted[word] &= !result.known(word);
                }
            }
            let mut row_evaluator = RowEvaluator::new(&self.tape, &inputs, &mut texts.searchers);
            for row in bits::rows(&block.wanted) {
                exact_rows += 1;
                let value = row_evaluator.run(block.first_word * WORD_ROWS + row, checkpoint)?;
                if let Scalar::Bool(truth) = value {
                    bits::set(hits, row, *truth);
                    bits::set(known, row, true);
                }
            }
        }
        workspace.exact_rows += exact_rows;
        Ok(())
    }

    /// Computes values for some rows, whose columns must be loaded. It stops at the first row whose
    /// value does not fit the type, and returns that row and the value as text.
    pub(crate) fn compute<'c>(
        &self,
        level: Level,
        columns: &dyn Fn(usize) -> Column<'c>,
        workspace: &mut Workspace,
        output: &mut Output<'_>,
    ) -> Result<Option<(usize, String)>> {
        let wanted = output.target.rows;
        let reading = Reading::of(output.data_type);
        let range = type_info(output.data_type).range;
        let may_be_precise = self.has_precise_lanes
            && output.data_type == DataType::Float64
            && dispatch!(level, |simd| simd.has_fma());
        self.make_room(workspace)?;
        let inputs = self.inputs(columns, &workspace.stored, wanted.len());
        let registers = &mut workspace.registers[..];
        let checkpoint = &mut workspace.checkpoint;
        let texts = &mut workspace.texts;
        for mut block in blocks(wanted) {
            checkpoint.count(self.block_work() + std::mem::take(&mut texts.work) * TEXT_WORK)?;
            let mut has_lanes = self.tiers.contains(&Tier::Fixed);
            if has_lanes {
                self.run_lanes(Tier::Fixed, level, &inputs, &block, registers, texts);
                let done = self.store_lanes(registers, texts, &inputs, &block, output)?;
                keep(&mut block.wanted, done.map(|word| !word));
            }
            if may_be_precise && bits::count(&block.wanted) >= MIN_PRECISE_ROWS {
                let done = self.store_precisely(level, &inputs, &block, registers, texts, output);
                keep(&mut block.wanted, done.map(|word| !word));
                has_lanes = false;
            }
            let mut row_evaluator = RowEvaluator::new(&self.tape, &inputs, &mut texts.searchers);
            for lane in bits::rows(&block.wanted) {
                let row = block.first_word * WORD_ROWS + lane;
                let mut cell = None;
                if has_lanes && reading != Reading::Bytes {
                    cell = lane_cell(&self.fixed_tape, registers, lane, reading);
                }
                if cell.is_none() {
                    cell = exact_cell(row_evaluator.run(row, checkpoint)?, reading);
                }
                match cell {
                    Some(Cell::Bytes(bytes)) => {
                        let start = output.bytes.len();
                        output.bytes.extend(bytes)?;
                        output.target.set_span(row, start, output.bytes.len());
                    }
                    Some(Cell::Int(integer)) if range.contains(&integer) => {
                        output.target.set(row, Cell::Int(integer));
                    }
                    Some(Cell::Int(_)) | None => {
                        let value = row_evaluator.run(row, checkpoint)?;
                        return Ok(Some((row, value.to_string())));
                    }
                    Some(cell) => output.target.set(row, cell),
                }
            }
        }
        Ok(None)
    }

    /// Stores the results of the integer lanes in one loop, if they have one of the common forms.
    /// Returns the rows that need nothing more.
    fn store_lanes(
        &self,
        registers: &[Register],
        texts: &TextRegisters,
        inputs: &dyn Inputs,
        block: &Block,
        output: &mut Output<'_>,
    ) -> Result<Mask> {
        let results = &self.fixed_tape.results;
        let [top, bottom] = [results[0], results[results.len() - 1]].map(|at| &registers[at]);
        let mut valid = block.wanted;
        keep(&mut valid, top.valid);
        keep(&mut valid, bottom.valid);
        let first = block.first_word * WORD_ROWS;
        let is_exact_float = |side: &Register, other: &Register| {
            side.magnitude.saturating_mul(other.denominator as u64) <= MAX_EXACT_INTEGER
        };
        match output.data_type {
            // Both sides are exact as floats, so the division rounds once.
            DataType::Float64 if is_exact_float(top, bottom) && is_exact_float(bottom, top) => {
                let (floats, _) = output.target.parts::<f64>();
                for row in bits::rows(&valid) {
                    let numerator = top.values[row] * bottom.denominator;
                    let denominator = bottom.values[row] * top.denominator;
                    floats[first + row] = numerator as f64 / denominator as f64;
                }
            }
            DataType::Int64
                if top.denominator == 1 && bottom.denominator == 1 && bottom.magnitude == 1 =>
            {
                let (integers, _) = output.target.parts::<i64>();
                for row in bits::rows(&valid) {
                    integers[first + row] = top.values[row];
                }
            }
            data_type if Reading::of(data_type) == Reading::Bytes => {
                let (spans, _) = output.target.parts::<[u32; 2]>();
                let texts = texts.texts(results[0], top, inputs, block);
                texts.copy(&valid, &mut spans[first..], output.bytes)?;
            }
            _ => return Ok(top.missing),
        }
        Ok(mark_present(output, block, valid, top))
    }

    /// Computes floats in pairs, and stores those that are sure. Returns the rows that need nothing
    /// more.
    fn store_precisely(
        &self,
        level: Level,
        inputs: &dyn Inputs,
        block: &Block,
        registers: &mut [Register],
        texts: &mut TextRegisters,
        output: &mut Output<'_>,
    ) -> Mask {
        let tape = &self.tape;
        dispatch!(level, |simd| {
            lanes::run::<Precise, _>(simd, tape, inputs, block, registers, texts);
            Precise::round(simd, &mut registers[tape.results[0]], block.rows());
        });
        let result = &registers[tape.results[0]];
        let mut valid = block.wanted;
        keep(&mut valid, result.valid);
        let (floats, _) = output.target.parts::<i64>();
        let floats = &mut floats[block.first_word * WORD_ROWS..];
        for row in bits::rows(&valid) {
            floats[row] = result.values[row];
        }
        mark_present(output, block, valid, result)
    }

    /// The work of running its lanes on one block.
    fn block_work(&self) -> usize {
        self.tape.steps.len() * BLOCK_WORDS * WORD_ROWS
    }

    /// Gives a workspace the registers that its lanes need.
    fn make_room(&self, workspace: &mut Workspace) -> Result<()> {
        let registers = self.tape.registers.max(self.fixed_tape.registers) + 1;
        let registers = registers.max(self.fused.as_ref().map_or(0, |_| fused::REGISTERS));
        let has_lanes = !self.tiers.is_empty() || self.has_precise_lanes;
        if has_lanes && workspace.registers.len() < registers {
            workspace.registers.resize(registers, Register::EMPTY)?;
        }
        Ok(())
    }

    fn inputs<'a, 'c>(
        &self,
        columns: &dyn Fn(usize) -> Column<'c>,
        stored: &'a [u64],
        words: usize,
    ) -> BatchInputs<'a, 'c> {
        let mut columns = Vec::from_iter(self.columns.iter().map(|&own| (own, columns(own))));
        columns.sort_unstable_by_key(|&(position, _)| position);
        BatchInputs {
            columns,
            stored: &stored[2 * words * self.first_slot..],
            words,
        }
    }

    /// Runs one kind of lanes on a block, and returns the register of the first result.
    fn run_lanes<'r>(
        &self,
        tier: Tier,
        level: Level,
        inputs: &dyn Inputs,
        block: &Block,
        registers: &'r mut [Register],
        texts: &mut TextRegisters,
    ) -> &'r Register {
        if let (Tier::Estimate, Some(fused)) = (tier, &self.fused)
            && let Some(own) = registers.first_chunk_mut()
        {
            dispatch!(level, |simd| fused.run(simd, inputs, block, own));
            return &registers[0];
        }
        let tape = match tier {
            Tier::Fixed => {
                let tape = &self.fixed_tape;
                dispatch!(level, |simd| lanes::run::<Fixed, _>(
                    simd, tape, inputs, block, registers, texts
                ));
                tape
            }
            Tier::Estimate => {
                let tape = &self.tape;
                dispatch!(level, |simd| lanes::run::<Estimate, _>(
                    simd, tape, inputs, block, registers, texts
                ));
                tape
            }
        };
        &registers[tape.results[0]]
    }

    /// One line for each instruction, such as `v2 = subtract v0 v1`.
    pub(crate) fn lines(&self, schema: &Schema) -> impl Iterator<Item = String> {
        self.tape.steps.iter().map(move |step| {
            let operation: &dyn fmt::Display = match step.operation {
                Operation::Column(column, Reading::Length) => {
                    &format!("length {}", Name(schema.fields()[column].name()))
                }
                Operation::Column(column, _) => &Name(schema.fields()[column].name()),
                Operation::Condition(number) => &format!("s{}", self.first_slot + number),
                _ => &step.operation,
            };
            let operands = step.operands.iter().map(|register| format!(" v{register}"));
            format!(
                "v{} = {operation}{}",
                step.register,
                String::from_iter(operands)
            )
        })
    }
}

/// Marks the `valid` rows of a block as present. Gives them, and those that `result` has as missing.
fn mark_present(output: &mut Output<'_>, block: &Block, valid: Mask, result: &Register) -> Mask {
    let present = &mut output.target.present[block.first_word..];
    for (present, valid) in present.iter_mut().zip(valid) {
        *present |= valid;
    }
    std::array::from_fn(|word| valid[word] | result.missing[word])
}

/// The blocks of a batch that have a wanted row.
fn blocks(wanted: &[u64]) -> impl Iterator<Item = Block> {
    let blocks = wanted
        .chunks(BLOCK_WORDS)
        .enumerate()
        .map(|(index, words)| Block {
            first_word: index * BLOCK_WORDS,
            words: words.len(),
            wanted: std::array::from_fn(|word| words.get(word).copied().unwrap_or(0)),
        });
    blocks.filter(Block::is_wanted)
}

/// The cell for one row of the integer lanes, if they are sure of it.
#[inline]
fn lane_cell(
    tape: &Tape,
    registers: &[Register],
    lane: usize,
    reading: Reading,
) -> Option<Cell<'static>> {
    let is_set = |mask: &[u64]| mask[lane / WORD_ROWS] >> (lane % WORD_ROWS) & 1 == 1;
    let top = &registers[tape.results[0]];
    let bottom = &registers[*tape.results.last()?];
    if !is_set(&top.valid) || !is_set(&bottom.valid) {
        return None;
    }
    if reading == Reading::Bool {
        return Some(Cell::Int(is_set(&top.truth).into()));
    }
    let numerator = top.values[lane].checked_mul(bottom.denominator)?;
    let denominator = bottom.values[lane].checked_mul(top.denominator)?;
    match reading {
        Reading::Scaled(scale) => {
            let power = 10i64.checked_pow(scale)?;
            if power == denominator {
                return Some(Cell::Int(numerator.into()));
            }
            let factor = (power % denominator == 0).then(|| power / denominator)?;
            Some(Cell::Int(i128::from(numerator) * i128::from(factor)))
        }
        // Both sides are exact as floats, so the division rounds once.
        _ => (numerator.unsigned_abs().max(denominator as u64) <= MAX_EXACT_INTEGER)
            .then(|| Cell::Float(numerator as f64 / denominator as f64)),
    }
}

/// The cell for an exact value, unless it has no such cell.
fn exact_cell<'a>(value: &'a Scalar<'_>, reading: Reading) -> Option<Cell<'a>> {
    Some(match (value, reading) {
        (Scalar::Missing, _) => Cell::Missing,
        (Scalar::Bool(truth), _) => Cell::Int((*truth).into()),
        (Scalar::Bytes(bytes), _) => Cell::Bytes(bytes),
        (Scalar::Number(number), Reading::Scaled(scale)) => {
            Cell::Int(number.times(&Real::whole(10i128.pow(scale))).to_integer()?)
        }
        (Scalar::Number(number), _) => {
            // Adding zero removes the sign of a zero, which the lanes do not keep.
            let float = number.nearest() + 0.0;
            if float.is_finite() != number.is_finite() {
                return None;
            }
            Cell::Float(if float.is_nan() { f64::NAN } else { float })
        }
    })
}

/// Runs a tape on one row at a time. It allocates nothing until the first.
struct RowEvaluator<'a> {
    tape: &'a Tape,
    inputs: &'a dyn Inputs,
    /// The column of each instruction that reads one, in order.
    columns: Vec<Column<'a>>,
    registers: Vec<Scalar<'a>>,
    searchers: &'a mut Searchers,
    /// The search for the tape's pattern. Any other pattern is a condition of its own.
    search: Option<Search<'a>>,
}

impl<'a> RowEvaluator<'a> {
    fn new(tape: &'a Tape, inputs: &'a dyn Inputs, searchers: &'a mut Searchers) -> Self {
        Self {
            tape,
            inputs,
            columns: Vec::new(),
            registers: Vec::new(),
            searchers,
            search: None,
        }
    }

    fn run(&mut self, row: usize, checkpoint: &mut Checkpoint) -> Result<&Scalar<'a>> {
        self.registers.resize(self.tape.registers, Scalar::Missing);
        let mut columns_read = 0;
        for step in &self.tape.steps {
            self.registers[step.register] = match &step.operation {
                Operation::Column(column, reading) => {
                    if columns_read == self.columns.len() {
                        self.columns.push(self.inputs.column(*column));
                    }
                    columns_read += 1;
                    reading.scalar(self.columns[columns_read - 1].cell(row))
                }
                Operation::Condition(number) => {
                    let masks = self.inputs.condition(*number);
                    match masks.map(|mask| bits::Bits::from_words(mask).get(row)) {
                        [false, false] => Scalar::Missing,
                        [is_true, _] => Scalar::Bool(is_true),
                    }
                }
                Operation::Matches(pattern) => match &self.registers[step.operands[0]] {
                    Scalar::Bytes(text) => {
                        let start = || pattern.search(self.searchers);
                        Scalar::Bool(self.search.get_or_insert_with(start).matches(text))
                    }
                    _ => Scalar::Missing,
                },
                operation => exact::apply(operation, step.operands.len(), |index| {
                    &self.registers[step.operands[index]]
                }),
            };
            match &self.registers[step.register] {
                Scalar::Number(Real::Big(_)) => checkpoint.check_now()?,
                Scalar::Bytes(text) => checkpoint.count(STEP_WORK + text.len())?,
                _ => checkpoint.count(STEP_WORK)?,
            }
        }
        Ok(&self.registers[self.tape.results[0]])
    }
}

impl Drop for RowEvaluator<'_> {
    fn drop(&mut self) {
        if let Some(search) = self.search.take() {
            search.finish(self.searchers);
        }
    }
}

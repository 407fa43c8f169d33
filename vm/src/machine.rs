//! The interpreter: it runs a program over one batch, and asks for values only where a row is still
//! undecided.

use crate::{
    bind::Test,
    condition::Connective,
    kernel::{Kernel, all_or_none},
    program::{Instruction, Program},
};
use tamis_core::{
    Result,
    bits::words_for,
    budget::{Budget, Buffer},
    column::Column,
    dispatch,
    simd::Level,
};

/// The most rows in a batch: its registers and a few of its columns then fit the first two levels
/// of cache.
pub const BATCH_ROWS: usize = 4096;

/// One batch of rows, whose columns are decoded on demand.
pub trait ColumnProvider {
    fn rows(&self) -> usize;

    /// Makes at least the `wanted` rows of a column readable, until the next batch.
    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()>;

    /// A column with a slot for every row. Rows that were not loaded hold arbitrary values.
    fn column(&self, column: usize) -> Column<'_>;

    /// Answers a test. A source that has a quicker way than through the values overrides this.
    fn test(&mut self, ask: KernelCall<'_>) -> Result<()> {
        ask.answer(self)
    }
}

/// A test to answer for the rows in `care`: whether each is `known`, and if so whether the test
/// holds (`hits`).
pub struct KernelCall<'a> {
    /// The kernel's place in its program, if that is the scan's own filter.
    pub id: Option<usize>,
    pub kernel: &'a Kernel,
    pub level: Level,
    pub care: &'a [u64],
    pub hits: &'a mut [u64],
    pub known: &'a mut [u64],
}

impl KernelCall<'_> {
    /// Answers from the values.
    pub fn answer<S: ColumnProvider + ?Sized>(self, supply: &mut S) -> Result<()> {
        if matches!(self.kernel.test, Test::Intersects(..)) {
            self.answer_all(true);
            return Ok(());
        }
        let columns = self.kernel.test.columns();
        columns
            .iter()
            .try_for_each(|&column| supply.load(column, self.care))?;
        let (left, right) = (
            supply.column(columns[0]),
            supply.column(columns[columns.len() - 1]),
        );
        self.known.fill(!0);
        for column in &[left, right][..columns.len()] {
            column
                .present
                .inspect(|present| present.intersect(self.known));
        }
        match self.kernel.test {
            Test::Presence { present, .. } => {
                for (hit, known) in self.hits.iter_mut().zip(self.known) {
                    (*hit, *known) = (*known ^ all_or_none(!present), !0);
                }
            }
            _ => self
                .kernel
                .run(self.level, left.values, right.values, self.care, self.hits),
        }
        Ok(())
    }

    pub fn answer_all(self, truth: bool) {
        self.hits.fill(all_or_none(truth));
        self.known.fill(!0);
    }
}

/// Some rows of columns that are all there already.
pub struct Loaded<'a> {
    pub columns: &'a [Column<'a>],
    pub first: usize,
    pub rows: usize,
}

impl ColumnProvider for Loaded<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn load(&mut self, _: usize, _: &[u64]) -> Result<()> {
        Ok(())
    }

    fn column(&self, column: usize) -> Column<'_> {
        self.columns[column].skip(self.first)
    }
}

/// What a run is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvalMode {
    /// The true rows of a scan's own filter. A row that can no longer be true is left alone.
    Keep,
    /// The true rows and the false rows.
    Truth,
}

/// Registers. Each is three masks: the rows that are true, those that are false, and those that
/// still matter.
pub struct Machine {
    level: Level,
    words: Buffer<u64>,
}

impl Machine {
    /// Registers for programs that need up to `registers`, on batches of up to `rows`.
    pub fn new(registers: usize, rows: usize, level: Level, budget: &Budget) -> Result<Self> {
        Ok(Self {
            level,
            words: Buffer::filled(budget, (3 * registers + 2) * words_for(rows), 0)?,
        })
    }

    /// The `live` rows that are true, and for [`EvalMode::Truth`] those that are false.
    pub fn run<S: ColumnProvider + ?Sized>(
        &mut self,
        program: &Program,
        supply: &mut S,
        goal: EvalMode,
        live: &[u64],
    ) -> Result<[&[u64]; 2]> {
        let (level, rows) = (self.level, supply.rows());
        let n = words_for(rows);
        let (answer, registers) = self.words.split_at_mut(2 * n);
        let (hits, known) = answer.split_at_mut(n);
        for &instruction in program.instructions() {
            match instruction {
                Instruction::Open(register, connective) => {
                    let (outer, own) = registers.split_at_mut(3 * n * register.index());
                    own[..n].fill(all_or_none(connective == Connective::And));
                    own[n..2 * n].fill(all_or_none(connective == Connective::Or));
                    match register.index() {
                        0 => own[2 * n..3 * n].copy_from_slice(live),
                        _ => own[2 * n..3 * n].copy_from_slice(&outer[outer.len() - n..]),
                    }
                }
                Instruction::Test(register, connective, id) => {
                    let own = &mut registers[3 * n * register.index()..][..3 * n];
                    let (care, id) = (&own[2 * n..], id as usize);
                    if care.iter().any(|&word| word != 0) {
                        let (kernel, id) = (
                            &program.kernels()[id],
                            (goal == EvalMode::Keep).then_some(id),
                        );
                        supply.test(KernelCall {
                            id,
                            kernel,
                            level,
                            care,
                            hits,
                            known,
                        })?;
                        let truths = hits
                            .iter()
                            .zip(&*known)
                            .map(|(hit, known)| (hit & known, !hit & known));
                        dispatch!(level, |_| fold(own, connective, goal, truths.clone()));
                    }
                }
                Instruction::Fold(register, connective) => {
                    let (own, inner) = registers[3 * n * register.index()..].split_at_mut(3 * n);
                    let truths = inner[..n]
                        .iter()
                        .copied()
                        .zip(inner[n..2 * n].iter().copied());
                    dispatch!(level, |_| fold(own, connective, goal, truths.clone()));
                }
            }
        }
        let (is_true, is_false) = registers[..2 * n].split_at_mut(n);
        for mask in [&mut *is_true, is_false] {
            mask.iter_mut()
                .zip(live)
                .for_each(|(word, live)| *word &= live);
        }
        Ok([is_true, is_false])
    }
}

/// Kleene's `and` or `or` of a register and a term's true and false rows, which are arbitrary
/// outside its care.
#[inline(always)]
fn fold(
    register: &mut [u64],
    connective: Connective,
    goal: EvalMode,
    term: impl Iterator<Item = (u64, u64)>,
) {
    let (is_true, rest) = register.split_at_mut(register.len() / 3);
    let (is_false, care) = rest.split_at_mut(is_true.len());
    let words = is_true.iter_mut().zip(is_false).zip(care).zip(term);
    match (connective, goal) {
        (Connective::And, EvalMode::Keep) => {
            words.for_each(|(((is_true, _), care), (term_true, _))| {
                *care &= term_true;
                *is_true = *care;
            })
        }
        (Connective::And, EvalMode::Truth) => {
            words.for_each(|(((is_true, is_false), care), (term_true, term_false))| {
                *is_true &= term_true;
                *is_false |= term_false & *care;
                *care &= !term_false;
            })
        }
        (Connective::Or, _) => {
            words.for_each(|(((is_true, is_false), care), (term_true, term_false))| {
                *is_true |= term_true & *care;
                *is_false &= term_false;
                *care &= !term_true;
            })
        }
    }
}

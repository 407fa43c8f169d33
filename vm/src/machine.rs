//! The interpreter. It runs a program over one batch, and asks for a column's values only in the
//! rows that are still undecided.
//!
//! A register is three masks, each with a bit for each row: the rows that are true, the rows that
//! are false, and the rows that are still undecided (`care`). A row that is neither true nor false
//! is unknown. Each term of a chain narrows `care`, so later terms read and decode less:
//!
//! ```text
//! a or b        care    is_true
//! Open          1111    0000
//! a = 1010      0101    1010       b is evaluated only for the second and the fourth row
//! b = ?1?0      0001    1110
//! ```
//!
//! **What a term says of a row outside `care` is arbitrary**, so folding must not let it through.

use tamis_core::{
    Result,
    bits::{self, words_for},
    budget::{Budget, Buffer},
    column::{Column, Values},
    dictionary::{CodedColumn, Dictionary},
    dispatch,
    simd::Level,
};

use crate::{
    checkpoint::Check,
    condition::Connective,
    entries::EntryTruths,
    formula::Workspace,
    kernel::{Kernel, all_or_none},
    predicate::BoundPredicate,
    program::{Instruction, Program, Register},
    statistics::PruneDecision,
};

/// The maximum number of rows in a batch. The registers and a few columns of such a batch fit the
/// first two levels of cache.
pub const BATCH_ROWS: usize = 4096;

/// The masks of a register: `is_true`, `is_false` and `care`, in that order.
const REGISTER_MASKS: usize = 3;

/// The masks for the result of a kernel: `hits` and `known`.
const RESULT_MASKS: usize = 2;

/// One batch of rows, whose columns are decoded on demand.
pub trait ColumnProvider {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// Makes at least the `wanted` rows of a column readable, until the next batch.
    fn load(&mut self, column: usize, wanted: &[u64]) -> Result<()>;

    /// A column with a slot for every row. Rows that were not loaded hold arbitrary values.
    fn column(&self, column: usize) -> Column<'_>;

    /// Makes the `wanted` rows of a column readable as codes, if the source has it as a dictionary.
    /// Says whether it has.
    fn load_codes(&mut self, _column: usize, _wanted: &[u64]) -> Result<bool> {
        Ok(false)
    }

    /// The codes of a column for which [`load_codes`](Self::load_codes) has said so.
    fn codes(&self, _column: usize) -> Option<CodedColumn<'_>> {
        None
    }

    /// Evaluates one predicate. A source overrides this if it has a quicker way than loading the
    /// values, such as a dictionary or statistics.
    fn test(&mut self, call: KernelCall<'_>) -> Result<()> {
        call.answer(self)
    }
}

/// A request to evaluate one predicate, with the masks that take the result.
pub struct KernelCall<'a> {
    /// The kernel's position in its program, if that program is the scan's own filter. A source may
    /// cache results under it.
    pub id: Option<usize>,
    /// The predicate, and the way to evaluate it.
    pub kernel: &'a Kernel,
    /// The instruction set to use.
    pub level: Level,
    /// The rows to evaluate. The result for any other row is arbitrary.
    pub care: &'a [u64],
    /// Takes the rows for which the predicate holds. A bit counts only if the row is `known`.
    pub hits: &'a mut [u64],
    /// Takes the rows for which the predicate is true or false, and not unknown.
    pub known: &'a mut [u64],
    workspace: &'a mut Workspace,
}

impl KernelCall<'_> {
    /// Loads the predicate's columns, and evaluates it on their values.
    pub fn answer<P: ColumnProvider + ?Sized>(mut self, provider: &mut P) -> Result<()> {
        if matches!(self.kernel.test, BoundPredicate::Intersects(..)) {
            self.set_all(true);
            return Ok(());
        }
        if let Some(column) = self.kernel.only_column()
            && provider.load_codes(column, self.care)?
            && let Some(codes) = provider.codes(column)
            && self.answer_by_entry(codes)?
        {
            return Ok(());
        }
        for &column in self.kernel.test.columns() {
            provider.load(column, self.care)?;
        }
        let provider = &*provider;
        self.answer_by_row(&|column| provider.column(column))
    }

    /// Looks up each row among the results for the entries of its dictionary. Says whether those
    /// were worth computing.
    fn answer_by_entry(&mut self, codes: CodedColumn<'_>) -> Result<bool> {
        let Self { kernel, level, .. } = *self;
        let rows = bits::count(self.care);
        let results = [&mut *self.hits, &mut *self.known];
        let answered = with_entry_truths(
            (kernel, level),
            (codes.dictionary, rows),
            self.workspace,
            |truths| {
                dispatch!(level, |simd| truths
                    .look_up(simd, codes, self.care, results))
            },
        )?;
        Ok(answered.is_some())
    }

    /// Evaluates the predicate on columns that are loaded.
    fn answer_by_row<'c>(self, column_at: &dyn Fn(usize) -> Column<'c>) -> Result<()> {
        if let BoundPredicate::Formula(formula) = &self.kernel.test {
            let results = [self.hits, self.known];
            return formula.test(self.level, column_at, self.workspace, self.care, results);
        }
        let columns = self.kernel.test.columns();
        // Unless the predicate is a pair, these are the same column.
        let left = column_at(columns[0]);
        let right = column_at(columns[columns.len() - 1]);
        self.known.fill(!0);
        for column in &[left, right][..columns.len()] {
            if let Some(present) = column.present {
                present.intersect(self.known);
            }
        }
        if let BoundPredicate::Presence { present, .. } = self.kernel.test {
            // `known` has the rows with a value, which is the result. That is never unknown.
            for (hit, known) in self.hits.iter_mut().zip(self.known) {
                *hit = *known ^ all_or_none(!present);
                *known = !0;
            }
        } else if let BoundPredicate::Pattern {
            pattern, negated, ..
        } = &self.kernel.test
            && let Values::Bytes(texts) = left.values
        {
            let Workspace {
                texts: registers,
                checkpoint,
                ..
            } = self.workspace;
            let mut search = pattern.search(&mut registers.searchers);
            search.run(self.level, texts, self.care, self.hits, checkpoint)?;
            search.finish(&mut registers.searchers);
            for hit in self.hits {
                *hit ^= all_or_none(*negated);
            }
        } else {
            self.kernel
                .run(self.level, left.values, right.values, self.care, self.hits);
        }
        Ok(())
    }

    /// Gives the same result for every row, without reading any.
    pub fn set_all(self, truth: bool) {
        self.hits.fill(all_or_none(truth));
        self.known.fill(!0);
    }
}

/// What `read` makes of the results of a kernel for the entries of a dictionary, of which so many more rows
/// are to be looked up, if those results are worth computing. They are kept until another dictionary comes.
fn with_entry_truths<T>(
    (kernel, level): (&Kernel, Level),
    (dictionary, rows): (Dictionary<'_>, usize),
    workspace: &mut Workspace,
    read: impl FnOnce(&EntryTruths) -> T,
) -> Result<Option<T>> {
    let mut latest = workspace
        .entry_truths
        .remove(&kernel.id)
        .unwrap_or_default();
    let found = latest.get(dictionary, rows, || {
        entry_truths(kernel, level, dictionary, workspace)
    })?;
    let result = found.and_then(|truths| truths.as_ref()).map(read);
    workspace.entry_truths.insert(kernel.id, latest);
    Ok(result)
}

/// The result of a kernel for each entry of the dictionary of its only column, if there is room.
fn entry_truths(
    kernel: &Kernel,
    level: Level,
    dictionary: Dictionary<'_>,
    workspace: &mut Workspace,
) -> Result<Option<EntryTruths>> {
    let budget = workspace.stored.budget().clone();
    EntryTruths::new(dictionary, &budget, |column, care, [hits, known]| {
        let call = KernelCall {
            id: None,
            kernel,
            level,
            care,
            hits,
            known,
            workspace,
        };
        call.answer_by_row(&|_| column)
    })
}

/// A batch that is a range of rows in columns that are already in memory.
pub struct InMemoryBatch<'a> {
    /// The whole columns.
    pub columns: &'a [Column<'a>],
    /// The row of those columns at which the batch starts.
    pub first: usize,
    /// The number of rows in the batch.
    pub rows: usize,
}

impl ColumnProvider for InMemoryBatch<'_> {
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

/// Which results a caller needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvalMode {
    /// Only the true rows, for a scan's own filter. A row is dropped as soon as it cannot be true,
    /// without finding out whether it is false or unknown.
    Keep,
    /// The true rows and the false rows.
    Truth,
}

/// The memory in which one thread runs programs.
pub struct Machine {
    pub(crate) level: Level,
    pub(crate) workspace: Workspace,
    /// The masks for a kernel's result, and then those of each register. Every mask has as many
    /// words as the current batch needs.
    words: Buffer<u64>,
}

impl Machine {
    /// A machine for programs with up to this many registers, on batches of up to this many rows.
    pub fn new(registers: usize, rows: usize, level: Level, budget: &Budget) -> Result<Self> {
        let masks = RESULT_MASKS + REGISTER_MASKS * registers;
        Ok(Self {
            level,
            workspace: Workspace::new(budget),
            words: Buffer::filled(budget, masks * words_for(rows), 0)?,
        })
    }

    /// The budget to which it charges its memory.
    pub(crate) fn budget(&self) -> &Budget {
        self.words.budget()
    }

    /// Makes it call `check` now and then within a batch, and fail when that does.
    pub fn checked_by(mut self, check: Check) -> Self {
        self.workspace.checkpoint.check = Some(check);
        self
    }

    /// How often it has had to test an expression for one row alone, which is much slower.
    pub fn exact_rows(&self) -> u64 {
        self.workspace.exact_rows
    }

    /// What a kernel may be on rows whose values are entries of `dictionary`, or perhaps missing. It is
    /// open unless the kernel depends on that column alone. Later batches find the results of the entries.
    pub fn judge_entries(
        &mut self,
        kernel: &Kernel,
        dictionary: Dictionary<'_>,
        may_be_missing: bool,
    ) -> Result<PruneDecision> {
        if kernel.only_column().is_none() {
            return Ok(PruneDecision::OPEN);
        }
        let decision = with_entry_truths(
            (kernel, self.level),
            (dictionary, dictionary.len),
            &mut self.workspace,
            |truths| truths.judge(may_be_missing),
        )?;
        Ok(decision.unwrap_or(PruneDecision::OPEN))
    }

    /// Runs a program on the `live` rows of a batch. Returns the mask of those that are true, and
    /// the mask of those that are false. The second is valid only for [`EvalMode::Truth`].
    pub fn run<P: ColumnProvider + ?Sized>(
        &mut self,
        program: &Program,
        provider: &mut P,
        mode: EvalMode,
        live: &[u64],
    ) -> Result<[&[u64]; 2]> {
        let level = self.level;
        let mask_words = words_for(provider.rows());
        let register_words = REGISTER_MASKS * mask_words;
        let (result, registers) = self.words.split_at_mut(RESULT_MASKS * mask_words);
        let (hits, known) = result.split_at_mut(mask_words);
        let stored_words = 2 * mask_words;
        if self.workspace.stored.len() < program.slots() * stored_words {
            self.workspace
                .stored
                .resize(program.slots() * stored_words, 0)?;
        }
        let outer_mode = mode;
        let mut mode = mode;
        // The register of the outermost chain that is to be stored, while there is one.
        let mut storing = None;
        for &instruction in program.instructions() {
            match instruction {
                Instruction::Begin(register, connective) => {
                    open_chain(registers, mask_words, register, connective, live);
                    storing.get_or_insert(register);
                    mode = EvalMode::Truth;
                }
                Instruction::Store(register, slot) => {
                    let result = &registers[register_words * register.index()..][..stored_words];
                    self.workspace.stored[slot as usize * stored_words..][..stored_words]
                        .copy_from_slice(result);
                    if storing
                        .take_if(|outermost| *outermost == register)
                        .is_some()
                    {
                        mode = outer_mode;
                    }
                }
                Instruction::Open(register, connective) => {
                    open_chain(registers, mask_words, register, connective, live);
                }
                Instruction::Test(register, connective, id) => {
                    let masks =
                        &mut registers[register_words * register.index()..][..register_words];
                    let care = &masks[2 * mask_words..];
                    if care.iter().all(|&word| word == 0) {
                        continue;
                    }
                    let id = id as usize;
                    self.workspace.checkpoint.count(provider.rows())?;
                    provider.test(KernelCall {
                        id: (mode == EvalMode::Keep).then_some(id),
                        kernel: &program.kernels()[id],
                        level,
                        care,
                        hits,
                        known,
                        workspace: &mut self.workspace,
                    })?;
                    let term = hits.iter().zip(&*known).map(|(hit, known)| Truth {
                        is_true: hit & known,
                        is_false: !hit & known,
                    });
                    dispatch!(level, |_| fold(masks, connective, mode, term.clone()));
                }
                Instruction::Fold(register, connective) => {
                    let (masks, inner) =
                        registers[register_words * register.index()..].split_at_mut(register_words);
                    let term = inner[..mask_words]
                        .iter()
                        .zip(&inner[mask_words..2 * mask_words])
                        .map(|(&is_true, &is_false)| Truth { is_true, is_false });
                    dispatch!(level, |_| fold(masks, connective, mode, term.clone()));
                }
            }
        }
        let (is_true, is_false) = registers[..2 * mask_words].split_at_mut(mask_words);
        intersect(is_true, live);
        intersect(is_false, live);
        Ok([is_true, is_false])
    }

    /// Runs a program from [`Program::compile_each`] on the `live` rows of a batch.
    pub fn run_each<P: ColumnProvider + ?Sized>(
        &mut self,
        program: &Program,
        provider: &mut P,
        live: &[u64],
    ) -> Result<Outputs<'_>> {
        self.run(program, provider, EvalMode::Truth, live)?;
        let stored = &mut self.workspace.stored[..2 * program.slots() * live.len()];
        for mask in stored.chunks_mut(live.len().max(1)) {
            intersect(mask, live);
        }
        Ok(Outputs {
            stored,
            mask_words: live.len(),
        })
    }
}

/// The results of a program that has several outputs.
pub struct Outputs<'a> {
    stored: &'a [u64],
    mask_words: usize,
}

impl Outputs<'_> {
    /// The rows in which the condition at this position is true, and those in which it is false.
    pub fn get(&self, output: usize) -> [&[u64]; 2] {
        [0, 1].map(|mask| &self.stored[(2 * output + mask) * self.mask_words..][..self.mask_words])
    }
}

/// The truth values of 64 rows. A row with neither bit set is unknown.
struct Truth {
    is_true: u64,
    is_false: u64,
}

/// Sets a register to the value of an empty chain. Its undecided rows are those of the enclosing
/// chain, or the `live` rows if there is none.
#[inline(always)]
fn open_chain(
    registers: &mut [u64],
    mask_words: usize,
    register: Register,
    connective: Connective,
    live: &[u64],
) {
    let (outer, masks) = registers.split_at_mut(REGISTER_MASKS * mask_words * register.index());
    masks[..mask_words].fill(all_or_none(connective.identity()));
    masks[mask_words..2 * mask_words].fill(all_or_none(!connective.identity()));
    let care = &mut masks[2 * mask_words..REGISTER_MASKS * mask_words];
    match register.index() {
        0 => care.copy_from_slice(live),
        // `care` is the last mask of the register before.
        _ => care.copy_from_slice(&outer[outer.len() - mask_words..]),
    }
}

/// Folds a term into a register with three-valued `and` or `or`, and removes the rows that this
/// decides from `care`. The term is arbitrary outside `care`.
#[inline(always)]
fn fold(
    register: &mut [u64],
    connective: Connective,
    mode: EvalMode,
    term: impl Iterator<Item = Truth>,
) {
    let (is_true, rest) = register.split_at_mut(register.len() / REGISTER_MASKS);
    let (is_false, care) = rest.split_at_mut(is_true.len());
    let words = is_true.iter_mut().zip(is_false).zip(care).zip(term);
    match (connective, mode) {
        // A row whose term is false or unknown cannot become true.
        (Connective::And, EvalMode::Keep) => {
            for (((is_true, _), care), term) in words {
                *care &= term.is_true;
                *is_true = *care;
            }
        }
        // A row whose term is unknown stays undecided, because a later term may make it false.
        (Connective::And, EvalMode::Truth) => {
            for (((is_true, is_false), care), term) in words {
                *is_true &= term.is_true;
                *is_false |= term.is_false & *care;
                *care &= !term.is_false;
            }
        }
        (Connective::Or, _) => {
            for (((is_true, is_false), care), term) in words {
                *is_true |= term.is_true & *care;
                *is_false &= term.is_false;
                *care &= !term.is_true;
            }
        }
    }
}

#[inline(always)]
fn intersect(mask: &mut [u64], other: &[u64]) {
    for (word, other) in mask.iter_mut().zip(other) {
        *word &= other;
    }
}

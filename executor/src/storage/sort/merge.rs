//! The second phase of a sort: merges sorted runs.

use std::{cmp::Ordering, hint::select_unpredictable, ops::Range, sync::Arc};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    vector::Pick,
};

use super::{
    format::Ties,
    picked::{KeyedBlock, Picked},
};
use crate::storage::store::Store;

/// A store of rows, and a store of their keys. A block of one has the same rows as that of the other.
pub type Sorted = [Arc<Store>; 2];

/// Some blocks of a pair of stores, whose rows are in order. There is at least one.
#[derive(Clone)]
pub struct SortedRun {
    pub stores: Sorted,
    pub blocks: Range<u64>,
}

/// Reads one run during a merge.
struct RunReader {
    /// Its blocks after the current one.
    rest: SortedRun,
    block: Arc<KeyedBlock>,
    /// The next row of that block.
    row: usize,
    /// The place of the block among the sources of the current picks, once it is one of them.
    source: Option<u32>,
}

impl RunReader {
    /// The tail of the key of its next row.
    #[inline(always)]
    fn tail(&self) -> &[u8] {
        self.block.keys.vector(0).text(self.row)
    }

    /// Whether a row of its block repeats the key of the row before, which has this number.
    #[inline(always)]
    fn is_repeat(&self, row: usize, number: u64) -> bool {
        let keys = &self.block.keys;
        keys.origins().get(row) == Some(&number) && keys.vector(0).text(row).is_empty()
    }
}

/// The next row of a run: the number of its key, and the position of its reader.
#[derive(Clone, Copy)]
struct Head {
    number: u64,
    run: usize,
}

impl Head {
    /// That of a run without rows, which comes after every other.
    const ENDED: Self = Self {
        number: u64::MAX,
        run: usize::MAX,
    };
}

/// Reads several runs as one.
pub struct Merger {
    readers: Buffer<RunReader>,
    /// A tournament. The first is the winner, and each other is the loser of one match. The head of
    /// run `r` of `n` first plays at `(n + r) / 2`, and the winner at `m` goes on to `m / 2`.
    heads: Buffer<Head>,
    ties: Ties,
}

impl Merger {
    /// Picks end after this many blocks have, since they keep those in memory.
    const MAX_ENDED_BLOCKS: usize = 2;

    pub(super) fn new(runs: &[SortedRun], ties: Ties, budget: &Budget) -> Result<Self> {
        let count = runs.len();
        let mut merger = Self {
            readers: Buffer::with_capacity(budget, count)?,
            heads: Buffer::filled(budget, count.max(1), Head::ENDED)?,
            ties,
        };
        let mut winners = Buffer::filled(budget, 2 * count.max(1), Head::ENDED)?;
        for (position, run) in runs.iter().enumerate() {
            let mut rest = run.clone();
            let block = KeyedBlock::read(&run.stores, rest.blocks.start, budget)?;
            rest.blocks.start += 1;
            winners[count + position] = Head {
                number: block.keys.origins()[0],
                run: position,
            };
            merger.readers.push(RunReader {
                rest,
                block,
                row: 0,
                source: None,
            })?;
        }
        for place in (1..count).rev() {
            (winners[place], merger.heads[place]) =
                merger.play(winners[2 * place], winners[2 * place + 1]);
        }
        merger.heads[0] = winners[1];
        Ok(merger)
    }

    /// Replaces `picked` with up to `max_rows` next rows of the order, and says whether there were any.
    pub fn pick(&mut self, max_rows: usize, picked: &mut Picked) -> Result<bool> {
        picked.clear();
        for reader in self.readers.iter_mut() {
            reader.source = None;
        }
        let mut ended_blocks = 0;
        let mut last_run = usize::MAX;
        while picked.picks.len() < max_rows
            && ended_blocks < Self::MAX_ENDED_BLOCKS
            && let Some(reader) = self.readers.get_mut(self.heads[0].run)
        {
            let run = self.heads[0].run;
            let source = match reader.source {
                Some(source) => source,
                None => {
                    picked.sources.push(reader.block.clone())?;
                    *reader.source.insert(picked.sources.len() as u32 - 1)
                }
            };
            // A run that has won twice is likely to go on, so it gives all its rows before the next run's.
            let mut count = 1;
            if run == last_run {
                let later = &reader.block.keys.origins()[reader.row + 1..];
                let bound = runner_up(&self.heads, run);
                let wanted = later.iter().take(max_rows - picked.picks.len() - 1);
                count += wanted.take_while(|&&number| number < bound).count();
            }
            last_run = run;
            let number = reader.block.keys.origins()[reader.row + count - 1];
            let room = max_rows - picked.picks.len();
            while count < room && reader.is_repeat(reader.row + count, number) {
                count += 1;
            }
            let rows = reader.row as u32..(reader.row + count) as u32;
            let picks = rows.map(|row| Pick { source, row });
            picked.picks.room(count)?.extend(picks);
            reader.row += count;
            if reader.row == reader.block.keys.rows()
                && let Some(number) = reader.rest.blocks.next()
            {
                reader.block =
                    KeyedBlock::read(&reader.rest.stores, number, picked.picks.budget())?;
                reader.row = 0;
                reader.source = None;
                ended_blocks += 1;
            }
            if reader.is_repeat(reader.row, number) {
                self.heads[0].number = number;
                continue;
            }
            let mut head = match reader.block.keys.origins().get(reader.row) {
                Some(&number) => Head { number, run },
                None => Head::ENDED,
            };
            let mut place = (self.readers.len() + run) / 2;
            while place > 0 {
                (head, self.heads[place]) = self.play(head, self.heads[place]);
                place /= 2;
            }
            self.heads[0] = head;
        }
        Ok(!picked.picks.is_empty())
    }

    /// The head that comes first, and the other. Which it is cannot be predicted, so that takes no branch.
    #[inline(always)]
    fn play(&self, left: Head, right: Head) -> (Head, Head) {
        let mut is_left_first = left.number < right.number;
        if left.number == right.number {
            let mut order = Ordering::Equal;
            if self.ties.needs_tail(left.number)
                && let Some(left) = self.readers.get(left.run)
                && let Some(right) = self.readers.get(right.run)
            {
                order = left.tail().cmp(right.tail());
            }
            is_left_first = order.then(left.run.cmp(&right.run)).is_lt();
        }
        let pick = |first: Head, second: Head| Head {
            number: select_unpredictable(is_left_first, first.number, second.number),
            run: select_unpredictable(is_left_first, first.run, second.run),
        };
        (pick(left, right), pick(right, left))
    }
}

/// The least number among the heads that have lost to that of the winning `run`.
fn runner_up(heads: &[Head], run: usize) -> u64 {
    let mut least = u64::MAX;
    let mut place = (heads.len() + run) / 2;
    while place > 0 {
        least = least.min(heads[place].number);
        place /= 2;
    }
    least
}

//! Puts the rows that a sort holds in the order of their keys.
//!
//! Rows are ordered by a *word* of their first value: a number, the rank of a code, or seven bytes of a
//! text. Those with equal words are then ordered by the next word, which is more of that text, or
//! comes from the next value. So no comparison reads a column.
//!
//! The first words are divided into ranges, and each thread orders the rows of one range.

use std::{mem, ops::Range};

use tamis_core::{
    Result,
    budget::{Budget, Buffer},
    column::Column,
    types::PhysicalType,
    value::Cell,
    vector::Pick,
};

use super::{
    format::{KeyFormat, KeyPart, LAST_PREFIX, leading_word},
    held_column::{ColumnReader, HeldColumn},
};
use crate::runtime::{context::Context, parallel};

/// What ordering takes for each row: its entry, and a copy of that.
pub const SORT_BYTES_PER_ROW: usize = 2 * size_of::<SortEntry>();

/// The bytes of a text in one word. The last byte is for their number.
const WORD_TEXT_BYTES: usize = 7;

/// Texts that are still tied after so many words are compared whole.
const MAX_TEXT_WORDS: usize = 32;

/// Each range reads all the first words, so more would gain nothing.
const MAX_RANGES: usize = 16;

/// The ranges are chosen from so many first words.
const SAMPLE_ROWS: usize = 1024;

/// Words are counted, and not compared, if they span at most so many numbers, and so many for each row.
const MAX_COUNTED_SPAN: u64 = 1 << 16;
const MAX_SPAN_PER_ROW: u64 = 4;

/// A row that is being ordered: its word, its block and its row, from the highest bits down. So the
/// order of the integers is the order of the sort.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SortEntry(u128);

impl SortEntry {
    fn new(word: u64, pick: Pick) -> Self {
        let place = u64::from(pick.source) << u32::BITS | u64::from(pick.row);
        Self(u128::from(word) << u64::BITS | u128::from(place))
    }

    fn word(self) -> u64 {
        (self.0 >> u64::BITS) as u64
    }

    fn pick(self) -> Pick {
        Pick {
            source: (self.0 >> u32::BITS) as u32,
            row: self.0 as u32,
        }
    }
}

/// Where the words of some rows come from.
#[derive(Clone, Copy, Default)]
struct Level {
    /// The value of the key.
    part: usize,
    /// The bytes of a text that come before the word, and the words that it has taken to pass them.
    depth: usize,
    words: usize,
    /// Whether the words are ranks, which are equal only if the values are.
    is_ranked: bool,
}

/// One value of the key.
struct KeyColumn<'a> {
    part: &'a KeyPart,
    reader: ColumnReader<'a>,
    /// If every row has a code, the rank of each.
    ranks: Option<Buffer<u16>>,
}

impl KeyColumn<'_> {
    /// The word of a row. That of a text has seven bytes from `depth` on, and then one more than their
    /// number, which is 9 if the text goes on: `"ab"` is `0x6162_0000_0000_0003`.
    #[inline(always)]
    fn word(&self, row: Pick, depth: usize) -> u64 {
        if let Some(ranks) = &self.ranks {
            return ranks[usize::from(self.reader.code(row))].into();
        }
        match self.reader.cell(row) {
            Cell::Bytes(text) => {
                let rest = text.get(depth..).unwrap_or_default();
                let mark = rest.len().min(WORD_TEXT_BYTES + 1) as u64 + 1;
                self.part.directed(leading_word(rest) & !0xff | mark)
            }
            cell => self.part.prefix(cell),
        }
    }

    /// Whether rows that share this word may have different values.
    fn may_differ(&self, word: u64) -> bool {
        match self.part.physical_type {
            _ if self.ranks.is_some() => false,
            PhysicalType::Bytes => self.part.directed(word) as u8 == WORD_TEXT_BYTES as u8 + 2,
            PhysicalType::I128 => word == 0 || word == LAST_PREFIX,
            _ => word == LAST_PREFIX,
        }
    }

    /// The number of bytes from `depth` on that the texts of some rows have in common, and whether
    /// those are all that they have.
    fn shared_bytes(&self, entries: &[SortEntry], depth: usize) -> (usize, bool) {
        let rest_of = |entry: &SortEntry| match self.reader.cell(entry.pick()) {
            Cell::Bytes(text) => text.get(depth..).unwrap_or_default(),
            _ => &[],
        };
        let first = rest_of(&entries[0]);
        let mut shared = first;
        let mut are_equal = true;
        for rest in entries[1..].iter().map(rest_of) {
            if !rest.starts_with(shared) {
                shared = &shared[..shared_len(shared, rest)];
            }
            are_equal &= rest.len() == first.len() && shared.len() == first.len();
            if shared.is_empty() && !are_equal {
                break;
            }
        }
        (shared.len(), are_equal)
    }

    /// Orders rows by their whole values, and gives them their ranks as words.
    fn rank(&self, entries: &mut [SortEntry]) {
        let cell_of = |entry: &SortEntry| self.reader.cell(entry.pick());
        let compare =
            |left: &SortEntry, right: &SortEntry| self.part.compare(cell_of(left), cell_of(right));
        entries.sort_unstable_by(|left, right| compare(left, right).then(left.cmp(right)));
        let ties = entries.chunk_by_mut(|left, right| compare(left, right).is_eq());
        for (rank, tied) in (0..).zip(ties) {
            for entry in tied {
                *entry = SortEntry::new(rank, entry.pick());
            }
        }
    }
}

/// The number of first bytes in which two texts agree.
fn shared_len(left: &[u8], right: &[u8]) -> usize {
    let words = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0);
    let start = 8 * words.take_while(|(left, right)| left == right).count();
    let bytes = left[start..].iter().zip(&right[start..]);
    start + bytes.take_while(|(left, right)| left == right).count()
}

/// The rank of each of the first `count` values of a column. Values that sort alike have the same.
fn ranks_of(values: Column<'_>, part: &KeyPart, budget: &Budget) -> Result<Buffer<u16>> {
    let count = values.values.capacity();
    let cell_of = |code: u16| values.cell(code.into());
    let keyed = (0..count as u16).map(|code| Ok((part.prefix(cell_of(code)), code)));
    let mut keyed = Buffer::collect(budget, keyed)?;
    let compare = |left: &(u64, u16), right: &(u64, u16)| {
        let by_value = || part.compare(cell_of(left.1), cell_of(right.1));
        left.0.cmp(&right.0).then_with(by_value)
    };
    keyed.sort_unstable_by(compare);
    let mut ranks = Buffer::filled(budget, count, 0)?;
    for (rank, tied) in keyed
        .chunk_by(|left, right| compare(left, right).is_eq())
        .enumerate()
    {
        for &(_, code) in tied {
            ranks[usize::from(code)] = rank as u16;
        }
    }
    Ok(ranks)
}

/// All the rows of some blocks, in the order of their keys. `starts` has the number of the first row of
/// each block, and then that of all rows.
pub fn order(
    format: &KeyFormat,
    columns: &[&HeldColumn],
    starts: &[u32],
    threads: usize,
    context: &Context,
) -> Result<Buffer<Pick>> {
    let budget = &context.budget;
    let mut keys = Vec::new();
    for (part, column) in format.parts.iter().zip(columns) {
        let ranks = column.coded().map(|(_, own)| ranks_of(own, part, budget));
        keys.push(KeyColumn {
            part,
            reader: column.reader(starts),
            ranks: ranks.transpose()?,
        });
    }
    let words = first_words(keys.first(), starts, threads, budget)?;
    let bounds = range_bounds(&words, threads.min(MAX_RANGES));
    let mut ranges = parallel::map(bounds, threads, &|bounds| {
        let mut entries = Buffer::new(budget);
        list_entries(&words, starts, bounds, &mut entries)?;
        Ok(entries)
    })?;
    let count = words.len();
    drop(words);
    parallel::for_each(ranges.iter_mut().collect(), threads, &|entries| {
        context.check()?;
        sort_entries(entries, &keys, budget)
    })?;
    let mut picks = Buffer::with_capacity(budget, count)?;
    for entries in ranges {
        let sorted = entries.iter().map(|entry| entry.pick());
        picks.room(entries.len())?.extend(sorted);
    }
    Ok(picks)
}

/// The first word of each row.
fn first_words(
    key: Option<&KeyColumn<'_>>,
    starts: &[u32],
    threads: usize,
    budget: &Budget,
) -> Result<Buffer<u64>> {
    let mut words = Buffer::filled(budget, starts[starts.len() - 1] as usize, 0)?;
    let Some(key) = key else {
        return Ok(words);
    };
    let mut rest = &mut words[..];
    let mut blocks = Vec::new();
    for (source, bounds) in (0..).zip(starts.windows(2)) {
        let (own, later) = rest.split_at_mut((bounds[1] - bounds[0]) as usize);
        blocks.push((source, own));
        rest = later;
    }
    parallel::for_each(blocks, threads, &|(source, words)| {
        for (row, word) in (0..).zip(words) {
            *word = key.word(Pick { source, row }, 0);
        }
        Ok(())
    })?;
    Ok(words)
}

/// The least and the greatest word of up to `count` ranges, which have about as many rows each.
fn range_bounds(words: &[u64], count: usize) -> Vec<[u64; 2]> {
    let step = words.len().div_ceil(SAMPLE_ROWS).max(1);
    let mut sample = Vec::from_iter(words.iter().copied().step_by(step));
    sample.sort_unstable();
    let mut bounds = vec![[0, u64::MAX]];
    for number in 1..count.min(sample.len()) {
        let wanted = number * sample.len() / count;
        // Rows with one word stay together, so the range ends before them or after them.
        let before = sample.partition_point(|&word| word < sample[wanted]);
        let after = sample.partition_point(|&word| word <= sample[wanted]);
        let end = if wanted - before <= after - wanted {
            before
        } else {
            after
        };
        if let (Some(&least), Some(last)) = (sample.get(end), bounds.last_mut())
            && least > last[0]
        {
            last[1] = least - 1;
            bounds.push([least, u64::MAX]);
        }
    }
    bounds
}

/// Fills `entries` with the rows whose words lie within some bounds.
fn list_entries(
    words: &[u64],
    starts: &[u32],
    [least, greatest]: [u64; 2],
    entries: &mut Buffer<SortEntry>,
) -> Result<()> {
    let is_own = |word: u64| word.wrapping_sub(least) <= greatest - least;
    let count = words.iter().filter(|&&word| is_own(word)).count();
    entries.resize(count + 1, SortEntry::default())?;
    let out = &mut entries[..];
    let mut len = 0;
    for (source, bounds) in (0..).zip(starts.windows(2)) {
        for (row, &word) in (0..).zip(&words[bounds[0] as usize..bounds[1] as usize]) {
            // Every row is written, and is overwritten by the next unless it is wanted.
            out[len] = SortEntry::new(word, Pick { source, row });
            len += usize::from(is_own(word));
        }
    }
    entries.truncate(count);
    Ok(())
}

/// Orders entries that have their first words.
fn sort_entries(entries: &mut [SortEntry], keys: &[KeyColumn<'_>], budget: &Budget) -> Result<()> {
    let mut sorter = WordSorter {
        copy: Buffer::new(budget),
        counts: Buffer::new(budget),
    };
    sorter.sort(entries)?;
    // Stretches that are in the order of their words, and whose ties are still to be broken.
    let mut stretches = Buffer::new(budget);
    if !keys.is_empty() {
        stretches.push((0..entries.len(), Level::default()))?;
    }
    while let Some((stretch, level)) = stretches.last_mut() {
        let level = *level;
        let is_final = level.part + 1 == keys.len() && keys[level.part].ranks.is_some();
        let tie = if is_final {
            None
        } else {
            next_tie(entries, stretch)
        };
        let Some(tie) = tie else {
            stretches.truncate(stretches.len() - 1);
            continue;
        };
        let tied = &mut entries[tie.clone()];
        if let Some(next) = next_words(tied, level, keys) {
            sorter.sort(tied)?;
            stretches.push((tie, next))?;
        }
    }
    Ok(())
}

/// Takes the first two or more entries with one word from a stretch, and all that come before them.
fn next_tie(entries: &[SortEntry], stretch: &mut Range<usize>) -> Option<Range<usize>> {
    let mut pairs = entries[stretch.clone()].windows(2);
    let start = stretch.start + pairs.position(|pair| pair[0].word() == pair[1].word())?;
    let word = entries[start].word();
    let rest = entries[start..stretch.end].iter();
    stretch.start = start + rest.take_while(|entry| entry.word() == word).count();
    Some(start..stretch.start)
}

/// Gives tied entries their next words, and says where those come from. `None` means that their keys
/// are equal.
fn next_words(tied: &mut [SortEntry], level: Level, keys: &[KeyColumn<'_>]) -> Option<Level> {
    let key = &keys[level.part];
    let mut next = Level {
        part: level.part + 1,
        ..Level::default()
    };
    if !level.is_ranked && key.may_differ(tied[0].word()) {
        if key.part.physical_type != PhysicalType::Bytes || level.words == MAX_TEXT_WORDS {
            key.rank(tied);
            return Some(Level {
                is_ranked: true,
                ..level
            });
        }
        let depth = level.depth + WORD_TEXT_BYTES;
        let (shared, are_equal) = key.shared_bytes(tied, depth);
        if !are_equal {
            next = Level {
                depth: depth + shared,
                words: level.words + 1,
                ..level
            };
        }
    }
    let key = keys.get(next.part)?;
    for entry in tied {
        *entry = SortEntry::new(key.word(entry.pick(), next.depth), entry.pick());
    }
    Some(next)
}

/// Orders entries by their words. **Those with one word must be in the order of their rows.**
struct WordSorter {
    copy: Buffer<SortEntry>,
    counts: Buffer<u32>,
}

impl WordSorter {
    fn sort(&mut self, entries: &mut [SortEntry]) -> Result<()> {
        let words = entries.iter().map(|entry| entry.word());
        let [least, greatest] = words.fold([u64::MAX, 0], |[least, greatest], word| {
            [least.min(word), greatest.max(word)]
        });
        if least >= greatest {
            return Ok(());
        }
        let span = greatest - least;
        if span >= MAX_COUNTED_SPAN.min(MAX_SPAN_PER_ROW * entries.len() as u64) {
            entries.sort_unstable();
            return Ok(());
        }
        self.counts.clear();
        self.counts.resize(span as usize + 1, 0)?;
        self.copy.clear();
        self.copy.extend(entries)?;
        let counts = &mut self.counts[..];
        for entry in entries.iter() {
            counts[(entry.word() - least) as usize] += 1;
        }
        let mut start = 0;
        for count in counts.iter_mut() {
            start += mem::replace(count, start);
        }
        for &entry in self.copy.iter() {
            let place = &mut counts[(entry.word() - least) as usize];
            entries[*place as usize] = entry;
            *place += 1;
        }
        Ok(())
    }
}

//! Which earlier row had a key.
//!
//! Keys go into a hash table until it has used its share of the budget. From then on, a row whose
//! key is not there is deferred: written to one of several spill files by its hash. Each file is
//! later read by an index of its own. The hash is seeded at random for each index, so keys cannot
//! be chosen to collide.

use crate::runtime::memory::{Share, spill_partitions};
use std::{hash::BuildHasher, sync::Arc};

use foldhash::quality::RandomState;
use tamis_core::{Result, budget::Buffer, column::Values, value::Cell};

use super::key::{KeyFormat, Keys};
use crate::{
    runtime::context::Context,
    storage::{
        Cursor, Layout, Store, StoreWriter,
        sort::{Numbered, sort},
    },
};

/// Hashes are computed, and their slots touched, this many rows ahead, so that the misses of the
/// cache overlap.
const AHEAD: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    New,
    /// With the number of the first row that had it.
    Before(u64),
    Deferred,
}

pub struct Index<'a> {
    context: &'a Context,
    hasher: RandomState,
    /// The high half of a hash, and then one more than the place of its entry. Zero is empty.
    slots: Buffer<u64>,
    keys: usize,
    /// An entry is its first row, its key's length, its count if it counts, and its key. Its place
    /// is the number of its page and its offset there.
    pages: Buffer<Buffer<u8>>,
    page_bits: u32,
    counts: bool,
    spare_bytes: usize,
    deferred: Buffer<StoreWriter<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(context: &'a Context, counts: bool) -> Result<Self> {
        let (budget, share) = (&context.budget, Share::KEY_INDEX.of(&context.budget));
        Ok(Self {
            context,
            hasher: RandomState::default(),
            slots: Buffer::filled(budget, 16, 0)?,
            keys: 0,
            pages: Buffer::new(budget),
            page_bits: (share / 64).clamp(256, 64 << 10).ilog2(),
            counts,
            spare_bytes: share,
            deferred: Buffer::new(budget),
        })
    }

    /// Looks up `rows` keys. `row` gives a row's key and weight. `seen` is told what was found for
    /// the row that had the number `next`, and gives the number of the row after it.
    #[inline(always)]
    pub fn take<'k>(
        &mut self,
        rows: usize,
        row: impl Fn(usize) -> (&'k [u8], u64),
        mut next: u64,
        mut seen: impl FnMut(usize, u64, Seen) -> Result<u64>,
    ) -> Result<()> {
        let mut hashes = [0; AHEAD];
        for first in (0..rows).step_by(AHEAD) {
            let ahead = first..rows.min(first + AHEAD);
            ahead
                .clone()
                .for_each(|at| hashes[at % AHEAD] = self.hasher.hash_one(row(at).0));
            std::hint::black_box(
                hashes
                    .iter()
                    .fold(0, |any, &hash| any | self.slots[self.home(hash)]),
            );
            for at in ahead {
                let (key, weight) = row(at);
                next = seen(at, next, self.find(hashes[at % AHEAD], key, next, weight)?)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn header_len(&self) -> usize {
        if self.counts { 20 } else { 12 }
    }

    #[inline(always)]
    fn find(&mut self, hash: u64, key: &[u8], number: u64, weight: u64) -> Result<Seen> {
        let (mut at, header_len) = (self.home(hash), self.header_len());
        while self.slots[at] != 0 {
            if self.slots[at] >> 32 == hash >> 32 {
                let place = self.slots[at] as u32 as usize - 1;
                let entry =
                    &mut self.pages[place >> self.page_bits][place & ((1 << self.page_bits) - 1)..];
                if entry[8..12] == (key.len() as u32).to_le_bytes()
                    && entry[header_len..][..key.len()] == *key
                {
                    if self.counts {
                        let count = word(entry, 12) + weight;
                        entry[12..20].copy_from_slice(&count.to_le_bytes());
                    }
                    return Ok(Seen::Before(word(entry, 0)));
                }
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        let has_room = self
            .pages
            .last()
            .is_some_and(|page| page.len() + header_len + key.len() <= 1 << self.page_bits);
        if !self.deferred.is_empty() || !(has_room || self.add_page(header_len + key.len())?) {
            return self
                .defer(hash, key, number, weight)
                .map(|()| Seen::Deferred);
        }
        let page_number = self.pages.len() - 1;
        let page = self.pages[page_number].room(header_len + key.len())?;
        self.slots[at] =
            (hash >> 32 << 32) | ((page_number << self.page_bits | page.len()) as u64 + 1);
        page.extend_from_slice(&number.to_le_bytes());
        page.extend_from_slice(&(key.len() as u32).to_le_bytes());
        if self.counts {
            page.extend_from_slice(&weight.to_le_bytes());
        }
        page.extend_from_slice(key);
        self.keys += 1;
        if self.keys * 2 > self.slots.len() {
            self.grow()?;
        }
        Ok(Seen::New)
    }

    /// Says whether there was room. There always is for the first key, so that every index makes
    /// progress.
    #[cold]
    fn add_page(&mut self, least: usize) -> Result<bool> {
        let bytes = least.max(1 << self.page_bits);
        let cost = bytes + 3 * size_of::<Buffer<u8>>();
        if self.keys > 0
            && (cost > self.spare_bytes
                || (self.pages.len() + 2) << self.page_bits > u32::MAX as usize)
        {
            return Ok(false);
        }
        self.spare_bytes = self.spare_bytes.saturating_sub(cost);
        self.pages
            .push(Buffer::with_capacity(&self.context.budget, bytes)?)
            .map(|()| true)
    }

    /// Doubles the slots while memory is ample. When it is not, they fill up to three quarters, and
    /// then keys are deferred. Each of those is looked for in vain, which takes four times the
    /// probes at seven eighths.
    #[inline]
    fn grow(&mut self) -> Result<()> {
        let (bytes, is_full) = (8 * self.slots.len(), self.keys * 4 >= self.slots.len() * 3);
        if self.spare_bytes < bytes * if is_full { 2 } else { 6 } {
            return if is_full {
                self.begin_deferring()
            } else {
                Ok(())
            };
        }
        self.spare_bytes -= bytes;
        let doubled = Buffer::filled(&self.context.budget, 2 * self.slots.len(), 0)?;
        for &slot in std::mem::replace(&mut self.slots, doubled)
            .iter()
            .filter(|&&slot| slot != 0)
        {
            let mut at = self.home(slot);
            while self.slots[at] != 0 {
                at = (at + 1) & (self.slots.len() - 1);
            }
            self.slots[at] = slot;
        }
        Ok(())
    }

    #[cold]
    fn begin_deferring(&mut self) -> Result<()> {
        let (layout, files) = (
            Layout::new([Layout::BYTES, Layout::NUMBER]),
            spill_partitions(&self.context.budget),
        );
        self.deferred = Buffer::collect(
            &self.context.budget,
            (0..files).map(|_| Ok(StoreWriter::one_of(files, &layout, self.context))),
        )?;
        Ok(())
    }

    fn defer(&mut self, hash: u64, key: &[u8], number: u64, weight: u64) -> Result<()> {
        if self.deferred.is_empty() {
            self.begin_deferring()?;
        }
        let file = (u64::from(hash as u32) * self.deferred.len() as u64) >> 32;
        self.deferred[file as usize].push_with(|block| {
            block.set_number(1, weight);
            block.set_number(2, number);
            block.set(0, 0, Cell::Bytes(key))
        })
    }

    /// Tells `repeat` of each deferred row whose key an earlier row had, with that row's number. If
    /// it counts, tells `total` of each key's first row and count. Neither comes in order.
    pub fn finish(
        mut self,
        repeat: &mut dyn FnMut(u64, u64) -> Result<()>,
        total: &mut dyn FnMut(u64, u64) -> Result<()>,
    ) -> Result<()> {
        for page in self.pages.iter().filter(|_| self.counts) {
            let mut rest = &page[..];
            while !rest.is_empty() {
                total(word(rest, 0), word(rest, 12))?;
                rest = &rest[20 + word(rest, 8) as u32 as usize..];
            }
        }
        let files = self
            .deferred
            .drain()
            .map(StoreWriter::finish)
            .collect::<Result<Vec<_>>>()?;
        let (context, counts) = (self.context, self.counts);
        drop(self);
        for file in files {
            let mut index = Index::new(context, counts)?;
            file.each(context, |_, block| {
                let (Values::Bytes(keys), weights, numbers) =
                    (block.column(0).values, block.numbers(1), block.origins())
                else {
                    return Ok(());
                };
                index.take(
                    block.rows(),
                    |row| (keys.get(row), weights[row]),
                    numbers[0],
                    |row, number, seen| {
                        if let Seen::Before(first) = seen {
                            repeat(number, first)?;
                        }
                        Ok(numbers.get(row + 1).copied().unwrap_or(0))
                    },
                )
            })?;
            drop(file);
            index.finish(repeat, total)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    bytemuck::pod_read_unaligned::<u64>(&bytes[at..at + 8]).to_le()
}

/// For each row of each store, the number of the first row with its key. Rows are numbered through
/// all the stores.
pub fn first_rows(stores: &[(&Store, &KeyFormat)], context: &Context) -> Result<Arc<Store>> {
    let (mut index, mut keys, mut own) = (
        Index::new(context, false)?,
        Keys::new(&context.budget),
        Buffer::new(&context.budget),
    );
    let mut firsts = StoreWriter::new(&Layout::new([]), Share::ROW_NUMBERS, context);
    for (store, format) in stores {
        store.each(context, |_, block| {
            format.encode(block, &mut keys)?;
            own.resize(block.rows(), 0)?;
            index.take(
                block.rows(),
                |row| (keys.get(row), 1),
                firsts.rows(),
                |row, number, seen| {
                    own[row] = if let Seen::Before(first) = seen {
                        first
                    } else {
                        number
                    };
                    Ok(number + 1)
                },
            )?;
            firsts.extend_numbers(own.iter().copied())
        })?;
    }
    let (firsts, mut patches) = (firsts.finish()?, Numbered::new(context));
    index.finish(
        &mut |number, first| patches.push(number, first),
        &mut |_, _| Ok(()),
    )?;
    let [values, numbers] = patches
        .finish()
        .and_then(|[values, numbers]| sort(values, numbers, context))?;
    if numbers.rows == 0 {
        return Ok(firsts);
    }
    let (mut patched, mut applied) = (
        StoreWriter::new(&firsts.layout, Share::ROW_NUMBERS, context),
        0,
    );
    let (mut value_at, mut number_at) = (
        Cursor::new(&values, &context.budget),
        Cursor::new(&numbers, &context.budget),
    );
    firsts.each(context, |start, block| {
        own.clear();
        own.extend(block.origins())?;
        while applied < numbers.rows
            && let Some(first) = own.get_mut((number_at.number(applied)? - start) as usize)
        {
            (*first, applied) = (value_at.number(applied)?, applied + 1);
        }
        patched.extend_numbers(own.iter().copied())
    })?;
    patched.finish()
}

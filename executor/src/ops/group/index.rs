//! A hash table that says which earlier row had a key, and that spills when memory runs out.
//!
//! Keys go into an open-addressing table until it has used its share of the budget. From then on,
//! a row whose key is not there is deferred: written to one of several spill files, chosen by its
//! hash. Each file is later read by an index of its own. The hash is seeded at random for each
//! index, so keys cannot be chosen to collide.
//!
//! **Once one key has been deferred, no key may be inserted.** Otherwise a later row with a
//! deferred key could be reported as the first.
//!
//! Entries lie one after another in pages. A slot holds the high half of a hash, and then the
//! address of its entry plus one, so that zero means empty. With pages of 2^8 bytes, the hash
//! `0xAABBCCDD_11223344` and an entry at offset `0x10` of page 3 give the slot
//! `0xAABBCCDD_00000311`. The top bits of a hash choose its slot, so the table can grow without
//! hashing a key again. The low half chooses its spill file.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use tamis_core::{Result, budget::Buffer, column::Values, value::Cell};

use crate::{
    runtime::{
        context::Context,
        memory::{Share, spill_partitions},
    },
    storage::{Block, Layout, StoreWriter},
};

/// Hashes are computed, and their slots touched, this many rows ahead, so that cache misses
/// overlap.
const PREFETCH_ROWS: usize = 32;

/// The slots of a new table. Their number is always a power of two.
const INITIAL_SLOTS: usize = 16;
const EMPTY_SLOT: u64 = 0;
/// The low bits of a slot, which hold the address of its entry.
const ADDRESS_BITS: u32 = 32;

/// A page is about this fraction of the index's memory, so that an unfilled one wastes little.
const PAGES_PER_SHARE: usize = 64;
const MIN_PAGE_BYTES: usize = 256;
const MAX_PAGE_BYTES: usize = 64 << 10;
/// What a page costs in the list of pages, whose old and doubled copies coexist while it grows.
const PAGE_OVERHEAD_BYTES: usize = 3 * size_of::<Buffer<u8>>();

/// A half-full table doubles only if this many times its size is spare, to leave room for entries.
const SPARE_TO_GROW_EARLY: usize = 6;
/// A table that is three quarters full doubles if the new table fits at all.
const SPARE_TO_GROW_WHEN_FULL: usize = 2;

// An entry is its first row (u64), the length of its key (u32) and its key. These are the offsets.
const FIRST_ROW_AT: usize = 0;
const KEY_LEN_AT: usize = 8;
const KEY_AT: usize = 12;

// The columns of a spill file. The last is the store's column of origins.
const SPILLED_KEY: usize = 0;
const SPILLED_ROW_NUMBER: usize = 1;

/// What the index knows about the key of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// No earlier row had it.
    New,
    /// The row with this number was the first to have it.
    Before(u64),
    /// The answer comes from [`Index::finish`].
    Deferred,
}

/// Maps each key to the first row that had it.
pub struct Index<'a> {
    context: &'a Context,
    hasher: RandomState,
    slots: Buffer<u64>,
    key_count: usize,
    /// The entries. The address of one is the number of its page, and then its offset there.
    pages: Buffer<Buffer<u8>>,
    /// The bits of an address that hold the offset.
    page_bits: u32,
    /// What is left of its share of the budget.
    spare_bytes: usize,
    /// Empty until the first key is deferred.
    spill_files: Buffer<StoreWriter<'a>>,
}

impl<'a> Index<'a> {
    /// Makes an empty index.
    pub fn new(context: &'a Context) -> Result<Self> {
        let budget = &context.budget;
        let share = Share::KEY_INDEX.of(budget);
        let page_bytes = (share / PAGES_PER_SHARE).clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES);
        Ok(Self {
            context,
            hasher: RandomState::default(),
            slots: Buffer::filled(budget, INITIAL_SLOTS, EMPTY_SLOT)?,
            key_count: 0,
            pages: Buffer::new(budget),
            page_bits: page_bytes.ilog2(),
            spare_bytes: share,
            spill_files: Buffer::new(budget),
        })
    }

    /// Looks up the keys of `rows` rows, and inserts those that are new.
    ///
    /// The caller numbers the rows, starting with `first_number`. `on_row` is given a row, its
    /// number and what was found, and returns the number of the next row.
    #[inline(always)]
    pub fn insert_rows<'k>(
        &mut self,
        rows: usize,
        key_of: impl Fn(usize) -> &'k [u8],
        first_number: u64,
        mut on_row: impl FnMut(usize, u64, Seen) -> Result<u64>,
    ) -> Result<()> {
        let mut number = first_number;
        let mut hashes = [0; PREFETCH_ROWS];
        for start in (0..rows).step_by(PREFETCH_ROWS) {
            let end = rows.min(start + PREFETCH_ROWS);
            for row in start..end {
                hashes[row % PREFETCH_ROWS] = self.hasher.hash_one(key_of(row));
            }
            self.prefetch(&hashes);
            for row in start..end {
                let seen = self.find_or_insert(hashes[row % PREFETCH_ROWS], key_of(row), number)?;
                number = on_row(row, number, seen)?;
            }
        }
        Ok(())
    }

    /// Loads the slots of some hashes into the cache, by reads that the compiler cannot remove.
    #[inline(always)]
    fn prefetch(&self, hashes: &[u64; PREFETCH_ROWS]) {
        let mut combined = 0;
        for &hash in hashes {
            combined |= self.slots[self.home_slot(hash)];
        }
        std::hint::black_box(combined);
    }

    /// The slot at which the search for a hash starts.
    #[inline(always)]
    fn home_slot(&self, hash: u64) -> usize {
        (hash >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    #[inline(always)]
    fn next_slot(&self, slot: usize) -> usize {
        (slot + 1) & (self.slots.len() - 1)
    }

    #[inline(always)]
    fn page_bytes(&self) -> usize {
        1 << self.page_bits
    }

    #[inline(always)]
    fn find_or_insert(&mut self, hash: u64, key: &[u8], number: u64) -> Result<Seen> {
        let mut slot = self.home_slot(hash);
        while self.slots[slot] != EMPTY_SLOT {
            if self.slots[slot] >> ADDRESS_BITS == hash >> ADDRESS_BITS {
                let address = self.slots[slot] as u32 as usize - 1;
                let offset = address & (self.page_bytes() - 1);
                let entry = &self.pages[address >> self.page_bits][offset..];
                if entry[KEY_LEN_AT..KEY_AT] == (key.len() as u32).to_le_bytes()
                    && entry[KEY_AT..][..key.len()] == *key
                {
                    return Ok(Seen::Before(read_u64(entry, FIRST_ROW_AT)));
                }
            }
            slot = self.next_slot(slot);
        }
        let entry_len = KEY_AT + key.len();
        if !self.make_room(entry_len)? {
            self.defer(hash, key, number)?;
            return Ok(Seen::Deferred);
        }
        let page_number = self.pages.len() - 1;
        let page = self.pages[page_number].room(entry_len)?;
        let address = page_number << self.page_bits | page.len();
        self.slots[slot] = (hash >> ADDRESS_BITS << ADDRESS_BITS) | (address as u64 + 1);
        page.extend_from_slice(&number.to_le_bytes());
        page.extend_from_slice(&(key.len() as u32).to_le_bytes());
        page.extend_from_slice(key);
        self.key_count += 1;
        if self.key_count * 2 > self.slots.len() {
            self.grow()?;
        }
        Ok(Seen::New)
    }

    /// Makes sure that the last page can take an entry. Returns false if it must be deferred.
    #[inline(always)]
    fn make_room(&mut self, entry_len: usize) -> Result<bool> {
        if !self.spill_files.is_empty() {
            return Ok(false);
        }
        match self.pages.last() {
            Some(page) if page.len() + entry_len <= self.page_bytes() => Ok(true),
            _ => self.add_page(entry_len),
        }
    }

    /// Returns whether there was room for the page. There always is for the first key, so that
    /// every index makes progress.
    #[cold]
    fn add_page(&mut self, min_bytes: usize) -> Result<bool> {
        let bytes = min_bytes.max(self.page_bytes());
        let cost = bytes + PAGE_OVERHEAD_BYTES;
        let is_out_of_addresses = (self.pages.len() + 2) << self.page_bits > u32::MAX as usize;
        if self.key_count > 0 && (cost > self.spare_bytes || is_out_of_addresses) {
            return Ok(false);
        }
        self.spare_bytes = self.spare_bytes.saturating_sub(cost);
        let page = Buffer::with_capacity(&self.context.budget, bytes)?;
        self.pages.push(page)?;
        Ok(true)
    }

    /// Doubles the slots while memory is ample. When it is not, they fill up to three quarters, and
    /// then keys are deferred. They fill no further because each deferred key is looked for in
    /// vain, which would take four times the probes at seven eighths.
    #[inline]
    fn grow(&mut self) -> Result<()> {
        let bytes = size_of::<u64>() * self.slots.len();
        let is_full = self.key_count * 4 >= self.slots.len() * 3;
        if is_full {
            if self.spare_bytes < bytes * SPARE_TO_GROW_WHEN_FULL {
                return self.open_spill_files();
            }
        } else if self.spare_bytes < bytes * SPARE_TO_GROW_EARLY {
            return Ok(());
        }
        self.spare_bytes -= bytes;
        let doubled = Buffer::filled(&self.context.budget, 2 * self.slots.len(), EMPTY_SLOT)?;
        let old_slots = std::mem::replace(&mut self.slots, doubled);
        for &contents in old_slots.iter().filter(|&&contents| contents != EMPTY_SLOT) {
            let mut slot = self.home_slot(contents);
            while self.slots[slot] != EMPTY_SLOT {
                slot = self.next_slot(slot);
            }
            self.slots[slot] = contents;
        }
        Ok(())
    }

    #[cold]
    fn open_spill_files(&mut self) -> Result<()> {
        let layout = Layout::new([Layout::BYTES]);
        let count = spill_partitions(&self.context.budget);
        let files = (0..count).map(|_| Ok(StoreWriter::one_of(count, &layout, self.context)));
        self.spill_files = Buffer::collect(&self.context.budget, files)?;
        Ok(())
    }

    fn defer(&mut self, hash: u64, key: &[u8], number: u64) -> Result<()> {
        if self.spill_files.is_empty() {
            self.open_spill_files()?;
        }
        // Scales the low half of the hash to the number of files without a division: with 6 files,
        // 0x8000_0000 is half of the range and gives file 3.
        let file = (u64::from(hash as u32) * self.spill_files.len() as u64) >> u32::BITS;
        self.spill_files[file as usize].push_with(|block| {
            block.set_number(SPILLED_ROW_NUMBER, number)?;
            block.set(SPILLED_KEY, 0, Cell::Bytes(key))
        })
    }

    /// Resolves the deferred rows.
    ///
    /// `on_repeat` is given the number of each deferred row whose key an earlier row had, and the
    /// number of the first such row. The rows come in no particular order.
    pub fn finish(mut self, on_repeat: &mut dyn FnMut(u64, u64) -> Result<()>) -> Result<()> {
        let files = self.spill_files.drain().map(StoreWriter::finish);
        let files = files.collect::<Result<Vec<_>>>()?;
        let context = self.context;
        // The index of each file needs the memory that this one holds.
        drop(self);
        for file in files {
            let mut index = Index::new(context)?;
            file.each(context, |_, block| index.insert_spilled(block, on_repeat))?;
            drop(file);
            index.finish(on_repeat)?;
        }
        Ok(())
    }

    /// Inserts a block of a spill file, whose rows keep the numbers that they were deferred with.
    fn insert_spilled(
        &mut self,
        block: &Block,
        on_repeat: &mut dyn FnMut(u64, u64) -> Result<()>,
    ) -> Result<()> {
        let Values::Bytes(keys) = block.column(SPILLED_KEY).values else {
            return Ok(());
        };
        let numbers = block.origins();
        self.insert_rows(
            block.rows(),
            |row| keys.get(row),
            numbers[0],
            |row, number, seen| {
                if let Seen::Before(first) = seen {
                    on_repeat(number, first)?;
                }
                Ok(numbers.get(row + 1).copied().unwrap_or(0))
            },
        )
    }
}

#[inline(always)]
fn read_u64(bytes: &[u8], offset: usize) -> u64 {
    bytemuck::pod_read_unaligned::<u64>(&bytes[offset..offset + size_of::<u64>()]).to_le()
}

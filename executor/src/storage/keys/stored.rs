//! Keys that do not fit in memory, each with some bytes of its own, in a file that is read at random.
//!
//! The entries are sorted by the hash of their key, and cut into buckets. Only where each bucket starts
//! is held, so a look-up is one short read. An entry is the lengths of its key and of its value, and
//! then those. **Its number is its offset in the file.**

use std::{
    hash::BuildHasher,
    io::{BufWriter, Write},
    sync::Arc,
};

use foldhash::quality::RandomState;
use tamis_core::{Result, budget::Buffer, value::Cell};
use tamis_vm::formula::StoredKeys;

use crate::{
    runtime::{context::Context, memory::Share},
    storage::{
        Layout, Spill, StoreWriter,
        sort::{number_writer, sort},
    },
};

/// A bucket has about this many bytes, unless their list would then take too much memory.
const BUCKET_BYTES: u64 = 256;

/// A bucket of up to this size is read into the stack.
const STACK_BYTES: usize = 1024;

const WRITE_BYTES: usize = 16 << 10;

/// The lengths before an entry.
type Head = [u32; 2];
const HEAD_BYTES: usize = size_of::<Head>();

/// Is given the values of two entries that have the same key, the earlier first.
pub type OnRepeat<'a> = &'a mut dyn FnMut([&[u8]; 2]) -> Result<()>;

/// Collects the entries of a [`KeyFile`].
pub struct KeyFileWriter<'a> {
    context: &'a Arc<Context>,
    hasher: RandomState,
    entries: StoreWriter<'a>,
    hashes: StoreWriter<'a>,
    bytes: u64,
}

impl<'a> KeyFileWriter<'a> {
    /// A writer without entries.
    pub fn new(context: &'a Arc<Context>) -> Self {
        let layout = Layout::new([Layout::BYTES; 2]);
        Self {
            context,
            hasher: RandomState::default(),
            entries: StoreWriter::new(&layout, Share::NOTHING, context),
            hashes: number_writer(context),
            bytes: 0,
        }
    }

    /// Adds an entry.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let hash = self.hasher.hash_one(key);
        self.bytes += (HEAD_BYTES + key.len() + value.len()) as u64;
        self.hashes.push_number(hash)?;
        self.entries.push_with(|block| {
            block.set(0, 0, Cell::Bytes(key))?;
            block.set(1, 0, Cell::Bytes(value))?;
            block.set_number(2, hash)
        })
    }

    /// Writes the file, with the first entry of each key.
    pub fn finish(self, on_repeat: OnRepeat<'_>) -> Result<KeyFile> {
        let context = self.context;
        let budget = &context.budget;
        let [entries, _] = sort(self.entries.finish()?, self.hashes.finish()?, context)?;
        let max_buckets = Share::ROW_NUMBERS.of(budget) / size_of::<u64>();
        let buckets = (self.bytes / BUCKET_BYTES).clamp(1, max_buckets.max(1) as u64) as usize;
        let mut starts = Buffer::with_capacity(budget, buckets + 1)?;
        let mut spill = Spill::new(context)?;
        let mut out = BufWriter::with_capacity(WRITE_BYTES, spill.writer(context));
        let mut len = 0;
        // The entries that have the latest hash.
        let mut alike = Buffer::new(budget);
        let mut latest_hash = None;
        entries.each(context, |_, block| {
            for (row, &hash) in block.origins().iter().enumerate() {
                let [key, value] = [0, 1].map(|column| block.vector(column).text(row));
                if latest_hash.replace(hash) != Some(hash) {
                    alike.clear();
                }
                if let Some((_, earlier)) = find(&alike, key) {
                    on_repeat([earlier, value])?;
                    continue;
                }
                let start = alike.len();
                let head: Head = [key.len() as u32, value.len() as u32];
                for part in [bytemuck::bytes_of(&head), key, value] {
                    alike.extend(part)?;
                }
                starts.grow_to(bucket_of(hash, buckets) + 1, len)?;
                out.write_all(&alike[start..])?;
                len += (alike.len() - start) as u64;
            }
            Ok(())
        })?;
        out.flush()?;
        drop(out);
        starts.grow_to(buckets + 1, len)?;
        Ok(KeyFile {
            context: context.clone(),
            hasher: self.hasher,
            spill,
            starts,
        })
    }
}

/// Scales a hash to the number of buckets, and keeps its order.
fn bucket_of(hash: u64, buckets: usize) -> usize {
    ((u128::from(hash) * buckets as u128) >> u64::BITS) as usize
}

/// The offset and the value of the entry that has a key, among some entries.
fn find<'e>(entries: &'e [u8], key: &[u8]) -> Option<(usize, &'e [u8])> {
    let mut rest = entries;
    loop {
        let offset = entries.len() - rest.len();
        let [key_len, value_len]: Head =
            bytemuck::pod_read_unaligned(rest.split_off(..HEAD_BYTES)?);
        let own_key = rest.split_off(..key_len as usize)?;
        let value = rest.split_off(..value_len as usize)?;
        if own_key == key {
            return Some((offset, value));
        }
    }
}

/// Some keys and their values, on disk.
pub struct KeyFile {
    context: Arc<Context>,
    hasher: RandomState,
    spill: Spill,
    /// Where each bucket starts, and where the last one ends.
    starts: Buffer<u64>,
}

impl KeyFile {
    /// Replaces `out` with the value of the entry that has a number.
    pub fn read_value(&self, number: u64, out: &mut Buffer<u8>) -> Result<()> {
        let mut head = Head::default();
        self.spill.read(bytemuck::bytes_of_mut(&mut head), number)?;
        let [key_len, value_len] = head;
        out.resize(value_len as usize, 0)?;
        let start = number + HEAD_BYTES as u64 + u64::from(key_len);
        self.spill.read(out, start)
    }

    fn look_up(&self, key: &[u8]) -> Result<Option<u64>> {
        let bucket = bucket_of(self.hasher.hash_one(key), self.starts.len() - 1);
        let start = self.starts[bucket];
        let len = (self.starts[bucket + 1] - start) as usize;
        let mut on_stack = [0; STACK_BYTES];
        let mut on_heap;
        let entries = match on_stack.get_mut(..len) {
            Some(room) => room,
            None => {
                on_heap = Buffer::filled(&self.context.budget, len, 0)?;
                &mut on_heap[..]
            }
        };
        self.spill.read(entries, start)?;
        Ok(find(entries, key).map(|(offset, _)| start + offset as u64))
    }
}

impl StoredKeys for KeyFile {
    fn number(&self, key: &[u8]) -> Option<u64> {
        self.look_up(key).unwrap_or_else(|error| {
            self.context.fail(error);
            None
        })
    }

    fn number_limit(&self) -> u64 {
        self.spill.len
    }
}

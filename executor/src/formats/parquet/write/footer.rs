//! Collects what the end of a file says about its chunks, and writes it.
//!
//! After the last row group come all column indexes, all offset indexes, and the footer. In a wide
//! and long table these can outgrow any budget, so **they are kept as bytes, which can be spilled**.

use std::{
    io::{self, BufReader, BufWriter, Read, Write},
    sync::Arc,
};

use tamis_core::{Result, budget::Buffer};

use super::{
    chunk::{ChunkFacts, Encoding, PageType, stored_len},
    leaf::Leaf,
    schema::FileSchema,
    thrift::{Fields, Kind, put_binary, put_struct, put_zigzag},
};
use crate::{
    runtime::{context::Context, memory::Share},
    storage::Spill,
};

/// The first and the last bytes of a file.
pub const MAGIC: &[u8] = b"PAR1";

const CREATED_BY: &str = concat!("tamis version ", env!("CARGO_PKG_VERSION"));

/// The number of the codec in the metadata.
const SNAPPY: i32 = 1;

/// Each of the three logs may take one part in this many of the footer's share, since it doubles
/// as it grows.
const LOG_DIVISOR: usize = 6;

/// The end of a file that is being written.
pub struct Footer {
    column_indexes: Log,
    offset_indexes: Log,
    /// For each chunk, three lengths: of the first fields of its `ColumnChunk`, which follow, of its
    /// offset index and of its column index. The places of the indexes are not known yet.
    chunks: Log,
    groups: Buffer<GroupFacts>,
    /// The row group whose chunks are being added.
    group: GroupFacts,
}

#[derive(Clone, Copy, Default)]
struct GroupFacts {
    rows: u64,
    start: u64,
    end: u64,
    uncompressed_bytes: u64,
}

impl GroupFacts {
    fn starting_at(start: u64) -> Self {
        Self {
            start,
            end: start,
            ..Self::default()
        }
    }
}

impl Footer {
    /// The footer of a file without rows.
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            column_indexes: Log::new(context),
            offset_indexes: Log::new(context),
            chunks: Log::new(context),
            groups: Buffer::new(&context.budget),
            group: GroupFacts::starting_at(MAGIC.len() as u64),
        }
    }

    /// Adds the next chunk of the file.
    pub fn add_chunk(&mut self, chunk: &ChunkFacts, leaf: &Leaf) -> Result<()> {
        let start = self.group.end;
        let mut end = start + chunk.dictionary_bytes;
        let mut offset_index = Vec::new();
        put_struct(&mut offset_index, |index| {
            index.list(1, Kind::Struct, &chunk.pages, |out, page| {
                put_struct(out, |location| {
                    location.i64(1, end); // offset
                    location.i32(2, page.bytes as i32);
                    location.i64(3, page.first_row);
                });
                end += page.bytes;
            });
        });
        let mut head = Vec::new();
        let mut fields = Fields::after(0, &mut head);
        fields.i64(2, 0); // file_offset, which is no longer used
        fields.nested(3, |metadata| {
            write_chunk_metadata(metadata, chunk, leaf, start, end)
        });

        let lengths = [&head, &offset_index, &chunk.column_index].map(|bytes| bytes.len() as u32);
        self.chunks.append(bytemuck::bytes_of(&lengths))?;
        self.chunks.append(&head)?;
        self.offset_indexes.append(&offset_index)?;
        self.column_indexes.append(&chunk.column_index)?;
        self.group.end = end;
        self.group.uncompressed_bytes += chunk.uncompressed_bytes;
        Ok(())
    }

    /// Ends a row group, once all its chunks have been added.
    pub fn end_group(&mut self, rows: usize) -> Result<()> {
        self.group.rows = rows as u64;
        self.groups.push(self.group)?;
        self.group = GroupFacts::starting_at(self.group.end);
        Ok(())
    }

    /// Writes all that follows the last row group.
    pub fn write(
        &self,
        schema: &FileSchema,
        metadata: &[(&str, String)],
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut out = BufWriter::new(out);
        let mut column_index_at = self.group.end;
        let mut offset_index_at =
            column_index_at + io::copy(&mut self.column_indexes.reader(), &mut out)?;
        io::copy(&mut self.offset_indexes.reader(), &mut out)?;

        let mut footer_len = 0;
        let mut send = |pending: &mut Vec<u8>| {
            footer_len += pending.len();
            out.write_all(pending).map(|()| pending.clear())
        };
        let mut pending = Vec::new();
        self.begin_file_metadata(schema, &mut pending);
        let mut chunks = BufReader::new(self.chunks.reader());
        for group in self.groups.iter() {
            Fields::after(0, &mut pending).begin_list(1, Kind::Struct, schema.leaves.len()); // columns
            for _ in &schema.leaves {
                let mut lengths = [0u32; 3];
                chunks.read_exact(bytemuck::bytes_of_mut(&mut lengths))?;
                let [head_len, offset_index_len, column_index_len] = lengths.map(u64::from);
                chunks.by_ref().take(head_len).read_to_end(&mut pending)?;
                let mut fields = Fields::after(3, &mut pending);
                fields.i64(4, offset_index_at);
                fields.i32(5, offset_index_len as i32);
                if column_index_len > 0 {
                    fields.i64(6, column_index_at);
                    fields.i32(7, column_index_len as i32);
                }
                fields.end();
                offset_index_at += offset_index_len;
                column_index_at += column_index_len;
                send(&mut pending)?;
            }
            let mut fields = Fields::after(1, &mut pending);
            fields.i64(2, group.uncompressed_bytes); // total_byte_size
            fields.i64(3, group.rows);
            fields.i64(5, group.start); // file_offset
            fields.i64(6, group.end - group.start); // total_compressed_size
            fields.end();
        }
        end_file_metadata(schema, metadata, &mut pending);
        send(&mut pending)?;
        out.write_all(&stored_len(footer_len)?.to_le_bytes())?;
        out.write_all(MAGIC)?;
        Ok(out.flush()?)
    }

    /// The `FileMetaData` up to its first row group.
    fn begin_file_metadata(&self, schema: &FileSchema, out: &mut Vec<u8>) {
        let mut fields = Fields::after(0, out);
        fields.i32(1, 1); // version
        fields
            .begin_list(2, Kind::Struct, schema.element_count)
            .extend(&schema.elements);
        fields.i64(3, self.groups.iter().map(|group| group.rows).sum());
        fields.begin_list(4, Kind::Struct, self.groups.len());
    }
}

/// The `FileMetaData` after its last row group.
fn end_file_metadata(schema: &FileSchema, metadata: &[(&str, String)], out: &mut Vec<u8>) {
    const TYPE_DEFINED_ORDER: u8 = 1;
    let mut fields = Fields::after(4, out);
    if !metadata.is_empty() {
        fields.list(5, Kind::Struct, metadata, |out, (key, value)| {
            put_struct(out, |entry| {
                entry.binary(1, key);
                entry.binary(2, value);
            });
        });
    }
    fields.binary(6, CREATED_BY);
    // column_orders
    fields.list(7, Kind::Struct, &schema.leaves, |out, _| {
        put_struct(out, |order| order.nested(TYPE_DEFINED_ORDER, |_| {}));
    });
    fields.end();
}

/// The `ColumnMetaData` of a chunk that lies from `start` to `end`.
fn write_chunk_metadata(
    fields: &mut Fields<'_>,
    chunk: &ChunkFacts,
    leaf: &Leaf,
    start: u64,
    end: u64,
) {
    let mut encodings = vec![Encoding::Rle, chunk.encoding];
    let mut page_counts = vec![(PageType::Data, chunk.encoding, chunk.pages.len())];
    if chunk.encoding == Encoding::Dictionary {
        encodings.push(Encoding::Plain);
        page_counts.insert(0, (PageType::Dictionary, Encoding::Plain, 1));
    }
    let (physical_type, _) = leaf.stored.storage.physical_type();
    fields.i32(1, physical_type);
    fields.list(2, Kind::I32, &encodings, |out, &encoding| {
        put_zigzag(out, encoding as i64)
    });
    fields.list(3, Kind::Binary, &leaf.path, |out, name| {
        put_binary(out, name.as_bytes())
    });
    fields.i32(4, SNAPPY);
    fields.i64(5, chunk.entry_count); // num_values
    fields.i64(6, chunk.uncompressed_bytes);
    fields.i64(7, end - start); // total_compressed_size
    fields.i64(9, start + chunk.dictionary_bytes); // data_page_offset
    if chunk.encoding == Encoding::Dictionary {
        fields.i64(11, start); // dictionary_page_offset
    }
    fields.begin(12, Kind::Struct).extend(&chunk.statistics);
    // encoding_stats
    fields.list(
        13,
        Kind::Struct,
        &page_counts,
        |out, &(page_type, encoding, count)| {
            put_struct(out, |stats| {
                stats.i32(1, page_type as i32);
                stats.i32(2, encoding as i32);
                stats.i32(3, count as i32);
            });
        },
    );
    if let Some(bytes) = chunk.unencoded_bytes {
        fields.nested(16, |size_statistics| size_statistics.i64(1, bytes));
    }
}

/// Bytes that are appended, and then read once. The older ones may be on disk.
struct Log {
    spilled: Option<Spill>,
    recent: Buffer<u8>,
    context: Arc<Context>,
}

impl Log {
    fn new(context: &Arc<Context>) -> Self {
        Self {
            spilled: None,
            recent: Buffer::new(&context.budget),
            context: context.clone(),
        }
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.recent.len() > Share::OUTPUT_FOOTER.of(&self.context.budget) / LOG_DIVISOR {
            let spilled = match &mut self.spilled {
                Some(spilled) => spilled,
                none => none.insert(Spill::new(&self.context)?),
            };
            spilled.append(&self.recent, &self.context)?;
            self.recent.clear();
        }
        self.recent.extend(bytes)
    }

    fn reader(&self) -> Box<dyn Read + '_> {
        match &self.spilled {
            Some(spill) => Box::new(spill.reader(0..spill.len).chain(&self.recent[..])),
            None => Box::new(&self.recent[..]),
        }
    }
}

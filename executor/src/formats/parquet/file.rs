//! Opens one Parquet file, checks its footer, and reads ranges of its bytes.
//!
//! ```text
//! PAR1 | row groups | file metadata | length of the metadata (4 bytes) | PAR1
//! ```
//!
//! **The rest of the reader relies on the checks made here**: no row count or compressed size is
//! negative, the row counts add up without overflow, and each row group has a chunk for each leaf.

pub mod fetched;

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parquet::{
    file::metadata::{
        ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
        ParquetStatisticsPolicy, RowGroupMetaData,
    },
    schema::types::{ColumnDescPtr, ColumnDescriptor},
};
use tamis_core::{
    Result,
    arena::pages,
    budget::{Budget, Charge},
    simd::Level,
    sync::lock,
};

use self::fetched::{Fetched, FetchedRange};
use super::{
    columns::FileColumns,
    error::{Damage, guarded},
    foreign_fields::without_foreign_fields,
    page_buffers::{PageBuffer, PageBuffers},
    writers::Writer,
};
use crate::{
    formats::seekable::open_seekable,
    io::{
        bytes::{ByteSource, SMALL_FILE_BYTES, read_ahead_bytes},
        input::InputFile,
    },
    runtime::context::Context,
};

/// The length of the magic number, with which a file starts and ends.
const MAGIC_BYTES: u64 = 4;

/// What follows the file metadata: its length, and the magic number.
const TRAILER_BYTES: u64 = 8;

/// How many times larger the metadata is assumed to be once it is decoded. So much is charged until
/// the real size is known.
const METADATA_EXPANSION: usize = 8;

/// No budget is charged between runs, so a scan keeps no footer that is larger than this.
const MAX_KEPT_FOOTER_BYTES: usize = 1 << 20;

/// The first request for the end of a remote file asks for one part in this many of it, within these
/// limits. That usually brings the whole footer, and the page indexes before it.
const END_DIVISOR: u64 = 512;
const MIN_END_BYTES: u64 = 64 << 10;
const MAX_END_BYTES: u64 = 1 << 20;

/// An open file with its decoded footer.
pub struct ParquetFile {
    /// The bytes of the file.
    pub bytes: Arc<dyn ByteSource>,
    /// The path, or `None` for a stream.
    pub path: Option<PathBuf>,
    /// The file metadata.
    pub metadata: Arc<ParquetMetaData>,
    /// The columns that its schema describes.
    pub columns: Arc<FileColumns>,
    /// The number of bytes that were read to open it.
    pub footer_bytes: u64,
    /// The program that wrote it.
    pub writer: Writer,
    /// The last bytes of a remote file.
    pub end: Option<FetchedRange>,
    _metadata_charge: Charge,
}

/// The footer that a scan keeps from one run to the next.
#[derive(Default)]
pub struct FooterCache(Mutex<Option<Arc<KeptFooter>>>);

struct KeptFooter {
    /// The footer as it is stored. A file's size and time would not prove that it is the same.
    encoded: Vec<u8>,
    metadata: Arc<ParquetMetaData>,
    columns: Arc<FileColumns>,
}

impl ParquetFile {
    /// Opens the first file of a scan. Its footer is not decoded again if the last run met the same
    /// one. An error names the file.
    pub fn open_first(
        input: &InputFile,
        context: &Arc<Context>,
        cache: &FooterCache,
    ) -> Result<Self> {
        let kept = lock(&cache.0).clone();
        Self::read_footer(input, fetch_end(input, context), context, |encoded| {
            if let Some(kept) = kept.filter(|kept| kept.encoded == encoded) {
                return Ok((kept.metadata.clone(), kept.columns.clone()));
            }
            let metadata = decode_metadata(encoded, &ParquetMetaDataOptions::new())?;
            let columns = Arc::new(FileColumns::new(metadata.file_metadata())?);
            if encoded.len() <= MAX_KEPT_FOOTER_BYTES {
                *lock(&cache.0) = Some(Arc::new(KeptFooter {
                    encoded: encoded.into(),
                    metadata: metadata.clone(),
                    columns: columns.clone(),
                }));
            }
            Ok((metadata, columns))
        })
        .map_err(|error| input.name(error))
    }

    /// Opens another file of the same scan, which shares the columns of this one if it describes
    /// them in the same way. It then has statistics only for `used_leaves`. An error names the
    /// file.
    pub fn open_next(
        &self,
        input: &InputFile,
        context: &Arc<Context>,
        used_leaves: &[usize],
    ) -> Result<Self> {
        self.open_with_end(input, fetch_end(input, context), context, used_leaves)
    }

    /// The same, given the result of [`fetch_end`].
    pub fn open_with_end(
        &self,
        input: &InputFile,
        end: Option<FetchedRange>,
        context: &Arc<Context>,
        used_leaves: &[usize],
    ) -> Result<Self> {
        Self::read_footer(input, end, context, |encoded| {
            let policy = ParquetStatisticsPolicy::skip_except(used_leaves);
            let options = ParquetMetaDataOptions::new()
                .with_column_stats_policy(policy.clone())
                .with_encoding_stats_policy(policy);
            let mut metadata = decode_metadata(encoded, &options)?;
            let own = self.metadata.file_metadata();
            if own.schema() != metadata.file_metadata().schema() {
                // Its leaves may be in another order.
                metadata = decode_metadata(encoded, &ParquetMetaDataOptions::new())?;
            } else if own.key_value_metadata() == metadata.file_metadata().key_value_metadata() {
                return Ok((metadata, self.columns.clone()));
            }
            let columns = FileColumns::new(metadata.file_metadata())?;
            Ok((metadata, Arc::new(columns)))
        })
        .map_err(|error| input.name(error))
    }

    /// The leaf of the schema that has this index.
    pub fn leaf(&self, index: usize) -> &ColumnDescriptor {
        &self.leaves()[index]
    }

    /// All the leaves of the schema.
    pub fn leaves(&self) -> &[ColumnDescPtr] {
        self.metadata.file_metadata().schema_descr().columns()
    }

    fn read_footer(
        input: &InputFile,
        end: Option<FetchedRange>,
        context: &Arc<Context>,
        decode: impl FnOnce(&[u8]) -> Result<(Arc<ParquetMetaData>, Arc<FileColumns>)>,
    ) -> Result<Self> {
        let bytes = open_seekable(input, context)?;
        let max_bytes = read_ahead_bytes(&context.budget);
        let mut fetched = end
            .is_some()
            .then(|| Fetched::new(&bytes, end.clone(), max_bytes, context));
        let encoded = read_encoded_metadata(bytes.size(), |offset, len| {
            let source = match &mut fetched {
                Some(fetched) => fetched.source_of(&(offset..offset + len)),
                None => bytes.clone(),
            };
            read_range(&*source, offset, len, &PageBuffers::new(0, &context.budget))
        })?;
        let estimated_size = encoded.len().saturating_mul(METADATA_EXPANSION);
        let mut charge = context.budget.charge(estimated_size)?;
        pages::expect_bytes(estimated_size, context.budget.limit());
        let (metadata, columns) = decode(&encoded)?;
        charge.resize(metadata.memory_size())?;
        let created_by = metadata.file_metadata().created_by();
        Ok(Self {
            writer: Writer::parse(created_by.unwrap_or_default()),
            bytes,
            path: input.path.clone(),
            metadata,
            columns,
            footer_bytes: encoded.len() as u64 + TRAILER_BYTES,
            end,
            _metadata_charge: charge,
        })
    }
}

/// Begins to fetch the end of a file, if it is remote and too large to be fetched whole.
pub fn fetch_end(input: &InputFile, context: &Arc<Context>) -> Option<FetchedRange> {
    input.remote.as_ref()?;
    let file = input.open_file().ok()?;
    let size = file.size();
    if size <= SMALL_FILE_BYTES {
        return None;
    }
    if let Some(end) = FetchedRange::end_of(&*file) {
        return Some(end);
    }
    let len = (size / END_DIVISOR).clamp(MIN_END_BYTES, MAX_END_BYTES);
    let len = len.min(read_ahead_bytes(&context.budget).max(TRAILER_BYTES));
    FetchedRange::start(&*file, size - len..size, len, context)
}

/// Reads ranges of a file within the budget. Its clones share one count of the bytes read.
#[derive(Clone)]
pub struct FileReader {
    /// The file.
    pub file: Arc<ParquetFile>,
    /// The budget that is charged for what is read and decoded.
    pub budget: Budget,
    /// The instruction set with which pages are decoded.
    pub simd_level: Level,
    /// What has been asked for ahead, if the file is remote.
    pub fetched: Option<Arc<Mutex<Fetched>>>,
    /// Where it gets the memory for what it reads.
    pub buffers: PageBuffers,
    bytes_read: Arc<AtomicU64>,
}

impl FileReader {
    /// A reader whose count starts at zero.
    pub fn new(file: &Arc<ParquetFile>, context: &Context) -> Self {
        Self {
            file: file.clone(),
            budget: context.budget.clone(),
            simd_level: context.level,
            fetched: None,
            buffers: PageBuffers::new(0, &context.budget),
            bytes_read: Arc::default(),
        }
    }

    /// Reads `len` bytes at `offset`.
    pub fn read(&self, offset: u64, len: u64) -> Result<PageBuffer> {
        check_range(self.file_size(), offset, len)?;
        let mut bytes = self
            .buffers
            .take(usize::try_from(len).unwrap_or(usize::MAX))?;
        self.read_into(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Fills `out` with the bytes at `offset`.
    pub fn read_into(&self, out: &mut [u8], offset: u64) -> Result<()> {
        let len = out.len() as u64;
        check_range(self.file_size(), offset, len)?;
        self.bytes_read.fetch_add(len, Relaxed);
        let Some(fetched) = &self.fetched else {
            return self.file.bytes.read_at(out, offset);
        };
        let source = lock(fetched).source_of(&(offset..offset + len));
        source.read_at(out, offset)
    }

    /// The same reader, with a count of its own.
    pub fn uncounted(&self) -> Self {
        Self {
            bytes_read: Arc::default(),
            ..self.clone()
        }
    }

    /// The size of the file, in bytes.
    pub fn file_size(&self) -> u64 {
        self.file.bytes.size()
    }

    /// The number of bytes read since the count was last taken.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    /// Gives the count, and sets it to zero.
    pub fn take_bytes_read(&self) -> u64 {
        self.bytes_read.swap(0, Relaxed)
    }
}

fn check_range(file_size: u64, offset: u64, len: u64) -> Result<()> {
    if offset.checked_add(len).is_none_or(|end| end > file_size) {
        return Err(Damage::PastEndOfFile.error());
    }
    Ok(())
}

fn read_range(
    file: &dyn ByteSource,
    offset: u64,
    len: u64,
    buffers: &PageBuffers,
) -> Result<PageBuffer> {
    check_range(file.size(), offset, len)?;
    let mut bytes = buffers.take(usize::try_from(len).unwrap_or(usize::MAX))?;
    file.read_at(&mut bytes, offset)?;
    Ok(bytes)
}

/// Reads the file metadata as it is stored, in Thrift's compact protocol.
fn read_encoded_metadata(
    size: u64,
    mut read: impl FnMut(u64, u64) -> Result<PageBuffer>,
) -> Result<PageBuffer> {
    if size < MAGIC_BYTES + TRAILER_BYTES {
        return Err(Damage::NotParquet.into());
    }
    let end = size - TRAILER_BYTES;
    let trailer = read(end, TRAILER_BYTES)?;
    let len = match trailer.split_first_chunk() {
        Some((len, b"PAR1")) => u64::from(u32::from_le_bytes(*len)),
        Some((_, b"PARE")) => return Err(Damage::Encrypted.into()),
        _ => return Err(Damage::NotParquet.into()),
    };
    let start = end.checked_sub(len).ok_or(Damage::NotParquet)?;
    read(start, len)
}

fn decode_metadata(
    encoded: &[u8],
    options: &ParquetMetaDataOptions,
) -> Result<Arc<ParquetMetaData>> {
    let decode = |footer: &[u8]| {
        guarded(|| ParquetMetaDataReader::decode_metadata_with_options(footer, Some(options)))
    };
    let metadata = decode(encoded).or_else(|error| match without_foreign_fields(encoded) {
        Ok(mended) => decode(&mended).map_err(|_| error),
        Err(_) => Err(error),
    })?;
    check_row_groups(&metadata)?;
    Ok(Arc::new(metadata))
}

fn check_row_groups(metadata: &ParquetMetaData) -> Result<()> {
    let leaf_count = metadata.file_metadata().schema_descr().num_columns();
    let mut total_rows = 0i64;
    for (index, group) in metadata.row_groups().iter().enumerate() {
        total_rows = match total_rows.checked_add(group.num_rows()) {
            Some(sum) if is_consistent_group(group, leaf_count) => sum,
            _ => return Err(Damage::InconsistentRowGroup(index + 1).into()),
        };
        if group.columns().iter().any(is_in_another_file) {
            return Err(Damage::SummaryFile.into());
        }
    }
    Ok(())
}

fn is_consistent_group(group: &RowGroupMetaData, leaf_count: usize) -> bool {
    let rows = group.num_rows();
    let mut chunks = group.columns().iter();
    rows >= 0
        && group.num_columns() == leaf_count
        && chunks.all(|chunk| is_consistent_chunk(chunk, rows))
}

fn is_consistent_chunk(chunk: &ColumnChunkMetaData, rows: i64) -> bool {
    // Only a repeated leaf can have more than one value in a row.
    let has_all_rows = chunk.num_values() == rows
        || (chunk.column_descr().max_rep_level() > 0 && chunk.num_values() > rows);
    has_all_rows && chunk.compressed_size() >= 0 && chunk.data_page_offset() >= 0
}

/// Where a column chunk starts. Some writers give the offset 0 for a page that is not there.
pub fn first_page_offset(chunk: &ColumnChunkMetaData) -> u64 {
    let offsets = [
        chunk.dictionary_page_offset().unwrap_or(0),
        chunk.data_page_offset(),
    ];
    let real = offsets
        .into_iter()
        .filter(|&offset| offset >= MAGIC_BYTES as i64);
    real.min().unwrap_or(0) as u64
}

fn is_in_another_file(chunk: &ColumnChunkMetaData) -> bool {
    chunk.file_path().is_some_and(|path| !path.is_empty())
}

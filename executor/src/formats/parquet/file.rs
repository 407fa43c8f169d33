//! One Parquet file and its footer.

use crate::{
    io::bytes::{ByteSource, LocalFile},
    runtime::memory::Share,
};
use std::{
    io::Read,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tamis_core::{
    Result,
    budget::{Budget, Buffer, Charge},
    simd::Level,
};

use super::{
    columns::{Columns, columns},
    damaged, guarded,
};
use crate::{io::input::InputFile, runtime::context::Context};

use crate::storage::Spill;

pub struct ParquetFile {
    pub file: Arc<dyn ByteSource>,
    pub path: Option<PathBuf>,
    pub metadata: ParquetMetaData,
    pub columns: Columns,
    pub footer_bytes: u64,
    _charge: Charge,
}

/// Reads a file and counts the bytes.
#[derive(Clone)]
pub struct Reads {
    pub file: Arc<ParquetFile>,
    pub budget: Budget,
    pub level: Level,
    pub bytes: Arc<AtomicU64>,
}

impl Reads {
    pub fn new(file: &Arc<ParquetFile>, context: &Context) -> Self {
        Self {
            file: file.clone(),
            budget: context.budget.clone(),
            level: context.level,
            bytes: Arc::default(),
        }
    }

    pub fn read(&self, at: u64, len: u64) -> Result<Buffer<u8>> {
        self.bytes.fetch_add(len, Relaxed);
        read(&*self.file.file, at, len, &self.budget)
    }
}

fn read(file: &dyn ByteSource, at: u64, len: u64, budget: &Budget) -> Result<Buffer<u8>> {
    if at.checked_add(len).is_none_or(|end| end > file.size()) {
        return Err(damaged("the metadata points past the end of the file"));
    }
    let mut bytes = Buffer::filled(budget, usize::try_from(len).unwrap_or(usize::MAX), 0)?;
    file.read_at(&mut bytes, at).map(|()| bytes)
}

impl ParquetFile {
    pub fn open(entry: &InputFile, context: &Arc<Context>) -> Result<Self> {
        Self::try_open(entry, context).map_err(|error| entry.name(error))
    }

    fn try_open(entry: &InputFile, context: &Arc<Context>) -> Result<Self> {
        let (file, budget) = (
            if entry.stream.is_some() {
                spooled(entry, context)?
            } else {
                entry.open_file()?
            },
            &context.budget,
        );
        let not_parquet = || damaged("this is not a Parquet file, or it is cut short");
        let end = file
            .size()
            .checked_sub(8)
            .filter(|&end| end >= 4)
            .ok_or_else(not_parquet)?;
        let tail = read(&*file, end, 8, budget)?;
        match &tail[4..] {
            b"PAR1" => {}
            b"PARE" => return Err(encrypted()),
            _ => return Err(not_parquet()),
        }
        let len = u64::from(u32::from_le_bytes([tail[0], tail[1], tail[2], tail[3]]));
        let footer = read(
            &*file,
            end.checked_sub(len).ok_or_else(not_parquet)?,
            len,
            budget,
        )?;
        let mut charge = budget.charge(footer.len().saturating_mul(8))?;
        let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&footer))?;
        charge.resize(metadata.memory_size())?;
        let (mut rows, leaves) = (0i64, metadata.file_metadata().schema_descr().num_columns());
        for (number, group) in metadata.row_groups().iter().enumerate() {
            let is_sound = |chunk: &parquet::file::metadata::ColumnChunkMetaData| {
                let has_its_rows = chunk.num_values() == group.num_rows()
                    || (chunk.column_descr().max_rep_level() > 0
                        && chunk.num_values() > group.num_rows());
                has_its_rows
                    && chunk.compressed_size() >= 0
                    && chunk
                        .dictionary_page_offset()
                        .unwrap_or(chunk.data_page_offset())
                        >= 0
            };
            match rows.checked_add(group.num_rows()).filter(|_| {
                group.num_rows() >= 0
                    && group.num_columns() == leaves
                    && group.columns().iter().all(is_sound)
            }) {
                Some(sum) => rows = sum,
                None => {
                    return Err(damaged(format_args!(
                        "row group {}: its metadata contradicts itself",
                        number + 1
                    )));
                }
            }
            if group
                .columns()
                .iter()
                .any(|chunk| chunk.file_path().is_some_and(|path| !path.is_empty()))
            {
                return Err(damaged(
                    "this file only describes others; name those instead",
                ));
            }
        }
        let columns = columns(metadata.file_metadata())?;
        Ok(Self {
            file,
            path: entry.path.clone(),
            metadata,
            columns,
            footer_bytes: len + 8,
            _charge: charge,
        })
    }
}

fn encrypted() -> tamis_core::Error {
    tamis_core::error::Report::of(damaged("the file is encrypted"))
        .help("decrypt it first; tamis reads no encrypted Parquet")
        .error()
}

/// The footer comes last, so a stream is first copied to a spill file.
fn spooled(entry: &InputFile, context: &Arc<Context>) -> Result<Arc<dyn ByteSource>> {
    let (mut spill, mut buffer) = (
        Spill::new(context)?,
        Buffer::filled(
            &context.budget,
            context.memory_plan(Share::STREAMING_SCAN).chunk_bytes,
            0,
        )?,
    );
    let Some(mut stream) = entry
        .stream
        .as_ref()
        .map(|stream| entry.open_stream(stream, context))
        .transpose()?
    else {
        return entry.open_file();
    };
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(Arc::new(LocalFile::new(spill.file.try_clone()?)?)),
            len => spill.append(&buffer[..len], context)?,
        };
    }
}

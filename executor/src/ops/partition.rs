//! Writes rows into a folder for each key, such as `region=EU/day=2026-03-01`.
//!
//! The rows are first sorted by the key, so only one file is open at a time, however many keys
//! there are. **A folder's name comes from the data**, so all but a few harmless characters in it
//! are escaped.

use std::{
    fmt::Write as _,
    fs::{self, File},
    io::BufWriter,
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use tamis_core::{
    ErrorKind, Result,
    budget::Buffer,
    error::{Cause, in_file},
    name::Name,
    schema::Schema,
    text,
    types::{DataType, Family, type_info},
    value::Cell,
};
use tamis_parser::partition::MISSING_VALUE;
use tamis_vm::condition::{Expr, ExprNode};

use super::stages;
use crate::{
    exec::{binding, gather::GatherSpec, run::Run, source::RunOptions},
    formats::{Format, execute, format::BlockWriter, output_format},
    io::folder::{OlderFiles, OutputFolder},
    plan::{Order, Plan, SortKey, Stage},
    runtime::{context::Context, receipt::Receipt},
    storage::{Block, Layout},
};

/// Why rows cannot be written in partitions.
#[derive(Debug, thiserror::Error)]
enum PartitionError {
    #[error(
        "{} is {data_type}, which cannot name a folder; partition by text, numbers that are exact, \
         dates or Bools",
        Name(.column)
    )]
    UnfitKey { column: String, data_type: DataType },
    #[error("every column is a key of the partitions, so their files would have none")]
    OnlyKeys,
    #[error("{} is not a partition by {}; append with the keys that the folder has", .entry.display(), Name(.key))]
    OtherKeys { entry: PathBuf, key: String },
}

impl Cause for PartitionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

/// Writes a file for each key, without the key's columns. The caller makes the folder appear.
pub fn write(
    plan: &Plan,
    format: Format,
    path: &Path,
    names: &[String],
    older: OlderFiles,
) -> Result<(OutputFolder, Receipt)> {
    let folder = OutputFolder::create(path, older)?;
    // Files that are appended later sort after the older ones.
    let milliseconds = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis());
    let file_name = format!(
        "part-{milliseconds}-{}.{}",
        folder.unique_word(),
        format.extension()
    );
    let keys = names.iter().map(|name| SortKey {
        expr: Expr::new(ExprNode::Column(name.as_str().into())),
        is_descending: false,
    });
    let sorted = plan.with(stages::step(Stage::Order(Order {
        keys: keys.collect(),
        limit: None,
    })));
    let options = RunOptions {
        irrevocable: true,
        holds_rows: true,
        needs_values: true,
        ..RunOptions::default()
    };
    let (context, receipt) = execute(&sorted, options, |run| {
        let mut writer = Partitions::new(run, names, format, folder.staging(), file_name.clone())?;
        writer.check_older_keys(&folder, path)?;
        run.gather(&GatherSpec::values(run.binding), |block| {
            writer.write(&block)?;
            Ok(true)
        })?;
        writer.close_file()?;
        Ok(run.context.clone())
    })?;
    Ok((folder.within(&context), receipt))
}

/// Takes blocks that are sorted by the key, and starts a file whenever the key changes.
struct Partitions<'a> {
    context: &'a Arc<Context>,
    format: Format,
    root: PathBuf,
    file_name: String,
    /// The columns of the blocks.
    schema: &'a Schema,
    /// The positions of the key's columns among them.
    keys: Vec<usize>,
    /// The positions of the others, which the files have.
    others: Vec<usize>,
    file_schema: Schema,
    /// Takes the rows of one key, without its columns.
    piece: Block,
    file: Option<PartitionFile>,
}

/// The file that is being written.
struct PartitionFile {
    folder: PathBuf,
    writer: Box<dyn BlockWriter>,
    out: BufWriter<File>,
}

impl<'a> Partitions<'a> {
    fn new(
        run: &Run<'a>,
        names: &[String],
        format: Format,
        root: PathBuf,
        file_name: String,
    ) -> Result<Self> {
        let schema = &run.binding.output;
        let keys = binding::columns(schema, names)?;
        for field in keys.iter().map(|&key| &schema.fields()[key]) {
            let data_type = field.data_type();
            let info = type_info(data_type);
            if info.float.is_some() || info.family == Family::Binary {
                let column = field.name().into();
                return Err(PartitionError::UnfitKey { column, data_type }.into());
            }
        }
        let mut others: Vec<usize> = (0..schema.fields().len()).collect();
        others.retain(|column| !keys.contains(column));
        if others.is_empty() {
            return Err(PartitionError::OnlyKeys.into());
        }
        let file_schema = schema.project(&others)?;
        let kinds = file_schema
            .fields()
            .iter()
            .map(|field| (field.data_type(), false));
        Ok(Self {
            context: run.context,
            format,
            root,
            file_name,
            schema,
            keys,
            others,
            piece: Block::open(&Layout::new(kinds), run.memory, &run.context.budget)?,
            file_schema,
            file: None,
        })
    }

    /// Fails if a folder has partitions by other keys. It follows one path down.
    fn check_older_keys(&self, output: &OutputFolder, path: &Path) -> Result<()> {
        let mut folder = PathBuf::new();
        for &key in &self.keys {
            let names = output.older_names(&folder)?;
            let mut names = names.iter().map(|name| name.to_string_lossy());
            let Some(name) = names.find(|name| {
                let is_ours = name.contains('=') || name.ends_with(self.format.extension());
                is_ours && !name.starts_with(['.', '_'])
            }) else {
                return Ok(());
            };
            folder.push(&*name);
            let key = self.schema.fields()[key].name();
            if !name.starts_with(&(escaped_name(key) + "=")) {
                return Err(PartitionError::OtherKeys {
                    entry: path.join(folder),
                    key: key.into(),
                }
                .into());
            }
        }
        Ok(())
    }

    fn write(&mut self, block: &Block) -> Result<()> {
        let rows = Buffer::collect(&self.context.budget, (0..block.rows() as u32).map(Ok))?;
        let keys: Vec<_> = self.keys.iter().map(|&key| block.column(key)).collect();
        let have_one_key = |&left: &u32, &right: &u32| {
            keys.iter()
                .all(|key| key.cell(left as usize) == key.cell(right as usize))
        };
        for stretch in rows.chunk_by(have_one_key) {
            let folder = self.folder_of(block, stretch[0] as usize);
            if self.file.as_ref().is_none_or(|file| file.folder != folder) {
                self.close_file()?;
                self.file = Some(self.open_file(folder)?);
            }
            for rows in stretch.chunks(self.piece.room()) {
                self.write_rows(block, rows)?;
            }
        }
        Ok(())
    }

    fn write_rows(&mut self, block: &Block, rows: &[u32]) -> Result<()> {
        for (position, &column) in self.others.iter().enumerate() {
            self.piece.copy(position, block.column(column), rows)?;
        }
        self.piece.advance(rows.len());
        match (self.piece.seal()?, &mut self.file) {
            (Some(piece), Some(file)) => file.writer.write(piece, &mut file.out),
            _ => Ok(()),
        }
    }

    /// The folder of a row, from the root.
    fn folder_of(&self, block: &Block, row: usize) -> PathBuf {
        let names = self.keys.iter().map(|&key| {
            let field = &self.schema.fields()[key];
            let value = match block.value(key, row) {
                Cell::Missing => MISSING_VALUE.into(),
                cell => escaped_value(&text::to_string(cell, field.data_type())),
            };
            format!("{}={value}", escaped_name(field.name()))
        });
        names.collect()
    }

    fn open_file(&self, folder: PathBuf) -> Result<PartitionFile> {
        self.context.check()?;
        let path = self.root.join(&folder);
        fs::create_dir_all(&path).map_err(in_file(&folder))?;
        // Where case is ignored, two keys can have one folder. That must fail, and lose no rows.
        let file = File::create_new(path.join(&self.file_name)).map_err(in_file(&folder))?;
        Ok(PartitionFile {
            folder,
            writer: output_format(self.format).block_writer(&self.file_schema, self.context)?,
            out: BufWriter::new(file),
        })
    }

    fn close_file(&mut self) -> Result<()> {
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        file.writer.finish(&mut file.out)?;
        let written = file.out.into_inner().map_err(|error| error.into_error());
        written
            .and_then(|written| written.sync_all())
            .map_err(in_file(&file.folder))
    }
}

/// Readers pass over a folder whose name starts with `.` or `_`.
fn escaped_name(name: &str) -> String {
    escaped(name, name.starts_with(['.', '_']))
}

/// Readers take some words for a missing value, and Windows drops a dot at the end of a name.
fn escaped_value(value: &str) -> String {
    let looks_missing = value == MISSING_VALUE || value.eq_ignore_ascii_case("null");
    let text = escaped(value, looks_missing);
    match text.strip_suffix('.') {
        Some(start) => format!("{start}%2E"),
        None => text,
    }
}

/// `text` with `%` and two hex digits for each byte that is not an ASCII letter, a digit or one of
/// `-_.`.
fn escaped(text: &str, escapes_first_byte: bool) -> String {
    let mut name = String::new();
    for (position, byte) in text.bytes().enumerate() {
        let is_harmless = byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if is_harmless && !(position == 0 && escapes_first_byte) {
            name.push(byte.into());
        } else {
            // Writing to a string cannot fail.
            let _ = write!(name, "%{byte:02X}");
        }
    }
    name
}

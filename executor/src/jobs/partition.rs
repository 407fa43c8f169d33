//! Writes rows into a folder for each key, such as `region=EU/day=2026-03-01`.
//!
//! The rows are first sorted by the key, so only one file is open at a time, however many keys
//! there are. **A folder's name comes from the data**, so all of ASCII but a few harmless
//! characters is escaped. Each file records the types of the keys.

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
    hint::Hint,
    name::Name,
    schema::Schema,
    text,
    types::{DataType, Family, type_info},
    value::Cell,
};
use tamis_parser::partition::MISSING_VALUE;
use tamis_vm::condition::{Expr, ExprNode};

use crate::{
    exec::{binding, gather::GatherSpec, run::Run, source::RunOptions},
    formats::{Addition, Format, format::BlockWriter, output_format},
    io::folder::{OlderFiles, OutputFolder},
    plan::{Role, SortKey, Stage, Step, Transaction},
    planner::{Query, execute},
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
    #[error("{} has an empty text, and Spark cannot read a folder that is named by one", Name(.0))]
    EmptyKey(String),
}

impl Cause for PartitionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        let Self::EmptyKey(column) = self else {
            return None;
        };
        let name = Name(column);
        let text = format!(
            "give those rows a key by adding the column {name} = if({name} = '', 'blank', {name})"
        );
        Some(text.into())
    }
}

/// Writes a file for each key, without the key's columns.
pub fn write(
    query: &Query,
    format: Format,
    path: &Path,
    names: &[String],
    older: OlderFiles,
) -> Result<Receipt> {
    Transaction::around(&query.hooks.transaction, |transaction| {
        let query = &query.clone().within(transaction);
        let (folder, receipt) = write_unpublished(query, format, path, names, older)?;
        transaction.add(Role::Output, Box::new(folder))?;
        Ok(receipt)
    })
}

fn write_unpublished(
    query: &Query,
    format: Format,
    path: &Path,
    names: &[String],
    older: OlderFiles,
) -> Result<(OutputFolder, Receipt)> {
    let mut folder = OutputFolder::create(path, older)?;
    // Files that are appended later sort after the older ones.
    let milliseconds = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis());
    let file_name = format!("part-{milliseconds}-{}.{}", folder.id(), format.extension());
    let keys = names.iter().map(|name| SortKey {
        expr: Expr::new(ExprNode::Column(name.as_str().into())),
        is_descending: false,
    });
    let mut sorted = query.with(Step::Stage(Stage::Sort(keys.collect())));
    sorted.later_order.ends_in_partitions = true;
    let options = RunOptions {
        irrevocable: true,
        holds_rows: true,
        needs_values: true,
        ignores_spelling: true,
        ..RunOptions::default()
    };
    let ((context, addition), receipt) = execute(&sorted, options, |run| {
        let mut writer = Partitions::new(run, names, format, folder.staging(), file_name.clone())?;
        let addition = (older == OlderFiles::Keep).then(|| Addition {
            folder: path.into(),
            keys: writer.key_schema.clone(),
            stored: writer.file_schema.clone(),
        });
        if let Some(addition) = &addition {
            addition.check_fit()?;
        }
        run.gather(&GatherSpec::values(run.binding), |block| {
            writer.write(&block)?;
            Ok(true)
        })?;
        writer.close_file()?;
        Ok((run.context.clone(), addition))
    })?;
    if let Some(addition) = addition {
        folder = folder.checked_by(move || addition.check_fit());
    }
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
    key_schema: Schema,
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
            key_schema: schema.project(&keys)?,
            keys,
            others,
            piece: Block::open(&Layout::new(kinds), run.memory, &run.context.budget)?,
            file_schema,
            file: None,
        })
    }

    fn write(&mut self, block: &Block) -> Result<()> {
        let rows = Buffer::collect(&self.context.budget, (0..block.rows() as u32).map(Ok))?;
        let keys: Vec<_> = self.keys.iter().map(|&key| block.column(key)).collect();
        let have_one_key = |&left: &u32, &right: &u32| {
            keys.iter()
                .all(|key| key.cell(left as usize) == key.cell(right as usize))
        };
        for stretch in rows.chunk_by(have_one_key) {
            let folder = self.folder_of(block, stretch[0] as usize)?;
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
        self.piece.advance(rows.len())?;
        match (self.piece.seal()?, &mut self.file) {
            (Some(piece), Some(file)) => file.writer.write(piece, &mut file.out),
            _ => Ok(()),
        }
    }

    /// The folder of a row, from the root.
    fn folder_of(&self, block: &Block, row: usize) -> Result<PathBuf> {
        let mut folder = PathBuf::new();
        for &key in &self.keys {
            let field = &self.schema.fields()[key];
            let value = match block.value(key, row) {
                Cell::Missing => MISSING_VALUE.into(),
                cell => escaped_value(&text::to_string(cell, field.data_type())),
            };
            if value.is_empty() {
                return Err(PartitionError::EmptyKey(field.name().into()).into());
            }
            folder.push(format!("{}={value}", escaped_name(field.name())));
        }
        Ok(folder)
    }

    fn open_file(&self, folder: PathBuf) -> Result<PartitionFile> {
        self.context.check()?;
        let path = self.root.join(&folder);
        fs::create_dir_all(&path).map_err(in_file(&folder))?;
        // Where case is ignored, two keys can have one folder. That must fail, and lose no rows.
        let file = File::create_new(path.join(&self.file_name)).map_err(in_file(&folder))?;
        let mut writer =
            output_format(self.format).block_writer(&self.file_schema, self.context)?;
        writer.record_keys(&self.key_schema);
        Ok(PartitionFile {
            folder,
            writer,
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

/// `text` with `%` and two hex digits for each character of ASCII that is not a letter, a digit or
/// one of `-_.`. Other characters stay, because Spark takes each escape for a whole character.
fn escaped(text: &str, escapes_first: bool) -> String {
    let mut name = String::new();
    for (position, c) in text.char_indices() {
        let is_harmless = c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !c.is_ascii() || is_harmless && !(position == 0 && escapes_first) {
            name.push(c);
        } else {
            // Writing to a string cannot fail.
            let _ = write!(name, "%{:02X}", c as u8);
        }
    }
    name
}

//! Opens and splits the files of any format, with the columns of their paths and as a union if the
//! plan asks for that.

use std::sync::Arc;

use tamis_core::{Result, schema::Schema};

use super::{
    describe::FormatOf,
    partitioned::{PartitionedSource, with_path_fields},
    paths::{PathColumns, depth_in_named_folder},
    union::UnionSource,
};
use crate::{
    exec::source::Source,
    formats::format::{InputFormat, OpenRequest, Split, whole_files},
    io::input::InputFile,
    plan::{Files, PartPaths},
};

/// Opens the files of a request, of which the first has this `format`.
///
/// # Errors
///
/// If they cannot be opened, or cannot be read together.
pub fn open(
    format: &dyn InputFormat,
    request: OpenRequest<'_>,
    format_of: FormatOf,
) -> Result<Box<dyn Source>> {
    let files = request.files;
    let inputs = match request.listed_inputs() {
        Ok(inputs) => inputs,
        // A format that needs no file to know its columns lets mistakes in the plan be found first.
        Err(_) if !files.union && files.file_column.is_none() => return format.open(request),
        Err(error) => return Err(error),
    };
    let paths = path_columns(format, request, &inputs)?;
    if files.union {
        return Ok(Box::new(UnionSource::open(
            request, inputs, paths, format_of,
        )?));
    }
    if paths.fields.is_empty() {
        return format.open(request);
    }
    Ok(Box::new(PartitionedSource::open(
        format, request, &inputs, paths,
    )?))
}

/// The columns of the paths. The first file, which has this `format`, may record their types.
fn path_columns(
    format: &dyn InputFormat,
    request: OpenRequest<'_>,
    inputs: &[InputFile],
) -> Result<PathColumns> {
    PathColumns::new(request.files, inputs, || {
        format.recorded_keys(&inputs[0], request.context)
    })
}

/// Cuts the regular files `inputs` into slices of about `bytes` each. A file of a union is one slice.
///
/// # Errors
///
/// If they cannot be opened, or the plan does not fit them.
pub fn split(
    format: &dyn InputFormat,
    request: OpenRequest<'_>,
    inputs: &[InputFile],
    bytes: u64,
    format_of: FormatOf,
) -> Result<Split> {
    let files = request.files;
    let paths = path_columns(format, request, inputs)?;
    if files.union {
        let mut source = UnionSource::open(request, inputs.to_vec(), paths, format_of)?;
        source.bind(request.plan)?;
        let declared = Files {
            schema: Some(source.columns().schema),
            dialect: files.dialect.clone(),
            sniff: files.sniff,
            union: true,
            ..Files::default()
        };
        let slices = whole_files(inputs)?;
        return with_paths(Split { declared, slices }, files, inputs, &source.paths);
    }
    if paths.fields.is_empty() {
        return format.split(request, inputs, bytes);
    }
    // Every file has a part, so none may be left out.
    let mut whole = request.plan.clone();
    whole.plan.skipping = false;
    let source = PartitionedSource::open(
        format,
        OpenRequest {
            plan: &whole,
            ..request
        },
        inputs,
        paths,
    )?;
    let request = OpenRequest {
        plan: &with_path_fields(request.plan, &source.paths),
        files: &Arc::new(source.paths.stored_files()?),
        ..request
    };
    let mut split = format.split(request, inputs, bytes)?;
    // The parts declare the columns in the order of the whole, and only those that it selects.
    let columns = source.columns();
    let mut fields = split
        .declared
        .schema
        .as_ref()
        .map_or(Vec::new(), |schema| schema.fields().to_vec());
    for field in &source.paths.fields {
        let column = columns.schema.position(field.name());
        if column.is_some_and(|column| column < columns.visible) {
            fields.push(field.clone());
        }
    }
    if let Some(declared) = &files.schema {
        fields.sort_by_key(|field| declared.position(field.name()).unwrap_or(usize::MAX));
    }
    split.declared.types = source.paths.fields.clone();
    split.declared.schema = Some(Schema::new(fields)?);
    with_paths(split, files, inputs, &source.paths)
}

/// Tells the parts what they need to give the same columns of paths as the whole.
fn with_paths(
    mut split: Split,
    files: &Files,
    inputs: &[InputFile],
    paths: &PathColumns,
) -> Result<Split> {
    let is_relative =
        |input: &InputFile| input.path.as_ref().is_some_and(|path| path.is_relative());
    let mut base = None;
    if inputs.iter().any(is_relative) {
        base = Some(std::env::current_dir()?);
    }
    for (input, slices) in inputs.iter().zip(&mut split.slices) {
        for slice in slices {
            slice.depth = depth_in_named_folder(input, files);
        }
    }
    split.declared.file_column.clone_from(&files.file_column);
    let mut keys = paths.keys();
    if files.union {
        // A file that does not store such a column has it from its folder.
        keys.extend_from_slice(paths.yielded());
    }
    split.declared.part = Some(PartPaths {
        keys,
        base,
        has_own_format: files.union && files.format.is_none(),
    });
    Ok(split)
}

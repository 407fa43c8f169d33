//! Turns anything that has rows into a scan.

use std::{collections::HashMap, sync::Arc};

use arrow_array::{RecordBatchReader, ffi_stream::RecordBatchStreamReader};
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;
use tamis::{
    Input,
    arrow_schema::{Field, Schema},
};
use tamis_executor::formats::arrow::UNREADABLE_KEY;

use super::class::Scan;
use crate::{errors::Raise, exit::GuardedStream, files::Source, frame::Frame, table::Table};

/// A scan as it is, or the scan of any other source.
pub fn to_scan(source: &Bound<'_, PyAny>) -> PyResult<Scan> {
    match source.cast::<Scan>() {
        Ok(scan) => Ok(scan.get().then(|scan| scan)),
        Err(_) => scan_rows_of(source),
    }
}

/// A scan without steps. If the source is a scan itself, its result is read as a stream.
pub fn scan_rows_of(source: &Bound<'_, PyAny>) -> PyResult<Scan> {
    // These offer an Arrow stream too, but a stream can be read only once.
    if let Ok(table) = source.cast::<Table>() {
        return Ok(Scan::of(table.get().0.scan()));
    }
    if let Ok(frame) = source.cast::<Frame>() {
        return Ok(Scan::of(frame.get().0.scan()));
    }
    if source.hasattr("__arrow_c_stream__")? {
        return scan_arrow(source).map(Scan::of);
    }
    let no_input = tamis::Scan::open(Input::all(Vec::<Input>::new()));
    Scan::reading(source.py(), no_input, Source::all(source)?)
}

fn scan_arrow(source: &Bound<'_, PyAny>) -> PyResult<tamis::Scan> {
    let interop = source.py().import("tamis._interop")?;
    let in_memory = interop.call_method1("in_memory", (source,))?;
    if in_memory.is_none() {
        let reader = RecordBatchStreamReader::from_pyarrow_bound(source)?;
        return tamis::Scan::from_arrow(GuardedStream::new(source.py(), reader)).raise();
    }
    let (parts, unreadable): (Vec<Bound<'_, PyAny>>, HashMap<String, String>) =
        in_memory.extract()?;
    let mut schema = Schema::empty();
    let mut batches = Vec::new();
    for part in parts {
        let reader = RecordBatchStreamReader::from_pyarrow_bound(&part)?;
        schema = mark_unreadable(&reader.schema(), &unreadable);
        for batch in reader {
            batches.push(batch.map_err(std::io::Error::other).raise()?);
        }
    }
    tamis::Scan::from_record_batches(Arc::new(schema), batches).raise()
}

/// Notes in a schema why some of its columns only hold the place of the real ones.
fn mark_unreadable(schema: &Schema, reasons: &HashMap<String, String>) -> Schema {
    let mark = |field: &Arc<Field>| match reasons.get(field.name()) {
        Some(reason) => {
            let metadata = HashMap::from([(UNREADABLE_KEY.into(), reason.clone())]);
            Field::clone(field).with_metadata(metadata)
        }
        None => Field::clone(field),
    };
    Schema::new(schema.fields().iter().map(mark).collect::<Vec<_>>())
}

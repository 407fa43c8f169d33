//! The Arrow PyCapsule interface, through which other libraries read a scan or a table.

use std::sync::{Arc, Mutex};

use arrow_array::{
    RecordBatch, RecordBatchIterator, RecordBatchReader, ffi::FFI_ArrowSchema,
    ffi_stream::FFI_ArrowArrayStream,
};
use arrow_pyarrow::FromPyArrow;
use pyo3::{exceptions::PyValueError, prelude::*, types::PyCapsule};
use tamis::{
    Receipt,
    arrow_schema::{ArrowError, Schema as ArrowSchema, SchemaRef},
};
use tamis_core::sync::lock;
use tamis_executor::formats::arrow::TextLayout;

use crate::{errors::message, notes, signals::Watch};

/// Some columns, as `__arrow_c_schema__` must return them.
pub fn arrow_schema<'py>(
    py: Python<'py>,
    schema: &tamis::Schema,
) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(schema.to_arrow())
        .map_err(|error| PyValueError::new_err(error.to_string()))?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

/// The kept rows of a scan, as `__arrow_c_stream__` must return them. Of the schema that is asked
/// for, the layouts of text are honoured; the interface leaves any other cast to the consumer.
pub fn arrow_stream<'py>(
    py: Python<'py>,
    scan: &tamis::Scan,
    requested_schema: Option<Py<PyCapsule>>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let layout = match requested_schema {
        Some(capsule) => {
            let requested = Bound::new(py, RequestedSchema(capsule))?;
            TextLayout::Like(Arc::new(ArrowSchema::from_pyarrow_bound(&requested)?))
        }
        None => TextLayout::Offsets,
    };
    let (watch, scan) = Watch::start(scan.clone());
    let receipt = Arc::new(Mutex::new(None));
    let slot = receipt.clone();
    let at_end = move |receipt| *lock(&slot) = Some(receipt);
    match py.detach(|| scan.to_arrow_then(layout, at_end)) {
        Ok(reader) => {
            let stream = WatchedStream {
                reader,
                watch,
                receipt,
            };
            stream_capsule(py, stream)
        }
        Err(error) => watch.finish(py, Err(error)),
    }
}

/// Offers the capsule of a schema in the way that `arrow_pyarrow` imports one.
#[pyclass(frozen)]
struct RequestedSchema(Py<PyCapsule>);

#[pymethods]
impl RequestedSchema {
    fn __arrow_c_schema__(&self) -> &Py<PyCapsule> {
        &self.0
    }
}

fn stream_capsule(
    py: Python<'_>,
    reader: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(reader));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

/// The batches of a run. The library that reads them turns each error into an exception of its own,
/// of which only the text is ours.
struct WatchedStream<R> {
    reader: R,
    watch: Arc<Watch>,
    /// It is set when the last batch has been read.
    receipt: Arc<Mutex<Option<Receipt>>>,
}

impl<R: RecordBatchReader + Send> WatchedStream<R> {
    /// Waits without the GIL, which the reading library may hold and the source may need.
    fn next_attached(
        &mut self,
        py: Python<'_>,
    ) -> PyResult<Option<Result<RecordBatch, ArrowError>>> {
        let batch = py.detach(|| self.reader.next());
        if !matches!(batch, Some(Ok(_))) {
            self.watch.finish(py, Ok(()))?;
        }
        let receipt = lock(&self.receipt).take();
        if let Some(receipt) = receipt {
            notes::report(py, &receipt)?;
        }
        Ok(batch)
    }
}

impl<R: RecordBatchReader + Send> Iterator for WatchedStream<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = if self.watch.is_own_thread() {
            Python::attach(|py| self.next_attached(py))
                .unwrap_or_else(|exception| Some(Err(external(exception.to_string()))))
        } else {
            self.reader.next()
        };
        Some(batch?.map_err(in_our_words))
    }
}

impl<R: RecordBatchReader + Send> RecordBatchReader for WatchedStream<R> {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }
}

/// A library may stop reading early. The run must then end, and the progress bar must still go.
impl<R> Drop for WatchedStream<R> {
    fn drop(&mut self) {
        self.watch.cancel();
        if self.watch.is_own_thread() {
            Python::try_attach(|py| drop(self.watch.finish(py, Ok(()))));
        }
    }
}

fn external(text: String) -> ArrowError {
    ArrowError::ExternalError(text.into())
}

/// Adds the hint to an error of tamis.
fn in_our_words(error: ArrowError) -> ArrowError {
    if let ArrowError::ExternalError(inner) = &error
        && let Some(ours) = inner.downcast_ref::<tamis::Error>()
    {
        return external(message(ours));
    }
    error
}

/// The whole result of a run, for `tamis/_interop.py` to hand to another library.
#[pyclass(frozen, module = "tamis._tamis")]
pub struct Batches(pub SchemaRef, pub Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the schema that is asked for.
        drop(requested_schema);
        let batches = self.1.clone().into_iter().map(Ok);
        stream_capsule(py, RecordBatchIterator::new(batches, self.0.clone()))
    }
}

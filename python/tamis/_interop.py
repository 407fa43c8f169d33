"""What PyArrow, pandas and Polars each need beyond the Arrow stream. None of them is imported before it is used."""

import datetime
import importlib
import sys
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

Unreadable = dict[str, str]
"""The columns that could not become Arrow data, each with the reason. Missing values hold their place."""


_MIN_PART_ROWS = 10_000
"""A frame whose chunks are shorter on average is copied sooner than it is imported chunk by chunk."""

_EXTENSION_NAME = b"ARROW:extension:name"
_EXTENSION_METADATA = b"ARROW:extension:metadata"
_PERIOD_START = b"tamis.period_start"


def in_memory(source: Any) -> tuple[list[Any], Unreadable] | None:
    """The parts of a table to import whole, if the rows of `source` are in memory. Any other is read as a stream."""
    if _is_instance(source, "pyarrow", "Table", "RecordBatch"):
        return [_with_readable_extensions(source)], {}
    if _is_instance(source, "pyarrow", "ChunkedArray"):
        return [_from_structs(source)], {}
    if _is_instance(source, "pandas", "DataFrame"):
        return _from_pandas(source)
    if _is_instance(source, "pandas", "Series"):
        import pyarrow

        return [_from_structs(pyarrow.chunked_array(source))], {}
    if _is_instance(source, "polars", "DataFrame"):
        return _from_polars(source)
    if _is_instance(source, "polars", "Series"):
        import polars

        return _from_polars(source.struct.unnest() if source.dtype == polars.Struct else source.to_frame())
    return None


def _is_instance(value: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def _from_structs(array: Any) -> Any:
    """A record batch has no null rows, so a null struct becomes a row of missing values."""
    import pyarrow

    if not pyarrow.types.is_struct(array.type):
        raise TypeError("expected a table or an array of structs, not a single column")
    return pyarrow.table(array.flatten(), names=[member.name for member in array.type])


def _with_readable_extensions(table: Any) -> Any:
    """Decodes the dictionaries of extension types, which would lose that type on the way, and reads periods."""
    import pyarrow

    for position, field in enumerate(table.schema):
        is_coded = pyarrow.types.is_dictionary(field.type)
        extension = field.type.value_type if is_coded else field.type
        if not isinstance(extension, pyarrow.BaseExtensionType):
            continue
        if isinstance(table, pyarrow.RecordBatch):
            table = pyarrow.table(table)
        if is_coded:
            chunks = [chunk.dictionary_decode() for chunk in table.column(position).chunks]
            table = table.set_column(position, field.name, pyarrow.chunked_array(chunks, extension))
        if extension.extension_name == "pandas.period":
            table = table.set_column(position, *_period_starts(field.name, table.column(position)))
    return table


def _period_starts(name: str, periods: Any) -> tuple[Any, Any]:
    """A period of pandas is stored as a count since 1970, which means nothing to a user. So its start is read."""
    import pyarrow

    starts = pyarrow.array(periods.to_pandas().dt.to_timestamp())
    metadata = {_EXTENSION_NAME: _PERIOD_START, _EXTENSION_METADATA: periods.type.freq}
    return pyarrow.field(name, starts.type, metadata=metadata), starts


def _from_pandas(frame: Any) -> tuple[list[Any], Unreadable]:
    import pyarrow

    frame = frame.copy(deep=False)
    unreadable = {}

    def set_aside(name: Any, reason: object) -> None:
        unreadable[str(name)] = f"{reason}; give it one type, as with astype(str)"
        frame[name] = None

    for name, column in list(frame.items()):
        if _mixes_times(column):
            set_aside(name, "it mixes dates, wall-clock times or instants")
    keeps_index = _index_holds_data(frame)
    failures = (pyarrow.ArrowException, OverflowError, TypeError)
    try:
        table = pyarrow.Table.from_pandas(frame, preserve_index=keeps_index)
    except failures:
        for name in frame.columns:
            try:
                pyarrow.Table.from_pandas(frame[[name]], preserve_index=False)
            except failures as error:
                set_aside(name, error.args[0] if error.args else error)
        table = pyarrow.Table.from_pandas(frame, preserve_index=keeps_index)
    return [_with_readable_extensions(table)], unreadable


def _index_holds_data(frame: Any) -> bool:
    """Integers without a name only number the rows, and a level that is also a column adds nothing."""
    index = frame.index
    if index.nlevels > 1 or index.name is None:
        return index.nlevels > 1 or (len(index) > 0 and index.dtype.kind not in "iu")
    return not (index.name in frame.columns and index.equals(frame.set_index(index.name).index))


def _mixes_times(column: Any) -> bool:
    """PyArrow would give every value the kind of the first, and so cut off times of day or offsets."""
    if column.dtype != object or not isinstance(next(iter(column.dropna()), None), datetime.date):
        return False
    kinds = {
        (isinstance(value, datetime.datetime), getattr(value, "tzinfo", None) is None) for value in column.dropna()
    }
    return len(kinds) > 1


def _from_polars(frame: Any) -> tuple[list[Any], Unreadable]:
    import polars

    unreadable = {}
    replaced = []
    for name, dtype in frame.schema.items():
        try:
            portable = _portable_type(dtype)
            if portable is not dtype and portable != dtype:
                replaced.append(frame[name].cast(portable))
        except (TypeError, polars.exceptions.PolarsError):
            unreadable[name] = f"Arrow cannot hold its values of the type {dtype}; cast it to another"
            replaced.append(polars.Series(name, dtype=polars.String).clear(len(frame)))
    return _chunks_of(frame.with_columns(replaced) if replaced else frame), unreadable


def _chunks_of(frame: Any) -> list[Any]:
    """Slices that lie within one chunk of each column. Polars would export any other frame as one copy."""
    ends = sorted({end for column in frame.iter_columns() for end in accumulate(column.chunk_lengths()) if end})
    if not ends or len(frame) < _MIN_PART_ROWS * len(ends):
        return [frame]
    return [frame.slice(start, end - start) for start, end in pairwise([0, *ends])]


def _portable_type(dtype: Any) -> Any:
    """A type of Polars without those that it exports in a way of its own."""
    import polars

    match dtype.base_type().__name__:
        case "Null":
            return polars.String
        case "Int128" | "UInt128":
            return polars.Decimal(38, 0)
        case "Object":
            raise TypeError("Polars exports the addresses of objects")
        case "List":
            return polars.List(_portable_type(dtype.inner))
        case "Array":
            return polars.Array(_portable_type(dtype.inner), dtype.size)
        case "Struct":
            return polars.Struct({member.name: _portable_type(member.dtype) for member in dtype.fields})
        case _:
            return dtype


def require(method: str, libraries: Sequence[str]) -> None:
    """Fails with advice unless each library can be imported."""
    for library in libraries:
        try:
            importlib.import_module(library)
        except ImportError as error:
            raise ImportError(f"{method}() needs {library}: pip install {' '.join(libraries)}", name=library) from error


def to_arrow(batches: Any) -> Any:
    import pyarrow

    table = pyarrow.RecordBatchReader.from_stream(batches).read_all()
    for position, field in enumerate(table.schema):
        if field.metadata and field.metadata.get(_EXTENSION_NAME) == _PERIOD_START:
            periods = table.column(position).to_pandas().dt.to_period(field.metadata[_EXTENSION_METADATA].decode())
            table = table.set_column(position, field.name, pyarrow.array(periods))
    return table


def to_polars(batches: Any) -> Any:
    import polars

    try:
        return polars.DataFrame(batches)
    except polars.exceptions.PanicException as error:
        # That is no Exception, so few programs would catch it.
        raise TypeError(f"Polars cannot hold the type of a column ({error}); select the others first") from None


def to_pandas(batches: Any) -> Any:
    import pandas
    import pyarrow

    table = to_arrow(batches)
    # PyArrow makes floats of integers with a missing value, which rounds the large ones.
    dtypes = {
        name: _nullable_dtype(column.type)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count and (pyarrow.types.is_integer(column.type) or pyarrow.types.is_boolean(column.type))
    }
    frame = table.drop_columns(list(dtypes)).to_pandas()
    if dtypes:
        nullable = table.select(list(dtypes))
        types = dict(zip(nullable.schema.types, dtypes.values(), strict=True))
        frame = pandas.concat([frame, nullable.to_pandas(types_mapper=types.get)], axis=1)[table.column_names]
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pyarrow.types.is_nested(column.type) and any(map(_has_missing_integer, column.chunks)):
            frame[name] = pandas.Series(column.to_pylist(), dtype=object)
    return frame


def _nullable_dtype(arrow_type: Any) -> Any:
    import pandas

    name = str(arrow_type).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
    return pandas.api.types.pandas_dtype(name)


def _has_missing_integer(array: Any) -> bool:
    import pyarrow

    if pyarrow.types.is_struct(array.type):
        return any(map(_has_missing_integer, array.flatten()))
    if pyarrow.types.is_nested(array.type) and hasattr(array, "values"):
        return _has_missing_integer(array.values)
    return pyarrow.types.is_integer(array.type) and array.null_count > 0

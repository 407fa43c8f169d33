"""A scan as a source of Polars' lazy queries."""

import json
import math
import operator
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import polars
from polars.io.plugins import register_io_source

from ._errors import DataError
from ._interop import to_polars
from ._tamis import Condition, Scan, col

_COMPARISONS = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtEq": operator.le,
    "Gt": operator.gt,
    "GtEq": operator.ge,
}


def lazy_frame(scan: Scan, exact_types: bool) -> polars.LazyFrame:
    """A frame that runs `scan` each time that it is collected."""

    @cache
    def promised() -> tuple[polars.Schema, set[str]]:
        """The types of the columns, and the names of those that have a unit."""
        batches, fields = scan._promised_columns(exact_types)
        return to_polars(batches).schema, {field.name for field in fields if field.unit}

    def read(
        columns: list[str] | None, predicate: polars.Expr | None, rows: int | None, _batch_rows: int | None
    ) -> Iterator[polars.DataFrame]:
        schema, with_units = promised()
        # tamis compares a column that has a unit only with a quantity, and Polars has none.
        types = {name: dtype for name, dtype in schema.items() if name not in with_units}
        condition = None if predicate is None else implied_by(predicate, types)
        narrowed = scan if columns is None else scan.select(columns or schema.names()[:1])
        if rows is not None:
            narrowed = narrowed.limit(rows)
        if condition is not None:
            narrowed = narrowed.filter(condition)
        frame = narrowed.to_polars()
        _check_types(frame.schema, schema)
        if predicate is not None:
            frame = frame.filter(predicate)
        # A frame without columns still has its height.
        yield frame.drop(frame.columns) if columns == [] else frame

    return register_io_source(read, schema=lambda: promised()[0], validate_schema=True)


def _check_types(found: polars.Schema, promised: polars.Schema) -> None:
    """Polars has planned its query by the promised types, so it cannot take others."""
    for name, dtype in found.items():
        if dtype != promised.get(name):
            raise DataError(
                f"the column {name!r} is {dtype}, and the start of the file had shown it as {promised.get(name)}; "
                "call lazy(exact_types=True), which reads the file for its types first"
            )


def implied_by(predicate: polars.Expr, schema: Mapping[str, Any]) -> Condition | None:
    """A condition that keeps at least the rows that `predicate` keeps, by the columns of `schema`.

    Polars still applies the predicate, so a form that is not recognised costs only time.
    """
    try:
        tree = predicate.meta.serialize(format="json")
    except polars.exceptions.PolarsError:
        return None  # It calls a function of the user's.
    try:
        return _implied(json.loads(tree), schema)
    except RecursionError:
        return None


def _implied(node: Any, schema: Mapping[str, Any]) -> Condition | None:
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "Or" as word, "right": right}}:
            first = _implied(left, schema)
            second = _implied(right, schema)
            if first is not None and second is not None:
                return first & second if word == "And" else first | second
            if word == "And":
                return second if first is None else first
        case {"BinaryExpr": {"left": {"Column": name}, "op": word, "right": {"Literal": {"Scalar": dict(scalar)}}}}:
            if word in _COMPARISONS and name in schema:
                return _comparison(name, schema[name], word, scalar)
        case {"Function": {"input": [{"Column": name}], "function": {"Boolean": "IsNull" | "IsNotNull" as word}}}:
            if name in schema and not schema[name].is_nested():
                return col(name).is_missing() if word == "IsNull" else col(name).is_present()
    return None


def _comparison(name: str, dtype: Any, word: str, scalar: dict[str, Any]) -> Condition | None:
    compare = _COMPARISONS[word]
    match scalar:
        case {"Int64": int(number)} if dtype == polars.Int64:
            return compare(col(name), number)
        case {"Int32": int(number)} if dtype == polars.Int32:
            return compare(col(name), number)
        case {"String": str(text)} if dtype == polars.String and word in ("Eq", "NotEq") and "\0" not in text:
            return compare(col(name), text)
        case {"Float64": float(number)} if dtype == polars.Float64 and math.isfinite(number):
            # Polars puts NaN above every number, and takes -0 for 0, whatever order the scan has for floats.
            if number != 0 or word in ("Lt", "Gt", "NotEq"):
                return compare(col(name), number) | col(name).is_nan()
    return None

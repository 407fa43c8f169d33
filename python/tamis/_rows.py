"""Gives `Table` and `Frame` the methods that they share with `Scan`. The stubs declare them in `_Rows`."""

import functools
from collections.abc import Callable
from typing import Any

from ._tamis import Frame, Scan, Table

_FROM_SCAN = [
    "aggregate",
    "align",
    "count",
    "group_by",
    "runs_by",
    "sort",
    "summarize",
    "tally",
    "to_arrow",
    "to_pandas",
    "to_polars",
    "unique",
    "windows",
    "write",
    "write_partitions",
]

_FROM_TABLE = [
    "__arrow_c_schema__",
    "__arrow_c_stream__",
    "__contains__",
    "__getitem__",
    "__iter__",
    "column",
    "columns",
    "head",
    "schema",
]


def _forward(member: Any, convert: Callable[[Any], Any]) -> Any:
    """A method or a property that converts its object, and is then `member`."""
    if not callable(member):
        return property(lambda self: member.__get__(convert(self)), doc=member.__doc__)

    @functools.wraps(member)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return member(convert(self), *arguments, **keywords)

    return method


def add_shared_methods() -> None:
    for name in _FROM_SCAN:
        setattr(Table, name, _forward(getattr(Scan, name), Table.scan))
        setattr(Frame, name, _forward(getattr(Scan, name), Frame.scan))
    for name in _FROM_TABLE:
        setattr(Frame, name, _forward(getattr(Table, name), Frame.table))

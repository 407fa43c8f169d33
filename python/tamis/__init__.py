"""Checks and filters tables: every field is checked, and exactly the matching rows are kept.

Start at `scan`, and say which rows are wanted with `col` or with text.
"""

import atexit as _atexit

from . import _pointers, _rows
from ._errors import DataError, DataWarning, Error, FileError, LimitError, NoFileError, NoValueError, UsageError
from ._notes import set_quiet
from ._tamis import (
    Alignment,
    Check,
    Col,
    ColumnSummary,
    Condition,
    Contract,
    Expr,
    Field,
    FittedStep,
    Frame,
    Groups,
    Literal,
    Part,
    Receipt,
    Scan,
    Summary,
    Table,
    _close_sources,
    col,
    if_else,
    in_table,
    literal,
    quantity,
    row_number,
    scan,
)

_rows.add_shared_methods()
_pointers.add_pointers()
_atexit.register(_close_sources)

__all__ = [
    "Alignment",
    "Check",
    "Col",
    "ColumnSummary",
    "Condition",
    "Contract",
    "DataError",
    "DataWarning",
    "Error",
    "Expr",
    "Field",
    "FileError",
    "FittedStep",
    "Frame",
    "Groups",
    "LimitError",
    "Literal",
    "NoFileError",
    "NoValueError",
    "Part",
    "Receipt",
    "Scan",
    "Summary",
    "Table",
    "UsageError",
    "col",
    "if_else",
    "in_table",
    "literal",
    "quantity",
    "row_number",
    "scan",
    "set_quiet",
]

"""Filters CSV and Parquet: checks every field, keeps exactly the rows that are true, and is fast.

Start at `scan`, and say which rows are wanted with `col` or with text.
"""

from ._errors import DataError, Error, FileError, LimitError, NoValueError, UsageError
from ._tamis import (
    Alignment,
    Col,
    ColumnSummary,
    Condition,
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
    col,
    if_else,
    in_table,
    literal,
    quantity,
    scan,
)

__all__ = [
    "Alignment",
    "Col",
    "ColumnSummary",
    "Condition",
    "DataError",
    "Error",
    "Expr",
    "Field",
    "FileError",
    "FittedStep",
    "Frame",
    "Groups",
    "LimitError",
    "Literal",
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
    "scan",
]

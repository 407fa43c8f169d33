# The docstrings are copied from the extension by python/make_reference.py. Edit them in python/src.

import datetime
import decimal
import os
import pathlib
import typing
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Protocol, SupportsIndex, TypeAlias, final, overload, type_check_only

import numpy
import numpy.typing
import pandas
import polars
import pyarrow
from typing_extensions import Self, disjoint_base

from ._errors import Error

_Path: TypeAlias = str | os.PathLike[str]
_Input: TypeAlias = _Path | _Readable
_Source: TypeAlias = _Input | Iterable[_Input] | _ArrowStream
_Types: TypeAlias = str | Field | Sequence[str | Field] | Mapping[str, str | type]
_Token: TypeAlias = str | float
_Tokens: TypeAlias = _Token | Iterable[_Token] | Mapping[str, _Token | Iterable[_Token]]
_Format: TypeAlias = typing.Literal["csv", "spreadsheet-csv", "tsv", "jsonl", "parquet", "table"] | str
_Names: TypeAlias = str | Sequence[str]
_Where: TypeAlias = Condition | Expr | str
_Keys: TypeAlias = _Names | dict[str, _Where]
_Constant: TypeAlias = (
    SupportsIndex
    | float
    | str
    | bytes
    | decimal.Decimal
    | uuid.UUID
    | datetime.date
    | datetime.time
    | datetime.timedelta
    | Literal
)
_Operand: TypeAlias = _Constant | Expr | Condition

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

class _Readable(Protocol):
    def read(self, size: int, /) -> str | bytes: ...

class _Writable(Protocol):
    def write(self, data: Any, /) -> object: ...

def scan(
    source: _Source,
    *,
    schema: _Path | _Types | None = None,
    types: _Types | None = None,
    strict: bool = False,
    format: typing.Literal["csv", "jsonl", "parquet"] | None = None,
    union: bool = False,
    file_column: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    no_quotes: bool | None = None,
    escape: str | None = None,
    stray_quotes: bool | None = None,
    cr_line_ends: bool | None = None,
    comment: str | None = None,
    skip_lines: int | None = None,
    skip_footer: int | None = None,
    skip_blank: bool | None = None,
    no_header: bool | None = None,
    loose_header: bool | None = None,
    row_labels: bool | None = None,
    units_row: bool | None = None,
    trailing_delimiter: bool | None = None,
    trim: bool | None = None,
    missing: _Tokens | None = None,
    quoted_missing: bool | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    plus_signs: bool | None = None,
    true_words: _Tokens | None = None,
    false_words: _Tokens | None = None,
    date_format: _Names | Mapping[str, str] | None = None,
    utc_offset: str | None = None,
    whitespace: bool | None = None,
    repeated_headers: bool | None = None,
    header_delimiter: bool | None = None,
    ctrl_z: bool | None = None,
    pad_rows: bool | None = None,
    loose_values: bool | None = None,
    symbol: _Names | Mapping[str, str] | None = None,
    missing_by_value: bool | None = None,
    skip_totals: bool | None = None,
    header_rows: int | None = None,
    not_missing: _Tokens | None = None,
    quoted_text: bool | None = None,
    iso_dates: bool | None = None,
    quoted_strings: bool | None = None,
    sheet: str | None = None,
) -> Scan:
    """Plans a scan of some files or of a table. No file is opened until the scan is run.

    - `source`: A path, a folder, a URL, a pattern such as `"logs/*.csv"`, a text or binary file object, or a list
      of these. It may also be a `Table`, a data frame, or anything else that offers an Arrow stream.
    - `schema`: Declares every column: the path of a schema file, its text, a list of fields, or a dict as for
      `types`.
    - `types`: Declares some columns, as in `{"zip": str, "temp": "Float64@degC?"}` or `["zip: String"]`. The
      other types are inferred.
    - `strict`: Whether to guess nothing about the dialect.
    - `format`: `"csv"`, `"jsonl"` or `"parquet"`. By default, the name and the first bytes of the first file
      decide.
    - `union`: Whether the files may differ in their columns and their formats. A file that lacks a column has
      missing values.
    - `file_column`: The name of a column to add, which holds the path of each row's file.

    The other keywords say how a CSV file is written. One that is not given is guessed. Where a keyword takes a
    list, a single text or number will do, and a dict such as `{"temp": -999}` is for single columns.

    - `encoding`: The text encoding, by a label such as `windows-1252` or `utf-16le`.
    - `delimiter`: The ASCII character that separates fields.
    - `quote`: The character that encloses a field.
    - `no_quotes`: Whether quotes are ordinary text.
    - `escape`: The character that makes the next one ordinary text inside quotes, and a delimiter outside them.
    - `stray_quotes`: Whether a quote inside an unquoted field is text.
    - `cr_line_ends`: Whether a CR alone ends a line.
    - `comment`: The text with which a comment line starts.
    - `skip_lines`: The number of lines above the header.
    - `skip_footer`: The number of lines below the table, not counting empty ones.
    - `skip_blank`: Whether records of nothing but delimiters and spaces are skipped.
    - `no_header`: Whether the first record is data.
    - `loose_header`: Whether the header is matched by name, in any order and letter case, with extra columns
      allowed.
    - `row_labels`: Whether the header lacks a name for the first column.
    - `units_row`: Whether a row of units follows the header.
    - `trailing_delimiter`: Whether a delimiter ends every record.
    - `trim`: Whether the spaces around a field are dropped.
    - `missing`: The tokens that stand for a missing value. CSV output uses the first. `temp=-999` is for one
      column.
    - `quoted_missing`: Whether a token for a missing value counts inside quotes too.
    - `decimal`: The decimal mark: a point or a comma.
    - `thousands`: The mark between thousands.
    - `plus_signs`: Whether a number may start with `+`. It is never guessed, because telephone numbers do too.
    - `true_words`: The words for true.
    - `false_words`: The words for false.
    - `date_format`: How dates are written, in the manner of `strptime`: `%d/%m/%Y`. `%s` is Unix time.
      `shipped=%d/%m/%Y` is for one column, and each such format adds to the others.
    - `utc_offset`: The offset of times that are written without one: `+01:00`, or `Z`.
    - `whitespace`: Whether runs of spaces and tabs separate the fields, in place of the delimiter.
    - `repeated_headers`: Whether a record that repeats the header or the row of units is skipped.
    - `header_delimiter`: Whether a delimiter ends the header, though it ends no other record.
    - `ctrl_z`: Whether a Ctrl-Z as the last byte marks the end of the text, and is no part of it.
    - `pad_rows`: Whether short records are filled with missing values. It is never guessed, because a short
      record may as well have lost a field in its middle.
    - `loose_values`: Whether a column with a declared type may have spellings such as `+1.5`, `Inf`, `Yes` and
      `9:05`. If it is off, a condition never changes the type of a text column.
    - `symbol`: The currency symbol or the percent sign that the numbers of a column have: `price=$`.
    - `missing_by_value`: Whether a missing token that is a number, such as `-999`, also matches `-999.0`.
    - `skip_totals`: Whether a row of totals at the end of a file is left out. If it is off, such a row is read as
      data.
    - `header_rows`: The number of rows in the header. The first has the names, and the others are skipped, but
      for a row of units.
    - `not_missing`: The missing tokens that are text in one column: `country=NA`.
    - `quoted_text`: Whether text is in quotes, so that `NA`, `NULL` and the like are missing values in a column
      of text if they have none.
    - `iso_dates`: Whether dates such as `2024-03-01` are read beside those in the date format. They are, unless
      this is off.
    - `quoted_strings`: Whether a column whose first value is in quotes is text, even if it looks like numbers or
      dates. That holds for the text cells of a workbook.
    - `sheet`: The sheet of a workbook: its name, its number from 1, a pattern with `*`, or several of these with
      commas.
    """

def _close_sources() -> None:
    """Ends all calls to the sources that exist now. The package has `atexit` call it."""

def _run_command(arguments: list[str]) -> int:
    """Runs a command, and gives its exit status. It may also end the process."""

def _restore_scan(recipe: str, trusts_rejects: bool) -> Scan:
    """The scan of a pickle."""

def format_extension(format: str) -> str:
    """The extension that the files of a format are given, without a dot."""

def col(name: str) -> Col:
    """Names a column."""

def if_else(condition: _Where, then: _Operand | None, otherwise: _Operand | None) -> Expr:
    """`then` where a condition is true, and `otherwise` where it is false or unknown."""

def in_table(values: Sequence[_Operand], table: str, columns: Sequence[str]) -> Condition:
    """Some values together equal those of `columns` in a row of the table that `Scan.reference` calls `table`."""

def row_number(by: _Names | None = None) -> Expr:
    """The number of each row, from 1, among the rows that have its values in the columns `by`."""

def quantity(number: SupportsIndex | float | decimal.Decimal, unit: str) -> Literal:
    """A number in a unit, such as `quantity(21, "degC")`."""

def literal(text: str) -> Literal:
    """A constant as it is written in a condition, such as `literal("INTERVAL(1, 0, 0)")`."""

@final
class Literal:
    """A constant that Python has no type for, from `quantity` or `literal`."""

@final
class Condition:
    """Says which rows are wanted. Make one with `col`, or from text, and combine them with `&`, `|` and `~`."""
    def __new__(cls, text: str) -> Condition: ...
    def is_true(self) -> Condition:
        """This condition is true. Unlike the condition itself, this is never unknown."""
    def is_false(self) -> Condition:
        """This condition is false. This is never unknown."""
    def is_unknown(self) -> Condition:
        """This condition is neither true nor false."""
    def to_json(self) -> str:
        """As versioned JSON."""
    @staticmethod
    def from_json(json: str) -> Condition:
        """The condition that `to_json` wrote."""
    @staticmethod
    def load(path: _Path) -> Condition:
        """Reads a file that holds a condition as text or as JSON."""
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __and__(self, other: _Where, /) -> Condition: ...
    def __or__(self, other: _Where, /) -> Condition: ...
    def __invert__(self) -> Condition: ...
    def __bool__(self) -> NoReturn: ...

@disjoint_base
class Expr:
    """A value for each row, computed exactly. Make one from `col` with operators and methods, or from text. As in
    SQL, `%` takes the sign of its left side.
    """
    def __new__(cls, text: str) -> Self: ...
    def __eq__(self, other: _Operand, /) -> Condition: ...  # type: ignore[override]
    def __ne__(self, other: _Operand, /) -> Condition: ...  # type: ignore[override]
    def __lt__(self, other: _Operand, /) -> Condition: ...
    def __le__(self, other: _Operand, /) -> Condition: ...
    def __gt__(self, other: _Operand, /) -> Condition: ...
    def __ge__(self, other: _Operand, /) -> Condition: ...
    def between(self, least: _Operand, most: _Operand) -> Condition:
        """The value is from `least` to `most`, both included."""
    def is_in(self, members: Iterable[_Constant]) -> Condition:
        """The value equals one of `members`."""
    def is_missing(self) -> Condition:
        """The value is missing."""
    def is_present(self) -> Condition:
        """The value is not missing."""
    def is_nan(self) -> Condition:
        """The value is NaN."""
    def like(self, pattern: str) -> Condition:
        """The whole text fits a pattern in which `%` is any text and `_` is any one character."""
    def ilike(self, pattern: str) -> Condition:
        """`like`, in any letter case."""
    def matches(self, pattern: str) -> Condition:
        """A regular expression matches somewhere in the text."""
    def __add__(self, other: _Operand, /) -> Expr: ...
    def __radd__(self, other: _Operand, /) -> Expr: ...
    def __sub__(self, other: _Operand, /) -> Expr: ...
    def __rsub__(self, other: _Operand, /) -> Expr: ...
    def __mul__(self, other: _Operand, /) -> Expr: ...
    def __rmul__(self, other: _Operand, /) -> Expr: ...
    def __truediv__(self, other: _Operand, /) -> Expr: ...
    def __rtruediv__(self, other: _Operand, /) -> Expr: ...
    def __mod__(self, other: _Operand, /) -> Expr: ...
    def __rmod__(self, other: _Operand, /) -> Expr: ...
    def __neg__(self) -> Expr: ...
    def __abs__(self) -> Expr: ...
    def pow(self, exponent: _Operand) -> Expr:
        """The number to a power, as a Float64."""
    def substr(self, start: _Operand, count: _Operand | None = None) -> Expr:
        """`count` characters, or all the rest, from the position `start`. The first is 1."""
    def in_table(self, table: str, column: str) -> Condition:
        """The value is in `column` of the table that `Scan.reference` calls `table`."""
    def floor(self, step: _Operand | None = None) -> Expr:
        """A number or a time, rounded down to a whole number or to a multiple of `step`."""
    def ceil(self, step: _Operand | None = None) -> Expr:
        """A number or a time, rounded up to a whole number or to a multiple of `step`."""
    def round(self, digits: _Operand | None = None) -> Expr:
        """The number with `digits` after the point, with halves away from zero."""
    def least(self, *others: _Operand) -> Expr:
        """The smallest of the values."""
    def greatest(self, *others: _Operand) -> Expr:
        """The largest of the values."""
    def coalesce(self, *others: _Operand) -> Expr:
        """The first of the values that is not missing."""
    def concat(self, *others: _Operand) -> Expr:
        """The texts, joined."""
    def starts_with(self, part: _Operand) -> Condition:
        """The text starts with `part`."""
    def ends_with(self, part: _Operand) -> Condition:
        """The text ends with `part`."""
    def contains(self, part: _Operand) -> Condition:
        """`part` is somewhere in the text."""
    def prev(self, by: _Names | None = None) -> Expr:
        """The value in the row before, among the rows that have this row's values in the columns `by`."""
    def streak(self, by: _Names | None = None) -> Expr:
        """How many consecutive rows, up to this one, have this value. `by` is as for `prev`."""
    def cast(self, to: str) -> Expr:
        """The value in a type such as `"Int64"`. One that does not fit is a fault of its record."""
    def try_cast(self, to: str) -> Expr:
        """The value in a type such as `"Int64"`, or missing if it does not fit."""
    def nullif(self, other: _Operand) -> Expr:
        """The value, or missing where it equals `other`."""
    def replace(self, old: _Operand, new: _Operand) -> Expr:
        """The text with `new` in the place of each `old`."""
    def split_part(self, separator: _Operand, number: _Operand) -> Expr:
        """The part with a number, from 1, or from the end if that is negative."""
    def extract(self, pattern: str) -> Expr:
        """The first group of a regular expression, or else its whole match, or missing."""
    def replace_matches(self, pattern: str, new: _Operand) -> Expr:
        """The text with `new` in the place of each match of a regular expression."""
    def parse_time(self, format: str) -> Expr:
        """The date or the time in a text. One that does not fit is a fault of its record."""
    def format_time(self, format: str) -> Expr:
        """A date or a time as text."""
    def abs(self) -> Expr:
        """The number without its sign."""
    def sqrt(self) -> Expr:
        """The square root, as a Float64."""
    def exp(self) -> Expr:
        """e to the power of the number, as a Float64."""
    def ln(self) -> Expr:
        """The natural logarithm, as a Float64."""
    def log10(self) -> Expr:
        """The logarithm to base 10, as a Float64."""
    def length(self) -> Expr:
        """The number of characters."""
    def lower(self) -> Expr:
        """The text in lower case."""
    def upper(self) -> Expr:
        """The text in upper case."""
    def trim(self) -> Expr:
        """The text without white space at its ends."""
    def year(self) -> Expr:
        """The year."""
    def month(self) -> Expr:
        """The month, from 1 to 12."""
    def day(self) -> Expr:
        """The day of the month, from 1 to 31."""
    def hour(self) -> Expr:
        """The hour, from 0 to 23."""
    def minute(self) -> Expr:
        """The minute, from 0 to 59."""
    def weekday(self) -> Expr:
        """The day of the week, where Monday is 1."""
    def date(self) -> Expr:
        """The date, without the time of day."""
    def time(self) -> Expr:
        """The time of day, without the date."""
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __rand__(self, other: _Where, /) -> Condition: ...
    def __ror__(self, other: _Where, /) -> Condition: ...
    def __and__(self, other: _Where, /) -> Condition: ...
    def __or__(self, other: _Where, /) -> Condition: ...
    def __invert__(self) -> Condition: ...
    def __bool__(self) -> NoReturn: ...

@final
class Col(Expr):
    """A column by name. Compare it with a value or another column, or call one of its methods."""
    def intersects(self, xmin: float, ymin: float, xmax: float, ymax: float) -> Condition:
        """A coarse test: false only for Parquet row groups whose bounding box misses this one."""

@type_check_only
class _Rows:
    def sort(self, *keys: _Where | Iterable[_Where], descending: bool = False) -> Scan:
        """Sorts the rows. Equal rows keep their order, and missing values come last.

        - `keys`: Expressions, or text such as `"site, abs(x) desc"`.
        - `descending`: Whether the largest value of every key comes first. Each text is then one expression.
        """
    def aggregate(
        self, *aggregates: _Names, by: _Keys | None = None, having: _Where | None = None, **named: str
    ) -> Scan:
        """Replaces the rows with one for each key: `aggregate("mean(x)", by="site", rows="count()")`.

        - `aggregates`: Texts such as `"sum(qty * price)"`. Each names its own column.
        - `by`: A column, a list of columns, or a dict from names to expressions. Without it, all rows are one
          group.
        - `having`: A condition on the groups. It may hold further aggregates.
        - `named`: Aggregates whose column is named by the keyword.
        """
    def count(self) -> int:
        """Counts the rows that match."""
    def summarize(self, *, histograms: bool = False) -> Summary:
        """Counts, extremes and exact sums for each selected column. With `histograms`, each column of numbers has a
        histogram too.
        """
    def to_arrow(self) -> pyarrow.Table:
        """The rows as a `pyarrow.Table`, which is held in memory whatever its size."""
    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a `pandas.DataFrame`, which is held in memory whatever its size. Integers and Bools with
        missing values get the nullable types of pandas, so that none is rounded.
        """
    def to_polars(self) -> polars.DataFrame:
        """The rows as a `polars.DataFrame`, which is held in memory whatever its size."""
    def write(
        self,
        path: _Path | _Writable,
        format: _Format | None = None,
        *,
        delimiter: str | None = None,
        missing: str | None = None,
    ) -> Receipt:
        """Writes the rows.

        - `path`: A file, which appears whole or not at all, and is compressed if its name ends in `.gz` or
          `.zst`. It may also be a file object, such as `sys.stdout`.
        - `format`: By default, the one that the extension of the path calls for, or else CSV.
        - `delimiter`: The character between the fields of CSV.
        - `missing`: What CSV has for a missing value; by default, the first token of the input.
        """
    def write_partitions(self, folder: _Path, *key: _Names, append: bool = False) -> Receipt:
        """Writes Parquet files in a folder for each key, such as `region=EU`. Without `append`, `folder` must be new
        or empty. A run that fails adds nothing.
        """
    def tally(self, *key: _Names) -> Table:
        """A table of each key and its `count`, in the order in which the keys are first seen."""
    def unique(self, *key: _Names, keep: str = "first") -> Table:
        """The first row for each key, or the last if `keep` is `"last"`. Without a key, the selected columns are
        compared.
        """
    def group_by(self, *key: _Names) -> Groups:
        """Groups in the order in which their keys are first seen."""
    def runs_by(self, *key: _Names) -> Groups:
        """Groups of consecutive rows with equal keys."""
    def windows(self, size: int) -> Groups:
        """Every complete window of `size` rows, moving by one."""
    def align(
        self,
        right: _Source,
        *key: _Names,
        right_key: _Names | None = None,
        compare: dict[str, str] | None = None,
        duplicates: bool = False,
    ) -> Alignment:
        """Its rows beside those of `right` that have the same key. `right` is a scan, or any source that
        `tamis.scan` takes.

        - `right_key`: The names of the key on the right, if they differ.
        - `compare`: A dict from a column to its other name on the right.
        - `duplicates`: Whether a row that repeats a key gets the status `duplicate`, and is no error.
        """
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

@type_check_only
class _HeldRows(_Rows):
    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
    @property
    def schema(self) -> list[Field]:
        """Its columns, with their types and units."""
    def head(self, rows: int = 10) -> Table:
        """A table of its first `rows` rows."""
    def column(self, name: str) -> list[Any]:
        """The cells of one column. A list, a map or a struct is given as its JSON text."""
    @overload
    def __getitem__(self, key: str, /) -> list[Any]: ...
    @overload
    def __getitem__(self, key: int, /) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, key: slice | list[str], /) -> Table: ...
    def __iter__(self) -> Iterator[dict[str, Any]]: ...
    def __contains__(self, name: str, /) -> bool: ...
    def __len__(self) -> int: ...

@final
class Scan(_Rows):
    """A plan: a source, some steps and some limits. Make one with `tamis.scan`.

    It is immutable: each step returns a new scan. It opens nothing until it is run, and each run reads the source
    again. A scan of paths can be pickled.
    """
    def filter(self, condition: _Where) -> Scan:
        """Keeps the rows that match a condition, which may be given as text."""
    def select(self, *columns: _Names) -> Scan:
        """Keeps these columns, in this order. A name with `*` that no column has is a pattern."""
    def drop_columns(self, *columns: _Names) -> Scan:
        """Takes columns out of the output. A name with `*` that no column has is a pattern."""
    def add_column(self, name: str, value: _Operand) -> Scan:
        """Adds a column, or replaces the one of this name. The expression may be given as text."""
    def rename(self, names: dict[str, str]) -> Scan:
        """Gives columns new names, all at once: `rename({"old": "new"})`."""
    def fill_missing(self, column: str, value: _Constant) -> Scan:
        """Puts a value wherever one is missing, as the column is read, and so before every filter on it."""
    def convert(self, column: str, unit: str) -> Scan:
        """Converts a column to another unit as it is read, and so before every filter on it."""
    def drop_missing(self) -> Scan:
        """Keeps the rows that have a value in each column that is selected at this point."""
    def dropped(self) -> Scan:
        """Keeps the rows that the filters so far do not, whether those are false or unknown."""
    def limit(self, rows: int, *, per: _Names | None = None) -> Scan:
        """Keeps the first rows. Unlike `head`, it checks the whole source. With the columns of a key as `per`, it
        keeps that many for each key, and the rows of a key come together.
        """
    def time_zone(self, name: str) -> Scan:
        """Names the zone in which instants meet the calendar, such as `"UTC"` or `"Europe/Paris"`."""
    def join(self, table: str, on: _Names | dict[str, str]) -> Scan:
        """Looks each row up in the table that `reference` calls `table`. Its columns are then `table.column`, which
        are missing where there is no match, and written only if selected.

        - `on`: The columns of the key, or a dict from each to the table's name for it.
        """
    def sample(self, fraction: float, seed: int = 0) -> Scan:
        """Keeps each row with the chance `fraction`. The same `seed` keeps the same rows."""
    def reference(self, name: str, table: _Source) -> Scan:
        """Supplies the table that a condition such as `tail in planes(id)` calls `name`. It is a scan, or any source
        that `tamis.scan` takes.
        """
    def contract(self, contract: Contract | _Path) -> Scan:
        """Holds the source to a `Contract`, or to the one in a file. A row that fails ends the run, or goes to the
        rejects.
        """
    def with_input(self, *paths: _Input | Iterable[_Input]) -> Scan:
        """Reads other files in the same way."""
    def with_options(
        self,
        *,
        memory_bytes: int | None = None,
        disk_bytes: int | None = None,
        spill_dir: _Path | None = None,
        threads: int | None = None,
        batch_rows: int | None = None,
        max_rows: int | None = None,
        max_scanned_rows: int | None = None,
        max_scanned_bytes: int | None = None,
        timeout: float | datetime.timedelta | None = None,
        float_order: typing.Literal["numeric", "total"] | None = None,
        skipping: bool | None = None,
        rejects: _Path | None = None,
        max_rejects: int | str | None = None,
        digests: bool | None = None,
    ) -> Scan:
        """Sets limits and options. One that is not given stays as it is. A run that exceeds a limit raises
        `LimitError`.

        - `memory_bytes`: The most memory; 256 MiB by default.
        - `disk_bytes`: The most disk for rows that do not fit in memory. Zero forbids spilling.
        - `spill_dir`: Where to spill; by default the system's temporary folder.
        - `threads`: The most threads; by default one for each core.
        - `batch_rows`: The most rows in a batch.
        - `max_rows`: The most rows that may be kept.
        - `max_scanned_rows`: The most rows that may be scanned.
        - `max_scanned_bytes`: The most bytes that may be read, after decompression for CSV.
        - `timeout`: The longest that a run may take, in seconds or as a `timedelta`.
        - `float_order`: With `"total"`, -0.0 is below 0.0, and NaN and the infinities are values.
        - `skipping`: Whether Parquet's metadata may rule rows out, as it does by default.
        - `rejects`: A file in which faulty records are set aside, so that the run goes on.
        - `max_rejects`: The most records that may be set aside: a number, or a share such as `"5%"`.
        - `digests`: Whether receipts hold digests of the input and of the result.
        """
    @property
    def rejects_path(self) -> pathlib.Path | None:
        """The file that `with_options(rejects=...)` named. Look at it before you run a recipe that is not your own,
        because the run writes this file.
        """
    @property
    def columns(self) -> list[str]:
        """The names of the columns of its result. This opens the source."""
    def schema(self) -> list[Field]:
        """The columns of its result. If types are inferred, this reads the whole source."""
    def _promised_columns(self, is_exact: bool) -> tuple[Any, list[Field]]: ...
    def lazy(self, *, exact_types: bool = False) -> polars.LazyFrame:
        """A `polars.LazyFrame` that runs this scan each time that it is collected. Polars' columns, its limit on
        rows and its plain comparisons become steps of the scan.

        - `exact_types`: Whether to read all of a large CSV file for its types first. Otherwise a query is refused
          if a column that it uses turns out to have another type.
        """
    def run(self) -> Receipt:
        """Checks and counts the rows, and gives only the receipt."""
    def collect(self) -> Table:
        """The kept rows, as a table. Those that do not fit in memory go to a temporary file."""
    def head(self, rows: int = 10) -> Table:
        """The first `rows` rows that match. Only the records up to the last of them are checked."""
    def grouped(
        self,
        how: typing.Literal["tally", "unique", "group", "runs", "windows"],
        *key: _Names,
        size: int | None = None,
        summary: bool = False,
    ) -> Scan:
        """A grouping as a step, which runs later and which a recipe can store. Its rows are those that the command
        of the same name prints.

        - `how`: `"tally"`, `"unique"`, `"group"`, `"runs"` or `"windows"`.
        - `key`: The columns of the key. Windows have none.
        - `size`: The rows in each window.
        - `summary`: Whether to give one row for each group, run or window, as `Groups.summaries` does. For groups
          this is much quicker than `group_by`, because it does not hold the rows.
        """
    def check(self, max_errors: int = 20) -> Check:
        """Reads the whole source, and reports its faults and what each rule found. All are counted, and up to
        `max_errors` are listed. The result is true if the source has passed.
        """
    def report(self, max_errors: int = 20) -> Check:
        """Another name for `check`, with the same `max_errors`."""
    def draft_contract(self) -> str:
        """The text of a contract that the source passes, to be edited."""
    def sniff(self) -> str:
        """The text of the schema that is inferred from the whole source, to review and declare."""
    def sniff_dialect(self) -> dict[str, Any]:
        """The keywords with which `tamis.scan(..., strict=True)` reads the source in the same way. It reads the
        whole source.
        """
    def explain(self, analyze: bool = False) -> str:
        """The plan and its bytecode. With `analyze`, it runs, and says where the rows went."""
    def analyze(self) -> dict[str, Any]:
        """Runs the scan, and gives the counts of `explain(analyze=True)` as a dict."""
    def split(self, size: int, *, aligned: bool = True) -> list[Part]:
        """Parts of about `size` bytes that other processes can run. Unless `aligned`, they still need `Part.align`."""
    def merge(self, outcomes: Sequence[str]) -> tuple[Receipt, Summary | None, Table | None]:
        """The receipt of the whole, and its summary or tally, from the outcomes of all its parts in order."""
    def to_json(self) -> str:
        """As a recipe: versioned JSON, which every later release reads."""
    @staticmethod
    def from_json(json: str) -> Scan:
        """The scan of a recipe, or of a receipt."""
    def save(self, path: _Path) -> None:
        """Writes its recipe to a file."""
    @staticmethod
    def load(path: _Path) -> Scan:
        """Reads a file that holds a recipe or a receipt."""

@final
class Table(_HeldRows):
    """An immutable snapshot of some rows. Polars, pandas, PyArrow and DuckDB read it through Arrow.

    `table["age"]` is a column as a list, and `table[0]` is a row as a dict. `table[2:5]` and `table[["id",
    "age"]]` are tables. A loop over a table gives its rows, and `"age" in table` says whether it has a column.
    """
    @property
    def receipt(self) -> Receipt:
        """The receipt of the run that made it."""
    def scan(self) -> Scan:
        """A scan of its rows, for any further step. Nothing is copied."""
    def filter(self, condition: _Where) -> Scan:
        """A scan of the rows for which a condition is true."""
    def select(self, *columns: _Names) -> Scan:
        """A scan of some columns."""
    def value(self, row: int, column: str) -> Any:
        """One cell, by its row from 0. It is `None` if it is missing."""
    def source_rows(self) -> list[int]:
        """Which row of the source each row was, from 0."""
    def to_numpy(self, max_bytes: int = ...) -> numpy.typing.NDArray[numpy.float64]:
        """A matrix of floats. It refuses a missing cell, a column that is not numeric, and an integer beyond 2**53,
        and a size above `max_bytes`, which is 1 GiB by default.
        """

@final
class Field:
    """One column of a schema. It prints as a line of a schema file."""
    @property
    def name(self) -> str:
        """The name of the column."""
    @property
    def type(self) -> str:
        """Its type, such as `Int64`."""
    @property
    def unit(self) -> str | None:
        """Its unit, if it has one."""
    @property
    def nullable(self) -> bool:
        """Whether it may have missing values."""
    @property
    def text(self) -> str:
        """Its line in a schema file."""

@final
class Summary:
    """Statistics of each selected column, by name: `summary["age"].mean`."""
    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
    @property
    def receipt(self) -> Receipt:
        """The receipt of the run, with the rows scanned and kept."""
    def to_json(self) -> str:
        """As JSON."""
    def __getitem__(self, name: str, /) -> ColumnSummary: ...

@final
class ColumnSummary:
    """The statistics of one column, in its unit. A figure that does not exist raises `NoValueError`."""
    @property
    def present(self) -> int:
        """The number of kept rows that have a value."""
    @property
    def missing(self) -> int:
        """The number of kept rows whose value is missing."""
    @property
    def unit(self) -> str | None:
        """The unit of the column, if it has one."""
    @property
    def min(self) -> Any:
        """The least value."""
    @property
    def max(self) -> Any:
        """The greatest value."""
    @property
    def sum(self) -> int | float | decimal.Decimal:
        """The sum of the values."""
    @property
    def mean(self) -> float:
        """The mean of the values."""
    @property
    def std_dev(self) -> float:
        """The sample standard deviation, which needs two values."""
    @property
    def histogram(self) -> list[int]:
        """Up to 16 counts of equal width, from the least finite value to the greatest. It is empty without
        `summarize(histograms=True)`.
        """

@final
class Receipt:
    """What a run read, what it kept and what it cost. `to_json` has every figure."""
    @property
    def rows(self) -> int:
        """The number of rows that were kept."""
    @property
    def scanned_rows(self) -> int:
        """The number of rows that were scanned, whether they were read or skipped."""
    @property
    def rejected_records(self) -> int:
        """The number of faulty records that were set aside."""
    @property
    def skipped_records(self) -> int:
        """The number of blank lines, comments and repeated headers that were skipped."""
    @property
    def bytes_read(self) -> int:
        """The bytes that were read, after decompression for CSV."""
    @property
    def peak_bytes(self) -> int:
        """The most memory that was in use at once."""
    @property
    def spilled_bytes(self) -> int:
        """The bytes that were written to spill files."""
    @property
    def row_groups(self) -> int:
        """The number of row groups in a Parquet source."""
    @property
    def row_groups_skipped(self) -> int:
        """The number of row groups that were skipped because no row could match."""
    @property
    def threads(self) -> int:
        """The number of threads that worked."""
    @property
    def seconds(self) -> float:
        """How long the run took."""
    @property
    def is_complete(self) -> bool:
        """Whether the run reached the end of its source."""
    @property
    def stop(self) -> str:
        """Why the run stopped: `end-of-source`, `row-limit`, `work-limit` or `consumer`."""
    @property
    def rules(self) -> dict[str, dict[str, int]]:
        """For each rule of the contract, the rows that `passed`, that `failed`, and for which it is `unknown`."""
    @property
    def underflows(self) -> int:
        """How many numbers were too small for their float type."""
    @property
    def first_underflow(self) -> str | None:
        """The file and the record of the first of those."""
    @property
    def guessed(self) -> dict[str, Any]:
        """What was guessed, as keywords for `tamis.scan`."""
    @property
    def assumed(self) -> str:
        """What was guessed, as flags for the `tamis` command."""
    def scan(self) -> Scan:
        """The scan that was run."""
    def same_input(self, other: Receipt) -> bool | None:
        """Whether two runs read the same bytes, if both have digests."""
    def same_result(self, other: Receipt) -> bool | None:
        """Whether two runs kept the same rows, if both have digests."""
    def to_json(self) -> str:
        """As versioned JSON, which every later release reads."""
    @staticmethod
    def from_json(json: str) -> Receipt:
        """The receipt that `to_json` wrote."""
    def save(self, path: _Path) -> None:
        """Writes it to a file."""
    @staticmethod
    def load(path: _Path) -> Receipt:
        """Reads it from a file."""

@final
class Groups:
    """Groups, runs or windows: a sequence of `(key, items)`, where the key is a tuple and the items are a table."""
    def flat(self) -> Scan:
        """A scan of the rows of every group, each with the number of its group, from 1."""
    def summaries(self) -> Scan:
        """A scan of one row for each group, with the mean, minimum, maximum and missing count of each column of
        numbers.
        """
    def split(self, folder: _Path, format: _Format = "csv") -> None:
        """Writes one file for each group into a new folder, which appears whole or not at all. The `format` is one
        of those of `Scan.write`.
        """
    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> tuple[tuple[Any, ...], Table]: ...
    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], Table]]: ...

@final
class Alignment:
    """Two sources side by side, by key."""
    def flat(self) -> Scan:
        """A scan of the key, `status`, and each other column as `before.NAME` and `after.NAME`."""
    def changes(self) -> Scan:
        """`flat` without the entries that are the same."""
    def __len__(self) -> int: ...

@final
class Frame(_HeldRows):
    """A table prepared for modelling. `Frame(table)` starts a new experiment, in which numbers start as features. It
    can be indexed and looped over as its table can.
    """
    def __new__(cls, table: Table) -> Frame: ...
    @property
    def population(self) -> str:
        """`train`, `validation` or `test`."""
    @property
    def steps(self) -> list[FittedStep]:
        """The steps that have been applied, in order."""
    def attach(self, table: Table, population: str) -> Frame:
        """Other observations for the same experiment, with IDs of their own and this frame's roles."""
    def hold_out(self, condition: _Where, population: str = "test") -> tuple[Frame, Frame]:
        """The observations for which a condition is not true, and those for which it is, which become `population`."""
    def filter(self, condition: _Where) -> Frame:
        """The observations for which a condition is true, with their IDs, roles and fitted steps."""
    def select(self, *fields: _Names) -> Frame:
        """A frame with only these fields."""
    def rename(self, old: str, new: str) -> Frame:
        """Gives a field another name."""
    def with_role(self, field: str, role: str) -> Frame:
        """Gives a field a role: `identifier`, `feature`, `target` or `metadata`."""
    def role(self, field: str) -> str:
        """The role of a field."""
    def fit(self, kind: str, field: str) -> FittedStep:
        """Fits `standardize` or `fill_with_mean` on one field. It is refused on a test population."""
    def apply(self, step: FittedStep) -> Frame:
        """Applies a step that was fitted in this experiment."""
    def to_numpy(self, role: str = "feature", max_bytes: int = ...) -> numpy.typing.NDArray[numpy.float64]:
        """The fields with one `role` as a matrix of floats, of at most `max_bytes`. The rules are those of
        `Table.to_numpy`.
        """
    def ids(self) -> list[int]:
        """The ID of each observation."""
    def same_experiment(self, other: Frame) -> bool:
        """Whether two frames belong to the same experiment."""
    def table(self) -> Table:
        """Its current values."""
    def scan(self) -> Scan:
        """A scan of its current values."""

@final
class FittedStep:
    """Preprocessing that has been fitted."""
    @property
    def kind(self) -> str:
        """`standardize` or `fill_with_mean`."""
    @property
    def field(self) -> str:
        """The name that the field had when the step was fitted."""
    @property
    def mean(self) -> float:
        """The mean of the values that it was fitted on."""
    @property
    def std_dev(self) -> float | None:
        """Their sample standard deviation, if there were at least two."""
    def fitted_on(self) -> list[int]:
        """The IDs of the observations that it was fitted on."""
    __hash__: ClassVar[None]  # type: ignore[assignment]

@final
class Part:
    """A share of a scan, which any process that sees the same files can run. It can be pickled."""
    def __new__(cls, json: str) -> Part: ...
    def with_threads(self, threads: int) -> Part:
        """The same part with at most this many threads."""
    def probe(self) -> str:
        """Counts the quotes of its bytes, for `align`."""
    @staticmethod
    def align(parts: Sequence[Part], probes: Sequence[str]) -> list[Part]:
        """Moves each cut to the start of a record, given the probe of each part."""
    def count(self) -> str:
        """Counts its rows, and gives an outcome for `Scan.merge`."""
    def summarize(self) -> str:
        """Summarises its rows, and gives an outcome."""
    def tally(self, *key: _Names) -> str:
        """Tallies its rows, and gives an outcome."""
    def aggregate(self, *aggregates: _Names, by: _Keys | None = None, **named: str) -> str:
        """Aggregates its rows, and gives an outcome. `by` and the rest are as for `Scan.aggregate`."""
    def write(self, path: _Path, format: str | None = None) -> str:
        """Writes its rows to a file of their own, and gives an outcome. `format` is as for `Scan.write`."""

@final
class Contract:
    """What a source must obey. Make one from the `text` of a contract, or add to an empty one."""
    def __new__(cls, text: str | None = None) -> Contract: ...
    @staticmethod
    def load(path: _Path, data: _Path | None = None) -> Contract:
        """Reads TOML, a Frictionless Table Schema, or the resource for `data` in a Data Package."""
    def columns(self, schema: _Path | _Types) -> Contract:
        """Declares every column, in any form that `tamis.scan` takes as its `schema`."""
    def join(self, table: str, on: _Names | dict[str, str]) -> Contract:
        """Looks each row up in one of its tables, as `Scan.join` does."""
    def reference(self, name: str, table: _Source) -> Contract:
        """Supplies the table that a rule such as `customer in customers(id)` calls `name`. It is a scan, or any
        source that `tamis.scan` takes.
        """
    def rule(self, name: str, condition: Condition | Expr | str) -> Contract:
        """Adds a rule, which a row fails if the condition is false."""
    def unique(self, *columns: _Names) -> Contract:
        """Adds a key that no two rows may share."""
    def min_rows(self, rows: int) -> Contract:
        """Asks for at least this many records of data."""
    def max_rows(self, rows: int) -> Contract:
        """Allows at most this many records of data."""

@final
class Check:
    """The faults of a source, and what each rule found. A notebook shows it as a report. It is true if the source
    has passed.
    """
    @property
    def passed(self) -> bool:
        """Whether there is no fault, and no row fails a rule."""
    @property
    def rows(self) -> int:
        """The records of data that were read, sound or not."""
    @property
    def faults(self) -> int:
        """The number of faults, listed or not."""
    @property
    def faulty_records(self) -> int:
        """The records that have at least one fault."""
    @property
    def columns(self) -> dict[str, int]:
        """Each column that has faults, and how many."""
    @property
    def rules(self) -> dict[str, dict[str, int]]:
        """For each rule, the rows that `passed`, that `failed`, and for which it is `unknown`."""
    @property
    def failed_rows(self) -> int:
        """The rows that fail at least one rule."""
    @property
    def remarks(self) -> list[str]:
        """What the check could not see because the types were inferred, such as a column of numbers that one stray
        word has made text.
        """
    @property
    def errors(self) -> list[Error]:
        """The first faults, and then the first failures of each rule, as exceptions."""
    @property
    def receipt(self) -> Receipt:
        """What the check read."""
    def to_json(self) -> str:
        """The counts and the first failing records of each rule, as JSON."""
    def to_html(self) -> str:
        """The report, as one page."""
    def __bool__(self) -> bool: ...

"""The exceptions of tamis."""

from pathlib import Path


class Error(Exception):
    """What went wrong, and where. Records, lines and columns count from 1, and a header is record 1."""

    code: str
    """A name for the kind of error that stays the same in every release."""
    path: Path | None = None
    record: int | None = None
    line: int | None = None
    column: int | None = None
    column_name: str | None = None


class UsageError(Error, ValueError):
    """A mistake in a condition, a schema or a step."""


class DataError(Error):
    """The data is at fault."""


class LimitError(Error):
    """A limit was passed."""


class FileError(Error, OSError):
    """Reading or writing failed."""


class NoValueError(Error):
    """The value asked for does not exist, such as the mean of no values."""

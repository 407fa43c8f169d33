"""The exceptions and the warning of tamis."""

from pathlib import Path


class Error(Exception):
    """What went wrong, and where. Every exception of tamis is one. What is not known is `None`."""

    code: str
    """A name for the kind of error that stays the same in every release."""
    path: Path | None = None
    """The file at fault."""
    record: int | None = None
    """The record at fault, from 1. A header is record 1."""
    line: int | None = None
    """The line of the file on which the fault lies, from 1."""
    column: int | None = None
    """The column at fault, from 1."""
    column_name: str | None = None
    """The name of that column."""
    expected: str | None = None
    """What was expected, in words."""
    found: str | None = None
    """What was found, in words."""
    record_text: str | None = None
    """The start of the record at fault."""
    hint: str | None = None
    """What to do about it. The message ends with this."""


class UsageError(Error, ValueError):
    """A mistake in a condition, a schema or a step."""


class DataError(Error):
    """The data is at fault."""


class LimitError(Error):
    """A limit was exceeded."""


class FileError(Error, OSError):
    """Reading or writing failed."""


class NoFileError(FileError, FileNotFoundError):
    """A file or a folder does not exist."""


class NoValueError(Error):
    """The value asked for does not exist, such as the mean of no values."""


class DataWarning(UserWarning):
    """The run has succeeded, but some values may not be what you expect."""

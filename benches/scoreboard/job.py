"""A job is one piece of work, written once for tamis and once for the peers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Source:
    """An input: its path, and how each peer opens it."""

    path: str
    # What follows `from`, or None if DuckDB cannot read it.
    duckdb: str | None
    polars: Callable[[], pl.LazyFrame]
    # The token for a missing value, which tamis also writes to CSV.
    missing: str | None = None
    # Makes the input. It is not timed.
    prepare: Callable[[], object] = lambda: None


def read_count(printed: str) -> pl.DataFrame:
    """The answer of `tamis count`."""
    return pl.DataFrame({"count": [int(printed)]})


@dataclass(frozen=True)
class Command:
    """A run of the command. The input goes after the first argument, and `-o` at the end."""

    arguments: list[str]
    # Turns what is printed into the answer, if the job has no output file.
    read: Callable[[str], pl.DataFrame] = read_count
    # If the command prints for people, one more run with these flags gives the answer. It is not timed.
    answer_flags: tuple[str, ...] = ()
    from_pipe: bool = False
    to_stdout: bool = False


@dataclass(frozen=True)
class Call:
    """A call of the Python package. It gets the module `tamis` and what `given` yields, which is not timed."""

    run: Callable[[Any, Any], object]
    given: Callable[[], AbstractContextManager[object]] = nullcontext


@dataclass(frozen=True)
class Job:
    """One row of the scoreboard."""

    name: str
    family: str
    source: Source
    tamis: Command | Call
    # The peers' query, of the table `t`, and of `u` if there is a second source.
    sql: str
    # The extension of the file that each engine writes; or "parts", a folder of Parquet partitioned by `part`.
    output: str | None = None
    second: Source | None = None
    # Polars' own way, from the sources, where its SQL has none.
    polars: Callable[..., pl.LazyFrame] | None = None
    to_pandas: bool = False
    # The columns whose values must come in the same order.
    order: tuple[str, ...] = ()
    # Whether a limit cuts through rows with equal keys, so that only the keys are certain.
    cuts_ties: bool = False
    # The columns that the peers compute in floats, with rounding errors.
    inexact: tuple[str, ...] = ()

"""Compares the whole answer of tamis with that of a peer.

Columns are matched by position, since engines name aggregates differently. Values must be equal, except in the
columns that a job calls inexact. The order of rows counts only in the columns that a job names for it.
"""

from pathlib import Path

import polars as pl

from .job import Job

# For inexact columns: a share of the value, or this much if the value is less than 1.
TOLERANCE = 1e-9


def read(path: Path, types: pl.Schema, missing: str | None = None) -> pl.DataFrame:
    """Reads what an engine wrote. Text is parsed as the types of the query, so `6` and `6.0` are the same."""
    if path.suffix in (".parquet", ".parts"):
        return pl.read_parquet(path)
    if path.suffix == ".jsonl":
        as_written = {name: pl.String() if kind.is_temporal() else kind for name, kind in types.items()}
        return pl.read_ndjson(path, schema=as_written)
    return pl.read_csv(path, infer_schema=False, null_values=missing)


def difference(job: Job, ours: pl.DataFrame, theirs: pl.DataFrame, types: pl.Schema) -> str | None:
    """Describes the first difference, if there is one."""
    if ours.shape != theirs.shape:
        return f"{ours.height} rows of {ours.width} columns, and not {theirs.height} of {theirs.width}"
    ours = typed(ours, types)
    theirs = typed(theirs, types)
    out_of_order = first_difference(job, ours.select(job.order), theirs.select(job.order))
    if out_of_order or job.cuts_ties:
        return out_of_order
    if first_difference(job, ours, theirs) is None:
        return None
    if first_difference(job, in_hash_order(job, ours), in_hash_order(job, theirs)) is None:
        return None
    # This order is slower to reach, but puts the wrong value beside the right one.
    return first_difference(job, ours.sort(ours.columns), theirs.sort(theirs.columns))


def typed(frame: pl.DataFrame, types: pl.Schema) -> pl.DataFrame:
    """Gives the columns the names and the types of the query. No value is rounded to fit."""
    columns = []
    for (found, found_type), (name, wanted) in zip(frame.schema.items(), types.items(), strict=True):
        column = pl.col(found)
        if found_type == pl.String and wanted == pl.Time:
            column = column.str.to_time()
        elif found_type == pl.String and wanted.is_temporal():
            column = column.str.to_datetime(time_zone="UTC").cast(wanted)
        elif found_type == pl.String and wanted == pl.Boolean:
            column = column.str.to_lowercase().replace_strict({"true": True, "false": False}, return_dtype=pl.Boolean)
        elif not (found_type.is_float() and wanted.is_integer()):
            column = column.cast(wanted)
        columns.append(column.alias(name))
    return frame.select(columns)


def in_hash_order(job: Job, frame: pl.DataFrame) -> pl.DataFrame:
    """Orders rows by their values alone. A hash of the exact columns is quicker to sort by than the columns."""
    exact = [name for name in frame.columns if name not in job.inexact]
    keys = [pl.struct(exact).hash()] if exact else []
    return frame.sort([*keys, *job.inexact])


def first_difference(job: Job, ours: pl.DataFrame, theirs: pl.DataFrame) -> str | None:
    """Compares row by row."""
    for name in ours.columns:
        same = ours[name].eq_missing(theirs[name])
        if name in job.inexact:
            close = ours[name].cast(float).is_close(theirs[name].cast(float), rel_tol=TOLERANCE, abs_tol=TOLERANCE)
            same |= close.fill_null(False)
        if not same.all():
            row = (~same).arg_true()[0]
            return f"{name} is {ours[name][row]!r}, and not {theirs[name][row]!r}"
    return None

"""The 49 everyday jobs. Their names and arguments are fixed, so that runs can be compared over time."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl

from .job import Call, Command, Job
from .tables import Table, csv_source, jsonl_source, parquet_source

# The figures of a summary: each function of SQL, and its key in the JSON that tamis prints.
FIGURES = {"count": "present", "min": "min", "max": "max", "avg": "mean", "stddev": "std_dev"}
FOR_NUMBERS = ("avg", "stddev")
JSONL_JOBS = ("count", "to_csv", "to_parquet", "mean")


def jobs(table: Table) -> Iterator[Job]:
    """All 49, on one table."""
    on_csv = {job.name: job for job in csv_jobs(table)}
    yield from on_csv.values()
    yield replace(on_csv["to_csv"], name="stdout", tamis=Command(["filter", "-w", table.half], to_stdout=True))
    for name, job in on_csv.items():
        yield replace(job, name=f"pq_{name}", family="Parquet", source=parquet_source(table))
    for name in JSONL_JOBS:
        yield replace(on_csv[name], name=f"json_{name}", family="JSON Lines", source=jsonl_source(table))
    yield from python_jobs(table)


def csv_jobs(table: Table) -> Iterator[Job]:
    """The jobs that are also run on Parquet."""
    x, y, kind, text, word = table.x, table.y, table.kind, table.text, table.word

    def job(name: str, arguments: list[str], sql: str, output: str | None = "csv", **more: Any) -> Job:
        return Job(name, "CSV", csv_source(table), Command(arguments), sql, output, **more)

    conditions = {
        "count": table.half,
        "like": f"{text} like '%{word}%'",
        "ilike": f"{text} ilike '%{word}%'",
        "lower": f"lower({text}) = '{word}'",
        "substr": f"substr({text}, 2, 2) = 'an'",
        "sqrt": f"sqrt(abs({x})) + ln({y} + 1) > 9.1",
    }
    for name, condition in conditions.items():
        yield job(name, ["count", "-w", condition], f"select count(*) from t where {condition}", None)
    for output in ("csv", "parquet", "jsonl"):
        arguments = ["filter", "-w", table.half]
        yield job(f"to_{output}", arguments, f"select * from t where {table.half}", output, order=("row",))
    yield job("select", ["filter", "-s", f"{text},{x}"], f"select {text}, {x} from t", order=(text, x))
    for name, value, inexact in [("add", f"{x} / ({y} + 1)", ("z",)), ("add_text", f"upper({text})", ())]:
        arguments = ["filter", "--add", f"z = {value}", "-s", "row,z"]
        yield job(name, arguments, f"select row, {value} as z from t", order=("row",), inexact=inexact)
    yield job(
        "sort",
        ["filter", "--sort", f"{text}, {x}"],
        f"select * from t order by {text}, {x}",
        "parquet",
        order=(text, x),
    )
    yield job(
        "top",
        ["filter", "--sort", f"{x} desc", "--limit", "10"],
        f"select * from t order by {x} desc nulls last limit 10",
        order=(x,),
        cuts_ties=True,
    )
    yield job("tally", ["tally", "--by", text], f"select {text}, count(*) from t group by {text}")
    yield job(
        "mean",
        ["aggregate", "--by", kind, "--agg", f"mean({x}), sum({y}), std({x})"],
        f"select {kind}, avg({x}) as a, sum({y}) as b, stddev({x}) as c from t group by {kind}",
        inexact=("a", "b", "c"),
    )
    yield job(
        "median",
        ["aggregate", "--by", kind, "--agg", f"median({x}), count_distinct({text})"],
        f"select {kind}, median({x}) as a, count(distinct {text}) as b from t group by {kind}",
        inexact=("a",),
    )
    yield job("unique", ["unique", "-s", f"{text},{y}"], f"select distinct {text}, {y} from t")
    yield summary_job(table)


def summary_job(table: Table) -> Job:
    """The answer is one row, with a column for each figure of each column."""
    schema = parquet_source(table).polars().collect_schema()
    asked = {
        f"{function}_{column}": (function, column)
        for column, data_type in schema.items()
        for function in FIGURES
        if data_type.is_numeric() or function not in FOR_NUMBERS
    }

    def read(printed: str) -> pl.DataFrame:
        found = {column["name"]: column for column in json.loads(printed)["columns"]}
        return pl.DataFrame({name: [found[column][FIGURES[function]]] for name, (function, column) in asked.items()})

    figures = ", ".join(f'{function}("{column}") as "{name}"' for name, (function, column) in asked.items())
    inexact = tuple(name for name, (function, _) in asked.items() if function in FOR_NUMBERS)
    command = Command(["summary"], read, answer_flags=("--json",))
    return Job("summary", "CSV", csv_source(table), command, f"select {figures} from t", inexact=inexact)


def python_jobs(table: Table) -> Iterator[Job]:
    """From a file or a data frame, to a data frame."""
    job = partial(Job, family="Python", order=("row",))
    every_row = "select * from t"
    kept = f"select * from t where {table.half}"
    csv = csv_source(table)
    parquet = parquet_source(table)

    def load(tamis: Any, rows: object) -> object:
        return tamis.scan(rows).to_polars()

    def keep(tamis: Any, rows: object) -> object:
        return tamis.scan(rows).filter(table.half).to_polars()

    for prefix, source in [("py", csv), ("py_pq", parquet)]:
        path = partial(nullcontext, source.path)
        yield job(f"{prefix}_load", source=source, tamis=Call(load, path), sql=every_row)
        yield job(f"{prefix}_filter", source=source, tamis=Call(keep, path), sql=kept)

    to_pandas = Call(lambda tamis, _: tamis.scan(csv.path).to_pandas())
    yield job("py_pandas", source=csv, tamis=to_pandas, sql=every_row, to_pandas=True)

    # tamis and Polars start from a data frame of Polars, and DuckDB from the file.
    frame = cache(lambda: pl.read_parquet(parquet.path))
    in_memory = replace(parquet, polars=lambda: frame().lazy())
    yield job("py_memory", source=in_memory, tamis=Call(keep, lambda: nullcontext(frame())), sql=kept)

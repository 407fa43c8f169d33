"""Jobs across rows and tables: earlier rows, look-ups, and the functions for cleaning."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from . import variants
from .job import Command, Job, Source
from .tables import Table, csv_source, parquet_source


def jobs(table: Table) -> Iterator[Job]:
    """Each of them on CSV and on Parquet."""
    x, text = table.x, table.text
    cleaning = {
        "cast": (f"cast({x} as String) like '%5'", f"cast({x} as varchar) like '%5'"),
        "replace": (f"replace({text}, 'a', 'oo') like '%ooo%'", f"replace({text}, 'a', 'oo') like '%ooo%'"),
        "extract": (f"extract({text}, '([aeiou]+)r') = 'e'", f"regexp_extract({text}, '([aeiou]+)r', 1) = 'e'"),
        "split_part": (f"split_part({text}, ' ', 2) like 'A%'", f"split_part({text}, ' ', 2) like 'A%'"),
    }
    for suffix, source in [("csv", csv_source(table)), ("parquet", parquet_source(table))]:

        def job(
            name: str, flags: list[str], rows: str, suffix: str = suffix, source: Source = source, **more: Any
        ) -> Job:
            command = Command(["count", *flags])
            return Job(
                f"{name}_{suffix}",
                "CSV" if suffix == "csv" else "Parquet",
                source,
                command,
                f"select count(*) from {rows}",
                **more,
            )

        for keys in [1, 100, 100_000]:
            by, partition = (f" by row % {keys}", f"partition by row % {keys}") if keys > 1 else ("", "")
            before = pl.col(x).shift().over(pl.col("row") % keys) if keys > 1 else pl.col(x).shift()
            yield job(
                f"prev_{keys}",
                ["-w", f"{x} < prev({x}{by})"],
                f"(select {x}, lag({x}) over ({partition} order by row) as earlier from t) where {x} < earlier",
                polars=lambda t, before=before: t.filter(pl.col(x) < before).select(pl.len()),
            )
        for rows in [1000, 1_000_000]:
            prices = variants.prices(table, rows)
            flags = ["--ref", f"u={prices.path}", "--add", f"k = row % {rows}", "--join", "u on k = id"]
            joined = f"(select *, row % {rows} as k from t) as own left join u on k = u.id where own.{x} > u.price"
            yield job(f"join_{rows}", [*flags, "-w", f"{x} > u.price"], joined, second=prices)
        for name, (condition, sql) in cleaning.items():
            yield job(name, ["-w", condition], f"t where {sql}")

"""Times aggregation from CSV beside Polars and DuckDB, and its growth with keys and with threads.

Usage: aggregates.py TAMIS DATA_FOLDER [groups] [distinct] [growth] [threads]

Each time is the best of several runs. tamis is timed as a whole process that writes its result, and the others inside
this process, with their result left in memory.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars as pl

RUNS = int(os.environ.get("RUNS", "3"))
ROWS = 5_000_000
SUM_AND_MEAN = ["--agg", "sum(amount), mean(amount)"]


def make_table(folder: Path, rows: int) -> Path:
    """A table with text keys of 10, 200 and 200,000 values, one that is different in every row, and an amount."""
    path = folder / f"groups_{rows}.csv"
    if not path.exists():
        duckdb.sql(f"""
            copy (select 'region' || hash(i, 1) % 10 as k10, 'shop' || hash(i, 2) % 200 as k200,
                         'user' || hash(i, 3) % 200000 as k200000, 'o' || i * 7919 % 100000007 as id,
                         hash(i, 4) % 100000 / 100 as amount
                  from range({rows}) t(i)) to '{path}'""")
    return path


def best_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def time_tamis(program: str, command: str, path: Path, *flags: str, threads: int = 1) -> float:
    arguments = [program, command, str(path), *flags, "--threads", str(threads), "--quiet"]
    return best_seconds(partial(subprocess.run, arguments, stdout=subprocess.DEVNULL, check=True))


def compare(program: str, path: Path, key: str, *flags: str, sums: bool) -> None:
    if sums:
        own = time_tamis(program, "aggregate", path, "--by", key, *SUM_AND_MEAN, *flags)
        figures = [pl.sum("amount").alias("sum"), pl.mean("amount").alias("mean")]
    else:
        own = time_tamis(program, "tally", path, "--by", key, *flags)
        figures = [pl.len()]
    query = pl.scan_csv(path).group_by(key).agg(figures)
    polars = min(best_seconds(query.collect), best_seconds(partial(query.collect, engine="streaming")))
    sql = f"select {key}, {'sum(amount), avg(amount)' if sums else 'count(*)'} from read_csv('{path}') group by 1"
    connection = duckdb.connect(config={"threads": 1})
    duck = best_seconds(lambda: connection.execute(f"create or replace temp table result as {sql}"))
    label = f"{'sum and mean' if sums else 'tally'} by {key}"
    print(f"{label:24} tamis {own:.3f} s, Polars {polars:.3f} s, DuckDB {duck:.3f} s: {min(polars, duck) / own:.2f}x")


def main(program: str, folder: Path, sections: list[str]) -> None:
    path = make_table(folder, ROWS)
    small = make_table(folder, ROWS // 10)
    if "groups" in sections:
        for key in ["k10", "k200", "k200000"]:
            compare(program, path, key, sums=False)
            compare(program, path, key, sums=True)
    if "distinct" in sections:
        compare(program, path, "id", "--memory", "4GiB", sums=False)
    if "growth" in sections:
        for key, label in [("id", "keys"), ("k200", "rows")]:
            flags = ["--by", key, *SUM_AND_MEAN, "--memory", "32MiB"]
            short, long = (time_tamis(program, "aggregate", table, *flags) for table in [small, path])
            print(f"ten times the {label} in 32 MiB: {short:.3f} s, {long:.3f} s: {long / short:.1f}x the time")
    if "threads" in sections:
        for key in ["k200", "k200000"]:
            one, two = (time_tamis(program, "aggregate", path, "--by", key, *SUM_AND_MEAN, threads=n) for n in [1, 2])
            print(f"two threads by {key}: {one:.3f} s, {two:.3f} s: {one / two:.2f}x")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:] or ["groups", "distinct", "growth", "threads"])

#!/usr/bin/env python3
"""Time a top 10 and a full sort from CSV to CSV, on one thread, beside Polars and DuckDB.

    order.py DATA_DIR TAMIS [ROUNDS]

DATA_DIR comes from make_data.py. Each time is the least of the rounds. The time of tamis includes starting its process
and syncing its output; the others run in this process. All must give the same keys in the same order.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars as pl

KEY = "l_extendedprice"


def run_tamis(tamis: str, source: Path, out: Path, limit: int | None) -> None:
    flags = [] if limit is None else ["--limit", str(limit)]
    subprocess.run([tamis, "filter", source, "-q", "-j1", "--sort", f"{KEY} desc", "-o", out, *flags], check=True)


def run_polars(source: Path, out: Path, limit: int | None) -> None:
    rows = pl.scan_csv(source)
    if limit is None:
        rows.sort(KEY, descending=True, nulls_last=True, maintain_order=True).sink_csv(out)
    else:
        rows.top_k(limit, by=KEY).sort(KEY, descending=True).sink_csv(out)


def run_duckdb(source: Path, out: Path, limit: int | None) -> None:
    clause = "" if limit is None else f"limit {limit}"
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.sql(f"copy (from '{source}' order by {KEY} desc {clause}) to '{out}'")


def main(data: str, tamis: str, rounds: str = "3") -> None:
    source = Path(data, "lineitem.csv")
    engines = {"tamis": partial(run_tamis, tamis), "polars": partial(run_polars), "duckdb": partial(run_duckdb)}
    for name, limit in [("top 10", 10), ("full sort", None)]:
        best = dict.fromkeys(engines, float("inf"))
        with tempfile.TemporaryDirectory() as scratch:
            for _ in range(int(rounds)):
                for engine, run in engines.items():
                    started = time.perf_counter()
                    run(source, Path(scratch, f"{engine}.csv"), limit)
                    best[engine] = min(best[engine], time.perf_counter() - started)
            keys = [pl.read_csv(Path(scratch, f"{engine}.csv"), columns=[KEY]) for engine in engines]
        assert all(keys[0].equals(other) for other in keys), f"the engines disagree on the {name}"
        times = "  ".join(f"{engine} {seconds:.2f} s" for engine, seconds in best.items())
        print(f"{name:10} {times}  {min(best['polars'], best['duckdb']) / best['tamis']:.2f}x", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times arithmetic and membership on CSV, with no flags, beside Polars and DuckDB on one thread.

usage: expressions.py TAMIS DATA_FOLDER [RUNS]

It makes its files in the folder if they are not there. Each figure is the best of the runs. The
time of tamis includes starting its process, and that of the others does not include their import.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import numpy as np
import polars as pl

ROWS = 4_000_000
KEYS = 1_000_000


def make_files(orders: Path, customers: Path) -> None:
    """Half of the orders belong to one of the customers, who are in no order."""
    random = np.random.default_rng(1)
    ids = random.choice(10**9, 2 * KEYS, replace=False)
    code = pl.format("C-{}", "customer").alias("code")
    pl.DataFrame({"customer": ids[:KEYS]}).with_columns(code).write_csv(customers)
    quantity = random.integers(1, 50, ROWS)
    cents = random.integers(1, 100_000, ROWS)
    columns = {
        "customer": random.choice(ids, ROWS),
        "promised": random.integers(0, 200, ROWS),
        "delivered": random.integers(0, 200, ROWS),
        "qty": quantity,
        "price": cents / 100,
        "total": quantity * cents / 100,
    }
    pl.DataFrame(columns).with_columns(code).write_csv(orders)


def best(runs: int, count: Callable[[], int]) -> tuple[float, int]:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        rows = count()
        seconds.append(time.perf_counter() - start)
    return min(seconds), rows


def compare(tamis: list[str], frame: pl.LazyFrame, sql: str, runs: int) -> None:
    connection = duckdb.connect(config={"threads": 1})
    ours, rows = best(runs, lambda: int(subprocess.check_output(tamis)))
    polars, polars_rows = best(runs, lambda: frame.select(pl.len()).collect().item())
    duck, duck_rows = best(runs, lambda: connection.sql(sql).fetchall()[0][0])
    assert rows == polars_rows == duck_rows, (rows, polars_rows, duck_rows)
    ratio = min(polars, duck) / ours
    print(f"{tamis[-1]:36} tamis {ours:.3f} s  Polars {polars:.3f} s  DuckDB {duck:.3f} s  {ratio:.1f}x")


def main() -> None:
    folder = Path(sys.argv[2])
    runs = int(sys.argv[3]) if len(sys.argv) > 3 else 5
    orders = folder / "orders.csv"
    customers = folder / "customers.csv"
    if not orders.exists():
        make_files(orders, customers)
    count = [sys.argv[1], "count", str(orders), "--threads", "1"]
    frame = pl.scan_csv(orders)
    sql = f"select count(*) from '{orders}'"

    late = "delivered - promised > 30"
    compare([*count, "-w", late], frame.filter(pl.sql_expr(late)), f"{sql} where {late}", runs)
    for key in ["customer", "code"]:
        compare(
            [*count, "--ref", str(customers), "-w", f"{key} in customers({key})"],
            frame.join(pl.scan_csv(customers), on=key, how="semi"),
            f"{sql} semi join '{customers}' using ({key})",
            runs,
        )


if __name__ == "__main__":
    main()

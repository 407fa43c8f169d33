"""Random aggregations agree with DuckDB and with exact fractions, and have the same bits however they are run."""

import random
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pytest
import tamis
import tamis.dask

ROWS = 3000

# Each is written for tamis, and then for DuckDB.
KEYS = {"few": "few", "many": "many", "word": "word", "n % 7": "n % 7", "x > 0": "x > 0"}
AGGREGATES = {
    "count()": "count(*)",
    "count(x)": "count(x)",
    "count_if(n > 0)": "count(*) filter (n > 0)",
    "count_distinct(word)": "count(distinct word)",
    "count_distinct(n % 5)": "count(distinct n % 5)",
    "sum(n)": "sum(n)",
    "sum(n * few)": "sum(n * few)",
    "mean(n)": "avg(n)",
    "min(x)": "min(x)",
    "max(word)": "max(word)",
    "std(n)": "stddev_samp(n)",
    "median(x)": "median(x)",
    "quantile(n, 0.3)": "quantile_cont(n, 0.3)",
}


def write_table(path: Path, seed: int) -> list[tuple[int | None, float | None]]:
    """Writes a random table, and gives the columns `few` and `x` of each row."""
    rng = random.Random(seed)

    def sometimes(value: Any) -> Any:
        return None if rng.random() < 0.1 else value

    lines = ["id,few,many,word,n,x"]
    pairs = []
    for row in range(ROWS):
        few = sometimes(rng.randrange(6))
        x = sometimes(rng.uniform(-1, 1) * 10.0 ** rng.choice([0, 0, 2, -30, 40, 200]))
        word = sometimes("w" * rng.choice([1, 12, 13, 14, 40]) + str(rng.randrange(200)))
        cells = [row, few, sometimes(rng.randrange(ROWS)), word, sometimes(rng.randrange(-(10**9), 10**9)), x]
        lines.append(",".join("" if cell is None else str(cell) for cell in cells))
        pairs.append((few, x))
    path.write_text("\n".join(lines) + "\n")
    return pairs


def rows_of(table: tamis.Table) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in pa.table(table).to_pylist()]


@pytest.mark.parametrize("seed", range(20))
def test_random_aggregations_agree_with_duckdb(tmp_path: Path, seed: int) -> None:
    path = tmp_path / "data.csv"
    write_table(path, seed)
    rng = random.Random(seed)
    keys = rng.sample(list(KEYS), rng.randrange(3))
    aggregates = rng.sample(list(AGGREGATES), 4)
    scan = tamis.scan(path).aggregate(aggregates, by={f"key{place}": key for place, key in enumerate(keys)})
    found = rows_of(scan.collect())

    columns = ", ".join([KEYS[key] for key in keys] + [AGGREGATES[aggregate] for aggregate in aggregates])
    expected = duckdb.sql(f"select {columns} from read_csv('{path}') group by all order by min(id)").fetchall()
    assert len(found) == len(expected)
    for own, other in zip(found, expected, strict=True):
        assert own == tuple(pytest.approx(cell, rel=1e-9) if isinstance(cell, float) else cell for cell in other)
    for threads, memory_bytes in [(1, 300_000), (2, 8_000_000)]:
        assert rows_of(scan.with_options(threads=threads, memory_bytes=memory_bytes).collect()) == found


def counted(x: float) -> Fraction:
    """A float of up to 15 digits counts as it is written."""
    return Fraction(repr(x)) if float(f"{x:.14e}") == x else Fraction(x)


@pytest.mark.parametrize("seed", range(5))
def test_sums_and_means_are_the_floats_nearest_to_the_exact_ones(tmp_path: Path, seed: int) -> None:
    path = tmp_path / "data.csv"
    groups: dict[int | None, list[float]] = defaultdict(list)
    for key, x in write_table(path, seed):
        groups[key].extend([] if x is None else [x])
    totals = {key: sum(map(counted, xs)) for key, xs in groups.items()}
    expected = [(key, float(totals[key]), float(totals[key] / len(xs))) for key, xs in groups.items()]
    assert rows_of(tamis.scan(path).aggregate("sum(x)", by="few", mean="mean(x)").collect()) == expected


def test_dask_gives_the_same_bits(tmp_path: Path) -> None:
    path = tmp_path / "data.csv"
    write_table(path, 0)
    scan = tamis.scan(path)
    in_parts = tamis.dask.aggregate(scan, *AGGREGATES, by={"key": "many % 40"}, part_bytes=30_000)
    assert rows_of(in_parts) == rows_of(scan.aggregate(*AGGREGATES, by={"key": "many % 40"}).collect())

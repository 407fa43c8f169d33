"""Functions across rows and tables, against DuckDB."""

import random

import duckdb
import pytest

import tamis
from tamis import col


@pytest.fixture
def log(tmp_path):
    rng = random.Random(7)
    lines = [f"{n},k{rng.randrange(40)},{rng.choice(['', 1, 2, 3])}\n" for n in range(5000)]
    path = tmp_path / "log.csv"
    path.write_text("n,k,v\n" + "".join(lines))
    return path


def rows_of(scan):
    return duckdb.from_arrow(scan.collect()).fetchall()


def test_earlier_rows_agree_with_windows_in_sql(log):
    scan = tamis.scan(log).add_column("p", col("v").prev(by="k")).add_column("r", tamis.row_number(["k", "v"]))
    windows = "lag(v) over (partition by k order by n), row_number() over (partition by k, v order by n)"
    assert rows_of(scan) == duckdb.sql(f"select *, {windows} from '{log}' order by n").fetchall()
    assert repr(col("v").streak(by=["k", "n"])) == "streak(v by (k, n))"


def test_expressions_over_aggregates_agree_with_sql(log):
    scan = tamis.scan(log).aggregate(by="k", span="last(n) - first(n)", f="first(v)", having="count() > 120")
    figures = "k, max(n) - min(n), arg_min(v, n)"
    expected = duckdb.sql(f"select {figures} from '{log}' group by k having count(*) > 120 order by min(n)")
    assert rows_of(scan) == expected.fetchall()

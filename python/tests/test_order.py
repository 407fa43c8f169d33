"""Sorts and partitioned folders, against other engines."""

from __future__ import annotations

import random
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.dataset as ds
import pytest
import tamis

KEYS = ["a/b", "..", "../up", "%2F", "50%", "a=b", None, "NULL", "é x"]


def test_other_engines_read_partitions_back(tmp_path: Path) -> None:
    rows = list(enumerate(KEYS * 2))
    pl.DataFrame(rows, schema=["n", "k"], orient="row").write_parquet(tmp_path / "in.parquet")
    out = tmp_path / "out"
    scan = tamis.scan(tmp_path / "in.parquet")
    scan.limit(7).write_partitions(out, "k")
    scan.filter("n >= 7").write_partitions(out, "k", append=True)

    query = f"select n, k from read_parquet('{out}/*/*.parquet', hive_partitioning=true) order by n"
    assert duckdb.sql(query).fetchall() == rows
    assert pl.DataFrame(ds.dataset(out, partitioning="hive").to_table()).sort("n").rows() == rows
    assert pl.DataFrame(tamis.scan(out).sort("n")).rows() == rows
    assert pl.scan_parquet(out, hive_partitioning=True).sort("n").collect().rows() == rows


@pytest.mark.parametrize("keys", ["x desc", "s, x desc", "abs(x), s desc"])
def test_sorts_agree_with_duckdb(tmp_path: Path, keys: str) -> None:
    draw = random.Random(1).choice
    rows = [(n, draw([None, -1.5, 0.0, -0.0, 1.5, 1e300]), draw([*KEYS, "", "a\0", "a"])) for n in range(2000)]
    path = tmp_path / "in.parquet"
    pl.DataFrame(rows, schema=["n", "x", "s"], orient="row").write_parquet(path)
    expected = duckdb.sql(f"select n from '{path}' order by {keys}, n").fetchall()
    ordered = tamis.scan(path).select("n").sort(keys)
    assert pl.DataFrame(ordered).rows() == expected
    assert pl.DataFrame(ordered.limit(10)).rows() == expected[:10]


def test_delimiter_and_missing_token(tmp_path: Path) -> None:
    (tmp_path / "in.csv").write_text("n,s\n1,a;b\n2,\n")
    tamis.scan(tmp_path / "in.csv").write(tmp_path / "out.csv", delimiter=";", missing="NA")
    assert (tmp_path / "out.csv").read_text() == 'n;s\n1;"a;b"\n2;NA\n'


def test_a_step_sees_the_columns_as_they_are_at_its_place(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n3\n")
    scan = tamis.scan(tmp_path / "a.csv")
    assert scan.filter("x > 2").add_column("x", "x * 10").collect()["x"] == [30]
    assert scan.add_column("x", "x * 10").filter("x > 2").collect()["x"] == [10, 20, 30]
    shown = repr(scan.filter("x = 0").fill_missing("x", 0))
    assert shown.index("fill_missing") < shown.index("filter")


def test_an_append_in_another_time_zone_is_refused(tmp_path: Path) -> None:
    def rows_in(zone: str) -> tamis.Scan:
        times = pl.Series([0]).cast(pl.Datetime("us", zone))
        return tamis.scan(pl.DataFrame({"t": times, "k": ["a"]}))

    out = tmp_path / "out"
    rows_in("Europe/Paris").write_partitions(out, "k")
    rows_in("Europe/Paris").write_partitions(out, "k", append=True)
    with pytest.raises(tamis.UsageError, match="Europe/Paris in the folder, but UTC in the new"):
        rows_in("UTC").write_partitions(out, "k", append=True)
    assert pl.read_parquet(out).height == 2

    rows_in("UTC").write_partitions(tmp_path / "other", "k")
    assert tamis.scan([out, tmp_path / "other"]).count() == 3

"""Lazy queries of Polars over a scan."""

import random

import polars as pl
import pytest
import tamis
from polars.testing import assert_frame_equal
from tamis._lazy import implied_by

VALUES = {
    "n": [None, -1, 0, 3, 2**62 + 1],
    "x": [None, float("nan"), -0.0, 0.0, 0.1, 0.1 + 0.2, -2.5, float("inf")],
    "s": [None, "", "NA", "10", "9", "é"],
}


def random_predicate(rng, depth):
    if depth and rng.random() < 0.6:
        left, right = random_predicate(rng, depth - 1), random_predicate(rng, depth - 1)
        return rng.choice([left & right, left | right, ~left])
    name = rng.choice(list(VALUES))
    column, value = pl.col(name), rng.choice(VALUES[name][1:])
    tests = [column == value, column != value, column < value, column <= value, column > value, column >= value]
    return rng.choice([*tests, column.is_null(), column.is_not_null(), column.is_in([value])])


@pytest.mark.parametrize("float_order", ["numeric", "total"])
def test_a_query_gives_what_polars_alone_gives(tmp_path, float_order):
    rng = random.Random(7)
    frame = pl.DataFrame({name: rng.choices(values, k=300) for name, values in VALUES.items()})
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=50)
    lazy = tamis.scan(tmp_path / "a.parquet").with_options(float_order=float_order).lazy()
    queries = [
        lambda rows, kept: rows.filter(kept),
        lambda rows, kept: rows.filter(kept).select("s", "n").head(7),
        lambda rows, kept: rows.head(40).filter(kept).select(pl.len()),
    ]
    for _ in range(150):
        predicate, query = random_predicate(rng, 2), rng.choice(queries)
        assert_frame_equal(query(lazy, predicate).collect(), query(frame.lazy(), predicate).collect(), check_exact=True)


def test_plain_comparisons_reach_the_scan():
    schema = {"n": pl.Int64, "s": pl.String}
    three = pl.lit(3, dtype=pl.Int64)
    condition = implied_by((pl.col("n") > three) & (pl.col("s") == "a") & pl.col("s").str.contains("b"), schema)
    frame = pl.DataFrame({"n": [3, 4, 5], "s": ["a", "a", "b"]})
    assert tamis.scan(frame).filter(condition).collect()["n"] == [4]


def test_a_fault_in_a_column_and_a_row_that_are_not_used_stops_the_query(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n3,x\n")
    lazy = tamis.scan(tmp_path / "a.csv", types={"b": int}).lazy()
    with pytest.raises(Exception, match='expected Int64, found "x"'):
        lazy.select("a").head(1).collect()


def test_a_column_with_a_unit_is_compared_in_that_unit(tmp_path):
    (tmp_path / "a.csv").write_text("depth\n1.5\n3.5\n")
    lazy = tamis.scan(tmp_path / "a.csv", types={"depth": "Float64@m"}).lazy()
    assert lazy.filter(pl.col("depth") > 2).collect()["depth"].to_list() == [3.5]


@pytest.mark.parametrize("rows", [20_000, 1_500_000])
def test_a_type_that_changes_late_is_right_or_refused(tmp_path, rows):
    half = "1234567,7654321\n" * (rows // 2)
    (tmp_path / "a.csv").write_text(f"a,b\n{half}1,0.5\n{half}")
    scan = tamis.scan(tmp_path / "a.csv")
    assert scan.lazy().select(pl.min("a")).collect().item() == 1
    assert scan.lazy(exact_types=True).select(pl.min("b")).collect().item() == 0.5
    least = scan.lazy().select(pl.min("b"))
    if rows < 100_000:
        assert least.collect().item() == 0.5
    else:
        with pytest.raises(Exception, match="exact_types=True"):
            least.collect()

"""What a data frame holds comes back whole, or is refused."""

import datetime
import decimal
import functools
import operator

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tamis


@pytest.mark.parametrize("years", [[2020, 2021, 2022], [2020, 2021, 2023]])
def test_a_named_index_is_a_column_however_it_is_spaced(years):
    frame = pd.DataFrame({"year": years, "a": [1, 2, 3]})
    assert tamis.scan(frame.set_index("year")).to_arrow()["year"].to_pylist() == years
    assert tamis.scan(frame.set_index("year", drop=False)).columns == ["year", "a"]


def test_row_numbers_are_no_column_and_labels_are():
    frame = pd.DataFrame({"a": [1, 1, 0, 2]})
    assert tamis.scan(frame[frame.a > 0]).columns == ["a"]
    assert len(tamis.scan(frame.set_axis(list("wxyz"))).columns) == 2


@pytest.mark.parametrize(
    "values",
    [
        pd.to_timedelta([1, 2], unit="s"),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.date_range("2024-01-01 00:30", periods=2, tz="Europe/Oslo"),
    ],
)
def test_a_categorical_column_keeps_the_type_of_its_values(values):
    found = tamis.scan(pd.DataFrame({"x": pd.Categorical(values)})).to_pandas()["x"]
    assert found.dtype == values.dtype
    assert list(found) == list(values)


def test_large_integers_in_nested_values_are_not_rounded():
    columns = {"s": [{"a": 2**60 + 1}, {"a": None}], "l": [[2**60 + 1, None], []]}
    assert tamis.scan(pa.table(columns)).to_pandas().to_dict("list") == columns


@pytest.mark.parametrize(
    "values", [[datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)], pd.arrays.SparseArray([1, 0])]
)
def test_a_column_that_arrow_would_change_stops_only_a_run_that_uses_it(values):
    scan = tamis.scan(pd.DataFrame({"a": [1, 2], "z": values}))
    assert scan.lazy().select("a").head(1).collect().rows() == [(1,)]
    with pytest.raises(tamis.DataError, match="z"):
        scan.to_arrow()


def test_a_type_that_polars_lacks_is_an_ordinary_error():
    table = pa.table({"u": pa.array([decimal.Decimal(1)], pa.decimal256(60, 2))})
    with pytest.raises(TypeError, match="Polars cannot hold"):
        tamis.scan(table).to_polars()


@pytest.mark.parametrize(
    "query",
    [
        lambda rows: rows.with_row_index().select("index"),
        lambda rows: rows.select(pl.int_range(pl.len())),
        lambda rows: rows.filter(pl.col("s") != "a\0"),
        lambda rows: rows.filter(functools.reduce(operator.or_, [pl.col("a") == n for n in range(2, 600)])),
    ],
)
def test_lazy_leaves_to_polars_what_it_cannot_take(query):
    frame = pl.DataFrame({"a": [1, 2, 3], "s": ["x", "y", None]})
    assert query(tamis.scan(frame).lazy()).collect().equals(query(frame.lazy()).collect())


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("as_file", [False, True])
def test_ordered_categories_are_never_ordered_by_their_letters(tmp_path, library, as_file):
    sizes = ["low", "medium", "high"]
    if library == "pandas":
        source = pd.DataFrame({"size": pd.Categorical(sizes, sizes, ordered=True), "kind": pd.Categorical(sizes)})
        source.to_parquet(tmp_path / "a.parquet")
    else:
        source = pl.DataFrame({"size": sizes, "kind": sizes}, schema={"size": pl.Enum(sizes), "kind": pl.Categorical})
        source.write_parquet(tmp_path / "a.parquet")
    scan = tamis.scan(tmp_path / "a.parquet" if as_file else source)
    filters = [scan.filter(f"{value} >= 'medium'") for value in ("size", "coalesce(size, 'low')")]
    for refused in (*filters, scan.sort("size"), scan.sort("nullif(size, 'low')"), scan.aggregate("max(size)")):
        with pytest.raises(tamis.Error, match="ordered categories"):
            refused.collect()
    assert scan.filter("size in ('medium', 'high')").count() == 2
    for key in ("kind", "cast(size as String)"):
        assert scan.sort(key).collect()["size"] == sorted(sizes)
    as_text = scan.add_column("size", "cast(size as String)").collect()
    assert tamis.scan(as_text).sort("size").collect()["size"] == sorted(sizes)

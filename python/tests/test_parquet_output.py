"""Other libraries read our Parquet, and get the values, the types and the bounds."""

import datetime as dt
import math
import random
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import fastparquet
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import tamis

ROWS = 45_000


def copy(table: pa.Table, folder: Path) -> Path:
    """Writes a table with PyArrow, and gives the path of our copy of that file."""
    pq.write_table(table, folder / "theirs.parquet")
    tamis.scan(folder / "theirs.parquet").write(folder / "ours.parquet")
    return folder / "ours.parquet"


def test_every_encoding_is_read_by_every_peer(tmp_path: Path) -> None:
    draw = random.Random(1)
    shapes = {
        "rising": [7 * row for row in range(ROWS)],
        "few": [draw.choice([3, 900, 70_000]) for _ in range(ROWS)],
        "runs": [row // 100 % 3 * 5000 for row in range(ROWS)],
        "spread": [draw.randrange(2**24) for _ in range(ROWS)],
        "gaps": [None if row % 7 == 0 or row < 21_000 else row for row in range(ROWS)],
    }
    kinds = [pa.int32(), pa.uint32(), pa.int64(), pa.uint64(), pa.float32(), pa.float64(), pa.string(), pa.date32()]
    columns = {}
    for shape, numbers in shapes.items():
        array = pa.array(numbers, pa.int32())
        columns |= {f"{shape} {kind}": array.cast(kind) for kind in kinds}
        columns[f"{shape} time"] = array.cast(pa.int64()).cast(pa.timestamp("us"))
        for digits in (9, 18, 38):
            columns[f"{shape} {digits}"] = array.cast(pa.decimal128(38, 0)).cast(pa.decimal128(digits, 1))
    columns["extreme"] = pa.array([draw.randrange(2**64) for _ in range(ROWS)], pa.uint64())
    columns["wide steps"] = pa.array([row << 33 for row in range(ROWS)])
    columns["bool"] = pa.array([draw.choice([True, False, None]) for _ in range(ROWS)])
    columns["lists"] = pa.array([draw.choice([None, [], [[row], None, [], [1, None]]]) for row in range(ROWS)])
    table = pa.table(columns)
    ours, theirs = copy(table, tmp_path), tmp_path / "theirs.parquet"

    assert pq.read_table(ours).equals(pq.read_table(theirs))
    assert pl.read_parquet(ours).equals(pl.read_parquet(theirs))
    assert duckdb.read_parquet(str(ours)).fetchall() == duckdb.read_parquet(str(theirs)).fetchall()
    integers = [field.name for field in table.schema if pa.types.is_integer(field.type) and "gaps" not in field.name]
    with ours.open("rb") as file:
        frame = fastparquet.ParquetFile(file).to_pandas(integers)
    assert frame.to_dict("list") == table.select(integers).to_pydict()


def test_float_bounds_are_used(tmp_path: Path) -> None:
    table = pa.table({"x": [0.0, 2.5, None], "y": [math.nan, -1.0, -0.0], "z": [math.nan] * 3})
    path = copy(table, tmp_path)
    x, y, z = (pq.read_metadata(path).row_group(0).column(at).statistics for at in range(3))
    assert repr((x.min, x.max, x.null_count, y.min, y.max)) == "(-0.0, 2.5, 1, -1.0, 0.0)"
    assert not z.has_min_max

    (fragment,) = ds.dataset(path).get_fragments()
    assert fragment.split_by_row_group(ds.field("x") > 3) == []
    # With its first page destroyed, the file can be filtered only by its bounds.
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 16 + data[20:])
    assert pl.scan_parquet(path).select("x").filter(pl.col("x") < -3).collect().height == 0
    assert duckdb.read_parquet(str(path)).select("x").filter("x < -3").fetchall() == []


def test_long_bounds_are_shortened(tmp_path: Path) -> None:
    texts = ["a" + "é" * 100, "b" + "é" * 100]
    bounds = pq.read_metadata(copy(pa.table({"s": texts}), tmp_path)).row_group(0).column(0).statistics
    assert bounds.min < texts[0] < texts[1] < bounds.max
    assert len(bounds.max) < 64


@pytest.mark.parametrize(
    "array",
    [
        pa.array([Decimal("-1e45"), Decimal("2.50"), None], pa.decimal256(50, 2)),
        pa.array([[Decimal("-1e45")], None], pa.list_(pa.decimal256(50, 2))),
        pa.array(['{"a": 1}', None], pa.json_()),
        pa.ListArray.from_arrays([0, 1], pa.array([uuid.UUID(int=5).bytes], pa.uuid())),
        pa.array([b"abc", None], pa.binary(3)),
        pa.array([dt.timedelta(seconds=90), None], pa.duration("ms")),
        pa.array([[dt.timedelta(seconds=90)], None], pa.list_(pa.duration("us"))),
        pa.array([10**15, None], pa.timestamp("us", "Europe/Paris")),
        pa.array([[("k", 1), ("l", None)], [], None], pa.map_(pa.string(), pa.int8())),
    ],
    ids=lambda array: str(array.type),
)
def test_a_copy_keeps_each_annotation(array: pa.Array, tmp_path: Path) -> None:
    ours, theirs = copy(pa.table({"c": array}), tmp_path), tmp_path / "theirs.parquet"
    assert pq.read_table(ours).equals(pq.read_table(theirs))
    our_leaf, their_leaf = (pq.read_metadata(path).schema.column(0) for path in (ours, theirs))
    assert str(our_leaf.logical_type) == str(their_leaf.logical_type)


@pytest.mark.parametrize("value", ["'POINT (1 2)'::GEOMETRY", "{'a': 1, 'b': 'x'}::VARIANT"])
def test_a_copy_keeps_geometry_and_variants(value: str, tmp_path: Path) -> None:
    ours, theirs = tmp_path / "ours.parquet", tmp_path / "theirs.parquet"
    duckdb.sql(f"COPY (SELECT {value} AS c) TO '{theirs}' (GEOPARQUET_VERSION 'NONE')")
    tamis.scan(theirs).write(ours)
    query = "SELECT typeof(c), c::VARCHAR FROM '{}'"
    assert duckdb.sql(query.format(ours)).fetchall() == duckdb.sql(query.format(theirs)).fetchall()


def test_the_format_follows_the_name(tmp_path: Path) -> None:
    scan = tamis.scan(pa.table({"a": [1], "b": ["x,y"]}))
    scan.write(tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "a\tb\n1\tx,y\n"
    with pytest.raises(tamis.Error, match="does not write .xlsx"):
        scan.write(tmp_path / "a.xlsx")

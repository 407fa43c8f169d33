"""Data passes to and from other libraries unchanged."""

import datetime as dt
import math
import os
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis

MOMENT = dt.datetime(2024, 2, 29, 23, 59, 59, 123456)
COLUMNS = {
    pa.bool_(): True,
    pa.int8(): -128,
    pa.int16(): 7,
    pa.int32(): 7,
    pa.int64(): 2**53 + 1,
    pa.uint8(): 255,
    pa.uint16(): 7,
    pa.uint32(): 2**32 - 1,
    pa.uint64(): 2**64 - 1,
    pa.float32(): 0.5,
    pa.float64(): 0.1,
    pa.decimal128(38, 2): Decimal("1e35"),
    pa.decimal128(5, 2): Decimal("-1.50"),
    pa.string(): "é,\n",
    pa.binary(): b"\0\xff",
    pa.date32(): MOMENT.date(),
    pa.time64("us"): MOMENT.time(),
    pa.timestamp("us"): MOMENT,
    pa.timestamp("ns"): MOMENT,
    pa.timestamp("us", "UTC"): MOMENT,
    pa.list_(pa.int64()): [1, None],
    pa.struct([("a", pa.int32())]): {"a": 1},
}
TABLE = pa.table({f"c{at}": pa.array([value, None], kind) for at, (kind, value) in enumerate(COLUMNS.items())})


def test_pyarrow_round_trip():
    assert pa.table(tamis.scan(TABLE).collect()).equals(TABLE)
    assert pa.table(tamis.scan(TABLE).filter("c0")).equals(TABLE.slice(0, 1))


def test_polars_round_trip():
    frame = pl.DataFrame(TABLE)
    back = pl.DataFrame(tamis.scan(frame).collect())
    assert back.schema == frame.schema and back.equals(frame)


def test_pandas_round_trip():
    frame = TABLE.to_pandas(types_mapper=pd.ArrowDtype)
    pd.testing.assert_frame_equal(pa.table(tamis.scan(frame).collect()).to_pandas(types_mapper=pd.ArrowDtype), frame)
    plain = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "s": ["a", None], "at": [MOMENT, None]})
    pd.testing.assert_frame_equal(pd.DataFrame.from_arrow(tamis.scan(plain).collect()), plain)


def test_duckdb_round_trip():
    duckdb.sql("set TimeZone = 'UTC'")
    theirs = duckdb.from_arrow(TABLE)
    ours = tamis.scan(theirs).collect()  # noqa: F841
    back = duckdb.sql("from ours")
    assert back.types == theirs.types and pa.table(back).equals(pa.table(duckdb.from_arrow(TABLE)))


def test_parquet_that_we_write_opens_everywhere_with_its_types(tmp_path):
    ours, theirs = str(tmp_path / "ours.parquet"), str(tmp_path / "theirs.parquet")
    tamis.scan(TABLE).write(ours)
    pq.write_table(TABLE, theirs)
    assert pq.read_table(ours).equals(TABLE)
    assert pl.read_parquet(ours).schema == pl.read_parquet(theirs).schema and pl.read_parquet(ours).equals(
        pl.read_parquet(theirs)
    )
    assert pa.table(duckdb.read_parquet(ours)).equals(pa.table(duckdb.read_parquet(theirs)))
    chunk = pq.read_metadata(ours).row_group(0).column(4)
    assert (chunk.statistics.null_count, chunk.statistics.max, chunk.has_column_index) == (1, 2**53 + 1, True)


def test_uuids_intervals_and_units_survive_parquet(tmp_path):
    (tmp_path / "a.csv").write_text(f"id,span,t\n{uuid.UUID(int=5)},P0M2DT1.500S,21.5\n")
    schema, path = "id: Uuid\nspan: Interval\nt: Float64@degC\n", str(tmp_path / "a.parquet")
    tamis.scan(tmp_path / "a.csv", schema=schema).write(path)
    assert duckdb.read_parquet(path).fetchall() == [(uuid.UUID(int=5), dt.timedelta(days=2, seconds=1.5), 21.5)]
    assert tamis.scan(path).sniff() == schema


def plain(value):
    """A value in which NaN equals NaN, and the zeros differ."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return ("nan" if math.isnan(value) else repr(float(value))) if isinstance(value, float) else value


@pytest.mark.skipif("TAMIS_CORPUS" not in os.environ, reason="TAMIS_CORPUS is unset")
def test_public_parquet_files_read_as_in_pyarrow():
    paths = [
        path for path in Path(os.environ["TAMIS_CORPUS"], "parquet").glob("*.parquet") if "corrupt" not in path.name
    ]
    assert paths
    for path in paths:
        ours = pa.table(tamis.scan(path))
        if path.name == "int96_from_spark.parquet":  # PyArrow overflows; these are the instants of the file's notes
            wanted = [
                1704141296123456,
                1704070800000000,
                253402225200000000,
                1735599600000000,
                None,
                9089380393200000000,
            ]
            assert ours["a"].cast(pa.int64()).to_pylist() == wanted
            continue
        # PyArrow refuses this one, whose map has optional keys.
        is_refused = path.name == "incorrect_map_schema.parquet"
        theirs = pa.table(duckdb.read_parquet(str(path))) if is_refused else pq.read_table(path)
        assert ours.column_names == theirs.column_names, path
        for name in ours.column_names:
            assert plain(ours[name].to_pylist()) == plain(theirs[name].to_pylist()), (path, name)

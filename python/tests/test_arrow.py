"""The corners of Arrow that other libraries use."""

import datetime as dt
import io
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis

MOMENT = dt.datetime(2024, 2, 29, 23, 59, 59)


def stream_of(table):
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches())


def test_duckdb_reads_a_scan_of_a_stream():
    ours = tamis.scan(stream_of(pa.table({"x": [1, 2, 3]}))).filter("x > 1")  # noqa: F841
    assert duckdb.sql("select sum(x) from ours").fetchall() == [(5,)]


def test_a_table_in_memory_can_be_scanned_again_and_a_stream_cannot():
    table = pa.table({"x": [1, 2, 2]})
    for source in [table, table.to_batches()[0], table.to_pandas(), pl.DataFrame(table)]:
        scan = tamis.scan(source)
        assert (scan.count(), scan.filter("x > 1").count()) == (3, 2)
        assert scan.contract(tamis.Contract().unique("x")).check().failed_rows == 1
    scan = tamis.scan(stream_of(table))
    assert scan.columns == ["x"] and scan.count() == 3
    with pytest.raises(tamis.UsageError, match="read once"):
        scan.count()


def test_polars_reads_a_scan_of_a_file_object():
    # Polars holds the GIL while it reads, and the file object needs it.
    assert pl.DataFrame(tamis.scan(io.StringIO("n\n" + "1\n" * 500_000))).height == 500_000


@pytest.mark.parametrize("values", [[None, None], [[None], []], [{"a": None}, None]], ids=str)
def test_a_polars_column_of_nothing_but_none_is_accepted(values):
    scan = tamis.scan(pl.DataFrame({"x": [1, 2], "c": values}))
    assert scan.to_polars()["c"].to_list() == values
    assert scan.filter("c is missing").count() == values.count(None)


def test_wide_polars_integers_are_decimals():
    frame = pl.DataFrame({"c": pl.Series([10**30], dtype=pl.Int128)})
    assert tamis.scan(frame).collect()["c"] == [Decimal(10**30)]


def with_column(array, **metadata):
    fields = [pa.field("x", pa.int64()), pa.field("c", array.type, metadata=metadata)]
    return pa.table([pa.array([1, 2]), array], schema=pa.schema(fields))


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"x": [1, 2], "c": [1, "a"]}),
        pd.DataFrame({"x": [1, 2], "c": [object(), None]}),
        pl.DataFrame({"x": [1, 2], "c": pl.Series([object(), None], dtype=pl.Object)}),
        pl.DataFrame({"x": [1, 2], "c": pl.Series([2**127 - 1, 0], dtype=pl.Int128)}),
        with_column(pa.array([1, 2]), **{"tamis:unit": "no such unit"}),
        with_column(pa.array(["a", "b"]), **{"tamis:unit": "m"}),
    ],
)
def test_a_column_stops_only_a_run_that_uses_it(source):
    scan = tamis.scan(source)
    assert scan.filter("x > 1").count() == 1
    assert scan.select("x").collect()["x"] == [1, 2]
    for run in [scan.collect, scan.filter("c is missing").count]:
        with pytest.raises(tamis.DataError, match="the column c cannot be read"):
            run()


def test_empty_and_repeated_names_are_replaced():
    table = pa.table([[1], [2], [3]], names=["x", "x", ""])
    assert tamis.scan(table).collect()[0] == {"x": 1, "x_2": 2, "column_3": 3}


class Tagged(pa.ExtensionType):
    def __init__(self, storage):
        super().__init__(storage, "example.tagged")

    def __arrow_ext_serialize__(self):
        return b"kept"

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        assert serialized == b"kept"
        return cls(storage)


def tagged(values, storage):
    return pa.ExtensionArray.from_storage(Tagged(storage), pa.array(values, storage))


@pytest.mark.parametrize(
    "array",
    [
        *[pa.array([-5, None], pa.duration(unit)) for unit in ["s", "ms", "us", "ns"]],
        *[pa.array([MOMENT, None], pa.timestamp("ms", zone)) for zone in ["Europe/Paris", "+05:30", "UTC"]],
        pa.array([[dt.timedelta(1)], None]),
        pa.array([(-1, 2, -3), None], pa.month_day_nano_interval()),
        pa.array([[(0, 0, 1)], None], pa.list_(pa.month_day_nano_interval())),
        pa.array(['{"a": 1}', None], pa.json_(pa.large_string())),
        pa.array([b"0123456789abcdef", None], pa.uuid()),
        pa.array([1, None], pa.bool8()),
        pa.array([[1, 2], None], pa.fixed_shape_tensor(pa.int32(), [2])),
        tagged([b"ab", None], pa.binary(2)),
        tagged(["a", None], pa.string_view()),
        tagged([{"a": 1}, None], pa.struct([("a", pa.int8())])),
        tagged([Decimal("1.5"), None], pa.decimal32(3, 1)),
    ],
    ids=lambda array: str(array.type),
)
def test_a_column_comes_back_as_it_went_in(array):
    pa.register_extension_type(Tagged(pa.null()))
    try:
        table = pa.table({"n": [2, 1], "c": array})
        scan = tamis.scan(table)
        for back in [scan.to_arrow(), pa.table(scan), pa.table(scan.collect()), scan.sort("-n").to_arrow()]:
            assert back.schema == table.schema and back.equals(table)
        assert scan.rename({"c": "d"}).to_arrow()["d"].type == array.type
    finally:
        pa.unregister_extension_type("example.tagged")


def test_intervals_may_be_negative_or_finer_than_a_millisecond():
    query = "select unnest([interval '-1 day', interval '-1 microsecond', interval '2 seconds']) as i"
    table = tamis.scan(duckdb.sql(query)).collect()
    assert duckdb.from_arrow(table).fetchall() == duckdb.sql(query).fetchall()
    assert table["i"] == ["P0M-1DT0.000000000S", "P0M0DT-0.000001000S", (0, 0, 2000)]
    assert table.filter("i = INTERVAL(0, 0, 2000)").count() == 1
    assert table.filter("i = INTERVAL(0, 0, 0)").count() == 0
    assert len(table.unique("i")) == 3
    text = io.StringIO()
    table.write(text)
    assert text.getvalue().split() == ["i", "P0M-1DT0.000000000S", "P0M0DT-0.000001000S", "P0M0DT2.000S"]
    with pytest.raises(tamis.UsageError, match="does not fit .* Parquet"):
        table.write(io.BytesIO(), "parquet")


def test_pandas_gets_its_own_types_back():
    frame = pd.DataFrame(
        {
            "took": pd.to_timedelta(["1s", None]),
            "at": pd.to_datetime([MOMENT, None]).tz_localize("Asia/Tokyo"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
        }
    )
    pd.testing.assert_frame_equal(tamis.scan(frame).to_pandas(), frame)


@pytest.mark.parametrize("step", ["M", "Q-NOV", "W-WED", "h"])
def test_a_period_is_read_as_its_start(step, tmp_path):
    periods = pd.period_range("2023-12-31", periods=3, freq=step)
    frame = pd.DataFrame({"p": [*periods, None]})
    later = tamis.scan(frame).filter(tamis.col("p") > periods[0].start_time.to_pydatetime())
    assert list(later.to_pandas()["p"]) == list(periods[1:])
    later.write(tmp_path / "later.csv")
    assert list(pd.read_csv(tmp_path / "later.csv", parse_dates=["p"])["p"]) == list(periods[1:].start_time)


def test_nested_durations_keep_their_units(tmp_path):
    paths = [tmp_path / "ms.parquet", tmp_path / "us.parquet"]
    took = dt.timedelta(seconds=3)
    for path in paths:
        unit = pa.duration(path.stem)
        columns = {"s": pa.array([{"took": took}], pa.struct({"took": unit})), "l": pa.array([[took]], pa.list_(unit))}
        pq.write_table(pa.table(columns), path)
        assert tamis.scan(path).filter("s.took = 3@s").select("s.took").to_arrow()[0].to_pylist() == [took]
    for column in ["s", "l", "s.took"]:
        with pytest.raises(tamis.Error):
            tamis.scan(paths).select(column).to_arrow()
    with pytest.raises(tamis.Error, match="scale or unit"):
        tamis.scan(paths, union=True).to_arrow()


@pytest.mark.parametrize("unit", ["ms", "us"])
def test_durations_and_zones_pass_between_arrow_and_parquet(unit, tmp_path):
    table = pa.table(
        {"took": pa.array([-5], pa.duration(unit)), "at": pa.array([MOMENT], pa.timestamp(unit, "Asia/Tokyo"))}
    )
    pq.write_table(table, tmp_path / "theirs.parquet")
    tamis.scan(table).write(tmp_path / "ours.parquet")
    expected = pq.read_table(tmp_path / "theirs.parquet")
    assert tamis.scan(tmp_path / "theirs.parquet").to_arrow().equals(expected)
    assert pq.read_table(tmp_path / "ours.parquet").equals(expected)


def test_a_converted_duration_is_a_number():
    scan = tamis.scan(pa.table({"took": pa.array([1500], pa.duration("ms"))}))
    assert scan.convert("took", "s").to_arrow()["took"].to_pylist() == [1.5]


def structs():
    inner = pa.StructArray.from_arrays([pa.array(["a", "b", "c"])], ["t"], mask=pa.array([False, False, True]))
    # The members hold values in the null row.
    return pa.StructArray.from_arrays([pa.array([1, 2, 3]), inner], ["x", "in"], mask=pa.array([False, True, False]))


@pytest.mark.parametrize("convert", [lambda table: table, stream_of, pl.DataFrame])
def test_a_path_reaches_into_a_struct(convert):
    def scan():
        return tamis.scan(convert(pa.table({"s": structs()})))

    assert scan().columns == ["s"]
    assert scan().filter("s.x > 1").collect().source_rows() == [2]
    members = scan().select("s.x", "s.in.t").collect()
    assert (members["s.x"], members["s.in.t"]) == ([1, None, 3], ["a", None, None])
    assert scan().to_arrow()["s"].to_pylist() == structs().to_pylist()


def test_a_column_whose_name_has_a_dot_wins_over_a_path():
    assert tamis.scan(pa.table({"s": structs(), "s.x": [7, 8, 9]})).select("s.x").collect()["s.x"] == [7, 8, 9]


@pytest.mark.parametrize(
    "convert",
    [pa.chunked_array, pl.Series, lambda array: pd.Series(array, dtype=pd.ArrowDtype(array.type))],
)
def test_a_null_struct_is_a_row_of_missing_values(convert):
    assert tamis.scan(convert(structs())).collect()["x"] == [1, None, 3]


@pytest.mark.parametrize("layout", [pa.string(), pa.large_string(), pa.string_view()])
def test_a_stream_has_the_layout_of_text_that_is_asked_for(layout):
    texts = ["short", None, "a text of more than twelve bytes"]
    scan = tamis.scan(pa.table({"s": texts, "n": [1, 2, 3]}))
    wanted = pa.schema([("s", layout), ("n", pa.int64())])
    table = pa.RecordBatchReader.from_stream(scan, schema=wanted).read_all()
    assert table.schema.field("s").type == layout
    assert table["s"].to_pylist() == texts
    assert scan.to_arrow().schema.field("s").type == pa.string()


def test_a_frame_whose_columns_have_different_chunks_keeps_its_rows():
    rows = 70_000
    numbers = pl.Series("n", range(rows))
    texts = numbers.cast(pl.String).alias("s") + " is longer than a view"

    def cut(column, at):
        return pl.concat([column[:at].rechunk(), column[at:].rechunk()], rechunk=False)

    frame = pl.DataFrame([cut(numbers, 20_001), cut(texts, 45_000)])
    assert tamis.scan(frame).filter("n % 3 = 0").to_polars().equals(frame.filter(pl.col("n") % 3 == 0))
    assert tamis.scan(frame.clear()).to_polars().equals(frame.clear())


def test_a_column_that_no_step_touches_is_not_copied():
    table = pa.table({"n": range(1000), "s": [f"text {n}" for n in range(1000)]})
    result = tamis.scan(table).add_column("m", "n + 1").to_arrow()
    for name in ["n", "s"]:
        assert result[name].chunk(0).buffers()[-1].address == table[name].chunk(0).buffers()[-1].address

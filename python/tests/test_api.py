"""The binding itself."""

import datetime as dt
import os
import pickle
import signal
import threading
import uuid
from decimal import Decimal

import pytest
import tamis
from tamis import col

SCHEMA = "n: Int64\nx: Float64@degF?\nd: Decimal(30,2)\nat: DateTime\n"
SCHEMA += "wall: LocalDateTime\nday: Date\nid: Uuid\ns: String\nok: Bool"
CSV = """n,x,d,at,wall,day,id,s,ok
9007199254740993,69.8,0.10,2024-03-01T11:00:00Z,2024-03-01T12:00:00.5,2024-03-01,00000000-0000-0000-0000-000000000001,<b>,true
9007199254740992,,100000000000000000000.01,2024-03-01T11:00:00.000000001Z,2024-03-01T00:00:00,1969-12-31,00000000-0000-0000-0000-000000000002,a,false
"""


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    return tamis.scan(tmp_path / "a.csv", schema=SCHEMA, strict=True)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (col("n") == 2**53 + 1, [0]),
        (col("n") < 10**1999, [0, 1]),
        (col("n") > float(2**53), [0]),
        (col("d") > 10**20, [1]),
        (col("d").is_in([Decimal("0.1"), Decimal("1E+20")]), [0]),
        (col("x") == tamis.quantity(21, "degC"), [0]),
        (col("at") == dt.datetime(2024, 3, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=1))), [0]),
        (col("wall").between(dt.date(2024, 3, 1), dt.datetime(2024, 3, 1, 12)), [1]),
        (col("id") != uuid.UUID(int=1), [1]),
        ((col("day") < col("wall")) & ~col("ok") | col("x").is_missing(), [1]),
        ("s like '<%'", [0]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_literals_are_exact(scan, condition, rows):
    assert scan.filter(condition).collect().source_rows() == rows


def test_an_int_past_the_limit_is_refused():
    with pytest.raises(tamis.UsageError, match="2000 digits"):
        col("n").is_in([10**5000])


def test_values_come_back_exact_or_not_at_all(scan):
    table = scan.collect()
    assert [table.value(0, field.name) for field in table.schema] == [
        2**53 + 1,
        69.8,
        Decimal("0.10"),
        dt.datetime(2024, 3, 1, 11, tzinfo=dt.timezone.utc),
        dt.datetime(2024, 3, 1, 12, 0, 0, 500000),
        dt.date(2024, 3, 1),
        uuid.UUID(int=1),
        "<b>",
        True,
    ]
    assert table.column("x") == [69.8, None]
    with pytest.raises(ValueError, match="finer"):
        table.value(1, "at")
    with pytest.raises(tamis.UsageError, match="2\\^53"):
        table.select("n").collect().to_numpy()


@pytest.mark.parametrize(
    "mistake", [lambda: bool(col("a") > 1), lambda: 1 < col("a") < 2, lambda: col("a") > 1 & col("b") < 2]
)
def test_a_condition_is_no_bool(mistake):
    with pytest.raises(TypeError, match="&"):
        mistake()


def test_an_exception_carries_the_place_of_the_fault(tmp_path):
    (tmp_path / "a.csv").write_text("n,x\n1,2\n2,oops\n")
    scan = tamis.scan(tmp_path / "a.csv", types="x: Float64")
    with pytest.raises(tamis.DataError) as caught:
        scan.count()
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value)), *scan.check().errors]:
        assert (error.code, error.record, error.column, error.column_name, error.path) == (
            "type",
            3,
            2,
            "x",
            tmp_path / "a.csv",
        )
    with pytest.raises(tamis.LimitError):
        tamis.scan(tmp_path / "a.csv").with_options(max_rows=1).collect()
    with pytest.raises(OSError):
        tamis.scan(tmp_path / "absent.csv").count()


def test_html_is_escaped(scan):
    html = scan.collect()._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "Float64@degF" in html


def test_other_threads_run_meanwhile_and_ctrl_c_stops_a_run(tmp_path):
    os.mkfifo(tmp_path / "endless.csv")
    previous, done = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Event()

    def feed_then_interrupt():
        with open(tmp_path / "endless.csv", "w") as pipe:
            pipe.write("n\n" + "1\n" * 200_000)
            pipe.flush()
            os.kill(os.getpid(), signal.SIGINT)
            done.wait(20)

    threading.Thread(target=feed_then_interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tamis.scan(tmp_path / "endless.csv", schema="n: Int64", strict=True).write(tmp_path / "out.csv")
    done.set()
    signal.signal(signal.SIGINT, previous)
    assert os.listdir(tmp_path) == ["endless.csv"]

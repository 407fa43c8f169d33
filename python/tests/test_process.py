"""A run is a good guest in its process: signals, threads, forks, memory and files."""

import concurrent.futures
import gc
import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise

import pyarrow as pa
import pytest
import tamis

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses signals, fork and /proc")


class Endless(io.RawIOBase):
    """CSV without an end, which calls `action` once a run is well under way."""

    def __init__(self, action):
        self.action = action
        self.reads = 0

    def read(self, size):
        self.reads += 1
        if self.reads == 30:
            self.action()
        return b"n\n" if self.reads == 1 else b"1\n" * 32_000


@pytest.fixture
def ctrl_c():
    """A function that presses Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "run",
    [
        tamis.Scan.count,
        tamis.Scan.collect,
        tamis.Scan.check,
        tamis.Scan.summarize,
        tamis.Scan.to_arrow,
        lambda scan: scan.sort("n").head(),
        lambda scan: scan.aggregate("count()", by="n").collect(),
        lambda scan: scan.group_by("n"),
        lambda scan: scan.write(io.BytesIO(), "parquet"),
    ],
)
def test_ctrl_c_stops_every_kind_of_run(run, ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        run(tamis.scan(Endless(ctrl_c), schema="n: Int64").with_options(timeout=60))


def test_ctrl_c_stops_a_library_that_reads_our_stream(ctrl_c):
    scan = tamis.scan(Endless(ctrl_c), schema="n: Int64").filter("n > 1").with_options(timeout=60)
    with pytest.raises(pa.ArrowException, match="KeyboardInterrupt"):
        pa.table(scan)


def test_groups_still_work_after_ctrl_c_has_stopped_their_split(ctrl_c, tmp_path):
    groups = tamis.scan(pa.table({"n": range(20_000)})).group_by("n")

    def press_once_files_appear():
        while not any(tmp_path.rglob("*.csv")):
            pass
        ctrl_c()

    threading.Thread(target=press_once_files_appear, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        groups.split(tmp_path / "parts")
    assert os.listdir(tmp_path) == []
    assert "19999" in repr(groups[-1][1]) and groups.flat().count() == 20_000


def test_threads_can_run_one_scan_at_the_same_time(tmp_path):
    (tmp_path / "a.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(50_000)))
    on_disk = tamis.scan(tmp_path / "a.csv")
    for scan in [on_disk, on_disk.collect().scan(), tamis.scan(io.BytesIO((tmp_path / "a.csv").read_bytes()))]:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            counts = pool.map(tamis.Scan.count, [scan.filter(f"n < {n * 3000}") for n in range(16)])
        assert list(counts) == [n * 3000 for n in range(16)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_scan_files_and_spilled_tables(tmp_path):
    rows = 200_000
    (tmp_path / "a.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(rows)))
    scan = tamis.scan(tmp_path / "a.csv").with_options(threads=2, memory_bytes=1 << 20)
    table = scan.collect()
    assert table.receipt.spilled_bytes > 0

    def work():
        assert scan.count() == rows
        assert table.summarize()["n"].sum == sum(range(rows))

    children = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    work()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]
    work()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_the_stream_of_its_parent(tmp_path):
    (tmp_path / "a.csv").write_text("n\n" + "1\n" * 100_000)
    reader = pa.RecordBatchReader.from_stream(tamis.scan(tmp_path / "a.csv"))

    def work():
        with pytest.raises(pa.ArrowException, match="before the process forked"):
            reader.read_all()
        reader.close()

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert reader.read_all().num_rows == 100_000


ABANDONING = """
import io, sys, threading, time
import numpy, pyarrow, tamis

def batch():
    return pyarrow.record_batch({{"n": numpy.arange(10)}})

def batches():
    while True:
        is_read.set()
        {pause}
        yield batch()

class File(io.RawIOBase):
    reads = 0

    def read(self, size):
        self.reads += 1
        if self.reads > 30:
            is_read.set()
            {pause}
        return b"n\\n" if self.reads == 1 else b"1\\n" * 32_000

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

# It gives our threads time to wake while the interpreter is finalizing.
sys.slow = SlowToGo()
is_read = threading.Event()
generated = pyarrow.RecordBatchReader.from_batches(batch().schema, batches())
reader = pyarrow.RecordBatchReader.from_stream(tamis.scan({source}).filter("n < 0"))
{end}
"""


@pytest.mark.parametrize(
    ("source", "pause", "end"),
    [
        ("generated", "pass", "is_read.wait()"),
        ("generated", "time.sleep(0.01)", "is_read.wait(); del reader, generated"),
        ("generated", "threading.Event().wait()", "is_read.wait()"),
        ("File()", "time.sleep(0.01)", "is_read.wait(1)"),
    ],
)
def test_python_exits_cleanly_after_a_stream_is_abandoned(source, pause, end):
    program = ABANDONING.format(source=source, pause=pause, end=end)
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_scan_of_files_is_pickled_with_all_its_settings(examples):
    scan = (
        tamis.scan("examples/orders.csv", missing=["-", ""], types={"qty": int}, file_column="file")
        .contract("examples/orders.toml")
        .filter("qty >= 1 and price < 1e3")
        .add_column("twice", tamis.col("qty") * 2)
        .sort("twice desc")
        .with_options(rejects="bad.csv", max_rejects="90%", threads=1, timeout=90, float_order="total")
    )
    copy = pickle.loads(pickle.dumps(scan))
    assert copy.to_json() == scan.to_json()
    assert copy.run().rejected_records == 4
    assert len((examples.parent / "bad.csv").read_text().splitlines()) == 5


def test_a_loaded_recipe_writes_no_rejects_until_they_are_named_even_after_pickling(visits, examples):
    loaded = tamis.Scan.from_json(visits.with_options(rejects="chosen.csv").to_json())
    for scan in [loaded, pickle.loads(pickle.dumps(loaded))]:
        with pytest.raises(tamis.UsageError, match="rejects"):
            scan.count()
        assert scan.with_options(rejects="mine.csv").count() == 7
    assert not (examples.parent / "chosen.csv").exists()


def test_a_scan_that_a_recipe_cannot_hold_is_not_pickled(visits):
    table = pa.table({"id": ["0001"]})
    for scan in [
        tamis.scan(table),
        tamis.scan(io.StringIO("n\n1\n")),
        tamis.scan("https://127.0.0.1/a.csv?token=made-up"),
        visits.reference("other", table),
    ]:
        with pytest.raises(TypeError, match="only a scan of paths") as caught:
            pickle.dumps(scan)
        assert "made-up" not in str(caught.value)


def resources():
    # Python keeps the names of the attributes that were last looked up.
    sys._clear_type_cache()
    gc.collect()
    with open("/proc/self/statm") as statm:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident, sys.getallocatedblocks(), len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))


def test_ten_thousand_scans_leak_nothing(visits):
    visits.write("a.parquet")
    table = pa.table({"n": [1, 2]})

    def fail():
        with pytest.raises(tamis.DataError):
            tamis.scan("examples/visits.csv", types="age: Int64").count()

    runs = [
        lambda: tamis.scan("examples/visits.csv").filter("age > 18").count(),
        lambda: repr(tamis.scan("a.parquet").collect()),
        lambda: tamis.scan(io.StringIO("a;b\n1;2\n")).head(1)[0],
        lambda: tamis.scan(table).to_arrow(),
        lambda: pa.table(tamis.scan("a.parquet")),
        # A stream that nobody reads.
        lambda: tamis.scan("a.parquet").__arrow_c_stream__(),
        lambda: tamis.scan(table).write("out.csv"),
        fail,
    ]

    def repeat(scans):
        for number in range(scans):
            runs[number % len(runs)]()

    repeat(800)
    before = resources()
    resident = [before[0]]
    for _ in range(5):
        repeat(2_000)
        resident.append(resources()[0])
    # The threads of the last few scans may not have ended yet.
    for _ in range(100):
        _, objects, files, threads = (now - then for now, then in zip(resources(), before, strict=True))
        if files <= 1 and threads <= 2:
            break
        time.sleep(0.1)
    # An allocator takes more memory now and then, but a leak takes some in every stretch.
    assert min(later - earlier for earlier, later in pairwise(resident)) < 200 << 10
    # Each kind of scan ran 1,250 times.
    assert objects < 500
    assert files <= 1
    assert threads <= 2

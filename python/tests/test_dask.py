"""A real cluster of two worker processes gives what one process does."""

import os
import signal
from functools import partial

import pytest
import tamis
import tamis.dask
from distributed import Client, LocalCluster

SCHEMA = "n: Int64\nx: Float64?\nsite: String\nnote: String"


def rows(count):
    return "n,x,site,note\n" + "".join(
        f'{n},{n * 7919 % 1000}e{n % 17},s{n * n % 7},"one\n{n},""two""\n"\n' for n in range(count)
    )


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def csv(tmp_path):
    (tmp_path / "a.csv").write_text(rows(20_000))
    return tamis.scan(tmp_path / "a.csv", schema=SCHEMA, strict=True)


def text_of(source, path):
    tamis.scan(source).write(path)
    return path.read_text()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_results_have_the_bits_of_one_process(client, csv, tmp_path, form):
    shared = {"client": client, "part_bytes": 50_000}
    if form == "parquet":
        csv.group_by("site").split(tmp_path / "parts", "parquet")
    scan = (csv if form == "csv" else tamis.scan(tmp_path / "parts")).filter("x > 500")
    assert len(scan.split(50_000)) > 3
    assert tamis.dask.summarize(scan, **shared).to_json() == scan.summarize().to_json()
    assert text_of(tamis.dask.tally(scan, "site", **shared), tmp_path / "1.csv") == text_of(
        scan.tally("site"), tmp_path / "2.csv"
    )
    assert tamis.dask.write(scan, tmp_path / "out", "parquet", **shared).rows == scan.count()
    assert text_of(tmp_path / "out", tmp_path / "1.csv") == text_of(scan.collect(), tmp_path / "2.csv")


def test_a_bad_field_gives_the_same_first_error_and_no_folder(client, csv, tmp_path):
    (tmp_path / "a.csv").write_text(
        rows(20_000).replace("\n15000,0e", "\n15000,oops").replace("\n19000,0e", "\n19000,later")
    )
    errors = []
    for run in [csv.count, partial(tamis.dask.write, csv, tmp_path / "out", client=client, part_bytes=50_000)]:
        with pytest.raises(tamis.DataError) as caught:
            run()
        errors.append((str(caught.value), caught.value.record, caught.value.line))
    assert errors[0] == errors[1] and errors[0][1] == 15_002
    assert os.listdir(tmp_path) == ["a.csv"]


def test_a_killed_worker_loses_and_repeats_no_row(client, csv, tmp_path, monkeypatch):
    write, marker = tamis.dask._write, tmp_path / "killed"

    def write_then_die(folder, format, part, number):
        outcome = write(folder, format, part, number)
        if number == 7 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return outcome

    monkeypatch.setattr(tamis.dask, "_write", write_then_die)
    receipt = tamis.dask.write(csv, tmp_path / "out", client=client, part_bytes=50_000)
    assert marker.exists() and receipt.rows == 20_000
    assert tamis.scan(tmp_path / "out").collect().column("n") == list(range(20_000))

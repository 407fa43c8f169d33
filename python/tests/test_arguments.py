"""The forms that the arguments of `scan` may take, and what is said about a run."""

import datetime as dt
import gzip
import io
import os
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import tamis

EUROPEAN = "Log of the week\n\nbed;soil\n007;11,5\n012;NA\n013;9,25\n"


def scan_text(text, **keywords):
    return tamis.scan(io.StringIO(text), **keywords)


def test_a_schema_is_a_path_a_text_fields_or_a_dict(examples):
    path = Path("examples/readings.schema")
    fields = tamis.scan("examples/readings.csv", schema=path).schema()
    assert fields[3].unit == "degF"
    by_name = {field.name: field.text.partition(": ")[2] for field in fields}
    for schema in [str(path), path.read_text(), fields, by_name]:
        assert tamis.scan("examples/readings.csv", schema=schema).schema() == fields
    with pytest.raises(FileNotFoundError, match="absent.schema"):
        tamis.scan("examples/readings.csv", schema="absent.schema")


def test_types_may_be_a_dict_of_texts_or_python_types():
    types = {"zip": str, 'size "in"': "Float32@m", "n": float, "day": dt.date}
    scan = scan_text('zip,"size ""in""",n,day\n1,2,3,2024-03-01\n2,3,,\n', types=types)
    assert [(field.type, field.unit) for field in scan.schema()] == [
        ("String", None),
        ("Float32", "m"),
        ("Float64", None),
        ("Date", None),
    ]
    with pytest.raises(TypeError, match="DateTime"):
        scan_text("a\n", types={"a": dt.datetime})


@pytest.mark.parametrize(
    ("missing", "a", "b"),
    [
        (-999, [None, 1.5], [None, 0]),
        (-999.0, [None, 1.5], [None, 0]),
        ([-999, "0"], [None, 1.5], [None, None]),
        ({"a": -999}, [None, 1.5], [-999, 0]),
        ({"b": [-999, 0]}, [-999, 1.5], [None, None]),
    ],
    ids=str,
)
def test_missing_may_be_a_number(missing, a, b):
    table = scan_text("a,b\n-999.0,-999\n1.5,0\n", missing=missing).collect()
    assert (table["a"], table["b"]) == (a, b)


def test_a_date_format_may_be_for_one_column():
    table = scan_text("a,b\n03/04/2024,03/04/2024\n", date_format={"a": "%d/%m/%Y", "b": "%m/%d/%Y"}).collect()
    assert table[0] == {"a": dt.date(2024, 4, 3), "b": dt.date(2024, 3, 4)}


def test_file_objects_of_every_kind_can_be_scanned_again(visits):
    data = Path("examples/visits.csv").read_bytes()
    Path("a.gz").write_bytes(gzip.compress(data))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", data)
    visits.write("a.parquet")
    for file in [
        io.BytesIO(data),
        io.StringIO(data.decode()),
        open("examples/visits.csv"),
        open("examples/visits.csv", "rb", buffering=0),
        open("a.gz", "rb"),
        gzip.open("a.gz", "rt"),
        zipfile.ZipFile("a.zip").open("a.csv"),
        open("a.parquet", "rb"),
    ]:
        with file:
            scan = tamis.scan(file)
            assert scan.head(1)["id"] == ["0001"]
            assert scan.filter("age >= 18").count() == 5
            assert list(scan.collect()) == list(visits.collect())
            assert scan.to_polars().height == 7


def test_a_file_object_is_read_from_where_it_stands():
    file = io.BytesIO(b"not,a,table\nn\n" + b"1\n" * 400_000)
    file.readline()
    scan = tamis.scan(file)
    for _ in range(3):
        assert scan.head(1)[0] == {"n": 1}
        assert scan.count() == 400_000


def test_text_is_decoded_only_once():
    data = "city\nMünchen\n".encode("latin1")
    text = io.TextIOWrapper(io.BytesIO(data), "latin1")
    for scan in [tamis.scan(text), tamis.scan(io.BytesIO(data), encoding="latin1")]:
        assert scan.collect()["city"] == ["München"]
    with pytest.raises(TypeError, match="decoded already"):
        tamis.scan(text, encoding="latin1")


def test_a_scan_of_a_scan_sees_only_its_result(visits):
    # In one scan, the filling would come before the filter.
    assert tamis.scan(visits.filter("age >= 18")).fill_missing("age", 99).count() == 5


def test_paths_and_file_objects_can_be_mixed(examples):
    with open("examples/visits.csv") as file:
        assert tamis.scan([file, *examples.glob("visits.csv")]).count() == 14
    assert tamis.scan(examples.glob("visits.csv")).with_input(io.StringIO("n\n1\n")).count() == 1


def test_files_that_differ_are_read_as_a_union(tmp_path):
    (tmp_path / "a.csv").write_text("n,x\n1,2\n")
    (tmp_path / "b.csv").write_text("n,y\n3,4\n")
    with pytest.raises(tamis.DataError, match="union=True"):
        tamis.scan(tmp_path).count()
    assert list(tamis.scan(tmp_path, union=True, file_column="file").collect()) == [
        {"n": 1, "x": 2, "y": None, "file": str(tmp_path / "a.csv")},
        {"n": 3, "x": None, "y": 4, "file": str(tmp_path / "b.csv")},
    ]


def test_the_source_may_be_a_pattern(examples):
    assert tamis.scan("exam*/vis*.csv").count() == tamis.scan(Path("**/visits.csv")).count() == 7


def test_the_format_of_the_input_can_be_named():
    lines = '{"request": {"status": 404}}\n{"request": {"status": 200}}\n'
    assert scan_text(lines, format="jsonl").filter("request.status >= 400").count() == 1


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, b"n\n1\n2\n")
    os.close(writing)
    with open(reading, "rb") as pipe:
        scan = tamis.scan(pipe)
        assert scan.count() == 2
        with pytest.raises(tamis.UsageError, match="read once"):
            scan.count()


def test_the_exception_of_a_file_object_is_raised_as_it_is(visits):
    class Broken:
        def read(self, size):
            raise ConnectionResetError("gone")

        def write(self, data):
            if data:
                raise ZeroDivisionError("full")

    with pytest.raises(ConnectionResetError, match="gone"):
        tamis.scan(Broken()).count()
    with pytest.raises(ZeroDivisionError, match="full"):
        visits.write(Broken())


@pytest.mark.parametrize("source", [7, None, b"a,b\n", {"a": [1]}, [[1, 2]]], ids=repr)
def test_a_source_of_another_kind_is_refused(source):
    with pytest.raises(TypeError, match="a path, a file object"):
        tamis.scan(source)


def test_another_table_may_be_any_source(examples):
    orders = tamis.scan("examples/orders.csv").filter("customer in known(id)")
    assert orders.reference("known", "examples/customers.csv").count() == 6
    assert orders.reference("known", pd.DataFrame({"id": ["ines"]})).count() == 2
    contract = tamis.Contract().rule("known", "customer in known(id)").reference("known", io.StringIO("id\nomar\n"))
    assert tamis.scan("examples/orders.csv").contract(contract).check().failed_rows == 4


@pytest.mark.parametrize("text", [EUROPEAN, "a\tb\n1\t2\n", "1|2\n3|4\n", "a,b\n1,-\n2,3\n", "a;b\n'x;y';1\n'z';2\n"])
def test_what_was_guessed_can_be_pasted(text):
    table = scan_text(text).collect()
    assert list(scan_text(text, strict=True, **scan_text(text).sniff_dialect()).collect()) == list(table)
    if table.receipt.guessed:
        (pasted,) = re.findall("assumed (.*)", repr(table))
        assert eval(f"dict({pasted})") == table.receipt.guessed
        assert list(scan_text(text, strict=True, **table.receipt.guessed).collect()) == list(table)


def test_what_was_guessed_is_shown(notes):
    scan = scan_text(EUROPEAN)
    for shown in [repr(scan.collect()), repr(scan.run()), repr(scan.summarize()), notes()]:
        assert "assumed delimiter=';', skip_lines=2" in shown
    assert "skip_lines=2" in scan.collect()._repr_html_()
    notes()
    tamis.set_quiet(None)
    scan.count()
    assert notes() == ""


def test_records_that_are_left_out_are_noted(notes, tmp_path):
    scan_text("n\n1\nx\n", types="n: Int64").with_options(rejects=tmp_path / "bad.csv").count()
    assert notes() == f"note: faulty records set aside in {tmp_path / 'bad.csv'}: 1\n"
    scan_text("n\n1\n# two\n3\n", comment="#").count()
    assert "skipped: 1" in notes()


def test_a_number_that_is_too_small_for_a_float_is_compared_but_not_stored():
    scan = scan_text("x\n1.5\n1e-400\n", types={"x": float})
    assert scan.filter("x > 0").count() == 2
    with pytest.raises(tamis.DataError, match="1e-400"):
        scan.to_arrow()


def test_a_number_is_not_written_for_missing_values():
    written = io.StringIO()
    scan_text("n,x\n1,-999\n", missing=-999).write(written)
    assert written.getvalue() == "n,x\n1,\n"


def test_columns_that_an_alignment_does_not_compare_give_a_warning():
    with pytest.warns(tamis.DataWarning, match="extra") as caught:
        scan_text("k,x\n1,2\n").align(scan_text("k,x,extra\n1,2,3\n"), "k")
    assert len(caught) == 1 and "tamis/_" not in caught[0].filename


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: scan_text("d\n03/04/2024\n").collect(), "date_format="),
        (lambda: scan_text("x\n1\nNA\n", types="x: Int64?", strict=True).count(), "missing="),
        (lambda: scan_text("a;b\n1;2\n", schema="a: Int64\nb: Int64", strict=True).count(), "loose_header=True"),
        (lambda: scan_text("x\n1\nbad\n").filter("x > 0").count(), "with_options(rejects="),
        (lambda: scan_text("x\n1.5\n").filter("x = nan").count(), 'float_order="total"'),
        (lambda: scan_text("x\n1\n").with_options(memory_bytes=1).count(), "memory_bytes="),
        (lambda: scan_text("x\n1\n").filter("x in t(y)").count(), "reference("),
        (lambda: scan_text("t\n2024-03-01T00:00:00Z\n").filter("hour(t) = 1").count(), "time_zone("),
        (lambda: scan_text("k,x\n,1\n2,1\n").group_by("k"), "fill_missing("),
    ],
)
def test_an_error_speaks_of_keywords(mistake, advice):
    with pytest.raises(tamis.Error) as caught:
        mistake()
    assert advice in caught.value.hint and caught.value.hint in str(caught.value)
    assert not re.search(r"--[a-z]|\w::\w", str(caught.value))


def test_an_error_in_an_arrow_stream_has_its_advice():
    with pytest.raises(Exception, match="record 3.*missing="):
        pd.DataFrame.from_arrow(scan_text("x\n1\nNA\n", schema="x: Int64?", strict=True))

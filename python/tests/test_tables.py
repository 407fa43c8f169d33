"""Scans, tables and frames behave as Python users expect."""

import datetime as dt
import gzip
import io
import pickle
import tempfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tamis
from tamis import col

NAMES = ["id", "age", "measurement", "site", "eligible"]
IDS = [f"000{number}" for number in range(1, 8)]
AGES = [34, 17, None, 18, 62, 45, 29]


@pytest.fixture(params=["scan", "table", "frame"])
def rows(request, visits):
    """The visits, as each class that has rows."""
    return {"scan": visits, "table": visits.collect(), "frame": tamis.Frame(visits.collect())}[request.param]


def test_head_and_columns(rows):
    assert rows.columns == NAMES
    assert rows.head(2)["id"] == IDS[:2]
    assert rows.head(100)["id"] == rows.head()["id"] == IDS


def test_rows_go_to_other_libraries(rows):
    assert rows.to_arrow()["age"].to_pylist() == pa.table(rows)["age"].to_pylist() == AGES
    assert rows.to_polars()["age"].to_list() == pl.DataFrame(rows)["age"].to_list() == AGES
    assert rows.to_pandas()["id"].tolist() == IDS
    assert pa.schema(rows).names == NAMES


def test_rows_can_be_grouped_and_written(rows):
    assert rows.count() == 7
    assert rows.tally("eligible")["count"] == [5, 2]
    assert rows.unique("eligible")["id"] == ["0001", "0003"]
    assert [key for key, _ in rows.group_by("eligible")] == [(True,), (False,)]
    assert [len(run) for _, run in rows.runs_by("eligible")] == [2, 2, 3]
    assert len(rows.windows(6)) == 2
    assert rows.align(rows, "id").changes().count() == 0
    assert rows.summarize()["age"].max == 62
    assert rows.aggregate(oldest="max(age)").collect()[0] == {"oldest": 62}
    assert rows.sort("age").head(1)["age"] == [17]
    assert rows.write("out.parquet").rows == 7
    assert tamis.scan("out.parquet").collect()["age"] == AGES
    rows.write_partitions("by", "eligible")
    assert tamis.scan("by").count() == tamis.scan(rows).count() == 7


def test_a_table_is_indexed_by_name_number_and_slice(visits):
    table = visits.collect()
    assert table["age"] == AGES
    assert table[0] == {"id": "0001", "age": 34, "measurement": 1.5, "site": "north", "eligible": True}
    assert table[-1]["id"] == "0007"
    assert table[["age", "id"]].columns == ["age", "id"]
    assert [row["id"] for row in table] == IDS
    assert "age" in table and "height" not in table
    for part in [slice(2, 5), slice(None, -5), slice(-2, None), slice(5, 2), slice(100, None), slice(-100, 100)]:
        assert table[part]["id"] == IDS[part]
    assert table[2:][1:3].source_rows() == [3, 4]
    assert tamis.Frame(table)["age"] == AGES and next(iter(tamis.Frame(table))) == table[0]


@pytest.mark.parametrize(
    ("key", "exception", "words"),
    [
        ("agee", KeyError, "did you mean age"),
        (7, IndexError, "no row 7"),
        (-8, IndexError, "no row -8"),
        (slice(None, None, 2), ValueError, "step"),
        (col("age") > 1, TypeError, "filter"),
    ],
    ids=str,
)
def test_a_wrong_index_raises_the_usual_exception(visits, key, exception, words):
    with pytest.raises(exception, match=words):
        visits.collect()[key]


def test_pandas_gets_exact_integers_beside_missing_values():
    text = "n,u,ok,full\n9007199254740993,255,true,1\n,,,2\n"
    frame = tamis.scan(io.StringIO(text), types={"u": "UInt8?"}).to_pandas()
    assert [str(dtype) for dtype in frame.dtypes] == ["Int64", "UInt8", "boolean", "int64"]
    assert frame["n"][0] == 2**53 + 1 and frame["n"][1] is pd.NA


def test_no_rows_still_have_columns(visits):
    nothing = visits.filter("age > 200")
    assert list(nothing.to_pandas().columns) == nothing.to_polars().columns == nothing.to_arrow().column_names == NAMES


def test_a_guess_that_changes_late_gives_each_row_once(tmp_path):
    (tmp_path / "late.csv").write_text("x\n" + "1\n" * 600_000 + "one\n")
    column = tamis.scan(tmp_path / "late.csv").to_arrow()["x"]
    assert (len(column), column[0].as_py(), column[-1].as_py()) == (600_001, "1", "one")


@pytest.mark.parametrize("method", ["to_arrow", "to_pandas", "to_polars"])
def test_a_conversion_raises_our_own_exceptions(examples, method):
    with pytest.raises(tamis.DataError) as caught:
        getattr(tamis.scan("examples/visits.csv", types="age: Int64"), method)()
    assert caught.value.record == 4


def test_sort_takes_expressions(visits):
    assert visits.sort(col("age"), descending=True).head(2)["age"] == [62, 45]
    assert visits.sort(["eligible", -col("age")]).head(3)["age"] == [18, None, 62]
    assert visits.sort("eligible desc, age").head(1)["age"] == [17]


def test_a_limit_may_be_for_each_key(visits):
    assert visits.sort("age desc").limit(2, per="eligible").collect()["age"] == [62, 45, 18, None]


def test_rows_are_written_to_file_objects(visits):
    scan = tamis.scan(io.StringIO("s\n" + "é€\n" * 100_000))
    text, data = io.StringIO(), io.BytesIO()
    scan.write(text)
    scan.write(data)
    assert text.getvalue() == data.getvalue().decode() == "s\n" + "é€\n" * 100_000
    with tempfile.NamedTemporaryFile("w+") as wrapped:
        visits.select("age").limit(1).write(wrapped, "jsonl")
        wrapped.seek(0)
        assert wrapped.read() == '{"age":34}\n'
    with gzip.open("out.gz", "wb") as compressed:
        visits.write(compressed)
    assert tamis.scan("out.gz").count() == 7
    with pytest.raises(TypeError, match="'wb'"):
        visits.write(io.StringIO(), "parquet")


def test_check_has_totals_and_is_true_only_if_the_source_passes(examples):
    faults = tamis.scan("examples/orders.csv").contract("examples/orders.toml").check(max_errors=1)
    assert (faults.passed, faults.rows, faults.faults, faults.faulty_records, faults.failed_rows) == (False, 6, 1, 1, 3)
    assert faults.columns == {"qty": 1}
    assert faults.rules["sane_qty"] == {"passed": 3, "failed": 1, "unknown": 1}
    assert [error.record for error in pickle.loads(pickle.dumps(faults.errors))] == [6, 3, 4, 5]
    assert not faults
    clean = tamis.scan("examples/visits.csv").check()
    assert clean.errors == [] and clean and clean.passed and clean.rows == 7


def test_recipes_receipts_and_conditions_are_files(visits, tmp_path):
    (tmp_path / "adults.txt").write_text("age >= 18 -- of age\n")
    adults = visits.filter(tamis.Condition.load("adults.txt")).with_options(digests=True, rejects="bad.csv")
    adults.save("recipe.json")
    adults.run().save("receipt.json")
    again = tamis.Scan.load("recipe.json")
    assert again.rejects_path.name == "bad.csv"
    assert again.with_options(rejects="bad.csv").run().same_result(tamis.Receipt.load("receipt.json"))
    assert tamis.Scan.load("receipt.json").with_options(rejects="bad.csv").count() == 5


def test_a_summary_has_histograms_if_they_are_asked_for(visits):
    summary = visits.summarize(histograms=True)
    assert summary.columns == NAMES and sum(summary["age"].histogram) == 6
    assert visits.summarize()["age"].histogram == []


@pytest.mark.parametrize(
    ("step", "run"),
    [
        (lambda scan: scan.grouped("tally", "site"), lambda scan: scan.tally("site")),
        (lambda scan: scan.grouped("unique", "site"), lambda scan: scan.unique("site")),
        (lambda scan: scan.grouped("runs", "site"), lambda scan: scan.runs_by("site").flat().collect()),
        (lambda scan: scan.grouped("windows", size=3), lambda scan: scan.windows(3).flat().collect()),
        (
            lambda scan: scan.grouped("group", "site", summary=True),
            lambda scan: scan.group_by("site").summaries().collect(),
        ),
    ],
)
def test_a_recipe_stores_a_grouping(visits, step, run):
    stored = tamis.Scan.from_json(step(visits).to_json())
    assert list(stored.collect()) == list(run(visits))


@pytest.mark.parametrize(("how", "keywords"), [("windows", {}), ("runs", {"size": 2}), ("tally", {"summary": True})])
def test_a_grouping_refuses_a_keyword_that_it_does_not_take(visits, how, keywords):
    with pytest.raises(ValueError, match=f"{how} takes"):
        visits.grouped(how, "site", **keywords)


def test_an_analysis_is_a_dict(visits):
    (test,) = visits.filter("age >= 18").analyze()["tests"]
    assert (test["true"], test["false"], test["unknown"]) == (5, 1, 1)


def test_check_says_what_it_could_not_see(notes):
    faults = tamis.scan(io.StringIO("id,n\n" + "1,1\n" * 50 + "1,oops\n")).check()
    remark = faults.remarks[-1]
    assert faults.errors == [] and 'types=["n: ' in remark and remark in notes()


def test_a_timeout_may_be_a_timedelta(visits):
    with pytest.raises(tamis.LimitError):
        visits.with_options(timeout=dt.timedelta(0)).count()
    with pytest.raises(ValueError, match="timeout"):
        visits.with_options(timeout=-1)


def test_each_class_says_what_it_holds(visits):
    frame = tamis.Frame(visits.select("age").drop_missing().collect())
    shown = [
        (visits.filter("age > 1").select("id"), "examples/visits.csv\n  filter age > 1\n  select id"),
        (visits.head(2), "0002"),
        (visits.head(2), "the rest of the source was not checked"),
        (visits.schema()[1], "age: Int64?"),
        (visits.summarize(), "kept 7 of 7 rows"),
        (visits.summarize()["age"], "min=17, max=62"),
        (visits.run(), "kept 7 of 7 rows"),
        (visits.group_by("site"), "(north) rows: 3"),
        (visits.align(visits, "id"), "7 keys: id, status, before.age"),
        (frame, "population: train"),
        (frame.fit("standardize", "age"), "standardize age, mean=34.1"),
        (tamis.Contract().rule("adult", "age >= 18").unique("id"), "rule adult: age >= 18\n  unique id"),
        (visits.report(), "no faults in 7 rows"),
        (visits.check(), "no faults in 7 rows"),
        (col("a"), "a"),
        (col("a") + 1, "a + 1"),
        (col("a") > 1, "a > 1"),
        (tamis.quantity(1, "m"), "1@m"),
        (visits.split(1 << 20)[0], "visits.csv"),
    ]
    for value, words in shown:
        assert words in repr(value)
    classes = {value for value in vars(tamis).values() if isinstance(value, type) and not issubclass(value, Exception)}
    assert classes == {type(value) for value, _ in shown}


def test_showing_a_scan_opens_nothing():
    assert repr(tamis.scan("absent.csv")) == "<Scan of absent.csv>"

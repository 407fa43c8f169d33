"""Functions across rows and tables, against DuckDB."""

import random

import duckdb
import pytest
import tamis
from tamis import col


@pytest.fixture
def log(tmp_path):
    rng = random.Random(7)
    lines = [f"{n},k{rng.randrange(40)},{rng.choice(['', 1, 2, 3])}\n" for n in range(5000)]
    path = tmp_path / "log.csv"
    path.write_text("n,k,v\n" + "".join(lines))
    return path


def rows_of(scan):
    return duckdb.from_arrow(scan.collect()).fetchall()


def test_earlier_rows_agree_with_windows_in_sql(log):
    scan = tamis.scan(log).add_column("p", col("v").prev(by="k")).add_column("r", tamis.row_number(["k", "v"]))
    windows = "lag(v) over (partition by k order by n), row_number() over (partition by k, v order by n)"
    assert rows_of(scan) == duckdb.sql(f"select *, {windows} from '{log}' order by n").fetchall()
    assert repr(col("v").streak(by=["k", "n"])) == "streak(v by (k, n))"


def test_expressions_over_aggregates_agree_with_sql(log):
    scan = tamis.scan(log).aggregate(by="k", span="last(n) - first(n)", f="first(v)", having="count() > 120")
    figures = "k, max(n) - min(n), arg_min(v, n)"
    expected = duckdb.sql(f"select {figures} from '{log}' group by k having count(*) > 120 order by min(n)")
    assert rows_of(scan) == expected.fetchall()


def test_a_join_agrees_with_a_left_join_in_sql(log, tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("id,name\n" + "".join(f"k{n},name {n}\n" for n in range(0, 60, 2)))
    scan = tamis.scan(log).reference("names", names).join("names", on={"k": "id"}).select("n", "names.name")
    assert (
        rows_of(scan) == duckdb.sql(f"select n, name from '{log}' left join '{names}' on k = id order by n").fetchall()
    )
    contract = (
        tamis.Contract().reference("names", names).join("names", {"k": "id"}).rule("named", "names.id is present")
    )
    assert tamis.scan(log).contract(contract).check().failed_rows == sum(name is None for _, name in rows_of(scan))


def test_cleaning_agrees_with_sql(log):
    k = col("k")
    values = {
        "try_cast(replace(k, 'k1', '') as bigint)": k.replace("k1", "").try_cast("Int64"),
        "regexp_extract(k, '[0-9]$')::bigint": k.extract("[0-9]$").cast("Int64"),
        "split_part(k, '2', -1)": k.split_part("2", -1),
        "regexp_replace(k, '[1-3]', '_', 'g')": k.replace_matches("[1-3]", "_"),
        "nullif(v, 2)": col("v").nullif(2),
    }
    for sql, value in values.items():
        scan = tamis.scan(log).add_column("y", value).select("y")
        assert rows_of(scan) == duckdb.sql(f"select {sql} from '{log}' order by n").fetchall()


def test_periods_agree_with_sql(tmp_path):
    path = tmp_path / "days.csv"
    duckdb.sql("select date '1895-01-01' + 3 * range::int as d from range(20000)").write_csv(str(path))
    for period in ["week", "month", "quarter", "year"]:
        scan = tamis.scan(path).add_column("low", col("d").floor(period)).add_column("high", col("d").ceil(period))
        ends = f"date_trunc('{period}', d)::date, (date_trunc('{period}', d - 1) + interval 1 {period})::date"
        assert rows_of(scan) == duckdb.sql(f"select d, {ends} from '{path}' order by d").fetchall()
    back = col("d").format_time("%d %b %Y").parse_time("%d %b %Y")
    assert tamis.scan(path).filter(back == col("d")).count() == 20000


def test_samples_and_last_rows(log):
    scan = tamis.scan(log).select("n")
    assert 400 < scan.sample(0.1, seed=7).count() < 600
    assert rows_of(scan.sample(0.1, seed=7)) != rows_of(scan.sample(0.1, seed=8))
    expected = duckdb.sql(f"select max(n) from '{log}' group by k order by 1").fetchall()
    assert rows_of(scan.unique("k", keep="last").scan()) == expected


def test_other_spellings_get_a_pointer(log):
    with pytest.raises(AttributeError, match="use add_column"):
        tamis.scan(log).with_columns()
    with pytest.raises(AttributeError, match="use is_missing"):
        col("v").is_null()


def test_align_takes_other_names_on_the_right(log):
    right = tamis.scan(log).add_column("v", "if(n = 7, 9, v)").rename({"n": "id", "v": "value"})
    alignment = tamis.scan(log).align(right, "n", right_key="id", compare={"v": "value"})
    assert rows_of(alignment.changes().select("n", "after.value")) == [(7, 9)]


@pytest.mark.parametrize("seed", range(12))
def test_random_windows_and_joins_agree_with_sql(tmp_path, seed):
    rng = random.Random(seed)
    keys = rng.choice([3, 300, 30_000])
    spelt = rng.choice(["{}", "{} * 1000003", "'key ' || {}"])
    hashed = f"(hash(range, {seed}, {{}}) % {{}})::bigint".format
    duckdb.sql(
        f"""create or replace table t as select range as n, {spelt.format(f"nullif({hashed(1, keys)}, 1)")} as k,
            nullif({hashed(2, 9)}, 0) as v from range(20000);
        create or replace table u as select {spelt.format("range")} as id, {hashed(3, 9)} as w, 'u' || range as name
            from range(0, {keys}, 2)"""
    )
    path = tmp_path / rng.choice(["t.csv", "t.parquet"])
    groups = "(row_group_size 2048)" if path.suffix == ".parquet" else ""
    duckdb.sql(f"copy t to '{path}' {groups}; copy u to '{tmp_path}/u.csv'")
    start = rng.randrange(15_000)
    scan = (
        tamis.scan(path)
        .with_options(threads=rng.randint(1, 4), memory_bytes=rng.choice([8, 256]) << 20)
        .filter(f"n >= {start}")
        .add_column("p", "prev(v by k)")
        .reference("u", tmp_path / "u.csv")
        .join("u", on={"k": "id"})
        .filter("u.w > p or u.w is missing")
        .select("n", "p", "u.name")
    )
    earlier = f"select *, lag(v) over (partition by k order by n) as p from t where n >= {start}"
    expected = duckdb.sql(
        f"select n, p, name from ({earlier}) left join u on k = id where w > p or w is null order by n"
    )
    assert rows_of(scan) == expected.fetchall()

"""A real cluster of two worker processes gives what one process does."""

import os
import pickle
import random
import re
import signal
from functools import partial
from pathlib import Path

import pytest
import tamis
import tamis.dask
from distributed import Client, Future, LocalCluster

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


def result_of(run):
    """What a call gives, or all that its exception says."""
    try:
        return run()
    except tamis.Error as error:
        return type(error), str(error), error.code, error.record, error.line


STAGED = {
    "top": lambda scan: scan.sort("x desc").limit(50),
    "ties and a hidden key": lambda scan: scan.select("n", "note").sort("site desc", "n % 3").limit(5000),
    "limit": lambda scan: scan.filter("n % 1000 = 0").limit(7),
    "no rows": lambda scan: scan.filter("n < 0").sort("x").limit(3),
    "steps after": lambda scan: scan.sort("x").limit(500).filter("n > 9000").aggregate("sum(n)", by="site"),
    "top groups": lambda scan: scan.aggregate(by={"k": "n % 97"}, m="max(x)").sort("m desc").limit(4),
}


@pytest.mark.parametrize("steps", STAGED.values(), ids=STAGED)
def test_a_sort_with_a_limit_and_an_aggregate_are_shared(client, csv, tmp_path, steps):
    shared = {"client": client, "part_bytes": 100_000}
    scan = steps(csv)
    receipt = tamis.dask.write(scan, tmp_path / "out", **shared)
    assert (receipt.rows, receipt.scanned_rows) == (scan.write(tmp_path / "one.csv").rows, 20_000)
    assert (tmp_path / "out/part-00000000.csv").read_text() == (tmp_path / "one.csv").read_text()
    assert text_of(tamis.dask.collect(scan, **shared), tmp_path / "1.csv") == text_of(
        scan.collect(), tmp_path / "2.csv"
    )
    assert tamis.dask.count(scan, **shared) == receipt.rows


def test_a_whole_sort_is_refused(client, csv):
    with pytest.raises(tamis.UsageError, match="limit"):
        tamis.dask.count(csv.sort("x"), client=client)


CONTRACTS = {
    "passes": tamis.Contract().rule("known", "x >= 0").unique("n").unique("site", "note").min_rows(20_000),
    "a rule fails": tamis.Contract().rule("early", "n < 12345 or n % 2 = 0").unique("n"),
    "a key repeats": tamis.Contract().unique("n").unique("x"),
    "too few": tamis.Contract().min_rows(20_001),
    "too many": tamis.Contract().max_rows(19_999),
}


def findings(check):
    """All that a report says, but for the time and the memory that it took."""
    return str(check), [str(error) for error in check.errors], re.sub("<time>.*</time>", "", check.to_html())


@pytest.mark.parametrize("contract", CONTRACTS.values(), ids=CONTRACTS)
def test_a_contract_finds_what_it_does_in_one_process(client, csv, contract):
    shared = {"client": client, "part_bytes": 100_000}
    scan = csv.contract(contract).filter("x > 500")
    assert result_of(lambda: tamis.dask.count(scan, **shared)) == result_of(scan.count)
    assert findings(tamis.dask.report(scan, **shared)) == findings(scan.report())


@pytest.mark.parametrize("seed", range(12))
def test_a_report_on_a_damaged_file_is_that_of_one_process(client, csv, tmp_path, seed):
    dice = random.Random(seed)
    text = list(rows(400) + rows(30).partition("\n")[2])
    for _ in range(dice.randint(1, 4)):
        text[dice.randrange(20, len(text))] = dice.choice(['"', '"', ",", "x", "\n", ""])
    (tmp_path / "a.csv").write_text("".join(text))
    scan = csv.contract(tamis.Contract().rule("even", "n % 50 != 1").unique("n"))
    shared = {"client": client, "part_bytes": 3000}
    assert findings(tamis.dask.report(scan, 9, **shared)) == findings(scan.report(9))
    assert result_of(lambda: tamis.dask.count(scan, **shared)) == result_of(scan.count)


def test_required_columns_of_a_contract_hold_in_every_parquet_file(client, tmp_path):
    for name, text in [("1", "n,x\n1,1\n"), ("2", "n,x\n2,\n3,3\n")]:
        (tmp_path / "a.csv").write_text(text)
        tamis.scan(tmp_path / "a.csv").write(tmp_path / f"{name}.parquet")
    scan = tamis.scan(tmp_path / "*.parquet").contract(tamis.Contract('version = 1\n[columns]\nx = "Int64"'))
    assert "required(x)" in result_of(scan.count)[1]
    assert result_of(lambda: tamis.dask.count(scan, client=client)) == result_of(scan.count)
    assert findings(tamis.dask.report(scan, client=client)) == findings(scan.report())


def test_keys_do_not_come_to_the_client(client, csv, monkeypatch):
    gather, gathered = client.gather, []
    result = Future.result

    def noted(value):
        gathered.append(len(pickle.dumps(value)))
        return value

    monkeypatch.setattr(client, "gather", lambda *args, **named: noted(gather(*args, **named)))
    monkeypatch.setattr(Future, "result", lambda future: noted(result(future)))
    assert tamis.dask.count(csv.contract(tamis.Contract().unique("note")), client=client, part_bytes=200_000) == 20_000
    assert 0 < sum(gathered) < 20_000


@pytest.mark.parametrize("limit", [{"max_rows": 14_990}, {"max_rows": 15_010}, {"max_scanned_rows": 100}])
def test_a_limit_and_a_fault_come_in_the_order_of_one_process(client, csv, tmp_path, limit):
    (tmp_path / "a.csv").write_text(rows(20_000).replace("\n15000,0e", "\n15000,oops"))
    scan = csv.with_options(**limit)
    assert result_of(lambda: tamis.dask.count(scan, client=client, part_bytes=100_000)) == result_of(scan.count)


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("rule", ["n != 900", "n >= 0"])
def test_a_later_file_that_cannot_be_cut_does_not_hide_an_earlier_fault(client, csv, tmp_path, form, rule):
    (tmp_path / "in").mkdir()
    csv.write(tmp_path / f"in/1.{form}")
    (tmp_path / f"in/2.{form}").write_text('n,"x"y\n' * 50_000)
    options = {"schema": SCHEMA, "strict": True} if form == "csv" else {}
    scan = tamis.scan(tmp_path / "in", **options).contract(tamis.Contract().rule("r", rule))
    expected = result_of(scan.count)
    assert ("1." if "900" in rule else "2.") + form in expected[1]
    assert result_of(lambda: tamis.dask.count(scan, client=client, part_bytes=100_000)) == expected


def test_the_parts_after_a_fault_are_stopped(client, csv, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(rows(20_000).replace("\n1,919e", "\n1,oops"))
    (tmp_path / "begun").mkdir()

    def count_until_stopped(part, number):
        (tmp_path / "begun" / str(number)).touch()
        while number > 0:
            part.count()
        return part.count()

    monkeypatch.setattr(tamis.dask, "_count", count_until_stopped)
    with pytest.raises(tamis.DataError, match="record 3"):
        tamis.dask.count(csv, client=client, part_bytes=20_000)
    assert len(os.listdir(tmp_path / "begun")) < len(csv.split(20_000)) / 2
    assert not any(client.run(lambda: len(tamis._schedule._running_parts.stoppers)).values())


def test_a_folder_of_uneven_depth_has_the_same_columns_in_every_part(client, csv, tmp_path):
    for name in ["a=1/b=2/0.parquet", "a=2/0.parquet", "b=x/a=3/0.parquet", "top.parquet"]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        csv.filter("n < 3").write(tmp_path / "in" / name)
    scan = tamis.scan(tmp_path / "in")
    assert [field.name for field in scan.schema()][-2:] == ["a", "b"]
    tamis.dask.write(scan, tmp_path / "out", "parquet", client=client)
    assert text_of(tmp_path / "out", tmp_path / "1.csv") == text_of(scan.collect(), tmp_path / "2.csv")


@pytest.mark.parametrize("exists", [True, False])
def test_a_target_that_is_a_link_is_followed(client, csv, tmp_path, exists):
    if exists:
        (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    tamis.dask.write(csv, tmp_path / "link", client=client)
    assert (tmp_path / "link").is_symlink() and tamis.scan(tmp_path / "real").count() == 20_000
    with pytest.raises(FileExistsError):
        tamis.dask.write(csv, tmp_path / "link", client=client)


def test_whoever_may_write_beside_the_target_may_write_the_parts(client, csv, tmp_path, monkeypatch):
    (tmp_path / "shared").mkdir()
    (tmp_path / "usual").mkdir()
    (tmp_path / "shared").chmod(0o777)
    write = tamis.dask._write

    def write_as_anyone(folder, *arguments):
        assert all(path.stat().st_mode & 0o777 == 0o777 for path in [Path(folder), Path(folder).parent])
        return write(folder, *arguments)

    monkeypatch.setattr(tamis.dask, "_write", write_as_anyone)
    tamis.dask.write(csv, tmp_path / "shared/out", client=client)
    assert (tmp_path / "shared/out").stat().st_mode == (tmp_path / "usual").stat().st_mode


def random_step(draw, names, has_stage):
    """A step as a function of a scan, the same as a function of a list of rows, and whether it needs all rows."""
    x, y = draw.choice(names), draw.choice(names)
    low, count = draw.randint(-3, 1), draw.randint(1, 60)

    def first_rows(rows):
        return sorted(rows, key=lambda row: -row[x])[:count]

    def totals(rows):
        groups = {}
        for row in rows:
            groups.setdefault(row[x], []).append(row[y])
        return [{"a": key, "b": len(values), "c": max(values)} for key, values in groups.items()]

    def distinct(rows):
        firsts = {}
        for row in rows:
            firsts.setdefault(row[x], row)
        return list(firsts.values())

    steps = [
        (lambda scan: scan.filter(f"{x} > {low}"), lambda rows: [row for row in rows if row[x] > low], False),
        (lambda scan: scan.add_column(x, f"1 - {y}"), lambda rows: [{**row, x: 1 - row[y]} for row in rows], False),
        (
            lambda scan: scan.rename({x: y, y: x}).select(names),
            lambda rows: [{**row, x: row[y], y: row[x]} for row in rows],
            False,
        ),
    ] * 2
    steps.append((lambda scan: scan.sort(f"{x} desc").limit(count), first_rows, True))
    steps.append((lambda scan: scan.aggregate(by={"a": x}, b="count()", c=f"max({y})"), totals, True))
    if has_stage:
        steps.append((lambda scan: scan.grouped("unique", x), distinct, True))
    return draw.choice(steps)


@pytest.mark.parametrize("seed", range(25))
def test_a_chain_gives_the_rows_of_its_steps_run_one_by_one(client, tmp_path, seed):
    draw = random.Random(seed)
    names = ["a", "b", "c"]
    table = [{name: draw.randint(-4, 4) for name in names} for _ in range(300)]
    (tmp_path / "a.csv").write_text("a,b,c\n" + "".join("{a},{b},{c}\n".format(**row) for row in table))
    scan = tamis.scan(tmp_path / "a.csv")
    has_stage = False
    for _ in range(draw.randint(2, 7)):
        on_scan, on_rows, is_stage = random_step(draw, names, has_stage)
        scan, table, has_stage = on_scan(scan), on_rows(table), has_stage or is_stage
    for result in [scan.collect(), tamis.dask.collect(scan, client=client, part_bytes=700)]:
        assert [result[name] for name in names] == [[row[name] for row in table] for name in names]


def test_joins_and_totals_are_shared_and_earlier_rows_are_refused(client, tmp_path):
    (tmp_path / "log.csv").write_text("n,k\n" + "".join(f"{n},{n % 7}\n" for n in range(20_000)))
    (tmp_path / "names.csv").write_text("k,name\n1,one\n2,two\n")
    scan = tamis.scan(tmp_path / "log.csv").reference("names", tmp_path / "names.csv").join("names", "k")
    shared = {"client": client, "part_bytes": 50_000}
    totals = {"by": "names.name", "span": "last(n) - first(n)", "having": "count() < 5000"}
    assert tamis.dask.aggregate(scan, **totals, **shared).column("span") == [19_992, 19_992]
    with pytest.raises(tamis.UsageError, match="prev"):
        tamis.dask.count(scan.filter("n < prev(n)"), **shared)

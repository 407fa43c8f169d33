"""A job for each feature that the other groups leave out. A new feature gets its row here."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from . import variants
from .job import Call, Command, Job, Source
from .tables import Table, csv_source, parquet_source


def jobs(table: Table, scratch: Path) -> Iterator[Job]:
    """All of them, on one table. Side files go to `scratch`."""
    yield from inputs(table)
    yield from conditions(table)
    yield from checks(table, scratch)
    yield from outputs(table)
    yield from groups(table)
    yield from sequences(table)
    yield from python_jobs(table)


def count(family: str, name: str, source: Source, condition: str, *flags: str) -> Job:
    """A count under a condition that tamis and SQL spell alike."""
    command = Command(["count", "-w", condition, *flags])
    return Job(name, family, source, command, f"select count(*) from t where {condition}")


def inputs(table: Table) -> Iterator[Job]:
    """Other ways for rows to come in."""
    half = table.half
    counted = partial(count, "Input")
    yield counted("gzip", variants.compressed(table, "gz"), half)
    yield counted("zstd", variants.compressed(table, "zst"), half)
    yield counted("zip", variants.zipped(table), half)
    yield counted("workbook", variants.workbook(table), half)
    yield counted("json_array", variants.json_array(table), half)
    yield counted("european_csv", variants.european(table), half)
    yield counted("scientific_csv", variants.scientific(table), half)
    yield counted("quoted_csv", variants.quoted(table), half)
    yield counted("nested_json", variants.nested(table), f"item.{half}")
    yield counted("polars_parquet", variants.by_polars(table), half)
    yield counted("pyarrow_parquet", variants.by_pyarrow(table), half)
    yield counted("folder", variants.partitioned(table), half)
    yield counted("one_partition", variants.partitioned(table), f"part = 7 and {half}")
    yield counted("union_csv", variants.drifting(table, "csv"), half, "--union")
    yield counted("union_parquet", variants.drifting(table, "parquet"), half, "--union")

    # The peers read the file itself.
    piped = Command(["count", "-w", half], from_pipe=True)
    yield Job("pipe", "Input", csv_source(table), piped, f"select count(*) from t where {half}")
    yield Job("head", "Input", csv_source(table), Command(["head"]), "select * from t limit 10", "csv", order=("row",))
    for name, condition in [("lookup", "row = 5000"), ("range", "row between 5000 and 6000")]:
        command = Command(["filter", "-w", condition])
        sql = f"select * from t where {condition}"
        yield Job(name, "Input", parquet_source(table), command, sql, "csv", order=("row",))


def conditions(table: Table) -> Iterator[Job]:
    """Other kinds of condition."""
    x, y, text = table.x, table.y, table.text
    csv = csv_source(table)

    def job(name: str, flags: list[str], clauses: str, **more: Any) -> Job:
        return Job(name, "Conditions", csv, Command(["count", *flags]), f"select count(*) from t {clauses}", **more)

    # No row comes near this bound, so exact and rounded arithmetic agree.
    yield count("Conditions", "arithmetic", csv, f"{x} * 2 - {y} > 3.14159265")
    yield count("Conditions", "in_list", csv, f"row in ({', '.join(str(7 * n) for n in range(1000))})")
    yield count("Conditions", "many_terms", csv, " or ".join(f"(row = {7 * n} and {y} > {n})" for n in range(50)))
    pattern = "[A-Za-z]+[aeiouW].?[rR]"
    yield job(
        "regex",
        ["-w", f"{text} matches '{pattern}'"],
        f"where regexp_matches({text}, '{pattern}')",
        polars=lambda t: t.filter(pl.col(text).str.contains(pattern)).select(pl.len()),
    )
    yield job("units", ["--type", f"{x}: Float64@km?", "-w", f"{x} > {table.usual * 1000}@m"], f"where {table.half}")
    yield job("fill", ["--fill", f"{x}=0", "-w", f"{x} < {table.usual}"], f"where coalesce({x}, 0) < {table.usual}")
    later = variants.later(table)
    for name, key in [("member_int", "row"), ("member_text", text)]:
        flags = ["--ref", f"u={later.path}", "-w", f"{key} in u({key})"]
        yield job(name, flags, f"semi join u using ({key})", second=later)
    if date := table.date:
        yield job(
            "dates",
            ["--time-zone", "UTC", "-w", f"weekday({date}) = 3"],
            f"where isodow({date}) = 3",
            polars=lambda t: t.filter(pl.col(date).str.to_datetime(time_zone="UTC").dt.weekday() == 3).select(pl.len()),
        )


def read_failures(printed: str) -> pl.DataFrame:
    """The answer of `tamis check --json`: the rows that fail each rule."""
    return pl.DataFrame({rule["name"]: [rule["failed"]] for rule in json.loads(printed)["rules"]})


def checks(table: Table, scratch: Path) -> Iterator[Job]:
    """Contracts, and the records of a run. The peers keep no such records, and only count."""
    x, y, text = table.x, table.y, table.text
    csv = csv_source(table)
    rules = [
        "row >= 0",
        "row < 1000000000",
        f"{x} > -1000",
        f"{x} < {table.usual * 5}",
        f"{y} between 0 and 100000000",
        f"{x} + {y} > -1000",
        f"{x} * {y} < 1000000000000",
        f"{table.kind} is not null",
        f"length({text}) <= 100",
        f"{text} not in ('unknown', 'none', '?')",
        f"{text} not like ' %'",
        f"{x} <= {table.usual} or {y} >= 1",
    ]
    flags = [f"--rule=r{number:02}: {rule}" for number, rule in enumerate(rules)]
    sums = [f"sum(case when not ({rule}) then 1 else 0 end) as r{number:02}" for number, rule in enumerate(rules)]
    contract = Command(["check", "--json", *flags], read_failures)
    yield Job("contract", "Checks", csv, contract, f"select {', '.join(sums)} from t")
    unique = Command(["check", "--json", "--unique", "row"], read_failures)
    yield Job("unique_key", "Checks", csv, unique, "select count(*) - count(distinct row) from t")
    yield count("Checks", "rejects", csv, table.half, "--rejects", str(scratch / "rejects.csv"))
    yield count("Checks", "receipt", csv, table.half, "--receipt", str(scratch / "receipt.json"))


def outputs(table: Table) -> Iterator[Job]:
    """Other ways for rows to go out, and other orders."""
    x, kind = table.x, table.kind

    def job(name: str, flags: list[str], sql: str, output: str, **more: Any) -> Job:
        return Job(name, "Output", csv_source(table), Command(["filter", *flags]), sql, output, **more)

    yield job("to_zstd", ["-w", table.half], f"select * from t where {table.half}", "csv.zst", order=("row",))
    flags = ["--add", "part = row % 16", "--partition-by", "part"]
    yield job("to_partitions", flags, "select *, row % 16 as part from t", "parts")
    by_number = f"select * from t order by {x} desc nulls last"
    yield job("sort_number", ["--sort", f"{x} desc"], by_number, "csv", order=(x,))
    # Only tamis has a limit on its memory.
    yield job("sort_spilled", ["--sort", f"{x} desc", "--memory", "32MiB"], by_number, "csv", order=(x,))
    rank = f"row_number() over (partition by {kind} order by {x} desc nulls last, row)"
    best_three = pl.col("row", x).top_k_by([pl.col(x), -pl.col("row")], 3)
    yield job(
        "top_per_key",
        ["--sort", f"{kind}, {x} desc", "--limit", "3", "--per", kind, "-s", f"{kind},row,{x}"],
        f"select {kind}, row, {x} from t qualify {rank} <= 3",
        "csv",
        polars=lambda t: t.group_by(kind).agg(best_three).explode("row", x),
    )


def groups(table: Table) -> Iterator[Job]:
    """Many keys, and the rows of each key."""
    x, text = table.x, table.text

    def job(name: str, arguments: list[str], sql: str, **more: Any) -> Job:
        return Job(name, "Groups", csv_source(table), Command(arguments), sql, "csv", **more)

    yield job(
        "many_groups",
        ["aggregate", "--by", "k = row % 200000", "--agg", f"count(), mean({x})"],
        f"select row % 200000 as k, count(*) as n, avg({x}) as a from t group by k",
        inexact=("a",),
    )
    yield job("all_distinct", ["tally", "--by", "row"], "select row, count(*) from t group by row")
    yield job(
        "first_per_key",
        ["unique", "--by", text],
        f"select distinct on ({text}) * from t order by row",
        polars=lambda t: t.unique(text, keep="first", maintain_order=True),
        order=("row",),
    )
    numbered = f"select *, min(row) over (partition by {text}) as first from t where {text} is not null"
    yield job(
        "group",
        ["group", "--by", text, "-s", f"row,{text}", "--drop-missing"],
        f"select dense_rank() over (order by first) as number, row, {text} from ({numbered}) order by first, row",
        polars=lambda t: (
            t.drop_nulls(text)
            .group_by(text, maintain_order=True)
            .agg("row")
            .with_row_index("number", 1)
            .select("number", "row", text)
            .explode("row")
        ),
        order=("row",),
    )


def sequences(table: Table) -> Iterator[Job]:
    """Jobs on rows that follow each other, and on two files side by side."""
    x, kind = table.x, table.kind

    def job(name: str, arguments: list[str], sql: str, **more: Any) -> Job:
        return Job(name, "Groups", csv_source(table), Command(arguments), sql, "csv", **more)

    starts = f"select row, {kind}, row = 0 or {kind} is distinct from lag({kind}) over (order by row) as starts from t"
    yield job(
        "runs",
        ["runs", "--by", kind, "-s", f"row,{kind}"],
        f"select sum(starts::int) over (order by row) as run, row, {kind} from ({starts})",
        polars=lambda t: t.select((pl.col(kind).rle_id() + 1).alias("run"), "row", kind),
    )

    figures = f"avg({x}) over w as mean, min({x}) over w as min, max({x}) over w as max, 7 - count({x}) over w as gaps"
    yield job(
        "windows",
        ["windows", "--size", "7", "-s", x, "--summary"],
        f"select row - 5 as number, 7 as size, {figures} from t window w as (order by row rows 6 preceding) "
        "qualify row >= 6",
        polars=lambda t: t.select(
            number=pl.col("row") - 5,
            size=7,
            mean=pl.col(x).rolling_mean(7, min_samples=1),
            min=pl.col(x).rolling_min(7, min_samples=1),
            max=pl.col(x).rolling_max(7, min_samples=1),
            gaps=pl.col(x).is_null().cast(int).rolling_sum(7),
        ).slice(6),
        inexact=("mean",),
    )

    later = variants.later(table)
    status = "case when u.row is null then 'left_only' when t.row is null then 'right_only' else 'changed' end"
    yield job(
        "align",
        ["align", later.path, "--by", "row", "-s", f"row,{x}", "--changed"],
        f"select coalesce(t.row, u.row) as row, {status} as status, t.{x} as before, u.{x} as after "
        f"from t full join u on t.row = u.row where t.row is null or u.row is null or t.{x} is distinct from u.{x}",
        second=later,
    )


def python_jobs(table: Table) -> Iterator[Job]:
    """What only a program can ask for."""
    x = table.x
    csv = csv_source(table)

    def standardize(tamis: Any, _: object) -> object:
        frame = tamis.Frame(tamis.scan(csv.path).select(x).drop_missing().collect())
        return frame.apply(frame.fit("standardize", x)).to_polars()

    yield Job(
        "standardize",
        "Library",
        csv,
        Call(standardize),
        f"select ({x} - avg({x}) over ()) / stddev({x}) over () as z from t where {x} is not null",
        polars=lambda t: t.select(x).drop_nulls().select(z=(pl.col(x) - pl.mean(x)) / pl.std(x)),
        inexact=("z",),
    )

    def query_lazily(tamis: Any, _: object) -> object:
        return tamis.scan(csv.path).lazy().filter(pl.sql_expr(table.half)).select(x, table.text).collect()

    yield Job("lazy", "Library", csv, Call(query_lazily), f"select {x}, {table.text} from t where {table.half}")

    def cluster() -> Any:
        from distributed import Client

        cores = len(os.sched_getaffinity(0))
        return Client(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)

    def count_on_cluster(tamis: Any, client: Any) -> object:
        from tamis import dask

        scan = tamis.scan(Path(csv.path).resolve()).filter(table.half)
        return pl.DataFrame({"count": [dask.count(scan, client=client, part_bytes=16 << 20)]})

    # The peers run in one process.
    yield Job("dask", "Library", csv, Call(count_on_cluster, cluster), f"select count(*) from t where {table.half}")

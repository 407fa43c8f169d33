"""Times contracts beside Polars and DuckDB: `contracts.py TAMIS FOLDER [rules] [validators] [unique]`.

It makes its files in FOLDER if they are not there. Everything runs on one thread, and each time is the best of three
runs.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import frictionless
import pandera.polars as pandera
import polars

ORDERS = """select i as id, 'c' || hash(i) % 5000 as customer, (1 + hash(i + 1) % 100)::int as qty,
    (1 + hash(i + 2) % 9000) / 100 as price, ['new', 'paid', 'sent'][(1 + i % 3)::int] as status,
    date '2024-01-01' + (i % 365)::int as placed, date '2025-01-01' + (i % 30)::int as shipped
    from range(4000000) as numbers(i)"""
KEYS = "select i * 7919 % 20000003 as id from range(20000000) as numbers(i)"
RULES = [
    "id >= 0",
    "qty >= 1",
    "qty <= 100",
    "price > 0",
    "price < 1000",
    "qty * price < 10000",
    "status in ('new', 'paid', 'sent')",
    "customer like 'c%'",
    "length(customer) <= 5",
    "placed >= '2024-01-01'",
    "shipped >= placed",
    "status != 'new' or qty < 101",
]


def show(label: str, job: Callable[[], object]) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    print(f"{label:<32}{min(times):7.3f} s", flush=True)


def made(path: Path, query: str) -> str:
    if not path.exists():
        duckdb.execute(f"copy ({query}) to '{path}'")
    return str(path)


def check(tamis: str, path: str, flags: list[str], failed_rows: int) -> None:
    result = subprocess.run([tamis, "check", path, "--json", *flags], capture_output=True)
    assert json.loads(result.stdout)["failed_rows"] == failed_rows


def time_rules(tamis: str, path: str) -> None:
    flags = [f"--rule=r{number}: {rule}" for number, rule in enumerate(RULES)]
    sums = [f"sum(case when {rule} then 0 else 1 end) as r{n}" for n, rule in enumerate(RULES)]
    query = f"select {', '.join(sums)} from"
    show("tamis count", lambda: subprocess.check_output([tamis, "count", path]))
    show("tamis, twelve rules", lambda: check(tamis, path, flags, 0))
    failing = [*flags[1:], "--rule=r0: id < 0"]
    show("tamis, every row fails", lambda: check(tamis, path, failing, 4_000_000))
    connection = duckdb.connect(config={"threads": 1})
    show("DuckDB", lambda: connection.sql(f"{query} '{path}'").fetchall())
    frame = polars.scan_csv(path, try_parse_dates=True)
    show("Polars", lambda: frame.sql(f"{query} self").collect(engine="streaming"))


def time_validators(tamis: str, path: str, folder: Path) -> None:
    """The same rules in pandera. A Table Schema can say nine of them, and is run on a tenth of the file."""
    checks = [pandera.Check(lambda data, rule=rule: data.lazyframe.sql(f"select {rule} from self")) for rule in RULES]
    schema = pandera.DataFrameSchema(checks=checks)
    show("pandera on Polars", lambda: schema.validate(polars.read_csv(path, try_parse_dates=True)))
    tenth = made(folder / "contract-tenth.csv", f"{ORDERS} limit 400000")
    constraints = {
        "id": ("integer", {"minimum": 0}),
        "customer": ("string", {"pattern": "c.*", "maxLength": 5}),
        "qty": ("integer", {"minimum": 1, "maximum": 100}),
        "price": ("number", {"minimum": 0, "maximum": 1000}),
        "status": ("string", {"enum": ["new", "paid", "sent"]}),
        "placed": ("date", {"minimum": "2024-01-01"}),
        "shipped": ("date", {}),
    }
    fields = [{"name": name, "type": kind, "constraints": own} for name, (kind, own) in constraints.items()]
    table_schema = folder / "contract-schema.json"
    table_schema.write_text(json.dumps({"fields": fields}))
    show("tamis, a tenth", lambda: check(tamis, tenth, [f"--contract={table_schema}"], 0))
    start = time.perf_counter()
    resource = frictionless.Resource(Path(tenth).name, schema=table_schema.name, basepath=str(folder))
    assert resource.validate().valid
    print(f"{'Frictionless, a tenth, once':<32}{time.perf_counter() - start:7.3f} s")


def time_unique(tamis: str, path: str, folder: Path) -> None:
    show("tamis, unique", lambda: check(tamis, path, ["--unique=id", "--memory=64MiB"], 0))
    limited = duckdb.connect(config={"threads": 1, "memory_limit": "64MiB", "temp_directory": f"{folder}/spill"})
    query = f"select count(distinct id) from '{path}'"
    try:
        show("DuckDB, unique", lambda: limited.sql(query).fetchall())
    except duckdb.OutOfMemoryException:
        print("DuckDB ran out of memory")


def main() -> None:
    tamis, folder, *wanted = sys.argv[1:]
    orders = made(Path(folder, "contract-orders.csv"), ORDERS)
    keys = made(Path(folder, "contract-keys.csv"), KEYS)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if "rules" in wanted:
        time_rules(tamis, orders)
    if "validators" in wanted:
        time_validators(tamis, orders, Path(folder))
    if "unique" in wanted:
        time_unique(tamis, keys, Path(folder))


if __name__ == "__main__":
    main()

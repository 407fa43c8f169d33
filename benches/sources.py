"""Times sources beside Polars and DuckDB: `sources.py TAMIS FOLDER [jsonl] [union] [pipe]`.

It makes its files in FOLDER if they are not there. Each time is the best of three runs. The time of tamis includes
the start of its process, and that of the others does not.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

# Polars reads this once, when it is imported. It takes part only in the test on one thread.
os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars

LOG_BYTES = 200_000_000
DRIFTING_FILES = 1000
DRIFTING_ROWS = 1000

# Runs a command, and prints its peak in KiB. A child starts with the resident memory of its parent, so the parent must
# be a small process.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def best(label: str, job: Callable[[], int]) -> tuple[float, int]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        count = job()
        times.append(time.perf_counter() - start)
    print(f"  {label:<12}{min(times):7.3f} s  {count} rows", flush=True)
    return min(times), count


def compare(title: str, own: list[str], peers: dict[str, Callable[[], int]]) -> None:
    print(title)
    seconds, count = best("tamis", lambda: int(subprocess.check_output([*own, "--quiet"])))
    results = [best(label, job) for label, job in peers.items()]
    assert all(other == count for _, other in results), "the counts differ"
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *own, "--quiet"])) / 1024
    print(f"  {min(results)[0] / seconds:.2f} times as fast as the best of them, in {peak:.0f} MiB")


def duckdb_count(query: str, threads: int | None = None) -> int:
    connection = duckdb.connect(config={"threads": threads} if threads else {})
    return int(connection.sql(f"select count(*) from {query}").fetchall()[0][0])


def make_log(path: Path) -> None:
    """A log of requests, with an inner object, an array, escapes, nulls and a key that is often absent."""
    dice = random.Random(1)
    with path.open("w") as file:
        size = 0
        while size < LOG_BYTES:
            line = {
                "id": size,
                "at": f"2024-03-{dice.randint(1, 28):02}T{dice.randrange(24):02}:{dice.randrange(60):02}:00Z",
                "level": dice.choice(["info", "info", "warning", "error"]),
                "user": f"user{dice.randrange(100_000)}" if dice.random() < 0.9 else None,
                "request": {
                    "path": f"/api/{dice.choice(['orders', 'items', 'search'])}/{dice.randrange(10**6)}",
                    "status": dice.choice([200, 200, 200, 404, 503]),
                },
                "ms": round(dice.expovariate(0.02), 2),
                "cached": dice.random() < 0.5,
                "tags": dice.sample(["eu", "us", "beta", "mobile"], dice.randrange(3)),
            }
            if dice.random() < 0.1:
                line["note"] = 'the caf\u00e9 said "later"'
            size += file.write(json.dumps(line) + "\n")


def time_jsonl(tamis: str, folder: Path) -> None:
    path = folder / "requests.jsonl"
    if not path.exists():
        make_log(path)
    frame = polars.scan_ndjson(path)
    status = polars.col("request").struct.field("status")
    for condition, expression in {
        "ms > 50 and level = 'error'": (polars.col("ms") > 50) & (polars.col("level") == "error"),
        "request.status >= 500": status >= 500,
    }.items():
        query = f"read_ndjson('{path}') where {condition}"
        count = frame.filter(expression).select(polars.len())
        compare(
            f"200 MB of JSON Lines on one thread, where {condition}",
            [tamis, "count", str(path), "--threads=1", "--where", condition],
            {
                "DuckDB": lambda query=query: duckdb_count(query, threads=1),  # type: ignore[misc]
                "Polars": lambda count=count: count.collect(engine="streaming").item(),  # type: ignore[misc]
            },
        )


def make_drifting_files(folder: Path, extension: str) -> None:
    """Each file has three columns and some of twenty others, in its own order. `n` is narrow in the early ones."""
    dice = random.Random(2)
    folder.mkdir()
    for number in range(DRIFTING_FILES):
        n = "i::int" if number < DRIFTING_FILES // 2 else "i + 3000000000"
        columns = [f"{n} as n", f"hash(i + {number}) % 10000 / 100 as x", "'s' || i % 9 as site"]
        columns += [f"(hash(i + {key}) % 1000)::int as c{key}" for key in dice.sample(range(20), 5)]
        dice.shuffle(columns)
        query = f"select {', '.join(columns)} from range({DRIFTING_ROWS}) as numbers(i)"
        duckdb.sql(f"copy ({query}) to '{folder}/{number:04}.{extension}'")


def time_union(tamis: str, folder: Path) -> None:
    condition = "x > 50 and (c3 < 500 or c3 is null)"
    for extension in ["parquet", "csv"]:
        files = folder / f"drifting-{extension}"
        if not files.exists():
            make_drifting_files(files, extension)
        query = f"read_{extension}('{files}/*', union_by_name=true) where {condition}"
        compare(
            f"{DRIFTING_FILES} drifting files of {extension}",
            [tamis, "count", str(files), "--union", "--where", condition.replace("null", "missing")],
            {"DuckDB": lambda query=query: duckdb_count(query)},  # type: ignore[misc]
        )


def time_pipe(tamis: str) -> None:
    for name, header, row in [("csv", "n,x\n", "{},5\n"), ("jsonl", "", '{{"n": {}, "x": 5}}\n')]:
        command = [tamis, "filter", "-", "-q", "--where=x > 1", f"--input-format={name}", "--format=jsonl"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            assert process.stdin and process.stdout
            delays = []
            for number in range(10):
                time.sleep(0.2)
                start = time.perf_counter()
                process.stdin.write(((header if number == 0 else "") + row.format(number)).encode())
                assert json.loads(process.stdout.readline())["n"] == number
                delays.append(1000 * (time.perf_counter() - start))
        print(
            f"a quiet pipe of {name}: the first row in {delays[0]:.0f} ms, the others within {max(delays[1:]):.0f} ms"
        )


def main() -> None:
    tamis, folder, *wanted = sys.argv[1:]
    if "jsonl" in wanted:
        time_jsonl(tamis, Path(folder))
    if "union" in wanted:
        time_union(tamis, Path(folder))
    if "pipe" in wanted:
        time_pipe(tamis)


if __name__ == "__main__":
    main()

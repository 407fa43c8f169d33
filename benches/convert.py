"""Times compressed CSV and conversion to Parquet beside the peers, and measures memory on wide tables.

    python benches/convert.py TAMIS DATA_FOLDER [counts|parquet|memory]...

The data folder is the one that make_data.py and make_exports.py fill. tamis runs from its command line with no flags
but --threads. The peers run in this process, on one core. Each time is the best of --repeats.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars as pl

# A file of mixed fields, and one of short fields.
CONDITIONS = {"lineitem": "l_quantity < 24", "seattle-weather": "temp_max > 20"}
COMPRESSORS = {"gz": "gzip", "zst": "zstd"}

# Runs a command, and prints its status and its peak in KiB. A child starts with the resident memory of its parent, so
# the parent must be a small process.
MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def pin(cores: set[int]) -> None:
    """Keeps every thread of this process, and its later children, to some cores."""
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


class Bench:
    def __init__(self, tamis: str, data: Path, scratch: Path, repeats: int) -> None:
        self.tamis = tamis
        self.data = data
        self.scratch = scratch
        self.repeats = repeats
        self.duckdb = duckdb.connect(config={"threads": "1"})

    def run(self, threads: int, *arguments: str | Path) -> str:
        command = [self.tamis, *map(str, arguments), "--quiet", f"--threads={threads}"]
        return subprocess.check_output(command, text=True)

    def best(self, job: Callable[[], object]) -> tuple[float, object]:
        times = []
        for _ in range(self.repeats):
            start = time.perf_counter()
            result = job()
            times.append(time.perf_counter() - start)
        return min(times), result

    def compare(self, title: str, ours: Callable[[int], object], peers: dict[str, Callable[[], object]]) -> None:
        together, _ = self.best(partial(ours, 2))
        # Told to use one thread, an engine may still decompress on another.
        cores = os.sched_getaffinity(0)
        pin({min(cores)})
        alone, result = self.best(partial(ours, 1))
        line = f"{title}: tamis {alone:.2f} s, {together:.2f} s on two threads ({alone / together:.2f}x)"
        for name, peer in peers.items():
            seconds, theirs = self.best(peer)
            assert theirs == result, f"{name} gives {theirs}, and tamis {result}"
            line += f"; {name} {seconds:.2f} s ({seconds / alone:.2f}x)"
        pin(cores)
        print(line, flush=True)

    def counts(self) -> None:
        for name, condition in CONDITIONS.items():
            for extension, program in COMPRESSORS.items():
                path = self.data / f"{name}.csv.{extension}"
                if not path.exists():
                    subprocess.run([program, "-kq", path.with_suffix("")], check=True)
                self.count(path, condition)

    def count(self, path: Path, condition: str) -> None:
        self.compare(
            path.name,
            lambda threads: int(self.run(threads, "count", path, "-w", condition)),
            {
                "Polars": lambda: pl.scan_csv(path).filter(pl.sql_expr(condition)).select(pl.len()).collect().item(),
                "DuckDB": lambda: self.duckdb.sql(f"SELECT count(*) FROM '{path}' WHERE {condition}").fetchall()[0][0],
            },
        )

    def parquet(self) -> None:
        for name in CONDITIONS:
            self.convert(self.data / f"{name}.csv")

    def convert(self, path: Path) -> None:
        outputs = {name: self.scratch / f"{name}.parquet" for name in ("tamis", "Polars", "DuckDB")}

        def with_tamis(threads: int) -> None:
            self.run(threads, "filter", path, "-o", outputs["tamis"])

        def with_polars() -> None:
            pl.scan_csv(path, try_parse_dates=True).sink_parquet(outputs["Polars"], compression="snappy")

        def with_duckdb() -> None:
            self.duckdb.sql(f"COPY (FROM '{path}') TO '{outputs['DuckDB']}' (COMPRESSION snappy)")

        self.compare(f"{path.name} to Parquet", with_tamis, {"Polars": with_polars, "DuckDB": with_duckdb})
        print("   ", ", ".join(f"{name} {output.stat().st_size / 1e6:.1f} MB" for name, output in outputs.items()))

    def table(self, columns: int, rows: int) -> Path:
        path = self.scratch / f"{columns}-columns.csv"
        fields = [f"{number * 7919 % 1009}.5" for number in range(columns + rows)]
        with path.open("w") as file:
            print(*(f"c{column}" for column in range(columns)), sep=",", file=file)
            for row in range(rows):
                print(",".join(fields[row : row + columns]), file=file)
        return path

    def resident(self, title: str, *arguments: str | Path) -> None:
        command = [sys.executable, "-S", "-c", MEASURE, self.tamis, *map(str, arguments)]
        status, kibibytes = map(int, subprocess.check_output(command).split())
        print(f"{title}: status {status}, {kibibytes / 1024:.0f} MiB resident", flush=True)

    def memory(self) -> None:
        output = self.scratch / "wide.parquet"
        self.resident("10,000 columns to Parquet in 256 MiB", "filter", self.table(10_000, 2_000), "-o", output)
        narrower = self.table(200, 50_000)
        self.resident("200 columns to Parquet in 32 MiB", "filter", narrower, "-o", output, "--memory=32MiB")
        self.resident("a summary of 100,000 columns in 256 MiB", "summary", self.table(100_000, 20))
        long_field = self.scratch / "long.csv"
        long_field.write_text("n,text\n1,short\n2," + "x" * 100_000_000 + "\n")
        self.resident("copying a field of 100 MB in 256 MiB", "filter", long_field)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tamis")
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["counts", "parquet", "memory"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.tamis, arguments.data, Path(scratch), arguments.repeats)
        for part in arguments.parts:
            {"counts": bench.counts, "parquet": bench.parquet, "memory": bench.memory}[part]()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measure what `ratios.py` does not: threads, growth, memory, other shapes of file, missing
tokens, grouping, Python and Dask.

    claims.py DATA_DIR TAMIS [SECTION]...

DATA_DIR comes from make_data.py and make_exports.py; about 3 GB of derived files are written to a temporary folder.
The commands that are compared take turns, and each time is the least of the rounds. Linux only. Needs polars, duckdb,
GNU time and, for the last two sections, tamis[dask].
"""

from __future__ import annotations

import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path

import tomllib

os.environ["POLARS_MAX_THREADS"] = "1"
Task = Callable[[], object]
WORKLOADS = {w["name"]: w for w in tomllib.loads(Path(__file__).with_name("workloads.toml").read_text())["workload"]}
EXPORTS = tomllib.loads(Path(__file__).with_name("exports.toml").read_text())["workload"]
SELECTIVE = WORKLOADS["sensors_selective"]["where"]


class Bench:
    def __init__(self, data: Path, tamis: Path, scratch: Path) -> None:
        self.data, self.tamis, self.scratch = data, tamis, scratch
        self.sensors, self.out = data / "sensors.csv", scratch / "out.csv"
        self.declared = f"--strict --schema {data}/sensors.schema"
        self.tenfold = cache(self._tenfold)

    def command(self, arguments: str, before: str = "") -> Callable[[], subprocess.CompletedProcess[str]]:
        return partial(
            subprocess.run,
            shlex.split(f"{before} {self.tamis} {arguments}"),
            check=True,
            capture_output=True,
            text=True,
        )

    def workload(self, name: str, file: Path | None = None, source: str | None = None, threads: int = 1) -> Task:
        w = WORKLOADS[name]
        action = {
            "count": "count",
            "mean": f"summary --json --select {w.get('column')}",
            "write": f"filter -o {self.out} --select {','.join(w.get('columns', []))}",
        }[w["action"]]
        file = file or self.data / f"{w['dataset']}.csv"
        source = f"--strict --schema {self.data / w['dataset']}.schema" if source is None else source
        return self.command(f"{action} {file} {source} -j {threads} -w {shlex.quote(w['where'])}")

    def race(self, title: str, tasks: dict[str, Task], rounds: int = 5) -> None:
        """Prints each time, and its ratio to the first."""
        best = dict.fromkeys(tasks, float("inf"))
        for name, task in [*tasks.items()] * rounds:
            self.out.unlink(missing_ok=True)
            start = time.perf_counter()
            task()
            best[name] = min(best[name], time.perf_counter() - start)
        first = next(iter(best.values()))
        print(
            f"{title}: " + ", ".join(f"{name} {t * 1e3:.1f} ms ({t / first:.2f})" for name, t in best.items()),
            flush=True,
        )

    def tenfold_race(self, title: str, small: Task, large: Task) -> None:
        """A short run is likelier than a long one to fall in a quiet spell, so the small task is timed ten times over.
        A ratio of 1.2 means 12 times the time."""

        def ten_times() -> None:
            for _ in range(10):
                self.out.unlink(missing_ok=True)
                small()

        self.race(title, {"ten of a tenth": ten_times, "all": large}, 3)

    def resident(self, title: str, arguments: str) -> None:
        kibibytes = int(self.command(arguments, "/usr/bin/time -f %M")().stderr.splitlines()[-1])
        print(f"{title}: {kibibytes * 1024 / 1e6:.1f} MB resident", flush=True)

    def _tenfold(self) -> Path:
        header, body = self.sensors.read_bytes().split(b"\n", 1)
        with open(self.scratch / "tenfold.csv", "wb") as file:
            file.writelines([header + b"\n", *[body] * 10])
        return self.scratch / "tenfold.csv"

    def threads(self) -> None:
        for name in (name for name, w in WORKLOADS.items() if w["format"] == "csv"):
            self.race(name, {"two threads": self.workload(name, threads=2), "one": self.workload(name)})

    def growth(self) -> None:
        count = partial(self.workload, "sensors_selective")
        self.tenfold_race("rows", count(), count(self.tenfold()))
        for file in (self.sensors, self.tenfold()):
            self.resident(f"count {file.name}, 1 MiB", f"count {file} {self.declared} --memory 1MiB")
            self.resident(f"filter {file.name}, two threads", f"filter {file} {self.declared} -j 2 -o /dev/null")
        self.race(
            "start-up", {"a few rows": self.command(f"count {Path(__file__).parents[1]}/examples/visits.csv")}, 20
        )

    def sizes(self) -> None:
        def columns(count: int) -> Task:
            row, path = ["12", "3.5", "oslo", "2024-01-01"] * (count // 4), self.scratch / f"{count}.csv"
            path.write_text(",".join(f"c{n}" for n in range(count)) + "\n" + (",".join(row) + "\n") * 2000)
            return self.command(f"filter {path} -w 'c0 > 1' -j 1 -o /dev/null")

        def condition(text: str) -> Task:
            path = self.scratch / f"{len(text)}.txt"
            path.write_text(text)
            return self.command(f"count {rows} {self.declared} -j 1 --where-file {path}")

        def members(count: int) -> Task:
            return condition(f"pressure in ({', '.join(str(n * 7919 % 1_000_003) for n in range(count))})")

        def terms(count: int) -> Task:
            return condition(" or ".join(f"(pressure = {n} and humidity < {n % 7})" for n in range(count)))

        rows = self.scratch / "rows.csv"
        with open(self.sensors) as file:
            rows.write_text("".join(islice(file, 100_001)))
        for task, count in ((columns, 1000), (members, 10_000), (terms, 1000)):
            self.tenfold_race(task.__name__, task(count), task(10 * count))

    def shapes(self) -> None:
        import polars

        for name in ("sensors_selective", "lineitem_q6"):
            base = self.data / WORKLOADS[name]["dataset"]
            table, schema = polars.read_csv(f"{base}.csv", infer_schema=False), self.scratch / "reversed.schema"
            schema.write_text("\n".join(reversed(base.with_suffix(".schema").read_text().splitlines())))
            files = {
                shape: self.scratch / f"{shape}.csv" for shape in ("reversed", "CRLF", "quoted", "semicolon", "tab")
            }
            table.select(reversed(table.columns)).write_csv(files["reversed"])
            table.write_csv(files["CRLF"], line_terminator="\r\n")
            table.write_csv(files["quoted"], quote_style="non_numeric")
            table.write_csv(files["semicolon"], separator=";")
            table.write_csv(files["tab"], separator="\t")
            sources = {"reversed": f"--strict --schema {schema}", "semicolon": "", "tab": ""}
            tasks = {"plain": self.workload(name), "inferred": self.workload(name, source="")}
            self.race(
                name, tasks | {shape: self.workload(name, file, sources.get(shape)) for shape, file in files.items()}
            )
            growth = files["quoted"].stat().st_size / base.with_suffix(".csv").stat().st_size
            print(f"{name}: the quoted file has {growth:.2f} times the bytes", flush=True)
            for file in files.values():
                file.unlink()
        write = partial(self.workload, "sensors_write")
        self.race("sensors_write", {"plain": write(), "inferred": write(source="")})

    def tokens(self) -> None:
        """One table of short integers and a short text, with each missing token, early and late, declared and not."""
        import polars

        late = polars.read_csv(self.data / "late_na.csv", null_values="NA", infer_schema_length=None).head(3_000_000)
        late = late.with_columns(code=polars.format("c{}", polars.int_range(polars.len()) % 7))
        schema = self.scratch / "tokens.schema"
        schema.write_text("".join(f"q{n}: Int64?\n" for n in range(12)) + "code: String\n")
        tasks: dict[str, Task] = {}
        for token in ("", "NA", "NULL"):
            for place, table in (("early", late.reverse()), ("late", late)):
                path = self.scratch / f"{token}-{place}.csv"
                table.write_csv(path, null_value=token)
                count = f"count {path} -j 1 -w 'q2 > 500 and q5 < 20'"
                tasks[f"{token or 'empty'} {place}"] = self.command(count)
            tasks[f"{token or 'empty'} declared"] = self.command(
                f"{count} --strict --schema {schema} --missing '{token}'"
            )
        self.race("tokens", tasks, 9)

    def spellings(self) -> None:
        """A narrow table whose tested column is spelled in each way that a condition settles."""
        rng = random.Random(1)
        amounts = [rng.randrange(1, 500_000) for _ in range(50_000)]
        spellings: dict[str, tuple[Callable[[int], str], str]] = {
            "plain": (lambda n: f"{n / 100:.2f}", "v > 2500"),
            "currency": (lambda n: f"${n / 100:.2f}", "v > 2500"),
            "accounting": (lambda n: f'"${n / 100:,.2f}"' if n % 5 else f'"(${n / 100:,.2f})"', "v > 2500"),
            "percent": (lambda n: f"{n / 5000:.1f}%", "v > 50@%"),
            "leading zeros": (lambda n: f"{n:07}", "v > 250000"),
            "yes/no": (lambda n: "Yes" if n % 2 else "No", "v"),
        }
        tasks: dict[str, Task] = {}
        for number, (name, (spell, where)) in enumerate(spellings.items()):
            path = self.scratch / f"spelling{number}.csv"
            rows = "".join(f"{row},site{n % 9},{spell(n)}\n" for row, n in enumerate(amounts))
            path.write_text("id,site,v\n" + rows * 80)
            tasks[name] = self.command(f"count {path} -j 1 -w {shlex.quote(where)}")
        self.race("spellings", tasks, 9)

    def exports(self) -> None:
        for workload in EXPORTS:
            name = workload["name"]
            scan = f"{self.data / name}.csv -w {shlex.quote(workload['where'])}"
            print(f"{name}: {self.command(f'explain {scan} --analyze')().stdout.splitlines()[-2]}")
            self.resident(name, f"count {scan}")

    def grouping(self) -> None:
        import duckdb
        import polars

        left, right, tenth, changed = (self.scratch / f"{name}.csv" for name in ("left", "right", "tenth", "changed"))
        table = polars.read_csv(self.sensors, infer_schema=False)
        every = polars.int_range(polars.len()) % 100
        other = table.with_columns(site=polars.when(every == 0).then(polars.lit("moved")).otherwise("site")).filter(
            every != 1
        )
        left.symlink_to(self.sensors)
        for rows, path in (
            (other, right),
            (table.head(len(table) // 10), tenth),
            (other.head(len(other) // 10), changed),
        ):
            rows.write_csv(path)
        db, scan = duckdb.connect(config={"threads": 1}), partial(polars.scan_csv, try_parse_dates=True)

        def ours(arguments: str) -> str:
            return f"{arguments} {self.declared} -j 1 -o {self.out}"

        def sql(query: str) -> Task:
            return partial(db.execute, f"copy ({query}) to '{self.out}'")

        def numbered(path: Path) -> str:
            return f"(select *, row_number() over () as n from read_csv('{path}'))"

        def sink(query: polars.LazyFrame) -> Task:
            return partial(query.sink_csv, self.out)

        unique, align = f"unique {left} --by row_id", f"align {left} {right} --by row_id"
        joined = scan(left).join(scan(right), on="row_id", how="full", coalesce=True, maintain_order="left_right")
        contests = {
            f"tally {left} --by site": (
                scan(left).group_by("site", maintain_order=True).len(),
                f"select site, count(*) from read_csv('{left}') group by site",
            ),
            unique: (
                scan(left).unique("row_id", keep="first", maintain_order=True),
                f"select * exclude n from (select distinct on (row_id) * from {numbered(left)} order by n) order by n",
            ),
            align: (
                joined,
                f"select * from {numbered(left)} a full join {numbered(right)} b using (row_id) order by a.n, b.n",
            ),
        }
        for arguments, (lazy, query) in contests.items():
            tasks = {"tamis": self.command(ours(arguments)), "polars": sink(lazy), "duckdb": sql(query)}
            self.race(arguments.split()[0], tasks, 2)
        for small, large in ((f"unique {tenth} --by row_id", unique), (f"align {tenth} {changed} --by row_id", align)):
            title, (small, large) = f"{large.split()[0]}, 32 MiB", (ours(f"{a} --memory 32MiB") for a in (small, large))
            self.tenfold_race(title, self.command(small), self.command(large))
            self.resident(title, large)

    def python(self) -> None:
        import tamis

        scan = tamis.scan(self.sensors, schema=(self.data / "sensors.schema").read_text(), strict=True)
        scan = scan.with_options(threads=1)
        self.race("count", {"shell": self.workload("sensors_selective"), "Python": scan.filter(SELECTIVE).count}, 9)
        table = scan.with_options(memory_bytes=16 << 20).collect()
        self.race("filter", {"CSV": scan.filter(SELECTIVE).count, "spilled table": table.filter(SELECTIVE).count})
        self.resident("collect, 16 MiB", f"windows {self.sensors} {self.declared} --size 1 --memory 16MiB -o /dev/null")

    def dask(self) -> None:
        import dask
        import tamis
        import tamis.dask
        from distributed import Client

        schema = (self.data / "sensors.schema").read_text()
        large, small = (
            tamis.scan(f, schema=schema, strict=True).filter(SELECTIVE) for f in (self.tenfold(), self.sensors)
        )
        # Idle workers and their profilers take processor time too, so one cluster runs at a time.
        dask.config.set({"distributed.worker.profile.enabled": False})
        for workers in (2, 1, 2, 1):
            with Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
                count = partial(tamis.dask.count, client=client)
                self.race(f"{workers} workers", {"2.3 GB": partial(count, large, part_bytes=64 << 20)}, 3)
                if workers == 1:
                    size = self.sensors.stat().st_size
                    self.race("parts", {f"{n}": partial(count, small, part_bytes=size // n + 1) for n in (2, 202)}, 2)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(folder))
        for section in sys.argv[3:] or [
            "threads",
            "growth",
            "sizes",
            "shapes",
            "tokens",
            "spellings",
            "exports",
            "grouping",
            "python",
            "dask",
        ]:
            getattr(bench, section)()

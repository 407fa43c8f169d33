"""Times one job on tamis, DuckDB and Polars, and has the answer of tamis compared once, outside the times."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import duckdb
import polars as pl

from . import answers
from .job import Call, Command, Job

# A job is not run again on an engine that has spent this long on it.
ENOUGH_SECONDS = 4
# It is run more often than was asked until it has spent this long. A few runs of a millisecond say little.
LEAST_SECONDS = 0.05


class JobError(Exception):
    """The command failed, or its answer is not that of the peers."""


@dataclass(frozen=True)
class Timing:
    """The least time of some runs, and the answer: a data frame, or the path that was written."""

    seconds: float
    answer: Any


@dataclass
class Bench:
    """Runs jobs. All output goes to `scratch`, which is in memory."""

    command: Path
    scratch: Path
    runs: int
    # What was taken off each command.
    start_ups: list[float] = field(default_factory=list)

    def time_command(self, run: Callable[[], object], before: Callable[[], object] = lambda: None) -> Timing:
        """Takes the time of `tamis --version` off a command's, because the peers start no process.

        That is run once before each run of the command, so that both see the machine in the same state.
        """
        version = partial(subprocess.run, [self.command, "--version"], capture_output=True, check=True)
        start_ups: list[float] = []

        def prepare() -> None:
            before()
            start_ups.append(timed(version).seconds)

        timing = least_time(run, self.runs, prepare)
        start_up = min(start_ups)
        self.start_ups.append(start_up)
        # Noise can make a tiny job quicker than the start-up. It then keeps its whole time.
        return Timing(timing.seconds - start_up, timing.answer) if timing.seconds > start_up else timing

    def measure(self, job: Job) -> dict[str, float]:
        """The seconds of each engine. Raises an error if one fails, or if no peer has the answer of tamis."""
        for source in (job.source, job.second):
            if source:
                source.prepare()
        try:
            if isinstance(job.tamis, Command):
                ours = self.by_command(job, job.tamis)
            else:
                ours = self.by_call(job.tamis)
            peers = {"DuckDB": self.by_duckdb(job)} if job.source.duckdb else {}
            peers["Polars"] = self.by_polars(job)
            check(job, ours, peers)
        finally:
            shutil.rmtree(self.scratch)
            self.scratch.mkdir()
        return {"tamis": ours.seconds} | {name: timing.seconds for name, timing in peers.items()}

    def output(self, job: Job, engine: str) -> Path:
        """Where an engine writes its answer."""
        return self.scratch / f"{engine}.{job.output}"

    def time_writing(self, write: Callable[[], object], path: Path) -> Timing:
        """Times a peer that writes to `path`."""
        return Timing(least_time(write, self.runs, partial(remove_folder, path)).seconds, path)

    def by_command(self, job: Job, command: Command) -> Timing:
        """Times the command line, less its start-up."""
        action, *flags = command.arguments
        path = self.output(job, "tamis")
        if job.output and not command.to_stdout:
            flags += ["-o", str(path)]
        line = [str(self.command), action, "-" if command.from_pipe else job.source.path, *flags]

        def run(*more: str) -> str:
            with ExitStack() as stack:
                stdin = None
                if command.from_pipe:
                    feeder = subprocess.Popen(["cat", job.source.path], stdout=subprocess.PIPE)
                    stdin = stack.enter_context(feeder).stdout
                stdout = stack.enter_context(path.open("wb")) if command.to_stdout else subprocess.PIPE
                done = subprocess.run([*line, *more], stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, text=True)
            # `check` also exits with 1 when rows fail a rule, and that is its answer.
            if done.returncode != 0 and not (action == "check" and done.returncode == 1 and done.stdout):
                raise JobError(done.stderr.strip() or f"tamis ended with status {done.returncode}")
            return done.stdout

        if job.output:
            return Timing(self.time_command(run, partial(remove_folder, path)).seconds, path)
        timing = self.time_command(run)
        printed = run(*command.answer_flags) if command.answer_flags else timing.answer
        return Timing(timing.seconds, command.read(printed))

    def by_call(self, call: Call) -> Timing:
        """Times the Python package, which only these jobs need."""
        import tamis

        with call.given() as given:
            return least_time(partial(call.run, tamis, given), self.runs)

    def by_duckdb(self, job: Job) -> Timing:
        """Times DuckDB."""
        sql = duckdb_sql(job)
        if job.output:
            path = self.output(job, "duckdb")
            options = "(format parquet, partition_by part)" if job.output == "parts" else ""
            return self.time_writing(partial(duckdb.sql, f"copy ({sql}) to '{path}' {options}"), path)
        if job.to_pandas:
            return least_time(lambda: relation(sql).df(), self.runs)
        return least_time(lambda: relation(sql).pl(), self.runs)

    def by_polars(self, job: Job) -> Timing:
        """Times Polars."""
        # The first query finds the size of the sample, which is not part of the job.
        polars_query(job)
        if job.output:
            path = self.output(job, "polars")
            return self.time_writing(lambda: sink(polars_query(job), path), path)
        if job.to_pandas:
            return least_time(
                lambda: polars_query(job).collect().to_pandas(use_pyarrow_extension_array=True), self.runs
            )
        return least_time(lambda: polars_query(job).collect(), self.runs)


def remove_folder(path: Path) -> None:
    """A run replaces the file of the run before it. A folder is removed first, outside the time."""
    shutil.rmtree(path, ignore_errors=True)


def timed(run: Callable[[], object]) -> Timing:
    """Runs something once."""
    start = time.perf_counter()
    answer = run()
    return Timing(time.perf_counter() - start, answer)


def least_time(run: Callable[[], object], runs: int, before: Callable[[], object] = lambda: None) -> Timing:
    """Runs something `runs` times, unless it is very long or very short, and keeps its last answer."""
    times: list[float] = []
    while sum(times) < (ENOUGH_SECONDS if len(times) < runs else LEAST_SECONDS):
        before()
        last = timed(run)
        times.append(last.seconds)
    return Timing(min(times), last.answer)


def duckdb_sql(job: Job) -> str:
    """The job's query, with the readers of its files in place of `t` and `u`."""
    sql = re.sub(r"\bfrom t\b", f"from {job.source.duckdb} as t", job.sql)
    if job.second:
        sql = re.sub(r"\bjoin u\b", f"join {job.second.duckdb} as u", sql)
    return sql


def relation(query: str) -> duckdb.DuckDBPyRelation:
    """Plans a query with DuckDB, which gives None only for other statements."""
    return cast(duckdb.DuckDBPyRelation, duckdb.sql(query))


def polars_query(job: Job) -> pl.LazyFrame:
    """Opens the job's files, and plans its query."""
    frames = {"t": job.source.polars()}
    if job.second:
        frames["u"] = job.second.polars()
    if job.polars:
        return job.polars(**frames)
    return pl.SQLContext(frames, eager=False).execute(job.sql)


def sink(query: pl.LazyFrame, path: Path) -> None:
    """Writes with Polars. Parquet gets Snappy, which is the default of the other two."""
    match path.suffix:
        case ".csv":
            query.sink_csv(path)
        case ".zst":
            query.sink_csv(path, compression="zstd")
        case ".jsonl":
            query.sink_ndjson(path)
        case ".parts":
            query.sink_parquet(pl.PartitionBy(path, key="part"), compression="snappy", mkdir=True)
        case _:
            query.sink_parquet(path, compression="snappy")


def types_of_answer(job: Job, first: Timing) -> pl.Schema:
    """The types that the first peer gives, but for words such as YES and NO, which only DuckDB takes for truths."""
    if job.source.duckdb and (job.output or job.to_pandas):
        types = relation(duckdb_sql(job)).limit(0).pl().schema
    else:
        types = first.answer.schema
    if pl.Boolean in types.dtypes():
        for name, other in zip(list(types), polars_query(job).collect_schema().dtypes(), strict=True):
            if types[name] == pl.Boolean and other == pl.String:
                types[name] = other
    return types


def check(job: Job, ours: Timing, peers: dict[str, Timing]) -> None:
    """The answer must be that of the first peer, or else of the second: they differ on such things as upper('ß')."""
    types = types_of_answer(job, next(iter(peers.values())))

    def frame(timing: Timing, missing: str | None = None) -> pl.DataFrame:
        if job.output:
            return answers.read(timing.answer, types, missing)
        return pl.from_pandas(timing.answer) if job.to_pandas else timing.answer

    our_frame = frame(ours, job.source.missing)
    differences: list[str] = []
    for name, timing in peers.items():
        difference = answers.difference(job, our_frame, frame(timing), types)
        if difference is None:
            for earlier in differences:
                print(f"note: {job.name} agrees with {name}, but {earlier}")
            return
        differences.append(f"beside {name}, {difference}")
    raise JobError("the answer differs: " + "; ".join(differences))

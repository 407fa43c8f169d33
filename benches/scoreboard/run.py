"""Runs the jobs that the options ask for, and reports them."""

import argparse
import os
import re
import statistics
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import duckdb
import polars as pl

from . import across, everyday, features, kernels, report, storage, tables
from .engines import Bench
from .job import Job
from .results import Group, Measurement
from .tables import Table


def run(options: argparse.Namespace) -> bool:
    """Says whether every job gave the right answer, and met the ratios that were asked for."""
    listed = tables.load(options.tables)
    names = options.only or list(listed)
    if not set(names) <= set(listed):
        raise SystemExit(f"--only takes some of {','.join(listed)}")
    duckdb.sql(f"set threads = {options.threads}; set timezone = 'UTC'; set enable_progress_bar = false")
    folder = options.data / f"{options.megabytes:g}MB"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)

    groups = []
    for name in options.groups:
        group = Group(name)
        if name == "rust":
            time_kernels(group, options)
            setting = f"On one core of {processor()}."
        else:
            setting = time_tables(group, [listed[name] for name in names], options)
        if options.write and group.measurements:
            report.write(group, setting)
        if group.measurements or group.failures:
            report.print_group(group)
            groups.append(group)
    if not groups:
        raise SystemExit("no job of these groups matches --jobs")
    return all(passes(group, options) for group in groups)


def passes(group: Group, options: argparse.Namespace) -> bool:
    """Whether a group has no failure, and is as fast as the options ask."""
    return not group.failures and group.whole().mean >= options.mean and group.whole().worst.ratio >= options.each


def is_wanted(job: str, options: argparse.Namespace) -> bool:
    """Whether `--jobs` has a pattern for the job."""
    return any(fnmatch(job, pattern) for pattern in options.jobs)


def record(group: Group, measurement: Measurement) -> None:
    """Keeps a measurement, and prints it."""
    group.measurements.append(measurement)
    report.print_measurement(measurement)


def time_kernels(group: Group, options: argparse.Namespace) -> None:
    """Times the Rust API on columns in memory."""
    for job, seconds in kernels.measure().items():
        if is_wanted(job, options):
            record(group, Measurement(job, "Rust", "memory", seconds))


def jobs(group: Group, table: Table, scratch: Path, options: argparse.Namespace) -> Iterator[Job]:
    """The jobs of a group on one table."""
    if group.name == "everyday":
        yield from everyday.jobs(table)
    elif group.name == "across":
        yield from across.jobs(table)
    else:
        yield from features.jobs(table, scratch)
        if options.s3:
            yield from storage.jobs(table, options.s3)


def time_tables(group: Group, chosen: list[Table], options: argparse.Namespace) -> str:
    """Times a group on each table, and describes the setting. A job that fails does not stop the others."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        bench = Bench(options.tamis, Path(scratch), options.runs)
        for table in chosen:
            tables.make(table, options.megabytes)
            for job in jobs(group, table, bench.scratch, options):
                if not is_wanted(job.name, options):
                    continue
                try:
                    seconds = bench.measure(job)
                except Exception as error:
                    group.failures.append(f"{job.name} on {table.name}")
                    report.print_line(table.name, job.name, f"FAILS: {type(error).__name__}: {error!s:.600}")
                else:
                    record(group, Measurement(job.name, job.family, table.name, seconds))
    start_up = ""
    if bench.start_ups:
        usual = report.duration(statistics.median(bench.start_ups))
        start_up = f"The start-up of the command, usually {usual}, is taken off its times."
        print(f"{group.name}: {start_up}", flush=True)
    return (
        f"Tables of {options.megabytes:g} MB: {', '.join(table.name for table in chosen)}. "
        f"Processor: {processor()}. Cores: {options.threads}. Runs: {options.runs}. "
        f"Peers: Polars {pl.__version__} and DuckDB {duckdb.__version__}. {start_up}"
    )


def processor() -> str:
    """The name of the processor, and the cap on the instruction set of tamis if there is one."""
    found = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    name = found[1] if found else os.uname().machine
    cap = os.environ.get("TAMIS_SIMD")
    return f"{name}, with `TAMIS_SIMD={cap}`" if cap else name

"""Runs the parts of a scan on `dask.distributed`, with the same bits as one process gives.

Each function takes a `client`, and without one starts a local cluster on loopback for the call. The workers read the
files themselves: from object storage, or at the same paths. Each part runs on one thread, so Dask decides how many
cores are used.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from distributed import Client, LocalCluster

from ._parts import native
from ._schedule import Job, run_parts
from ._tamis import Check, Condition, Expr, Part, Receipt, Scan, Summary, Table, format_extension

__all__ = ["aggregate", "collect", "count", "report", "run", "summarize", "tally", "write"]

PART_BYTES = 256 << 20


@contextmanager
def _connected(client: Client | None) -> Iterator[Client]:
    if client is not None:
        yield client
        return
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


def _aligned(client: Client, parts: list[Part]) -> list[Part]:
    parts = [part.with_threads(1) for part in parts]
    probes = client.map(_probe, parts, pure=False)
    # Unlike `gather`, this raises the exception of the first part that has one.
    return Part.align(parts, [probe.result() for probe in probes])


def _merged(
    scan: Scan, job: Job, client: Client | None, part_bytes: int, needs_values: bool = False
) -> tuple[Receipt, Summary | None, Table | None]:
    parts, last_failure = native._split(scan, part_bytes, False, needs_values)
    with _connected(client) as client:
        results = run_parts(client, _aligned(client, parts), job)
    if results.error is not None:
        native._check_so_far(scan, results.outcomes)
        raise results.error
    return scan.merge(results.outcomes + ([last_failure] if last_failure else []))


def _rows(scan: Scan, client: Client | None, part_bytes: int, needs_values: bool = True) -> tuple[Receipt, Table]:
    """The receipt of a scan and its rows, whose values are still as they were written."""
    receipt, _, table = _merged(scan, _collect, client, part_bytes, needs_values)
    assert table is not None
    return receipt, table


def _probe(part: Part) -> str:
    return part.probe()


def _count(part: Part, _: int) -> str:
    return part.count()


def _summarize(part: Part, _: int) -> str:
    return part.summarize()


def _collect(part: Part, _: int) -> str:
    return native._collect(part)


def _check(max_errors: int, part: Part, _: int) -> str:
    return native._check(part, max_errors)


def _part_path(folder: str, format: str, number: int) -> str:
    return f"{folder}/part-{number:08}.{format_extension(format)}"


def _write(folder: str, format: str, part: Part, number: int) -> str:
    return part.write(_part_path(folder, format, number), format)


def run(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Receipt:
    """Checks and counts the rows, and gives only the receipt."""
    return _merged(scan, _collect if native._has_stage(scan) else _count, client, part_bytes)[0]


def count(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> int:
    """The number of rows kept."""
    return run(scan, client=client, part_bytes=part_bytes).rows


def collect(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Table:
    """The kept rows. They all come to this process, so use it for a small result, such as that of a limit."""
    return _rows(scan, client, part_bytes)[1].scan().collect()


def summarize(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Summary:
    """Counts, extremes and exact sums for each selected column."""
    if native._has_stage(scan):
        return _rows(scan, client, part_bytes)[1].scan().summarize()
    summary = _merged(scan, _summarize, client, part_bytes, needs_values=True)[1]
    assert summary is not None
    return summary


def tally(scan: Scan, *key: str, client: Client | None = None, part_bytes: int = PART_BYTES) -> Table:
    """Each key, as it is first seen, and its count. The keys of every part come to this process."""
    return _rows(scan.grouped("tally", *key), client, part_bytes)[1]


def aggregate(
    scan: Scan,
    *aggregates: str,
    by: str | Sequence[str] | dict[str, Condition | Expr | str] | None = None,
    having: Condition | Expr | str | None = None,
    client: Client | None = None,
    part_bytes: int = PART_BYTES,
    **named: str,
) -> Table:
    """The result of `Scan.aggregate`. The groups of every part come to this process."""
    return _rows(scan.aggregate(*aggregates, by=by, having=having, **named), client, part_bytes)[1]


def report(scan: Scan, max_errors: int = 20, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Check:
    """The result of `Scan.check`: the faults of the whole source, and what each rule of its contract found."""
    parts, last_failure = native._split(scan, part_bytes, True, False)
    with _connected(client) as client:
        parts = _aligned(client, parts)
        while True:
            results = run_parts(client, parts, partial(_check, max_errors), max_errors)
            joined = native._rejoin(parts, results.outcomes)
            if joined is None:
                break
            parts = joined
    if results.error is not None:
        raise results.error
    outcomes = results.outcomes + ([last_failure] if last_failure else [])
    return native._merge_checks(scan, parts[0], outcomes, max_errors)


def write(
    scan: Scan,
    folder: str | os.PathLike[str],
    format: str = "csv",
    *,
    client: Client | None = None,
    part_bytes: int = PART_BYTES,
) -> Receipt:
    """Writes the kept rows as part files in name order, in a new folder that appears only when all have succeeded."""
    needs_values = format == "parquet"
    with closing(native._shared_folder(folder)) as shared:
        if native._has_stage(scan):
            receipt, table = _rows(scan, client, part_bytes, needs_values)
            table.scan().write(_part_path(shared.staging(), format, 0), format)
        else:
            receipt = _merged(scan, partial(_write, shared.staging(), format), client, part_bytes, needs_values)[0]
        shared.finish()
    return receipt

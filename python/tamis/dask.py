"""Runs the parts of a scan on `dask.distributed`, with the same bits as one process gives.

Each function takes a `client`, and without one starts a local cluster on loopback for the call. The workers must see
the files at the same paths. Each part runs on one thread, so Dask decides how many cores are used.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster

from ._tamis import Condition, Expr, Part, Receipt, Scan, Summary, Table, format_extension

__all__ = ["aggregate", "count", "run", "summarize", "tally", "write"]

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


def _merged(
    scan: Scan, job: Callable[[Part, int], str], client: Client | None, part_bytes: int
) -> tuple[Receipt, Summary | None, Table | None]:
    parts = [part.with_threads(1) for part in scan.split(part_bytes, aligned=False)]
    with _connected(client) as client:
        parts = Part.align(parts, client.gather(client.map(_probe, parts, pure=False)))
        return scan.merge(client.gather(client.map(job, parts, range(len(parts)), pure=False)))


def _probe(part: Part) -> str:
    return part.probe()


def _count(part: Part, _: int) -> str:
    return part.count()


def _summarize(part: Part, _: int) -> str:
    return part.summarize()


def _tally(key: tuple[str, ...], part: Part, _: int) -> str:
    return part.tally(*key)


def _write(folder: Path, format: str, part: Part, number: int) -> str:
    # Callers look for `.table` here, although such files end in `.txt` elsewhere.
    extension = format if format == "table" else format_extension(format)
    return part.write(folder / f"part-{number:08}.{extension}", format)


def run(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Receipt:
    """Checks and counts the rows, and gives only the receipt."""
    return _merged(scan, _count, client, part_bytes)[0]


def count(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> int:
    """The number of rows kept."""
    return run(scan, client=client, part_bytes=part_bytes).rows


def summarize(scan: Scan, *, client: Client | None = None, part_bytes: int = PART_BYTES) -> Summary:
    """Counts, extremes and exact sums for each selected column."""
    summary = _merged(scan, _summarize, client, part_bytes)[1]
    assert summary is not None
    return summary


def tally(scan: Scan, *key: str, client: Client | None = None, part_bytes: int = PART_BYTES) -> Table:
    """Each key, as it is first seen, and its count. The keys of every part come to this process."""
    table = _merged(scan, partial(_tally, key), client, part_bytes)[2]
    assert table is not None
    return table


def aggregate(
    scan: Scan,
    *aggregates: str,
    by: str | Sequence[str] | dict[str, Condition | Expr | str] | None = None,
    client: Client | None = None,
    part_bytes: int = PART_BYTES,
    **named: str,
) -> Table:
    """The result of `Scan.aggregate`. The groups of every part come to this process."""
    if isinstance(by, dict):
        # Expressions travel to the workers as their text.
        by = {name: str(value) for name, value in by.items()}
    table = _merged(scan, lambda part, _: part.aggregate(*aggregates, by=by, **named), client, part_bytes)[2]
    assert table is not None
    return table


def write(
    scan: Scan,
    folder: str | os.PathLike[str],
    format: str = "csv",
    *,
    client: Client | None = None,
    part_bytes: int = PART_BYTES,
) -> Receipt:
    """Writes the kept rows as part files in name order, in a new folder that appears only when all have succeeded."""
    target = Path(folder).absolute()
    if target.is_file() or (target.exists() and any(target.iterdir())):
        raise FileExistsError(f"{target} is taken; name a folder that is new or empty")
    with tempfile.TemporaryDirectory(prefix=".tamis-", dir=target.parent, ignore_cleanup_errors=True) as outer:
        inner = Path(outer, "parts")
        inner.mkdir()
        receipt = _merged(scan, partial(_write, inner, format), client, part_bytes)[0]
        inner.rename(target)
    return receipt

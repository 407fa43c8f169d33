"""Runs one job on all the parts of a scan, on a Dask cluster.

A failure counts only once all the parts before it have succeeded. The parts after it are stopped at once, and no part
is still running when `run_parts` returns.
"""

from __future__ import annotations

import asyncio
import math
import operator
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass

from distributed import Client, Future, as_completed

from ._errors import Error
from ._parts import Stopper, native
from ._tamis import Part

Job = Callable[[Part, int], str]
"""Gives the outcome of a part, from the part and its number."""

MAX_REMEMBERED_RUNS = 1024


class _RunningParts:
    """The parts that this worker is running. Dask can only cancel a task that has not begun."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.stoppers: dict[Stopper, tuple[str, int]] = {}
        self.first_unwanted: OrderedDict[str, int] = OrderedDict()

    @contextmanager
    def running(self, run: str, number: int, part: Part) -> Iterator[Part]:
        part, stopper = native._stoppable(part)
        with self.changed:
            if number >= self.first_unwanted.get(run, math.inf):
                raise CancelledError
            self.stoppers[stopper] = (run, number)
        try:
            yield part
        finally:
            with self.changed:
                del self.stoppers[stopper]
                self.changed.notify_all()

    def stop(self, run: str, first: int) -> None:
        """Stops the parts of a run from this number on, and waits until they have ended."""

        def unwanted() -> list[Stopper]:
            return [stopper for stopper, (own, number) in self.stoppers.items() if own == run and number >= first]

        with self.changed:
            self.first_unwanted[run] = first
            if len(self.first_unwanted) > MAX_REMEMBERED_RUNS:
                self.first_unwanted.popitem(last=False)
            for stopper in unwanted():
                stopper.stop()
            self.changed.wait_for(lambda: not unwanted())


_running_parts = _RunningParts()


async def _stop(run: str, first: int) -> None:
    await asyncio.to_thread(_running_parts.stop, run, first)


def _deal_keys(run: str, number: int, part: Part, buckets: int, checks: bool) -> list[bytes]:
    with _running_parts.running(run, number, part) as part:
        return native._deal_keys(part, buckets, checks)


def _search_keys(part: Part, max_errors: int, *pieces: bytes) -> list[str]:
    return native._search_keys(part, pieces, max_errors)


def _run_part(run: str, number: int, part: Part, job: Job, *buckets: list[str]) -> tuple[str, bool]:
    if buckets:
        part = native._with_repeats(part, [found[number] for found in buckets])
    with _running_parts.running(run, number, part) as part:
        outcome = job(part, number)
    return outcome, native._is_failure(outcome)


def _exchange_keys(client: Client, run: str, parts: Sequence[Part], max_errors: int | None) -> list[Future]:
    """For each bucket of keys, the rows of each part that repeat one. Keys go only from worker to worker."""
    # Each part sends a piece to each bucket, so more buckets need less memory each, and more tasks.
    buckets = min(len(parts), max(len(client.nthreads()), math.isqrt(len(parts))))
    dealt = [
        client.submit(_deal_keys, run, number, part, buckets, max_errors is not None, pure=False)
        for number, part in enumerate(parts)
    ]
    searches = []
    for bucket in range(buckets):
        pieces = client.map(operator.itemgetter(bucket), dealt, pure=False)
        searches.append(client.submit(_search_keys, parts[0], max_errors or 0, *pieces, pure=False))
    return searches


@dataclass
class Results:
    """The outcomes of the parts in order, up to the first failure, and the exception of the next part if it has one."""

    outcomes: list[str]
    error: Error | None = None


def run_parts(client: Client, parts: Sequence[Part], job: Job, max_errors: int | None = None) -> Results:
    """Runs a job on each part. `max_errors` is given if the job is a check."""
    run = uuid.uuid4().hex
    searches = _exchange_keys(client, run, parts, max_errors) if native._has_unique_keys(parts[0]) else []
    futures = [
        client.submit(_run_part, run, number, part, job, *searches, priority=-number, pure=False)
        for number, part in enumerate(parts)
    ]
    numbers = {future.key: number for number, future in enumerate(futures)}
    outcomes: dict[int, str] = {}
    error = None
    wanted = len(parts)

    def stop_from(first: int) -> None:
        client.cancel(futures[first:])
        client.run(_stop, run, first, on_error="ignore")

    try:
        for future in as_completed(futures, loop=client.loop):
            number = numbers[future.key]
            if number >= wanted:
                continue
            try:
                outcomes[number], has_failed = future.result()
                failure = None
            except Error as caught:
                has_failed, failure = True, caught
            if has_failed:
                wanted, error = number + 1, failure
                stop_from(wanted)
    except BaseException:
        stop_from(0)
        raise
    return Results([outcomes[number] for number in range(wanted) if number in outcomes], error)

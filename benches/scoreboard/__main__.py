"""Times tamis beside Polars and DuckDB, and exits with 1 if a job fails or an answer differs. Linux only."""

import argparse
import ipaddress
import os
import sys
from pathlib import Path

GROUPS = ("everyday", "across", "features", "rust")


def names(text: str) -> list[str]:
    """A list with commas between its items."""
    return text.split(",")


def absolute(text: str) -> Path:
    """A path that still holds after the run has moved to the folder of the tables."""
    return Path(text).resolve()


def loopback(address: str) -> str:
    """HOST:PORT on this machine. The run uploads whole tables, so it takes no other."""
    if not ipaddress.ip_address(address.rpartition(":")[0]).is_loopback:
        raise ValueError(address)
    return address


def parse_options() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser("python -m benches.scoreboard", description=__doc__)
    add = parser.add_argument
    add("data", type=absolute, help="the folder in which the tables are made and kept")
    add("tamis", type=absolute, help="a release build of the command")
    add("--groups", type=names, default=GROUPS[:-1], help=f"some of {','.join(GROUPS)} (default: all but rust)")
    add("--jobs", type=names, default="*", help="only these jobs, as in 'pq_*,sort'")
    add("--only", type=names, help="only these tables, as in films,wages")
    add("--tables", type=absolute, default=absolute(__file__).with_name("tables.toml"), help="another list of tables")
    add("--threads", type=int, default=2, help="the cores that every engine gets (default: %(default)s)")
    add("--megabytes", type=float, default=100, help="the size of each table as CSV (default: %(default)s)")
    add("--runs", type=int, default=3, help="the most runs of a job on each engine (default: %(default)s)")
    add("--s3", type=loopback, metavar="127.0.0.1:PORT", help="an S3 server that takes any keys; adds to the features")
    add("--mean", type=float, default=0, help="also fail if the mean ratio of a group is less")
    add("--each", type=float, default=0, help="also fail if the ratio of a job is less")
    add("--write", action="store_true", help="write the results of these groups to docs/performance.md")
    options = parser.parse_args()
    if not set(options.groups) <= set(GROUPS):
        parser.error(f"--groups takes some of {','.join(GROUPS)}")
    if options.write and options.jobs != ["*"]:
        parser.error("--write needs every job of a group; use --groups in place of --jobs")
    if not 1 <= options.threads <= len(os.sched_getaffinity(0)):
        parser.error("--threads must be from 1 to the number of cores")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def main() -> int:
    """Limits the cores, and runs the jobs."""
    options = parse_options()
    os.environ["POLARS_MAX_THREADS"] = str(options.threads)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    # The engines start their threads when they are imported, so this must come after the limits.
    from .run import run

    return 0 if run(options) else 1


if __name__ == "__main__":
    sys.exit(main())

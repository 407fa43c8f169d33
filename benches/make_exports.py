#!/usr/bin/env python3
"""Generate CSV files as R, pandas, Excel and databases write them.

    make_exports.py OUT_DIR [--real DIR] [--megabytes N]

The values are made up, from a fixed seed. With --real, each public file in DIR (see docs/performance.md) is also
written, with its rows repeated to the same size. Needs numpy, polars and pyarrow.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from make_data import EPOCH_2024_MS, SEED, Rng, dates, pick, with_missing

AIRPORTS = "ATL ORD LAX BOS MCO CLT SFO FLL MIA DCA DTW DFW RDU TPA DEN IAH".split()
CARRIERS = "UA AA B6 DL EV MQ US WN VX FL AS 9E".split()
CITIES = "München Köln Zürich Kraków Łódź Malmö São_Paulo Αθήνα Москва 東京 Paris Lyon Wien".split()
PRODUCTS = ["Desk", "Chair, black", "Lamp", "Monitor arm", "Cable", "Keyboard", "Shelf", "Whiteboard"]

# The row of the first missing value in the files that have it late. No engine samples so far.
LATE_ROW = 200_000


def instants(rng: Rng, n: int, step_micros: int) -> pl.Series:
    """Rising times in 2024, each a multiple of `step_micros`."""
    micros = EPOCH_2024_MS * 1000 + np.cumsum(rng.integers(1, 9_000_000, n))
    return pl.Series(micros // step_micros * step_micros).cast(pl.Datetime("us"))


def uuids(rng: Rng, n: int) -> pl.Series:
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[rng.integers(0, 16, (n, 36))]
    digits[:, [8, 13, 18, 23]] = ord("-")
    return pl.Series(digits.view("S36").ravel()).cast(pl.String)


def r_flights(rng: Rng, n: int) -> pl.DataFrame:
    """`write.csv`: row names, every text in quotes, short numbers, and NA from the first rows."""
    return pl.DataFrame(
        {
            "row": pl.Series(1 + np.arange(n)).cast(pl.String),
            "year": np.full(n, 2013),
            "month": rng.integers(1, 13, n),
            "day": rng.integers(1, 29, n),
            "dep_time": with_missing(rng, rng.integers(1, 2400, n), 0.03),
            "dep_delay": with_missing(rng, rng.exponential(20, n).astype(int) - 10, 0.03),
            "arr_time": with_missing(rng, rng.integers(1, 2400, n), 0.03),
            "arr_delay": with_missing(rng, rng.exponential(30, n).astype(int) - 25, 0.03),
            "carrier": pick(rng, CARRIERS, n),
            "flight": rng.integers(1, 6000, n),
            "origin": pick(rng, ["EWR", "JFK", "LGA"], n),
            "dest": with_missing(rng, pick(rng, AIRPORTS, n), 0.01),
            "air_time": with_missing(rng, rng.integers(20, 600, n), 0.03),
            "distance": rng.integers(80, 5000, n),
            "hour": rng.integers(0, 24, n),
            "minute": rng.integers(0, 60, n),
        }
    )


def answers(rng: Rng, n: int) -> pl.DataFrame:
    """Twelve columns of one to four digits, with no missing value before `LATE_ROW`."""
    columns = {}
    for index in range(12):
        values = pl.Series(rng.integers(0, 10 ** (1 + index % 4), n))
        missing = np.flatnonzero(rng.random(n) < 0.02)
        columns[f"q{index}"] = values.scatter(missing[missing >= LATE_ROW], None)
    return pl.DataFrame(columns)


def pandas_log(rng: Rng, n: int) -> pl.DataFrame:
    """`to_csv`: an index, whole numbers as floats, True and False, and text that is not ASCII."""
    return pl.DataFrame(
        {
            "index": np.arange(n),
            "time": instants(rng, n, 1_000_000).dt.to_string("%Y-%m-%d %H:%M:%S"),
            "city": pick(rng, CITIES, n),
            "visits": with_missing(rng, rng.integers(0, 300, n).astype(float), 0.05),
            "rate": rng.random(n),
            "score": with_missing(rng, rng.normal(0, 2, n).round(2), 0.05),
            "member": pick(rng, ["True", "False"], n),
        }
    )


def orders(date_format: str) -> Callable[[Rng, int], pl.DataFrame]:
    def make(rng: Rng, n: int) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "ordered": dates(np.sort(rng.integers(18_262, 20_089, n))).dt.to_string(date_format),
                "city": pick(rng, CITIES, n),
                "product": pick(rng, PRODUCTS, n),
                "units": rng.integers(1, 200, n),
                "price": (rng.random(n) * 900).round(2),
                "discount": with_missing(rng, rng.integers(1, 40, n) / 100, 0.6),
                "paid": pick(rng, ["TRUE", "FALSE"], n),
                "at": instants(rng, n, 1_000_000).dt.to_string("%H:%M:%S"),
            }
        )

    return make


def payments(rng: Rng, n: int) -> pl.DataFrame:
    """A table with a UUID, and with instants whose trailing zeros are dropped, as PostgreSQL prints them."""
    created = instants(rng, n, 1).dt.to_string("%Y-%m-%d %H:%M:%S%.6f").str.replace(r"\.?0*$", "")
    return pl.DataFrame(
        {
            "id": 1 + np.arange(n),
            "token": uuids(rng, n),
            "created": created + "+00",
            "status": pick(rng, ["paid", "open", "void", "refunded"], n),
            "amount": with_missing(rng, (rng.exponential(80, n)).round(2), 0.02),
            "retries": with_missing(rng, rng.integers(0, 4, n), 0.3),
            "live": pick(rng, ["t", "f"], n),
        }
    )


def accounts(rng: Rng, n: int) -> pl.DataFrame:
    """A table to write with every value in quotes, and a bare NULL."""
    return pl.DataFrame(
        {
            "id": 1 + np.arange(n),
            "country": pick(rng, ["DE", "FR", "US", "JP", "BR"], n),
            "city": with_missing(rng, pick(rng, CITIES, n), 0.1),
            "age": with_missing(rng, rng.integers(18, 90, n), 0.1),
            "balance": (rng.normal(500, 900, n)).round(2),
            "opened": with_missing(rng, dates(rng.integers(15_000, 20_000, n)), 0.05),
            "active": rng.integers(0, 2, n),
        }
    )


def sparse(rng: Rng, n: int) -> pl.DataFrame:
    """Sixty columns in which nine fields of ten are empty."""
    kinds: list[Callable[[], pl.Series | np.ndarray]] = [
        lambda: rng.integers(0, 500, n),
        lambda: rng.normal(5, 2, n).round(1),
        lambda: pick(rng, ["low", "high", "ok"], n),
    ]
    columns = {f"m{index}": with_missing(rng, kinds[index % 3](), 0.9) for index in range(60)}
    return pl.DataFrame({"id": np.arange(n)} | columns)


@dataclass(frozen=True)
class Export:
    make: Callable[[Rng, int], pl.DataFrame]
    row_bytes: int  # about; it sets the number of rows
    options: dict[str, Any] = field(default_factory=dict)


EXCEL = {"line_terminator": "\r\n", "include_bom": True}
EXPORTS = {
    "r_flights": Export(r_flights, 70, {"quote_style": "non_numeric", "null_value": "NA"}),
    "late_na": Export(answers, 40, {"null_value": "NA"}),
    "late_null": Export(answers, 41, {"null_value": "NULL", "separator": "\t"}),
    "pandas_log": Export(pandas_log, 72),
    "excel_europe": Export(orders("%d.%m.%Y"), 56, EXCEL | {"separator": ";", "decimal_comma": True}),
    "excel_us": Export(orders("%-m/%-d/%Y"), 55, EXCEL),
    "database": Export(payments, 93, {"null_value": "\\N"}),
    "all_quoted": Export(accounts, 54, {"quote_style": "non_numeric", "null_value": "NULL"}),
    "sparse": Export(sparse, 85),
}


def write_export(name: str, out_dir: Path, size: int) -> None:
    export = EXPORTS[name]
    frame = export.make(np.random.default_rng([SEED, *name.encode()]), size // export.row_bytes)
    if name == "all_quoted":
        frame = frame.cast(pl.String)
    frame.write_csv(out_dir / f"{name}.csv", **export.options)


def write_repeated(source: Path, out_dir: Path, size: int) -> None:
    header, line_end, body = source.read_bytes().partition(b"\n")
    if not body.endswith(b"\n"):
        body += b"\r\n" if header.endswith(b"\r") else b"\n"
    (out_dir / f"{source.stem}.csv").write_bytes(header + line_end + body * (size // len(body) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate CSV files as other programs write them.")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--real", type=Path, help="a folder of public files to repeat")
    parser.add_argument("--megabytes", type=int, default=200)
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    size = args.megabytes * 10**6
    for name in EXPORTS:
        write_export(name, args.out_dir, size)
    for source in sorted(args.real.glob("*.?sv")) if args.real else []:
        write_repeated(source, args.out_dir, size)


if __name__ == "__main__":
    main()

"""Writes `hot_functions.txt`: the functions that the usual commands call, which `build.rs` has linked together.

Run it on a release build when much has been renamed. It needs Valgrind and `nm`:

    python -m benches.hot_functions target/release/tamis
"""

import datetime
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

LIST = Path(__file__).parent.parent / "hot_functions.txt"

# Enough for several threads, and for pages of Parquet that are read in pieces.
ROWS = 40_000

# A name that so many functions share is generic. Most of those are not called, so they come last, and those that are
# called are listed with their hashes too. That finds them until the compiler or a dependency changes.
MIN_GENERIC_COPIES = 3

COMMANDS = [
    ["count", "-w", "price > 50"],
    ["count", "-w", "n > 5 and kind = 'east'"],
    ["count", "-w", "lower(kind) = 'west' or substr(kind, 2, 2) = 'as' or kind ilike '%th%'"],
    ["count", "-w", "name like '%7%' or lower(kind) = 'west' or substr(name, 2, 2) = 'am'"],
    ["count", "-w", "price < prev(price) or n = prev(n)"],
    ["count", "-w", "sqrt(price) + n * 2 > 9"],
    ["filter", "-w", "price > 50", "-o", "out.csv"],
    ["filter", "--add", "z = price / (n + 1)", "-s", "id,z", "-o", "out.parquet"],
    ["aggregate", "--by", "kind", "--agg", "count(), mean(price), sum(n)", "-o", "out.csv"],
    ["tally", "--by", "kind", "-o", "out.csv"],
    ["aggregate", "--by", "kind", "--agg", "median(price), count_distinct(name), std(price)", "-o", "out.csv"],
    ["unique", "-s", "kind,n", "-o", "out.csv"],
    ["filter", "--add", "z = upper(kind)", "-s", "id,z", "-o", "out.csv"],
    ["filter", "--sort", "price desc", "--limit", "10", "-o", "out.csv"],
]


def table() -> Iterator[str]:
    """The lines of a CSV file with the usual kinds of column."""
    chance = random.Random(0)
    yield "id,n,price,kind,name,day\n"
    for row in range(ROWS):
        count = chance.choice(["", *map(str, range(20))])
        kind = chance.choice(["north", "east", "south", "west"])
        day = datetime.date(2020, 1, 1) + datetime.timedelta(row // 50)
        yield f'{row},{count},{100 * chance.random():.2f},{kind},"name, {chance.randrange(10**6)}",{day}\n'


def pattern_of(symbol: str) -> str:
    """A symbol with wildcards for its hashes, which depend on the compiler."""
    symbol = re.sub(r"\.llvm\.\d+$", "", symbol)
    symbol = re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", symbol)


def called_by(line: list[str], folder: Path) -> Iterator[str]:
    """The symbols of the functions that a command calls."""
    flags = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--callgrind-out-file=calls"]
    subprocess.run(["valgrind", *flags, *line], cwd=folder, check=True, capture_output=True)
    yield from re.findall(r"^fn=([^'\n]+)", (folder / "calls").read_text(), re.MULTILINE)


def main(command: str) -> None:
    """Writes the list for the command at this path."""
    symbols = subprocess.run(["nm", "--defined-only", command], check=True, capture_output=True, text=True).stdout
    copies = Counter(pattern_of(line.split()[-1]) for line in symbols.splitlines())

    def is_generic(pattern: str) -> bool:
        return copies[pattern] >= MIN_GENERIC_COPIES and "avx" not in pattern

    first_use: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.csv").write_text("".join(table()))
        subprocess.run([command, "filter", "in.csv", "-o", "in.parquet"], cwd=folder, check=True)
        lines = [
            [command, action, source, *flags] for action, *flags in COMMANDS for source in ("in.parquet", "in.csv")
        ]
        for number, line in enumerate(lines):
            for symbol in called_by(line, folder):
                pattern = pattern_of(symbol)
                first_use.setdefault(pattern, number)
                if is_generic(pattern):
                    exact = symbol.partition(".llvm.")[0] + "*"
                    copies[exact] = 1
                    first_use.setdefault(exact, number)
                # Valgrind has no AVX-512.
                first_use.setdefault(pattern.replace("4avx217h", "6avx51217h"), number)

    def place(pattern: str) -> tuple[bool, bool, int, str]:
        return "4avx217h" in pattern, is_generic(pattern), first_use[pattern], pattern

    patterns = sorted((pattern for pattern in first_use if pattern in copies), key=place)
    LIST.write_text("\n".join(patterns) + "\n")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))

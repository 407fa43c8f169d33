"""Random conditions keep the same rows as in DuckDB. `TAMIS_DIFFERENTIAL=10000` sets the number of cases.

What differs on purpose is listed in docs/conditions.md, and is not generated here.
"""

import os
import random

import duckdb
import pytest
import tamis

CASES = int(os.environ.get("TAMIS_DIFFERENTIAL", 400))
CASES_PER_FILE = 50
NUMBERS = ["0", "1", "-1", "2", "7", "100", "-100", "0.5", "-0.25", "2.5", "99.75"]
TEXTS = ["''", "'a'", "'ab'", "'abcdefgh'", "'abcdefghi'", "'A'", "'é'", "'a,b'", "'it''s'", "'say \"x\"'", "' a'"]
# For each column: its type here, its type there, the values that it holds, and what it is compared with.
COLUMNS = {
    "i": (
        "Int64",
        "BIGINT",
        [*NUMBERS[:7], "9007199254740993", "-9223372036854775807"],
        [*NUMBERS, "9007199254740992"],
    ),
    "j": ("Int32", "INTEGER", NUMBERS[:7], NUMBERS),
    "x": ("Float64", "DOUBLE", [*NUMBERS, "0.1", "1e300"], [*NUMBERS, "0.1", "1e299"]),
    "m": ("Decimal(9,2)", "DECIMAL(9,2)", NUMBERS, [*NUMBERS, "0.499"]),
    "s": ("String", "VARCHAR", TEXTS, TEXTS),
    "t": ("String", "VARCHAR", TEXTS, TEXTS),
    "b": ("Bool", "BOOLEAN", ["true", "false"], ["true", "false"]),
    "d": ("Date", "DATE", *[[f"DATE '{day}'" for day in ("1969-12-31", "2024-02-29", "2024-03-01")]] * 2),
    "w": (
        "LocalDateTime",
        "TIMESTAMP",
        *[[f"TIMESTAMP '2024-03-01 00:00:00{part}'" for part in ("", ".000001", ".5")]] * 2,
    ),
}
PAIRS = [("i", "j"), ("j", "x"), ("m", "j"), ("s", "t"), ("d", "w"), ("x", "x")]


def condition(rng, depth):
    if depth and rng.random() < 0.7:
        word = rng.choice(["and", "or", "not"])
        terms = [condition(rng, depth - 1) for _ in range(rng.randint(2, 3))]
        return f"(not {terms[0]})" if word == "not" else "(" + f" {word} ".join(terms) + ")"
    name, maybe_not = rng.choice(list(COLUMNS)), rng.choice(["", "not "])
    a, b, c = (rng.choice(COLUMNS[name][3]) for _ in range(3))
    operator = rng.choice(["=", "<>", "<", "<=", ">", ">="])
    tests = [
        f"{name} is {maybe_not}null",
        f"{name} {maybe_not}in ({a}, {b}, {c})",
        f" {operator} ".join(rng.choice(PAIRS)),
    ]
    tests += (
        [name]
        if name == "b"
        else [f"{name} {operator} {a}", f"{a} {operator} {name}", f"{name} {maybe_not}between {a} and {b}"]
    )
    if name in "st":
        tests += [
            f"{name} {maybe_not}{rng.choice(['like', 'ilike'])} '{''.join(rng.choices('%%_aAé', k=rng.randint(0, 3)))}'"
        ] * 2
    return f"({rng.choice(tests)})"


@pytest.mark.parametrize("seed", range(CASES // CASES_PER_FILE))
def test_duckdb_keeps_the_same_rows(seed, tmp_path):
    rng, db = random.Random(seed), duckdb.connect()
    db.execute(f"create table t (n BIGINT, {', '.join(f'{name} {kinds[1]}' for name, kinds in COLUMNS.items())})")
    rows = [[f"CAST({rng.choice([*kinds[2], 'null'])} AS {kinds[1]})" for kinds in COLUMNS.values()] for _ in range(60)]
    db.execute("insert into t values " + ", ".join(f"(0, {', '.join(row)})" for row in rows))
    # Sorted copies give the row groups statistics that decide.
    number, copies = f"row_number() over (order by {rng.choice(list(COLUMNS))})", rng.choice([1, 90])
    db.execute(f"create table u as select t.* replace ({number} as n) from t, range({copies}) order by n")
    if seed % 2:
        db.execute(f"copy u to '{tmp_path}/a.parquet' (row_group_size 2048)")
        scan = tamis.scan(tmp_path / "a.parquet")
    else:
        db.execute(f"copy u to '{tmp_path}/a.csv'")
        scan = tamis.scan(
            tmp_path / "a.csv",
            strict=True,
            schema="n: Int64\n" + "".join(f"{name}: {kinds[0]}?\n" for name, kinds in COLUMNS.items()),
        )
    for text in (condition(rng, rng.randint(0, 3)) for _ in range(CASES_PER_FILE)):
        wanted = [n for (n,) in db.execute(f"select n from u where {text} order by n").fetchall()]
        assert scan.filter(text).select("n").collect().column("n") == wanted, text

"""Other forms of a table, for the jobs of `features`. Each is made when a job first needs it."""

import gzip
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .job import Source
from .tables import Table, copy, csv_source, jsonl_source, make_once, parquet_source, sampled

FILES_IN_FOLDER = 200
ROWS_IN_WORKBOOK = 500_000


def made(source: Source, write: Callable[[Path], object]) -> Source:
    """The source, with the way to make it."""
    return replace(source, prepare=lambda: make_once(source.path, write))


def rows(table: Table) -> pl.DataFrame:
    """The whole table, in memory."""
    return parquet_source(table).polars().collect()


def compressed(table: Table, extension: str) -> Source:
    """The CSV file as one stream of "gz" or "zst", at the usual level of each."""

    def write(path: Path) -> None:
        text = Path(csv_source(table).path).read_bytes()
        path.write_bytes(gzip.compress(text, 6) if extension == "gz" else pa.Codec("zstd", 3).compress(text))

    return made(csv_source(table, f"csv.{extension}"), write)


def zipped(table: Table) -> Source:
    """The CSV file in a zip archive. DuckDB reads none, and Polars is given the unpacked bytes."""
    path = f"{table.name}.zip"
    csv = csv_source(table)

    def write(to: Path) -> None:
        with zipfile.ZipFile(to, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(csv.path)

    def scan() -> pl.LazyFrame:
        with zipfile.ZipFile(path) as archive:
            return pl.scan_csv(archive.read(csv.path), schema=csv.polars().collect_schema(), null_values=csv.missing)

    return made(Source(path, None, scan), write)


def workbook(table: Table) -> Source:
    """The first rows as a workbook, which is slow to write. DuckDB needs an extension to read one."""
    path = f"{table.name}.xlsx"
    source = Source(path, None, lambda: pl.read_excel(path).lazy())
    return made(source, lambda to: rows(table).head(ROWS_IN_WORKBOOK).write_excel(to))


def json_array(table: Table) -> Source:
    """Every third row, as one JSON array."""
    path = f"{table.name}.json"
    source = Source(path, f"read_json('{path}')", lambda: pl.read_json(path, infer_schema_length=None).lazy())
    return made(source, lambda to: rows(table).gather_every(3).write_json(to))


def european(table: Table) -> Source:
    """CSV with semicolons, decimal commas and CRLF. Only the peers are told."""
    path = f"{table.name}.european.csv"
    scan = sampled(lambda rows: pl.scan_csv(path, separator=";", decimal_comma=True, infer_schema_length=rows))
    source = Source(path, f"read_csv('{path}', delim = ';', decimal_separator = ',')", scan)
    return made(source, lambda to: rows(table).write_csv(to, separator=";", decimal_comma=True, line_terminator="\r\n"))


def scientific(table: Table) -> Source:
    """CSV in which every number is a float with an exponent, as NumPy and Fortran write them."""
    path = f"{table.name}.scientific.csv"
    source = Source(path, f"read_csv('{path}')", sampled(lambda rows: pl.scan_csv(path, infer_schema_length=rows)))

    def write(to: Path) -> None:
        floats = rows(table).with_columns(pl.selectors.numeric().cast(pl.Float64))
        floats.write_csv(to, float_scientific=True, float_precision=6)

    return made(source, write)


def quoted(table: Table) -> Source:
    """CSV with every value in quotes."""
    options = f"(force_quote *, nullstr '{table.missing or ''}')"
    return made(csv_source(table, "quoted.csv"), copy(f"from '{table.name}.parquet'", options))


def later(table: Table) -> Source:
    """Three columns of every second row, where a fifth of those have another x."""
    changed = f"{table.x} + (row % 10 = 0)::int as {table.x}"
    query = f"select row, {table.text}, {changed} from '{table.name}.parquet' where row % 2 = 0"
    return made(csv_source(table, "later.csv"), copy(query, f"(nullstr '{table.missing or ''}')"))


def prices(table: Table, count: int) -> Source:
    """A price for each id below `count`, to look rows up in."""
    query = f"select range as id, range % 997 as price from range({count})"
    return made(csv_source(table, f"prices_{count}.csv"), copy(query))


def nested(table: Table) -> Source:
    """JSON Lines with all but the first column in an inner object, `item`."""
    query = f"select row, struct_pack(*columns(* exclude row)) as item from '{table.name}.parquet' where row % 3 = 0"
    return made(jsonl_source(table, "nested.jsonl"), copy(query))


def by_polars(table: Table) -> Source:
    """Parquet as Polars writes it by default, with zstd."""
    return made(parquet_source(table, "polars.parquet"), lambda path: rows(table).write_parquet(path))


def by_pyarrow(table: Table) -> Source:
    """Parquet as PyArrow writes it by default."""
    original = parquet_source(table).path
    return made(parquet_source(table, "pyarrow.parquet"), lambda path: pq.write_table(pq.read_table(original), path))


def partitioned(table: Table) -> Source:
    """A folder of Parquet files, with the column `part` in their paths."""
    folder = f"{table.name}.parts"
    query = f"select *, row % {FILES_IN_FOLDER} as part from '{table.name}.parquet'"
    source = Source(folder, f"'{folder}/*/*.parquet'", lambda: pl.scan_parquet(folder))
    return made(source, copy(query, "(format parquet, partition_by part, overwrite)"))


def drifting(table: Table, extension: str) -> Source:
    """A folder of "csv" or "parquet" files. Each has x, and lacks one of the other columns."""
    folder = f"{table.name}.drifting-{extension}"

    def write(path: Path) -> None:
        path.mkdir(exist_ok=True)
        whole = rows(table)
        others = [column for column in whole.columns if column != table.x]
        for number, piece in enumerate(whole.iter_slices(len(whole) // FILES_IN_FOLDER + 1)):
            piece = piece.drop(others[number % len(others)])
            write_piece = piece.write_csv if extension == "csv" else piece.write_parquet
            write_piece(path / f"{number:03}.{extension}")

    def scan() -> pl.LazyFrame:
        scan_file = pl.scan_csv if extension == "csv" else pl.scan_parquet
        return pl.concat([scan_file(file) for file in sorted(Path(folder).iterdir())], how="diagonal_relaxed")

    return made(Source(folder, f"read_{extension}('{folder}/*', union_by_name = true)", scan), write)

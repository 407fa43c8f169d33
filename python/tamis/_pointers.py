"""Tells those who know Polars or pandas what tamis calls the method that they have asked for."""

from collections.abc import Callable
from typing import NoReturn

from ._tamis import Expr, Scan

_OF_SCAN = {
    "with_columns with_column assign": "add_column(name, value)",
    "where query": "filter(condition)",
    "drop": "drop_columns(names)",
    "drop_nulls dropna": "drop_missing()",
    "fill_null fillna": "fill_missing(column, value)",
    "groupby agg": "aggregate(aggregates, by=key)",
    "drop_duplicates": "unique(key)",
    "sort_values order_by": "sort(keys)",
    "merge": "reference(name, table).join(name, on=key)",
    "with_row_index": "add_column(name, tamis.row_number())",
    "sink_csv sink_parquet write_csv write_parquet to_csv to_parquet": "write(path)",
}

_OF_EXPR = {
    "is_null isnull isna": "is_missing()",
    "is_not_null notnull notna": "is_present()",
    "fill_null fillna": "coalesce(value)",
    "shift lag over": "prev(by=key)",
    "diff": "value - value.prev()",
    "astype": 'cast("Int64")',
    "isin": "is_in(values)",
    "is_between": "between(least, most)",
    "alias": "Scan.add_column(name, value)",
    "str": "the method itself, as in lower() or extract(pattern)",
    "dt": "the method itself, as in year() or format_time(format)",
    "sum mean min max count": 'an aggregate as text, as in Scan.aggregate("sum(x)")',
}


def _refusal(pointers: dict[str, str]) -> Callable[[object, str], NoReturn]:
    ours = {name: advice for names, advice in pointers.items() for name in names.split()}

    def refuse(self: object, name: str) -> NoReturn:
        advice = f"; use {ours[name]}" if name in ours else ""
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'{advice}", name=name, obj=self)

    return refuse


def add_pointers() -> None:
    for owner, pointers in [(Scan, _OF_SCAN), (Expr, _OF_EXPR)]:
        setattr(owner, "__getattr__", _refusal(pointers))  # noqa: B010

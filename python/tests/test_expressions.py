"""Expressions, added columns and other tables."""

import datetime
from pathlib import Path

import pytest
import tamis
from tamis import Condition, Expr, col


@pytest.fixture
def orders(tmp_path: Path) -> tamis.Scan:
    path = tmp_path / "orders.csv"
    path.write_text("id,qty,price,total,at\n1,3,0.1,0.3,2024-06-30T22:30:00Z\n2,2,0.1,0.3,2024-06-30T12:00:00Z\n")
    return tamis.scan(path)


@pytest.mark.parametrize(
    ("built", "text"),
    [
        (abs(col("a") - col("b")) > 2, "abs(a - b) > 2"),
        (1 / -col("a") % 3 == col("b").round(2), "1 / -a % 3 = round(b, 2)"),
        (col("a").coalesce(col("b"), 0).between(col("c"), 5), "coalesce(a, b, 0) between c and 5"),
        (tamis.if_else("a > 1", "x", None).is_missing(), "if(a > 1, 'x', null) is missing"),
        (~(col("a") > 1).is_true(), "(a > 1) is not true"),
        (Expr("a + b").in_table("t", "id"), "a + b in t(id)"),
        (tamis.in_table([col("a"), col("b")], "t", ["x", "y"]), "(a, b) in t(x, y)"),
        (col("a") - col("b") > datetime.timedelta(seconds=2), "a - b > 2000000@us"),
    ],
)
def test_built_conditions_equal_parsed_ones(built: Condition, text: str) -> None:
    assert built == Condition(text)
    assert repr(built) == text


def test_columns_are_added_renamed_and_dropped(orders: tamis.Scan) -> None:
    scan = orders.add_column("cost", col("qty") * col("price")).add_column("is_right", "cost = total")
    table = scan.drop_columns("*t*").rename({"id": "order"}).add_column("paid", col("cost")).collect()
    assert table.column("order") == [1, 2]
    assert table.column("paid") == [0.3, 0.2]
    assert scan.filter(col("is_right")).count() == 1


def test_a_zone_and_a_table_are_supplied_by_the_scan(orders: tamis.Scan) -> None:
    july = orders.filter(col("at").month() == 7)
    with pytest.raises(tamis.Error, match="time_zone"):
        july.count()
    others = orders.reference("july", july.time_zone("Europe/Paris")).filter("id not in july(id)")
    assert others.collect().column("id") == [2]

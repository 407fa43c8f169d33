"""Contracts in Python, and Table Schemas beside the `frictionless` package."""

import json
import random
from pathlib import Path
from typing import Any

import frictionless
import pytest
import tamis

# A field, and the texts from which its cells are drawn.
FIELDS: list[tuple[dict[str, Any], list[str]]] = [
    ({"type": "integer", "constraints": {"minimum": 0}}, ["0", "7", "+3", "-1", "1.5", "x"]),
    ({"type": "integer", "constraints": {"required": True, "enum": [1, 2]}}, ["1", "2", "3"]),
    ({"type": "number", "constraints": {"maximum": 2.5}}, ["2.5", "2.51", "-1e3", "two"]),
    ({"type": "boolean"}, ["true", "False", "1", "0", "yes"]),
    ({"type": "string", "constraints": {"pattern": "[A-Z]\\d"}}, ["A1", "B22", "a1"]),
    ({"type": "string", "constraints": {"minLength": 2, "maxLength": 3}}, ["é", "ééé", "abcd"]),
    ({"type": "date"}, ["2024-02-29", "2023-02-29", "29/02/2024"]),
    (
        {"type": "date", "format": "%d/%m/%Y", "constraints": {"maximum": "01/06/2024"}},
        ["01/06/2024", "02/06/2024", "13/13/2020"],
    ),
]


def test_a_report_counts_each_rule(tmp_path: Path) -> None:
    path = tmp_path / "data.csv"
    path.write_text("id,age\n1,40\n2,-4\n1,\n")
    contract = tamis.Contract().rule("born", tamis.col("age") >= 0).unique("id")
    report = tamis.scan(path).contract(contract).report()
    assert (report.passed, report.failed_rows) == (False, 2)
    assert [rule["records"] for rule in json.loads(report.to_json())["rules"]] == [[3], [4]]
    with pytest.raises(tamis.DataError, match="born"):
        tamis.scan(path).contract(contract).count()


@pytest.mark.parametrize("seed", range(40))
def test_the_failing_rows_are_those_of_frictionless(tmp_path: Path, seed: int) -> None:
    rng = random.Random(seed)
    chosen = rng.sample(FIELDS, 2)
    fields = [{"name": "id", "type": "integer"}]
    fields += [{"name": f"c{place}", **field} for place, (field, _) in enumerate(chosen)]
    schema = {"fields": fields, "missingValues": ["", "-"], "primaryKey": ["id"]}
    rows = [[str(n), *(rng.choice([*texts, "", "-"]) for _, texts in chosen)] for n in range(40)]
    rows += rng.sample(rows, 5)
    path = tmp_path / "data.csv"
    path.write_text("id,c0,c1\n" + "".join(",".join(row) + "\n" for row in rows))

    resource = frictionless.Resource(
        path.name, basepath=str(tmp_path), schema=frictionless.Schema.from_descriptor(schema)
    )
    expected = {number for (number,) in resource.validate().flatten(["rowNumber"])}
    report = tamis.scan(path).contract(tamis.Contract(json.dumps(schema))).report(1000)
    assert {error["record"] for error in json.loads(report.to_json())["errors"]} == expected


def test_no_output_replaces_the_schema_file(tmp_path):
    schema = tmp_path / "a.schema"
    schema.write_text("n: Int64\n")
    (tmp_path / "a.csv").write_text("n\n1\n")
    scan = tamis.scan(tmp_path / "a.csv", schema=schema)
    for write in (scan.write, scan.save, lambda path: scan.with_options(rejects=path).count()):
        with pytest.raises(tamis.UsageError):
            write(schema)
    assert schema.read_text() == "n: Int64\n"

"""The result of `Scan.check`."""

from typing import Any

from ._errors import Error
from ._tamis import Check


class Faults(list[Error]):
    """The first faults of a source, as exceptions that have not been raised, and the totals.

    It is a list, so it is empty, and false, if the source has passed.
    """

    passed: bool
    """Whether there is no fault, and no row fails a rule."""
    rows: int
    """The records of data that were read, sound or not."""
    faults: int
    """The number of faults, listed or not."""
    faulty_records: int
    """The records that have at least one fault."""
    failed_rows: int
    """The rows that fail at least one rule."""
    columns: dict[str, int]
    """Each column that has faults, and how many."""
    rules: dict[str, dict[str, int]]
    """For each rule, the rows that `passed`, that `failed`, and for which it is `unknown`."""
    report: Check
    """The whole report, which can be saved as JSON or as HTML."""

    def __init__(self, report: Check) -> None:
        super().__init__(report.errors)
        self.passed = report.passed
        self.rows = report.rows
        self.faults = report.faults
        self.faulty_records = report.faulty_records
        self.failed_rows = report.failed_rows
        self.columns = report.columns
        self.rules = report.rules
        self.report = report

    def __repr__(self) -> str:
        errors = "".join(str(error).removesuffix(f" ({error.hint})") + "\n" for error in self)
        return f"{errors}\n{self.report!r}".strip()

    def _repr_html_(self) -> str:
        return self.report.to_html()

    def __reduce__(self) -> tuple[Any, ...]:
        # A report cannot be pickled, but the errors can.
        return list, (list(self),)

"""The comparison of answers accepts what a job leaves open, and nothing else."""

from typing import Any

import polars as pl
import pytest

from .answers import difference
from .job import Command, Job, Source

PEER = pl.DataFrame({"key": ["a", "a", "b"], "n": [1, 2, None], "x": [0.1, 0.2, 0.3]})
ROUNDED = PEER.with_columns(x=pl.Series([0.1, 0.2, 0.1 + 0.2]))
OTHER_TIE = PEER.with_columns(n=pl.Series([1, 7, None]))

# Each case: our answer, what the job says of its answer, and whether the two agree.
CASES: dict[str, tuple[pl.DataFrame, dict[str, Any], bool]] = {
    "any order": (PEER.reverse(), {}, True),
    "numbers as text": (PEER.cast(pl.String), {}, True),
    "ties in another order": (PEER[[1, 0, 2]], {"order": ("key",)}, True),
    "keys in another order": (PEER.reverse(), {"order": ("key",)}, False),
    "a lost row": (PEER.head(2), {}, False),
    "a lost column": (PEER.drop("x"), {}, False),
    "a row in place of another": (PEER[[0, 0, 2]], {}, False),
    "values in the wrong rows": (PEER.with_columns(pl.col("x").reverse()), {"inexact": ("x",)}, False),
    "zero for a missing value": (PEER.fill_null(0), {"inexact": ("n",)}, False),
    "a fraction for an integer": (PEER.with_columns(pl.col("n") + 0.25), {}, False),
    "rounding in a copied float": (ROUNDED, {}, False),
    "rounding in a computed float": (ROUNDED.reverse(), {"inexact": ("x",)}, True),
    "more than rounding": (PEER.with_columns(pl.col("x") + 1e-6), {"inexact": ("x",)}, False),
    "another row of a tie that is cut": (OTHER_TIE, {"order": ("key",), "cuts_ties": True}, True),
    "another row in a whole sort": (OTHER_TIE, {"order": ("key",)}, False),
}


@pytest.mark.parametrize("case", CASES)
def test_answers_differ_only_as_the_job_allows(case: str) -> None:
    ours, settings, agrees = CASES[case]
    job = Job(case, "Tests", Source("", None, PEER.lazy), Command([]), "", **settings)
    assert (difference(job, ours, PEER, PEER.schema) is None) == agrees

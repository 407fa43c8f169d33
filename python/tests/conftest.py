"""What many tests share."""

import shutil
from pathlib import Path

import pytest
import tamis

ROOT = Path(__file__).parents[2]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """Works in a new folder that has a copy of `examples/`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "examples"


@pytest.fixture
def visits(examples):
    return tamis.scan("examples/visits.csv")


@pytest.fixture
def notes(capsys):
    """Turns notes on, and gives a function that returns those that were printed since its last call."""
    tamis.set_quiet(False)
    yield lambda: capsys.readouterr().err
    tamis.set_quiet(None)

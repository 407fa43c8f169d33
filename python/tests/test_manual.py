"""The stubs, the reference, the guide and its notebook are true of the package."""

import ast
import doctest
import importlib.util
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
import tamis

ROOT = Path(__file__).parents[2]
STUBS = ast.parse((ROOT / "python/tamis/_tamis.pyi").read_text())
FUNCTIONS = [node for node in ast.walk(STUBS) if isinstance(node, ast.FunctionDef)]

# The examples under this heading start processes, so they are run as a script.
DASK_HEADING = "## Use many machines with Dask"

# Checking the other libraries would take a minute.
MYPY_CONFIG = """
[mypy]
[mypy-numpy.*,pandas.*,polars.*,pyarrow.*,IPython.*,distributed.*]
follow_imports = skip
follow_imports_for_stubs = True
ignore_missing_imports = True
"""


@pytest.fixture(autouse=True)
def children_find_the_package(monkeypatch):
    folder = str(Path(tamis.__file__).parents[1])
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)


def test_the_stubs_have_the_names_and_signatures_of_the_module(tmp_path):
    # PyO3 adds these by itself.
    (tmp_path / "allowed").write_text("tamis._tamis.__all__\ntamis._tamis.Condition.__r(and|or)__\n")
    (tmp_path / "mypy.ini").write_text(MYPY_CONFIG)
    command = [sys.executable, "-m", "mypy.stubtest", "tamis._tamis", "--allowlist", "allowed"]
    command += ["--mypy-config-file", "mypy.ini"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_keyword_is_typed_and_documented():
    for function in FUNCTIONS:
        arguments = function.args
        optional = arguments.args[len(arguments.args) - len(arguments.defaults) :]
        for keyword in optional + arguments.kwonlyargs:
            assert keyword.annotation, (function.name, keyword.arg)
            if not function.name.startswith("_"):
                assert ast.unparse(keyword.annotation) != "Any", (function.name, keyword.arg)
                assert f"`{keyword.arg}`" in ast.get_docstring(function), (function.name, keyword.arg)


def test_the_stubs_and_the_reference_are_up_to_date():
    spec = importlib.util.spec_from_file_location("make_reference", ROOT / "python/make_reference.py")
    generator = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    advice = "run python/make_reference.py"
    assert generator.STUBS.read_text() == generator.documented_stubs(), advice
    assert generator.REFERENCE.read_text() == generator.reference(), advice
    for name in tamis.__all__:
        heading = f"## {name}\n" if inspect.isclass(getattr(tamis, name)) else f"**`{name}("
        assert heading in generator.reference()


def test_the_examples_of_the_guide_print_what_is_shown(examples):
    page = (ROOT / "docs/python.md").read_text()
    before_dask = page[: page.index(DASK_HEADING)]
    assert "```python" not in before_dask, "write examples as pycon, so that they are run"
    session = "".join(re.findall(r"```pycon\n(.*?)```", page, re.S)).replace("\n\n", "\n<BLANKLINE>\n")
    test = doctest.DocTestParser().get_doctest(session, {}, "python.md", None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert results.attempted > 50 and results.failed == 0


def test_the_examples_for_dask_run(examples):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {"__name__": "__main__"})


class Client(nbclient.NotebookClient):
    """Also keeps each piece of HTML that is shown, even if it is replaced later."""

    def __init__(self, notebook, folder):
        super().__init__(notebook, timeout=120, kernel_name="python3", resources={"metadata": {"path": str(folder)}})
        self.shown = []

    def process_message(self, message, cell, cell_index):
        self.shown.append(message["content"].get("data", {}).get("text/html", ""))
        return super().process_message(message, cell, cell_index)


def test_the_notebook_of_the_guide_runs_from_top_to_bottom(tmp_path):
    notebook = nbformat.read(ROOT / "docs/guide.ipynb", as_version=4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    client = Client(notebook, tmp_path)
    client.execute()
    assert all(cell.execution_count for cell in cells)
    assert any("<table>" in html for html in client.shown)
    assert any("note: assumed delimiter=';'" in output.get("text", "") for cell in cells for output in cell.outputs)
    assert os.listdir(tmp_path) == []


SLOW_SCAN = """
import time, tamis

class Slow:
    reads = 0
    def read(self, size):
        self.reads += 1
        time.sleep(0.05)
        return "n\\n" if self.reads == 1 else "1\\n" * 50_000 * (self.reads < 40)

assert tamis.scan(Slow(), schema="n: Int64").count() == 38 * 50_000
"""


def test_a_long_run_shows_progress_in_a_notebook_and_then_removes_it(tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in [SLOW_SCAN, "tamis.set_quiet(True)" + SLOW_SCAN]]
    client = Client(nbformat.v4.new_notebook(cells=cells), tmp_path)
    shown, quiet = client.execute().cells
    assert any(re.search(r"<progress.*[1-9][\d,]* rows", html) for html in client.shown)
    assert [output.data["text/html"] for output in shown.outputs] == [""]
    assert quiet.outputs == []

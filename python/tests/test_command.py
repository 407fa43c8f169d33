"""The command that the package installs."""

import subprocess
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts")) / "tamis"


def run(*arguments, text):
    return subprocess.run([COMMAND, *arguments], input=text, capture_output=True, text=True)


def test_it_filters_a_pipe():
    result = run("filter", "-w", "n > 1", text="n\n1\n2\n")
    assert (result.returncode, result.stdout) == (0, "n\n2\n")


def test_it_has_the_statuses_of_the_command():
    assert run("count", "--type", "n: Int64", text="n\nx\n").returncode == 1
    assert run("count", "-w", "m > 1", text="n\n1\n").returncode == 2
    assert "Usage: tamis count" in run("count", "--nothing", text="").stderr

"""Notes, warnings and progress.

Notes and progress are for a person who is watching, so a script shows none unless it asks. Warnings are always issued.
"""

import html
import json
import sys
import time
import warnings
from types import FrameType
from typing import Any

from ._errors import DataWarning

# A notebook redraws more slowly than a run reports.
_REDRAW_SECONDS = 0.2

_quiet: bool | None = None


def set_quiet(quiet: bool | None) -> None:
    """Says whether to hide notes and progress. Warnings are issued in any case.

    With `None`, which is the default, they are shown in a notebook and at an interactive prompt, and not in a script.
    """
    global _quiet
    _quiet = quiet


def _shell() -> Any:
    """The running shell of IPython, or `None`. Importing IPython would be slow."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def _is_notebook() -> bool:
    return hasattr(_shell(), "kernel")


def _is_shown() -> bool:
    if _quiet is not None:
        return not _quiet
    return hasattr(sys, "ps1") or _shell() is not None


def note(text: str) -> None:
    """Prints a note, unless the package is quiet."""
    if _is_shown():
        # It may quote a file, which must not be able to control the terminal.
        escaped = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
        print(f"note: {escaped}", file=sys.stderr)


def warn(text: str) -> None:
    """Issues a warning, at the line that called the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(text, DataWarning, stacklevel=level)


def keywords(guesses: str) -> dict[str, Any]:
    """The keywords of `scan` for the JSON in which a receipt stores what was guessed."""
    stored = json.loads(guesses)
    found: dict[str, Any] = stored["dialect"]
    # JSON has a single format as a text.
    if isinstance(found.get("date_format"), str):
        found["date_format"] = [found["date_format"]]
    if stored["types"]:
        found["types"] = stored["types"]
    return found


def describe_guesses(guessed: dict[str, Any]) -> str:
    """What was guessed, written so that it can be pasted into a call of `scan`."""
    return "assumed " + ", ".join(f"{keyword}={value!r}" for keyword, value in guessed.items())


def note_guesses(guessed: dict[str, Any], failure: BaseException | None) -> None:
    """Says what a run guessed. If it failed, the traceback says so, since a guess may be the cause."""
    if failure is not None and hasattr(failure, "add_note"):
        failure.add_note(describe_guesses(guessed))
    elif _is_shown():
        note(describe_guesses(guessed))


class Bar:
    """The progress of one run. It leaves nothing behind."""

    def __init__(self) -> None:
        self._drawn_at = float("-inf")
        self._handle: Any = None
        self._width = 0

    def show(self, read_bytes: int, total_bytes: int | None, rows: int, passes: int) -> None:
        if not _is_shown() or time.monotonic() - self._drawn_at < _REDRAW_SECONDS:
            return
        self._drawn_at = time.monotonic()
        text = f"{rows:,} rows, {read_bytes / 1e6:,.1f} MB"
        if total_bytes:
            text += f" of {total_bytes / 1e6:,.1f} MB"
        if passes > 1:
            text += f", pass {passes}"
        if _is_notebook():
            # Without a value, the bar only shows that work goes on.
            share = f' value="{read_bytes}" max="{total_bytes}"' if total_bytes else ""
            self._draw_html(f"<progress{share}></progress> {html.escape(text)}")
        elif sys.stderr is not None and sys.stderr.isatty():
            self._draw_line(text)

    def close(self) -> None:
        if self._handle is not None:
            self._draw_html("")
        if self._width:
            self._draw_line("")

    def _draw_html(self, markup: str) -> None:
        from IPython.display import display

        bundle = {"text/html": markup, "text/plain": ""}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)

    def _draw_line(self, text: str) -> None:
        print(f"\r{text:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(text)

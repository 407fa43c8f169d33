"""The `tamis` command, for those who install with pip."""

import signal
import sys

from ._tamis import _run_command


def main() -> int:
    """Runs the command that this process was started with, and gives its exit status."""
    # Python would only note a Ctrl-C, and act on it once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _run_command(["tamis", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

"""Runs the Rust benchmarks of conditions on columns in memory, and reads their times."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CARGO = ["cargo", "bench", "--bench", "kernels", "--bench", "expressions", "--"]
CRITERION = ["/(tamis|arrow)$", "--output-format=bencher", "--warm-up-time=0.3", "--measurement-time=1"]
# Such as: test int_bound/arrow ... bench:       1,042 ns/iter (+/- 12)
LINE = re.compile(r"^test (\w+)/(tamis|arrow) \.\.\. bench: +([\d,]+) ns/iter", re.MULTILINE)


def measure() -> dict[str, dict[str, float]]:
    """The seconds of tamis and of Arrow for each condition that both have. The benchmarks compare the answers."""
    printed = subprocess.check_output([*CARGO, *CRITERION], cwd=ROOT, text=True)
    times: dict[str, dict[str, float]] = {}
    for name, engine, nanoseconds in LINE.findall(printed):
        label = "Arrow" if engine == "arrow" else engine
        times.setdefault(name, {})[label] = int(nanoseconds.replace(",", "")) / 1e9
    return {name: seconds for name, seconds in times.items() if "Arrow" in seconds}

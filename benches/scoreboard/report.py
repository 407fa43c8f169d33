"""Prints results, and writes them to docs/performance.md and its chart.

The part of the page for a group lies between `<!-- begin GROUP -->` and `<!-- end GROUP -->`.
"""

import math
import textwrap
from pathlib import Path

from .results import Family, Group, Measurement

DOCS = Path(__file__).resolve().parents[2] / "docs"
CHART = "ratios.svg"


def duration(seconds: float | None) -> str:
    """A time to about three digits, with its unit."""
    if seconds is None:
        return ""
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    decimals = 2 if value < 10 else 1 if value < 100 else 0
    return f"{value:,.{decimals}f} {unit}"


def print_line(table: str, job: str, outcome: str) -> None:
    """What came of a job on a table, in columns that the longest names fit."""
    print(f"{table:9}{job:22}{outcome}", flush=True)


def print_measurement(measurement: Measurement) -> None:
    """One line, as soon as a job is done."""
    times = "  ".join(f"{engine} {duration(seconds):>9}" for engine, seconds in measurement.seconds.items())
    print_line(measurement.table, measurement.job, f"{times}  {measurement.ratio:5.2f}x")


def print_group(group: Group) -> None:
    """The jobs from the worst to the best, the means, and what failed."""
    print(f"\n{group.name}:")
    if group.measurements:
        print(", ".join(f"{row.job} {row.ratio:.2f}" for row in group.whole().rows))
        for family in [*group.families(), group.whole()]:
            worst = f"worst {family.worst.job} {family.worst.ratio:.2f}x"
            print(f"{family.name:15} mean {family.mean:.2f}x, {worst}, behind in {family.behind} of {len(family.rows)}")
    if group.failures:
        print("FAILED:", ", ".join(group.failures))


def write(group: Group, setting: str) -> None:
    """Replaces the part of the page for a group. `setting` says how it was measured."""
    parts = [textwrap.fill(setting, 120)]
    if group.failures:
        parts.append(textwrap.fill(f"**These failed, and are in no mean:** {', '.join(group.failures)}.", 120))
    parts.append(family_table(group))
    if group.name == "everyday":
        (DOCS / CHART).write_text(chart(group.families()), encoding="utf-8")
        parts.append(f"![How many times as fast tamis is as the faster peer, for each job]({CHART})")
    parts.append(job_table(group))

    page = DOCS / "performance.md"
    text = page.read_text(encoding="utf-8")
    begin = f"<!-- begin {group.name} -->"
    before = text[: text.index(begin)]
    after = text[text.index(f"<!-- end {group.name} -->") :]
    page.write_text(before + "\n\n".join([begin, *parts, after]), encoding="utf-8")


def markdown(header: list[str], rows: list[list[str]], text_columns: int) -> str:
    """A table whose first columns are text, and whose others are aligned to the right."""
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def family_table(group: Group) -> str:
    """The mean and the worst job of each family."""
    families = group.families()
    if len(families) > 1:
        families.append(group.whole())
    rows = []
    for family in families:
        worst = f"`{family.worst.job}`, {family.worst.ratio:.2f}"
        rows.append([family.name, f"{family.mean:.2f}", worst, f"{family.behind} of {len(family.rows)}"])
    return markdown(["Jobs", "Mean ratio", "Worst job", "Behind in"], rows, 1)


def job_table(group: Group) -> str:
    """The times and the ratio of each job, and its worst table if there are several."""
    engines = list(dict.fromkeys(engine for one in group.measurements for engine in one.seconds))
    has_tables = len({one.table for one in group.measurements}) > 1
    header = ["Family", "Job", *engines, "Ratio"]
    if has_tables:
        header.append("Worst table")
    rows = []
    for family in group.families():
        for row in family.rows:
            cells = [family.name, f"`{row.job}`", *(duration(row.seconds(engine)) for engine in engines)]
            cells.append(f"{row.ratio:.2f}")
            if has_tables:
                worst = min(row.measurements, key=lambda one: one.ratio)
                cells.append(f"{worst.table}, {worst.ratio:.2f}")
            rows.append(cells)
    return markdown(header, rows, 2)


def chart(families: list[Family]) -> str:
    """A bar for each job. The scale is logarithmic, so twice and half as fast are equally far from the axis."""
    width, line_height, labels_end, plot_width = 660, 16, 130, 420
    doublings = [math.log2(row.ratio) for family in families for row in family.rows]
    least = min(0, *doublings)
    scale = plot_width / (max(1, *doublings) - least)
    axis = labels_end + 50 - least * scale

    shapes = [f'<text x="{width // 2}" y="20" text-anchor="middle">Times as fast as the faster peer (log scale)</text>']
    y = 24
    for family in families:
        y += line_height + 8
        shapes.append(f'<text x="8" y="{y}" font-weight="bold">{family.name}: {family.mean:.2f}</text>')
        for row in reversed(family.rows):
            y += line_height
            end = axis + math.log2(row.ratio) * scale
            colour = "#2a6f97" if row.ratio >= 1 else "#b5651d"
            bar = f'x="{min(axis, end):.0f}" y="{y - 10}" width="{abs(end - axis):.0f}" height="12"'
            shapes.append(f'<text x="{labels_end}" y="{y}" text-anchor="end">{row.job}</text>')
            shapes.append(f'<rect {bar} fill="{colour}"/>')
            shapes.append(f'<text x="{max(axis, end) + 5:.0f}" y="{y}">{row.ratio:.2f}</text>')
    shapes.append(f'<path d="M{axis:.0f} 36V{y + 8}" stroke="black"/>')
    shapes.append(f'<text x="{axis:.0f}" y="{y + 22}" text-anchor="middle">as fast</text>')

    size = f'width="{width}" height="{y + 32}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 12px sans-serif">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])

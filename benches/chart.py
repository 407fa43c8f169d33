#!/usr/bin/env python3
"""Draw docs/ratios.svg from the first table of docs/performance.md, so that the two cannot disagree."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
LEFT, WIDTH, ROW = 150, 440, 24
PARQUET_WORKLOADS = ("parquet", "duckdb", "folder")


def main() -> None:
    table = re.findall(r"^\| `(\w+)` \|.*\| ([\d.]+)× \|$", (DOCS / "performance.md").read_text(), re.M)
    scale, height = WIDTH / max(float(ratio) for _, ratio in table), ROW * (len(table) + 3)
    shapes = [f'<text x="{LEFT}" y="20" font-weight="bold">Times faster than the fastest peer, on one thread</text>']
    for row, (name, ratio) in enumerate(table):
        y, length = ROW * (row + 2), scale * float(ratio)
        colour = "#b5651d" if name.startswith(PARQUET_WORKLOADS) else "#2a6f97"
        shapes += [
            f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{y - 13}" width="{length:.0f}" height="17" fill="{colour}"/>',
            f'<text x="{LEFT + max(length, scale) + 6:.0f}" y="{y}">{ratio}×</text>',
        ]
    shapes += [
        f'<path d="M{LEFT + scale:.0f} 30V{height - 36}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{LEFT + scale:.0f}" y="{height - 20}" text-anchor="middle">as fast</text>',
    ]
    (DOCS / "ratios.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}" style="font: 13px sans-serif">\n'
        + "\n".join(['<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
    )


if __name__ == "__main__":
    main()

"""Draws the manual's charts from the benchmark's tables in performance.md: python3 docs/chart.py"""

import math
from html import escape
from itertools import takewhile
from pathlib import Path

FOLDER = Path(__file__).parent
OURS, PALE, PEER, DARK, LOSS, INK, RULE = "#c2410c", "#b6c2d2", "#64748b", "#1e293b", "#1d4ed8", "#111", "#ddd"

Table = dict[str, dict[str, float]]  # by row, then by column


def first_table(page: str, heading: str) -> Table:
    """The one that follows the heading that starts so. Empty cells are left out."""
    section = page[page.index(f"\n## {heading}") :]
    lines = takewhile(lambda line: line.startswith("|"), section[section.index("\n|") + 1 :].splitlines())
    (_, *columns), _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {
        label: {column: float(cell) for column, cell in zip(columns, cells, strict=True) if cell}
        for label, *cells in rows
    }


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def picture(width: int, height: int, parts: list[str]) -> str:
    """It has a background of its own, so it reads the same on a dark page."""
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, box(0, 0, width, height, "white"), *parts, "</svg>\n"])


def textbook_chart(table: Table) -> str:
    """A bar for each algorithm's time, on a logarithmic axis."""
    least, left, octave, pitch, top = 0.25, 200, 56, 22, 40

    def length(time: float) -> float:
        return octave * math.log2(time / least)

    bottom = top + pitch * len(table)
    octaves = math.ceil(math.log2(max(row["time"] for row in table.values()) / least))
    parts = [text(10, 22, "GPU textbook sums of 2^26 floats, in copies of the input")]
    for tick in (least * 2**index for index in range(octaves + 1)):
        parts.append(box(left + length(tick), top, 1, bottom - top, RULE))
        parts.append(text(left + length(tick), bottom + 16, f"{tick:g}", "middle"))
    for index, (label, row) in enumerate(table.items()):
        y, time = top + pitch * index + 4, row["time"]
        parts.append(box(left, y, length(time), 14, OURS if "upsweep" in label else PEER))
        parts.append(text(left - 8, y + 11, label, "end"))
        parts.append(text(left + length(time) + 5, y + 11, f"{time:.2f}"))
    return picture(left + octave * (octaves + 1), bottom + 26, parts)


def scan_chart(table: Table) -> str:
    """For each size of float scan, our speed and CUB's over a copy's, and below them our lead or lag."""
    rows = {label.removeprefix("float, "): row for label, row in table.items() if label.startswith("float, ")}
    peers = [column for column in next(iter(rows.values())) if column.startswith(("CUB", "run_to_run"))]
    colours = dict(zip(["upsweep", *peers], [OURS, PALE, PEER, DARK], strict=True))
    left, pitch, bar, top, unit = 110, 60, 12, 62, 180
    right = left + pitch * len(rows)
    fastest = max(1, *(row["copy"] / row[name] for row in rows.values() for name in colours))
    bottom = top + math.ceil(unit * fastest)

    parts = [text(10, 22, "Inclusive sum of floats on an H100: speed relative to a device copy (higher is faster)")]
    for index, (name, colour) in enumerate(colours.items()):
        label = "CUB's repeatable scan" if name == "run_to_run" else name
        parts += [box(left + 100 * index, 37, bar, bar, colour), text(left + 100 * index + 18, 48, label)]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        parts.append(box(left, bottom - unit * tick, right - left, 1, INK if tick == 1 else RULE))
        parts.append(text(left - 8, bottom - unit * tick + 5, "a copy: 1" if tick == 1 else f"{tick:g}", "end"))
    parts += [text(left - 8, bottom + 20, "items", "end"), text(left - 8, bottom + 44, "vs best CUB", "end")]
    for index, (size, row) in enumerate(rows.items()):
        middle = left + pitch * (index + 0.5)
        for place, (name, colour) in enumerate(colours.items()):
            height = unit * row["copy"] / row[name]
            parts.append(box(middle + bar * (place - len(colours) / 2), bottom - height, bar - 1, height, colour))
        parts.append(text(middle, bottom + 20, size, "middle"))
        is_loss = row["vs CUB"] < 1
        parts.append(text(middle, bottom + 44, f"{row['vs CUB']:.2f}", "middle", LOSS if is_loss else INK))
        if is_loss:
            parts.append(text(middle, bottom + 60, "slower", "middle", LOSS))
    return picture(right + 12, bottom + 70, parts)


def charts() -> dict[Path, str]:
    page = (FOLDER / "performance.md").read_text(encoding="utf-8")
    return {
        FOLDER / "scan.svg": scan_chart(first_table(page, "Flat scans")),
        FOLDER / "textbook.svg": textbook_chart(first_table(page, "Textbook algorithms")),
    }


if __name__ == "__main__":
    for path, drawing in charts().items():
        path.write_text(drawing, encoding="utf-8")

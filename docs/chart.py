"""Draws a one-column table of a benchmark as bars: ./dev bench textbook | python3 docs/chart.py > docs/textbook.svg"""

import math
import re
import sys
from html import escape

ROW = re.compile(r"^\| (\S.*?) +\| +([\d.]+) \|$", re.MULTILINE)
TITLE = re.compile(r"^(.+)\n\n\|", re.MULTILINE)
LEAST = 0.25  # where the logarithmic axis starts
LEFT, OCTAVE, PITCH, TOP = 200, 56, 22, 40


def position(value: float) -> float:
    return round(LEFT + OCTAVE * math.log2(value / LEAST), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(title: str, rows: list[tuple[str, float]]) -> str:
    bottom = TOP + PITCH * len(rows)
    octaves = math.ceil(math.log2(max(value for _, value in rows) / LEAST))
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(10, 22, title)]
    for tick in (LEAST * 2**octave for octave in range(octaves + 1)):
        parts.append(f'<path d="M{position(tick)} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(text(position(tick), bottom + 16, f"{tick:g}", "middle"))
    for index, (label, value) in enumerate(rows):
        middle = TOP + PITCH * index + PITCH // 2
        colour = "#c2410c" if "upsweep" in label else "#64748b"
        parts.append(f'<path d="M{LEFT} {middle}H{position(value)}" stroke="{colour}" stroke-width="14"/>')
        parts.append(text(LEFT - 8, middle + 4, label, "end"))
        parts.append(text(position(value) + 5, middle + 4, f"{value:.2f}"))
    size = f'width="{LEFT + OCTAVE * (octaves + 1)}" height="{bottom + 26}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, *parts, "</svg>"])


def main() -> None:
    output = sys.stdin.read()
    title = TITLE.search(output)
    rows = [(label, float(value)) for label, value in ROW.findall(output)]
    if title is None or not rows:
        sys.exit("chart.py: the input has no table with one column of figures")
    print(chart(title[1], rows))


if __name__ == "__main__":
    main()

"""Time ortgo beside ONNX Runtime on folders of cases, and print the table of docs/reference/performance.md.

Run nothing else meanwhile. Memory and load time are those at the last thread count.
"""

import argparse
from html import escape
from pathlib import Path
from statistics import geometric_mean

from tools.bench.timing import Timing, measure

Results = dict[str, list[Timing]]

COLOURS = ["#8ecae6", "#126782", "#fb8500"]
LABEL_WIDTH, UNIT_WIDTH, BAR_HEIGHT, TOP = 130, 480, 9, 56


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def threads_label(count: int) -> str:
    return f"{count} thread{'s' if count > 1 else ''}"


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def case_row(name: str, timings: list[Timing]) -> str:
    cells = [name]
    for t in timings:
        cells += [f"{number(t.ortgo_ms)} / {number(t.reference_ms)}", f"{t.ratio:.2f}"]
    t = timings[-1]
    cells += [
        f"{number(t.ortgo_load_ms)} / {number(t.reference_load_ms)}",
        f"{t.ortgo_mib:.0f} ({t.ortgo_added_mib:.0f}) / {t.reference_mib:.0f}",
    ]
    return row([*cells, f"{max(t.allocations for t in timings):.2g}"])


def chart(results: Results, threads: list[int]) -> str:
    """Return an SVG with a bar for each ratio, and a line where the two runtimes are equal."""
    pitch = BAR_HEIGHT * len(threads) + 8
    longest = max(1.0, *(t.ratio for timings in results.values() for t in timings))
    width, height, equal = (
        LABEL_WIDTH + longest * UNIT_WIDTH + 70,
        TOP + pitch * len(results) + 8,
        LABEL_WIDTH + UNIT_WIDTH,
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="20" font-size="14">Time of ortgo over time of ONNX Runtime (shorter is faster)</text>',
        f'<path d="M{equal} {TOP - 6}V{height}" stroke="#555" stroke-dasharray="4 3"/>',
        f'<text x="{equal}" y="{TOP - 12}" font-size="11" text-anchor="middle">ONNX Runtime</text>',
    ]
    colours = [COLOURS[i % len(COLOURS)] for i in range(len(threads))]
    for i, count in enumerate(threads):
        x = LABEL_WIDTH + 90 * i
        parts.append(f'<rect x="{x}" y="35" width="10" height="10" fill="{colours[i]}"/>')
        parts.append(f'<text x="{x + 14}" y="44" font-size="11">{threads_label(count)}</text>')
    for line, (name, timings) in enumerate(results.items()):
        top = TOP + pitch * line
        place = f'x="{LABEL_WIDTH - 8}" y="{top + pitch // 2}"'
        parts.append(f'<text {place} font-size="12" text-anchor="end">{escape(name)}</text>')
        for i, t in enumerate(timings):
            y, length = top + BAR_HEIGHT * i, round(t.ratio * UNIT_WIDTH)
            parts.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{length}" height="8" fill="{colours[i]}"/>')
            parts.append(f'<text x="{LABEL_WIDTH + length + 4}" y="{y + 8}" font-size="9">{t.ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders in ONNX's test layout")
    parser.add_argument("--ortgo", default="ortgo", help="path of the ortgo binary")
    parser.add_argument("--threads", type=lambda text: [int(n) for n in text.split(",")], default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each runtime gets")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of a turn")
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    args = parser.parse_args()

    headings = [heading for count in args.threads for heading in (f"{threads_label(count)}, ms", "Ratio")]
    headings += ["Load, ms", "Peak, MiB", "Allocations"]
    print(row(["Case", *headings]), "|---" + "|--:" * len(headings) + "|", sep="\n")
    results: Results = {}
    for case in args.cases:
        results[case.name] = [measure(args.ortgo, case, count, args.rounds, args.seconds) for count in args.threads]
        print(case_row(case.name, results[case.name]), flush=True)
    means = [geometric_mean(t.ratio for t in column) for column in zip(*results.values(), strict=True)]
    print(row(["**geometric mean**", *(cell for mean in means for cell in ("", f"**{mean:.2f}**")), "", "", ""]))
    if args.chart:
        args.chart.write_text(chart(results, args.threads))


if __name__ == "__main__":
    main()

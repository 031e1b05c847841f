"""The bar chart of the README."""

from html import escape

COLOURS = ["#8ecae6", "#126782", "#fb8500"]
LABEL_WIDTH, UNIT_WIDTH, BAR_HEIGHT, TOP = 130, 480, 9, 56


def chart(ratios: dict[str, list[float]], series: list[str]) -> str:
    """Return an SVG with a bar for each ratio, and a line where the two runtimes are equal."""
    pitch = BAR_HEIGHT * len(series) + 8
    longest = max(1.0, *(ratio for own in ratios.values() for ratio in own))
    width, height, equal = (
        LABEL_WIDTH + longest * UNIT_WIDTH + 70,
        TOP + pitch * len(ratios) + 8,
        LABEL_WIDTH + UNIT_WIDTH,
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="20" font-size="14">Time over the faster of ONNX Runtime and OpenVINO</text>',
        f'<path d="M{equal} {TOP - 6}V{height}" stroke="#555" stroke-dasharray="4 3"/>',
        f'<text x="{equal}" y="{TOP - 12}" font-size="11" text-anchor="middle">the faster peer</text>',
    ]
    colours = [COLOURS[i % len(COLOURS)] for i in range(len(series))]
    for i, label in enumerate(series):
        x = LABEL_WIDTH + 90 * i
        parts.append(f'<rect x="{x}" y="35" width="10" height="10" fill="{colours[i]}"/>')
        parts.append(f'<text x="{x + 14}" y="44" font-size="11">{escape(label)}</text>')
    for line, (name, own) in enumerate(ratios.items()):
        top = TOP + pitch * line
        place = f'x="{LABEL_WIDTH - 8}" y="{top + pitch // 2}"'
        parts.append(f'<text {place} font-size="12" text-anchor="end">{escape(name)}</text>')
        for i, ratio in enumerate(own):
            y, length = top + BAR_HEIGHT * i, round(ratio * UNIT_WIDTH)
            parts.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{length}" height="8" fill="{colours[i]}"/>')
            parts.append(f'<text x="{LABEL_WIDTH + length + 4}" y="{y + 8}" font-size="9">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])

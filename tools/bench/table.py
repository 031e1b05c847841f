"""Markdown tables of figures."""


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"

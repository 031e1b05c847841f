"""How far ortgo's answers are from the recorded ones."""

import math
import tempfile
from pathlib import Path

import numpy as np

from tools.cases.case import Array, data_sets, read, run_ortgo
from tools.models.trained.case import Recipe


def error(got: Array, want: Array) -> tuple[float, float]:
    """Return the largest difference, and that over the largest magnitude. Only floats may differ at all."""
    if got.dtype != want.dtype or got.shape != want.shape:
        raise ValueError(f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}")
    if np.array_equal(got, want):
        return 0.0, 0.0
    if want.dtype.kind != "f" or not np.isfinite(got).all():
        return math.inf, math.inf
    largest = np.abs(got.astype(np.float64) - want).max()
    return float(largest), float(largest / np.abs(want).max())


def largest_error(ortgo: str, case: Path, recipe: Recipe, threads: int) -> tuple[float, float]:
    """Return the largest absolute and relative error over every output of every data set."""
    errors: list[tuple[float, float]] = []
    for data_set in data_sets(case):
        with tempfile.TemporaryDirectory() as folder:
            run_ortgo(ortgo, "run", data_set, f"--threads={threads}", f"--output-dir={folder}", "--output-format=pb")
            pairs = zip(read(Path(folder), "output"), read(data_set, "output"), strict=True)
            errors += (error(recipe.view(got), recipe.view(want)) for got, want in pairs)
    return max(absolute for absolute, _ in errors), max(relative for _, relative in errors)

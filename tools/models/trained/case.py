"""How a trained model becomes a case."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from tools.cases.case import MODEL, Array, record

Feed = dict[str, Array]

# The path of another case's folder, which is built first if need be.
Needs = Callable[[str], Path]


@dataclass(frozen=True)
class Recipe:
    """build writes the model to the given path and returns its inputs, of which the first is also the one timed.

    Outputs pass through view before they are compared, and tolerance is relative to their largest magnitude.
    """

    build: Callable[[Path, Needs], list[Feed]]
    tolerance: float = 1e-4
    view: Callable[[Array], Array] = np.asarray


def download(repository: str, file: str, model: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), model)


def build(name: str, recipes: dict[str, Recipe], root: Path) -> Path:
    """Return the case's folder. It gets its name only once it is complete, so one that exists is kept."""
    case = root / name
    if not case.exists():
        draft = root / f".{name}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        record(draft, recipes[name].build(draft / MODEL, lambda other: build(other, recipes, root)))
        draft.rename(case)
    return case

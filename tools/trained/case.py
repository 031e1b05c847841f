"""A case is a folder in ONNX's test layout: model.onnx and test_data_set_N/{input,output}_K.pb."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]
Feed = dict[str, Array]

# The path of another case's folder, which is built first if need be.
Needs = Callable[[str], Path]

MODEL = "model.onnx"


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


def open_reference(model: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def data_sets(case: Path) -> list[Path]:
    return sorted(case.glob("test_data_set_*"))


def read(folder: Path, kind: str) -> list[Array]:
    """Return the folder's inputs or outputs, in the graph's order."""
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{k}.pb")) for k in range(count)]


def record(case: Path, feeds: list[Feed]) -> None:
    """Write each feed with ONNX Runtime's answer to it."""
    session = open_reference(case / MODEL)
    for n, feed in enumerate(feeds):
        folder = case / f"test_data_set_{n}"
        folder.mkdir()
        inputs = {info.name: feed[info.name] for info in session.get_inputs()}
        outputs = dict(zip((info.name for info in session.get_outputs()), session.run(None, inputs), strict=True))
        for kind, values in (("input", inputs), ("output", outputs)):
            for k, (name, value) in enumerate(values.items()):
                onnx.save_tensor(numpy_helper.from_array(np.asarray(value), name), folder / f"{kind}_{k}.pb")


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

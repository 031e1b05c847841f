"""A case is a folder in ONNX's test layout: model.onnx and test_data_set_N/{input,output}_K.pb."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]

MODEL = "model.onnx"


def open_reference(model: Path, threads: int = 1, optimize: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def data_sets(case: Path) -> list[Path]:
    return sorted(case.glob("test_data_set_*"))


def read(folder: Path, kind: str) -> list[Array]:
    """Return the folder's inputs or outputs, in the graph's order."""
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{k}.pb")) for k in range(count)]


def encode(value: Any) -> Any:
    """Return the message for a tensor, a map, or a sequence of maps."""
    if isinstance(value, list):
        return onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP, map_values=[encode(row) for row in value])
    if isinstance(value, dict):
        values = numpy_helper.from_list([np.array(v, dtype=np.float32) for v in value.values()])
        if isinstance(next(iter(value)), str):
            keys = [key.encode() for key in value]
            return onnx.MapProto(key_type=onnx.TensorProto.STRING, string_keys=keys, values=values)
        return onnx.MapProto(key_type=onnx.TensorProto.INT64, keys=[int(key) for key in value], values=values)
    return numpy_helper.from_array(np.asarray(value))


def write_data_set(folder: Path, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for kind, values in (("input", inputs), ("output", outputs)):
        for k, value in enumerate(values):
            (folder / f"{kind}_{k}.pb").write_bytes(encode(value).SerializeToString())


def record(case: Path, feeds: Sequence[Mapping[str, Any]], optimize: bool = True) -> list[Any]:
    """Write each feed with ONNX Runtime's answer to it, and return the last answer."""
    session, outputs = open_reference(case / MODEL, optimize=optimize), []
    for n, feed in enumerate(feeds):
        inputs = {info.name: feed[info.name] for info in session.get_inputs()}
        outputs = session.run(None, inputs)
        write_data_set(case / f"test_data_set_{n}", list(inputs.values()), outputs)
    return outputs


def write_case(
    case: Path, model: onnx.ModelProto, feed: Mapping[str, Any], atol: float | None = None, optimize: bool = True
) -> list[Any]:
    """Write a whole case with one data set, and return ONNX Runtime's answer."""
    case.mkdir(parents=True, exist_ok=True)
    onnx.save(model, case / MODEL)
    if atol is not None:
        (case / "data.json").write_text(json.dumps({"atol": atol}))
    return record(case, [feed], optimize)


def run_ortgo(ortgo: str, command: str, data_set: Path, *flags: str) -> str:
    arguments = [ortgo, command, str(data_set.parent / MODEL), "--inputs", str(data_set), *flags]
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout

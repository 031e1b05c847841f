"""A case of one node, and random operands for it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tools.cases.case import MODEL, Array, write_data_set

rng = np.random.default_rng(0)
Inputs = list[Array | None]


@dataclass
class Case:
    """One node. Its answer is ONNX Runtime's, unless `expected` or `refuses` is set."""

    name: str
    op: str
    inputs: Sequence[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    # The one input that is fed while the others are initializers. By default all are fed.
    fed: int | None = None
    # The answer where ONNX Runtime has no CPU kernel for an option, or ignores it.
    expected: list[Array] | None = None
    # The option that ortgo must refuse by name.
    refuses: str = ""
    # Compare only so many outputs, and of the first only so many tokens. The rest is unspecified.
    compared: int | None = None
    tokens: int | None = None
    # Sums of terms near 1 leave this much in float32 where they cancel.
    atol: float = 1e-5
    domain: str = "com.microsoft"
    opset: int = 21

    def changed(self, name: str, inputs: Mapping[int, Array | None] | None = None, **attributes: Any) -> Self:
        """Return a case with some other inputs and attributes. None omits one."""
        given = dict(enumerate(self.inputs)) | dict(inputs or {})
        kept = {key: value for key, value in (self.attributes | attributes).items() if value is not None}
        return replace(self, name=name, inputs=[given.get(i) for i in range(max(given) + 1)], attributes=kept)

    def but(self, **fields: Any) -> Self:
        return replace(self, **fields)

    def in_float16(self) -> Self:
        halves = {i: x.astype(np.float16) for i, x in enumerate(self.inputs) if x is not None and x.dtype == np.float32}
        return self.changed(f"{self.name}_float16", halves).but(atol=0.01)

    def refusing(self, option: str, inputs: Mapping[int, Array | None] | None = None, **attributes: Any) -> Self:
        return self.changed(option, inputs, **attributes).but(refuses=option)

    def feeds(self) -> dict[str, Array]:
        return {f"in{i}": x for i, x in enumerate(self.inputs) if x is not None and self.fed in (None, i)}

    def model(self) -> onnx.ModelProto:
        names = ["" if x is None else f"in{i}" for i, x in enumerate(self.inputs)]
        tensors = {n: numpy_helper.from_array(x, n) for n, x in zip(names, self.inputs, strict=True) if x is not None}
        fed = [tensors.pop(name) for name in self.feeds()]
        results = [f"out{i}" for i in range(self.outputs)]
        nodes = [helper.make_node(self.op, names, results, domain=self.domain, **self.attributes)]
        if self.tokens is not None:
            tensors["tokens"] = numpy_helper.from_array(np.arange(self.tokens), "tokens")
            nodes.append(helper.make_node("Gather", [results[0], "tokens"], ["valid"], axis=1))
            results[0] = "valid"
        outputs = [helper.make_empty_tensor_value_info(name) for name in results[: self.compared]]
        if self.op == "MultiHeadAttention" and len(outputs) == 4:  # nothing infers the type of the scores
            outputs[3] = helper.make_tensor_value_info(results[3], onnx.TensorProto.FLOAT, None)
        inputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in fed]
        graph = helper.make_graph(nodes, self.name, inputs, outputs, list(tensors.values()))
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def answer(self) -> list[Array]:
        if self.expected is not None:
            return self.expected
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(self.model().SerializeToString(), options, ["CPUExecutionProvider"])
        return list(session.run(None, self.feeds()))

    def write(self, root: Path) -> Path:
        folder = root / f"{self.op}_{self.name}"
        folder.mkdir(parents=True)
        onnx.save(self.model(), folder / MODEL)
        (folder / "data.json").write_text(json.dumps({"atol": self.atol}))
        write_data_set(folder / "test_data_set_0", list(self.feeds().values()), [] if self.refuses else self.answer())
        return folder


def floats(*shape: int) -> Array:
    return np.asarray(rng.standard_normal(shape), np.float32)


def integers(dtype: Any, *shape: int) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape), dtype)


def scales(size: float, *shape: int) -> Array:
    return np.asarray(size * rng.uniform(0.7, 1.3, shape), np.float32)


def counts(*values: int) -> Array:
    return np.asarray(values, np.int32)


def indices(end: int, *shape: int) -> Array:
    return np.asarray(rng.integers(0, end, shape), np.int32)


def tables(pairs: int) -> Inputs:
    """Cosines and sines for rotary embeddings."""
    angles = floats(64, pairs)
    return [np.cos(angles), np.sin(angles)]

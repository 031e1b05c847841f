"""Write cases for forms of the standard operators that ONNX's suite leaves out.

Usage: python -m tools.cases.standard OUT_DIR

The answers are ONNX Runtime's for old operators, and those of ONNX's reference for the newest.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tools.cases.case import MODEL, Array, write_case, write_data_set

NEWEST = 29
rng = np.random.default_rng(0)

# An operator, its opset, its inputs and its attributes.
Form = tuple[str, int, list[Array], dict[str, Any]]


def floats(*shape: int) -> Array:
    return rng.standard_normal(shape).astype(np.float32)


def experimental() -> Iterator[Form]:
    image = floats(2, 3, 6, 7)
    yield "ImageScaler", 7, [image], {"scale": 0.5, "bias": [1.0, -2.0, 3.0]}
    yield "Scale", 7, [image], {"scale": 3.0}
    for op in "Affine", "ScaledTanh", "ParametricSoftplus":
        yield op, 7, [image], {"alpha": 2.0, "beta": 0.3}
    yield "Crop", 7, [image], {"border": [1, 2, 3, 1]}
    yield "Crop", 7, [image], {"border": [1, 2, 3, 1], "scale": [4, 5]}
    yield "DynamicSlice", 9, [image, np.array([1, -4]), np.array([99, -1]), np.array([1, 3])], {}
    yield "DynamicSlice", 9, [image, np.array([1], np.int32), np.array([2], np.int32)], {}
    for across, variance in itertools.product((0, 1), repeat=2):
        yield "MeanVarianceNormalization", 7, [image], {"across_channels": across, "normalize_variance": variance}


def corners() -> Iterator[Form]:
    for op, pads in itertools.product(("AveragePool", "MaxPool", "LpPool"), ([0] * 4, [1, 0, 0, 1])):
        yield op, 19, [floats(2, 19, 2, 9)], {"kernel_shape": [4, 2], "strides": [3, 2], "pads": pads}
    for mode, scale in itertools.product(("nearest", "linear", "cubic"), (0.5, 0.7, 1.3, 2.5)):
        inputs = [floats(1, 2, 7, 9), floats(0), np.array([1, 1, scale, scale], np.float32)]
        yield "Resize", 18, inputs, {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    for left, right in ((3, 1, 4), (2, 4, 5)), ((3, 2, 4), (1, 4, 5)), ((3, 1, 4), (2, 1, 5)):
        yield "Einsum", 12, [floats(*left), floats(*right)], {"equation": "ijk,jkl->il"}


def newest() -> Iterator[Form]:
    for name, kind in GGUF_FORMATS.items():
        elements, size = GGUF_BLOCK_SIZES[kind]
        packed = rng.integers(0, 256, 512 * size, np.uint8)
        yield "DequantizePacked", NEWEST, [packed], {"format": name, "shape": [256, 2 * elements]}
    codes: list[tuple[int, dict[str, int]]] = [(2**bits, {"bits": bits}) for bits in range(1, 9)]
    codes += [(radix, {"radix": radix, "group_size": size}) for radix, size in ((3, 5), (3, 39), (2, 62), (255, 7))]
    for (radix, code), axis, storage in itertools.product(codes, (1, -1), (TensorProto.UINT8, TensorProto.UINT32)):
        digits, attributes = rng.integers(0, radix, (2, 83, 5), np.uint8), {"axis": axis, **code}
        packing: Form = "Pack", NEWEST, [digits], {"output_type": storage, **attributes}
        yield packing
        yield "Unpack", NEWEST, [reference(packing)[0], np.array(digits.shape[axis])], attributes
    for dtype in np.int8, np.uint8, np.int32, np.int64, np.uint64:
        limits = np.iinfo(dtype)
        data, updates = (rng.integers(limits.min, limits.max, shape, dtype) for shape in ((4, 5), (9, 5)))
        yield "ScatterElements", NEWEST, [data, rng.integers(-4, 4, (9, 5)), updates], {"reduction": "mean"}
        yield "ScatterND", NEWEST, [data, rng.integers(0, 3, (9, 1)), updates], {"reduction": "mean"}
    for to in TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2:
        values = np.append(np.arange(-33, 33, 1 / 64), [np.inf, -np.inf, np.nan]).astype(np.float32)
        narrowing: Form = "Cast", NEWEST, [values], {"to": to}
        yield narrowing
        yield "Cast", NEWEST, reference(narrowing), {"to": TensorProto.FLOAT}
        yield "QuantizeLinear", NEWEST, [values[:-1], np.array(0.75, np.float32)], {"output_dtype": to}
        yield "DequantizeLinear", NEWEST, [reference(narrowing)[0], np.array(0.75, np.float32)], {}


def model_of(form: Form) -> tuple[onnx.ModelProto, dict[str, Array]]:
    op, opset, inputs, attributes = form
    feed = {f"x{k}": value for k, value in enumerate(inputs)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feed.items()
    ]
    node = helper.make_node(op, list(feed), ["y"], **attributes)
    graph = helper.make_graph([node], op, declared, [onnx.ValueInfoProto(name="y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feed


def reference(form: Form) -> list[Array]:
    model, feed = model_of(form)
    with np.errstate(all="ignore"):  # random bytes make scales of NaN and infinity
        return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, feed)]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for n, form in enumerate(itertools.chain(experimental(), corners(), newest())):
        case, (model, feed) = Path(sys.argv[1]) / f"{form[0]}_{n}", model_of(form)
        if form[1] < NEWEST:
            write_case(case, model, feed, atol=1e-5)
        else:
            write_data_set(case / "test_data_set_0", form[2], reference(form))
            onnx.save(model, case / MODEL)


if __name__ == "__main__":
    main()

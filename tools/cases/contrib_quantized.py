"""Write small cases of the quantised com.microsoft operators, with ONNX Runtime's answers.

    python -m tools.cases.contrib_quantized DIR && ortgo check DIR

Weights that are multiplied stay within 7 bits, because ONNX Runtime saturates on larger ones with AVX2.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tools.cases.case import Array, write_case

rng = np.random.default_rng(0)


@dataclass
class Case:
    """One node. One input is fed, and the others are initializers or omitted."""

    name: str
    op: str
    inputs: list[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    fed: int = 0


def integers(dtype: Any, *shape: int) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape), dtype)


def floats(*shape: int) -> Array:
    return np.asarray(rng.standard_normal(shape), np.float32)


def scales(size: float, *shape: int) -> Array:
    return np.asarray(size * rng.uniform(0.7, 1.3, shape), np.float32)


def code(dtype: Any, size: float) -> list[Array | None]:
    """A scale and a zero point near the middle of the range."""
    return [scales(size), np.asarray(np.iinfo(dtype).min + rng.integers(100, 156), dtype)]


def quantized(dtype: Any, *shape: int) -> list[Array | None]:
    return [integers(dtype, *shape), *code(dtype, 0.02)]


def weights(columns: int, *shape: int) -> list[Array | None]:
    return [integers(np.int8, *shape) // 2, scales(0.01, columns), np.zeros(columns, np.int8)]


def products() -> Iterator[Case]:
    w, scale, zero = weights(21, 37, 21)
    yield Case("bias", "DynamicQuantizeMatMul", [floats(2, 5, 37), w, scale, zero, floats(21)])
    yield Case("unsigned", "DynamicQuantizeMatMul", [floats(7, 37), integers(np.uint8, 37, 21), *code(np.uint8, 0.01)])
    x, x_scale, x_zero = quantized(np.uint8, 2, 5, 37)
    yield Case("bias", "MatMulIntegerToFloat", [x, w, x_scale, scale, x_zero, zero, floats(21)])
    yield Case("plain", "MatMulIntegerToFloat", [x, w, x_scale, scales(0.01)])
    bias = integers(np.int16, 21).astype(np.int32) // 8
    yield Case("float", "QGemm", [*quantized(np.uint8, 9, 37), w, scale, zero, bias], {"alpha": 0.5})
    turned = [*quantized(np.uint8, 37, 9), *weights(21, 21, 37), bias, *code(np.uint8, 0.08)]
    yield Case("transposed", "QGemm", turned, {"transA": 1, "transB": 1})
    for last, groups in itertools.product((0, 1), (1, 3, 21)):
        image = quantized(np.uint8, *((2, 6, 7, 21) if last else (2, 21, 6, 7)))
        inputs = [*image, *weights(21, 21, 21 // groups, 3, 3), *code(np.uint8, 0.2), bias]
        window = {"channels_last": last, "group": groups, "pads": [1, 0, 1, 2], "strides": [2, 1]}
        yield Case(f"last{last}_groups{groups}", "QLinearConv", inputs, window)


def elementwise(dtype: Any) -> Iterator[Case]:
    name = np.dtype(dtype).name

    def unary(size: float, *shape: int) -> list[Array | None]:
        return [*quantized(dtype, *shape), *code(dtype, size)]

    yield Case(name, "QuantizeLinear", [floats(3, 40), *code(dtype, 0.02)])
    yield Case(name, "DequantizeLinear", [integers(dtype, 3, 4), scales(1, 3), integers(dtype, 3)], {"axis": 0})
    for op in ("QLinearAdd", "QLinearMul"):
        yield Case(name, op, [*quantized(dtype, 2, 3, 11), *unary(0.04, 3, 1)])
    yield Case(name, "QLinearWhere", [floats(3, 5) > 0, *quantized(dtype, 3, 5), *unary(0.03, 1, 5)])
    parts = [*code(dtype, 0.03), *quantized(dtype, 2, 3), *quantized(dtype, 2, 5)]
    yield Case(name, "QLinearConcat", parts, {"axis": 1}, fed=2)
    yield Case(name, "QLinearSigmoid", unary(0.01, 3, 20))
    yield Case(name, "QLinearLeakyRelu", unary(0.02, 3, 20), {"alpha": 0.2})
    for opset in (11, 13):
        unit = [np.asarray(1 / 256, np.float32), np.asarray(np.iinfo(dtype).min, dtype)]
        yield Case(
            f"{name}_{opset}", "QLinearSoftmax", [*quantized(dtype, 2, 3, 4), *unit], {"axis": 1, "opset": opset}
        )
    for last in (0, 1):
        layout = {"channels_last": last}
        yield Case(f"{name}_last{last}", "QLinearGlobalAveragePool", unary(0.01, 2, 3, 4, 5), layout)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1], "count_include_pad": last}
        yield Case(f"{name}_last{last}", "QLinearAveragePool", unary(0.01, 2, 3, 4, 5), window | layout)


def blocks() -> Iterator[Case]:
    depth, columns = 150, 21
    for bits, (rows, block, zeros) in itertools.product(
        (2, 4, 8), ((1, 16, "none"), (2, 32, "packed"), (9, 64, "packed"), (9, 32, "none"), (5, 32, "float"))
    ):
        if zeros == "float" and bits != 4:
            continue  # ONNX Runtime has no kernel for these
        count = -(-depth // block)
        points = {
            "none": None,
            "packed": integers(np.uint8, columns, -(-count * bits // 8)),
            "float": scales(8, columns, count),
        }[zeros]
        packed = integers(np.uint8, columns, count, block * bits // 8)
        inputs = [
            floats(1, rows, depth),
            packed,
            scales(0.1 / 2**bits, columns, count),
            points,
            None,
            9 + floats(columns),
        ]
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        yield Case(f"bits{bits}_rows{rows}_{zeros}", "MatMulNBits", inputs, sizes)
    for rows, block in ((1, 32), (6, 16), (6, 128)):
        count = -(-depth // block)
        inputs = [floats(rows, depth), integers(np.uint8, columns, count, block // 2), scales(0.01, columns, count)]
        sizes = {"K": depth, "N": columns, "block_size": block, "accuracy_level": 4}
        yield Case(f"int8_rows{rows}_block{block}", "MatMulNBits", [*inputs, None, None, 9 + floats(columns)], sizes)
    indices = np.array([[4, 0], [-1, 2]])
    for bits, given in itertools.product((2, 4, 8), (False, True)):
        points = integers(np.uint8, 5, -(-3 * bits // 8)) if given else None
        inputs = [integers(np.uint8, 5, 48 * bits // 8), indices, scales(1, 5, 3), points]
        yield Case(
            f"bits{bits}_zeros{given:d}", "GatherBlockQuantized", inputs, {"bits": bits, "block_size": 16}, fed=1
        )
    for kind, axis in itertools.product((TensorProto.INT4, TensorProto.UINT4), (0, 1)):
        nibble = helper.tensor_dtype_to_np_dtype(kind)
        shape = (2, 40) if axis == 0 else (20, 3)
        table, points = (np.asarray(rng.integers(0, 16, s)).astype(nibble) for s in ((20, 40), shape))
        axes = {"block_size": 16, "gather_axis": 1 - axis, "quantize_axis": axis}
        yield Case(
            f"{nibble}_axis{axis}", "GatherBlockQuantized", [table, indices, scales(1, *shape), points], axes, fed=1
        )


def write(case: Case, folder: Path) -> None:
    names = [f"in{i}" if value is not None else "" for i, value in enumerate(case.inputs)]
    tensors = {n: numpy_helper.from_array(v, n) for n, v in zip(names, case.inputs, strict=True) if v is not None}
    fed = tensors.pop(names[case.fed])
    graph = helper.make_graph(
        [helper.make_node(case.op, names, ["out"], domain="com.microsoft", **case.attributes)],
        case.name,
        [helper.make_tensor_value_info(fed.name, fed.data_type, fed.dims)],
        [helper.make_empty_tensor_value_info("out")],
        list(tensors.values()),
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    write_case(folder / f"{case.op}_{case.name}", model, {fed.name: case.inputs[case.fed]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for case in itertools.chain(products(), elementwise(np.uint8), elementwise(np.int8), blocks()):
        write(case, folder)


if __name__ == "__main__":
    main()

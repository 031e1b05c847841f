"""Cases of the quantised operators. Only one input of each is fed, as in a real model.

Weights that are multiplied stay within 7 bits, because ONNX Runtime saturates on larger ones with AVX2.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from tools.cases.contrib.node import Case, Inputs, counts, floats, integers, rng, scales


def code(dtype: Any, size: float) -> Inputs:
    """A scale and a zero point near the middle of the range."""
    return [scales(size), np.asarray(np.iinfo(dtype).min + rng.integers(100, 156), dtype)]


def quantized(dtype: Any, *shape: int) -> Inputs:
    return [integers(dtype, *shape), *code(dtype, 0.02)]


def weights(columns: int, *shape: int) -> Inputs:
    return [integers(np.int8, *shape) // 2, scales(0.01, columns), np.zeros(columns, np.int8)]


def products() -> Iterator[Case]:
    w, scale, zero = weights(21, 37, 21)
    shifted = [integers(np.uint8, 37, 21), scales(0.01), scales(0.01, 21), None, integers(np.uint8, 21)]
    yield Case("columns", "MatMulIntegerToFloat", [integers(np.uint8, 5, 37), *shifted], atol=1e-4)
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
        conv = Case(f"last{last}_groups{groups}", "QLinearConv", inputs, window)
        yield conv
    yield conv.changed("dilated", dilations=[2, 1], kernel_shape=[3, 3])
    yield conv.changed("same", pads=None, auto_pad="SAME_UPPER")
    yield conv.refusing("kernel_shape", kernel_shape=[2, 2])


def elementwise(dtype: Any) -> Iterator[Case]:
    name = np.dtype(dtype).name

    def unary(size: float, *shape: int) -> Inputs:
        return [*quantized(dtype, *shape), *code(dtype, size)]

    yield Case(name, "QuantizeLinear", [floats(3, 40), *code(dtype, 0.02)])
    yield Case(name, "DequantizeLinear", [integers(dtype, 3, 4), scales(1, 3), integers(dtype, 3)], {"axis": 0})
    yield Case(f"{name}_axis", "QuantizeLinear", [floats(3, 4), scales(0.02, 3), integers(dtype, 3)], {"axis": 0})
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
        pool = Case(f"{name}_last{last}", "QLinearAveragePool", unary(0.01, 2, 3, 4, 5), window | layout)
        yield pool
    yield pool.changed(f"{name}_ceil", pads=None, strides=[2, 3], ceil_mode=1, count_include_pad=0)
    yield pool.changed(f"{name}_same", pads=None, auto_pad="SAME_UPPER")
    # ONNX Runtime has no kernel for this one.
    x, step, zero, y_step, y_zero = (np.asarray(part) for part in unary(0.01, 3, 5))
    mean = np.rint(((x - zero.astype(np.float32)) * step).mean(1) / y_step) + y_zero
    expected = [np.clip(mean, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)]
    yield Case(
        name, "QLinearReduceMean", [x, step, zero, y_step, y_zero], {"axes": [1], "keepdims": 0}, expected=expected
    )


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
        product = Case(f"bits{bits}_rows{rows}_{zeros}", "MatMulNBits", inputs, sizes)
        yield product
        if bits == 4:  # ONNX Runtime takes g_idx with no others
            shuffled, uneven = rng.permutation(depth) // block, rng.integers(0, count, depth)
            for name, groups in (("shuffled", shuffled), ("uneven", uneven)):
                grouped = product.changed(f"{product.name}_{name}", {4: counts(*groups)}, accuracy_level=4)
                if points is not None and zeros == "packed":  # with g_idx, ONNX Runtime reads these only as floats
                    unpacked = np.stack([points & 15, points >> 4], 2).reshape(columns, -1)[:, :count]
                    grouped = grouped.but(expected=grouped.changed("floats", {3: unpacked.astype(np.float32)}).answer())
                yield grouped
    yield product.refusing("weight_prepacked", weight_prepacked=1)
    for rows, block in ((1, 32), (6, 16), (6, 128)):
        count = -(-depth // block)
        inputs = [floats(rows, depth), integers(np.uint8, columns, count, block // 2), scales(0.01, columns, count)]
        sizes = {"K": depth, "N": columns, "block_size": block, "accuracy_level": 4}
        yield Case(f"int8_rows{rows}_block{block}", "MatMulNBits", inputs, sizes)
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


def codebooks() -> Iterator[Case]:
    for kind, (depth, columns, block) in itertools.product((0, 1), ((128, 21, 64), (40, 21, 32), (7, 5, 16))):
        count = depth * columns
        inputs = [floats(2, 3, depth), integers(np.uint8, -(-count // 2)), scales(1, -(-count // block))]
        sizes = {"K": depth, "N": columns, "block_size": block, "quant_type": kind}
        case = Case(f"type{kind}_depth{depth}", "MatMulBnb4", inputs, sizes)
        yield case
        # ONNX Runtime's CPU kernel mistakes the weights' shape in this direction.
        x, matrix = floats(3, columns), case.changed("weights", {0: np.eye(depth, dtype=np.float32)}).answer()[0]
        yield case.changed(f"{case.name}_backward", {0: x}, transB=0, training_mode=1).but(expected=[x @ matrix.T])


def lstm() -> Iterator[Case]:
    """ONNX Runtime also rounds the input and the state to bytes, hence the tolerance."""

    def layer(name: str, directions: int, **attributes: Any) -> Case:
        w, r = (integers(np.int8, directions, depth, 16) // 2 for depth in (3, 4))
        state = [floats(directions, 2, 4) for _ in "hc"]
        restoring = [scales(0.01, directions), np.zeros(directions, np.int8)]
        inputs = [floats(5, 2, 3), w, r, floats(directions, 32), counts(5, 3), *state, floats(directions, 12)]
        return Case(name, "DynamicQuantizeLSTM", [*inputs, *restoring, *restoring], {"hidden_size": 4} | attributes, 3)

    activations = {"activations": ["HardSigmoid", "Tanh", "Tanh"], "activation_alpha": [0.6], "activation_beta": [0.8]}
    for case in (
        layer("forward", 1),
        layer("both", 2, direction="bidirectional"),
        layer("coupled", 1, input_forget=1),
        layer("clipped", 1, clip=0.5),
        layer("activations", 1, **activations),
    ):
        yield case.but(atol=0.02)


def cases() -> Iterator[Case]:
    for case in itertools.chain(products(), elementwise(np.uint8), elementwise(np.int8), blocks(), codebooks(), lstm()):
        yield case.but(fed=case.fed or 0)

"""One-node models for every family of operators, each at a small and a large size.

A family is a function of `pick`, which chooses between the small and the large form of a value.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tools.cases.case import Array

Pick = Callable[[Any, Any], Any]
Shape = Sequence[int]

OPSETS = {"": 21, "ai.onnx.ml": 3}
IR_VERSION = 10


@dataclass(frozen=True)
class Fed:
    """An input that is fed on each run. It is drawn only if its case is written."""

    shape: Shape
    dtype: str = "float32"
    low: float = -2
    high: float = 2
    constant: bool = False
    arrange: Callable[[Array], Array] = np.asarray

    def draw(self, rng: np.random.Generator) -> Array:
        values = rng.uniform(self.low, self.high, self.shape)
        if self.dtype == "bool":
            return values > 0
        return self.arrange((values if "float" in self.dtype else np.floor(values)).astype(self.dtype))


@dataclass(frozen=True)
class Node:
    """An operator and its inputs, of which all but a Fed are constants, and None is left out."""

    op: str
    inputs: Sequence[Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    domain: str = ""

    def build(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        rng, feed, constants = np.random.default_rng(0), {}, []
        names = ["" if value is None else f"x{k}" for k, value in enumerate(self.inputs)]
        for name, value in zip(names, self.inputs, strict=True):
            if isinstance(value, Fed) and not value.constant:
                feed[name] = value.draw(rng)
            elif name:
                array = value.draw(rng) if isinstance(value, Fed) else np.asarray(value)
                constants.append(numpy_helper.from_array(array, name))
        results = [f"y{k}" for k in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, domain=self.domain, **self.attributes)],
            self.op,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
                for n, v in feed.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in results],
            constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return onnx.shape_inference.infer_shapes(model), feed


Cases = Iterator[tuple[str, Node]]


def node(op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Node:
    return Node(op, inputs, attributes, outputs)


def weights(*shape: int) -> Fed:
    return Fed(shape, low=-0.1, high=0.1, constant=True)


def positive(shape: Shape, dtype: str = "float32") -> Fed:
    return Fed(shape, dtype, 1, 9)


def indices(shape: Shape, limit: int, dtype: str = "int64") -> Fed:
    return Fed(shape, dtype, 0, limit)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)


def tokens(pick: Pick) -> list[int]:
    return list(pick([1, 64, 384], [8, 256, 768]))


def image(pick: Pick) -> list[int]:
    return list(pick([1, 32, 28, 28], [1, 64, 160, 160]))


def elementwise(pick: Pick) -> Cases:
    shape, planes = tokens(pick), image(pick)
    for dtype in ("float32", "float16", "float64", "int32", "int64"):
        x, y = Fed(shape, dtype, -50, 50), positive(shape, dtype)
        for op in ("Add", "Mul", "Div", "Max", "Less", "Equal"):
            yield f"{op}_{dtype}", node(op, x, y)
        yield f"Sub_scalar_{dtype}", node("Sub", x, np.array(3, dtype))
        yield f"Abs_{dtype}", node("Abs", x)
        yield f"Clip_{dtype}", node("Clip", x, np.array(0, dtype), np.array(6, dtype))
        yield f"Where_{dtype}", node("Where", Fed(shape, "bool"), x, y)
    x = Fed(shape)
    yield "Add_row", node("Add", x, Fed(shape[-1:]))
    yield "Mul_column", node("Mul", x, Fed([*shape[:-1], 1]))
    yield "Add_outer", node("Add", Fed([*shape[:-1], 1]), Fed(shape[-1:]))
    yield "Mul_channel", node("Mul", Fed(planes), Fed([planes[1], 1, 1]))
    yield "Mul_short_rows", node("Mul", Fed([*planes[1:], 2]), Fed([2]))
    yield "Div_short_columns", node("Div", Fed([*planes[1:], 3]), positive([*planes[1:], 1]))
    yield "Where_scalar", node("Where", Fed([1, *shape[1:]], "bool"), x, np.float32(-1e9))
    yield "PRelu", node("PRelu", Fed(planes), weights(planes[1], 1, 1))
    yield "Sum", node("Sum", x, x, x)
    for name, exponent in ("square", 2), ("cube", 3), ("fraction", 0.3):
        yield f"Pow_{name}", node("Pow", positive(shape), np.float32(exponent))
    yield "Mod_int64", node("Mod", indices(shape, 1000), np.int64(7))
    yield "Mod_float32", node("Mod", x, np.float32(0.7), fmod=1)
    yield "BitwiseAnd_int32", node("BitwiseAnd", indices(shape, 1000, "int32"), indices(shape, 1000, "int32"))
    pixels = indices(shape, 256, "uint8")
    for op in ("Add", "Max", "Equal", "Greater", "BitwiseAnd"):
        yield f"{op}_uint8", node(op, pixels, pixels)
    yield "Where_uint8", node("Where", Fed(shape, "bool"), pixels, pixels)
    yield "BitShift_uint8", node("BitShift", pixels, np.uint8(4), direction="RIGHT")
    yield "Pow_float64", node("Pow", Fed(shape, "float64"), np.float64(2))
    yield "Pow_root", node("Pow", positive(shape), np.float32(0.5))
    yield "Pow_of_ten", node("Pow", np.float32(10), x)
    yield "Pow_int64", node("Pow", indices(shape, 99), np.int64(2))
    yield "Sign_int64", node("Sign", Fed(shape, "int64"))
    yield "And", node("And", Fed(shape, "bool"), Fed(shape, "bool"))
    yield "Not", node("Not", Fed(shape, "bool"))


def activations(pick: Pick) -> Cases:
    shape = tokens(pick)
    common = "Relu LeakyRelu Sigmoid Tanh Erf Gelu HardSigmoid HardSwish Elu Selu Celu Softplus Softsign Mish"
    for op in f"{common} Exp Sin Cos Tan Atan Sinh Cosh Asinh Neg Floor Round Sign IsNaN IsInf".split():
        yield op, node(op, Fed(shape))
    for op in ("Log", "Sqrt", "Reciprocal"):
        yield op, node(op, positive(shape))
    for op in ("Acos", "Atanh"):
        yield op, node(op, Fed(shape, low=-0.99, high=0.99))
    yield "Sigmoid_float16", node("Sigmoid", Fed(shape, "float16"))
    for op in ("Exp", "Log", "Sqrt", "Reciprocal", "Relu", "Tanh", "Sigmoid", "Sin"):
        yield f"{op}_float64", node(op, positive(shape, "float64"))


def casts(pick: Pick) -> Cases:
    others = ("float16", "float64", "int64", "int32", "uint8", "bool")
    pairs = [("float32", other) for other in others] + [("int64", other) for other in ("int32", "bool", "float16")]
    pairs += [("int32", "bool"), ("int32", "uint8"), ("int64", "uint8"), ("int64", "float64"), ("float32", "int16")]
    for pair in pairs:
        for source, target in pair, pair[::-1]:
            to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
            x = Fed(tokens(pick), source) if source == "bool" else Fed(tokens(pick), source, 0, 100)
            yield f"Cast_{source}_{target}", node("Cast", x, to=to)


def reductions(pick: Pick) -> Cases:
    shape, planes = tokens(pick), image(pick)
    cube, x = Fed(pick([16, 32, 48], [64, 128, 192])), Fed(shape)
    for op in ("ReduceSum", "ReduceMax", "ReduceL2"):
        for axes in [0], [1], [2], [0, 2], [0, 1, 2]:
            yield f"{op}_{''.join(map(str, axes))}", node(op, cube, axes)
    for op in ("ReduceMean", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceLogSumExp"):
        yield op, node(op, x, [-1])
    short = Fed([*planes[1:], 4])
    for op in ("ReduceSum", "ReduceMax"):
        yield f"{op}_short_rows", node(op, short, [-1])
        for dtype in ("float16", "float64", "int32", "int64"):
            yield f"{op}_{dtype}", node(op, Fed(shape, dtype), [-1])
    for axis in range(3):
        yield f"ArgMax_{axis}", node("ArgMax", cube, axis=axis)
        yield f"CumSum_{axis}", node("CumSum", cube, axis)
        yield f"Softmax_{axis}", node("Softmax", cube, axis=axis)
    logits = Fed([pick(1, 16), 50257], low=-9, high=9)
    yield "ArgMax_logits", node("ArgMax", logits, axis=-1)
    yield "ArgMax_short_rows", node("ArgMax", short, axis=-1)
    yield "ArgMax_int32", node("ArgMax", indices(shape, 9999, "int32"), axis=-1)
    yield "ArgMax_float64", node("ArgMax", Fed(shape, "float64"), axis=-1)
    yield "ArgMax_classes", node("ArgMax", Fed([1, 21, *planes[2:]]), axis=1)
    yield "ReduceMax_bool", node("ReduceMax", Fed(shape, "bool"), [-1])
    yield "ReduceMax_uint8", node("ReduceMax", indices(shape, 256, "uint8"), [-1])
    yield "ReduceSum_int64_1", node("ReduceSum", indices(shape, 9), [1])
    yield "ReduceSum_int64_short_rows", node("ReduceSum", indices(short.shape, 9), [-1])
    yield "ReduceMax_int32_1", node("ReduceMax", indices(shape, 999, "int32"), [1])
    yield "ReduceSum_float64_1", node("ReduceSum", Fed(shape, "float64"), [1])
    yield "ReduceSumSquare_float64", node("ReduceSumSquare", Fed(shape, "float64"), [-1])
    yield "ReduceLogSumExp_short_rows", node("ReduceLogSumExp", short, [-1])
    yield "Softmax_float64", node("Softmax", Fed(shape, "float64"))
    yield "CumSum_int64_1", node("CumSum", indices(shape, 2), 1)
    yield "TopK_int64", node("TopK", indices(shape, 9999), [10], outputs=2)
    yield "TopK_float64", node("TopK", Fed(shape, "float64"), [5], largest=0, outputs=2)
    yield "CumSum_int64", node("CumSum", indices(shape, 2), -1)
    yield "Softmax_logits", node("Softmax", logits)
    yield "Softmax_short_rows", node("Softmax", short)
    yield "Softmax_float16", node("Softmax", Fed(shape, "float16"))
    yield "LogSoftmax", node("LogSoftmax", x)
    yield "Hardmax", node("Hardmax", x)
    for k in 1, 50, 1000:
        yield f"TopK_{k}", node("TopK", logits, [k], outputs=2)
    yield "TopK_experts", node("TopK", Fed([pick(64, 4096), 64]), [4], outputs=2)
    yield "TopK_sort", node("TopK", Fed([pick(1000, 100000)]), [pick(1000, 100000)], outputs=2)
    yield "TopK_axis_1", node("TopK", cube, [5], axis=1, outputs=2)


def norms(pick: Pick) -> Cases:
    shape, planes = tokens(pick), image(pick)
    row, channel = weights(shape[-1]), weights(planes[1])
    halves = Fed(shape[-1:], "float16", constant=True)
    variance = np.ones(planes[1], np.float32)
    yield "LayerNormalization", node("LayerNormalization", Fed(shape), row, row)
    yield "LayerNormalization_float16", node("LayerNormalization", Fed(shape, "float16"), halves, halves)
    yield "LayerNormalization_short_rows", node("LayerNormalization", Fed([*planes[1:], 16]), weights(16), weights(16))
    yield "BatchNormalization", node("BatchNormalization", Fed(planes), channel, channel, channel, variance)
    yield "InstanceNormalization", node("InstanceNormalization", Fed(planes), channel, channel)
    yield "GroupNormalization", node("GroupNormalization", Fed(planes), channel, channel, num_groups=8)
    yield "LpNormalization", node("LpNormalization", Fed(shape))
    yield "LRN", node("LRN", Fed(planes), size=5)


def pooling(pick: Pick) -> Cases:
    planes = image(pick)
    x, sound, volume = Fed(planes), Fed([1, 64, pick(400, 16000)]), Fed(pick([1, 8, 8, 16, 16], [1, 32, 16, 56, 56]))
    for op in ("MaxPool", "AveragePool"):
        yield f"{op}_2x2", node(op, x, kernel_shape=[2, 2], strides=[2, 2])
        yield f"{op}_3x3", node(op, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        yield f"{op}_5x5", node(op, x, kernel_shape=[5, 5], pads=[2] * 4)
        yield f"{op}_1d", node(op, sound, kernel_shape=[3], strides=[2])
        yield f"{op}_3d", node(op, volume, kernel_shape=[2, 2, 2], strides=[2, 2, 2])
        yield f"Global{op}", node(f"Global{op}", x)
    heatmap = Fed([1, 1, *pick([120, 160], [480, 640])])
    yield "MaxPool_one_channel", node("MaxPool", heatmap, kernel_shape=[9, 9], pads=[4] * 4)
    yield "MaxPool_indices", node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield "MaxPool_uint8", node("MaxPool", indices(planes, 256, "uint8"), kernel_shape=[3, 3], strides=[2, 2])
    yield "MaxPool_13x13", node("MaxPool", Fed([1, pick(32, 512), 20, 20]), kernel_shape=[13, 13], pads=[6] * 4)
    yield "AveragePool_8x8", node("AveragePool", x, kernel_shape=[8, 8], strides=[8, 8])
    yield "LpPool", node("LpPool", x, kernel_shape=[2, 2], strides=[2, 2])


def smooth_grid(noise: Array) -> Array:
    """Turn noise into a sampling grid that is a slight rotation, as optical flow and warps give."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in noise.shape[1:3]), indexing="ij")
    return np.asarray(np.stack([x + 0.03 * y, y - 0.03 * x], -1) + noise / noise.shape[2], np.float32)


def corners(boxes: Array) -> Array:
    """Turn four numbers into the corners of a box whose sides are at most a quarter of their range."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:] / 4], -1)


def sampling(pick: Pick) -> Cases:
    features, photo = Fed(pick([1, 32, 20, 20], [1, 64, 80, 80])), [1, 3, *pick([120, 160], [1080, 1920])]
    for mode in ("nearest", "linear", "cubic"):
        yield f"Resize_{mode}_up", node("Resize", features, None, floats(1, 1, 2, 2), mode=mode)
        yield f"Resize_{mode}_down", node("Resize", Fed(photo), None, floats(1, 1, 0.3, 0.3), mode=mode)
    shrink = floats(1, 1, 0.3, 0.3)
    yield "Resize_antialias", node("Resize", Fed(photo), None, shrink, mode="linear", antialias=1)
    pixels = indices([1, *photo[2:], 3], 256, "uint8")
    yield "Resize_uint8_pixels", node("Resize", pixels, None, floats(1, 0.3, 0.3, 1), mode="linear")
    yield "Resize_1d", node("Resize", Fed([1, 64, pick(100, 4000)]), None, floats(1, 1, 4), mode="linear")
    volume = Fed([1, 8, *[pick(8, 32)] * 3])
    yield "Resize_3d", node("Resize", volume, None, floats(1, 1, 2, 2, 2), mode="linear")

    frame = pick([120, 160], [2160, 3840])
    warp = Fed([1, *frame, 2], arrange=smooth_grid)
    yield "GridSample_frame", node("GridSample", Fed([1, 3, *frame]), warp)
    flow = Fed([1, *features.shape[2:], 2], arrange=smooth_grid)
    for mode in ("nearest", "linear", "cubic"):
        yield f"GridSample_{mode}", node("GridSample", features, flow, mode=mode, padding_mode="border")
    points = Fed([8, pick(100, 3000), 4, 2], low=-1.1, high=1.1)
    yield "GridSample_points", node("GridSample", Fed([8, 32, 40, 40]), points)
    yield "GridSample_3d", node("GridSample", volume, Fed([1, *volume.shape[2:], 3], low=-1, high=1))
    blocks = Fed([1, 16 * 9, features.shape[2] ** 2])
    yield "Col2Im", node("Col2Im", blocks, features.shape[2:], [3, 3], pads=[1] * 4)
    yield "AffineGrid", node("AffineGrid", Fed([1, 2, 3]), photo)

    regions = pick(8, 200)
    boxes = Fed([regions, 4], low=0, high=40, arrange=corners)
    yield (
        "RoiAlign",
        node("RoiAlign", Fed([1, pick(32, 256), 50, 50]), boxes, [0] * regions, output_height=7, output_width=7),
    )
    count, classes = pick((500, 1), (8400, 20))
    boxes, scores = Fed([1, count, 4], low=0, high=640, arrange=corners), Fed([1, classes, count], low=0, high=1)
    for name, threshold in ("few", 0.95), ("many", 0.05):
        yield (
            f"NonMaxSuppression_{name}",
            node("NonMaxSuppression", boxes, scores, [200], floats(0.5), floats(threshold)),
        )


def indexing(pick: Pick) -> Cases:
    shape = tokens(pick)
    batch, rows, width = shape
    x, table = Fed(shape), Fed([8000, width])
    yield "Gather_rows", node("Gather", table, indices([batch, rows], 8000))
    yield "Gather_middle", node("Gather", x, indices([rows // 2], rows), axis=1)
    yield "Gather_last", node("Gather", x, indices([width // 2], width), axis=2)
    yield "Gather_scalar", node("Gather", Fed([batch * rows * 64, 4]), 1, axis=1)
    yield "Gather_boxes", node("Gather", Fed([8000, 4]), indices([batch * rows * 32], 8000))
    yield "Gather_points", node("Gather", Fed([8000, 3]), indices([batch * rows * 32], 8000))
    yield "Gather_int64", node("Gather", indices([8000], 99), indices(shape, 8000))
    for axis in 1, 2:
        places = indices(shape, shape[axis])
        yield f"GatherElements_{axis}", node("GatherElements", x, places, axis=axis)
        yield f"ScatterElements_{axis}", node("ScatterElements", x, places, x, axis=axis)
    yield "ScatterElements_add", node("ScatterElements", x, indices(shape, rows), x, axis=1, reduction="add")
    square, count = Fed([rows * 4, rows * 4]), batch * rows * 32
    yield "GatherND_rows", node("GatherND", table, indices([batch * rows, 1], 8000))
    yield "GatherND_elements", node("GatherND", square, indices([count, 2], rows * 4))
    some_rows = np.random.default_rng(0).permutation(batch * rows)[: rows // 2, None]
    yield "ScatterND_rows", node("ScatterND", Fed([batch * rows, width]), some_rows, Fed([rows // 2, width]))
    yield "ScatterND_add", node("ScatterND", square, indices([count, 2], rows * 4), Fed([count]), reduction="add")
    yield "ScatterElements_max", node("ScatterElements", x, indices(shape, rows), x, axis=1, reduction="max")
    yield "NonZero_bool", node("NonZero", Fed(shape, "bool"))
    yield "NonZero_sparse", node("NonZero", Fed(shape, "int64", 0, 1.02))
    yield "Compress", node("Compress", Fed([batch * rows, width]), Fed([batch * rows], "bool"), axis=0)
    yield "Compress_flat", node("Compress", x, Fed([batch * rows * width], "bool"))
    yield "OneHot", node("OneHot", indices([batch, rows], width), width, floats(0, 1))
    yield "OneHot_few_classes", node("OneHot", indices([count], 4), 4, floats(0, 1))
    yield "Unique", node("Unique", indices([count], 1000), outputs=4)


def copying(pick: Pick) -> Cases:
    shape, planes = tokens(pick), image(pick)
    x, y = Fed(shape), Fed(planes)
    for mode in ("constant", "reflect", "edge"):
        yield f"Pad_{mode}", node("Pad", y, [0, 0, 2, 2] * 2, mode=mode)
    for axis in range(3):
        yield f"Concat_{axis}", node("Concat", x, x, axis=axis)
        yield f"Tile_{axis}", node("Tile", x, [2 if k == axis else 1 for k in range(3)])
    column = Fed([*planes[1:], 1])
    yield "Concat_columns", node("Concat", column, column, column, axis=-1)
    yield "Tile_columns", node("Tile", column, [1, 1, 1, 4])
    yield "Split_last", node("Split", x, axis=2, num_outputs=3, outputs=3)
    yield "Split_columns", node("Split", Fed([*planes[1:], 4]), axis=-1, num_outputs=4, outputs=4)
    yield "Slice_step", node("Slice", y, [0, 0], [9999, 9999], [2, 3], [2, 2])
    yield "Slice_reverse", node("Slice", x, [-1], [-9999], [2], [-1])
    yield "Expand_int64", node("Expand", indices([shape[0], 1, shape[2]], 9), shape)
    yield "Transpose_heads", node("Transpose", Fed([*shape[:2], shape[2] // 64, 64]), perm=[0, 2, 1, 3])
    for dtype in ("float32", "float16", "int64", "uint8"):
        yield f"Transpose_{dtype}", node("Transpose", positive(planes, dtype), perm=[0, 2, 3, 1])
    yield "Transpose_pixels", node("Transpose", positive([*pick([120, 160], [1080, 1920]), 3], "uint8"), perm=[2, 0, 1])
    for mode in ("DCR", "CRD"):
        yield f"DepthToSpace_{mode}", node("DepthToSpace", y, blocksize=2, mode=mode)
    yield "SpaceToDepth", node("SpaceToDepth", y, blocksize=2)
    yield "Pad_sound", node("Pad", Fed([1, pick(4000, 480000)]), [0, 200] * 2, mode="reflect")
    yield "RandomNormalLike", node("RandomNormalLike", x)
    yield "RandomUniformLike", node("RandomUniformLike", x)
    yield "Trilu", node("Trilu", Fed([pick(128, 1024)] * 2))
    yield "Range", node("Range", Fed([], "int64", 0, 1), pick(4096, 1 << 20), 1)
    yield "ReverseSequence", node("ReverseSequence", x, [shape[0]] * shape[1])


def products(pick: Pick) -> Cases:
    n = pick(64, 384)
    heads = Fed([12, n, 64])
    yield "MatMul_batched", node("MatMul", heads, Fed([12, 64, n]))
    yield "MatMul_broadcast", node("MatMul", Fed([pick(1, 8), 6, 1, 64, 32]), Fed([10, 32, 64]))
    yield "MatMul_tiny_matrices", node("MatMul", Fed([n * 16, 4, 4]), Fed([n * 16, 4, 4]))
    yield "MatMul_vector", node("MatMul", Fed([n * 4, n * 4]), Fed([n * 4]))
    for dtype in ("float32", "float16", "float64", "int32"):
        yield f"MatMul_{dtype}", node("MatMul", Fed([n, n], dtype), Fed([n, n], dtype))
    yield "Gemm_transposed", node("Gemm", Fed([n, n]), Fed([n, n]), Fed([n]), transA=1, transB=1)
    yield "Einsum_scores", node("Einsum", heads, heads, equation="hid,hjd->hij")
    yield "Einsum_dots", node("Einsum", heads, heads, equation="hid,hid->hi")
    yield "Einsum_outer", node("Einsum", Fed([n * 4]), Fed([n]), equation="i,j->ij")
    yield "Einsum_masks", node("Einsum", Fed([1, 100, 64]), Fed([1, 64, n // 4, n // 4]), equation="bqc,bchw->bqhw")


def convolutions(pick: Pick) -> Cases:
    side, length = pick(14, 56), pick(100, 4000)
    x, sound, volume = Fed([1, 64, side, side]), Fed([1, 64, length]), Fed([1, 16, 8, side, side])
    yield "Conv_1d", node("Conv", sound, weights(64, 64, 7), pads=[3, 3])
    yield "Conv_1d_waveform", node("Conv", Fed([1, 1, length * 10]), weights(128, 1, 10), strides=[5])
    yield "Conv_1d_depthwise", node("Conv", sound, weights(64, 1, 31), pads=[15, 15], group=64)
    yield "Conv_3d", node("Conv", volume, weights(16, 16, 3, 3, 3), pads=[1] * 6)
    yield "Conv_grouped", node("Conv", x, weights(64, 4, 3, 3), pads=[1] * 4, group=16)
    yield "Conv_depthwise", node("Conv", x, weights(64, 1, 3, 3), pads=[1] * 4, group=64)
    yield "Conv_dilated", node("Conv", x, weights(64, 64, 3, 3), pads=[2] * 4, dilations=[2, 2])
    yield "Conv_one_channel", node("Conv", Fed([1, 1, side * 8, side * 8]), weights(1, 1, 5, 5), pads=[2] * 4)
    yield "ConvTranspose_2x2", node("ConvTranspose", x, weights(64, 32, 2, 2), strides=[2, 2])
    yield "ConvTranspose_4x4", node("ConvTranspose", x, weights(64, 32, 4, 4), strides=[2, 2], pads=[1] * 4)
    yield "ConvTranspose_1d", node("ConvTranspose", sound, weights(64, 32, 16), strides=[8], pads=[4, 4])
    yield "ConvTranspose_3d", node("ConvTranspose", volume, weights(16, 16, 2, 2, 2), strides=[2, 2, 2])
    yield "ConvTranspose_depthwise", node("ConvTranspose", x, weights(64, 1, 4, 4), strides=[2, 2], group=64)


def recurrent(pick: Pick) -> Cases:
    steps, batch, size = pick((20, 1, 64), (50, 16, 256))
    for op, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        matrix = weights(1, gates * size, size)
        yield op, node(op, Fed([steps, batch, size]), matrix, matrix, hidden_size=size)


def spectral(pick: Pick) -> Cases:
    sound, rows = Fed([1, pick(4000, 160000), 1]), pick(4, 256)
    for size in 400, 512:
        yield f"STFT_{size}", node("STFT", sound, 160, np.hanning(size).astype(np.float32), size)
    yield "DFT_real", node("DFT", Fed([rows, 1024, 1]), onesided=1)
    yield "DFT_inverse", node("DFT", Fed([rows, 1024, 2]), inverse=1)


def quantisation(pick: Pick) -> Cases:
    shape, scale = tokens(pick), np.float32(0.02)
    for dtype in ("uint8", "int8", "int16"):
        zero = np.array(3, dtype)
        yield f"QuantizeLinear_{dtype}", node("QuantizeLinear", Fed(shape), scale, zero)
        yield f"DequantizeLinear_{dtype}", node("DequantizeLinear", indices(shape, 100, dtype), scale, zero)
    for axis in 1, 2:
        scales, zeros = np.full(shape[axis], scale), np.zeros(shape[axis], np.int8)
        yield f"QuantizeLinear_axis_{axis}", node("QuantizeLinear", Fed(shape), scales, zeros, axis=axis)
        data = indices(shape, 100, "int8")
        yield f"DequantizeLinear_axis_{axis}", node("DequantizeLinear", data, scales, zeros, axis=axis)
    yield "DynamicQuantizeLinear", node("DynamicQuantizeLinear", Fed(shape), outputs=3)


def full_trees(rng: np.random.Generator, trees: int, depth: int, features: int) -> dict[str, Any]:
    """Return the attributes of a regressor whose trees have every leaf at the same depth."""
    size, forks = 2 ** (depth + 1) - 1, 2**depth - 1
    tree, place = np.divmod(np.arange(trees * size), size)
    leaf = place >= forks
    columns = {
        "nodes_treeids": tree,
        "nodes_nodeids": place,
        "nodes_featureids": rng.integers(0, features, len(place)),
        "nodes_values": rng.uniform(-1, 1, len(place)),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(leaf, 0, 2 * place + 1),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * place + 2),
        "target_treeids": tree[leaf],
        "target_nodeids": place[leaf],
        "target_ids": 0 * place[leaf],
        "target_weights": rng.uniform(-1, 1, leaf.sum()),
    }
    return {name: column.tolist() for name, column in columns.items()}


def classical(pick: Pick) -> Cases:
    rng, features, vectors = np.random.default_rng(0), 32, 500
    x = Fed([pick(1, 1000), features])

    def numbers(count: int) -> list[float]:
        return list(rng.uniform(-1, 1, count))

    def ml(op: str, **attributes: Any) -> Node:
        return Node(op, [x], attributes, 2 if op.endswith("Classifier") else 1, "ai.onnx.ml")

    yield "TreeEnsembleRegressor", ml("TreeEnsembleRegressor", n_targets=1, **full_trees(rng, 100, 6, features))
    machine = {"support_vectors": numbers(vectors * features), "kernel_params": [0.03, 0.0, 3.0]}
    for kernel in ("RBF", "POLY"):
        terms = {"coefficients": numbers(vectors), "rho": [0.5], "n_supports": vectors}
        yield f"SVMRegressor_{kernel}", ml("SVMRegressor", kernel_type=kernel, **machine, **terms)
    classes = {"classlabels_ints": list(range(5))}
    terms = {"coefficients": numbers(4 * vectors), "rho": numbers(10), "vectors_per_class": [vectors // 5] * 5}
    yield "SVMClassifier", ml("SVMClassifier", kernel_type="RBF", **machine, **classes, **terms)
    terms = {"coefficients": numbers(5 * features), "intercepts": numbers(5)}
    yield "LinearClassifier", ml("LinearClassifier", post_transform="SOFTMAX", **classes, **terms)
    yield "Scaler", ml("Scaler", offset=numbers(features), scale=numbers(features))
    yield "Imputer", ml("Imputer", imputed_value_floats=numbers(features), replaced_value_float=float("nan"))
    codes, known = indices(x.shape, 20), list(range(20))
    yield "OneHotEncoder", Node("OneHotEncoder", [codes], {"cats_int64s": known}, domain="ai.onnx.ml")
    mapping = {"keys_int64s": known, "values_floats": numbers(20)}
    yield "LabelEncoder", Node("LabelEncoder", [codes], mapping, domain="ai.onnx.ml")
    yield "Normalizer", ml("Normalizer", norm="L2")


FAMILIES = (
    *(elementwise, activations, casts, reductions, norms, pooling, sampling, indexing, copying),
    *(products, convolutions, recurrent, spectral, quantisation, classical),
)
SIZES: dict[str, Pick] = {"small": lambda small, _: small, "large": lambda _, large: large}


def cases() -> dict[str, Node]:
    """Return every case by its name, which is FAMILY/OPERATOR_VARIANT/SIZE."""
    return {
        f"{family.__name__}/{name}/{size}": one
        for family in FAMILIES
        for size, pick in SIZES.items()
        for name, one in family(pick)
    }

"""Cases of the float layers other than attention, and of the operators on text."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.cases.contrib.node import Case, Inputs, counts, floats, indices, integers, rng, scales


def products() -> Iterator[Case]:
    def side(rows: int, columns: int, swap: int, batch: int) -> Any:
        rows, columns = (columns, rows) if swap else (rows, columns)
        return floats(rows, 2, 3, columns) if batch else floats(2, 3, rows, columns)

    yield Case("vector", "FusedMatMul", [floats(7), floats(2, 9, 7)], {"transA": 1, "transB": 1})
    for a, b, batch_a, batch_b in itertools.product((0, 1), repeat=4):
        attributes = {"alpha": 0.5, "transA": a, "transB": b, "transBatchA": batch_a, "transBatchB": batch_b}
        inputs = [side(5, 7, a, batch_a), side(7, 9, b, batch_b)]
        yield Case(f"{a}{b}{batch_a}{batch_b}", "FusedMatMul", inputs, attributes)
    yield Case("plain", "TransposeMatMul", [floats(2, 7, 5), floats(7, 9)], {"transA": 1})
    yield Case("scaled", "TransposeMatMul", [floats(2, 5, 7), floats(9, 7)], {"transB": 1, "alpha": 0.3})
    gemm = Case("relu", "FusedGemm", [floats(5, 7), floats(7, 9), floats(9)], {"activation": "Relu"})
    yield gemm
    yield gemm.changed("turned", {0: floats(7, 5), 1: floats(9, 7)}, transA=1, transB=1, alpha=2.0, beta=0.5)
    parameters = {"activation_alpha": 0.3, "activation_beta": 0.6, "activation_gamma": 1.5}
    for name in ("LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid", "Sigmoid", "Tanh", "ScaledTanh", "Softplus",
                 "ParametricSoftplus", "Softsign", "ThresholdedRelu"):  # fmt: skip
        yield gemm.changed(name, None, activation=name, **parameters)
    for metric in ("sqeuclidean", "euclidean"):
        yield Case(metric, "CDist", [floats(3, 5), floats(4, 5)], {"metric": metric})
    yield Case("batch", "Inverse", [floats(2, 3, 6, 6) + 4 * np.eye(6, dtype=np.float32)[::-1]])
    yield Case("double", "Inverse", [rng.standard_normal((9, 9))])


def images() -> Iterator[Case]:
    conv = Case("plain", "FusedConv", [floats(2, 4, 7, 8), floats(6, 4, 3, 2) / 4, floats(6)])
    yield conv
    window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2], "kernel_shape": [3, 2]}
    yield conv.changed("window", {1: floats(6, 2, 3, 2)}, **window)
    yield conv.changed("same", auto_pad="SAME_LOWER")
    yield conv.refusing("kernel_shape", kernel_shape=[2, 2])
    parameters = {"LeakyRelu": [0.2], "HardSigmoid": [0.3, 0.4], "Clip": [-0.5, 1.0]}
    for name in ("Relu", "Tanh", "Sigmoid", "HardSwish", *parameters):
        yield conv.changed(name, {3: floats(2, 6, 5, 7)}, activation=name, activation_params=parameters.get(name))
    pool = Case("plain", "NhwcMaxPool", [integers(np.uint8, 2, 8, 9, 3)], {"kernel_shape": [3, 2]})
    yield pool
    yield pool.changed("window", pads=[1, 0, 1, 1], strides=[2, 3], dilations=[1, 2], ceil_mode=1)
    yield pool.changed("same", auto_pad="SAME_UPPER")
    modes = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection"), (0, 1)
    for mode, padding, corners in itertools.product(*modes):
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        yield Case(f"{mode}_{padding}_{corners}", "GridSample", [floats(2, 3, 4, 5), floats(2, 3, 6, 2)], attributes)
    yield Case("upper", "Trilu", [floats(2, 4, 5)])
    yield Case("lower", "Trilu", [floats(2, 4, 5), np.asarray(-1)], {"upper": 0})


def activations() -> Iterator[Case]:
    x = floats(3, 20)
    yield Case("plain", "Gelu", [x])
    yield Case("plain", "BiasGelu", [x, floats(20)])
    yield Case("plain", "FastGelu", [x])
    yield Case("bias", "FastGelu", [x, floats(20)])
    yield Case("plain", "QuickGelu", [x])
    yield Case("alpha", "QuickGelu", [x], {"alpha": 1.0})


def norms() -> Iterator[Case]:
    x, weights = floats(2, 3, 8), [floats(8) for _ in range(3)]
    for op, count in (("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)):
        yield Case("plain", op, [x, floats(2, 3, 8), weights[0]])
        yield Case("all", op, [x, floats(3, 8), *weights[:count]], {"epsilon": 0.5}, 4)
    simplified = Case("plain", "SimplifiedLayerNormalization", [x, weights[0]], domain="")
    yield simplified
    yield simplified.changed("all", {1: floats(3, 8)}, axis=1, epsilon=0.5, stash_type=1).but(outputs=2)
    gated = Case("plain", "GatedRMSNorm", [x, floats(4), floats(2, 3, 8)])
    yield gated
    yield gated.changed("sigmoid", activation="sigmoid", epsilon=0.5)

    mask = np.asarray([[1, 1, 1, 0], [0, 1, 0, 1]], np.int32)
    inputs: Inputs = [indices(9, 2, 4), indices(2, 2, 4), floats(9, 8), floats(6, 8), floats(2, 8), *weights[:2], mask]
    embedding = Case("plain", "EmbedLayerNormalization", inputs, outputs=2)
    yield embedding
    yield embedding.changed("bare", {1: None, 4: None, 7: None}, mask_index_type=0)
    for batch in (1, 2):
        yield embedding.changed(f"positions{batch}", {8: indices(6, batch, 4)}, epsilon=0.5).but(outputs=3)
    for dtype in (np.uint8, np.int8):
        codes = [integers(dtype, *np.shape(np.asarray(table))) for table in inputs[2:7]]
        restoring = [*(scales(0.01) for _ in codes), *(integers(dtype) for _ in codes)]
        name = np.dtype(dtype).name
        case = Case(name, "QEmbedLayerNormalization", [*inputs[:2], *codes, mask, *restoring], outputs=2, fed=0)
        yield case
        yield case.changed(f"{name}_bare", dict.fromkeys((1, 4, 7, 10, 15)), epsilon=0.5)


def recurrences() -> Iterator[Case]:
    # The heads of the queries, the keys and the values.
    for (queries, keys, heads), rule in itertools.product(
        ((2, 2, 2), (4, 2, 2), (2, 2, 4), (1, 2, 4), (4, 1, 2)), ("gated_delta", "linear", "gated", "delta")
    ):
        decay = -scales(1, 2, 5, heads * (6 if rule == "gated" else 1)) if "gated" in rule else None
        beta = scales(0.5, 2, 5, 1 if rule == "delta" else heads) if "delta" in rule else None
        inputs = [floats(2, 5, queries * 6), floats(2, 5, keys * 6) / 3, floats(2, 5, heads * 7)]
        attributes = {"q_num_heads": queries, "kv_num_heads": heads, "update_rule": rule}
        name, past = f"{rule}_{queries}{keys}{heads}", floats(2, heads, 6, 7)
        linear = Case(name, "LinearAttention", [*inputs, past, decay, beta], attributes, 2)
        yield linear
    yield linear.changed("scaled", {3: None}, scale=0.7, chunk_size=2)
    yield linear.refusing("state_window", state_window=2)
    gates = [floats(2, 5, 3), floats(3), floats(3)]
    yield Case("decay", "LinearAttentionGate", gates)
    yield Case("both", "LinearAttentionGate", [*gates, floats(2, 5, 3)], outputs=2)

    conv = Case("plain", "CausalConvWithState", [floats(2, 6, 5), floats(6, 1, 4)], outputs=2)
    yield conv
    for tokens, dilation in itertools.product((1, 11), (1, 3)):
        name, held = f"{tokens}_dilation{dilation}", 3 * dilation
        first = {0: floats(2, 6, tokens), 2: floats(6), 3: floats(2, 6, held)}
        yield conv.changed(name, first, dilation=dilation, activation="silu")
        last = {0: floats(2, tokens, 2, 3), 3: floats(2, held, 2, 3)}
        yield conv.changed(f"last{name}", last, dilation=dilation, channels_last=1)
    for name in ("ndim", "state_window", "state_length", "state_update_capacity", "input_channels"):
        yield conv.refusing(name, None, **{name: 2})
    yield conv.refusing("input_channel_offset", input_channel_offset=1)
    yield conv.refusing("state_channels_last", state_channels_last=1)
    yield conv.refusing("state_update").but(outputs=3)


def text() -> Iterator[Case]:
    words = np.asarray(["one two,three", "a bc", "", "déjà vu"], object)
    marks: dict[str, Any] = {"mark": 1, "mincharnum": 2, "pad_value": "#"}
    yield Case("separators", "Tokenizer", [words], marks | {"separators": [" ", ","]})
    yield Case("expression", "Tokenizer", [words], marks | {"tokenexp": "[a-z]+", "mark": 0})
    yield Case("words", "MurmurHash3", [words])
    yield Case("signed", "MurmurHash3", [counts(3, -4, 5)], {"positive": 0, "seed": 42})


def experimental() -> Iterator[Case]:
    """The operators that the standard dropped after opset 9, and ONNX Runtime's own in the default domain."""
    x, coefficients = floats(2, 3, 6, 7), {"alpha": 0.7, "beta": 1.5}
    for case in (
        Case("plain", "Affine", [x]),
        Case("given", "Affine", [x], coefficients),
        Case("given", "Scale", [x], {"scale": 0.5}),
        Case("plain", "ImageScaler", [x], {"bias": [1.0, 2.0, 3.0]}),
        Case("scaled", "ImageScaler", [x], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        Case("given", "ScaledTanh", [x], coefficients),
        Case("given", "ParametricSoftplus", [x], coefficients),
        Case("border", "Crop", [x], {"border": [1, 2, 2, 1]}),
        Case("size", "Crop", [x], {"border": [1, 2, 0, 0], "scale": [3, 2]}),
        Case("plain", "DynamicSlice", [x, np.asarray([1, 0]), np.asarray([2, -1])]),
        Case("axes", "DynamicSlice", [x, np.asarray([1, 0]), np.asarray([2, -1]), np.asarray([3, 2])]),
        Case("plain", "MemcpyFromHost", [x], expected=[x]),
        Case("plain", "MemcpyToHost", [x], expected=[x]),
    ):
        yield case.but(domain="", opset=9)


def cases() -> Iterator[Case]:
    return itertools.chain(products(), images(), activations(), norms(), recurrences(), text(), experimental())

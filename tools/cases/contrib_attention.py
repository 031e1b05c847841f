"""Write small cases of com.microsoft's attention and matrix operators, with ONNX Runtime's answers.

python -m tools.cases.contrib_attention DIR && ortgo check DIR
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tools.cases.case import write_case

Array = NDArray[Any]
rng = np.random.default_rng(0)
BATCH, HEADS, SIZE = 2, 4, 16
HIDDEN = HEADS * SIZE
# The answers are sums of terms near 1, so float32 leaves this much where they cancel.
ATOL = 1e-5


@dataclass
class Case:
    """One node, all of whose inputs are fed."""

    name: str
    op: str
    inputs: list[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1


def floats(*shape: int) -> Array:
    return np.asarray(rng.standard_normal(shape), np.float32)


def counts(*values: int) -> Array:
    return np.asarray(values, np.int32)


def flags(*shape: int) -> Array:
    """A padding mask in which the first key always counts."""
    mask = np.asarray(rng.random(shape) < 0.7, np.int32)
    mask[..., 0] = 1
    return mask


def tables(pairs: int) -> list[Array | None]:
    angles = floats(64, pairs)
    return [np.cos(angles), np.sin(angles)]


def paddings(queries: int, keys: int) -> dict[str, Array | None]:
    return {"none": None, "ends": counts(keys, 3), "keys": flags(BATCH, keys), "pairs": flags(BATCH, queries, keys)}


def projected() -> Iterator[Case]:
    def inputs(tokens: int, width: int) -> list[Array | None]:
        return [floats(BATCH, tokens, 24), floats(24, width) / 5, floats(width)]

    heads: dict[str, Any] = {"num_heads": HEADS}
    masks = paddings(7, 7) | {"starts": counts(7, 5, 0, 2)}
    for name, mask in masks.items():
        yield Case(name, "Attention", [*inputs(7, 3 * HIDDEN), mask], heads)
    uneven = heads | {"qkv_hidden_sizes": [HIDDEN, HIDDEN, 20], "scale": 0.1, "mask_filter_value": -2.0}
    yield Case(
        "uneven", "Attention", [*inputs(7, 2 * HIDDEN + 20), masks["keys"], None, floats(1, HEADS, 7, 7)], uneven
    )
    for tokens in (1, 7):
        past = [flags(BATCH, 5 + tokens), floats(2, BATCH, HEADS, 5, SIZE)]
        yield Case(f"past{tokens}", "Attention", [*inputs(tokens, 3 * HIDDEN), *past], heads | {"unidirectional": 1}, 2)


def multi_head() -> Iterator[Case]:
    op, heads = "MultiHeadAttention", {"num_heads": HEADS}
    for name, mask in paddings(5, 9).items():
        cross = [floats(BATCH, 5, HIDDEN), floats(BATCH, 9, HIDDEN), floats(BATCH, 9, 20), floats(2 * HIDDEN + 20)]
        yield Case(name, op, [*cross, mask, floats(BATCH, 1, 5, 9)], heads)
    split = [floats(BATCH, HEADS, 9, SIZE) for _ in range(2)]
    yield Case("split", op, [floats(BATCH, 5, HIDDEN), *split, floats(3 * HIDDEN)], heads)
    for tokens, causal in itertools.product((1, 30), (0, 1)):
        fresh = [floats(BATCH, tokens, HIDDEN) for _ in range(3)]
        inputs = [*fresh, floats(3 * HIDDEN), None, None, *split]
        yield Case(f"past{tokens}_causal{causal}", op, inputs, heads | {"unidirectional": causal}, 3)


def grouped() -> Iterator[Case]:
    # Each step has the new tokens, the cache's room, and the lengths afterwards.
    steps = {
        "prompt": (30, 0, [30, 30]),
        "token": (1, 37, [38, 38]),
        "ragged_token": (1, 37, [38, 20]),
        "token_in_room": (1, 50, [38, 38]),
        "chunk": (9, 21, [30]),
    }
    options: dict[str, dict[str, Any]] = {
        "plain": {},
        "packed": {"do_rotary": 1, "scale": 0.2},
        "interleaved": {"do_rotary": 1, "rotary_interleaved": 1},
        "positions": {"do_rotary": 1},
        "window": {"local_window_size": 5},
        "softcap": {"softcap": 1.5},
        "smooth": {"smooth_softmax": 1},
        "sinks": {},
        "bias": {},
    }
    for (step, (tokens, room, lengths)), (name, attributes) in itertools.product(steps.items(), options.items()):
        batch, total = len(lengths), max(lengths)
        inputs: list[Array | None] = [floats(batch, tokens, heads * SIZE) for heads in (HEADS, 2, 2)]
        if name == "packed":
            inputs = [floats(batch, tokens, (HEADS + 4) * SIZE), None, None]
        inputs += [floats(batch, 2, room, SIZE), floats(batch, 2, room, SIZE)]
        inputs += [counts(*lengths) - 1, np.asarray(total, np.int32)]
        inputs += tables(SIZE // 2) if "do_rotary" in attributes else [None, None]
        inputs.append(np.tile(3 + np.arange(tokens), (batch, 1)) if name == "positions" else None)
        inputs.append(floats(batch, 1, tokens, total) if name == "bias" else None)
        inputs.append(floats(HEADS) if name == "sinks" else None)
        yield Case(
            f"{step}_{name}", "GroupQueryAttention", inputs, attributes | {"num_heads": HEADS, "kv_num_heads": 2}, 3
        )


def rotary() -> Iterator[Case]:
    shapes = {"joined": (BATCH, 5, HIDDEN), "split": (BATCH, HEADS, 5, SIZE)}
    positions = {"each": rng.integers(0, 64, (BATCH, 5)), "start": np.asarray([7])}
    for form, placed, interleaved, pairs in itertools.product(shapes, positions, (0, 1), (SIZE // 2, 3)):
        attributes = {"interleaved": interleaved}
        if 2 * pairs < SIZE:
            attributes |= {"num_heads": HEADS, "rotary_embedding_dim": 2 * pairs}
        inputs = [floats(*shapes[form]), positions[placed], *tables(pairs)]
        yield Case(f"{form}_{placed}_{interleaved}_{pairs}", "RotaryEmbedding", inputs, attributes)


def products() -> Iterator[Case]:
    def side(rows: int, columns: int, swap: int, batch: int) -> Array:
        rows, columns = (columns, rows) if swap else (rows, columns)
        return floats(rows, 2, 3, columns) if batch else floats(2, 3, rows, columns)

    for a, b, batch_a, batch_b in itertools.product((0, 1), repeat=4):
        attributes = {"alpha": 0.5, "transA": a, "transB": b, "transBatchA": batch_a, "transBatchB": batch_b}
        yield Case(
            f"{a}{b}{batch_a}{batch_b}", "FusedMatMul", [side(5, 7, a, batch_a), side(7, 9, b, batch_b)], attributes
        )
    yield Case("vector", "FusedMatMul", [floats(7), floats(2, 9, 7)], {"transA": 1, "transB": 1})
    yield Case("plain", "TransposeMatMul", [floats(2, 7, 5), floats(7, 9)], {"transA": 1})
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.2, "transB": 1, "beta": 0.5}
    yield Case("leaky", "FusedGemm", [floats(5, 7), floats(9, 7), floats(9)], leaky)


def write(case: Case, root: Path) -> None:
    names = ["" if array is None else f"in{i}" for i, array in enumerate(case.inputs)]
    feeds = {name: array for name, array in zip(names, case.inputs, strict=True) if array is not None}
    results = [f"out{i}" for i in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(case.op, names, results, domain="com.microsoft", **case.attributes)],
        case.name,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    write_case(root / f"test_{case.op}_{case.name}", model, feeds, atol=ATOL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    root = parser.parse_args().directory
    for case in itertools.chain(projected(), multi_head(), grouped(), rotary(), products()):
        write(case, root)


if __name__ == "__main__":
    main()

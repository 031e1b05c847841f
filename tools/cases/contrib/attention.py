"""Cases of the attention operators other than GroupQueryAttention, and of RotaryEmbedding."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.cases.case import Array
from tools.cases.contrib.node import Case, Inputs, counts, floats, indices, integers, rng, scales, tables

BATCH, HEADS, SIZE = 2, 4, 16
HIDDEN = HEADS * SIZE


def flags(*shape: int) -> Array:
    """A padding mask in which the first key always counts."""
    mask = np.asarray(rng.random(shape) < 0.7, np.int32)
    mask[..., 0] = 1
    return mask


def paddings(queries: int, keys: int) -> dict[str, Array | None]:
    lengths = {
        "none": None,
        "ends": counts(keys, 3),
        "offsets": counts(keys, 3, 0, queries, 2 * queries, 0, keys, 2 * keys),
    }
    return lengths | {"keys": flags(BATCH, keys), "pairs": flags(BATCH, queries, keys)}


def projected() -> Iterator[Case]:
    def inputs(tokens: int, width: int) -> Inputs:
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
    plain = Case("plain", "Attention", inputs(7, 3 * HIDDEN), heads)
    yield plain.changed("unturned", rotary_embedding_dim=32)
    yield plain.refusing("do_rotary", do_rotary=1)
    yield plain.refusing("past_present_share_buffer", past_present_share_buffer=1)
    yield plain.refusing("past_sequence_length", {6: counts(0)})
    yield plain.changed("four_axes", {3: flags(BATCH, 1, 9, 9)}).but(refuses="padding mask")


def quantized() -> Iterator[Case]:
    """The weights stay within 7 bits, because ONNX Runtime saturates on larger ones with AVX2."""
    x, weights = integers(np.uint8, BATCH, 7, 24), integers(np.int8, 24, 3 * HIDDEN) // 2
    inputs = [x, weights, floats(3 * HIDDEN), scales(0.01), scales(0.005), None, np.asarray(120, np.uint8)]
    plain = Case("plain", "QAttention", inputs, {"num_heads": HEADS}, fed=0)
    yield plain
    for name, mask in (paddings(7, 7) | {"starts": counts(7, 5, 0, 2)}).items():
        yield plain.changed(name, {5: mask}, scale=0.1, mask_filter_value=-2.0).but(fed=None)
    columns = {1: integers(np.uint8, 24, 3 * HIDDEN), 4: scales(0.002, 3 * HIDDEN), 7: integers(np.uint8, 3 * HIDDEN)}
    yield plain.changed("columns", columns | {3: scales(0.01, 1), 6: integers(np.uint8, 1)})
    yield plain.changed("past", {8: floats(2, BATCH, HEADS, 5, SIZE)}, unidirectional=1).but(outputs=2)
    yield plain.refusing("do_rotary", do_rotary=1)
    yield plain.refusing("past_present_share_buffer", past_present_share_buffer=1)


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
    for tokens in (1, 3):
        fresh = [floats(BATCH, tokens, HIDDEN) for _ in range(3)]
        whole = Case("", op, [*fresh, None, None, None, *split], heads | {"unidirectional": 1}, 4)
        yield whole.changed(f"scores{tokens}", {4: flags(BATCH, 9 + tokens)}, scale=0.1, mask_filter_value=-2.0)
        fixed = whole.changed(f"fixed{tokens}", {8: counts(4)})
        yield fixed
        yield fixed.changed(
            f"fixed{tokens}_masked", {4: flags(BATCH, 4 + tokens), 5: floats(1, HEADS, tokens, 4 + tokens)}
        )
    token = {i: floats(BATCH, 1, HIDDEN) for i in range(3)}
    yield fixed.changed("beams", token | {9: indices(BATCH, 1, BATCH, 9)}).but(outputs=3)
    yield fixed.changed("cross", token | {1: split[0], 2: split[1], 6: None, 7: None}).but(outputs=1)
    yield whole.changed("diagonal", {0: floats(BATCH, 2, HIDDEN)}).but(refuses="unidirectional")
    # ONNX Runtime takes packed inputs only on GPUs, so it is given the parts.
    packed = floats(BATCH, 5, HEADS, 3, SIZE)
    parts = Case("", op, [packed[:, :, :, i].reshape(BATCH, 5, HIDDEN) for i in range(3)], heads)
    yield parts.changed("packed", {0: packed, 1: None, 2: None}).but(expected=parts.answer())
    yield parts.changed("packed_keys", {1: packed[:, :, :, 1:].copy(), 2: None}).but(expected=parts.answer())


def rotary() -> Iterator[Case]:
    shapes = {"joined": (BATCH, 5, HIDDEN), "split": (BATCH, HEADS, 5, SIZE)}
    positions = {"each": rng.integers(0, 64, (BATCH, 5)), "start": np.asarray([7])}
    for form, placed, interleaved, pairs in itertools.product(shapes, positions, (0, 1), (SIZE // 2, 3)):
        attributes = {"interleaved": interleaved}
        if 2 * pairs < SIZE:
            attributes |= {"num_heads": HEADS, "rotary_embedding_dim": 2 * pairs}
        inputs = [floats(*shapes[form]), positions[placed], *tables(pairs)]
        case = Case(f"{form}_{placed}_{interleaved}_{pairs}", "RotaryEmbedding", inputs, attributes)
        yield case
    yield case.changed("packed", is_packed_batching=1)
    yield case.refusing("scale", scale=2.0)
    for form, layout in itertools.product(shapes, (0, 1)):
        inputs = [floats(*shapes[form]), rng.integers(0, 64, (3, BATCH, 5)), *tables(SIZE // 2)]
        sections = {"mrope_section": [3, 3, 2], "mrope_layout": layout, "num_heads": HEADS}
        case = Case(f"{form}_{layout}", "MRotaryEmbedding", inputs, sections)
        yield case
        part = {"mrope_section": [1, 2, 1], "rotary_embedding_dim": 8, "is_packed_batching": 1}
        yield case.changed(f"{case.name}_part", dict(enumerate(tables(4), 2)), interleaved=1, scale=0.5, **part)


def cases() -> Iterator[Case]:
    return itertools.chain(projected(), quantized(), multi_head(), rotary())

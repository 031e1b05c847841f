"""Cases of GroupQueryAttention."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.cases.case import Array
from tools.cases.contrib.node import Case, counts, floats, rng, tables

HEADS, SHARED, SIZE = 4, 2, 16
COSINES, SINES, POSITIONS, BIAS, SINKS, K_SCALE, V_SCALE, Q_NORM, K_NORM, QUERY_LENGTHS = range(7, 17)


def step(name: str, tokens: int, fresh: int, room: int, lengths: list[int], total: int | None = None) -> Case:
    """Take the queries, the new keys, the cache's room, and the lengths afterwards."""
    batch = len(lengths)
    inputs = [floats(batch, tokens, HEADS * SIZE), *(floats(batch, fresh, SHARED * SIZE) for _ in "kv")]
    inputs += [floats(batch, SHARED, room, SIZE) for _ in "kv"]
    inputs += [counts(*lengths) - 1, np.asarray(total or max(lengths), np.int32)]
    return Case(name, "GroupQueryAttention", inputs, {"num_heads": HEADS, "kv_num_heads": SHARED}, 3)


def varied(case: Case) -> Iterator[Case]:
    """Yield a step with each option that goes with any cache."""
    q, k, v, *_, total = (np.asarray(x) for x in case.inputs[:7])
    batch, tokens = q.shape[:2]
    turned = dict(zip((COSINES, SINES), tables(SIZE // 2), strict=True))
    options: dict[str, tuple[dict[int, Array | None], dict[str, Any]]] = {
        "plain": ({}, {}),
        "interleaved": (turned, {"do_rotary": 1, "rotary_interleaved": 1}),
        "scaled": ({}, {"scale": 0.2}),
        "positions": (turned | {POSITIONS: rng.integers(0, 30, (batch, tokens))}, {"do_rotary": 1}),
        "softcap": ({BIAS: floats(1, HEADS, tokens, int(total))}, {"softcap": 1.5}),
        "smooth": ({}, {"smooth_softmax": 1}),
        "sinks": ({SINKS: floats(HEADS)}, {}),
        "bias": ({BIAS: floats(batch, 1, tokens, int(total))}, {}),
    }
    if k.shape[1] == tokens:
        options["packed"] = (turned | {0: np.concatenate([q, k, v], 2), 1: None, 2: None}, {"do_rotary": 1})
    for name, (inputs, attributes) in options.items():
        yield case.changed(f"{case.name}_{name}", inputs, **attributes)


def whole_caches() -> Iterator[Case]:
    for case in (
        step("token", 1, 1, 37, [38, 38]),
        step("prompt", 30, 30, 0, [30, 30]),
        step("no_past", 30, 30, 0, [30]).changed("no_past", {3: None, 4: None}),
        step("padded_prompt", 30, 30, 40, [30, 11]),
        step("ragged_token", 1, 1, 37, [38, 20]),
        step("token_in_room", 1, 1, 50, [38, 38]),
        step("chunk", 9, 9, 21, [30]),
        step("borrowed_token", 1, 0, 50, [38, 20]),
        step("borrowed_prompt", 30, 0, 30, [30, 30]),
        step("borrowed_chunk", 9, 0, 30, [30]),
    ):
        yield from varied(case)
        yield case.changed(f"{case.name}_window", local_window_size=5)
        yield case.changed(f"{case.name}_bidirectional", causal=0)
        for stage in (1, 2):
            if "prompt" not in case.name or case.name == "prompt":
                yield case.changed(f"{case.name}_qk{stage}", qk_output=stage, softcap=2.0).but(outputs=4)
    padded = step("padded_chunk", 6, 6, 40, [25, 4], 40).changed("padded_chunk", {QUERY_LENGTHS: counts(5, 4)})
    yield from varied(padded.but(tokens=4))


def window_caches() -> Iterator[Case]:
    """The rows after the resident ones are unspecified, so the present is compared only where it is full."""
    steps = {"prompt": (9, [9]), "first": (2, [2]), "token": (1, [9, 13]), "ragged": (1, [3, 14]), "chunk": (7, [21])}
    for (name, (tokens, lengths)), room in itertools.product(steps.items(), (2, 5)):
        full = all(length >= room and (length - room) % (room - 1) == 0 for length in lengths)
        case = step("", tokens, tokens, room, lengths).but(compared=None if full else 1)
        yield from varied(case.changed(f"sliding{room}_{name}", sliding_window_cache=1, local_window_size=2))
    padded = step("", 6, 6, 5, [21, 13], 30).but(tokens=4)
    yield padded.changed("sliding_padded", {QUERY_LENGTHS: counts(5, 4)}, sliding_window_cache=1, local_window_size=2)


def normalized(case: Case, q_epsilon: float, k_epsilon: float, **attributes: float) -> Case:
    """ONNX Runtime has these norms only on GPUs, so it is given the heads normalised."""
    weights, heads = [floats(SIZE), floats(SIZE)], dict[int, Array | None]()
    for i, epsilon in enumerate((q_epsilon, k_epsilon)):
        given = np.asarray(case.inputs[i])
        x = given.reshape(-1, SIZE)
        heads[i] = (x / np.sqrt((x * x).mean(1, keepdims=True) + epsilon) * weights[i]).reshape(given.shape)
    with_norms = case.changed("_".join(attributes), {Q_NORM: weights[0], K_NORM: weights[1]}, **attributes)
    return with_norms.but(expected=case.changed("normalized", heads).answer())


def cases() -> Iterator[Case]:
    yield from whole_caches()
    yield from window_caches()
    chunk = step("", 3, 3, 4, [7])
    turned = chunk.changed("", dict(zip((COSINES, SINES), tables(SIZE // 2), strict=True)), do_rotary=1)
    yield normalized(turned, 0.5, 0.5, qk_norm_epsilon=0.5)
    yield normalized(turned, 0.3, 2.0, q_norm_epsilon=0.3, k_norm_epsilon=2.0)
    yield turned.changed("turned").in_float16()
    yield step("borrowed", 3, 0, 7, [7]).in_float16()
    yield step("", 3, 3, 4, [7]).changed("sliding", sliding_window_cache=1, local_window_size=4).in_float16()
    yield chunk.refusing("k_quant_type", k_quant_type="PER_TENSOR")
    yield chunk.refusing("v_quant_type", v_quant_type="PER_CHANNEL")
    yield chunk.refusing("kv_cache_bit_width", kv_cache_bit_width=8)
    yield chunk.refusing("k_scale", {K_SCALE: floats(1)})
    yield chunk.refusing("v_scale", {V_SCALE: floats(1)})

"""Cases of the mixtures of experts."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tools.cases.case import Array
from tools.cases.contrib.node import Case, floats, integers, scales

EXPERTS, HIDDEN, INNER, TOKENS = 6, 64, 32, 9
SWIGLU: dict[str, Any] = {"activation_type": "swiglu", "activation_alpha": 1.702, "activation_beta": 1.0}
SWIGLU |= {"swiglu_limit": 1.0, "swiglu_fusion": 1}


def mixture(name: str, rows: int = INNER, **attributes: Any) -> Case:
    up, down = floats(EXPERTS, rows, HIDDEN) / 8, floats(EXPERTS, HIDDEN, INNER) / 6
    inputs = [floats(1, TOKENS, HIDDEN), floats(TOKENS, EXPERTS), up, floats(EXPERTS, rows), down]
    return Case(name, "MoE", [*inputs, floats(EXPERTS, HIDDEN)], {"k": 2} | attributes)


def quantized(name: str, rows: int = INNER, bits: tuple[int, int] = (4, 4), block: int = 0, **attributes: Any) -> Case:
    inputs = [floats(TOKENS, HIDDEN), floats(TOKENS, EXPERTS)]
    for (n, depth), width in zip(((rows, HIDDEN), (HIDDEN, INNER)), bits, strict=True):
        size = scales(0.4 / 2**width, EXPERTS, n, *([depth // block] if block else []))
        inputs += [integers(np.uint8, EXPERTS, n, depth * width // 8), size, floats(EXPERTS, n)]
    attributes |= {"expert_weight_bits": bits[0], "block_size": block or None}
    return Case(name, "QMoE", inputs, {"k": 2, "normalize_routing_weights": 1}).changed(name, **attributes)


def with_zeros(case: Case) -> Case:
    bits, points = case.attributes["expert_weight_bits"], dict[int, Array | None]()
    for zeros, scale in ((11, 3), (12, 6), (13, 9)):
        if scale < len(case.inputs):
            *leading, last = np.shape(np.asarray(case.inputs[scale]))
            points[zeros] = integers(np.uint8, *leading, -(-last * bits // 8))
    return case.changed(f"{case.name}_zeros", points)


# ONNX Runtime's CPU kernels lack some options and ignore others. The answers to those follow its schemas.


def restored(case: Case, layer: int) -> tuple[Array, Array]:
    """Return one layer's weights as floats, and its bias."""
    given: list[Any] = [*case.inputs, *[None] * 14]
    if case.op == "MoE":
        return given[2 + 2 * layer], given[3 + 2 * layer]
    packed, scale, bias = given[2 + 3 * layer : 5 + 3 * layer]
    bits = case.attributes.get(f"fc{layer + 1}_expert_weight_bits", case.attributes["expert_weight_bits"])

    def unpack(x: Array) -> Array:
        return np.asarray(x[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(*x.shape[:-1], -1)

    zeros = np.full(scale.shape, 2 ** (bits - 1)) if given[11 + layer] is None else unpack(given[11 + layer])
    codes = unpack(packed).reshape(*scale.shape, -1)
    return ((codes - zeros[..., : scale.shape[-1], None]) * scale[..., None]).reshape(*packed.shape[:2], -1), bias


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max())
    return np.asarray(powers / powers.sum())


def route(case: Case, logits: Array) -> Iterator[tuple[int, float]]:
    best, shares = np.argsort(-logits)[:2], softmax(logits)
    for rank, expert in enumerate(best):
        if case.attributes.get("use_sparse_mixer"):
            near = (logits[expert] - logits) / np.maximum(abs(logits), logits[expert]) <= 0.02
            near[best[:rank]] = False
            yield expert, softmax(np.where(near, logits, -np.inf))[expert]
        else:
            yield (
                expert,
                shares[expert] / (shares[best].sum() if case.attributes.get("normalize_routing_weights") else 1),
            )


def defined(case: Case, activate: Callable[[Callable[[int], Array]], Array]) -> Case:
    """Give a case its answer. The activation is handed a function that gives the result of FC1 for 0, or FC3 for 2."""
    x, logits = np.asarray(case.inputs[0]), np.asarray(case.inputs[1])

    def project(layer: int, expert: int, row: Array) -> Array:
        weights, bias = restored(case, layer)
        return np.asarray(weights[expert] @ row + bias[expert])

    def result(expert: int, row: Array) -> Array:
        return project(1, expert, activate(lambda layer: project(layer, expert, row)))

    rows = zip(x.reshape(TOKENS, HIDDEN), logits, strict=True)
    y = [sum(share * result(expert, row) for expert, share in route(case, scores)) for row, scores in rows]
    return case.but(expected=[np.asarray(y, np.float32).reshape(x.shape)])


def swish(x: Array, alpha: float | Array = 1) -> Array:
    return np.asarray(x / (1 + np.exp(-alpha * x)))


def relu(result: Callable[[int], Array]) -> Array:
    return np.asarray(np.maximum(result(0), 0))


def beyond_the_cpu_kernels(make: Callable[..., Case], third: Mapping[int, Array | None]) -> Iterator[Case]:
    def geglu(h: Array) -> Array:
        return swish(h[::2], np.sqrt(8 / np.pi) * (1 + 0.044715 * h[::2] ** 2)) * h[1::2]

    def limited_after(h: Array) -> Array:
        return np.asarray(np.minimum(swish(h[:INNER], 1.702), 1) * (np.clip(h[INNER:], -1, 1) + 1))

    yield defined(make("relu2", activation_type="relu2"), lambda fc: relu(fc) ** 2)
    yield defined(make("geglu", 2 * INNER, activation_type="geglu", swiglu_fusion=1), lambda fc: geglu(fc(0)))
    after = SWIGLU | {"swiglu_fusion": 2, "swiglu_limit_after_activation": 1}
    yield defined(make("limit_after", 2 * INNER, **after), lambda fc: limited_after(fc(0)))
    gated = make("fc3", activation_type="silu").changed("fc3", third)
    for case in [gated, with_zeros(gated)] if gated.op == "QMoE" else [gated]:
        yield defined(case, lambda fc: swish(fc(0)) * fc(2))
    close = {1: 5 + floats(TOKENS, EXPERTS) / 10}
    yield defined(make("sparse").changed("sparse", close, use_sparse_mixer=1, normalize_routing_weights=None), relu)


def float_experts() -> Iterator[Case]:
    for activation, normalize in itertools.product(("relu", "gelu", "silu", "identity"), (0, 1)):
        yield mixture(f"{activation}{normalize}", activation_type=activation, normalize_routing_weights=normalize)
    yield mixture("swiglu", 2 * INNER, **SWIGLU)
    yield mixture("top1").changed("top1", {3: None, 5: None}, k=None)
    yield mixture("ties").changed("ties", {1: np.ones((TOKENS, EXPERTS), np.float32)})
    yield mixture("one_token", 2 * INNER, **SWIGLU).changed("one_token", {0: floats(1, HIDDEN), 1: floats(1, EXPERTS)})
    yield from beyond_the_cpu_kernels(mixture, {6: floats(EXPERTS, INNER, HIDDEN) / 8, 7: floats(EXPERTS, INNER)})


def quantized_experts() -> Iterator[Case]:
    for bits, block in itertools.product((4, 2, 8), (0, 16, 32)):
        case = quantized(f"bits{bits}_block{block}", 2 * INNER, (bits, bits), block, **SWIGLU)
        # ONNX Runtime rounds the input of 8-bit blocks to bytes, whatever the accuracy level.
        case = case.but(atol=0.05) if bits == 8 and block else case
        yield from (case, with_zeros(case))
    for activation in ("relu", "gelu", "silu", "identity"):
        yield quantized(activation, activation_type=activation, weights_prepacked=0)
    plain = quantized("plain")
    yield quantized("blocks", 2 * INNER, block=32, **SWIGLU).but(fed=0).in_float16()
    yield plain.changed("top3", {4: None, 7: None}, k=3)
    for normalize in (0, 1):
        shares = {14: scales(1, TOKENS, EXPERTS)}
        yield plain.changed(f"router_weights{normalize}", shares, normalize_routing_weights=normalize)
    yield defined(plain.changed("unnormalized", normalize_routing_weights=0), relu)
    mixed = quantized("mixed", bits=(8, 2), fc1_expert_weight_bits=8, fc2_expert_weight_bits=2)
    wide = {8: integers(np.uint8, EXPERTS, INNER, HIDDEN), 9: scales(0.002, EXPERTS, INNER), 10: floats(EXPERTS, INNER)}
    mixed = mixed.changed("mixed", wide, expert_weight_bits=4, fc3_expert_weight_bits=8)
    yield defined(mixed, lambda fc: relu(fc) * fc(2))
    yield defined(quantized("int8", block=32, accuracy_level=4), relu).but(atol=0.03)
    yield from beyond_the_cpu_kernels(quantized, wide | {8: integers(np.uint8, EXPERTS, INNER, HIDDEN // 2)})
    yield plain.refusing("quant_type", quant_type="fp4")
    yield plain.refusing("weights_prepacked", weights_prepacked=1)
    yield plain.refusing("expert_weight_bits", expert_weight_bits=3)
    for i, (kind, layer) in enumerate(itertools.product(("global", "act", "act_block"), (1, 2))):
        yield plain.refusing(f"fc{layer}_{kind}_scale", {15 + i: floats(EXPERTS)})


def cases() -> Iterator[Case]:
    yield from float_experts()
    yield from quantized_experts()
    x, y, gate, weights = floats(2, 3, 8), floats(2, 3, 8), floats(2, 3, 5), floats(5, 1)
    yield Case("plain", "GatedAdd", [x, y, floats(2, 3, 1)])
    yield Case("projected", "GatedAdd", [x, y, gate, weights], expected=[x + y / (1 + np.exp(-gate @ weights))])

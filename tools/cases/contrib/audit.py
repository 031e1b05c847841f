"""Check the cases against ONNX Runtime's schemas, so that no option of an operator is ignored unseen.

An option is an attribute, an optional input or an optional output. It needs a case in which ortgo refuses it,
or one whose answer changes when the attribute is left out or the input is zeroed.
"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from tools.cases.case import MODEL
from tools.cases.contrib.node import Case

OPERATORS = Path(__file__).parents[3] / "docs" / "reference" / "operators.md"

# Options that cannot change an answer. A case must still give each.
INERT = {
    "Attention.rotary_embedding_dim": "is for do_rotary, which is refused",
    "EmbedLayerNormalization.mask_index_type": "only guides shape inference",
    "LinearAttention.chunk_size": "is a hint for tuning",
    "MRotaryEmbedding.is_packed_batching": "only relaxes a check",
    "MatMulBnb4.training_mode": "only says that gradients are wanted",
    "QEmbedLayerNormalization.segment_embedding_zero_point": "shifts a whole row, which the norm undoes",
    "QLinearSoftmax.x_zero_point": "shifts a whole row, which the softmax undoes",
    "RotaryEmbedding.is_packed_batching": "only relaxes a check",
    "SimplifiedLayerNormalization.stash_type": "is the type of the statistics, which are at least float32",
}

# Defaults that the schemas give only in words, by attribute or by operator and attribute.
WORDED_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("do_rotary", "rotary_interleaved", "past_present_share_buffer", "kv_cache_bit_width"), 0),
    **dict.fromkeys(("interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "block_size"), 0),
    **dict.fromkeys(("scale", "softcap"), 0.0),
    **dict.fromkeys(("q_norm_epsilon", "k_norm_epsilon"), 1e-6),
    **{f"fc{i}_expert_weight_bits": 4 for i in (1, 2, 3)},
    "mask_filter_value": -10000.0,
    "mask_index_type": 1,
    "swiglu_limit": float("inf"),
    **dict.fromkeys(("RotaryEmbedding.scale", "MRotaryEmbedding.scale"), 1.0),
    "Crop.scale": None,
}


def accepted_schemas() -> dict[str, Any]:
    """Return the schemas of the operators that ortgo lists and the standard does not have."""
    listed = set()
    for section in OPERATORS.read_text().split("\n## ")[1:]:
        domain = section.split()[0].removeprefix("ai.onnx")
        listed |= {(domain, op) for op in re.findall(r"^\| (\w+) \| \d", section, re.MULTILINE)}
    return {
        schema.name: schema
        for schema in sorted(runtime.get_all_operator_schema(), key=lambda s: -s.since_version)
        if (schema.domain, schema.name) in listed and not onnx.defs.has(schema.name, schema.domain)
    }


def default_of(op: str, name: str, attribute: Any) -> Any:
    given = onnx.AttributeProto.FromString(attribute._default_value)
    if given.type:
        return onnx.helper.get_attribute_value(given)
    return WORDED_DEFAULTS.get(f"{op}.{name}", WORDED_DEFAULTS.get(name))


def with_defaults(schemas: dict[str, Any], cases: list[Case]) -> list[Case]:
    """Return each operator's first case again, with every default spelled out."""
    first = {case.op: case for case in reversed(cases)}
    spelled = []
    for op, case in first.items():
        defaults = {name: default_of(op, name, a) for name, a in schemas[op].attributes.items()}
        spelled.append(case.changed("defaults", **defaults | case.attributes).but(expected=case.answer()))
    return spelled


def differs(case: Case, other: Case) -> bool:
    if case.expected is not None:
        return case.name != "defaults"
    try:
        answers = zip(case.answer(), other.answer(), strict=True)
        return any(a.shape != b.shape or not same(a, b, case.atol) for a, b in answers)
    except (runtime.Fail, runtime.InvalidArgument, runtime.InvalidGraph, runtime.RuntimeException):
        return True


def same(a: Any, b: Any, atol: float) -> bool:
    return np.allclose(a, b, rtol=2e-3, atol=2 * atol) if a.dtype.kind == "f" else np.array_equal(a, b)


def options(schema: Any, case: Case) -> Iterator[tuple[str, Case | None]]:
    """Yield the options that a case uses, each with the case that lacks it unless it is an output."""
    for name in case.attributes:
        yield name, case.changed("without", **{name: None})
    for i, (formal, given) in enumerate(zip(schema.inputs, case.inputs, strict=False)):
        if given is not None:
            # Omitting an input that it needs can crash ONNX Runtime.
            yield formal.name, case.changed("zeroed", {i: np.zeros_like(given)})
    for formal in schema.outputs[: case.compared or case.outputs]:
        yield formal.name, None


def uncovered(schemas: dict[str, Any], cases: list[Case]) -> list[str]:
    faults = []
    for op, schema in schemas.items():
        own = [case for case in cases if case.op == op]
        left = {name for name, attribute in schema.attributes.items() if not attribute.required}
        left |= {formal.name for formal in (*schema.inputs, *schema.outputs) if formal.option.name == "Optional"}
        left -= {case.refuses for case in own}
        for case in (case for case in own if not case.refuses):
            for name, without in options(schema, case):
                if name in left and (without is None or f"{op}.{name}" in INERT or differs(case, without)):
                    left.remove(name)
        faults += [f"{op}: no case shows what {name} does" for name in sorted(left)]
        if not own:
            faults.append(f"{op} has no case")
    return faults


def not_refused(case: Case, folder: Path, ortgo: str) -> list[str]:
    command = [ortgo, "run", str(folder / MODEL), "--inputs", str(folder / "test_data_set_0")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 1 and case.refuses in done.stderr.replace(str(folder), ""):
        return []
    return [f"{case.op}: {case.refuses} is not refused by name: exit {done.returncode}, {done.stderr.strip()}"]

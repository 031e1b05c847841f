"""Checks a manifest against the types that KServe and Kubernetes generate for Python from their OpenAPI schemas.

Their own decoders pass over unknown fields or convert values, so this walks the types' descriptions instead.
"""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import kserve.models
import kubernetes.client

SCALARS = {"str": str, "int": int, "bool": bool, "float": float}


def faults(manifest: Any) -> list[str]:
    group, version = manifest["apiVersion"].split("/")
    if group != "serving.kserve.io":
        return [f"{group} is not KServe's group"]
    return list(walk(manifest, version.capitalize() + manifest["kind"], manifest["kind"]))


def walk(value: Any, expected: str, path: str) -> Iterator[str]:
    if items := re.fullmatch(r"[Ll]ist\[(.*)\]", expected):
        if not isinstance(value, list):
            yield f"{path} is not a list"
            return
        for index, item in enumerate(value):
            yield from walk(item, items[1], f"{path}[{index}]")
    elif expected in SCALARS:
        if type(value) is not SCALARS[expected]:
            yield f"{path} is not of type {expected}"
    elif expected == "object":  # such as a port, which is a number or a name
        return
    elif not isinstance(value, dict):
        yield f"{path} is not a map"
    elif values := re.fullmatch(r"[Dd]ict[(\[]str, (.*)[)\]]", expected):
        for key, item in value.items():
            yield from walk(item, values[1], f"{path}.{key}")
    else:
        yield from walk_fields(value, expected, path)


def walk_fields(value: dict[str, Any], expected: str, path: str) -> Iterator[str]:
    model = getattr(kserve.models, expected, None) or getattr(kubernetes.client, expected)
    types = {key: model.openapi_types[attribute] for attribute, key in model.attribute_map.items()}
    for key, item in value.items():
        if key in types:
            yield from walk(item, types[key], f"{path}.{key}")
        else:
            yield f"{path}.{key} is unknown"
    yield from (f"{path}.{key} is missing" for key in required(model) if key not in value)


def required(model: Any) -> list[str]:
    if hasattr(model, "model_fields"):  # Kubernetes' types are pydantic's
        return [field.serialization_alias or name for name, field in model.model_fields.items() if field.is_required()]
    # KServe's say so only in the messages of their setters.
    names = re.findall(r"Invalid value for `(\w+)`, must not be `None`", inspect.getsource(model))
    return [model.attribute_map[name] for name in names]

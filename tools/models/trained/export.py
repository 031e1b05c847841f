"""PyTorch's two exporters behind one signature.

torch takes seconds to import and most runs export nothing, so every module here imports it where it is used.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from tools.models.trained.case import Feed

Exporter = Literal["dynamo", "torchscript"]

# The names of each input's open axes. An input that is left out has a fixed shape.
Axes = dict[str, dict[int, str]]


def export(
    exporter: Exporter,
    network: Any,
    forward: Callable[..., Any],
    example: Feed,
    axes: Axes,
    outputs: list[str],
    model: Path,
) -> None:
    """Export forward, which takes the example's values in order and uses the weights of network."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: Any) -> Any:
            return forward(*inputs)

    torch.set_num_threads(1)
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes.get(name) for name in example),), "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}
    arguments = tuple(torch.tensor(value) for value in example.values())
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Wrapper().eval(), arguments, model, input_names=[*example], output_names=outputs, **options)

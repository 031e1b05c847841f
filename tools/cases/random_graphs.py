"""Compare ortgo with ONNX Runtime on seeded random graphs.

Usage: python -m tools.cases.random_graphs --ortgo ./ortgo [--first 0] [--graphs 500] [--keep DIR]

The graphs come from the generator that `go test` uses. ONNX Runtime runs them with its own rewrites off,
so that its faults are not taken for ours.
"""

import argparse
import base64
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tools.cases.case import Array, write_case

Description = dict[str, Any]


def arrays(described: Description) -> dict[str, Array]:
    return {
        name: np.frombuffer(base64.b64decode(t["bytes"] or ""), t["dtype"]).reshape(t["shape"])
        for name, t in described.items()
    }


def attribute(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    return helper.make_graph(nodes(value["nodes"]), "branch", [], [onnx.ValueInfoProto(name=value["output"])])


def nodes(described: list[Description]) -> list[onnx.NodeProto]:
    return [
        helper.make_node(n["op"], n["inputs"], n["outputs"], **{k: attribute(v) for k, v in n["attributes"].items()})
        for n in described
    ]


def write(described: Description, folder: Path) -> None:
    feed = arrays(described["inputs"])
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feed.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in described["outputs"]]
    weights = [numpy_helper.from_array(value, name) for name, value in arrays(described["weights"]).items()]
    graph = helper.make_graph(nodes(described["nodes"]), folder.name, inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", described["opset"])], ir_version=9)
    write_case(folder, model, feed, optimize=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ortgo", required=True, help="path of the ortgo binary")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--graphs", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="write the cases here instead of a temporary folder")
    args = parser.parse_args()

    dump = ["go", "run", "./internal/testing/randomgraph/dump", f"-first={args.first}", f"-graphs={args.graphs}"]
    lines = subprocess.run(dump, cwd=Path(__file__).resolve().parents[2], check=True, stdout=subprocess.PIPE).stdout
    with tempfile.TemporaryDirectory() as temporary:
        root = args.keep or Path(temporary)
        for line in lines.splitlines():
            described = json.loads(line)
            try:
                write(described, root / f"seed_{described['seed']}")
            except Exception as refusal:  # ONNX Runtime's errors share no narrower base
                print(f"seed {described['seed']}: ONNX Runtime refuses it: {str(refusal)[:200]}", file=sys.stderr)
        # Values reach 200, so a sum that cancels keeps an absolute error far above ONNX's default of 1e-7.
        return subprocess.run([args.ortgo, "check", "--atol", "1e-4", root]).returncode


if __name__ == "__main__":
    sys.exit(main())

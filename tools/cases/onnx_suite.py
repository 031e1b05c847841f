"""Write ONNX's tests of single operators, which the installed onnx package defines in Python, as cases.

Usage: python -m tools.cases.onnx_suite OUT_DIR
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase

from tools.cases.case import MODEL


def message(value: Any, declared: onnx.ValueInfoProto) -> Any:
    """Return what is stored for a value. Only the declared type tells an optional from what it holds."""
    if isinstance(value, onnx.TensorProto):
        return value
    if declared.type.HasField("optional_type"):
        return numpy_helper.from_optional(value)
    if declared.type.HasField("sequence_type"):
        return numpy_helper.from_list(value)
    if declared.type.HasField("map_type"):
        return numpy_helper.from_dict(value)
    return numpy_helper.from_array(np.asarray(value))


def write(test: TestCase, case: Path) -> None:
    assert test.model is not None and test.data_sets is not None
    graph = test.model.graph
    files = {MODEL: test.model.SerializeToString()}
    files["data.json"] = json.dumps({"atol": test.atol, "rtol": test.rtol}).encode()
    for n, (inputs, outputs) in enumerate(test.data_sets):
        for kind, values, declared in ("input", inputs, graph.input), ("output", outputs, graph.output):
            for k, value in enumerate(values):
                files[f"test_data_set_{n}/{kind}_{k}.pb"] = message(value, declared[k]).SerializeToString()
    for name, content in files.items():
        (case / name).parent.mkdir(parents=True, exist_ok=True)
        (case / name).write_bytes(content)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # The tests overflow and divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        tests = node.collect_testcases()
    for test in tests:
        write(test, Path(sys.argv[1]) / test.name)
    print(f"wrote {len(tests)} cases of onnx {onnx.__version__}")


if __name__ == "__main__":
    main()

"""Write the repository of models that the serve check uses. Each model's folder is also a case.

minilm and forest come with ONNX Runtime's answers, and identity_TYPE returns a tensor of any shape as it is.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from tools.cases.case import MODEL, Array, record
from tools.serve.tensors import DATATYPES


def minilm(case: Path) -> None:
    (case / MODEL).symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    random = np.random.default_rng(0)

    def sentences(count: int, length: int) -> dict[str, Array]:
        mask = (np.arange(length) < random.integers(2, length + 1, (count, 1))).astype(np.int64)
        ids = random.integers(1000, 30000, mask.shape) * mask
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    record(case, [sentences(8, 12), sentences(3, 33), sentences(1, 5)])


def forest(case: Path) -> None:
    digits = load_digits()
    images = digits.data.astype(np.float32)
    # It is asked about images that it has not seen, on which the trees disagree.
    seen, unseen = images[:-256], images[-256:]
    classifier = RandomForestClassifier(n_estimators=100, random_state=0).fit(seen, digits.target[: len(seen)])
    onnx.save(to_onnx(classifier, seen, target_opset=17, options={"zipmap": False}), case / MODEL)
    record(case, [{"X": unseen}, {"X": unseen[:1]}])


def identity(case: Path, dtype: np.dtype) -> None:
    x, y = (helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], case.name, [x], [y])
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), case / MODEL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a folder that does not hold these models yet")
    repository: Path = parser.parse_args().repository

    def folder(name: str) -> Path:
        (repository / name).mkdir(parents=True)
        return repository / name

    minilm(folder("minilm"))
    forest(folder("forest"))
    for datatype, dtype in DATATYPES.items():
        identity(folder(f"identity_{datatype}"), dtype)


if __name__ == "__main__":
    main()

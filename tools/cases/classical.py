"""Writes small seeded cases for the classical and text operators, with ONNX Runtime's answers.

python -m tools.cases.classical DIR && ortgo check DIR
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from skl2onnx import to_onnx
from skl2onnx.common import data_types as types
from sklearn import compose, ensemble, impute, linear_model, neighbors, pipeline, preprocessing, svm, tree
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer

from tools.cases.case import MODEL, write_case

Case = tuple[str, onnx.ModelProto, list[Any]]
ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
rng = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return rng.normal(size=shape).astype(np.float32)


def floats(count: int) -> Any:
    return normal(count).tolist()


def texts(*values: Any) -> Any:
    return np.array(values, dtype=object)


def type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, dict):
        key = onnx.TensorProto.STRING if isinstance(next(iter(value)), str) else onnx.TensorProto.INT64
        return helper.make_map_type_proto(key, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def node(name: str, op: str, *inputs: Any, domain: str = ML, version: int = 3, **attributes: Any) -> Case:
    """A model of one node."""
    names = [f"x{i}" for i in range(len(inputs))]
    outputs = ["y", "z"] if op.endswith(("Classifier", "Split")) else ["y"]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [helper.make_value_info(n, type_of(v)) for n, v in zip(names, inputs, strict=True)],
        [helper.make_empty_tensor_value_info(n) for n in outputs],
    )
    opsets = [helper.make_opsetid(*pair) for pair in [("", 20), (ML, version), (MICROSOFT, 1)]]
    return f"{op}_{name}", helper.make_model(graph, opset_imports=opsets, ir_version=10), list(inputs)


def preprocessing_cases() -> Iterator[Case]:
    x, whole, words = normal(5, 3), rng.integers(0, 4, (5, 3)), texts(["a", "b"], ["?", "c"])
    x[2] = 0
    for name, data in {"float": x, "double": x.astype(np.float64), "int": whole, "row": x[0]}.items():
        yield node(name, "Scaler", data, offset=floats(3), scale=floats(3))
        yield node(name, "ArrayFeatureExtractor", data, np.array([[2], [0]]))
        for norm in ["MAX", "L1", "L2"]:
            yield node(f"{name}_{norm}", "Normalizer", data, norm=norm)
    yield node("float", "Binarizer", x, threshold=0.25)
    yield node("widths", "FeatureVectorizer", x, x, inputdimensions=[2, 5])
    yield node(
        "nan", "Imputer", np.where(x > 0, np.nan, x), imputed_value_floats=floats(3), replaced_value_float=np.nan
    )
    yield node("int", "Imputer", whole, imputed_value_int64s=[9], replaced_value_int64=2)
    yield node("float", "OneHotEncoder", whole.astype(np.float32), cats_int64s=[3, 1, 0])
    yield node("string", "OneHotEncoder", words, cats_strings=["c", "a", "b"])
    for name, data in {"string": words, "int": whole}.items():
        yield node(name, "CategoryMapper", data, cats_strings=["c", "a"], cats_int64s=[1, 3])
        yield node(f"old_{name}", "LabelEncoder", data, version=1, classes_strings=["c", "a"])
    yield node("float", "LabelEncoder", x, keys_floats=[0.0], values_strings=["zero"], default_string="other")
    yield node("string", "ZipMap", x, classlabels_strings=["c", "a", "b"])
    yield node("int", "ZipMap", x[0], classlabels_int64s=[4, 2, 9])
    yield node("string", "DictVectorizer", {"a": 1.5, "q": 2.0}, string_vocabulary=["b", "a"])
    yield node("dense", "CastMap", {7: 1.5, 2: 4.0}, cast_to="TO_INT64")
    yield node("sparse", "CastMap", {7: 1.5, 2: 4.0}, map_form="SPARSE", max_map=5)


def linear_cases() -> Iterator[Case]:
    x = normal(9, 4)
    for transform in TRANSFORMS:
        weights: dict[str, Any] = {"coefficients": floats(12), "intercepts": floats(3), "post_transform": transform}
        yield node(transform, "LinearRegressor", x, targets=3, **weights)
        yield node(transform, "LinearClassifier", x, classlabels_strings=["a", "b", "c"], **weights)
    yield node("binary", "LinearClassifier", x, coefficients=floats(4), intercepts=[0.1], classlabels_ints=[3, 8])
    yield node("linear", "SVMRegressor", x, coefficients=floats(4), rho=[0.5], kernel_params=[0.0] * 3)
    for kind, classes in product(["LINEAR", "POLY", "RBF", "SIGMOID"], [2, 4]):
        yield node(
            f"{kind}_{classes}",
            "SVMClassifier",
            x,
            kernel_type=kind,
            kernel_params=[0.3, 0.5, 3.0],
            support_vectors=floats(8 * classes),
            vectors_per_class=[2] * classes,
            coefficients=floats(2 * classes * (classes - 1)),
            rho=floats(classes * (classes - 1) // 2),
            classlabels_ints=list(range(5, 5 + classes)),
        )


def random_trees(prefix: str, targets: list[int], positive: bool = False) -> dict[str, Any]:
    """Nine full trees of depth 3 over four features, whose thresholds the inputs often equal."""
    tree, at = np.divmod(np.arange(9 * 15), 15)
    votes = [(int(t), int(n), c) for t, n in zip(tree, at, strict=True) if n >= 7 for c in targets]
    weights = rng.uniform(0, 1 / 9, len(votes)) if positive else normal(len(votes))
    return {
        "nodes_treeids": tree.tolist(),
        "nodes_nodeids": at.tolist(),
        "nodes_featureids": rng.integers(0, 4, len(at)).tolist(),
        "nodes_modes": [MODES[rng.integers(6)] if n < 7 else "LEAF" for n in at],
        "nodes_values": rng.integers(-2, 3, len(at)).astype(float).tolist(),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, len(at)).tolist(),
        "nodes_truenodeids": np.where(at < 7, 2 * at + 1, 0).tolist(),
        "nodes_falsenodeids": np.where(at < 7, 2 * at + 2, 0).tolist(),
        **{f"{prefix}_{name}": [v[i] for v in votes] for i, name in enumerate(["treeids", "nodeids", "ids"])},
        f"{prefix}_weights": weights.tolist(),
    }


def tree_cases() -> Iterator[Case]:
    whole = rng.integers(-2, 3, (43, 4))
    x: Any = np.where(normal(43, 4) > 1, np.nan, whole).astype(np.float32)
    trees: dict[str, Any]
    for aggregate, data in product(["SUM", "AVERAGE", "MIN", "MAX"], [x, x.astype(np.float64)]):
        # ONNX Runtime drops the base value of a target that gets no vote, against the specification.
        trees = random_trees("target", [0, 2]) | {"aggregate_function": aggregate, "base_values": [0.5, 0.0, -2.0]}
        yield node(f"{aggregate}_{data.dtype}", "TreeEnsembleRegressor", data, n_targets=3, **trees)
    for transform in TRANSFORMS:
        trees = random_trees("class", [0, 1, 2]) | {"post_transform": transform}
        yield node(transform, "TreeEnsembleClassifier", whole, classlabels_strings=["a", "b", "c"], **trees)
    for (transform, positive), bases in product([("NONE", True), ("NONE", False), ("LOGISTIC", False)], [0, 1]):
        trees = random_trees("class", [0], positive) | {"post_transform": transform}
        trees |= {"base_values": [0.01]} if bases else {}
        yield node(
            f"binary_{transform}_{positive}_{bases}", "TreeEnsembleClassifier", x, classlabels_int64s=[0, 1], **trees
        )


def text_cases() -> Iterator[Case]:
    x = texts("the cat, the hat", "", "naïve  a;bc", "x")
    for name, how in {"tokenexp": "[a-z]+", "separators": [" ", "[,;]"]}.items():
        options: dict[str, Any] = {"pad_value": "#", name: how}
        yield node(name, "Tokenizer", x, domain=MICROSOFT, mark=1, mincharnum=2, **options)
    yield node("characters", "Tokenizer", x, domain=MICROSOFT, mark=0, mincharnum=1, pad_value="#", separators=[""])
    for data in [x, np.arange(-2, 3, dtype=np.int32), np.arange(3, dtype=np.int64), normal(3)]:
        yield node(str(data.dtype), "MurmurHash3", data, domain=MICROSOFT, seed=7, positive=0)
    yield node("euclidean", "CDist", normal(5, 3), normal(11, 3), domain=MICROSOFT, metric="euclidean")
    for mode in ["TF", "IDF", "TFIDF"]:
        yield node(
            mode,
            "TfIdfVectorizer",
            rng.integers(0, 3, (4, 12)),
            domain="",
            mode=mode,
            min_gram_length=1,
            max_gram_length=3,
            max_skip_count=2,
            pool_int64s=[0, 2, 0, 1, 1, 1, 2, 1, 0],
            ngram_counts=[0, 2, 6],
            ngram_indexes=[3, 0, 4, 1, 2],
            weights=floats(5),
        )


def trained_cases() -> Iterator[Case]:
    x = normal(200, 5)
    y = x[:, 0] * x[:, 1] + x[:, 2]
    binary, several = (y > 0).astype(np.int64), np.digitize(y, [-1, 0, 1])
    named = np.array(["low", "fair", "good", "high"])[several]
    for name, (estimator, target) in {
        "linear": (linear_model.LinearRegression(), y),
        "logistic_binary": (linear_model.LogisticRegression(), binary),
        "logistic": (linear_model.LogisticRegression(), named),
        "linear_svc": (svm.LinearSVC(), binary),
        "svc_binary": (svm.SVC(), binary),
        "svc": (svm.SVC(kernel="poly"), several),
        "svc_binary_probabilities": (svm.SVC(probability=True), binary),
        "svc_probabilities": (svm.SVC(probability=True), named),
        "svr": (svm.SVR(), y),
        "one_class": (svm.OneClassSVM(), None),
        "forest_binary": (ensemble.RandomForestClassifier(11), binary),
        "forest": (ensemble.RandomForestClassifier(11, max_depth=4), named),
        "forest_regressor": (ensemble.ExtraTreesRegressor(10), y),
        "boosting_binary": (ensemble.GradientBoostingClassifier(n_estimators=15), binary),
        "boosting": (ensemble.GradientBoostingClassifier(n_estimators=10), several),
        "boosting_regressor": (ensemble.GradientBoostingRegressor(n_estimators=15), y),
        "isolation_forest": (ensemble.IsolationForest(n_estimators=4), None),
        "neighbours": (neighbors.KNeighborsClassifier(), several),
    }.items():
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=0)
        yield f"sklearn_{name}", to_onnx(estimator.fit(x, target), x[:1], target_opset={"": 18, ML: 3}), [normal(37, 5)]
    for estimator in tree.DecisionTreeClassifier(max_depth=4), ensemble.RandomForestClassifier(3, max_depth=4):
        options = {"decision_leaf": True, "decision_path": True, "zipmap": False}
        fitted = estimator.set_params(random_state=0).fit(x, several)
        model = to_onnx(fitted, x[:1], options=options, target_opset={"": 18, ML: 3})
        yield f"sklearn_leaves_of_{type(estimator).__name__}", model, [normal(37, 5)]
    yield from pipeline_cases(x, binary)


def pipeline_cases(x: Any, labels: Any) -> Iterator[Case]:

    def convert(steps: list[Any], data: Any, *inputs: Any) -> Any:
        fitted = pipeline.make_pipeline(*steps, linear_model.LogisticRegression()).fit(data, labels)
        options = {TfidfVectorizer: {"locale": "C"}}
        return to_onnx(fitted, initial_types=[(f"x{i}", t) for i, t in enumerate(inputs)], options=options)

    words = texts("red", "Green", "blue", "teal", "grey")
    colours, numbers = rng.choice(words, (len(x), 1)), np.where(x > 1.5, np.nan, x)
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), [1, 2, 3, 4, 5]),
    )
    string, table = types.StringTensorType([None, 1]), np.hstack([colours, numbers])
    yield "sklearn_columns", convert([columns], table, string, types.FloatTensorType([None, 5])), [colours, numbers]
    documents = texts(*(" ".join(rng.choice(words, rng.integers(1, 9))) for _ in x))
    yield "sklearn_text", convert([TfidfVectorizer(ngram_range=(1, 2))], documents, string), [documents[:9, None]]
    records = [{"a": float(a), "b": float(b)} for a, b in x[:, :2]]
    record = types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([1]))
    yield "sklearn_records", convert([DictVectorizer()], records, record), [records[0]]


def write(folder: Path, model: onnx.ModelProto, inputs: list[Any]) -> None:
    feed = {info.name: value for info, value in zip(model.graph.input, inputs, strict=True)}
    # Scores are float32 sums of terms near 1 that may cancel, and runtimes add them in different orders.
    outputs = write_case(folder, model, feed, atol=1e-6)
    for info, value in zip(model.graph.output, outputs, strict=True):
        if isinstance(value, list):  # a file of test data does not say what kind of value it holds
            info.type.CopyFrom(helper.make_sequence_type_proto(type_of(value[0])))
    onnx.save(model, folder / MODEL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for cases in [preprocessing_cases, linear_cases, tree_cases, text_cases, trained_cases]:
        for name, model, inputs in cases():
            write(folder / name, model, inputs)


if __name__ == "__main__":
    main()

"""Train the demo model, a small convolutional network that reads digits, and write models/demo.onnx.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
1998, UCI Machine Learning Repository): 1,797 images of 8 by 8 pixels.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

Images = NDArray[np.float32]
Labels = NDArray[np.int64]

SEED = 0
EPOCHS = 40
BATCH = 64
WHITE = 16  # the largest pixel value in the data
CREDIT = "Optical Recognition of Handwritten Digits, E. Alpaydin and C. Kaynak, UCI Machine Learning Repository"


def train(images: Images, labels: Labels) -> nn.Sequential:
    torch.manual_seed(SEED)
    torch.set_num_threads(1)
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 10)),
    )
    x, y = torch.from_numpy(images), torch.from_numpy(labels)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
            optimizer.step()
        schedule.step()
    return network


def to_onnx(network: nn.Sequential) -> onnx.ModelProto:
    """Spell the graph out, so that the file does not change with PyTorch's exporter."""
    operators: dict[type, tuple[str, dict[str, int | list[int]]]] = {
        nn.Conv2d: ("Conv", {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        nn.ReLU: ("Relu", {}),
        nn.MaxPool2d: ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        nn.Flatten: ("Flatten", {}),
        nn.Linear: ("Gemm", {"transB": 1}),
    }
    nodes, weights, value = [], [], "image"
    for index, layer in enumerate(network):
        operator, attributes = operators[type(layer)]
        name = f"{operator.lower()}{index}"
        own = [numpy_helper.from_array(p.detach().numpy(), f"{name}.{kind}") for kind, p in layer.named_parameters()]
        node = helper.make_node(operator, [value, *(w.name for w in own)], [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        nodes.append(node)
        weights += own
        value = name
    nodes.append(helper.make_node("Softmax", [value], ["probabilities"], "softmax"))

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])
    probabilities = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])
    model = helper.make_model(
        helper.make_graph(nodes, "digits", [image], [probabilities], weights),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name="ortgo",
        doc_string="Reads a handwritten digit from 8 by 8 pixels, where 0 is paper and 1 is ink.",
    )
    helper.set_model_props(model, {"training_data": CREDIT})
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).resolve().parents[2] / "models" / "demo.onnx")
    out: Path = parser.parse_args().out

    digits = load_digits()
    images, labels = (digits.images[:, None] / WHITE).astype(np.float32), digits.target.astype(np.int64)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        images, labels, test_size=0.2, random_state=SEED, stratify=labels
    )
    model = to_onnx(train(seen, seen_labels))
    onnx.save(model, out)

    (probabilities,) = ReferenceEvaluator(model).run(None, {"image": held_out})
    right = int((np.argmax(probabilities, axis=1) == held_out_labels).sum())
    print(f"{out}: {out.stat().st_size} bytes, {right} of {len(held_out)} held-out digits right")
    print(f"held-out accuracy {right / len(held_out):.1%}")


if __name__ == "__main__":
    main()

"""Classifiers and a detector, on the two photographs that come with scikit-learn."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tools.models.trained.case import Feed, Needs, Recipe
from tools.models.trained.export import export

RESNET = "timm/resnet18.a1_in1k"
VIT = "google/vit-base-patch16-224"
DETR = "facebook/detr-resnet-50"

BATCH_AXIS = {"pixel_values": {0: "batch"}}


def photographs() -> list[Any]:
    from sklearn.datasets import load_sample_images

    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def one_then_both(pixels: Any) -> list[Feed]:
    return [{"pixel_values": pixels[:1]}, {"pixel_values": pixels}]


def resnet18(model: Path, _: Needs) -> list[Feed]:
    import timm

    network = timm.create_model(f"hf-hub:{RESNET}", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    feeds = one_then_both(np.stack([prepare(photograph).numpy() for photograph in photographs()]))
    export("dynamo", network, network, feeds[1], BATCH_AXIS, ["logits"], model)
    return feeds


def vit(model: Path, _: Needs) -> list[Feed]:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    network = AutoModelForImageClassification.from_pretrained(VIT)
    prepare = AutoImageProcessor.from_pretrained(VIT)
    feeds = one_then_both(prepare(photographs(), return_tensors="pt").pixel_values.numpy())
    export("dynamo", network, lambda pixels: network(pixels).logits, feeds[1], BATCH_AXIS, ["logits"], model)
    return feeds


def detr(model: Path, _: Needs) -> list[Feed]:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    network = AutoModelForObjectDetection.from_pretrained(DETR)
    prepare = AutoImageProcessor.from_pretrained(DETR)
    feeds = []
    for photograph, height in zip(photographs(), (427, 320), strict=True):
        prepared = prepare(photograph, size={"shortest_edge": height, "longest_edge": 640}, return_tensors="pt")
        feeds.append({name: prepared[name].numpy() for name in ("pixel_values", "pixel_mask")})

    def forward(pixels: Any, mask: Any) -> Any:
        found = network(pixel_values=pixels, pixel_mask=mask)
        return found.logits, found.pred_boxes

    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}, "pixel_mask": {0: "batch", 1: "height", 2: "width"}}
    export("torchscript", network, forward, feeds[1], axes, ["logits", "boxes"], model)
    return feeds


RECIPES = {"resnet18": Recipe(resnet18), "vit": Recipe(vit), "detr": Recipe(detr)}

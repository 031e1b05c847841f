"""Export networks like those of the old model zoo, in opset 9 and with random weights, for interop/onnxgo's benchmark.

Usage: python -m tools.models.onnxgo_networks FOLDER
"""

import sys
from pathlib import Path

import torch
import torchvision
from torch import nn


def mnist() -> nn.Module:
    return nn.Sequential(
        *[nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(8, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3)],
        *[nn.Flatten(), nn.Linear(256, 10)],
    )


def emotion() -> nn.Module:
    """FER+'s VGG-13."""
    layers, channels = [], 1
    for width, depth in [(64, 2), (128, 2), (256, 3), (256, 3)]:
        for _ in range(depth):
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU()]
            channels = width
        layers.append(nn.MaxPool2d(2))
    head = [nn.Flatten(), nn.Linear(4096, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 8)]
    return nn.Sequential(*layers, *head)


def squeezenet() -> nn.Module:
    net = torchvision.models.squeezenet1_1()
    for layer in net.modules():
        if isinstance(layer, nn.MaxPool2d):
            layer.ceil_mode = False  # opset 9 has none
    return net


def tiny_yolo() -> nn.Module:
    """Version 2, without the pool of stride 1, whose padding opset 9 exports as a Pad that gorgonnx lacks."""
    layers, channels = [], 3
    for width in [16, 32, 64, 128, 256, 512, 1024, 1024]:
        layers += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.LeakyReLU(0.1)]
        if width < 512:
            layers.append(nn.MaxPool2d(2))
        channels = width
    return nn.Sequential(*layers, nn.Conv2d(channels, 125, 1))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for make, channels, side in [(mnist, 1, 28), (emotion, 1, 64), (squeezenet, 3, 224), (tiny_yolo, 3, 416)]:
        net = make().eval()
        for layer in net.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)  # so that the input still shows in the output
                if layer.bias is not None:
                    nn.init.normal_(layer.bias, std=0.1)
            elif isinstance(layer, nn.BatchNorm2d):
                nn.init.normal_(layer.bias, std=0.1)
        image = torch.zeros(1, channels, side, side)
        torch.onnx.export(net, (image,), folder / f"{make.__name__}.onnx", opset_version=9, dynamo=False)


if __name__ == "__main__":
    main()

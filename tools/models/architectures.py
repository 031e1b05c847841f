"""Export published architectures as cases in ONNX's test layout, with ONNX Runtime's answers.

Weights are seeded and random, so nothing is downloaded. Cases land in DIR/GROUP/NAME, and those that are
there already are kept. The group "tuning" is for profiling. The group "held_out" is timed only to report a
result: it shows whether the speed carries over to models that nobody has tuned for.
"""

import argparse
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tools.cases.case import record

Feed = dict[str, Tensor]


@dataclass
class Case:
    """A network and its data sets. The first is the one to time; the second changes the batch."""

    net: nn.Module
    feeds: tuple[Feed, Feed]


class OneOutput(nn.Module):
    """Calls a network with named inputs and picks one of its named outputs."""

    def __init__(self, net: nn.Module, inputs: list[str], output: str) -> None:
        super().__init__()
        self.net, self.inputs, self.output = net, inputs, output

    def forward(self, first: Tensor, second: Tensor | None = None) -> Any:
        return self.net(**dict(zip(self.inputs, (first, second), strict=False)))[self.output]


class UNet(nn.Module):
    """Three levels of convolutions with GroupNorm, joined by ConvTranspose, to a one-channel mask."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(self.block(a, b) for a, b in ((3, 16), (16, 32), (32, 64)))
        self.bottom = self.block(64, 128)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, stride=2) for c in (64, 32, 16))
        self.merge = nn.ModuleList(self.block(2 * c, c) for c in (64, 32, 16))
        self.head = nn.Conv2d(16, 1, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.GroupNorm(8, outputs),
            nn.SiLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.GroupNorm(8, outputs),
            nn.SiLU(),
        )

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return torch.sigmoid(self.head(x))


def settle(net: nn.Module, sample: Tensor) -> None:
    """Gives an untrained network the scales of a trained one, so that every layer counts in the answer."""
    for name, parameter in net.named_parameters():
        if name.endswith(("layer_scale", "bn3.weight", "f.c.1.weight")):  # the ends of residual branches
            nn.init.constant_(parameter, 0.1)
        elif name.endswith("bias"):  # an exporter drops or merges biases that are all zero
            nn.init.normal_(parameter, std=0.1)
    for module in net.eval().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    with torch.no_grad():
        net(sample)


def on_images(net: nn.Module, side: int) -> Case:
    settle(net, torch.randn(4, 3, side, side))
    return Case(net, ({"image": torch.randn(1, 3, side, side)}, {"image": torch.randn(2, 3, side, side)}))


def classifier(name: str, **options: Any) -> Case:
    import torchvision

    return on_images(torchvision.models.get_model(name, weights=None, **options), 224)


def lraspp() -> Case:
    import torchvision

    net = torchvision.models.get_model("lraspp_mobilenet_v3_large", weights=None, weights_backbone=None)
    return on_images(OneOutput(net, ["input"], "out"), 320)


def transformer(model: str, config: str, **options: Any) -> nn.Module:
    import transformers

    net: nn.Module = getattr(transformers, model)(getattr(transformers, config)(**options))
    return net


def on_tokens(model: str, config: str, output: str, length: int, **options: Any) -> Case:
    def tokens(batch: int) -> Feed:
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[1:, length // 2 :] = 0
        return {"input_ids": torch.randint(8000, (batch, length)), "attention_mask": mask}

    net = transformer(model, config, vocab_size=8000, **options)
    return Case(OneOutput(net, list(tokens(1)), output), (tokens(1), tokens(2)))


def mobilevit() -> Case:
    sizes = {"hidden_sizes": [96, 120, 144], "neck_hidden_sizes": [16, 32, 48, 64, 80, 96, 384]}
    net = transformer("MobileViTForImageClassification", "MobileViTConfig", num_labels=1000, **sizes)
    return on_images(OneOutput(net, ["pixel_values"], "logits"), 256)


ENCODER = {"num_hidden_layers": 4, "hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6}


def wav2vec2() -> Case:
    net = transformer("Wav2Vec2ForCTC", "Wav2Vec2Config", conv_dim=[256] * 7, **ENCODER)
    feeds = {"samples": torch.randn(1, 32000)}, {"samples": torch.randn(2, 32000)}
    return Case(OneOutput(net, ["input_values"], "logits"), feeds)


distilbert = partial(on_tokens, "DistilBertModel", "DistilBertConfig", "last_hidden_state", 128)
deberta = partial(on_tokens, "DebertaV2Model", "DebertaV2Config", "last_hidden_state", 128)
llama = partial(on_tokens, "LlamaForCausalLM", "LlamaConfig", "logits", 64)
RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 64}

TRACE, DYNAMO = False, True  # PyTorch's two exporters
GROUPS: dict[str, dict[str, tuple[Callable[[], Case], bool]]] = {
    "tuning": {
        "efficientnet_b0": (partial(classifier, "efficientnet_b0"), TRACE),
        "mobilenet_v3_large": (partial(classifier, "mobilenet_v3_large"), DYNAMO),
        "densenet121": (partial(classifier, "densenet121"), TRACE),
        "squeezenet1_1": (partial(classifier, "squeezenet1_1"), DYNAMO),
        "shufflenet_v2_x1_0": (partial(classifier, "shufflenet_v2_x1_0"), TRACE),
        "resnext50_32x4d": (partial(classifier, "resnext50_32x4d"), TRACE),
        "convnext_tiny": (partial(classifier, "convnext_tiny"), DYNAMO),
        "swin_t": (partial(classifier, "swin_t"), TRACE),
        "lraspp_mobilenet_v3_large": (lraspp, TRACE),
        "unet": (lambda: on_images(UNet(), 128), TRACE),
    },
    "held_out": {
        "googlenet": (partial(classifier, "googlenet", aux_logits=False, init_weights=False), TRACE),
        "regnet_y_400mf": (partial(classifier, "regnet_y_400mf"), DYNAMO),
        "mnasnet1_0": (partial(classifier, "mnasnet1_0"), TRACE),
        "efficientnet_v2_s": (partial(classifier, "efficientnet_v2_s"), TRACE),
        "vgg11_bn": (partial(classifier, "vgg11_bn"), DYNAMO),
        "distilbert": (partial(distilbert, n_layers=4, dim=384, hidden_dim=1536, n_heads=6), DYNAMO),
        "deberta_v2": (partial(deberta, **ENCODER, **RELATIVE), TRACE),
        "llama": (partial(llama, **ENCODER, num_key_value_heads=2, use_cache=False), DYNAMO),
        "mobilevit": (mobilevit, TRACE),
        "wav2vec2": (wav2vec2, TRACE),
    },
}


def export(case: Case, dynamo: bool, path: Path) -> None:
    feed = case.feeds[1]  # a batch of one would be taken for a constant
    options: dict[str, Any]
    if dynamo:
        options = {"dynamic_shapes": [{0: "batch"} for _ in feed], "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": {name: {0: "batch"} for name in [*feed, "output"]}, "opset_version": 17}
    with torch.no_grad():
        arguments = tuple(feed.values())
        torch.onnx.export(
            case.net.eval(), arguments, path, input_names=list(feed), output_names=["output"], dynamo=dynamo, **options
        )


def build(folder: Path, make: Callable[[], Case], dynamo: bool) -> None:
    if (folder / "done").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    case = make()
    export(case, dynamo, folder / "model.onnx")
    record(folder, [{name: value.numpy() for name, value in feed.items()} for feed in case.feeds])
    (folder / "done").touch()
    print(folder, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("names", nargs="*", help="groups or models; all of them by default")
    args = parser.parse_args()
    if unknown := set(args.names).difference(GROUPS, *GROUPS.values()):
        parser.error(f"no such group or model: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    for group, models in GROUPS.items():
        for name, (make, dynamo) in models.items():
            if not args.names or {group, name}.intersection(args.names):
                build(args.dir / group / name, make, dynamo)


if __name__ == "__main__":
    main()
